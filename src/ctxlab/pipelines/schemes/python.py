"""`python:MODULE:FUNCTION`: the user's own function."""

import os
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from dotenv import dotenv_values
from pydantic import model_validator
from pydantic.json_schema import SkipJsonSchema

from ctxlab import functions
from ctxlab.errors import InputError
from ctxlab.pipelines.reader import PipelineReader
from ctxlab.pipelines.spec import PipelineSpec
from ctxlab.pipelines.workers import ProcessWorker, ThreadWorker, Worker
from ctxlab.quick_json import encode
from ctxlab.readers.reader import Reader


class Spec(PipelineSpec):
    RUNS_CODE = True

    folder: SkipJsonSchema[str] = "."

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.is_versioned and not all(part for name in self._names for part in name.split(".")):
            raise ValueError('write it as python:MODULE:FUNCTION, such as "python:app:answer"')
        if self.url and self.proof == "none":
            raise ValueError('"url" has its model calls proven, and `proof: none` not. Keep one')
        return self

    def frozen(self, folder: Path, seed: int, prompt_tokens: int) -> Self:
        module, folder = self._names[0], folder.resolve()
        root = module.partition(".")[0]
        if self.is_versioned and not (PathFinder.find_spec(root, [str(folder)]) or find_spec(root)):
            file = folder / f"{module.replace('.', '/')}.py"
            raise InputError(f'the module "{module}" was not found. Create {file} or install it.')
        return self.model_copy(update={"folder": str(folder)})

    @property
    def is_versioned(self) -> bool:
        return not self.model.startswith(functions.PREFIX)

    def most_workers(self, concurrency: int) -> int:
        """Threads share their environment, and so would share a tap."""
        return 1 if self.url and not self.is_versioned else concurrency

    def missing_keys(self) -> list[str]:
        """A stand-in would keep the function from loading its own key from a `.env` file."""
        folder, given = Path(self.folder), {name for name, value in os.environ.items() if value}
        for each in () if self.key_env else (folder, *folder.parents):
            with suppress(OSError, ValueError):
                given |= {name for name, value in dotenv_values(each / ".env").items() if value}
        return [name for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY") if name not in given]

    def new_worker(self) -> Worker:
        if self.is_versioned:
            return ProcessWorker(*self._names, Path(self.folder))
        return ThreadWorker(functions.registered(self.model))

    def request(self, arguments: dict[str, Any], taken: list[str], version: str) -> bytes:
        given = {name: arguments[name] for name in taken}
        return encode({"function": self.model, "version": version, "arguments": given})

    def open(self, concurrency: int) -> Reader:
        return PipelineReader(self, Path(self.folder), concurrency)

    @property
    def _names(self) -> tuple[str, str]:
        module, _, function = (part.strip() for part in self.model.partition(":"))
        return module.removesuffix(".py").removeprefix("./").replace("/", "."), function
