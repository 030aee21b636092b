"""The key `judge`: the model that grades by a rubric."""

from collections.abc import Sequence
from typing import Any

from ctxlab.bundles.tokens import at_most
from ctxlab.core.check import JUDGE, Check
from ctxlab.core.design import Design
from ctxlab.core.outcome import Outcome
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.experiment.file import Experiment
from ctxlab.experiment.places import at
from ctxlab.grading.graders import judge
from ctxlab.progress import say
from ctxlab.readers.spec import ReaderSpec

REPLY_TOKENS = 2048
"""The least room that the judge's window leaves for a reply."""


def freeze_judge(
    experiment: Experiment, tasks: Sequence[Task], design: Design
) -> tuple[ReaderSpec | None, Design]:
    """Return the frozen judge, and the design with what rests on it."""
    keys, place = experiment.keys, experiment.document.place
    checks = [check for check in design.checks if check.grader == JUDGE]
    grades = any(task.grader == JUDGE for task in tasks)
    if not grades and not checks:
        if experiment.judge:
            raise InputError(f"{place('judge')}: nothing uses the judge. Set `grader: judge`.")
        return None, design
    where = place("grader") if grades else place("checks", checks[0].name)
    if not experiment.judge:
        raise InputError(f'{where}: name the model that judges, as in `judge: "openai:MODEL"`.')
    if not keys.rubric.strip() and (grades or not all(map(_has_rubric, checks))):
        raise InputError(f'{where}: the judge needs a "rubric", which says what passes. Add one.')
    spec, trusted = experiment.judge
    judged = grades or any(check.must_pass for check in checks)
    if judged and not trusted and (keys.decision.stop_early or keys.decision.race):
        raise InputError(
            f"{place('decision')}: stopping early would rest on the judge's own scores, before "
            "any label corrects them. Remove it, or set `trusted: true` for the judge."
        )
    if keys.caps.cost and not spec.prices:
        raise InputError(f'{place("judge")}: a cap on cost needs "prices" for the judge. Add them.')
    if grades:
        _say_shown(keys.rubric, tasks)
    longest = max(
        at_most(judge.record(Outcome(""), task, rubric) + judge.question(rubric))
        for task in tasks
        for rubric in [keys.rubric, *(check.rubric_for(task.id, keys.rubric) for check in checks)]
    )
    reply = max(REPLY_TOKENS, *(2 * reader.max_tokens for reader, _ in experiment.readers.values()))
    with at(place("judge")):
        spec = spec.frozen(experiment.path.parent, keys.seed, longest + reply)
    update: dict[str, Any] = {"judged": judged, "judge_trusted": trusted}
    return spec, design.model_copy(update=update)


def _has_rubric(check: Check) -> bool:
    return bool(check.arguments or check.by_task)


def _say_shown(rubric: str, tasks: Sequence[Task]) -> None:
    columns = {name: None for task in tasks for name in task.columns}
    columns |= {"expected": None} if any(task.expected for task in tasks) else {}
    shown = judge.shown_columns(rubric, columns)
    said = f"The judge sees the task, the reply and {', '.join(shown) or 'no other column'}."
    if "expected" in columns and "expected" not in shown:
        said += ' To show it the right answer, use the word "expected" in the rubric.'
    say(said)
