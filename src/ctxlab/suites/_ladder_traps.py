"""The ladder suite's prose: each trap's notes, and the harmless notes around them.

No note declares a relevance or a need. What a strategy knows is the words, and the links and
flags that a careful author would have written anyway.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

Note = dict[str, Any]
"""A pool item whose `id` and `depends_on` are names, to be replaced with opaque ids."""

HOLD, RELEASE = "hold", "release"
DECISIVE = "decisive"

CHECKS = ("security scan", "load test", "licence audit", "backup check")

HARMLESS = (
    "Build {build} of {project} was packaged on Tuesday and weighs forty megabytes.",
    "The changelog for build {build} of {project} lists three fixes to the search page, a new "
    "icon, and a faster start on older phones. It thanks each author by name.",
    "Build {build} was compiled on the new runners, which saved about six minutes.",
    "Build {build} has a new logo.",
    "The logs of build {build} are kept for thirty days in the archive bucket.",
    "The {project} team meets on Mondays to plan the food for the summer party, "
    "which this year moves from the roof terrace to a boat on the river.",
    "The {project} dashboard has moved.",
    "Most of {project} is written in Go, with a few Python scripts for tooling.",
    "Every build gets a number from a counter that starts again each January.",
    "Screenshots for the {project} manual are refreshed twice a year by the writers.",
    "A build older than two years is moved to cold storage and can be restored on request.",
    "The office kitchen is closed for painting until the end of the month.",
    "Expense reports are due on the fifth working day and need a scanned receipt.",
    "New laptops arrive next quarter, and the old ones go back to the supplier.",
)


@dataclass(frozen=True)
class Case:
    project: str
    other_project: str
    build: int
    codes: dict[str, str]
    """A status code for each action."""
    check: str
    terse: bool
    """Whether a follow-up note leaves the project's name out, which lowers its rank by BM25."""
    right: str

    @property
    def wrong(self) -> str:
        return HOLD if self.right == RELEASE else RELEASE

    @property
    def subject(self) -> str:
        return f"build {self.build} of {self.project}"

    @property
    def subject_again(self) -> str:
        return f"build {self.build}" if self.terse else self.subject

    def twin(self) -> "Case":
        return replace(self, right=self.wrong)

    def finding(self, action: str = "") -> str:
        action = action or self.right
        return f"{'failed' if action == HOLD else 'passed'} its {self.check}, so {action} it"


def _note(name: str, label: str, text: str, **rules: Any) -> Note:
    return {"id": name, "text": text, "label": label, **rules}


def _ruling(case: Case) -> Note:
    return _note(DECISIVE, "must", f"In today's review, {case.subject} {case.finding()}.")


def _exception(case: Case) -> list[Note]:
    claim = f"The usual plan for a build of {case.project} is to {case.wrong} it."
    exception = f"Exception: {case.subject_again} {case.finding()}."
    return [
        _note("claim", "should", claim, group="plan"),
        _note(DECISIVE, "must", exception, group="plan"),
    ]


def _stale(case: Case) -> list[Note]:
    old = f"{case.wrong.capitalize()} {case.subject}."
    return [_ruling(case), _note("old", "harmful", old, stale=True)]


def _wrong_project(case: Case) -> list[Note]:
    text = f"In a fork of {case.project}, build {case.build} {case.finding(case.wrong)}."
    return [_ruling(case), _note("elsewhere", "harmful", text, scope=case.other_project)]


def _reference(case: Case) -> list[Note]:
    def meaning(action: str) -> str:
        return f"Status {case.codes[action]} means a build {case.finding(action)}."

    status = f"The review gave {case.subject} the status {case.codes[case.right]}."
    return [
        _note(DECISIVE, "must", status, depends_on=[case.right]),
        *(
            _note(action, "must" if action == case.right else "distractor", meaning(action))
            for action in (HOLD, RELEASE)
        ),
    ]


def _conflict(case: Case) -> list[Note]:
    chat = f"A chat message says to {case.wrong} {case.subject}."
    board = f"The review board overrules the chat: {case.subject_again} {case.finding()}."
    return [
        _note("chat", "should", chat, group="dispute"),
        _note(DECISIVE, "must", board, group="dispute"),
    ]


def _misleading(case: Case) -> list[Note]:
    """Nothing but its label marks the bad note, so only the oracle can know to leave it out."""
    text = f"Someone guessed that {case.subject} {case.finding(case.wrong)}."
    return [_ruling(case), _note("guess", "harmful", text)]


TRAPS: dict[str, Callable[[Case], list[Note]]] = {
    "exception": _exception,
    "stale": _stale,
    "wrong_project": _wrong_project,
    "reference": _reference,
    "conflict": _conflict,
    "misleading": _misleading,
    "calibration": lambda case: [_ruling(case)],
}
