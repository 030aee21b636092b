"""The keys of an experiment that go into its plan unchanged."""

from pydantic import Field

from ctxlab.delivery.prompt import Placement
from ctxlab.records import Frozen


class Caps(Frozen):
    """What one `run` or `rerun` may spend."""

    tokens: int | None = Field(None, gt=0)
    cost: float | None = Field(None, gt=0)


class Settings(Frozen):
    name: str = ""
    instructions: str = ""
    placement: Placement = "system"
    envelope: bool = False
    rubric: str = ""
    concurrency: int = Field(4, ge=1, le=1024)
    caps: Caps = Caps()
