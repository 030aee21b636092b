"""A real Dask scheduler and two workers, each in a folder of its own."""

import subprocess
import sys

import pytest
from fakes import is_cell
from waiting import until

from ctxlab.servers.loopback import free_port

CELLS = (
    "SELECT task, condition, repeat, status, score, reply, proof, bundle_digest, output_tokens > 0 "
    "FROM cells WHERE wave_id = (SELECT arg_max(wave_id, started_at) FROM waves) ORDER BY position"
)


@pytest.fixture
def cluster(tmp_path_factory):
    import distributed

    address, started = f"tcp://127.0.0.1:{free_port(0)}", []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        folder = tmp_path_factory.mktemp("dask")
        started.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    worker = ("worker", address, "--host", "127.0.0.1", "--no-nanny", "--nthreads", "1")
    try:
        start("scheduler", "--host", address)
        start(*worker)
        start(*worker)
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_cells_of_a_local_run_even_if_a_worker_is_killed(
    lab, cluster, monkeypatch
):
    address, workers = cluster
    monkeypatch.setenv("ONLY_THE_DRIVER_HAS_IT", "key")
    lab.experiment(readers={"fake": lab.ollama.reader | {"key_env": "ONLY_THE_DRIVER_HAS_IT"}})
    assert "On worker tcp://" in lab.run("--dask", address, expect=3).err
    assert lab.ollama.cells == [] and lab.sql("SELECT status FROM waves") == [("refused",)]

    lab.write("checks.py", "def grade(reply, task):\n    return task['expected'] in reply\n")
    lab.experiment(count=20, grader="checks:grade", concurrency=2)
    lab.run()
    local = lab.sql(CELLS)
    lab.run("--dask", address)
    assert lab.sql(CELLS) == local
    gates = "SELECT count(*) FROM gates WHERE passed AND detail LIKE 'On worker%'"
    assert lab.sql(gates) == [(6,)]

    def kill_one(body):
        if is_cell(body) and len(lab.ollama.cells) == 13:
            workers[0].kill()
            until(lambda: workers[0].poll() is not None)

    lab.ollama.requests, lab.ollama.before, lab.ollama.delay = [], kill_one, 0.05
    assert "was lost" in lab.run("--dask", address).err
    assert lab.sql(CELLS) == local
    assert len(lab.ollama.cells) <= len(local) + 2
    assert lab.sql("FROM (SELECT count(*) n FROM raw.attempts GROUP BY cell_id) WHERE n > 1") == []

    lab.ollama.requests, lab.ollama.before = [], lambda body: None
    lab.ollama.fail = lambda body: is_cell(body) and 5 < len(lab.ollama.cells) < 18 and 503
    assert "Back to the gates" in lab.run("--dask", address, "--wait", "1m").err
    assert lab.sql(CELLS) == local


def test_an_address_with_no_scheduler_refuses_the_wave(lab, monkeypatch):
    monkeypatch.setattr("ctxlab.flows.cluster.CONNECT_SECONDS", 1)
    lab.experiment()
    assert "dask scheduler" in lab.run("--dask", f"127.0.0.1:{free_port(0)}", expect=3).err
