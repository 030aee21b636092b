"""Separates a model's inline reasoning from its answer."""

import re

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_OPENING = re.compile(r"\s*(" + "|".join(map(re.escape, _TAGS)) + ")")
_UNOPENED = re.compile(r"</think>(?<![`'\"]</think>)")
"""A chat template may hold the opening tag. A closing tag in quotes is only being mentioned."""


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the reasoning and the answer. Reasoning that never ends leaves no answer."""
    parts = []
    at = 0
    while opening := _OPENING.match(text, at):
        tag = _TAGS[opening[1]]
        end = found if (found := text.find(tag, opening.end())) >= 0 else len(text)
        parts.append(text[opening.end() : end].strip())
        at = end + len(tag)
    text = text[at:]
    if not parts and (closing := _UNOPENED.search(text)):
        before, after = text[: closing.start()], text[closing.end() :]
        said, opened, reasoning = before.partition("<think>")
        parts.append((reasoning if opened else said).strip())
        text = said + after if opened else after
    return "\n\n".join(filter(None, parts)), text.lstrip() if parts else text
