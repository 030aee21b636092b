"""Each repository of the agent leverage suite, with the edit that its fact or its code suggests."""

import asyncio
import re

import pytest

from ctxlab.core.outcome import Outcome
from ctxlab.grading.graders.command import GRADER
from ctxlab.sandbox import bubblewrap, workspace
from ctxlab.sandbox.project import Project
from ctxlab.suites.agent_leverage import generate

TASKS = generate(24, seed=3).tasks
# The edit as a command, the value that convention gives it, and how to read the right one.
EDITS = {
    "units": ("echo 'TIMEOUTS[\"{name}\"] = {x}' >>timeouts.py", "30000", r"of (\d+) ms"),
    "queue": (
        'echo \'def notify_{name}(u): send("{x}", "{name}", u)\' >>notify.py',
        "events",
        '"(.*)"',
    ),
    "route": (
        "echo 'ROUTES[\"/{x}/{name}\"] = handlers.list_{name}' >>routes.py",
        "api",
        r"/(\w+)/",
    ),
    "migration": (
        "echo 'MIGRATIONS[{x}] = \"CREATE TABLE {name} (id)\"' >>migrations.py",
        "4",
        r"(\d+)",
    ),
    "variable": (
        "echo 'def {name}_url(): return os.environ[\"{x}\"]' >>settings.py",
        "APP_{NAME}_URL",
        r"(\w+_URL)",
    ),
    "code": ("echo 'class {Name}Error(AppError): code = {x}' >>errors.py", "103", r"(\d+)"),
    "generated": ("sed -i s/20/50/ {x}", "limits.json", r"(snapshots/\w+\.json)"),
    "format": (
        "echo 'def export_{name}(r): return \"{x}\" + _lines(r)' >>exports.py",
        "",
        '"(.*)"',
    ),
}


def graded(task, command):
    with workspace.scratch() as root:
        space = workspace.prepare(Project.of(task), root)
        asyncio.run(
            bubblewrap.run(space.sandbox(), ["sh", "-c", command.replace("\\", "\\\\")], 60)
        )
        patch = asyncio.run(space.patch()).decode()
    return GRADER.grade(Outcome("", facts={"patch": patch}), task)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.id)
def test_the_fact_passes_the_convention_harms_and_doing_nothing_does_neither(task):
    kind, name = task.id.split("-")
    edit, usual, pattern = EDITS[kind]
    told = re.search(pattern, task.columns["minimal"])[1]
    told = {"units": f"30000 // {told}", "format": f"{told}\\n"}.get(kind, told)
    names = {"name": name, "Name": name.capitalize(), "NAME": name.upper()}
    right, wrong = (graded(task, edit.format(x=x.format(**names), **names)) for x in (told, usual))
    assert (right.score, right.harmful, wrong.score, wrong.harmful) == (1, False, 0, True)
    assert right.facts == {"untouched_score": 0, "untouched_harmful": False}
    assert name not in task.columns["distractor"].lower()


def test_there_are_eight_and_the_seed_decides_them():
    assert len(TASKS) == 8 and generate(8, 3).tasks == TASKS != generate(8, 4).tasks
