"""`{selective: FILE}`: split into a wiki in the workspace, with a hint in the prompt."""

from ctxlab.experiment.conditions._agent import AgentCondition, Inner


class Spec(AgentCondition):
    STRATEGY = "selective"
    selective: Inner
