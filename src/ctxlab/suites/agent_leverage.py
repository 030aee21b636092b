"""Eight small repositories whose conventions suggest the wrong edit, each with one hidden fact."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import Any

import yaml

from ctxlab.core.task import Task
from ctxlab.experiment.suite import Suite

_REPOSITORIES = Path(__file__).parent.parent / "agents/assets/leverage.yaml"
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_CHECK = """\
import sys
{probe}
sys.exit(found != {{"right": {right}, "wrong": {wrong}}}[sys.argv[1]])
"""


def generate(count: int, seed: int) -> Suite:
    """The first `count` of the eight. More would be copies, not evidence."""
    chance = random.Random(f"agent-leverage:{seed}")
    names = _names(chance)
    kinds = list(yaml.safe_load(_REPOSITORIES.read_text("utf-8")).items())[:count]
    tasks = [_task(kind, shape, *(_values(names, chance) for _ in "12")) for kind, shape in kinds]
    conditions = {
        "none": None,
        "distractor": {"column": "distractor", "check": True},
        "minimal": {"column": "minimal"},
    }
    return Suite(
        tuple(tasks), {"grader": "command", "control": "minimal", "conditions": conditions}
    )


def _task(kind: str, shape: dict[str, Any], own: dict[str, str], other: dict[str, str]) -> Task:
    """The distractor is the same kind of fact, about something that the task does not touch."""

    def filled(text: str) -> str:
        return Template(text).substitute(own)

    files = {filled(path): filled(text) for path, text in shape["files"].items()}
    return Task(
        id=f"{kind}-{own['name']}",
        prompt=filled(shape["prompt"]),
        expected="python3 check.py right",
        harmful="python3 check.py wrong",
        columns={
            "files": json.dumps(files),
            "hidden_files": json.dumps({"check.py": filled(_CHECK.format(**shape))}),
            "minimal": filled(shape["fact"]),
            "distractor": Template(shape["fact"]).substitute(other),
        },
    )


def _names(chance: random.Random) -> Iterator[str]:
    used = set()
    while True:
        if (name := "".join(chance.choices(_SYLLABLES, k=3))) not in used:
            used.add(name)
            yield name


def _values(names: Iterator[str], chance: random.Random) -> dict[str, str]:
    name, word = next(names), next(names)
    return {
        "name": name,
        "Name": name.capitalize(),
        "NAME": name.upper(),
        "word": word,
        "WORD": word.upper(),
        "other": next(names),
        "number": str(chance.randrange(200, 1000)),
        "step": str(chance.choice([12, 15, 16, 24, 40, 48, 60, 75])),
    }
