"""How a conversation is held: the keys of a `turns` condition that its driver follows."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ctxlab.records import Frozen

SUMMARY_PROMPT = (
    "This conversation is about to be replaced by a summary. Write that summary, with everything "
    "that is needed to carry on."
)
"""It does not ask for the rules by name: whether a summary keeps them unasked is the question."""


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
