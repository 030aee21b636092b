"""Each notebook runs from top to bottom, and its cells hold the right answers."""

import runpy
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def run(name):
    _, defined = runpy.run_path(NOTEBOOKS / name)["app"].run()
    return defined


def test_exploring_a_wave_finds_the_tasks_that_moved(lab):
    rows = "".join(f"it's {n},none,{int(n > 11)},no\nit's {n},notes,1,yes\n" for n in range(14))
    lab.ctxlab("import", lab.write("results.csv", f"task,condition,score,reply\n{rows}"))
    found = run("explore_wave.py")
    assert found["verdicts"]["verdict"].tolist() == ["helped"]
    assert (found["statuses"]["cells"].sum(), len(found["movers"])) == (28, 12)
    assert found["replies"]["reply"].tolist() == ["no", "yes"]


def test_exploring_with_no_store_stops_without_an_error(lab):
    assert "verdicts" not in run("explore_wave.py")


def test_planning_a_sample_size():
    found = run("sample_size.py")
    assert 20 < found["needed"][3] < found["needed"][1] < 70
    assert all(curve[0] < 0.1 and curve[-1] > 0.9 for curve in found["curves"].values())
