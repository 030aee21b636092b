"""A run: one process's go at a wave, with everything that is live while it lasts."""

import asyncio
from collections.abc import Callable
from functools import cached_property

from ctxlab.delivery.envelope import fresh_marker
from ctxlab.execution.brake import Brake
from ctxlab.execution.jobs import Jobs
from ctxlab.execution.recall import Recall
from ctxlab.execution.wave import Work
from ctxlab.grading.grader import Grader
from ctxlab.grading.loading import load_grader
from ctxlab.readers.reader import Sandboxed
from ctxlab.records import Frozen
from ctxlab.store.journal import Writer


class Clearance(Frozen):
    """What a gate hands on. No cell is sent without one that has been through all of them."""

    reader: str
    marker: str
    """Ties it to one run, so that it can never be kept for a later one."""
    gates: tuple[str, ...] = ()


class Run:
    def __init__(self, work: Work, journal: Writer, recall: Recall | None = None) -> None:
        self.work, self.plan, self.journal = work, work.plan, journal
        self.recall = recall or Recall()
        self.brake = Brake(self.plan.settings.caps)
        self.jobs = Jobs(self.plan, fresh_marker())
        self.flow_run_id: str | None = None
        self.refusal: str | None = None
        self.taken_up_again = False
        self.due = len(work.cells)
        """Cells that would still need a `rerun`."""
        self.advance: Callable[[int], None] = lambda cells: None
        """Moves the progress bar."""
        concurrency = self.plan.settings.concurrency
        self.slots = asyncio.Semaphore(concurrency)
        self.dealing = asyncio.Lock()
        self.readers = {name: spec.open(concurrency) for name, spec in self.plan.readers.items()}
        for name, pin in work.pins.items():
            self.readers[name].pin = pin
        for name, form in work.forms.items():
            self.readers[name].form = form
        self._locked = {name for name, it in self.readers.items() if isinstance(it, Sandboxed)}

    @cached_property
    def graders(self) -> dict[str, Grader]:
        """Loaded only where grading is done, since a user's function is a file of theirs."""
        return {name: load_grader(name, self.plan.source.parent) for name in self.plan.graders}

    def gates_for(self, reader: str) -> tuple[str, ...]:
        """An agent is not started, even for a canary, until its lock has held."""
        return ("identity", *(["lock"] if reader in self._locked else []), "marker", "bundle")

    def demand(self, clearance: Clearance, reader: str) -> None:
        wanted = reader, self.jobs.marker, self.gates_for(reader)
        if (clearance.reader, clearance.marker, clearance.gates) != wanted:
            raise PermissionError(f"reader {reader} has not passed the gates in this run")

    def mark(self, status: str, detail: str | None = None) -> None:
        if self.work.wave_id:
            row = {"wave_id": self.work.wave_id, "status": status, "detail": detail}
            self.journal.append("statuses", row | {"flow_run_id": self.flow_run_id})

    async def close(self) -> None:
        for reader in self.readers.values():
            await reader.close()
