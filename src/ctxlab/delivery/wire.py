"""`wire` proof: the block is in the request, and the provider's token count bears it out.

Bytes per token vary too much to reveal a cut, so the proof is differential: a prompt that arrived
whole grows by exactly the pad that is added to it. Counts add up, so once a block and the rest of
a prompt have each been proven, every later call that pairs them is checked at no cost.
"""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Literal

from ctxlab.bundles.bundle import Bundle
from ctxlab.delivery.envelope import Block
from ctxlab.delivery.growth import PAD, PAD_WORDS, SLACK, misgrowth, trials
from ctxlab.delivery.observer import Exchange, Probe, messages_in
from ctxlab.delivery.prompt import Message, Prompt, frame
from ctxlab.delivery.receipt import Failure, Model, Observation, Proof

MOST_LETTERS = 32
"""No tokenizer packs more letters and digits than this into the average token."""
MOST_PADS = 8
"""In one probe. With more, the slack for their seams could hide the loss of one."""

Site = tuple[int | None, Literal["head", "middle", "tail"]]
"""Where a pad goes: in the message with this index, or in the bundle for None."""

_EMPTY = Block(Bundle())
_END = f"\n{PAD.rstrip()}"
_BETWEEN_WORDS = re.compile(r"(?<=\w) (?=\w)")
_UNCOUNTED = Failure("unobserved", "the provider gave no input token count")


class WireObserver:
    proof: Proof = "wire"

    def __init__(self, served_by: Callable[[str | None], Awaitable[Model]]) -> None:
        self._served_by = served_by
        self._counts: dict[str | None, _Counts] = defaultdict(_Counts)

    async def observe(self, exchange: Exchange, probe: Probe) -> Observation:
        count = exchange.input_tokens
        known = self._counts[exchange.host]
        failure = await known.check(exchange.prompt, count, probe) if count else _UNCOUNTED
        text = "\n".join(message.content for message in messages_in(exchange.request))
        model = await self._served_by(exchange.model)
        return Observation(self.proof, text, model, (failure,) if failure else ())


class _Counts:
    """The token counts that one host has given for blocks, and for the rest of prompts."""

    def __init__(self) -> None:
        self._pad_tokens: int | None = None
        self._blocks = {_EMPTY.digest: 0}
        self._rests: dict[int, int] = {}
        self._tools_counted = False

    async def check(self, prompt: Prompt, count: int, probe: Probe) -> Failure | None:
        if prompt.tools and not self._tools_counted:
            if (await probe(replace(prompt, tools=())) or count) >= count:
                return Failure("missing", "the tools did not raise the provider's count")
            self._tools_counted = True
        # A context with no frame leaves a full stop, since a server may refuse an empty message.
        bare = _with_block(prompt, _EMPTY.text if prompt.block and prompt.block.head else ".")
        rest_key = hash((bare.messages, repr(prompt.schema)))
        block_key = (prompt.block or _EMPTY).digest
        block, rest = self._blocks.get(block_key), self._rests.get(rest_key)
        # The rest alone cannot vouch for a conversation or the user's own messages, of which a
        # server might drop some both with the block and without. It still measures a new block.
        vouches = len(prompt.messages) <= 2 and not prompt.exact
        if rest is None and block != 0 and (block is None or vouches):
            rest = await probe(bare)
        if block is None or rest is None or abs(count - block - rest) > SLACK:
            failure = await self._differential(prompt, count, probe)
            if not failure and rest is not None:
                if block is None:
                    failure = await _hollow(prompt, count, rest, probe)
                elif block:
                    failure = await _resized(bare, count, block, probe)
            if failure:
                return failure
        if block is None and rest is not None:
            block = self._blocks.setdefault(block_key, count - rest)
        if block is not None:
            self._rests[rest_key] = count - block
        return None

    async def _differential(self, prompt: Prompt, count: int, probe: Probe) -> Failure | None:
        self._pad_tokens = self._pad_tokens or await _measure_pad(probe)
        if self._pad_tokens is None:
            return Failure("unobserved", "the provider's token count does not follow the prompt")
        for sites in _trials(prompt):
            if not (padded_count := await probe(_padded(prompt, sites))):
                return _UNCOUNTED
            if failure := misgrowth(padded_count - count, len(sites), self._pad_tokens):
                return failure
        return None


