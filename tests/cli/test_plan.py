import re

import pytest

from ctxlab.bundles.tokens import estimate
from ctxlab.execution.wave import begin_wave
from ctxlab.experiment.file import load_experiment
from ctxlab.experiment.freeze import freeze
from ctxlab.store.store import Store

PROMPT, NOTES = "Which port is it?", "The service listens on port 8443."


@pytest.fixture
def experiment(tmp_path):
    def write(tasks=40, second="{column: notes}", reader="use: 'ollama:m'", repeats=1, family=""):
        rows = "".join(f"{n},{PROMPT},p{n},{NOTES},{family and n // 2}\n" for n in range(tasks))
        (tmp_path / "tasks.csv").write_text(f"id,prompt,expected,notes,family\n{rows}")
        (tmp_path / "e.yaml").write_text(
            f"tasks: tasks.csv\nconditions: {{none: null, second: {second}}}\n"
            f"readers: {{r: {{{reader}}}}}\nrepeats: {repeats}"
        )
        return tmp_path / "e.yaml"

    return write


@pytest.fixture
def plan(lab):
    """The text, with every run of spaces and line ends as one space."""

    def run(path):
        ran = lab.ctxlab("plan", path, "--effect", "0.3")
        assert ran.status == 0, ran.err
        assert max(map(len, ran.out.splitlines())) <= 80
        return " ".join(ran.out.split())

    return run


def needed(text):
    return int(re.search(r"\+30 helped \S+ (\d+)", text)[1])


def test_cells_tokens_and_cost_with_no_server_and_no_store(experiment, plan, tmp_path):
    reader = "use: 'ollama:m', options: {max_tokens: 100}, prices: {input: 1000, output: 5000}"
    text = plan(experiment(tasks=5, reader=reader, repeats=2))
    tokens = 20 * estimate(PROMPT) + 10 * estimate(NOTES)
    assert "5 tasks × 2 conditions × 1 reader × 2 repeats = 20 cells" in text
    gates_in, gates_out = map(int, re.search(r"gates and probes – (\d+) (\d+)", text).groups())
    tokens, out = tokens + gates_in, 2000 + gates_out
    assert (
        f"in all 20 {tokens} {out:,} {tokens / 1000:.4f} to {(tokens + 5 * out) / 1000:.4f}" in text
    )
    assert "No gain, however large" in text and "repeats add nothing" in text
    assert not (tmp_path / "data").exists()


def test_twins_count_once(experiment, plan):
    alone, twins = (plan(experiment(family=family)) for family in ("", "twins"))
    smallest = [int(re.search(r"time is (\d+) points", text)[1]) for text in (alone, twins)]
    assert smallest[0] < smallest[1] and "rest on 20 independent tasks" in twins


def test_the_latest_calibration_of_the_same_model_sets_the_noise(experiment, plan):
    def calibrate(wave_id, score, **keys):
        frozen = freeze(load_experiment(experiment(second="{same_as: none}", **keys)))
        with Store().journal() as journal:
            for cell in begin_wave(journal, frozen, wave_id).cells:
                place = {"wave_id": wave_id, "cell_id": cell.id, "attempt": 1}
                journal.append("attempts", place | {"status": "graded", "score": score(cell)})

    def disagreeing(cell):
        return (int(cell.task) + cell.repeat + (cell.condition == "none")) % 2

    calibrate("noisy", disagreeing, repeats=2)
    noisy = plan(experiment())
    assert "wave noisy" in noisy and "deviation of 100 points" in noisy
    calibrate("quiet", lambda cell: int(cell.task) % 2)
    calibrate("elsewhere", disagreeing, reader="use: 'ollama:another'")
    calibrate("hotter", disagreeing, reader="use: 'ollama:m', options: {temperature: 1}")
    quiet = plan(experiment())
    assert "wave quiet" in quiet and needed(quiet) < needed(noisy)


@pytest.mark.parametrize("effect", ["15", "nan"])
def test_an_effect_is_a_fraction(experiment, lab, effect):
    ran = lab.ctxlab("plan", experiment(), "--effect", effect)
    assert ran.status == 2 and "0.15 for 15 points" in ran.err
