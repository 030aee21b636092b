"""`{turns: COLUMN, context: …}`: the task as a conversation, with its compaction and remedies."""

from typing import Any

from pydantic import ValidatorFunctionWrapHandler, field_validator

from ctxlab.core.conversation import Policy, parse_turns
from ctxlab.core.design import Treatment
from ctxlab.errors import InputError
from ctxlab.experiment.condition import Assignments, ConditionSpec, Sources, nested
from ctxlab.experiment.conditions import column, file, same_as
from ctxlab.files.tables import column_key


class Spec(ConditionSpec, Policy):
    context: file.Spec | column.Spec | same_as.Spec | None = None

    @field_validator("context", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        keys = nested(value)
        try:
            return handler(keys)
        except ValueError:
            raise ValueError("must be a path, {column: NAME} or {same_as: CONDITION}") from None

    def build(self, sources: Sources) -> Assignments:
        return (self.context or ConditionSpec()).build(sources)

    def treatment(self, sources: Sources) -> Treatment:
        self._check_turns(sources)
        self._check_remedies(sources)
        settings = self.model_dump(include=set(Policy.model_fields))
        return Treatment(
            driver="conversation", settings=settings | {"turns": column_key(self.turns)}
        )

    def _check_turns(self, sources: Sources) -> None:
        if chat := next((task for task in sources.tasks if task.earlier), None):
            raise InputError(
                f'the prompt of task "{chat.id}" is a list of chat messages, and "turns" builds a '
                "conversation of its own. Make the prompt a text, or remove the condition."
            )
        most = 0
        for task, cell in sources.column(self.turns).items():
            try:
                most = max(most, len(parse_turns(cell)))
            except InputError as error:
                raise InputError(f'the column "{self.turns}" of task "{task}": {error}') from None
        if not most:
            raise InputError(f'the column "{self.turns}" holds no turns. Fill it in.')
        if self.compact != "none" and most <= self.keep:
            raise InputError(
                f"nothing would be compacted: it keeps {self.keep} turns, and no task has more "
                f'than {most} before its prompt. Set "keep" below {most}, or add turns with a line '
                "of --- between them."
            )

    def _check_remedies(self, sources: Sources) -> None:
        resent = {"reload": self.reload, "reread": self.reread, "reminder": self.reminder is True}
        for key, wanted in resent.items():
            if wanted and not self.context:
                raise InputError(
                    f'"{key}" sends the bundle again, but there is none. Add "context".'
                )
        if self.reload and sources.placement == "system":
            raise InputError(
                '"reload" has nothing to put back: the bundle is in the system message, which is '
                "never compacted. Add `placement: user` to the experiment."
            )
