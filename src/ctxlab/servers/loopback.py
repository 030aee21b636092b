"""Requests to a local server, and free ports for one."""

import socket
import sys

import httpx

LOOPBACK = "127.0.0.1"


def ask(url: str, body: object = None, timeout: float = 10) -> bytes | None:
    """Return the reply to a GET, or to a POST of JSON; None if it fails. No proxy is used."""
    method = "GET" if body is None else "POST"
    try:  # plain HTTP, so no certificates need loading
        reply = httpx.request(
            method, url, json=body, timeout=timeout, trust_env=False, verify=False
        )
    except httpx.HTTPError:
        return None
    return reply.content if reply.is_success else None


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
