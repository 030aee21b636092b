"""Removes or replaces one bundle's items. The others keep their bytes and their places."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import cached_property

from ctxlab.bundles.bundle import Bundle, Part
from ctxlab.bundles.filler import same_shape
from ctxlab.bundles.sections import split


@dataclass(frozen=True)
class BundleEditor:
    parent: Bundle
    rules: bool = False
    """Whether plain text is cut at every rule, and not only at headings."""

    @cached_property
    def is_plain(self) -> bool:
        return not any(part.id for part in self.parent.parts)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """Plain text is read as Markdown. With one section or none, its rules are the items."""
        if not self.is_plain:
            return self.parent.parts
        parts = split(self.parent.render, rules=self.rules)
        return parts if len(parts) > 1 else split(self.parent.render, rules=True)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(part.id for part in self.parts if part.id)

    def keep(self, ids: Container[str]) -> Bundle:
        """Text between items that has no id, such as padding, always stays."""
        return self._joined(part for part in self.parts if part.id in ids or not part.id)

    def remove(self, item: str) -> Bundle:
        return self.keep(set(self.ids) - {item})

    def restore(self, item: str) -> Bundle:
        """Taken out and put back, which gives the parent's bytes and digest."""
        at = self._place(item)
        rest = [part for part in self.parts if part.id != item]
        return self._joined([*rest[:at], self.parts[at], *rest[at:]])

    def replace(self, item: str, text: str) -> Bundle:
        """The new text ends as the old one did, so that it stays apart from the next item."""
        old = self.parts[self._place(item)].text
        new = Part(id=item, text=text.rstrip() + old[len(old.rstrip()) :])
        return self._joined(new if part.id == item else part for part in self.parts)

    def fill(self, item: str, count: Callable[[str], int], seed: int) -> Bundle:
        return self.replace(item, same_shape(self.parts[self._place(item)].text, count, seed))

    def _place(self, item: str) -> int:
        return [part.id for part in self.parts].index(item)

    def _joined(self, parts: Iterable[Part]) -> Bundle:
        bundle = Bundle(
            parts=tuple(parts), compiler=self.parent.compiler, policy=self.parent.policy
        )
        return Bundle.of(bundle.render, bundle.compiler) if self.is_plain else bundle
