"""`{file: PATH}`, or just the path: one file, the same for every task."""

from ctxlab.bundles.bundle import Bundle
from ctxlab.experiment.condition import Assignments, ConditionSpec, Sources
from ctxlab.files.text import Encoding, read_text
from ctxlab.progress import say


class Spec(ConditionSpec):
    file: str
    encoding: Encoding | None = None

    def build(self, sources: Sources) -> Assignments:
        text = read_text(path := sources.path(self.file), self.encoding, keyed=True)
        if not text.strip():
            say(f"{path} is empty, so its condition gives no context.")
        return sources.for_all(Bundle.of(text))
