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
_UNOPENED = re.compile(r"(?<![`'\"])</think>")
"""A chat template may hold the opening tag. A closing tag in quotes is only being mentioned."""


def split_reasoning(text: str) -> tuple[str, str]:
    """Return the reasoning and the answer. Reasoning that never ends leaves no answer."""
    parts = []
    while opening := _OPENING.match(text):
        reasoning, _, text = text[opening.end() :].partition(_TAGS[opening[1]])
        parts.append(reasoning.strip())
    if not parts and (closing := _UNOPENED.search(text)):
        before, after = text[: closing.start()], text[closing.end() :]
        said, opened, reasoning = before.partition("<think>")
        parts.append((reasoning if opened else said).strip())
        text = said + after if opened else after
    return "\n\n".join(filter(None, parts)), text.lstrip() if parts else text
