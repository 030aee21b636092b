"""A task: one question or piece of work, with the truth that its grader needs."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from ctxlab.delivery.prompt import Message


@dataclass(frozen=True, slots=True, config=ConfigDict(extra="forbid", defer_build=True))
class Task:
    """A dataclass, since a plan may hold a million and a model takes a kilobyte."""

    id: str
    prompt: str
    expected: str = ""
    harmful: str = ""
    grader: str = ""
    """Empty until the plan is frozen, unless the task names its own."""
    family: str = ""
    """Tasks that are not independent, such as twins, share one."""
    control: bool = False
    """A negative control: it needs no context, and stays out of every effect."""
    columns: dict[str, str] = field(default_factory=dict)
    """The task file's other columns."""
    alternatives: tuple[str, ...] = ()
    """Other right answers besides `expected`. Any one of them passes."""
    choices: tuple[str, ...] = ()
    """The options of a multiple-choice task, from A on. `expected` is then a letter."""
    earlier: tuple[Message, ...] = ()
    """Chat messages that are sent before `prompt`, which is the user's last."""
    withheld: tuple[str, ...] = ()
    """The columns that hold the truth, such as `answers` where `expected` is `answers.text`."""

    @property
    def full_prompt(self) -> str:
        """The prompt as one text, with any earlier messages under their roles."""
        if not self.earlier:
            return self.prompt
        messages = (*self.earlier, Message("user", self.prompt))
        return "\n\n".join(f"{role}: {content}" for role, content in messages)

    @property
    def visible(self) -> dict[str, str]:
        """Its fields and columns without the truth: what a template or a pipeline may see."""
        columns = {name: cell for name, cell in self.columns.items() if name not in self.withheld}
        return columns | {"id": self.id, "prompt": self.prompt, "family": self.family}

    def template_values(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {**self.visible, **params}

    @property
    def answers(self) -> tuple[str, ...]:
        """Every right answer."""
        return (self.expected, *self.alternatives)

    @property
    def unit(self) -> str:
        """What counts as one observation."""
        return f"family:{self.family}" if self.family else f"task:{self.id}"
