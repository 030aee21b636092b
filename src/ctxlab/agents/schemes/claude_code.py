"""`claude-code:MODEL`: Claude Code, over the Messages protocol."""

from ctxlab.agents.reader import AgentScheme
from ctxlab.agents.spec import DUMMY_KEY, Launch
from ctxlab.sandbox.bubblewrap import HOME, TAP_URL

_QUIET = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"),
    *("DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"),
)


class Spec(AgentScheme):
    PROGRAM, PACKAGE, CONTEXT_FILE = "claude", "@anthropic-ai/claude-code", "CLAUDE.md"
    VENDOR = ("https://api.anthropic.com", "ANTHROPIC_API_KEY")

    @property
    def asked_model(self) -> str:
        """The suffix that asks for a long window travels as a header."""
        return self.model.removesuffix("[1m]")

    def launch(self, system: str, version: str) -> Launch:
        arguments = ["--print", "--dangerously-skip-permissions"]
        arguments += ["--disallowedTools=WebSearch,WebFetch"]
        arguments += [f"--model={self.model}"] * bool(self.model)
        arguments += [f"--append-system-prompt-file={HOME}/.system"] * bool(system)
        env = {"ANTHROPIC_BASE_URL": TAP_URL, "ANTHROPIC_API_KEY": DUMMY_KEY}
        return Launch(tuple(arguments), env | dict.fromkeys(_QUIET, "1"), {".system": system})
