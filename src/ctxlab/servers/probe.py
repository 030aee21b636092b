"""Small HTTP requests and port checks, on the standard library so that they cost no import."""

import socket
import sys
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

LOOPBACK = "127.0.0.1"


def ask(url: str, body: str | None = None, timeout: float = 10) -> bytes | None:
    """A local server's reply to a GET (or to a POST of JSON), or None. No proxy is used."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=timeout)
    try:
        method = "GET" if body is None else "POST"
        connection.request(method, parts.path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.read() if response.status == 200 else None
    except (OSError, HTTPException):
        return None
    finally:
        connection.close()


def free_port(preferred: int = 0) -> int:
    """The preferred port if it is free, else any that is."""
    with socket.socket() as candidate:
        if sys.platform == "linux":  # elsewhere this would let us shadow another listener
            candidate.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            candidate.bind((LOOPBACK, preferred))
        except OSError:
            candidate.bind((LOOPBACK, 0))
        return int(candidate.getsockname()[1])
