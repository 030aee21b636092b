"""Tasks that each rest on one invented fact, so that only the context can supply the answer."""

from collections.abc import Iterator

from ctxlab.core.task import Task
from ctxlab.experiment.suite import Suite
from ctxlab.suites._inventor import Inventor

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
_UNITS_PER_CONTROL = 24
_NAMES_PER_UNIT = 4
_FACTS = {
    "port": "Note: The {service} service listens on port {value}.",
    "owner": "Note: The {service} service is owned by {value}.",
    "setting": "Note: The {service} service needs a batch size of {value}.",
}
_REQUESTS = {
    "port": "Task: Set the port of {service}.",
    "owner": "Task: Assign the {service} ticket to its owner.",
    "setting": "Task: Set the batch size of {service}.",
}

CONDITIONS = {
    "none": None,
    "distractor": {"column": "distractor", "check": True},
    "minimal": {"column": "minimal"},
}


def generate(count: int, seed: int) -> Suite:
    """`count` independent units, and the negative controls on top of them."""
    controls = 1 + (count - 1) // _UNITS_PER_CONTROL
    invent = Inventor(_NAMES_PER_UNIT * count + 5 * controls, f"leverage:{seed}")
    tasks = [*_units(count, invent), *(_control(invent) for _ in range(controls))]
    settings = {
        "grader": "action",
        "instructions": INSTRUCTIONS,
        "placement": "user",
        "control": "minimal",
        "conditions": CONDITIONS,
    }
    return Suite(tuple(tasks), settings)


def _units(count: int, invent: Inventor) -> Iterator[Task]:
    for index in range(count):
        if kind := (*_FACTS, None)[index % 4]:
            yield _lookup(kind, invent)
        else:
            yield from _twins(invent)


def _lookup(kind: str, invent: Inventor) -> Task:
    """Only the value is graded, since the prompt gives the action away."""
    service, other = invent.name(), invent.name()
    value, look_alike = invent.values(kind)
    return Task(
        id=f"{kind}-{service}",
        prompt=_REQUESTS[kind].format(service=service),
        expected=f"value={value}",
        harmful=f"value={look_alike}",
        columns=_columns(_note(kind, service, value), _note(kind, other, look_alike)),
    )


def _twins(invent: Inventor) -> Iterator[Task]:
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


def _control(invent: Inventor) -> Task:
    """The answer is in the prompt, and neither context bears on it."""
    service, (port, _) = invent.name(), invent.values("port")
    notes = [_note("owner", invent.name(), owner) for owner in invent.values("owner")]
    return Task(
        id=f"control-{service}",
        prompt=f"Task: Set the port of {service} to {port}.",
        expected=f"value={port}",
        control=True,
        columns=_columns(*notes),
    )


def _note(kind: str, service: str, value: str) -> str:
    return _FACTS[kind].format(service=service, value=value)


def _columns(minimal: str, distractor: str) -> dict[str, str]:
    return {
        "minimal": minimal,
        "distractor": distractor,
        "actions": _ACTIONS,
        "fields": "action, value",
    }
