"""Eight small repositories whose conventions suggest the wrong edit, each with one hidden fact."""

import json
from pathlib import Path
from string import Template
from typing import Any

import yaml

from ctxlab.core.task import Task
from ctxlab.experiment.suite import Suite
from ctxlab.suites._inventor import Inventor
from ctxlab.suites.leverage import CONDITIONS

_REPOSITORIES = Path(__file__).parent.parent / "agents/assets/leverage.yaml"
_CHECK = """\
import sys
{probe}
sys.exit(found != {{"right": {right}, "wrong": {wrong}}}[sys.argv[1]])
"""


def generate(count: int, seed: int) -> Suite:
    """The first `count` of the eight. More would be copies, not evidence."""
    kinds = list(yaml.safe_load(_REPOSITORIES.read_text("utf-8")).items())[:count]
    invent = Inventor(6 * len(kinds), f"agent-leverage:{seed}")
    tasks = tuple(_task(kind, shape, _values(invent), _values(invent)) for kind, shape in kinds)
    return Suite(tasks, {"grader": "command", "control": "minimal", "conditions": CONDITIONS})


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


def _values(invent: Inventor) -> dict[str, str]:
    name, word = invent.name(), invent.name()
    return {
        "name": name,
        "Name": name.capitalize(),
        "NAME": name.upper(),
        "word": word,
        "WORD": word.upper(),
        "other": invent.name(),
        "number": str(invent.random.randrange(200, 1000)),
        "step": str(invent.random.choice([12, 15, 16, 24, 40, 48, 60, 75])),
    }
