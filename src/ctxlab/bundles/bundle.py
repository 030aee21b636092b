"""A bundle: context text, frozen under its digest."""

import json
from functools import cached_property

from ctxlab.records import Frozen, sha256


class Part(Frozen):
    id: str
    text: str
    """Includes whatever separates it from the next part."""


class Bundle(Frozen):
    parts: tuple[Part, ...] = ()
    compiler: str = "verbatim"
    """The strategy that built it."""
    policy: str = "1"
    """The version of that strategy's rules."""

    @classmethod
    def of(cls, text: str, compiler: str = "verbatim") -> "Bundle":
        return cls(parts=(Part(id="", text=text),) if text else (), compiler=compiler)

    @cached_property
    def render(self) -> str:
        return "".join(part.text for part in self.parts)

    @cached_property
    def render_digest(self) -> str:
        return sha256(self.render)

    @cached_property
    def digest(self) -> str:
        """Covers item ids and content in order. Plain text has no ids: its digest is its own."""
        if not any(part.id for part in self.parts):
            return self.render_digest
        return sha256("\0items\0" + json.dumps([[part.id, part.text] for part in self.parts]))
