"""`{file: PATH}`, or just the path: one file, the same for every task."""

from ctxlab.bundles.bundle import Bundle
from ctxlab.experiment.condition import Assignments, ConditionSpec, Sources
from ctxlab.files.text import read_text


class Spec(ConditionSpec):
    file: str

    def build(self, sources: Sources) -> Assignments:
        return sources.for_all(Bundle.of(read_text(sources.path(self.file))))
