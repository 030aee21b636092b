"""What a release stored opens whole in every later one."""

import json
from collections import Counter

import pytest

import ctxlab


@pytest.mark.parametrize("source", ["database", "journals"])
def test_every_row_of_every_view_is_still_there(lab, then, source):
    if source == "journals":
        (lab.folder / "data/ctxlab/results.duckdb").unlink()
    for view, rows in then["views"].items():
        columns = ", ".join(f'"{name}"' for name in rows[0])
        now = lab.ctxlab("sql", f"SELECT {columns} FROM {view}", "--format", "json", expect=0).json
        assert Counter(map(json.dumps, now)) == Counter(map(json.dumps, rows)), view


def test_every_wave_still_has_its_report(lab, then):
    def verdicts(report):
        return [(c["condition"], c["difference"], c["verdict"]) for c in report["comparisons"]]

    for report in then["reports"]:
        now = ctxlab.report(report["wave"])
        assert now.keys() >= report.keys() and verdicts(now) == verdicts(report)
        lab.ctxlab("report", report["wave"], "--html", "report.html", expect=0)


def test_an_unfinished_wave_can_still_be_finished(lab, then, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", lab.ollama.url)
    said = lab.ctxlab("rerun", "unfinished", expect=0).err
    assert ctxlab.report("unfinished")["status"] == "completed"
    versions = "SELECT count(DISTINCT grader_version) FROM cells JOIN waves USING (wave_id)"
    mixed = lab.sql(f"{versions} WHERE name = 'unfinished'") == [(2,)]
    assert ('The grader "contains" has changed' in said) == mixed
    assert len(lab.ollama.cells) == 2
