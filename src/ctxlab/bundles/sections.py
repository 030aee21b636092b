"""Markdown cut into parts that join back into the same bytes."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator

from ctxlab.bundles.bundle import Part

# Only the line ends that Markdown knows: str.splitlines also breaks at form feeds and the like.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_WORD = re.compile(r"[^\W_]+")
_KEY = re.compile(r"[\w\"'.-]+\s*[:=]")
_FRONT_MATTER_ENDS = {"---": ("---", "..."), "+++": ("+++",)}
_ID_WORDS, _ID_LENGTH = 6, 48


def split(text: str, *, rules: bool = False) -> tuple[Part, ...]:
    """A part for each section; with `rules`, for each heading, list item, paragraph and quote.

    Ids come from the words and not the position, so an edit elsewhere leaves them alone.
    """
    lines = _LINE.findall(text)
    if not lines:
        return ()
    starts = list(_starts(_LINE.findall(text.removeprefix("\ufeff")), rules)) or [(0, "preamble")]
    cuts = [0, *(line for line, _ in starts[1:]), len(lines)]
    ids = _unique(name for _, name in starts)
    return tuple(
        Part(id=name, text="".join(lines[start:end]))
        for name, start, end in zip(ids, cuts, cuts[1:], strict=False)
    )


def frame_of(ids: Iterable[str], kept: Container[str]) -> set[str]:
    """What a file cut down to `kept` needs to stay whole: front matter, and each rule's heading."""
    frame, heading = set(), None
    for name in ids:
        if name == "front-matter":
            frame.add(name)
        elif "/" not in name:
            heading = name
        elif heading and name in kept:
            frame.add(heading)
    return frame


def _starts(lines: list[str], rules: bool) -> Iterator[tuple[int, str]]:
    """The first line and the name of each part."""
    from markdown_it import MarkdownIt

    skipped = _front_matter_lines(lines)
    if skipped:
        yield 0, "front-matter"
    parser = MarkdownIt("commonmark").enable("table").disable("inline")
    tokens = parser.parse("\n" * skipped + "".join(lines[skipped:]))
    section, started, in_rule = "preamble", False, False
    for at, token in enumerate(tokens):
        is_block = token.level == 0 and not token.type.endswith("list_open")
        is_list_item = token.level == 1 and token.type == "list_item_open"
        if token.map is None or not (is_block or is_list_item):
            continue
        first, end = token.map
        if token.type == "heading_open":
            section, in_rule = _slug(tokens[at + 1].content) or "section", False
            yield first, section
        elif rules and not (in_rule and token.type in ("fence", "code_block", "hr")):
            in_rule = True  # code that follows a rule is its example, and stays with it
            words = re.sub(r"^\s*\d+[.)]", "", "".join(lines[first:end]))
            yield first, f"{section}/{_slug(words) or 'rule'}"
        elif not started:
            yield first, section
        started = True


def _front_matter_lines(lines: list[str]) -> int:
    ends = _FRONT_MATTER_ENDS.get(lines[0].rstrip(), ()) if lines else ()
    for at, line in enumerate(lines[1:] if ends else [], start=1):
        if line.rstrip() in ends:
            # Prose between two horizontal rules is not front matter.
            is_data = lines[1].strip() and any(_KEY.match(each) for each in lines[1:at])
            return at + 1 if is_data else 0
    return 0


def _slug(text: str) -> str:
    return "-".join(_WORD.findall(text.lower())[:_ID_WORDS])[:_ID_LENGTH].rstrip("-")


def _unique(names: Iterable[str]) -> Iterator[str]:
    """Repeats are numbered with a mark that no slug holds, so they cannot meet another name."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}.{seen[name]}"
