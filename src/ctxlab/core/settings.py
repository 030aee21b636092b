"""What holds for every cell of an experiment."""

from pydantic import Field, JsonValue

from ctxlab.delivery.prompt import Message, Placement
from ctxlab.records import Frozen


class Caps(Frozen):
    """What one `run` or `rerun` may spend."""

    tokens: int | None = Field(None, gt=0)
    cost: float | None = Field(None, gt=0)


class SharedKeys(Frozen):
    """The keys that go from the file into the plan unchanged."""

    name: str = ""
    instructions: str = ""
    placement: Placement = "system"
    envelope: bool = False
    rubric: str = ""
    concurrency: int = Field(4, ge=1, le=1024)
    caps: Caps = Caps()


class Settings(SharedKeys):
    messages: tuple[Message, ...] = ()
    """Templates, which are sent in place of the frame."""
    tools: tuple[dict[str, JsonValue], ...] = ()