async def _measure_pad(probe: Probe) -> int | None:
    """What the pad costs in a question too small for any window to cut."""
    plain = await probe(frame(_EMPTY, "", "Say OK.", "user"))
    padded = await probe(frame(_EMPTY, "", f"{PAD}Say OK.", "user"))
    if not plain or not padded or padded - plain < PAD_WORDS - SLACK:
        return None
    return padded - plain


async def _hollow(prompt: Prompt, count: int, rest: int, probe: Probe) -> Failure | None:
    """A filter could take out the bundle's own text and let the pads around it through."""
    block = prompt.block or _EMPTY
    if not (least := sum(map(str.isalnum, block.bundle.render)) // MOST_LETTERS):
        return None
    shell = block.head + block.tail
    without = rest if shell in ("", _EMPTY.text) else await probe(_with_block(prompt, shell))
    if not without:
        return _UNCOUNTED
    if count - without >= least - (not shell):
        return None
    return Failure("missing", f"the context raised the provider's count by {count - without}")


async def _resized(bare: Prompt, count: int, block: int, probe: Probe) -> Failure | None:
    """A sum that no longer holds is harmless only if the change lies outside the block."""
    if not (rest := await probe(bare)):
        return _UNCOUNTED
    if abs(count - rest - block) <= SLACK:
        return None
    detail = f"the provider counted {count - rest} tokens for a context that it counted as {block}"
    return Failure("truncated" if count - rest < block else "altered", f"{detail} before")


def _with_block(prompt: Prompt, text: str) -> Prompt:
    messages = list(prompt.messages)
    for index, (role, content) in enumerate(messages):
        if prompt.block and prompt.block.text in content:
            messages[index] = Message(role, content.replace(prompt.block.text, text, 1))
            break
    return replace(prompt, messages=tuple(messages))


def _trials(prompt: Prompt) -> list[list[Site]]:
    """Return the sites of each probe's pads."""
    block, sites = prompt.block, _sites(prompt)
    at_a_gate = block and block.bundle.render and (block.marker or prompt.at_a_gate)
    if not prompt.exact:
        return trials(sites, apart=bool(at_a_gate))
    filled = [index for index, message in enumerate(prompt.messages) if message.content.strip()]
    if not prompt.at_a_gate:  # the gate has proven the fixed turns in between
        longest = max(filled, key=lambda index: len(prompt.messages[index].content), default=0)
        filled = sorted({*filled[:2], longest, *filled[-1:]})
    own: list[Site] = [site for site in sites if site[0] is None]
    # A path that doubles or drops the context by its exact text would leave the end pads alone.
    own += [(None, "middle")] if at_a_gate and block and _middle(block.bundle.render) else []
    ends: list[Site] = [site for index in filled for site in ((index, "head"), (index, "tail"))]
    apart, ends = (trials(own, apart=True), ends) if at_a_gate else ([], own + ends)
    return apart + [ends[start : start + MOST_PADS] for start in range(0, len(ends), MOST_PADS)]


def _sites(prompt: Prompt) -> list[Site]:
    """Both ends of the bundle, and what servers drop first: the system and the oldest turn."""
    block, messages = prompt.block, prompt.messages
    holder = next((i for i, m in enumerate(messages) if block and block.text in m.content), None)
    sites: list[Site] = [(None, "head"), (None, "tail")] if block else []
    for index, message in enumerate(messages[:2]):
        only_turn = message.role != "system" and index == len(messages) - 1
        if message.content and index != holder and not (only_turn and block):
            sites.append((index, "head"))
    return sites


def _padded(prompt: Prompt, sites: Sequence[Site]) -> Prompt:
    if block := prompt.block:
        head = block.head + PAD * sites.count((None, "head"))
        pads = PAD * sites.count((None, "tail"))
        tail = f"\n{pads}{block.tail[1:]}" if pads else block.tail
        render, at = block.bundle.render, _middle(block.bundle.render)
        inner = " the" * PAD_WORDS * sites.count((None, "middle"))
        prompt = _with_block(prompt, head + render[:at] + inner + render[at:] + tail)
    messages = (
        Message(
            role, PAD * sites.count((index, "head")) + content + _END * sites.count((index, "tail"))
        )
        for index, (role, content) in enumerate(prompt.messages)
    )
    return replace(prompt, messages=tuple(messages))


def _middle(text: str) -> int:
    """Return the place of a space between two words in the text's second half, or 0."""
    found = _BETWEEN_WORDS.search(text, len(text) // 2)
    return found.start() if found else 0
