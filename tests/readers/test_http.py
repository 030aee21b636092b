"""The HTTP client against a server that writes whatever bytes it is told to."""

import asyncio
import gzip
import socket
from contextlib import asynccontextmanager

import pytest

from ctxlab.readers.errors import RequestError
from ctxlab.readers.http import LARGEST_ANSWER, Http

HANG_UP, STALL = object(), object()


def whole(body, *headers):
    lines = [b"HTTP/1.1 200 OK", *headers, b"Content-Length: %d" % len(body)]
    return b"\r\n".join(lines) + b"\r\n\r\n" + body


class Server:
    """Each script answers one request, piece by piece."""

    def __init__(self, scripts):
        self.scripts, self.heads, self.bodies, self.connections = list(scripts), [], [], 0

    async def serve(self, reader, writer):
        self.connections += 1
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                size = head.lower().partition("content-length: ")[2].partition("\r")[0]
                self.heads.append(head)
                self.bodies.append(await reader.readexactly(int(size or 0)))
                for piece in self.scripts.pop(0):
                    if piece is HANG_UP:
                        return
                    if piece is STALL:
                        await reader.read()
                    else:
                        writer.write(piece)
                        await asyncio.sleep(0.005)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()


@asynccontextmanager
async def serving(*scripts):
    server = Server(scripts)
    async with await asyncio.start_server(server.serve, "127.0.0.1", 0) as listening:
        server.url = f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}"
        yield server


async def outcome(http, body=b"{}"):
    try:
        return await http.request("/chat", body)
    except RequestError as error:
        return error


@pytest.fixture
def talk():
    """One request for each script. Returns each answer or error, and the server."""

    async def go(*scripts, body=b"{}", timeout=30):
        async with serving(*scripts) as server:
            http, results = Http(f"{server.url}/v1", timeout, {"X-Key": "k"}), []
            for _ in scripts:
                results.append(await outcome(http, body))
                await asyncio.sleep(0.05)
            await http.close()
        return results, server

    return lambda *scripts, **given: asyncio.run(go(*scripts, **given))


FINE = [whole(b'{"n": 2}')]
GZIP = b"Content-Encoding: gzip"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.mark.parametrize(
    ("script", "connections"),
    [
        ([whole(b'{"n": 1}')], 1),
        ([bytes([byte]) for byte in whole(b'{"n": 1}')], 1),
        ([CHUNKED, b'3\r\n{"n\r\n', b'5\r\n": 1}\r\n', b"0\r\n\r\n"], 1),
        ([b"HTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\n", whole(b'{"n": 1}')], 1),
        ([whole(gzip.compress(b'{"n": 1}'), GZIP)], 1),
        ([whole(b'{"n": 1}').replace(b"\r", b"")], 1),
        ([whole(b'{"n": 1}', b"X-Folded: a", b" b")], 1),
        ([CHUNKED, b'8 \r\n{"n": 1}\r\n0\r\n\r\n'], 1),
        ([CHUNKED.replace(b"chunked", b"identity"), b'{"n": 1}', HANG_UP], 2),
        ([b"HTTP/1.0 200 OK\r\n\r\n", b'{"n"', b": 1}", HANG_UP], 2),
        ([whole(b'{"n": 1}', b"Connection: close"), STALL], 2),
        ([whole(b'{"n": 1}'), HANG_UP], 2),
        ([whole(b'{"n": 1}') + whole(b'{"unasked": 1}')], 2),
    ],
)
def test_an_answer_is_read_however_it_is_framed_and_the_next_is_its_own(talk, script, connections):
    results, server = talk(script, FINE)
    assert results == [{"n": 1}, {"n": 2}]
    assert server.connections == connections


@pytest.mark.parametrize(
    "script",
    [
        [HANG_UP],
        [b"HTTP/1.1 200 OK\r\nContent-", HANG_UP],
        [b"HTTP/1.1 200 OK\r\nContent-Length: 20\r\n\r\n{}", HANG_UP],
        [CHUNKED, b"2\r\n{}\r\n", HANG_UP],
        [b"HTTP/1.1 100 Continue\r\n\r\n", HANG_UP],
        [whole(b"{}", GZIP)],
        [b"SSH-2.0-OpenSSH\r\n\r\n"],
    ],
)
def test_a_broken_answer_is_no_answer_and_may_be_tried_again(talk, script):
    (error, after), _ = talk(script, FINE)
    assert str(error).startswith("no answer from http://127.0.0.1")
    assert error.transient
    assert after == {"n": 2}


def test_an_answer_past_the_limit_is_an_error_that_is_not_tried_again(talk):
    (error, after), _ = talk([whole(gzip.compress(b" " * (LARGEST_ANSWER + 1)), GZIP)], FINE)
    assert (str(error), error.transient, after) == ("the answer is over 16 MB", False, {"n": 2})


def test_a_connection_that_timed_out_is_not_used_again(talk):
    (_, error, after), server = talk(FINE, [STALL], FINE, timeout=1)
    assert str(error).endswith("in 1 s")
    assert (after, server.connections) == ({"n": 2}, 2)


def test_the_request_arrives_whole_with_its_headers(talk):
    body = b'{"a": "%s"}' % ("é" * 3_000_000).encode()
    _, server = talk(FINE, body=body)
    line, *headers = server.heads[0].lower().split("\r\n")
    assert (line, server.bodies) == ("post /v1/chat http/1.1", [body])
    wanted = {"x-key: k", "content-type: application/json", f"host: {server.url[7:]}"}
    assert wanted <= set(headers)


def test_a_redirect_is_not_followed_and_a_pause_is_read_in_any_case(talk):
    moved = b"HTTP/1.1 307 Moved\r\nLocation: /other\r\nRETRY-after: 7\r\nContent-Length: 0\r\n\r\n"
    (error,), server = talk([moved], body=None)
    assert (error.status, error.retry_after) == (307, 7)
    assert [head.split()[:2] for head in server.heads] == [["GET", "/v1/chat"]]


@pytest.mark.parametrize("url", ["http://127.0.0.1", "http://localhost", "https://127.0.0.1"])
def test_a_port_that_nobody_listens_on_is_named_as_refused(url):
    async def ask(port):
        error = await outcome(http := Http(f"{url}:{port}", 30))
        await http.close()
        return error

    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        assert str(asyncio.run(ask(ours.getsockname()[1]))).endswith(": connection refused")


def test_a_proxy_carries_what_is_not_for_this_machine(monkeypatch):
    async def ask():
        async with serving(FINE) as proxy:
            monkeypatch.setenv("http_proxy", proxy.url)
            monkeypatch.setenv("no_proxy", "other.invalid")
            answer = await outcome(http := Http("http://model.invalid/v1", 30))
            await http.close()
        return answer, proxy.heads[0].split()[1]

    assert asyncio.run(ask()) == ({"n": 2}, "http://model.invalid/v1/chat")


@pytest.mark.parametrize(
    "address", ["http://me:hunter2@{}", "me:hunter2@{}", "http://me:a%40hunter2@{}"]
)
def test_a_proxys_password_is_in_no_error(monkeypatch, address):
    async def ask():
        refusal = [b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n"]
        async with serving(refusal) as proxy:
            monkeypatch.setenv("https_proxy", address.format(proxy.url[7:]))
            monkeypatch.setenv("no_proxy", "other.invalid")
            error = await outcome(http := Http("https://model.invalid/v1", 30))
            await http.close()
        return str(error)

    message = asyncio.run(ask())
    assert "no answer from" in message and "hunter2" not in message
