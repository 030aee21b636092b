"""Reconciliation: from what was built, sent and observed to a receipt. Pure."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ctxlab.delivery.envelope import Block
from ctxlab.delivery.prompt import Message, Prompt, tool_name, without_empty_system

Proof = Literal["rendered", "wire", "none"]
Break = Literal[
    "missing",
    "duplicated",
    "altered",
    "truncated",
    "unobserved",
    "foreign",
    "wrong_conversation",
    "wrong_model",
    "model_changed",
    "too_long",
]

DISTINCTIVE = 24
"""A shorter text could be part of a chat template by chance, so it counts only in its frame."""
PARAMETER = "parameter"
"""Stands as the compiler of a parameter's text that is proven as a context would be."""


class Failure(NamedTuple):
    name: Break
    detail: str


class Model(NamedTuple):
    name: str | None
    digest: str | None


@dataclass(frozen=True, slots=True)
class Observation:
    proof: Proof
    text: str
    """The prompt as far downstream as the observer can see. Empty when it saw nothing."""
    model: Model
    failures: tuple[Failure, ...] = ()
    """Breaks that only the observer can know of, such as a token count that does not add up."""


@dataclass(frozen=True, slots=True)
class Receipt:
    proof: Proof
    failures: tuple[Failure, ...]
    bundle_digest: str | None = None
    render_digest: str | None = None
    block_digest: str | None = None

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def cause(self) -> str:
        return "; ".join(f"{name}: {detail}" for name, detail in self.failures)


def reconcile(built: Prompt, sent: Sequence[Message], seen: Observation, asked: Model) -> Receipt:
    failures = list(seen.failures)
    # Some servers reject an empty system message, so a reader may leave it out.
    if tuple(sent) not in (built.messages, without_empty_system(built.messages)):
        failures.append(Failure("altered", "the request does not hold the prompt that was built"))
    if seen.text:
        failures += _text_failures(built, seen.text)
        if seen.proof == "rendered":
            failures += _lost_tools(built, seen.text)
        failures += _model_failures(seen.model, asked)
    elif not seen.failures:
        failures.append(Failure("unobserved", "the observer saw no prompt"))
    if built.block is None or built.block.bundle.compiler == PARAMETER:
        return Receipt(seen.proof, tuple(failures))
    bundle = built.block.bundle
    digests = bundle.digest, bundle.render_digest, built.block.digest
    return Receipt(seen.proof, tuple(failures), *digests)


def telltale(block: Block) -> str:
    """The text by which a block's bundle would be recognised in a call that should lack it."""
    render = block.bundle.render.strip()
    return render if len(render) >= DISTINCTIVE else block.text


def _text_failures(built: Prompt, text: str) -> Iterator[Failure]:
    if built.exact:
        broken = _exact_failure(built, text)
    else:
        broken = _block_failure(built.block, built.rest, text) if built.block else None
    if broken:
        yield broken
    elif lost := _first_lost(built.messages, text):
        if lost.role == "system":
            yield Failure("missing", "the system message did not arrive whole")
        else:
            yield Failure("wrong_conversation", f"this call's {lost.role} message did not arrive")
    for other in built.foreign:
        if other in text and not any(other in message.content for message in built.messages):
            yield Failure("foreign", f"text from another call arrived: {other[:40]!r}")


def _block_failure(block: Block, rest: Sequence[str], text: str) -> Failure | None:
    def surplus(needle: str) -> int:
        """Copies that arrived beyond those which the rest of the prompt accounts for."""
        return text.count(needle) - sum(part.count(needle) for part in rest)

    render = block.bundle.render.strip()
    if surplus(block.text) < 1:
        traces = [block.head, block.tail]
        if len(render) >= DISTINCTIVE:
            traces += [render[:DISTINCTIVE], render[-DISTINCTIVE:]]
        if any(surplus(trace) > 0 for trace in traces):
            return Failure("altered", "the context arrived, but not byte for byte")
        return Failure("missing", "the context is not in the prompt that the model gets")
    for needle in filter(None, (block.text, telltale(block), block.marker)):
        if surplus(needle) > block.text.count(needle):
            return Failure("duplicated", "the context arrived more than once")
    return None


def _exact_failure(built: Prompt, text: str) -> Failure | None:
    """With no frame to go by, each text is counted against the messages that were built."""
    contents = [message.content for message in built.messages]
    contents += [json.dumps(tool, ensure_ascii=False) for tool in built.tools]
    named = {message.content: f"message {n}" for n, message in enumerate(built.messages, 1)}
    if built.block:
        named = {built.block.text: ""} | named | {built.block.text: "the context"}
    for whole, name in named.items():
        needle = whole.strip()
        if len(needle) < DISTINCTIVE and (" " not in needle or len(needle) < DISTINCTIVE / 3):
            continue
        arrived = text.count(needle)
        if not arrived:
            lines = [line for line in needle.splitlines()[:20] if len(line) >= DISTINCTIVE]
            if any(part in text for part in (needle[:DISTINCTIVE], needle[-DISTINCTIVE:], *lines)):
                return Failure("altered", f"{name} arrived, but not byte for byte")
            return Failure("missing", f"{name} is not in the prompt that the model gets")
        if arrived > sum(content.count(needle) for content in contents):
            return Failure("duplicated", f"{name} arrived more than once")
    return None


def _lost_tools(built: Prompt, text: str) -> Iterator[Failure]:
    """Each chat template writes tools in its own way, so only their names are sought."""
    for name in map(tool_name, built.tools):
        if text.count(name) <= sum(message.content.count(name) for message in built.messages):
            yield Failure("missing", f'the tool "{name}" is not in the prompt that the model gets')


def _first_lost(messages: Sequence[Message], text: str) -> Message | None:
    """Templates may trim a message, and may move the system message, but keep turns in order."""
    position = 0
    for message in messages:
        content = message.content.strip()
        found = text.find(content, 0 if message.role == "system" else position)
        if found < 0:
            return message
        if message.role != "system":
            position = found + len(content)
    return None


def _model_failures(seen: Model, asked: Model) -> Iterator[Failure]:
    if seen.name != asked.name:
        yield Failure("wrong_model", f"{asked.name} was asked for, but {seen.name} answered")
    if seen.digest != asked.digest:
        yield Failure("model_changed", f"the model was {asked.digest} and is now {seen.digest}")
