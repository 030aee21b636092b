"""What a release stored opens whole in every later one."""

import json
from collections import Counter

import pytest
from lab import look_up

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


@pytest.mark.parametrize("then", ["killed-3a073b0"], indirect=True)
def test_a_wave_that_was_killed_under_the_first_release_is_finished(lab, then, monkeypatch):
    def now(view):
        columns = ", ".join(f'"{name}"' for name in then["views"][view][0])
        return lab.ctxlab("sql", f"SELECT {columns} FROM {view}", "--format", "json", expect=0).json

    for view, rows in then["views"].items():
        assert not rows or Counter(map(json.dumps, now(view))) == Counter(map(json.dumps, rows))
    assert lab.statuses() == {"graded": 10, "pending": 14}

    monkeypatch.setenv("OLLAMA_HOST", lab.ollama.url)
    lab.ollama.answer = look_up
    lab.ctxlab("rerun", expect=0)
    [wave], [before] = now("waves"), then["views"]["waves"]
    assert wave["status"] == "completed" and wave["plan_digest"] == before["plan_digest"]
    scores = lab.sql("SELECT condition, count(score), sum(score) FROM cells GROUP BY 1 ORDER BY 1")
    assert scores == [("none", 8, 0), ("notes", 8, 8), ("talk", 8, 0)]
    # Of 32 requests, 13 were recorded. One of those is the first turn of a pending conversation.
    assert len(lab.ollama.cells) == 32 - 13
