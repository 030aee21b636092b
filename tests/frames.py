"""Small frames of cells for the tests of verdicts and reports."""

import numpy as np
import pandas as pd

from ctxlab.analysis.findings import analyse
from ctxlab.core.design import LATEST_RULE, Arm, Decision, Design


def cells(**scores):
    """An arm for each keyword: a score for each task, or a list of them for repeats."""
    frame = pd.DataFrame(
        {"task": f"t{task:05}", "condition": arm, "repeat": repeat, "score": score}
        for arm, tasks in scores.items()
        for task, repeats in enumerate(tasks)
        for repeat, score in enumerate(np.atleast_1d(np.array(repeats, float)))
    )
    status = np.where(frame["score"].isna(), "error", "graded")
    return frame.assign(status=status, proof="rendered", reader="small")


def design(*arms, control=None, rule=LATEST_RULE, **decision):
    listed = tuple(Arm(name=arm) if isinstance(arm, str) else arm for arm in arms)
    return Design(arms=listed, control=control, decision=Decision(**decision), rule=rule)


def findings(frame, rule=None, baseline=None):
    return analyse(frame, rule or design(*frame["condition"].unique()), baseline)


def first(frame, rule=None, baseline=None):
    return findings(frame, rule, baseline).comparisons[0]


def per_arm(frame, **values):
    return frame["condition"].map(values)
