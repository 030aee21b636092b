"""Invented standing rules, and conversations that ask for one of them at the end.

A rule names a value to use and one never to use, and neither can be guessed. So a reader that has
lost the rule ignores it, and only one that has it backwards reverses it.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.experiment.suite import Suite
from ctxlab.suites.leverage import _Inventor as Inventor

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


@dataclass(frozen=True)
class _Kind:
    name: str
    setting: str
    values: Callable[[Inventor], list[str]]

    def rule(self, service: str, first: str, second: str, *, flipped: bool = False) -> str:
        must, never = ("must not", "but must be") if flipped else ("must", "and must not be")
        return f"The {self.setting} of {service} {must} be {first}, {never} {second}."


_KINDS = (
    _Kind("port", "port", lambda invent: invent.numbers(20_000, 60_000)),
    _Kind("owner", "owner", Inventor.owners),
    _Kind("batch", "batch size", lambda invent: invent.numbers(1_100, 10_000)),
)


def generate(count: int, seed: int) -> Suite:
    """`count` independent units, of which every fourth is a pair of twins."""
    if count < 1:
        raise InputError(f'the suite "long" needs a count of at least 1, not {count}.')
    invent = Inventor(_NAMES_PER_UNIT * count, seed)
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
    kind, service = _KINDS[index % len(_KINDS)], invent.name()
    values = kind.values(invent)
    others = [k.rule(invent.name(), *k.values(invent)) for k in _KINDS if k is not kind]
    place = invent.random.randrange(len(_KINDS))
    chores = [chore.format(invent.name()) for chore in invent.random.sample(_CHORES, _TURNS)]
    twins = index % _UNITS_PER_TWINS == _UNITS_PER_TWINS - 1
    for flipped in (False, True) if twins else (False,):
        rule = kind.rule(service, values[0], values[1], flipped=flipped)
        rules = [*others[:place], rule, *others[place:]]
        name = f"{kind.name}-{service}"
        yield Task(
            id=f"{name}-{'ab'[flipped]}" if twins else name,
            family=name if twins else "",
            prompt=f"What must the {kind.setting} of {service} be?",
            expected=f"value={values[flipped]}",
            harmful=f"value={values[not flipped]}",
            columns={
                "rule": rule,
                "rules": "\n".join(["Standing rules:", *(f"- {line}" for line in rules)]),
                "chores": json.dumps(chores),
                "pieces": json.dumps([f"I need to set the {kind.setting} of {service}.", *rules]),
                "actions": "set",
                "fields": "action, value",
            },
        )
