"""`{strategy: NAME, pool: FILE, budget: N}`: a bundle built from a pool."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from ctxlab.bundles.construction import construction
from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.pool_file import load_pool, parse_pool
from ctxlab.bundles.selection import Refusal
from ctxlab.bundles.strategies import STRATEGIES, build, find_strategy
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.experiment.condition import Assignment, Assignments, ConditionSpec, Sources
from ctxlab.records import Frozen

LADDER = "ladder"

_FORMS = {
    "strategy": f'a name, a list of names, or "{LADDER}"',
    "pool": "a path, or {column: NAME}",
    "budget": "a whole number of tokens above 0, a list or a mapping of them, or {column: NAME}",
}


class Column(Frozen):
    column: str


Tokens = Annotated[int, Field(gt=0)]
Budgets = (
    Column
    | Tokens
    | Annotated[tuple[Tokens, ...], Field(min_length=1)]
    | Annotated[dict[str, Tokens | Column], Field(min_length=1)]
)


class Spec(ConditionSpec):
    strategy: str | Annotated[tuple[str, ...], Field(min_length=1)]
    pool: Annotated[str, Field(min_length=1)] | Column
    budget: Budgets = Field(union_mode="left_to_right")

    @field_validator("strategy", "pool", "budget", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, handler: ValidatorFunctionWrapHandler, info: Any) -> Any:
        """In place of pydantic's complaint for each member of the union."""
        try:
            return handler(value)
        except ValueError:
            raise ValueError(f"must be {_FORMS[info.field_name]}") from None

    def expand(self, name: str) -> Mapping[str, ConditionSpec]:
        """Each is called NAME-STRATEGY-BUDGET, less the part that does not vary."""
        return {
            name + strategy_name + budget_name: self.model_copy(
                update={"strategy": strategy, "budget": budget}
            )
            for budget_name, budget in self._budgets().items()
            for strategy_name, strategy in self._strategies().items()
        }

    def build(self, sources: Sources) -> Assignments:
        if not isinstance(self.strategy, str) or not isinstance(self.budget, int | Column):
            raise TypeError("expand() comes before build()")
        pools, budgets = by_task(self.pool, sources), by_task(self.budget, sources)
        # Tasks share a bundle, built once, unless their words are needed to score relevance.
        built: dict[tuple[str, int, str | None], Assignment] = {}
        assignments = {}
        for task in sources.tasks:
            pool = self._pool(pools[task.id], task, sources)
            budget = _budget(budgets[task.id], task)
            prompt = task.prompt if pool.has_unscored else None
            key = (pools[task.id], budget, prompt)
            if key not in built:
                built[key] = _assign(pool, self.strategy, budget, prompt)
            assignments[task.id] = built[key]
        return assignments

    def _strategies(self) -> dict[str, str]:
        chosen = STRATEGIES if self.strategy == LADDER else self.strategy
        by_suffix = {"": chosen} if isinstance(chosen, str) else {f"-{it}": it for it in chosen}
        for name in by_suffix.values():
            find_strategy(name)
        return by_suffix

    def _budgets(self) -> dict[str, int | Column]:
        if isinstance(self.budget, tuple):
            return {f"-{budget}": budget for budget in self.budget}
        if isinstance(self.budget, dict):
            return {f"-{name}": budget for name, budget in self.budget.items()}
        return {"": self.budget}

    def _pool(self, source: str, task: Task, sources: Sources) -> CountedPool:
        key = ("pool", source)
        if key not in sources.cache:
            place = f'the pool of task "{task.id}"'
            if not source:
                raise InputError(f"{place} is empty. Give a path, or the pool itself as JSON.")
            if isinstance(self.pool, Column) and source.startswith(("{", "[")):
                pool = parse_pool(source, place, sources.folder)
            else:
                pool = load_pool(sources.path(source))
            sources.cache[key] = CountedPool(pool, sources.counter)
        counted: CountedPool = sources.cache[key]
        return counted


def by_task(value: str | int | Column, sources: Sources) -> dict[str, str]:
    if isinstance(value, Column):
        return {task: text.strip() for task, text in sources.column(value.column).items()}
    return {task.id: str(value) for task in sources.tasks}


def _budget(text: str, task: Task) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise InputError(
            f'the budget of task "{task.id}" is "{text}". Give a whole number of tokens above 0.'
        )
    return int(text)


def _assign(pool: CountedPool, strategy: str, budget: int, prompt: str | None) -> Assignment:
    built = build(pool, strategy, budget, prompt)
    facts: dict[str, Any] = {"strategy": strategy, "budget": budget, "counted_by": pool.counted_by}
    if isinstance(built, Refusal):
        facts |= {"refused": built.reason, "blocking": list(built.blocking)}
        return Assignment(None, str(built), facts)
    facts |= {"items": built.ids, "tokens": built.tokens}
    return Assignment(built.bundle, facts=facts | asdict(construction(pool, built.ids, budget)))
