"""A driver makes the calls of one attempt on a chat model: a single turn, or a conversation."""

from typing import Protocol

from ctxlab.bundles.tokens import at_most
from ctxlab.core.design import Treatment
from ctxlab.core.outcome import Outcome
from ctxlab.core.task import Task
from ctxlab.core.transcript import Turn
from ctxlab.errors import InputError
from ctxlab.quick_json import encode
from ctxlab.readers import conversation
from ctxlab.readers.reader import Ask, Job
from ctxlab.records import sha256

MESSAGE_TOKENS = 12
"""Room for a chat template's marks around a message."""


class Driver(Protocol):
    async def drive(self, job: Job, ask: Ask) -> Outcome: ...

    def room(self, task: Task, treatment: Treatment, max_tokens: int) -> int:
        """The most tokens that any of its prompts needs besides bundle and instructions."""

    def copies(self, task: Task, treatment: Treatment) -> int:
        """The most times that any of its prompts holds the bundle."""


class SingleTurn:
    async def drive(self, job: Job, ask: Ask) -> Outcome:
        reply = await ask(job.prompt(job.task.prompt))
        asked = (*(Turn(*message) for message in job.task.earlier), Turn("user", job.task.prompt))
        # Parameters that differ may still fill the messages alike.
        facts = {"sent": sha256(encode(job.messages))[:16]} if job.messages else {}
        return Outcome(reply.text, reply.finish == "length", facts, transcript=(*asked, reply.turn))

    def room(self, task: Task, treatment: Treatment, max_tokens: int) -> int:
        return at_most(task.full_prompt) + MESSAGE_TOKENS * len(task.earlier)

    def copies(self, task: Task, treatment: Treatment) -> int:
        return 1


_DRIVERS: dict[str, Driver] = {"single": SingleTurn(), "conversation": conversation}


def driver_for(treatment: Treatment) -> Driver:
    if treatment.driver not in _DRIVERS:
        raise InputError(
            f'a "{treatment.settings["strategy"]}" condition needs a coding agent, and this '
            "reader is a chat model. Use opencode:, codex:, claude-code: or command:, or remove "
            "the condition."
        )
    return _DRIVERS[treatment.driver]
