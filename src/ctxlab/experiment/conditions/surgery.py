"""`{surgery: OPERATION, of: CONDITION, item: ID}`: another condition, with one item changed."""

from functools import cache
from typing import Literal, Self

from pydantic import model_validator

from ctxlab.bundles.bundle import Bundle
from ctxlab.bundles.editing import BundleEditor
from ctxlab.core.design import Arm, Treatment
from ctxlab.errors import InputError, suggest
from ctxlab.experiment.condition import Assignment, Assignments, ConditionSpec, Sources
from ctxlab.experiment.conditions.strategy import Column, by_task


class Spec(ConditionSpec):
    surgery: Literal["remove", "restore", "filler", "falsehood"]
    of: str
    item: str | Column
    text: str | Column | None = None
    """What a falsehood says in the item's place."""

    @model_validator(mode="after")
    def _has_text_for_a_falsehood(self) -> Self:
        if self.surgery == "falsehood" and self.text is None:
            raise ValueError('a falsehood needs "text": what to say instead, or {column: NAME}')
        if self.surgery != "falsehood" and self.text is not None:
            raise ValueError('only a falsehood takes "text". Remove it')
        return self

    def arm(self, name: str) -> Arm:
        if self.surgery == "restore":
            return Arm(name=name, role="calibration", copy_of=self.of)
        return super().arm(name).model_copy(update={"against": self.of})

    def treatment(self, sources: Sources) -> Treatment:
        return sources.treatment(self.of)

    def build(self, sources: Sources) -> Assignments:
        """A bundle that lacks the item stays as it is, and the report warns of the equal bytes."""
        parents, cut = sources.condition(self.of), cache(BundleEditor)
        items, texts = by_task(self.item, sources), by_task(self.text or "", sources)
        known: dict[str, None] = {}

        @cache
        def edited(parent: Bundle, item: str, text: str) -> Assignment:
            editor = cut(parent, rules="/" in item)
            known.update(dict.fromkeys(editor.ids))
            found = item in editor.ids
            bundle = self._changed(editor, item, text, sources) if found else parent
            return Assignment(bundle, facts={"surgery": self.surgery, "item": item, "found": found})

        built = dict(parents)
        for task, parent in parents.items():
            if self.text is not None and items[task] and not texts[task].strip():
                raise InputError(f'the falsehood for task "{task}" is empty. Fill it in.')
            if parent.bundle:
                built[task] = edited(parent.bundle, items[task], texts[task])
        if not any(each.bundle and each.facts["found"] for each in built.values()):
            item = next(filter(None, items.values()), "")
            hint = suggest(item, known) if known else "It gives no task any context."
            raise InputError(f'no bundle of "{self.of}" has the item "{item}". {hint}')
        return built

    def _changed(self, editor: BundleEditor, item: str, text: str, sources: Sources) -> Bundle:
        match self.surgery:
            case "remove":
                return editor.remove(item)
            case "restore":
                return editor.restore(item)
            case "filler":
                return editor.fill(item, sources.counter.count, sources.seed)
            case "falsehood":
                return editor.replace(item, text)
