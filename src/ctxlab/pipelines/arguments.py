"""What a pipeline is given for one task, and where a gate's marker travels. Pure."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ctxlab.core.task import Task
from ctxlab.readers.reader import Job


@dataclass(frozen=True)
class Given:
    arguments: dict[str, Any]
    carried: str
    """The text that must reach the model: the context, or a marker."""
    name: str = "the context"
    """What a message calls that text."""

    @property
    def other_texts(self) -> list[str]:
        """The arguments that may hold a copy of the carried text."""
        values = *self.arguments["task"].values(), *self.arguments["params"].values()
        return [v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values]


def given_for(job: Job, task: Task, named: Collection[str], tapped: bool) -> Given:
    """`named` are the arguments that the pipeline asks for by name."""
    block, at_a_gate = job.block, bool(job.examples)
    params = job.treatment.params_for(task)

    def arguments(prompt: str, context: str) -> dict[str, Any]:
        visible = task.visible | {"prompt": prompt}
        return {"prompt": prompt, "context": context, "params": params, "task": visible}

    # With no tap, nothing would look for a gate's marker.
    if not block.marker or (at_a_gate and not tapped):
        return Given(arguments(task.prompt, block.bundle.render), block.bundle.render)
    if block.bundle.render or "context" in named:
        return Given(arguments(task.prompt, block.text), block.text)
    if not at_a_gate:
        return Given(arguments(task.prompt, ""), "")
    marked = f"{task.prompt} {block.marker}"
    return Given(arguments(marked, ""), block.marker, "the marker at the end of the prompt")
