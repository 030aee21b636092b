"""How a check becomes a gate: a Prefect task that hands on a clearance, or ends Refused."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run
from prefect.states import Failed

from ctxlab.errors import RefusedError
from ctxlab.execution.sender import Clearance, Sender

Check = Callable[[Sender, str], Awaitable[str]]
"""Given a reader's name, it returns what it proved, or raises RefusedError."""
Gate = Task[[Sender, Clearance], Coroutine[Any, Any, Clearance | State]]


def gate(check: Check) -> Gate:
    name = check.__name__

    async def passing(sender: Sender, clearance: Clearance) -> Clearance | State:
        reader, recording = clearance.reader, sender.recording
        try:
            passed, detail = True, await check(sender, reader)
        except RefusedError as refusal:
            passed, detail = False, str(refusal)
        row = {"wave_id": recording.wave_id, "reader": reader, "gate": name, "passed": passed}
        row |= {"detail": detail, "model_digest": sender.readers[reader].pin}
        form = sender.readers[reader].form
        ids = {"flow_run_id": recording.flow_run_id, "task_run_id": task_run.id}
        recording.journal.append("gates", {**row, **ids, "form": form and form.model_dump()})
        await recording.journal.sync()
        if not passed:
            message = f'The {name} gate refused reader "{reader}". {detail}'
            return Failed(name="Refused", message=message)
        return clearance.model_copy(update={"gates": (*clearance.gates, name)})

    return Task(
        passing,
        name=f"{name} gate",
        description=check.__doc__,
        task_run_name=f"{name} gate · {{clearance.reader}}",
        cache_policy=NO_CACHE,
        persist_result=False,
    )
