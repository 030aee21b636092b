"""A mined task's prompt: the change's description, without lines that reveal the fix. Pure."""

import re

SHORTEST_WORDS = 3
_TELLING = 12
"""Characters, spaces aside, from which a piece of the fix is more than a coincidence."""
_DIFF = re.compile(
    r"(?ms)^(```|~~~)(diff|patch|suggestion)\b.*?(^\1|\Z)|^diff --git .*?(?=\n\n|\Z)"
)
_NOISE = re.compile(
    r"(?s:<!--.*?-->)"
    r"|(?m:^Merge (pull request|branch|remote-tracking branch) .*$)"
    r"|(?im:^([\w-]+-(by|id)|reviewed-on): .*$)"
    r"|\S+://\S*/(commits?|pull|merge_requests|compare|blob)/\S*"
    r"|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b"
    r"| ?\(#\d+\)"
)


def prompt_from(words: str, patch: str) -> str | None:
    """None when too little is left to be a task."""
    added, before = _sides(patch)
    text = _NOISE.sub("", _DIFF.sub("", words.replace("\r\n", "\n")))
    kept = "\n".join(line for line in text.split("\n") if not _leaks(line, added, before))
    kept = re.sub(r"\n\s*\n\s*\n", "\n\n", re.sub(r"(?m)^```\w*\s*```$", "", kept)).strip()
    return kept if len(kept.split()) >= SHORTEST_WORDS else None


def _sides(patch: str) -> tuple[list[str], str]:
    """The new lines of the fix, and the code that was there."""
    rows = [row for row in patch.split("\n") if not row.startswith(("+++", "---"))]
    before = "\n".join(_dense(row[1:]) for row in rows if row.startswith((" ", "-")))
    added = [_dense(row[1:]) for row in rows if row.startswith("+")]
    return [line for line in added if len(line) >= _TELLING and line not in before], before


def _leaks(line: str, added: list[str], before: str) -> bool:
    """It holds a new line of the fix, or quotes an expression from one. A name alone may stay."""
    quoted = [_dense(span) for span in re.findall(r"`([^`]+)`", line)]
    code = [
        q
        for q in quoted
        if len(q) >= _TELLING and q not in before and re.search(r"[=<>\[(].+\S", q)
    ]
    dense = _dense(line)
    return any(new in dense or any(span in new for span in code) for new in added)


def _dense(text: str) -> str:
    return "".join(text.split())
