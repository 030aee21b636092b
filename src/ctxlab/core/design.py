"""A wave's arms, and the rule by which its results are judged."""

from typing import Any, Literal

from pydantic import Field, JsonValue, ValidationInfo, field_validator, model_validator

from ctxlab.core.check import JUDGE, Check
from ctxlab.core.task import Task
from ctxlab.records import Frozen

ArmRole = Literal["arm", "check", "calibration", "probe"]
"""Only an `arm` joins the Holm family by default. A `check` is a placebo or a distractor, and a
`calibration` is a declared copy of another arm. A `probe` was chosen by a search for what it might
score, so it is compared with nothing."""

Rule = Literal[1, 2]
"""The version of the decision rule. docs/verdicts.md says how they differ."""
LATEST_RULE: Rule = 2


class Decision(Frozen):
    margin: float = Field(0.10, gt=0, lt=1)
    token_saving: float = Field(0.20, gt=0, lt=1)
    stop_early: bool = False
    compare: tuple[tuple[str, str], ...] = ()
    """Pairs of baseline and condition. Empty means each arm against the first."""
    by: tuple[str, ...] = ()
    """The task columns whose values make slices."""
    race: bool = False

    @field_validator("by", mode="before")
    @classmethod
    def _one_or_several(cls, columns: object) -> object:
        return (columns,) if isinstance(columns, str) else columns


class Prices(Frozen):
    """Per million tokens. Cached input costs the same as other input unless it is priced."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)

    def cost(self, input_tokens: float, cached: float, output: float, written: float = 0) -> float:
        """`cached` and `written` are the parts of the input that the cache gave and took."""
        return (
            (input_tokens - cached - written) * self.input
            + cached * (self.input if self.cached is None else self.cached)
            + written * (self.input if self.cache_write is None else self.cache_write)
            + output * self.output
        ) / 1e6


class Preparation(Frozen):
    """What it took to make a condition's bundles, once for all its tasks."""

    tokens: int = Field(0, ge=0)
    cost: float = Field(0.0, ge=0)


class Arm(Frozen):
    name: str
    role: ArmRole = "arm"
    copy_of: str | None = None
    """For a calibration arm, the arm that it repeats."""
    against: str | None = None
    """The arm that it is compared with by default, if not the first."""
    preparation: Preparation = Preparation()


class Design(Frozen):
    arms: tuple[Arm, ...]
    """The first is the baseline."""
    control: str | None = None
    """The positive control: a condition that is known to help."""
    decision: Decision = Decision()
    repeats: int = 1
    seed: int = 0
    checks: tuple[Check, ...] = ()
    rule: Rule = LATEST_RULE
    judged: bool = False
    """The cells' `score` is a judge's."""
    judge_trusted: bool = False
    """Without people's labels, the judge's scores count at face value."""

    @property
    def rests_on_judge(self) -> bool:
        """Whether a judge gave the scores, or could set them to 0."""
        return self.judged or any(it.must_pass and it.grader == JUDGE for it in self.checks)

    @property
    def needs_labels(self) -> bool:
        """Whether the scores support no claim at face value."""
        return self.rests_on_judge and not self.judge_trusted

    @property
    def unchecked_checks(self) -> tuple[str, ...]:
        """The checks that an untrusted judge scored. People label only the score."""
        return tuple(it.name for it in self.checks if it.grader == JUDGE and not self.judge_trusted)

    @model_validator(mode="before")
    @classmethod
    def _first_rule_unless_stored(cls, fields: Any, info: ValidationInfo) -> Any:
        """A wave keeps the rule that it was frozen with, and the first had no number."""
        return {"rule": 1, **fields} if info.mode == "json" else fields


class Treatment(Frozen):
    """Whatever besides its bundle sets a condition apart: how an attempt is driven."""

    driver: str = "single"
    settings: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies defaults)
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """For templates and pipelines. `{"column": NAME}` stands for each task's own value."""

    @property
    def label(self) -> str:
        unset = set() if self.params else {"params"}
        return "" if self == Treatment() else self.model_dump_json(exclude=unset)

    def params_for(self, task: Task) -> dict[str, JsonValue]:
        return {
            name: task.columns.get(column, "") if (column := column_in(value)) else value
            for name, value in self.params.items()
        }


def column_in(value: JsonValue) -> str | None:
    """Return the column that a parameter's value stands for."""
    named = value.get("column") if isinstance(value, dict) and len(value) == 1 else None
    return named if isinstance(named, str) else None
