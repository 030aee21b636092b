"""`{placebo: CONDITION}`: unrelated text of the same size and shape as another condition's."""

from functools import cache

from ctxlab.bundles.bundle import Bundle
from ctxlab.bundles.filler import same_shape
from ctxlab.core.design import Treatment
from ctxlab.experiment.condition import Assignment, Assignments, ConditionSpec, Sources


class Spec(ConditionSpec):
    placebo: str
    check: bool = True

    def treatment(self, sources: Sources) -> Treatment:
        return Treatment(params=sources.treatment(self.placebo).params)

    def build(self, sources: Sources) -> Assignments:
        @cache
        def imitate(text: str) -> Assignment:
            filler = same_shape(text, sources.counter.count, sources.seed)
            return Assignment(Bundle.of(filler, compiler="placebo"))

        return {
            task: imitate(real.bundle.render) if real.bundle else real
            for task, real in sources.condition(self.placebo).items()
        }
