"""A task: one question or piece of work, with the truth that its grader needs."""

from dataclasses import field

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass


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

    @property
    def answers(self) -> tuple[str, ...]:
        """Every right answer."""
        return (self.expected, *self.alternatives)

    @property
    def unit(self) -> str:
        """What counts as one observation."""
        return f"family:{self.family}" if self.family else f"task:{self.id}"
