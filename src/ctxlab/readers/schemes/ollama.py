"""`ollama:MODEL`: the user's own Ollama server."""

import os
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import JsonValue, field_validator

from ctxlab.errors import InputError, suggest
from ctxlab.readers.chat import ChatReader
from ctxlab.readers.ollama_backend import TOP_LEVEL, OllamaBackend
from ctxlab.readers.reader import Reader
from ctxlab.readers.spec import ReaderSpec, plain_address

SMALLEST_WINDOW = 2048
_OURS = {"max_tokens", "num_predict", "num_ctx", "temperature", "seed", "min_p", *TOP_LEVEL}


class Spec(ReaderSpec):
    @field_validator("options")
    @classmethod
    def _known(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        """Ollama ignores a misspelt option without a word."""
        if others := [key for key in options if key not in _OURS]:
            from ollama import Options

            known = sorted({*_OURS, *Options.model_fields})
            if unknown := [key for key in others if key not in known]:
                raise ValueError(f'unknown option "{unknown[0]}". {suggest(unknown[0], known)}')
        if isinstance(options.get("stop"), str):
            options["stop"] = [options["stop"]]
        return {"max_tokens" if k == "num_predict" else k: v for k, v in options.items()}

    def frozen(self, folder: Path, seed: int, prompt_tokens: int) -> Self:
        spec = super().frozen(folder, seed, prompt_tokens)
        # A power of two rarely changes when a context is edited, which keeps calls reusable.
        num_ctx = max(SMALLEST_WINDOW, 1 << (prompt_tokens + spec.max_tokens - 1).bit_length())
        return spec.with_defaults(num_ctx=num_ctx)

    def open(self, concurrency: int) -> Reader:
        located = self.model_copy(update={"url": self.url or _ollama_host()})
        return ChatReader(self, OllamaBackend(located), concurrency)


def _ollama_host() -> str:
    """$OLLAMA_HOST, read as Ollama's own tools read it."""
    host = os.environ.get("OLLAMA_HOST", "").strip()
    try:
        if "://" in host:
            return plain_address(host)
        parts = urlsplit(f"http://{host}")
        name = "127.0.0.1" if parts.hostname in (None, "0.0.0.0") else parts.hostname or ""
        name = f"[{name}]" if ":" in name else name
        return plain_address(f"http://{name}:{parts.port or 11434}{parts.path}")
    except ValueError as error:
        raise InputError(f"$OLLAMA_HOST is not usable: {error}.") from None
