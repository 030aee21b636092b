"""What a frozen plan would spend, before anything is sent."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ctxlab.core.design import Prices
from ctxlab.delivery.envelope import ECHO_TOKENS
from ctxlab.delivery.growth import PAD_WORDS
from ctxlab.experiment.plan import Plan
from ctxlab.readers.providers import PROVIDERS
from ctxlab.readers.spec import ReaderSpec

_MODELS = ("ollama", "local", "litellm", *PROVIDERS)
_FRAME, _ENVELOPE, _PADS = 20, 90, 2 * PAD_WORDS
"""Typical tokens of a chat template with the frame, of the envelope, and of one probe's pads."""


@dataclass(frozen=True)
class Spending:
    """One condition, for one reader."""

    condition: str
    cells: int
    """Those that would be sent: the others have no bundle."""
    input_tokens: int
    """Of each cell's bundle, instructions and prompt, once."""
    most_output_tokens: int | None
    """None for a conversation or an agent, whose calls cannot be foreseen."""

    def cost(self, prices: Prices) -> tuple[float, float | None]:
        """With no output, and with every reply at its limit. Nothing is taken to be cached."""
        most = self.most_output_tokens
        least = prices.cost(self.input_tokens, 0, 0)
        return least, None if most is None else prices.cost(self.input_tokens, 0, most)


def is_model(spec: ReaderSpec) -> bool:
    """Any other reader makes calls of its own, with decoding of its own."""
    return spec.use.partition(":")[0] in _MODELS


def repeats_vary(spec: ReaderSpec) -> bool:
    return not is_model(spec) or spec.options.get("temperature") != 0


def spending(plan: Plan, spec: ReaderSpec, count: Callable[[str], int]) -> Iterator[Spending]:
    fixed, repeats = count(plan.settings.instructions), plan.design.repeats
    prompts = {task.id: fixed + count(task.full_prompt) for task in plan.tasks}
    for name, condition in plan.conditions.items():
        cells = len(condition.bundles) * repeats
        tokens = sum(prompts[task] + plan.tokens[each] for task, each in condition.bundles.items())
        one_call = is_model(spec) and condition.treatment.driver == "single"
        yield Spending(name, cells, tokens * repeats, cells * spec.max_tokens if one_call else None)


def proof_spending(plan: Plan, spec: ReaderSpec, count: Callable[[str], int]) -> Spending:
    """Return about what the gates and the probes would add to a wave's cells."""
    fixed = count(plan.settings.instructions) + _FRAME
    used = [condition.bundles.values() for condition in plan.conditions.values()]
    largest = {max(digests, key=plan.tokens.__getitem__) for digests in used if digests}
    canaries = [fixed + _ENVELOPE + plan.tokens[digest] for digest in largest]
    calls = [fixed + _ENVELOPE, fixed, *canaries]
    most_output = 2 * ECHO_TOKENS
    if spec.server:  # `wire` proof
        calls += [_FRAME] * 3 + [_FRAME + PAD_WORDS, fixed + _ENVELOPE + _PADS, fixed + _PADS]
        calls += [tokens + _PADS for tokens in canaries] * 2 + [fixed + _ENVELOPE] * len(canaries)
        calls += _probes(plan, [fixed + count(task.prompt) for task in plan.tasks])
        most_output += spec.max_tokens
    return Spending("gates and probes", 0, sum(calls), most_output + len(calls))


def _probes(plan: Plan, prompts: list[int]) -> list[int]:
    """One for each task, and one for each bundle from every call that is in flight with it."""
    cells = Counter(digest for c in plan.conditions.values() for digest in c.bundles.values())
    bare = sum(n for digest, n in cells.items() if not plan.tokens[digest]) / max(cells.total(), 1)
    probes = [round(tokens + bare * _PADS) for tokens in prompts]
    for digest, uses in cells.items():
        at_once = min(plan.settings.concurrency, uses * plan.design.repeats)
        if plan.tokens[digest]:
            probes += [plan.tokens[digest] + sum(prompts) // len(prompts) + _PADS] * at_once
    return probes
