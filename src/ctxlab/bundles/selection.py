"""What a strategy decides: the items that go in with a reason for each, or a refusal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Reason = Literal[
    "missing_item",
    "no_legal_form",
    "ineligible",
    "blocked_dependency",
    "broken_group",
    "over_budget",
    "search_limit",
]


@dataclass(frozen=True)
class Selection:
    """Both map the number of an item to the reason."""

    chosen: Mapping[int, str]
    left_out: Mapping[int, str]


@dataclass(frozen=True)
class Refusal:
    reason: Reason
    blocking: tuple[str, ...]
    detail: str
    """The cause and the fix."""

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


def does_not_fit(cost: int, room: int) -> str:
    return f"does not fit: needs {cost} tokens, {max(room, 0)} left"


def quoted(ids: Sequence[str], most: int = 8) -> str:
    more = f" and {len(ids) - most} more" if len(ids) > most else ""
    return ", ".join(f'"{name}"' for name in ids[:most]) + more
