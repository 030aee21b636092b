"""A detached process that can be told from any other, even after its pid has been reused."""

import os
import subprocess
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed

# A start time would shift with the system clock; a value in the environment does not.
TOKEN_VARIABLE = "CTXLAB_PROCESS_TOKEN"
GRACE_SECONDS = 15

_children: list[subprocess.Popen[bytes]] = []  # a collected Popen warns that it is still running


@dataclass(frozen=True)
class Process:
    pid: int
    token: str

    def alive(self) -> bool:
        return self._has_token(self.pid)

    def sockets(self, port: int) -> set[str]:
        """The TCP states of its sockets on one local port."""
        states: set[str] = set()
        for member in self._tree():
            with suppress(psutil.Error):
                states |= {c.status for c in member.net_connections("tcp") if c.laddr[1] == port}
        return states

    def end(self) -> None:
        """End it and whatever it started, by force if need be."""
        tree = self._tree()
        for signal in (psutil.Process.terminate, psutil.Process.kill):
            for member in tree:
                with suppress(psutil.NoSuchProcess):
                    signal(member)
            wait_until(lambda: not any(self._has_token(it.pid) for it in tree), GRACE_SECONDS)

    def _has_token(self, pid: int) -> bool:
        try:
            return psutil.Process(pid).environ().get(TOKEN_VARIABLE) == self.token
        except (psutil.Error, OSError):
            return False

    def _tree(self) -> list[psutil.Process]:
        """It and what it started, even after a crash left a runner holding a model."""
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                in_session = sys.platform == "win32" or os.getsid(pid) == self.pid
                if in_session and self._has_token(pid):
                    found.append(psutil.Process(pid))
        return found


def spawn(command: Sequence[str], env: Mapping[str, str], log: Path) -> Process:
    """Start a command in the log's folder, in its own session so that Ctrl-C spares it."""
    token = uuid.uuid4().hex
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    with log.open("ab") as output:
        child = subprocess.Popen(
            command,
            env={**env, TOKEN_VARIABLE: token},
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=flags,
        )
    _children[:] = [*(other for other in _children if other.poll() is None), child]
    process = Process(child.pid, token)
    # Its environment appears a moment later.
    wait_until(lambda: child.poll() is not None or process.alive(), GRACE_SECONDS)
    return process


def wait_until(done: Callable[[], bool], seconds: float, every: float = 0.02) -> bool:
    """Poll until `done` is true, and return whether that happened in time."""
    return Retrying(
        retry=retry_if_not_result(bool),
        stop=stop_after_delay(seconds),
        wait=wait_fixed(every),
        retry_error_callback=lambda _: False,
    )(done)
