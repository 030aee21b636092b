"""The small process that stays beside a server and stops it once nobody is using it."""

import sys
import time

import psutil

from ctxlab.servers import daemon

LONGEST_POLL_SECONDS = 3.0


def supervise(name: str, token: str, idle_seconds: float) -> None:
    poll_seconds = min(LONGEST_POLL_SECONDS, max(idle_seconds / 5, 0.05))
    used = daemon.home() / name / "used"
    with daemon.lock(name):  # free once the server has started
        server = daemon.recorded(name)
    if server is None or server.process.token != token:
        return
    try:
        while server.process.alive():
            if _busy(server):
                used.touch()
            elif time.time() - used.stat().st_mtime > idle_seconds:
                with daemon.lock(name):
                    still_idle = time.time() - used.stat().st_mtime > idle_seconds
                    if still_idle and server.process.alive():
                        daemon.halt(name, server)
            time.sleep(poll_seconds)
    except FileNotFoundError:
        pass  # its folder was deleted, so no command could find the server to stop it
    server.process.end()


def _busy(server: daemon.Server) -> bool:
    """A wave is running, or a client such as a worker or a browser is connected."""
    return daemon.leased() or psutil.CONN_ESTABLISHED in server.process.sockets(server.port)


if __name__ == "__main__":
    supervise(sys.argv[1], sys.argv[2], float(sys.argv[3]))
