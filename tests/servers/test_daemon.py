import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from ctxlab.cli.commands import stop
from ctxlab.errors import InputError, RefusedError
from ctxlab.servers import daemon
from ctxlab.servers.loopback import ask

pytestmark = pytest.mark.usefixtures("private_home")

# Each POST finishes one piece of queued work, until three are done.
SERVER = """
import pathlib, subprocess, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Handler(BaseHTTPRequestHandler):
    done = 0
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b"%d" % Handler.done)
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        Handler.done = min(Handler.done + 1, 3)
        pathlib.Path("done").write_text(str(Handler.done))
        self.do_GET()
server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
subprocess.Popen(["sleep", "120"])
server.serve_forever()
"""


def launch(port, drain=None):
    return daemon.Launch([sys.executable, "-c", SERVER, str(port)], os.environ, "/", drain)


def start():
    daemon.ensure("toy", launch)
    return daemon.recorded("toy")


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def command_that(code):
    """Another ctxlab command, which has run the code and is still running."""
    code += "\nimport signal; signal.signal(signal.SIGINT, signal.SIG_DFL)"  # `&` has it ignored
    script = f"import os, sys, time\nfrom ctxlab.servers import daemon\n{code}\nprint(flush=True)"
    child = subprocess.Popen(
        [sys.executable, "-c", script + "\ntime.sleep(120)"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with child.stdout:
        assert child.stdout.readline()
    return child


def test_racing_callers_share_one_server():
    launches = []

    def counted(port):
        launches.append(port)
        return launch(port)

    with ThreadPoolExecutor(4) as pool:
        urls = set(pool.map(lambda _: daemon.ensure("toy", counted), range(4)))
    assert len(launches) == len(urls) == 1
    assert ask(urls.pop()) == b"0"


def test_a_server_outlives_the_ctrl_c_of_the_command_that_started_it():
    how = f"daemon.Launch([sys.executable, '-c', {SERVER!r}, str(port)], os.environ, '/')"
    child = command_that(f"daemon.ensure('toy', lambda port: {how})")
    first = daemon.recorded("toy")
    os.killpg(child.pid, signal.SIGINT)
    child.wait()
    assert start() == first


def test_an_idle_server_stops_but_not_while_a_command_holds_it(monkeypatch):
    monkeypatch.setenv("CTXLAB_IDLE_SECONDS", "0.3")
    holder = command_that("lease = daemon.in_use(); lease.__enter__()")
    try:
        server = start()
        time.sleep(1.5)
        assert server.process.alive()
    finally:
        holder.kill()
        holder.wait()
    assert eventually(lambda: not server.process.alive() and not server.supervisor.alive())


def test_a_connected_client_keeps_a_server_up(monkeypatch):
    monkeypatch.setenv("CTXLAB_IDLE_SECONDS", "0.5")
    server = start()
    with socket.create_connection(("127.0.0.1", server.port)):
        time.sleep(1.5)
        assert server.process.alive()
    assert eventually(lambda: not server.process.alive())


def test_a_crashed_server_is_replaced_and_leaves_no_child_behind():
    first = start()
    (child,) = psutil.Process(first.process.pid).children()
    os.kill(first.process.pid, signal.SIGKILL)
    assert eventually(lambda: not first.process.alive())
    assert ask(start().url) == b"0"
    assert eventually(lambda: gone(child))


def test_a_killed_supervisor_is_replaced():
    first = start()
    first.supervisor.end()
    second = start()
    assert second.process == first.process
    assert second.supervisor.alive()


def test_a_reused_pid_is_neither_trusted_nor_stopped(private_home):
    start()
    record = private_home / "toy" / "server.json"
    stale = json.loads(record.read_text())
    daemon.stop_all()
    with subprocess.Popen(["sleep", "120"], start_new_session=True) as bystander:
        try:
            stale["process"]["pid"] = stale["supervisor"]["pid"] = bystander.pid
            record.write_text(json.dumps(stale))
            assert daemon.stop_all() == []
            record.write_text(json.dumps(stale))
            assert start().process.pid != bystander.pid
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_a_port_taken_during_the_start_is_given_up():
    with socket.socket() as rival:

        def robbed(port):
            if not rival.getsockname()[1]:
                rival.bind(("127.0.0.1", port))
                rival.listen()
            return launch(port)

        url = daemon.ensure("toy", robbed)
        assert not url.endswith(f":{rival.getsockname()[1]}")
    assert ask(url) == b"0"


def test_a_failed_start_names_the_log_and_shows_its_end(private_home):
    broken = daemon.Launch([sys.executable, "-c", "exit('disk is full')"], os.environ, "/")
    with pytest.raises(RefusedError, match="disk is full") as refusal:
        daemon.ensure("toy", lambda port: broken)
    assert str(private_home / "toy" / "server.log") in str(refusal.value)


def test_a_bad_idle_time_starts_nothing(monkeypatch):
    monkeypatch.setenv("CTXLAB_IDLE_SECONDS", "soon")
    with pytest.raises(InputError, match="CTXLAB_IDLE_SECONDS"):
        start()
    assert daemon.recorded("toy") is None


def test_stop_lets_a_server_drain_and_says_what_it_stopped(private_home, monkeypatch, capsys):
    monkeypatch.setattr(daemon, "QUIET_SECONDS", 0.05)
    url = daemon.ensure("toy", lambda port: launch(port, drain=("/", "{}")))
    stop.command()
    stop.command()
    assert (private_home / "toy" / "done").read_text() == "3"
    assert ask(url) is None
    assert capsys.readouterr().out.splitlines() == [
        "Stopped the local toy server.",
        "No local server was running.",
    ]
