"""The background process that stops a server when it has been idle for long enough."""

import math
import sys
import time
from contextlib import suppress

import psutil

from ctxlab.servers import daemon
from ctxlab.servers.process import wait_until

LONGEST_POLL_SECONDS = 3.0


def supervise(name: str, token: str, idle_seconds: float) -> None:
    poll_seconds = min(LONGEST_POLL_SECONDS, max(idle_seconds / 5, 0.05))
    used = daemon.home() / name / "used"
    with daemon.lock(name):  # free once the server has started
        server = daemon.recorded(name)
    if server is None or server.process.token != token:
        return

    def idle() -> bool:
        return time.time() - used.stat().st_mtime > idle_seconds

    def stopped() -> bool:
        if _busy(server):
            used.touch()
        elif idle():
            with daemon.lock(name):
                if idle() and server.process.alive():
                    daemon.halt(name, server)
        return not server.process.alive()

    with suppress(FileNotFoundError):  # its folder was deleted, so no command could stop it
        wait_until(stopped, math.inf, poll_seconds)
    server.process.end()


def _busy(server: daemon.Server) -> bool:
    """A wave is running, or a client such as a worker or a browser is connected."""
    return daemon.leased() or psutil.CONN_ESTABLISHED in server.process.sockets(server.port)


if __name__ == "__main__":
    supervise(sys.argv[1], sys.argv[2], float(sys.argv[3]))
