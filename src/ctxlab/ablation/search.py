"""The search over all tasks, in rounds. Each round is one wave, so the tasks move in step."""

from collections.abc import Callable, Mapping
from itertools import zip_longest

from ctxlab.ablation.suspects import find_suspects, worth_keeping
from ctxlab.ablation.trace import DEPTH, Kept, Trace

Probes = Mapping[str, list[Kept]]
Ask = Callable[[Probes], Mapping[str, list[float]]]
"""Both are by task, and a task's scores are in the order of its probes."""

MOST_ROUNDS = 16
FIRST_TASKS = 8
"""Tasks that go ahead. The others try what these found, which mostly spares them a search."""


def search(traces: Mapping[str, Trace], ask: Ask) -> None:
    """Each trace starts with the scores of the empty and the whole bundle."""
    first = _first_tasks(traces)
    for number in range(MOST_ROUNDS):
        probes = _probes(first, traces) if number <= DEPTH else {}
        if not (probes := probes or _probes(traces, traces) or _drafts(traces)):
            return
        for task, scores in ask(probes).items():
            for kept, score in zip(probes[task], scores, strict=True):
                traces[task].record(kept, score)


def _first_tasks(traces: Mapping[str, Trace]) -> dict[str, Trace]:
    """In turn, a task that the bundle helps, one that it harms, and one that fails either way."""
    kinds: dict[tuple[bool, bool], list[str]] = {}
    for task, trace in traces.items():
        if trace.probes(set(), noisy=False):
            helped = trace.scores[trace.whole] > trace.scores[frozenset()]
            kinds.setdefault((trace.ends_differ, helped), []).append(task)
    in_turn = [task for row in zip_longest(*kinds.values()) for task in row if task is not None]
    return {task: traces[task] for task in in_turn[:FIRST_TASKS]}


def _probes(moving: Mapping[str, Trace], traces: Mapping[str, Trace]) -> Probes:
    suspects = {item for trace in traces.values() for item in trace.causes}
    noisy = any(trace.noisy for trace in traces.values())
    return {task: due for task, trace in moving.items() if (due := trace.probes(suspects, noisy))}


def _drafts(traces: Mapping[str, Trace]) -> Probes:
    """Try what would be proposed on every task: an item kept for one may upset another."""
    draft = worth_keeping(find_suspects(traces))
    return {
        task: [draft & trace.whole]
        for task, trace in traces.items()
        if draft & trace.whole not in trace.scores
    }
