"""`{pad: CONDITION, lengths: […], depths: […]}`: another condition's bundles inside filler."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import Field, field_validator

from ctxlab.bundles.bundle import Bundle
from ctxlab.bundles.filler import Filler, Place, sentences, shuffled
from ctxlab.core.design import Arm, Treatment
from ctxlab.errors import InputError
from ctxlab.experiment.condition import Assignment, Assignments, ConditionSpec, Sources
from ctxlab.files.text import read_text

LONGEST = 2_000_000
MOST_TOKENS = 100_000_000
"""In the distinct bundles of one arm, all of which the plan holds in memory."""
TOLERANCE = 0.15
"""How far a padded bundle may be from the length that names it."""


class Spec(ConditionSpec):
    pad: str
    lengths: tuple[Annotated[int, Field(gt=0, le=LONGEST)], ...] = Field(min_length=1)
    depths: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field((0, 0.5, 1), min_length=1)
    filler: str | None = None

    @field_validator("lengths", "depths", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("lengths", "depths")
    @classmethod
    def _all_differ(cls, values: tuple[float, ...], info: Any) -> tuple[float, ...]:
        """Depths count as equal when they would give their conditions the same name."""
        noun = info.field_name.removesuffix("s")
        if len({f"{v * 100:g}" if noun == "depth" else v for v in values}) < len(values):
            raise ValueError(f"it repeats a {noun}. Name each once")
        return values

    def expand(self, name: str) -> Mapping[str, ConditionSpec]:
        places = (
            Place(sweep=name, unpadded=self.pad, length=length, depth=depth)
            for length in sorted(self.lengths)
            for depth in sorted(self.depths)
        )
        return {place.name: _Point(**dict(self), place=place) for place in places}


class _Point(Spec):
    place: Place

    def arm(self, name: str) -> Arm:
        return super().arm(name).model_copy(update={"against": self.pad})

    def treatment(self, sources: Sources) -> Treatment:
        return sources.treatment(self.pad)

    def build(self, sources: Sources) -> Assignments:
        plain, filler = sources.condition(self.pad), self._filler(sources)
        length, count = self.place.length, sources.counter.count
        distinct = len({given.bundle.digest for given in plain.values() if given.bundle})
        if distinct * length > MOST_TOKENS:
            raise InputError(
                f"{distinct:,} bundles of {length:,} tokens are more than a plan can hold. "
                "Use fewer tasks or shorter lengths."
            )

        @cache
        def padded(bundle: Bundle) -> Bundle:
            if (size := count(bundle.render)) >= length:
                raise InputError(
                    f'a bundle of "{self.pad}" already has {size:,} tokens, so it cannot be padded '
                    f'to {length:,}. Raise the smallest of the "lengths".'
                )
            longer = filler.around(bundle, length - size, self.place.depth)
            if abs((reached := count(longer.render)) - length) > TOLERANCE * length:
                raise InputError(
                    f"whole paragraphs of the filler make {reached:,} tokens, not {length:,}. "
                    "Use longer lengths, or a filler with shorter paragraphs."
                )
            return longer

        place = self.place.model_dump()
        return {
            task: Assignment(
                given.bundle and padded(given.bundle), given.refusal, {**given.facts, "pad": place}
            )
            for task, given in plain.items()
        }

    def _filler(self, sources: Sources) -> Filler:
        if (key := ("filler", self.filler)) not in sources.cache:
            passages = sentences(sources.seed)
            if self.filler is not None:
                text = read_text(path := sources.path(self.filler)).replace("\r\n", "\n")
                paragraphs = [part.strip() for part in re.split(r"\n\s*\n", text) if part.strip()]
                if not paragraphs:
                    raise InputError(f'{path} is empty. Fill it in, or remove "filler".')
                passages = shuffled(paragraphs, sources.seed)
            sources.cache[key] = Filler(passages, sources.counter.count)
        filler: Filler = sources.cache[key]
        return filler
