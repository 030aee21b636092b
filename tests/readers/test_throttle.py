import asyncio
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from fake_hosted import FakeHosted, is_cell, run_cells, write_experiment

from ctxlab.readers.errors import RequestError
from ctxlab.readers.http import Http
from ctxlab.readers.throttle import Throttle


class Crowded:
    """Serves `room` requests at once, and turns the rest away."""

    def __init__(self, room):
        self.room, self.active, self.served, self.turned_away = room, 0, 0, 0

    async def __call__(self, body, answer):
        if self.active >= self.room:
            self.turned_away += 1
            return web.Response(status=429, headers={"retry-after-ms": "5"})
        self.active += 1
        await asyncio.sleep(0.01)
        self.active -= 1
        self.served += 1
        return None


def experiment(folder, server, **keys):
    return write_experiment(folder, {"use": "openai:m", "url": server.url}, **keys)


def test_concurrency_falls_to_what_the_server_allows_and_no_cell_is_lost(tmp_path):
    with FakeHosted() as server:
        server.intercept = crowded = Crowded(room=4)
        rows = run_cells(experiment(tmp_path, server, tasks=60, concurrency=32))
    assert rows.statuses == ["graded"] * 120
    assert 0 < crowded.turned_away < crowded.served / 2
    assert (
        sum("HTTP 429" in (c["error"] or "") for c in rows.tables["calls"]) == crowded.turned_away
    )


def test_no_request_comes_before_retry_after_has_passed(tmp_path):
    closed_until = []

    async def closed_for_a_while(body, answer):
        if is_cell(body) and not closed_until:
            closed_until.append(time.monotonic() + 1)
        if closed_until and time.monotonic() < closed_until[0]:
            return web.Response(status=429, headers={"Retry-After": "1"})
        return None

    with FakeHosted() as server:
        server.intercept = closed_for_a_while
        rows = run_cells(experiment(tmp_path, server, concurrency=1))
    assert rows.statuses == ["graded"] * 6
    assert sum(bool(call["error"]) for call in rows.tables["calls"]) == 1


@pytest.mark.parametrize(("wait", "tries"), [("0.001", 10), ("86400", 1)])
def test_a_limit_that_never_lifts_ends_in_an_error(tmp_path, wait, tries):
    async def always(body, answer):
        return web.Response(status=429, headers={"Retry-After": wait}) if is_cell(body) else None

    with FakeHosted() as server:
        server.intercept = always
        rows = run_cells(experiment(tmp_path, server, tasks=1, conditions={"none": None}))
    assert rows.statuses == ["error"]
    assert len(rows.calls("cell")) == tries


@pytest.mark.parametrize(
    ("header", "low", "high"),
    [("7", 7, 7), (3600, 3000, 3600), ("0", 0.1, 0.4), ("soon", 0.1, 0.4), ("-5", 0.1, 0.4)],
)
def test_retry_after_is_seconds_or_a_date_and_else_the_usual_pause_holds(header, low, high):
    async def limited(body, answer):
        text = header if isinstance(header, str) else formatdate(time.time() + header, usegmt=True)
        return web.Response(status=429, headers={"Retry-After": text})

    async def pause(url):
        http = Http(url, 30)
        with pytest.raises(RequestError) as raised:
            await http.request("/messages", b'{"messages": []}')
        await http.close()
        return raised.value.pause(0)

    with FakeHosted() as server:
        server.intercept = limited
        assert low <= asyncio.run(pause(server.url)) <= high


def test_one_burst_of_refusals_halves_once_and_success_wins_it_back():
    async def widths():
        throttle, active, seen = Throttle(8), 0, []

        async def call():
            nonlocal active
            async with throttle.slot():
                seen.append(active := active + 1)
                await asyncio.sleep(0)
                active -= 1

        throttle.back_off(0.3)
        throttle.back_off(0.3)
        await asyncio.sleep(0.31)
        await asyncio.gather(*(call() for _ in range(100)))
        return seen

    seen = asyncio.run(widths())
    assert seen[:4] == [1, 2, 3, 4]
    assert seen[4] < 5
    assert max(seen) == 8
