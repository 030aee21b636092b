"""What the gates and the cells ask of any reader, and the records that it gives back."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from ctxlab.delivery.envelope import Block
from ctxlab.delivery.prompt import Placement, Prompt, frame
from ctxlab.delivery.receipt import Break, Receipt
from ctxlab.experiment.condition import Treatment
from ctxlab.experiment.task import Task
from ctxlab.grading.grader import Outcome

Kind = Literal["cell", "canary", "summary", "side"]


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish: Literal["stop", "length", "refusal"] = "stop"
    model: str | None = None
    input_tokens: int | None = None
    """Cached tokens included."""
    cached_tokens: int | None = None
    output_tokens: int | None = None
    """Reasoning tokens included."""
    reasoning_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Call:
    kind: Kind
    request: bytes
    seconds: float
    reply: Reply | None = None
    receipt: Receipt | None = None
    error: str | None = None
    model_digest: str | None = None
    observed: str | None = None
    """What the observer saw, kept when the receipt fails."""


class Log(Protocol):
    """Where the calls of one attempt or gate go."""

    async def record(self, call: Call) -> None:
        """Returns once the call is on disk."""

    def recall(self, request: bytes) -> Reply | None:
        """The reply to an earlier valid call that may stand in for this request."""


class CallFailedError(Exception):
    def __init__(self, cause: str, receipt: Receipt | None = None) -> None:
        super().__init__(cause)
        self.breaks: frozenset[Break] = frozenset(
            failure.name for failure in (receipt.failures if receipt else ())
        )
        """Empty when there was no reply to hold a receipt against."""

    @property
    def lasting(self) -> bool:
        """The fault is this prompt's own, and says nothing of the path."""
        return "too_long" in self.breaks


@dataclass(frozen=True, slots=True)
class Job:
    """All that an attempt at one cell needs."""

    task: Task
    block: Block
    instructions: str
    placement: Placement
    treatment: Treatment
    foreign: tuple[str, ...] = ()
    schema: dict[str, Any] | None = None
    repeat: int = 0
    max_tokens: int | None = None

    def prompt(self, question: str) -> Prompt:
        framed = frame(self.block, self.instructions, question, self.placement)
        parts = framed.messages, framed.block, framed.rest
        return Prompt(*parts, self.foreign, self.schema, self.repeat, self.max_tokens)


class Reader(Protocol):
    pin: str | None
    """The weights digest that every call must come from."""

    async def identify(self) -> str | None:
        """The weights digest, if it can be had without inference. Raises RefusedError."""

    async def canary(self, job: Job, log: Log) -> Call:
        """Send a job's block with a trivial question. Raises CallFailedError."""

    async def attempt(self, job: Job, log: Log) -> Outcome:
        """One try at a cell, with a receipt on every call. Raises CallFailedError."""

    def fix(self, failure: CallFailedError) -> str:
        """What a user can do about it."""

    async def close(self) -> None: ...


@runtime_checkable
class Sandboxed(Protocol):
    """A reader that runs in a sandbox, and so has one more gate to pass."""

    async def check_lock(self) -> str:
        """What it proved. Raises RefusedError."""
