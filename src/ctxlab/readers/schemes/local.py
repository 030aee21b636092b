"""`local:HF_REPO_OR_PATH`: a model on the embedded Ollama server."""

import asyncio
from pathlib import Path
from typing import Self

from pydantic import field_validator

from ctxlab.bundles.tokens import ESTIMATE, TokenCounter, from_tokenizer
from ctxlab.errors import InputError
from ctxlab.files.text import expanded
from ctxlab.readers.chat import ChatReader
from ctxlab.readers.ollama_backend import OllamaBackend
from ctxlab.readers.reader import Reader
from ctxlab.readers.schemes import ollama
from ctxlab.servers import local_model, ollama_server
from ctxlab.servers.model_formats import check_gguf


class Spec(ollama.Spec):
    @field_validator("url")
    @classmethod
    def _no_address(cls, url: str | None) -> None:
        if url:
            raise ValueError('a "local:" reader brings its own server. Use "ollama:" for yours')

    def frozen(self, folder: Path, seed: int, prompt_tokens: int) -> Self:
        spec = super().frozen(folder, seed, prompt_tokens)
        return spec.model_copy(update={"use": f"local:{self._source(folder)}"})

    def counter(self, folder: Path) -> TokenCounter:
        source = self._source(folder)
        tokenizer = local_model.tokenizer_file(source)
        return from_tokenizer(Path(source).name, tokenizer) if tokenizer else ESTIMATE

    def warm_up(self) -> None:
        _serve(self.model)

    def open(self, concurrency: int) -> Reader:
        """The server takes one request at a time: more would only time its queue."""
        return ChatReader(self, _EmbeddedBackend(self), concurrency=1)

    def _source(self, folder: Path) -> str:
        path = folder / expanded(self.model)
        if path.is_file():
            check_gguf(path)
        if path.exists():
            return str(path.resolve())
        is_file = self.model.lower().endswith(".gguf") and ":" not in self.model
        if is_file or self.model.startswith((".", "/", "~")):
            raise InputError(
                f"there is no {'file' if is_file else 'folder'} {path}. Name a folder, a GGUF "
                "file, or a Hugging Face model as OWNER/NAME or OWNER/NAME:FILE.gguf."
            )
        return self.model


class _EmbeddedBackend(OllamaBackend):
    async def locate(self) -> tuple[str, str]:
        return await asyncio.to_thread(_serve, self._spec.model)


def _serve(source: str) -> tuple[str, str]:
    url = ollama_server.ensure()
    return url, local_model.ensure_model(source, url)
