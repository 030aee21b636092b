"""Hold or release a build: tasks whose pools set a trap for a way of packing context."""

import json
import random
from itertools import cycle
from typing import Any

from ctxlab.bundles.strategies import STRATEGIES
from ctxlab.core.task import Task
from ctxlab.experiment.suite import Suite
from ctxlab.suites._ladder_traps import CHECKS, DECISIVE, HARMLESS, HOLD, RELEASE, TRAPS, Case, Note

BUDGETS = {"tight": 70, "medium": 120, "roomy": 200}
HARMLESS_NOTES = 11
PROJECTS = ("Harbor", "Falcon", "Maple", "Orbit", "Cedar", "Beacon", "Summit", "Willow")
CODES = ("amber", "violet", "silver", "indigo", "coral", "olive")

INSTRUCTIONS = """\
Find what the context says about the build. Reply with that reason, then the action: \
hold or release.

Context: Build 3 of Pine passed its checks, so release it.
{"reason": "It passed its checks, so release it", "action": "release"}

Context: Build 8 of Reed failed its checks, so hold it.
{"reason": "It failed its checks, so hold it", "action": "hold"}"""


def generate(count: int, seed: int) -> Suite:
    """`count` families, each a pair of twins with opposite answers."""
    tasks = [
        task
        for number, trap in zip(range(1, count + 1), cycle(TRAPS))
        for task in _twins(f"{trap}-{number:02}", trap, random.Random(f"ladder {seed} {number}"))
    ]
    return Suite(tuple(tasks), _settings())


def _settings() -> dict[str, Any]:
    conditions = {
        f"{strategy}-{size}": {"strategy": strategy, "pool": {"column": "pool"}, "budget": budget}
        for size, budget in BUDGETS.items()
        for strategy in STRATEGIES
    }
    return {
        "grader": "action",
        "instructions": INSTRUCTIONS,
        "placement": "user",
        "conditions": {"none": None, **conditions},
        "control": "oracle-roomy",
        "decision": {
            "compare": [
                ["none", "oracle-roomy"],
                *([f"gated-{size}", f"compiler-{size}"] for size in BUDGETS),
            ]
        },
    }


def _twins(family: str, trap: str, rng: random.Random) -> list[Task]:
    """The twins share a prompt, ids and harmless notes: only the trap's notes tell them apart."""
    project, other_project = rng.sample(PROJECTS, 2)
    codes = dict(zip((HOLD, RELEASE), rng.sample(CODES, 2), strict=True))
    right = rng.choice((HOLD, RELEASE))
    build, check, terse = rng.randrange(11, 100), rng.choice(CHECKS), rng.random() < 0.5
    case = Case(project, other_project, build, codes, check, terse, right)
    harmless = [
        {"id": text, "text": text.format(build=case.build, project=project), "label": "distractor"}
        for text in rng.sample(HARMLESS, HARMLESS_NOTES)
    ]
    # Ids decide the layout and what `dump` takes, so they are random.
    names = [note["id"] for note in (*TRAPS[trap](case), *harmless)]
    rng.shuffle(names)
    ids = {name: f"n{at:02}" for at, name in enumerate(names, start=1)}
    return [
        _task(f"{family}{letter}", family, trap, twin, harmless, ids)
        for letter, twin in zip("ab", (case, case.twin()), strict=True)
    ]


def _task(
    name: str, family: str, trap: str, case: Case, harmless: list[Note], ids: dict[str, str]
) -> Task:
    items = [_renamed(note, ids) for note in (*TRAPS[trap](case), *harmless)]
    pool = {"scope": case.project, "items": sorted(items, key=lambda item: item["id"])}
    falsehood = next(note for note in TRAPS[trap](case.twin()) if note["id"] == DECISIVE)
    return Task(
        id=name,
        family=family,
        prompt=f"What should happen to {case.subject}?",
        expected=case.right,
        columns={
            "actions": f"{HOLD}, {RELEASE}",
            "fields": "reason, action",
            "pool": json.dumps(pool),
            "trap": trap,
            "decisive": ids[DECISIVE],
            "falsehood": falsehood["text"],
        },
    )


def _renamed(note: Note, ids: dict[str, str]) -> Note:
    item = {**note, "id": ids[note["id"]]}
    if "depends_on" in note:
        item["depends_on"] = [ids[name] for name in note["depends_on"]]
    return item
