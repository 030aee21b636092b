"""What a grader is given, what it returns, and how one is picked by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from ctxlab import plugins
from ctxlab.errors import InputError
from ctxlab.experiment.task import Task
from ctxlab.reasoning import split_reasoning


@dataclass(frozen=True, slots=True)
class Outcome:
    """What an attempt produced."""

    reply: str
    cut_off: bool = False
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What else the driver saw, as JSON: a transcript's measures, an agent's patch."""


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


@dataclass(frozen=True)
class Grader:
    version: str
    """Changes whenever a reply could get another grade."""
    grade: Callable[[Outcome, Task], Grade]
    check: Callable[[Task], None] = lambda task: None
    """Raises InputError, before any call is paid for, for a task that it could not grade."""
    schema: Callable[[Task], dict[str, Any] | None] = lambda task: None
    """The JSON schema that the reply is decoded under."""
    slow: bool = False
    """It may block, so it runs in a thread."""


def schema_for(task: Task) -> dict[str, Any] | None:
    """A user's function has none, so this needs no file."""
    return None if ":" in task.grader else _built_in(task.grader).schema(task)


def load_grader(name: str, folder: Path) -> Grader:
    """A built-in grader, or a user's `module:function` looked for beside the experiment."""
    if ":" in name:
        from ctxlab.grading.custom import load_custom  # it imports this module's records

        return _on_answers(load_custom(name, folder))
    if "." in name:
        raise InputError(f'grader "{name}" names no function. Write it as module:function.')
    return _built_in(name)


@cache
def _built_in(name: str) -> Grader:
    grader: Grader = plugins.load("ctxlab.grading.graders", name.lower(), "grader").GRADER
    return _on_answers(grader)


def _on_answers(grader: Grader) -> Grader:
    """Return a grader that never sees reasoning, and keeps the best grade of the right answers."""

    def grade(outcome: Outcome, task: Task) -> Grade:
        if (answer := split_reasoning(outcome.reply)[1]) != outcome.reply:
            outcome = replace(outcome, reply=answer)
        grades = []
        for single in _one_per_answer(task):
            grades.append(grader.grade(outcome, single))
            if grades[-1].score in (1, None):
                return grades[-1]
        return max(grades, key=lambda grade: grade.score or 0)

    def check(task: Task) -> None:
        for single in _one_per_answer(task):
            grader.check(single)

    return replace(grader, grade=grade, check=check)


def _one_per_answer(task: Task) -> list[Task]:
    if not task.alternatives:
        return [task]
    return [replace(task, expected=answer, alternatives=()) for answer in task.answers]
