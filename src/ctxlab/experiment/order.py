"""The seeded order of a wave. Small blocks bound drift, and a condition's cells come together
within one, so that a server can reuse their shared prefix."""

import random
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from ctxlab.core.design import Design
from ctxlab.core.task import Task

_SMALLEST_BLOCK = 4
_MOST_BLOCKS = 50


class Slot(NamedTuple):
    block: int
    task: int
    condition: str
    repeat: int


def block_size(units: int) -> int:
    """Units in a block. More blocks than this would move no look by much."""
    return max(_SMALLEST_BLOCK, ceil(units / _MOST_BLOCKS))


def shuffle_into_blocks(tasks: Sequence[Task], seed: int) -> tuple[tuple[int, ...], ...]:
    """A family is never split."""
    by_unit: dict[str, list[int]] = {}
    for position, task in enumerate(tasks):
        by_unit.setdefault(task.unit, []).append(position)
    units = list(by_unit.values())
    random.Random(f"blocks {seed}").shuffle(units)
    size = block_size(len(units))
    return tuple(
        tuple(position for unit in units[start : start + size] for position in unit)
        for start in range(0, len(units), size)
    )


def slots(blocks: Sequence[Sequence[int]], design: Design) -> Iterator[Slot]:
    rng = random.Random(f"conditions {design.seed}")
    names = [arm.name for arm in design.arms]
    for block, tasks in enumerate(blocks):
        for condition in rng.sample(names, len(names)):
            for task in tasks:
                for repeat in range(design.repeats):
                    yield Slot(block, task, condition, repeat)
