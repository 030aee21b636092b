"""A conversation's turns, and the keys of a `turns` condition that say how it is held."""

import json
import re
from typing import Literal, Self

from pydantic import Field, model_validator

from ctxlab.errors import InputError
from ctxlab.records import Frozen

SUMMARY_PROMPT = (
    "This conversation is about to be replaced by a summary. Write that summary, with everything "
    "that is needed to carry on."
)
"""It does not ask for the rules by name: whether a summary keeps them unasked is the question."""
_SEPARATOR = re.compile(r"^[ \t]*---+[ \t]*\r?$", re.MULTILINE)
_LOOKS_LIKE_JSON = re.compile(r"""\s*\[\s*(["'“{\[\]]|\d+\s*,)""")


class Policy(Frozen):
    turns: str
    """The column that holds what the user says before the task's prompt."""
    whole: bool = False
    """The turns and the prompt go as one message."""
    compact: Literal["none", "window", "summary"] = "none"
    keep: int = Field(4, ge=0)
    """The most earlier turns that are sent as they were. One more brings on a compaction."""
    summary_prompt: str = Field(SUMMARY_PROMPT, min_length=1)
    reply_tokens: int | None = Field(None, gt=0)
    """The output limit of the replies before the last."""
    reload: bool = False
    progress: bool = False
    reminder: bool | str = Field(False, union_mode="left_to_right")
    """A text for every turn. True stands for the bundle."""
    reread: bool = False

    @model_validator(mode="after")
    def _every_key_acts(self) -> Self:
        """A key that changed no byte would make two arms equal, and look like `no_effect`."""
        if isinstance(self.reminder, str) and not self.reminder.strip():
            raise ValueError('"reminder" is empty. Give it a text, or true for the bundle')
        given = [key for key in Policy.model_fields if self._changed(key)]
        idle = {
            'has no effect beside "whole". Remove one': (
                ("compact", "reply_tokens", "reread") if self.whole else ()
            ),
            'needs "compact: window" or "compact: summary". Add one': (
                ("keep", "reload", "progress") if self.compact == "none" else ()
            ),
            'needs "compact: summary". Add it': (
                ("summary_prompt",) if self.compact != "summary" else ()
            ),
            'adds nothing to "reminder: true", which sends the bundle every turn. Remove one': (
                ("reload", "reread") if self.reminder is True else ()
            ),
        }
        for fault, keys in idle.items():
            if key := next((key for key in keys if key in given), None):
                raise ValueError(f'"{key}" {fault}')
        return self

    def _changed(self, key: str) -> bool:
        return bool(getattr(self, key) != Policy.model_fields[key].default)


def parse_turns(cell: str) -> tuple[str, ...]:
    """A JSON list (which a YAML list becomes), or texts with a line of `---` between them."""
    if not _LOOKS_LIKE_JSON.match(cell):
        return tuple(turn.strip() for turn in _SEPARATOR.split(cell) if turn.strip())
    try:
        turns = json.loads(cell, parse_int=str, parse_float=str)
        json.dumps(turns, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise InputError(
            "it begins like a JSON list, but is not one. Correct it, or write the turns as plain "
            "text with a line of --- between them."
        ) from None
    for number, turn in enumerate(turns, 1):
        if not isinstance(turn, str) or not turn.strip():
            raise InputError(
                f"turn {number} is empty or is not text. List only what the user says, and put a "
                "turn that holds a colon in quotes."
            )
    return tuple(turns)
