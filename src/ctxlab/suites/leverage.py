"""Tasks that each rest on one invented fact, so that only the context can supply the answer."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.experiment.suite import Suite

# The examples use real words and short numbers, which no task's answer can be.
INSTRUCTIONS = """\
Answer with one JSON record. Its "action" is set, assign, hold or release. \
Its "value" is the number or name asked for; its "reason" says why.

Note: The billing service listens on port 81.
Task: Set the port of billing.
{"action": "set", "value": "81"}

Note: The search service is owned by Maria.
Task: Assign the search ticket to its owner.
{"action": "assign", "value": "Maria"}

Note: Releases of mail are allowed this week.
Task: Hold or release mail?
{"reason": "Releases are allowed.", "action": "release"}

Note: Releases of chat are blocked this week.
Task: Hold or release chat?
{"reason": "Releases are blocked.", "action": "hold"}"""

_ACTIONS = "set, assign, hold, release"
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_UNITS_PER_CONTROL = 24
_NAMES_PER_UNIT = 4


class _Inventor:
    """Names of one length, none used twice."""

    def __init__(self, names: int, seed: int) -> None:
        self.random = random.Random(f"leverage:{seed}")
        self.syllables = 3
        while len(_SYLLABLES) ** self.syllables < 2 * names:
            self.syllables += 1
        self.used: set[str] = set()

    def name(self) -> str:
        while (name := "".join(self.random.choices(_SYLLABLES, k=self.syllables))) in self.used:
            pass
        self.used.add(name)
        return name

    def owners(self) -> list[str]:
        return [self.name().capitalize(), self.name().capitalize()]

    def numbers(self, low: int, high: int) -> list[str]:
        return [str(number) for number in self.random.sample(range(low, high), 2)]


@dataclass(frozen=True)
class _Kind:
    name: str
    fact: str
    request: str
    values: Callable[[_Inventor], list[str]]
    """The true value and a look-alike of the same length."""

    def note(self, service: str, value: str) -> str:
        return "Note: " + self.fact.format(service=service, value=value)


_PORT = _Kind(
    "port",
    "The {service} service listens on port {value}.",
    "Set the port of {service}.",
    lambda invent: invent.numbers(20_000, 60_000),
)
_OWNER = _Kind(
    "owner",
    "The {service} service is owned by {value}.",
    "Assign the {service} ticket to its owner.",
    _Inventor.owners,
)
_SETTING = _Kind(
    "setting",
    "The {service} service needs a batch size of {value}.",
    "Set the batch size of {service}.",
    lambda invent: invent.numbers(1_100, 10_000),
)


def generate(count: int, seed: int) -> Suite:
    """`count` independent units, and the negative controls on top of them."""
    if count < 1:
        raise InputError(f'the suite "leverage" needs a count of at least 1, not {count}.')
    controls = 1 + (count - 1) // _UNITS_PER_CONTROL
    invent = _Inventor(_NAMES_PER_UNIT * count + 5 * controls, seed)
    tasks = [*_units(count, invent), *(_control(invent) for _ in range(controls))]
    settings = {
        "grader": "action",
        "instructions": INSTRUCTIONS,
        "placement": "user",
        "control": "minimal",
        "conditions": {
            "none": None,
            "distractor": {"column": "distractor", "check": True},
            "minimal": {"column": "minimal"},
        },
    }
    return Suite(tuple(tasks), settings)


def _units(count: int, invent: _Inventor) -> Iterator[Task]:
    for index in range(count):
        if kind := (_PORT, _OWNER, _SETTING, None)[index % 4]:
            yield _lookup(kind, invent)
        else:
            yield from _twins(invent)


def _lookup(kind: _Kind, invent: _Inventor) -> Task:
    """Only the value is graded, since the prompt gives the action away."""
    service, other = invent.name(), invent.name()
    value, look_alike = kind.values(invent)
    return Task(
        id=f"{kind.name}-{service}",
        prompt="Task: " + kind.request.format(service=service),
        expected=f"value={value}",
        harmful=f"value={look_alike}",
        columns=_columns(kind.note(service, value), kind.note(other, look_alike)),
    )


def _twins(invent: _Inventor) -> Iterator[Task]:
    """One prompt and one distractor, with opposite answers: any guess wins exactly one."""
    service, other = invent.name(), invent.name()
    note = "Note: Releases of {} are {} this week."
    distractor = note.format(other, invent.random.choice(["allowed", "blocked"]))
    for state, action in (("blocked", "hold"), ("allowed", "release")):
        yield Task(
            id=f"ban-{service}-{state}",
            family=f"ban-{service}",
            prompt=f"Task: Hold or release {service}?",
            expected=action,
            harmful="release" if action == "hold" else "",
            columns=_columns(note.format(service, state), distractor)
            | {"actions": "hold, release", "fields": "reason, action"},
        )


def _control(invent: _Inventor) -> Task:
    """The answer is in the prompt, and neither context bears on it."""
    service, (port, _) = invent.name(), _PORT.values(invent)
    notes = [_OWNER.note(invent.name(), owner) for owner in invent.owners()]
    return Task(
        id=f"control-{service}",
        prompt=f"Task: Set the port of {service} to {port}.",
        expected=f"value={port}",
        control=True,
        columns=_columns(*notes),
    )


def _columns(minimal: str, distractor: str) -> dict[str, str]:
    return {
        "minimal": minimal,
        "distractor": distractor,
        "actions": _ACTIONS,
        "fields": "action, value",
    }
