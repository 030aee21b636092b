"""`{file: PATH}`, or just the path: one file, the same for every task."""

from ctxlab.bundles.bundle import Bundle
from ctxlab.experiment.condition import Assignments, ConditionSpec, Sources
from ctxlab.files.text import read_text
from ctxlab.progress import say


class Spec(ConditionSpec):
    file: str

    def build(self, sources: Sources) -> Assignments:
        text = read_text(path := sources.path(self.file))
        if not text.strip():
            say(f"{path} is empty, so its condition gives no context.")
        return sources.for_all(Bundle.of(text))
