"""A run: one process's go at a wave, with everything that is live while it lasts."""

from ctxlab.delivery.envelope import fresh_marker
from ctxlab.execution.brake import Brake
from ctxlab.execution.jobs import Jobs
from ctxlab.execution.recall import Recall
from ctxlab.execution.wave import Work
from ctxlab.grading.grader import load_grader
from ctxlab.records import Frozen
from ctxlab.store.journal import Writer

GATES = ("identity", "marker", "bundle")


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
        self.due = len(work.cells)
        """Cells that would still need a `rerun`."""
        folder, concurrency = self.plan.source.parent, self.plan.settings.concurrency
        self.graders = {name: load_grader(name, folder) for name in self.plan.graders}
        self.readers = {name: spec.open(concurrency) for name, spec in self.plan.readers.items()}
        for name, pin in work.pins.items():
            self.readers[name].pin = pin

    def demand(self, clearance: Clearance, reader: str) -> None:
        ours = (clearance.reader, clearance.marker) == (reader, self.jobs.marker)
        if not ours or not set(GATES) <= set(clearance.gates):
            raise PermissionError(f"reader {reader} has not passed the gates in this run")

    async def close(self) -> None:
        for reader in self.readers.values():
            await reader.close()
