"""`{always_on: FILE}`: in the prompt of every request, which is what a plain condition does."""

from ctxlab.core.design import Treatment
from ctxlab.experiment.condition import Sources
from ctxlab.experiment.conditions._agent import AgentCondition, Inner


class Spec(AgentCondition):
    STRATEGY = "always_on"
    always_on: Inner

    def treatment(self, sources: Sources) -> Treatment:
        return Treatment()
