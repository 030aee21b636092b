"""How often an ablation names exactly the right sections, and how many calls it takes.

The study is the product's own. Only the waves are stood in for: a scripted reader answers each
frozen plan in this process. Run: python benchmarks/ablation.py [PLACEMENTS [READER...]]
"""

import random
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

import pandas as pd

from ctxlab.ablation.study import ablate
from ctxlab.ablation.subject import Subject
from ctxlab.execution.jobs import Jobs
from ctxlab.experiment.freeze import freeze_file
from ctxlab.experiment.order import slots
from ctxlab.experiment.plan import Plan

SECTIONS, TASKS = 40, 24
ONE_AT_A_TIME = SECTIONS * TASKS

Read = Callable[[int, str], float | dict[str, float]]
"""A task's score with this context, or its columns in a frame of cells."""


@dataclass(frozen=True)
class Planted:
    """A scripted reader, and the verdict that each section with an effect should get."""

    passes: Read
    truth: dict[int, str] = field(default_factory=dict)


def has(context: str, section: int) -> bool:
    return f"# s{section}\n" in context


def draw(seed: int) -> tuple[list[int], list[int]]:
    """Return three sections and all the tasks. With an odd seed, two sections are neighbours."""
    rng = random.Random(seed)
    first, second, third = rng.sample(range(SECTIONS), 3)
    if seed % 2 and first ^ 1 != second:
        third = first ^ 1
    return [first, second, third], rng.sample(range(TASKS), TASKS)


def spoiling(needs: dict[int, int], spoiler: int, spoiled: list[int]) -> Planted:
    """A task passes if it has the section that it needs, if any, and nothing spoils it."""

    def passes(task: int, context: str) -> bool:
        informed = task not in needs or has(context, needs[task])
        return informed and not (task in spoiled and has(context, spoiler))

    return Planted(passes, dict.fromkeys(needs.values(), "helped") | {spoiler: "harmed"})


def three_sections(seed: int) -> Planted:
    """Two help and one harms. It costs as many tasks as a helpful one gains."""
    (first, second, spoiler), tasks = draw(seed)
    spoiled = (
        tasks[16:],  # tasks that need no context
        tasks[:8],  # it hides the first helpful one altogether
        tasks[4:8] + tasks[16:20],  # some of each
    )[seed % 3]
    needs = dict.fromkeys(tasks[:8], first) | dict.fromkeys(tasks[8:16], second)
    return spoiling(needs, spoiler, spoiled)


def cancelling(seed: int) -> Planted:
    """One section spoils another, so the whole and the empty bundle tie on every task."""
    (helper, _, spoiler), tasks = draw(seed)
    planted = spoiling(dict.fromkeys(tasks[:8], helper), spoiler, tasks[:8])
    return Planted(lambda t, text: t not in tasks[16:] and planted.passes(t, text), planted.truth)


def each_suffices(seed: int) -> Planted:
    """Either of two sections passes eight tasks, and a third section passes eight more."""
    (first, second, third), tasks = draw(seed)
    needs = dict.fromkeys(tasks[:8], (first, third)) | dict.fromkeys(tasks[8:16], (second,))
    return Planted(
        lambda task, text: task not in needs or any(has(text, each) for each in needs[task]),
        dict.fromkeys((first, second, third), "helped"),
    )


def blind(seed: int) -> Planted:
    return Planted(lambda task, context: task % 2 == 0)


def coin(seed: int) -> Planted:
    """Like a small model at temperature 0: repeatable, but any change of bytes may tip a task."""
    return Planted(lambda task, context: random.Random(f"{seed} {task} {context}").random() < 0.5)


def erring(plant: Callable[[int], Planted]) -> Callable[[int], Planted]:
    def with_errors(seed: int) -> Planted:
        planted, rng = plant(seed), random.Random(f"errors {seed}")
        return Planted(lambda *call: planted.passes(*call) != (rng.random() < 0.1), planted.truth)

    return with_errors


READERS: dict[str, Callable[[int], Planted]] = {
    "three": three_sections,
    "three-noisy": erring(three_sections),
    "tie": cancelling,
    "tie-noisy": erring(cancelling),
    "either": each_suffices,
    "either-noisy": erring(each_suffices),
    "blind-noisy": erring(blind),
    "coin": coin,
}


@dataclass
class Waves:
    read: Read
    calls: int = 0
    canaries: int = 0
    plans: list[Plan] = field(default_factory=list)

    def run(self, plan: Plan, fresh: bool) -> pd.DataFrame:
        rows, jobs = [], Jobs(plan, plan.digest, "marker")
        for slot in slots(plan.blocks, plan.design):
            task = plan.tasks[slot.task].id
            if digest := plan.conditions[slot.condition].bundles.get(task):
                read = self.read(int(task), plan.bundles[digest].render)
                cell = {"task": task, "condition": slot.condition, "repeat": slot.repeat}
                scores = read if isinstance(read, dict) else {"score": float(read)}
                rows.append(cell | {"status": "graded", "harmful": None, "reply": ""} | scores)
        self.plans.append(plan)
        self.calls += len(rows)
        self.canaries += len(jobs.marker_canaries()) + len(jobs.bundle_canaries())
        return pd.DataFrame(rows)


def subject_in(folder: Path, sections: int = SECTIONS) -> Subject:
    (folder / "notes.md").write_text("".join(f"# s{n}\n\nText {n}.\n\n" for n in range(sections)))
    rows = "".join(f"{n},Question {n}?,yes\n" for n in range(TASKS))
    (folder / "tasks.csv").write_text(f"id,prompt,expected\n{rows}")
    (folder / "experiment.yaml").write_text(
        "tasks: tasks.csv\nconditions: {none: , notes: notes.md}\nreaders: {r: 'ollama:scripted'}"
    )
    return Subject(freeze_file(folder / "experiment.yaml"), "notes", "r")


def measure(subject: Subject, reader: str, seed: int) -> dict[str, float]:
    planted = READERS[reader](seed)
    waves = Waves(planted.passes)
    items = ablate(subject, waves.run).items
    named = {(i.id, i.confirmation.verdict) for i in items if i.confirmation and i.confirmed}
    truth = {(f"s{section}", verdict) for section, verdict in planted.truth.items()}
    kept = {item.id for item in items if item.kept}
    return {
        "exactly right": named == truth,
        "a false verdict": bool(named - truth),
        "a right proposal": all((name in kept) == (way == "helped") for name, way in truth),
        "calls": waves.calls,
        "canaries": waves.canaries,
        "waves": len(waves.plans),
    }


if __name__ == "__main__":
    placements = int(sys.argv[1]) if len(sys.argv) > 1 else 50
    with tempfile.TemporaryDirectory() as folder:
        subject = subject_in(Path(folder))
    print(f"{placements} placements. Removing each section in turn takes {ONE_AT_A_TIME} calls.")
    for reader in sys.argv[2:] or READERS:
        runs = [measure(subject, reader, seed) for seed in range(placements)]
        figures = []
        for name in runs[0]:
            values = [run[name] for run in runs]
            if name in ("calls", "canaries", "waves"):
                figures.append(f"{name} {fmean(values):.0f} (most {max(values)})")
            else:
                figures.append(f"{name} {sum(values)}")
        print(f"{reader}: {', '.join(figures)}", flush=True)
