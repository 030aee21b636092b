"""How often an ablation names exactly the right sections, and how many calls it takes.

The study is the product's own. Only the waves are stood in for: a scripted reader answers each
frozen plan in this process. Run: python benchmarks/ablation.py [PLACEMENTS]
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

SECTIONS, TASKS = 64, 20
ONE_AT_A_TIME = SECTIONS * TASKS

Read = Callable[[int, str], bool]
"""Whether a task is passed with this context."""


@dataclass(frozen=True)
class Placement:
    """The sections `first` and `second` help, and `spoiler` harms."""

    first: int
    second: int
    spoiler: int
    needs: dict[int, int]
    """The section that a task needs. The other tasks pass with no context."""
    spoiled: set[int]

    def passes(self, task: int, context: str) -> bool:
        informed = task not in self.needs or f"# s{self.needs[task]}\n" in context
        return informed and not (task in self.spoiled and f"# s{self.spoiler}\n" in context)


def place(seed: int) -> Placement:
    """In every layout the spoiler costs as many tasks as one helper gains, or all of them.

    In every other placement the two are neighbours, so that no group of sections tells them apart.
    """
    rng = random.Random(seed)
    first, second, spoiler = rng.sample(range(SECTIONS), 3)
    if seed % 2 and first ^ 1 != second:
        spoiler = first ^ 1
    tasks = rng.sample(range(TASKS), TASKS)
    firsts, seconds, spoiled = (
        (tasks[:7], tasks[7:13], tasks[13:]),  # it spoils tasks that need no context
        (tasks[:8], tasks[8:], tasks[:8]),  # it hides the first helper altogether
        (tasks[:8], tasks[8:16], tasks[4:8] + tasks[16:]),  # some of each
    )[seed % 3]
    needs = dict.fromkeys(firsts, first) | dict.fromkeys(seconds, second)
    return Placement(first, second, spoiler, needs, set(spoiled))


def erring(read: Read, seed: int) -> Read:
    rng = random.Random(f"errors {seed}")
    return lambda task, context: read(task, context) != (rng.random() < 0.1)


def fickle(seed: int) -> Read:
    """Like a small model at temperature 0: repeatable, but any change of bytes may tip a task."""
    return lambda task, context: random.Random(f"{seed} {task} {context}").random() < 0.5


READERS: dict[str, Callable[[Placement, int], Read]] = {
    "exact": lambda placement, seed: placement.passes,
    "10% of answers flipped": lambda placement, seed: erring(placement.passes, seed),
    "blind": lambda placement, seed: lambda task, context: task % 2 == 0,
    "blind, 10% flipped": lambda placement, seed: erring(lambda task, _: task % 2 == 0, seed),
    "a coin for each prompt": lambda placement, seed: fickle(seed),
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
                score = float(self.read(int(task), plan.bundles[digest].render))
                rows.append((task, slot.condition, slot.repeat, score, None, ""))
        self.plans.append(plan)
        self.calls += len(rows)
        self.canaries += len(jobs.marker_canaries()) + len(jobs.bundle_canaries())
        columns = ["task", "condition", "repeat", "score", "harmful", "reply"]
        return pd.DataFrame(rows, columns=columns)


def subject_in(folder: Path, sections: int = SECTIONS) -> Subject:
    (folder / "notes.md").write_text("".join(f"# s{n}\n\nText {n}.\n\n" for n in range(sections)))
    rows = "".join(f"{n},Question {n}?,yes\n" for n in range(TASKS))
    (folder / "tasks.csv").write_text(f"id,prompt,expected\n{rows}")
    (folder / "experiment.yaml").write_text(
        "tasks: tasks.csv\nconditions: {none: , notes: notes.md}\nreaders: {r: 'ollama:scripted'}"
    )
    return Subject(freeze_file(folder / "experiment.yaml"), "notes", "r")


def measure(subject: Subject, reader: str, seed: int) -> dict[str, float]:
    placement = place(seed)
    waves = Waves(READERS[reader](placement, seed))
    items = ablate(subject, waves.run).items
    named = {(i.id, i.confirmation.verdict) for i in items if i.confirmation and i.confirmed}
    helpers = {f"s{placement.first}", f"s{placement.second}"}
    truth = {(name, "helped") for name in helpers} | {(f"s{placement.spoiler}", "harmed")}
    kept = {item.id for item in items if item.kept}
    if reader.startswith(("blind", "a coin")):
        truth, helpers = set(), set()
    return {
        "exactly right": named == truth,
        "a false verdict": bool(named - truth),
        "true verdicts": len(named & truth),
        "helpers kept, spoiler dropped": bool(helpers)
        and helpers <= kept
        and f"s{placement.spoiler}" not in kept,
        "calls": waves.calls,
        "canaries": waves.canaries,
        "waves": len(waves.plans),
    }


if __name__ == "__main__":
    placements = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    with tempfile.TemporaryDirectory() as folder:
        subject = subject_in(Path(folder))
    print(f"{placements} placements. Removing each section in turn takes {ONE_AT_A_TIME} calls.")
    for reader in READERS:
        runs = [measure(subject, reader, seed) for seed in range(placements)]
        print(reader)
        for name in runs[0]:
            values = [run[name] for run in runs]
            if name in ("calls", "canaries", "waves"):
                print(f"  {name}: mean {fmean(values):.0f}, most {max(values)}")
            else:
                print(f"  {name}: {sum(values)}")
