"""`{column: NAME}`: each task's own context, from a column of the task file."""

from ctxlab.bundles.bundle import Bundle
from ctxlab.experiment.condition import Assignment, Assignments, ConditionSpec, Sources


class Spec(ConditionSpec):
    column: str

    def build(self, sources: Sources) -> Assignments:
        texts = sources.column(self.column)
        return {task: Assignment(Bundle.of(text)) for task, text in texts.items()}
