"""`ctxlab.compare`, and the report that it returns."""

import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ctxlab


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    made = pd.DataFrame(
        {"task": task, "family": task // 2, "condition": name, "repeat": repeat}
        | {"score": float(rng.random() < rate), "input_tokens": rng.integers(100, 2000)}
        | {"harmful": rng.random() < 0.1, "cost": rng.random() / 1e4, "reply": f"reply {task}"}
        for task in range(40)
        for name, rate in {"short": 0.5, "old": 0.3, "new": 0.9}.items()
        for repeat in range(2)
    )
    made.loc[7, ["score", "input_tokens"]] = np.nan
    return made


def test_it_gives_what_import_gives(lab, frame):
    found = ctxlab.compare(frame, baseline="old")
    assert not list(lab.folder.iterdir())
    lab.ctxlab("import", lab.write("results.csv", frame.to_csv(index=False)), "--baseline", "old")
    assert found == lab.ctxlab("report", "--json").json | {"wave": "unstored"}
    assert found["comparisons"][1]["verdict"] == "helped"
    assert json.loads(json.dumps(found)) == pickle.loads(pickle.dumps(found)) == found


def test_it_loads_nothing_that_could_start_a_server(tmp_path):
    code = """
import sys, ctxlab, pandas
ctxlab.compare(pandas.DataFrame({"task": 1, "condition": ["a", "b"], "score": 1}))._repr_html_()
assert not {"prefect", "ctxlab.servers.daemon"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(score=5), 'frame.iloc[0], column "score": 5 is outside 0 to 1'),
        (lambda f: f.drop(columns="score"), 'frame.rename(columns={COLUMN: "score"})'),
        (lambda f: f.drop(columns="repeat"), 'add a column "repeat" or "reader"'),
        (lambda f: f.assign(family=f.index), "Give each task one family, or drop the column."),
        (lambda f: f[f.condition != "old"], 'the baseline "old" is not a condition in the frame'),
        (lambda f: f[:0], "frame holds no results"),
        (lambda f: f.score, "takes a pandas DataFrame, not a Series"),
    ],
)
def test_bad_results_are_refused_in_pandas_words(frame, change, message):
    with pytest.raises(ctxlab.InputError, match=re.escape(message)):
        ctxlab.compare(change(frame), "old")


@pytest.mark.browser
def test_in_a_notebook_names_stay_text_and_styles_stay_inside(frame, chromium):
    name = "</style><img src=x><b>{{ 7 * 7 }}"
    report = ctxlab.compare(frame.replace({"new": name}).assign(reader=name), "old")
    page = chromium.new_page()
    page.set_content(f'<p id="other" class="warning">Another cell</p>{report._repr_html_()}')
    assert f"{name} helped" in page.inner_text(".verdict.helped:last-of-type")
    assert page.locator("img, b, script").count() == 0
    colour = "element => getComputedStyle(element).backgroundColor"
    plain = [page.locator(each).first.evaluate(colour) for each in ("body", "#other", ".card")]
    assert plain == ["rgba(0, 0, 0, 0)", "rgba(0, 0, 0, 0)", "rgb(255, 255, 255)"]
