"""A pool: the items that a bundle may be built from, and the rules that bind them."""

from collections import Counter
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from ctxlab.records import Frozen

Need = Literal["mandatory", "required", "preferred", "optional"]
Role = Literal["instruction", "task", "state", "evidence", "support", "tool"]
Form = Literal["reference", "anchor", "compact", "full"]
Label = Literal["must", "should", "distractor", "harmful"]

ROLES: tuple[Role, ...] = get_args(Role)
FORMS: tuple[Form, ...] = get_args(Form)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or ()


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Tokens = Annotated[int, Field(ge=0, le=10**9)]


class Policy(Frozen):
    min_relevance: float = Field(0.1, ge=0, le=1)
    bundle_overhead: Tokens = 0
    item_overhead: Tokens = 0


class Item(Frozen):
    id: str = Field(min_length=1)
    text: str = ""
    file: str = ""
    """Read into `text` when the pool is loaded."""
    tokens: Tokens | None = None
    need: Need = "optional"
    role: Role = "evidence"
    relevance: float | None = Field(None, ge=0, le=1)
    covers: Names = ()
    depends_on: Names = ()
    group: str | None = None
    form_of: str | None = None
    form: Form = "full"
    min_form: Form | None = None
    default: bool = False
    scope: str | None = None
    stale: bool = False
    trusted: bool = True
    label: Label | None = None
    """The truth about the item. Of the strategies, only the oracle may read it."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.text.strip()) == bool(self.file):
            raise ValueError(f'item "{self.id}" needs "text" or "file". Give exactly one of them')
        return self

    @property
    def content(self) -> str:
        """The name that all forms of one content share."""
        return self.form_of or self.id

    @property
    def below_min_form(self) -> bool:
        return self.min_form is not None and FORMS.index(self.form) < FORMS.index(self.min_form)


class Pool(Frozen):
    scope: str | None = None
    require: Names = ()
    policy: Policy = Policy()
    items: tuple[Item, ...]

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        for name, count in Counter(item.id for item in self.items).items():
            if count > 1:
                raise ValueError(f'{count} items have the id "{name}". Give each its own')
        for name, count in Counter(item.content for item in self.items if item.default).items():
            if count > 1:
                raise ValueError(f'{count} forms of "{name}" are the default. Keep one')
        return self

    def fault(self, item: Item) -> str | None:
        """Why the item is not eligible, or None when it is."""
        if self.scope and item.scope and item.scope != self.scope:
            return f'out of scope ("{item.scope}", not "{self.scope}")'
        if item.stale:
            return "stale"
        if not item.trusted:
            return "untrusted"
        if item.below_min_form:
            return f"below its min_form ({item.form}, not {item.min_form})"
        return None
