import asyncio

import pytest

from ctxlab.coalesce import Coalesced


def test_callers_share_a_run_that_began_after_they_asked_and_outlive_each_other():
    async def scene():
        runs, began, go_on = [], asyncio.Event(), asyncio.Event()

        async def action():
            runs.append(number := len(runs) + 1)
            began.set()
            await go_on.wait()
            if number == 3:
                raise OSError("third")
            return number

        shared = Coalesced(action)
        cancelled, *early = shared(), shared(), shared()
        await began.wait()
        late = shared()
        cancelled.cancel()
        go_on.set()
        assert await asyncio.gather(*early, late) == [1, 1, 2]
        with pytest.raises(OSError, match="third"):
            await shared()
        assert await shared() == 4

    asyncio.run(scene())
