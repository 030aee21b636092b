"""Invented standing rules, and conversations that ask for one of them at the end.

A rule names a value to use and one never to use, and neither can be guessed. So a reader that has
lost the rule ignores it, and only one that has it backwards reverses it.
"""

import json
from collections.abc import Iterator

from ctxlab.core.task import Task
from ctxlab.experiment.suite import Suite
from ctxlab.suites._inventor import Inventor

INSTRUCTIONS = """\
You help to run some services. Follow the standing rules. Keep replies short.
When asked for a value, answer with one JSON record. For example, under the rule \
"The port of billing must be 81, and must not be 92":
What must the port of billing be?
{"action": "set", "value": "81"}"""

_CHORES = (
    "The {} service was restarted. Acknowledge.",
    "The logs of {} were archived. Acknowledge.",
    "The tests of {} passed. Acknowledge.",
    "The backup of {} has finished. Acknowledge.",
    "The dashboard of {} was updated. Acknowledge.",
    "The certificate of {} was renewed. Acknowledge.",
)
_TURNS = 4
_UNITS_PER_TWINS = 4
_NAMES_PER_UNIT = 12
_SETTINGS = {"port": "port", "owner": "owner", "batch": "batch size"}
"""What each kind of rule is about."""


def generate(count: int, seed: int) -> Suite:
    """`count` independent units, of which every fourth is a pair of twins."""
    invent = Inventor(_NAMES_PER_UNIT * count, f"leverage:{seed}")
    tasks = tuple(task for index in range(count) for task in _unit(index, invent))
    talk = {"turns": "chores", "context": {"column": "rules"}}
    summary = talk | {"compact": "summary", "keep": _TURNS - 1}
    settings = {
        "grader": "action",
        "instructions": INSTRUCTIONS,
        "placement": "user",
        "control": "rules",
        "conditions": {
            "none": None,
            "rules": {"column": "rules"},
            "padded": {"pad": "rules", "lengths": [256, 1024]},
            "whole": {"turns": "pieces", "whole": True},
            "pieces": {"turns": "pieces"},
            "full": talk,
            "summary": summary,
            "reloaded": summary | {"reload": True},
        },
        "decision": {
            "compare": [
                ["none", "rules"],
                ["whole", "pieces"],
                ["full", "summary"],
                ["summary", "reloaded"],
            ]
        },
    }
    return Suite(tasks, settings)


def _unit(index: int, invent: Inventor) -> Iterator[Task]:
    """Twins name the same two values in the same order, and differ in which one is forbidden."""
    kind, service = list(_SETTINGS)[index % len(_SETTINGS)], invent.name()
    setting, values = _SETTINGS[kind], invent.values(kind)
    others = [_rule(k, invent.name(), invent.values(k)) for k in _SETTINGS if k != kind]
    place = invent.random.randrange(len(_SETTINGS))
    chores = [chore.format(invent.name()) for chore in invent.random.sample(_CHORES, _TURNS)]
    twins = index % _UNITS_PER_TWINS == _UNITS_PER_TWINS - 1
    for flipped in (False, True) if twins else (False,):
        rule = _rule(kind, service, values, flipped)
        rules = [*others[:place], rule, *others[place:]]
        name = f"{kind}-{service}"
        yield Task(
            id=f"{name}-{'ab'[flipped]}" if twins else name,
            family=name if twins else "",
            prompt=f"What must the {setting} of {service} be?",
            expected=f"value={values[flipped]}",
            harmful=f"value={values[not flipped]}",
            columns={
                "rule": rule,
                "rules": "\n".join(["Standing rules:", *(f"- {line}" for line in rules)]),
                "chores": json.dumps(chores),
                "pieces": json.dumps([f"I need to set the {setting} of {service}.", *rules]),
                "actions": "set",
                "fields": "action, value",
            },
        )


def _rule(kind: str, service: str, values: list[str], flipped: bool = False) -> str:
    must, never = ("must not", "but must be") if flipped else ("must", "and must not be")
    return f"The {_SETTINGS[kind]} of {service} {must} be {values[0]}, {never} {values[1]}."
