"""The driver that `native` and `selective` name. An agent drives itself, and never comes here."""

from ctxlab.errors import InputError
from ctxlab.experiment.condition import Treatment
from ctxlab.experiment.task import Task


def room(task: Task, treatment: Treatment, max_tokens: int) -> int:
    raise InputError(
        f'a "{treatment.settings["strategy"]}" condition needs a coding agent, and this reader is '
        "a chat model. Use opencode:, codex:, claude-code: or command:, or remove the condition."
    )
