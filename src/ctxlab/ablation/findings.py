"""What an ablation found. The field names are those of `report --json`."""

from typing import Literal

from ctxlab.ablation.suspects import Direction
from ctxlab.analysis.intervals import Interval
from ctxlab.analysis.results import Comparison
from ctxlab.analysis.verdict import Verdict
from ctxlab.records import Frozen

TOPIC = "ablation"
"""Of the note that holds the findings, on the parent wave."""

Rung = Literal["present", "mentioned", "consistent", "removal", "restoration"]


class Confirmation(Frozen):
    """With the item against without it, on fresh calls and over all the tasks that have it."""

    verdict: Verdict
    difference: float | None
    interval: Interval
    p: float
    restored: bool
    """Whether putting it back, in an arm of its own, earned the same verdict."""


class ItemFinding(Frozen):
    id: str
    text: str | None
    """None when it differs from task to task."""
    tokens: int
    rung: Rung
    direction: Direction | None
    """What the search saw, which is no verdict. None when it saw no effect."""
    helps: tuple[str, ...]
    harms: tuple[str, ...]
    """Both are the tasks on which the search saw that."""
    needs: tuple[str, ...]
    """Items that it works only together with."""
    stand_ins: tuple[str, ...]
    """Items that have the same effect without it."""
    confirmation: Confirmation | None
    kept: bool

    @property
    def confirmed(self) -> bool:
        return self.confirmation is not None and self.confirmation.verdict in ("helped", "harmed")


class Proposal(Frozen):
    file: str | None = None
    """Its name, beside the original. None unless the condition is a file."""
    tokens: int
    original_tokens: int
    comparison: Comparison


class Ablation(Frozen):
    condition: str
    reader: str
    tasks: int
    differing: int
    """Tasks that scored differently with and without the bundle."""
    unexplained: tuple[str, ...]
    """Tasks whose scores the search could not trace to items."""
    noisy: bool
    """Whether the same bytes ever got different scores in the search."""
    one_bundle: bool
    """Whether all tasks got the same bundle, which the items then spell out in order."""
    counted_by: str
    items: tuple[ItemFinding, ...]
    proposal: Proposal | None
