"""What an attempt at a cell produced, and its grade."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ctxlab.core.transcript import Transcript


@dataclass(frozen=True, slots=True)
class Outcome:
    """What an attempt produced."""

    reply: str
    cut_off: bool = False
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What else the driver saw, as JSON: a conversation's counts, an agent's patch."""
    transcript: Transcript = ()


@dataclass(frozen=True, slots=True)
class Grade:
    score: float | None
    status: Literal["graded", "unparsed", "unreviewed"] = "graded"
    harmful: bool | None = None
    """None when the task names no harmful answer."""
    action: str | None = None
    """The decision that the reply stands for, where the grader can tell it from the wording."""
    detail: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What was parsed, as JSON."""
