"""The project's prefect.yaml, copied into a user's folder, with a real server and worker."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import psutil
from waiting import until

from ctxlab.servers import daemon, prefect_server

DEPLOYMENTS = (Path(__file__).parents[2] / "prefect.yaml").read_text()


def test_a_cron_fired_wave_holds_at_the_gate_and_completes_once_the_server_is_mended(
    lab, monkeypatch
):
    lab.experiment()
    lab.ollama.tamper = lambda messages: messages[1:]
    lab.write(
        "prefect.yaml", DEPLOYMENTS.replace("0 2 * * *", "* * * * *").replace("30 * *", "0 0 1")
    )
    monkeypatch.setenv("CTXLAB_HOME", str(lab.folder / "home"))  # its schedules end with it
    monkeypatch.setenv("CTXLAB_EXPERIMENT", "experiment.yaml")
    monkeypatch.setenv("PWD", str(lab.folder))
    prefect, worker = [sys.executable, "-m", "prefect", "--no-prompt"], None
    try:
        api = prefect_server.ensure().api_url
        monkeypatch.setenv("PREFECT_API_URL", api)
        subprocess.run([*prefect, "work-pool", "create", "ctxlab", "--type", "process"], check=True)
        subprocess.run([*prefect, "deploy", "--all"], check=True)
        worker = psutil.Popen([*prefect, "worker", "start", "--pool", "ctxlab"])
        until(lambda: (lab.folder / "data/ctxlab/journal").exists(), 300)
        until(lambda: lab.sql("SELECT count(*) >= 2 FROM gates WHERE NOT passed")[0][0])
        [(wave, status, flow_run)] = lab.sql("SELECT wave_id, status, flow_run_id FROM waves")
        assert status == "waiting" and lab.ollama.cells == []

        lab.ollama.tamper = lambda messages: messages

        def ended():
            with urlopen(f"{api}/flow_runs/{flow_run}") as reply:
                found = json.load(reply)
            return found["end_time"] and found

        found = until(ended)
        assert found["state_name"] == "Completed" and found["auto_scheduled"]
        assert lab.sql("SELECT count(score) FROM cells WHERE wave_id = ?", wave) == [(12,)]
    finally:
        for process in [worker, *worker.children(recursive=True)] if worker else []:
            process.kill()
        daemon.stop_all()
