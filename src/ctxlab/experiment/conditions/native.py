"""`{native: FILE}`: written under the agent's own file name, for the agent to find."""

from ctxlab.experiment.conditions._agent import AgentCondition, Inner


class Spec(AgentCondition):
    STRATEGY = "native"
    native: Inner
