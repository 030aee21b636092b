"""A reader as the experiment file names it.

Each module in `ctxlab.readers.schemes` serves one scheme, and its `Spec` subclasses `ReaderSpec`.
"""

import json
import math
import re
from pathlib import Path
from types import NoneType
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator

from ctxlab import plugins
from ctxlab.bundles.tokens import ESTIMATE, TokenCounter
from ctxlab.errors import InputError
from ctxlab.experiment.condition import Treatment
from ctxlab.experiment.design import Prices
from ctxlab.experiment.task import Task
from ctxlab.readers.driver import driver_for
from ctxlab.readers.reader import Reader
from ctxlab.records import Frozen

MAX_TOKENS = 512


class ReaderSpec(Frozen):
    use: str
    url: str | None = None
    key_env: str | None = Field(None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    options: dict[str, JsonValue] = Field(default_factory=dict)
    digest: str | None = None
    prices: Prices | None = None
    timeout: float = Field(300, gt=0)
    """Seconds for one request."""
    retries: int = Field(3, ge=0, le=20)

    @property
    def model(self) -> str:
        return self.use.partition(":")[2]

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        return url and plain_address(url)

    @field_validator("options")
    @classmethod
    def _typed(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        """The file's scalars are text, but a server wants numbers and booleans."""
        typed = {k: v if k.startswith("stop") else _decoded(v) for k, v in options.items()}
        for key in ("max_tokens", "num_predict", "num_ctx"):
            if key in typed and not (type(size := typed[key]) is int and size > 0):
                raise ValueError(f'"{key}" must be a whole number above 0, not {size}')
        if type(typed.get("seed")) not in (int, NoneType):
            raise ValueError(f'"seed" must be a whole number, not {typed["seed"]}')
        if type(typed.get("temperature")) not in (int, float, NoneType):
            raise ValueError(f'"temperature" must be a number, not {typed["temperature"]}')
        return typed

    def frozen(self, folder: Path, seed: int, prompt_tokens: int) -> Self:
        """With decoding made explicit. `prompt_tokens` bounds the longest prompt of any arm."""
        defaults = {"temperature": 0, "max_tokens": self.max_tokens, "seed": seed}
        return self.model_copy(update={"options": defaults | self.options})

    @property
    def max_tokens(self) -> int:
        limit = self.options.get("max_tokens", MAX_TOKENS)
        assert isinstance(limit, int)
        return limit

    def check(self, treatment: Treatment) -> None:
        """Raises InputError for a condition that this kind of reader cannot run."""
        driver_for(treatment)

    def room(self, task: Task, treatment: Treatment) -> int:
        return driver_for(treatment).room(task, treatment, self.max_tokens)

    def copies(self, task: Task, treatment: Treatment) -> int:
        """How many times the bundle may stand in one prompt."""
        copies = getattr(driver_for(treatment), "copies", None)
        return copies(task, treatment) if copies else 1

    def counter(self, folder: Path) -> TokenCounter:
        return ESTIMATE

    def warm_up(self) -> None:
        """Slow preparation that may overlap other start-up work. The gates do not rely on it."""

    def open(self, concurrency: int) -> Reader:
        raise NotImplementedError


def spec_type(use: str) -> type[ReaderSpec]:
    scheme, colon, model = use.partition(":")
    if not colon or not model.strip():
        raise InputError(f'"{use}" is not SCHEME:MODEL. Write it like "ollama:llama3.2".')
    found: type[ReaderSpec] = plugins.load("ctxlab.readers.schemes", scheme, "kind of reader").Spec
    return found


def plain_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must be an address such as http://localhost:11434")
    if parts.username or parts.password or parts.query:
        raise ValueError('it is stored with the results, so keep secrets out of it: use "key_env"')
    return url.rstrip("/")


def _decoded(value: Any) -> JsonValue:
    if isinstance(value, dict):
        return {key: _decoded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    if not isinstance(value, str):
        return value  # type: ignore[no-any-return]
    try:
        scalar = json.loads(re.sub(r"^(-?)\.", r"\g<1>0.", value.lower()))  # YAML allows .7
    except (ValueError, RecursionError):
        return value
    finite = isinstance(scalar, float) and math.isfinite(scalar)
    return scalar if finite or isinstance(scalar, int) else value
