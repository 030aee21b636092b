"""`{template: PATH}`: one file, filled for each task from its columns and the `params`."""

from pathlib import Path

from ctxlab.bundles.bundle import Bundle
from ctxlab.bundles.templates import fill, names_in
from ctxlab.errors import InputError
from ctxlab.experiment.condition import Assignment, Assignments, ConditionSpec, Sources
from ctxlab.experiment.messages import check_names
from ctxlab.files.text import Encoding, expanded, read_text


class Spec(ConditionSpec):
    template: str
    encoding: Encoding | None = None

    def template_names(self, folder: Path) -> set[str]:
        return names_in(self._source(folder))

    def build(self, sources: Sources) -> Assignments:
        source, treatment = self._source(sources.folder), self.with_params(sources)
        check_names(source, {*sources.names, *treatment.params})
        built = {}
        for task in sources.tasks:
            try:
                text = fill(source, task.template_values(treatment.params_for(task)))
            except InputError as error:
                raise InputError(f"for task {task.id}, {error}") from None
            built[task.id] = Assignment(Bundle.of(text, compiler="template"))
        return built

    def _source(self, folder: Path) -> str:
        return read_text(folder / expanded(self.template), self.encoding, keyed=True)
