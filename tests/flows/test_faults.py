"""Whatever stops a wave, nothing recorded is lost or counted twice, and `rerun` finishes it."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest
from fakes import is_cell
from waiting import until

from ctxlab.servers import daemon

CELLS, CONCURRENCY = 40, 4


@pytest.fixture
def midway(lab):
    """Starts a wave in another process, and returns once the server holds its next calls."""
    lab.experiment(count=CELLS // 2, concurrency=CONCURRENCY)
    release, started = threading.Event(), []
    lab.ollama.before = lambda body: len(lab.ollama.cells) > 10 and release.wait(180)

    def start():
        started.append(lab.start("run", "experiment.yaml"))
        until(lambda: len(lab.ollama.cells) > 10 or started[0].poll() is not None)
        return started[0], release.set

    yield start
    release.set()
    for process in started:
        process.kill()
        process.communicate()


def finish(lab, sent_twice):
    assert lab.sql("SELECT status FROM waves") == [("incomplete",)]
    lab.ctxlab("rerun", expect=0)
    assert lab.statuses() == {"graded": CELLS}
    assert lab.sql("SELECT count(*) FROM raw.attempts WHERE status = 'graded'") == [(CELLS,)]
    assert lab.sql("SELECT count(*) FROM calls WHERE kind = 'cell' AND delivered") == [(CELLS,)]
    sent = Counter(map(json.dumps, lab.ollama.cells))
    assert len(sent) == CELLS and sent.total() <= CELLS + sent_twice


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_lets_the_calls_in_flight_finish(lab, midway, number):
    process, release = midway()
    process.send_signal(number)
    until(lambda: "Finishing the calls" in process.stderr.readline())
    release()
    _, err = process.communicate()
    assert process.returncode == 1 and "ctxlab rerun" in err and "Traceback" not in err
    finish(lab, sent_twice=0)


def test_a_second_interrupt_drops_them(lab, midway):
    process, release = midway()
    process.send_signal(signal.SIGINT)
    until(lambda: "Finishing the calls" in process.stderr.readline())
    process.send_signal(signal.SIGINT)
    _, err = process.communicate()
    assert process.returncode == 1 and "ctxlab rerun" in err and "Traceback" not in err
    release()
    finish(lab, sent_twice=CONCURRENCY)


def test_a_wave_can_be_read_while_it_runs_but_not_run_twice_and_survives_a_kill(lab, midway):
    process, release = midway()
    assert lab.ctxlab("report", "--json", expect=0).json["status"] == "running"
    assert "Another process is running" in lab.ctxlab("rerun", expect=2).err
    process.kill()
    process.wait()
    release()
    finish(lab, sent_twice=CONCURRENCY)


def test_a_disk_that_fills_stops_the_wave_with_a_message(lab, midway):
    process, release = midway()
    [journal] = (lab.folder / "data/ctxlab/journal").iterdir()
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (journal.stat().st_size + 3000,) * 2)
    release()
    _, err = process.communicate()
    assert process.returncode == 1 and "Cannot write" in err and "Traceback" not in err
    finish(lab, sent_twice=CONCURRENCY)


def test_a_model_server_that_dies_halts_the_wave(lab):
    lab.experiment(count=CELLS // 2, concurrency=CONCURRENCY)

    def die(body):
        if is_cell(body) and len(lab.ollama.cells) == 10:
            threading.Thread(target=lab.ollama.stop).start()

    lab.ollama.before, lab.ollama.delay = die, 0.05
    assert "failed in a row" in lab.run(expect=1).err
    lab.ollama.before = lambda body: None
    lab.ollama.start()
    finish(lab, sent_twice=2 * CONCURRENCY)


def test_a_wave_outlives_its_prefect_server(lab, midway, monkeypatch):
    monkeypatch.setenv("CTXLAB_HOME", str(lab.folder / "home"))
    try:
        process, release = midway()
        server = daemon.recorded("prefect")
        os.kill(server.process.pid, signal.SIGKILL)
        release()
        out, err = process.communicate(timeout=45)  # Prefect's retries alone come to a minute
    finally:
        daemon.stop_all()
    assert process.returncode == 0 and "helped" in out and "Traceback" not in err, err
    assert "Prefect did not record" in err and "EventsWorker" not in err
    assert lab.statuses() == {"graded": CELLS} and len(lab.ollama.cells) == CELLS


def test_prefects_warnings_do_not_reach_the_user(lab, monkeypatch):
    lab.write("profiles.toml", 'active = "a"\n[profiles.a]\nPREFECT_NO_SUCH_SETTING = "1"')
    monkeypatch.setenv("PREFECT_PROFILES_PATH", str(lab.folder / "profiles.toml"))
    monkeypatch.setenv("PREFECT_SERVER_DATABASE_PASSWORD", "unused")
    monkeypatch.setenv("PREFECT_SERVER_DATABASE_CONNECTION_URL", "sqlite+aiosqlite:///unused.db")
    lab.experiment(1)
    process = lab.start("run", "experiment.yaml")
    _, err = process.communicate()
    assert process.returncode == 0 and "Warning" not in err and "PREFECT_" not in err, err


@pytest.mark.parametrize("step", ["create_flow_run", "set_flow_run_name"])
def test_a_prefect_server_that_is_busy_for_a_while_stops_no_wave(lab, monkeypatch, step):
    import httpx
    from prefect.client.orchestration import PrefectClient

    async def busy(*arguments, **keys):
        monkeypatch.setattr(PrefectClient, step, healthy)
        httpx.Response(503, request=httpx.Request("POST", "http://127.0.0.1")).raise_for_status()

    healthy = getattr(PrefectClient, step)
    monkeypatch.setattr(PrefectClient, step, busy)
    lab.experiment(1)
    lab.run()
    assert getattr(PrefectClient, step) is healthy
    assert lab.sql("SELECT status FROM waves") == [("completed",)]


def test_two_waves_share_a_store_that_a_notebook_holds_open(lab):
    lab.experiment()
    lab.run()
    hold = "import duckdb; db = duckdb.connect('data/ctxlab/results.duckdb'); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", hold], **pipes) as notebook:
        notebook.stdout.readline()
        other = lab.start("run", "experiment.yaml")
        lab.run()
        assert "helped" in other.communicate()[0]
        assert lab.sql("SELECT count(score) FROM cells") == [(36,)]
        notebook.communicate(b"\n")
    assert lab.sql("SELECT count(score), count(DISTINCT wave_id) FROM cells") == [(36, 3)]
