"""A pool with each item's token count, made once for all tasks and budgets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from ctxlab.bundles.bundle import Part
from ctxlab.bundles.links import Links
from ctxlab.bundles.pool import FORMS, ROLES, Item, Need, Pool
from ctxlab.bundles.relevance import Index
from ctxlab.bundles.tokens import ESTIMATE, TokenCounter


class CountedPool:
    """Strategies know an item by its number, which is its place in id order."""

    def __init__(self, pool: Pool, counter: TokenCounter = ESTIMATE) -> None:
        self.pool, self.policy, self.counter = pool, pool.policy, counter
        self.items = sorted(pool.items, key=lambda item: item.id)
        self.texts = [_separated(item.text) for item in self.items]
        self.faults = [pool.fault(item) for item in self.items]
        self.has_unscored = any(item.relevance is None for item in self.items)
        raised = set(pool.require)
        self.needs = [_need(item, raised) for item in self.items]
        # A tokenizer may split a blank line differently once a word follows it.
        word = counter.count("\nA") - counter.count("\n")
        self.costs = [
            pool.policy.item_overhead
            + (counter.count(text + "A") - word if item.tokens is None else item.tokens)
            for item, text in zip(self.items, self.texts, strict=True)
        ]

    @cached_property
    def counted_by(self) -> str:
        """The counter's name, or `declared` when the pool gives every count itself."""
        is_counted = any(item.tokens is None for item in self.items)
        return self.counter.name if is_counted else "declared"

    @cached_property
    def forms(self) -> dict[str, list[int]]:
        """The forms of each content: the default first, then from the fullest down."""
        forms = defaultdict(list)
        ranks = [(not item.default, -FORMS.index(item.form)) for item in self.items]
        for n in sorted(range(len(ranks)), key=ranks.__getitem__):
            forms[self.items[n].content].append(n)
        return dict(sorted(forms.items()))

    @cached_property
    def required(self) -> list[list[int]]:
        """The forms of each content that is mandatory or required."""
        return [
            forms
            for forms in self.forms.values()
            if any(self.needs[n] in ("mandatory", "required") for n in forms)
        ]

    @cached_property
    def absent(self) -> list[str]:
        """The names in `require` that the pool does not hold."""
        return sorted(set(self.pool.require) - self.forms.keys() - {item.id for item in self.items})

    @cached_property
    def links(self) -> Links:
        return Links(self.items, self.forms.values())

    @cached_property
    def _index(self) -> Index:
        return Index(self.texts)

    def relevance(self, task: str | None) -> list[float]:
        """As declared, or else by BM25. With no task, an unscored item just passes the policy."""
        scores = [self.policy.min_relevance] * len(self.items)
        if task is not None and self.has_unscored:
            scores = self._index.scores(task)
        return [
            score if item.relevance is None else item.relevance
            for item, score in zip(self.items, scores, strict=True)
        ]

    def cost(self, chosen: Iterable[int]) -> int:
        return self.policy.bundle_overhead + sum(self.costs[n] for n in chosen)

    def ids(self, numbers: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.items[n].id for n in sorted(numbers))

    def lay_out(self, chosen: Iterable[int]) -> Sequence[Part]:
        order = sorted(chosen, key=lambda n: (ROLES.index(self.items[n].role), n))
        return [Part(id=self.items[n].id, text=self.texts[n]) for n in order]


def _need(item: Item, raised: set[str]) -> Need:
    is_raised = item.id in raised or item.content in raised
    return "required" if is_raised and item.need != "mandatory" else item.need


def _separated(text: str) -> str:
    """The text, untouched, and as many line ends as it takes to end in a blank line."""
    if text.endswith(("\n\n", "\n\r\n")):
        return text
    return text + ("\n" if text.endswith("\n") else "\n\n")
