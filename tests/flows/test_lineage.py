"""What Prefect shows of a wave, in its API and in its UI."""

import json
import os
from urllib.request import Request, urlopen

import pytest
from fakes import is_cell, question
from waiting import until

from ctxlab.servers import prefect_server


def ask(path, flow_run):
    body = json.dumps({"flow_runs": {"id": {"any_": [flow_run]}}}).encode()
    url = f"{prefect_server.ensure().api_url}/{path}/filter"
    with urlopen(Request(url, body, {"Content-Type": "application/json"})) as reply:
        return json.load(reply)


def task_runs(lab, count):
    [(flow_run,)] = lab.sql("SELECT arg_max(flow_run_id, started_at) FROM waves")

    def recorded():
        ended = [run for run in ask("task_runs", flow_run) if run["end_time"]]
        return len(ended) == count and {run["name"]: run for run in ended}

    return flow_run, until(recorded)


def test_cells_hang_from_the_gates_and_join_to_sql(lab):
    lab.experiment(count=2)
    lab.ollama.fail = lambda body: is_cell(body) and "item-1" in question(body) and 500
    lab.run(expect=1)
    flow_run, runs = task_runs(lab, 1 + 3 + 4 + 1)

    def upstream(name):
        return [each["id"] for each in runs[name]["task_inputs"]["clearance"]]

    identity, marker, bundle = (f"{gate} gate · fake" for gate in ("identity", "marker", "bundle"))
    assert (upstream(marker), upstream(bundle)) == ([runs[identity]["id"]], [runs[marker]["id"]])
    for task, condition, status, task_run in lab.sql(
        "SELECT task, condition, status, task_run_id FROM cells"
    ):
        name = f"{task} · {condition} · fake"
        assert runs[name]["id"] == task_run and upstream(name) == [runs[bundle]["id"]]
        assert runs[name]["state_name"] == {"graded": "Completed", "error": "Error"}[status]
    assert "HTTP 500" in runs["t1 · none · fake"]["state"]["message"]
    assert lab.sql("SELECT task_run_id FROM gates WHERE gate = 'bundle'") == [(runs[bundle]["id"],)]
    assert ask("flow_runs", flow_run)[0]["state_name"] == "Incomplete"
    [artifact] = ask("artifacts", flow_run)
    assert "2 error, 2 graded" in artifact["data"]


def test_batches_hang_from_the_gates_too(lab, monkeypatch):
    monkeypatch.setattr("ctxlab.tasks.cells.MOST_CELL_TASKS", 2)
    lab.experiment(count=2)
    lab.run()
    _, runs = task_runs(lab, 1 + 3 + 1 + 1)
    [edge] = runs["cells 0 to 3 · fake"]["task_inputs"]["clearance"]
    assert edge["id"] == runs["bundle gate · fake"]["id"]


@pytest.mark.browser
def test_the_ui_shows_a_finished_wave_and_a_refused_one(lab, chromium):
    from playwright.sync_api import expect

    page = chromium.new_page(viewport={"width": 1280, "height": 900})
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    expect.set_options(timeout=90_000)

    def open_ui(count, picture):
        task_runs(lab, count)
        page.goto(lab.ctxlab("ui", expect=0).out.strip(), timeout=120_000)
        page.get_by_role("tab", name="Task Runs").click(timeout=120_000)
        expect(page.get_by_role("link", name="marker gate · fake")).to_be_visible()
        if folder := os.environ.get("SCREENSHOTS"):
            page.wait_for_timeout(5000)
            page.screenshot(path=f"{folder}/{picture}.png")

    lab.experiment(count=2)
    lab.run()
    open_ui(1 + 3 + 4 + 1, "finished")
    for name in ("bundle gate", "t0 · none", "t0 · notes", "t1 · none", "t1 · notes"):
        expect(page.get_by_role("link", name=f"{name} · fake")).to_be_visible()

    lab.ollama.tamper = lambda messages: messages[1:]
    lab.run(expect=3)
    open_ui(1 + 2, "refused")
    expect(page.get_by_text("Refused", exact=True).first).to_be_visible()
    expect(page.get_by_role("link", name="t0 · none")).to_have_count(0)
