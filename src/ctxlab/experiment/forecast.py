"""What a frozen plan would spend, before anything is sent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ctxlab.experiment.design import Prices
from ctxlab.experiment.plan import Plan
from ctxlab.readers.providers import PROVIDERS
from ctxlab.readers.spec import ReaderSpec

_MODELS = ("ollama", "local", "litellm", *PROVIDERS)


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
    prompts = {task.id: fixed + count(task.transcript) for task in plan.tasks}
    for name, condition in plan.conditions.items():
        cells = len(condition.bundles) * repeats
        tokens = sum(prompts[task] + plan.tokens[each] for task, each in condition.bundles.items())
        one_call = is_model(spec) and condition.treatment.driver == "single"
        yield Spending(name, cells, tokens * repeats, cells * spec.max_tokens if one_call else None)
