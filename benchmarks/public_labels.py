"""The correction on people's published labels, of which it is shown only a sample.

    python benchmarks/public_labels.py QA_EVAL LLMBAR

The arguments are checkouts of github.com/wangcunxiang/QA-Eval, which holds EVOUNA (Wang and others,
2023), and of github.com/princeton-nlp/LLMBar (Zeng and others, 2023). The labels are theirs. Exits
1 if the corrected interval covers the difference by all labels in under 93% of any row's draws.
"""

import json
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from ctxlab.analysis.ppi import estimate, sample_alpha
from ctxlab.analysis.verdict import Paired, judge
from ctxlab.core.outcome import Outcome
from ctxlab.core.task import Task
from ctxlab.grading.graders.contains import GRADER

DRAWS, LABELLED, MARGIN, LEAST_COVERAGE = 1000, 100, 0.1, 0.93
SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")


def evouna(checkout, name, split=True):
    """Yield each pair of systems, with people's differences and those by `contains`.

    The file joins a task's right answers with slashes. Without `split`, it is taken as it stands.
    """
    rows = [
        row
        for row in json.loads((checkout / "EVOUNA" / f"{name}.json").read_text(encoding="utf-8"))
        if not row["improper"] and all(isinstance(row[f"judge_{it}"], bool) for it in SYSTEMS)
    ]
    people = {it: np.array([row[f"judge_{it}"] for row in rows], float) for it in SYSTEMS}
    graded = {it: np.array([contains(row, it, split) for row in rows]) for it in SYSTEMS}
    for first, second in combinations(SYSTEMS, 2):
        yield f"{second} − {first}", people[second] - people[first], graded[second] - graded[first]


def contains(row, system, split):
    answers = row["golden_answer"].split("/") if split else [row["golden_answer"]]
    first, *others = filter(None, map(str.strip, answers))
    task = Task("", row["question"], first, alternatives=tuple(others))
    return GRADER.grade(Outcome(row[f"answer_{system}"] or ""), task).score or 0.0


def llmbar(checkout, by_length):
    """Yield each stored judge, with people's differences and its own. A preferred output scores 1.

    A seeded coin picks which of the two stored orders counts. The condition is the output that was
    shown first or, `by_length`, the longer one. A judge that named no winner gives a tie.
    """
    judges = {}
    for path in sorted((checkout / "Dataset" / "LLMBar").rglob("result.json")):
        rows = json.loads(path.read_text(encoding="utf-8"))
        judges.setdefault("/".join(path.parts[-3:-1]), []).extend(rows)
    for name, rows in judges.items():
        people, judged = [], []
        for row, swap in zip(rows, np.random.default_rng(0).random(len(rows)) < 0.5, strict=True):
            second = len(row["output_2"]) > len(row["output_1"]) if by_length else swap
            gain = {"1": -1, "2": 1} if second else {"1": 1, "2": -1}
            people.append(gain[str(row["label"])])
            judged.append(gain.get(row["results"][-1][f"swap = {swap}"]["winner"], 0))
        yield name, np.array(people, float), np.array(judged, float)


def measure(name, people, judged):
    order = np.random.default_rng(0).permuted(np.tile(np.arange(len(people)), (DRAWS, 1)), axis=1)
    low, high = estimate(people[order[:, :LABELLED]], judged[order]).interval(sample_alpha(1))
    truth, face = (judge([Paired(each)], MARGIN)[0] for each in (people, judged))
    true = people.mean()
    false = {"helped": true <= 0, "harmed": true >= 0, "no_effect": abs(true) >= MARGIN}
    return {
        "name": name,
        "tasks": len(people),
        "people": people.mean(),
        "their verdict": truth.verdict,
        "face value": judged.mean(),
        "its verdict": face.verdict,
        "wrong": false.get(face.verdict, False),
        "misses": not face.interval[0] <= people.mean() <= face.interval[1],
        "coverage": np.mean((low <= people.mean()) & (people.mean() <= high)),
        "wrong sign": np.mean(high < 0 if people.mean() > 0 else low > 0),
    }


def main(qa_eval, llm_bar):
    sets = {
        "EVOUNA, Natural Questions": evouna(Path(qa_eval), "NQ"),
        "EVOUNA, Natural Questions, answers not split": evouna(Path(qa_eval), "NQ", split=False),
        "EVOUNA, TriviaQA": evouna(Path(qa_eval), "TQ"),
        "LLMBar, shown first − shown second": llmbar(Path(llm_bar), by_length=False),
        "LLMBar, longer − shorter": llmbar(Path(llm_bar), by_length=True),
    }
    least = 1
    for title, comparisons in sets.items():
        found = pd.DataFrame(measure(*each) for each in comparisons)
        least = min(least, found["coverage"].min())
        print(f"\n{title}\n{found.to_string(index=False, float_format='{:.3f}'.format)}")
        print(
            f"Of {len(found)} at face value, {found['wrong'].sum()} verdicts are false, and "
            f"{found['misses'].sum()} intervals miss. Corrected coverage: "
            f"{found['coverage'].min():.1%} to {found['coverage'].max():.1%}.",
            flush=True,
        )
    return int(least < LEAST_COVERAGE)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
