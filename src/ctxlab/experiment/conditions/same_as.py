"""`{same_as: CONDITION}`: a declared copy of another arm, which measures noise."""

from ctxlab.core.design import Arm, Treatment
from ctxlab.experiment.condition import Assignments, ConditionSpec, Sources


class Spec(ConditionSpec):
    same_as: str

    def arm(self, name: str) -> Arm:
        return Arm(name=name, role="calibration", copy_of=self.same_as)

    def treatment(self, sources: Sources) -> Treatment:
        return sources.treatment(self.same_as)

    def build(self, sources: Sources) -> Assignments:
        return sources.condition(self.same_as)
