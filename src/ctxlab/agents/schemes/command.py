"""`command:PROGRAM ARGUMENTS`: any agent that can be pointed at another address."""

import shlex
from pathlib import Path
from typing import Self

from pydantic import field_validator

from ctxlab.agents.reader import AgentScheme
from ctxlab.agents.spec import DUMMY_KEY, AgentSpec, Launch
from ctxlab.errors import InputError
from ctxlab.sandbox.bubblewrap import HOME, TAP_URL


class Spec(AgentScheme):
    @field_validator("use")
    @classmethod
    def _splits(cls, use: str) -> str:
        if not shlex.split(use.partition(":")[2]):
            raise ValueError("it names no program")
        return use

    @property
    def asked_model(self) -> None:
        """The program chooses, and its first reply pins the choice."""

    def frozen(self, folder: Path, seed: int, prompt_tokens: int) -> Self:
        if self.url is None:
            raise InputError('a "command:" reader needs the "url" of its model\'s server. Add it.')
        return self.beside(folder)

    def beside(self, folder: Path) -> Self:
        """The program starts in the workspace, so files that it names get full paths and mounts."""
        program, *words = shlex.split(self.model)
        files = {word: str((folder / word).absolute()) for word in words if _is_file(folder, word)}
        update = {
            "use": f"command:{shlex.join([program, *(files.get(word, word) for word in words)])}",
            "program": self.program or program,
            "mounts": (*self.mounts, *files.values()),
        }
        return AgentSpec.frozen(self.model_copy(update=update), folder, 0, 0)

    def launch(self, system: str, version: str) -> Launch:
        env = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), DUMMY_KEY)
        env |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{TAP_URL}/v1")
        env |= {"ANTHROPIC_BASE_URL": TAP_URL, "CTXLAB_SYSTEM": f"{HOME}/.system"}
        if not system:
            env["CTXLAB_SYSTEM"] = "/dev/null"
        return Launch(tuple(shlex.split(self.model)[1:]), env, {".system": system})


def _is_file(folder: Path, word: str) -> bool:
    try:
        return (folder / word).is_file() and not word.startswith(HOME)
    except OSError:  # such as a script given in place, which is too long for a name
        return False
