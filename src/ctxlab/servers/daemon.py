"""Start, reuse and stop a local server that belongs to the user rather than to one command."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import platformdirs
import psutil
from filelock import FileLock, ReadWriteLock, Timeout
from tenacity import RetryError, TryAgain, retry, retry_if_exception_type, stop_after_attempt

from ctxlab.errors import InputError, RefusedError
from ctxlab.servers.loopback import LOOPBACK, ask, free_port
from ctxlab.servers.process import Process, spawn, wait_until

IDLE_SECONDS = 600.0
START_SECONDS = 240
DRAIN_SECONDS = 120
QUIET_SECONDS = 2.5
PORT_TRIES = 3


@dataclass(frozen=True)
class Launch:
    """How to run a server on a given port."""

    command: Sequence[str]
    env: Mapping[str, str]
    health_path: str
    # A path and a JSON body. The server is not stopped while its answer to them is changing.
    drain: tuple[str, object] | None = None


@dataclass(frozen=True)
class Server:
    """The record of a started server."""

    port: int
    health_path: str
    drain: tuple[str, object] | None
    process: Process
    supervisor: Process
    ready: bool = False

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"


def home() -> Path:
    """Where the servers keep their programs, data and logs."""
    chosen = os.environ.get("CTXLAB_HOME") or platformdirs.user_cache_dir("ctxlab", False)
    return Path(chosen).expanduser().absolute()


def folder(name: str) -> Path:
    path = home() / name
    try:
        path.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise RefusedError(
            f"Cannot create {path}: {error.strerror}. Set CTXLAB_HOME to a folder you can write to."
        ) from error
    return path


def lock(name: str) -> FileLock:
    """Return the lock that is held while this server is started or stopped."""
    return FileLock(folder(name) / "server.lock")


def ensure(name: str, launch: Callable[[int], Launch], port: int = 0) -> str:
    """Return the URL of the named server, which is started unless it is running already."""
    with lock(name):
        (folder(name) / "used").touch()
        with suppress(RetryError):
            if server := _started(name, launch, port):
                (folder(name) / "used").touch()
                return server.url
        log = folder(name) / "server.log"
        tail = "\n".join(log.read_text("utf-8", "replace").splitlines()[-12:])
        raise RefusedError(
            f"The local {name} server did not start. Its log, {log}, ends:\n{tail}\n"
            f"Mend the cause, or delete {folder(name)} to start afresh, and run the command again."
        )


@contextmanager
def in_use() -> Iterator[None]:
    """Keep the servers running inside this block, by a shared lock that a killed process frees."""
    with closing(_lease()) as lease, lease.read_lock():
        yield


def leased() -> bool:
    """Whether any process is inside `in_use`."""
    with suppress(Timeout), closing(_lease()) as lease, lease.write_lock(timeout=0.05):
        return False
    return True


def _lease() -> ReadWriteLock:
    return ReadWriteLock(folder("leases") / "lock.db", is_singleton=False)


def stop_all() -> list[str]:
    """Stop the servers that ctxlab started, and name them."""
    stopped = []
    for name in sorted(path.parent.name for path in home().glob("*/server.json")):
        with lock(name):
            if server := recorded(name):
                if server.process.alive():
                    stopped.append(name)
                halt(name, server)
                server.supervisor.end()
    return stopped


def halt(name: str, server: Server) -> None:
    """Let a server finish its writes, then end it. The caller holds its lock."""
    if server.drain and server.ready and server.process.alive():
        _drain(server.url + server.drain[0], server.drain[1])
    server.process.end()
    (folder(name) / "server.json").unlink(missing_ok=True)


def recorded(name: str) -> Server | None:
    """The last record of a server, which may have died since."""
    try:
        fields = json.loads((home() / name / "server.json").read_bytes())
        processes = {key: Process(**fields[key]) for key in ("process", "supervisor")}
        return Server(**fields | processes)
    except (OSError, ValueError, TypeError, KeyError):
        return None


@retry(retry=retry_if_exception_type(TryAgain), stop=stop_after_attempt(PORT_TRIES))
def _started(name: str, launch: Callable[[int], Launch], port: int) -> Server | None:
    server = _running(name) or _start(name, launch, free_port(port))
    if _answers(server):
        return server if server.ready else _save(name, replace(server, ready=True))
    halt(name, replace(server, drain=None))
    if server.ready or free_port(server.port) != server.port:  # it hung, or lost its port
        raise TryAgain
    return None


def _running(name: str) -> Server | None:
    server = recorded(name)
    if server and not server.process.alive():
        halt(name, server)
        return None
    if server and not server.supervisor.alive():
        return _save(name, replace(server, supervisor=_supervise(name, server.process)))
    return server


def _start(name: str, launch: Callable[[int], Launch], port: int) -> Server:
    _idle_seconds()  # a bad value must fail before there is a server to leave behind
    how = launch(port)
    log = folder(name) / "server.log"
    log.write_bytes(b"")
    try:
        process = spawn(how.command, how.env, log)
    except OSError as error:
        raise RefusedError(
            f"Cannot run {how.command[0]}: {error.strerror}. Mend or remove it, and try again."
        ) from error
    return _save(name, Server(port, how.health_path, how.drain, process, _supervise(name, process)))


def _supervise(name: str, process: Process) -> Process:
    module = "ctxlab.servers.supervisor"
    command = [sys.executable, "-P", "-m", module, name, process.token, str(_idle_seconds())]
    return spawn(command, {**os.environ, "CTXLAB_HOME": str(home())}, folder(name) / "server.log")


def _idle_seconds() -> float:
    value = os.environ.get("CTXLAB_IDLE_SECONDS") or IDLE_SECONDS
    try:
        return float(value)
    except ValueError:
        raise InputError(
            f'CTXLAB_IDLE_SECONDS is "{value}", which is not a number. Correct or unset it.'
        ) from None


def _save(name: str, server: Server) -> Server:
    draft = folder(name) / "server.json.new"
    draft.write_text(json.dumps(asdict(server)), "utf-8")
    draft.replace(draft.with_suffix(""))
    return server


def _answers(server: Server) -> bool:
    """Wait for a healthy reply. Until our process listens, a reply could be someone else's."""

    def healthy_or_dead() -> bool:
        ours = server.ready or psutil.CONN_LISTEN in server.process.sockets(server.port)
        healthy = ours and ask(server.url + server.health_path) is not None
        return healthy or not server.process.alive()

    return wait_until(healthy_or_dead, START_SECONDS, 0.1) and server.process.alive()


def _drain(url: str, body: object) -> None:
    """Wait until two replies in a row are the same."""
    replies: list[bytes | None] = []

    def steady() -> bool:
        replies.append(ask(url, body))
        return replies[-2:-1] == replies[-1:]

    wait_until(steady, DRAIN_SECONDS, QUIET_SECONDS)
