"""The files of a model, from Hugging Face or a folder: only those that an import reads."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path

import huggingface_hub as hub  # it loads each part on first use

from ctxlab.errors import InputError, RefusedError
from ctxlab.progress import say
from ctxlab.servers import daemon

WEIGHTS = "model*.safetensors"
REQUIRED = (WEIGHTS, "config.json", "tokenizer.json")
OPTIONAL = (
    "added_tokens.json",
    "chat_template.jinja",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.model",
    "tokenizer_config.json",
)


def is_folder(source: str) -> bool:
    return Path(source).is_absolute()


def model_files(source: str) -> dict[str, Path]:
    """Each needed file by its name, downloaded unless it is cached."""
    if not is_folder(source):
        return _download(source)
    folder = Path(source)
    if not folder.is_dir():
        raise InputError(f"local:{source}: there is no such folder. Correct the reader's path.")
    names = (path.name for path in folder.iterdir() if path.is_file())
    return {name: folder / name for name in _needed(source, names)}


def tokenizer_file(source: str) -> Path | None:
    """The model's tokenizer.json, or None if it has none.

    An unreachable hub is an error, not None: token counts must not depend on the network.
    """
    if is_folder(source):
        path = Path(source) / "tokenizer.json"
        return path if path.is_file() else None
    # A copy of our own spares every later command the import of the hub's client.
    kept = daemon.folder("tokenizers") / f"{sha256(source.encode()).hexdigest()[:16]}.json"
    if not kept.is_file():
        with _hub(source):
            found = hub.try_to_load_from_cache(source, "tokenizer.json")
            try:
                if not isinstance(found, str):
                    found = hub.hf_hub_download(source, "tokenizer.json")
            except hub.errors.RemoteEntryNotFoundError:
                return None
        draft = kept.with_name(os.urandom(8).hex())
        draft.write_bytes(Path(found).read_bytes())
        draft.replace(kept)
    return kept


def _needed(source: str, names: Iterable[str]) -> list[str]:
    patterns = REQUIRED + OPTIONAL
    needed = sorted(n for n in names if "/" not in n and any(fnmatchcase(n, p) for p in patterns))
    for pattern in REQUIRED:
        if not any(fnmatchcase(name, pattern) for name in needed):
            raise InputError(
                f"local:{source} has no {pattern}. A local reader needs a chat model with "
                "safetensors weights, config.json and tokenizer.json. Choose another, or load "
                "this one into your own Ollama and name it as ollama:MODEL."
            )
    return needed


def _download(source: str) -> dict[str, Path]:
    with _hub(source):
        names = _needed(source, hub.HfApi().list_repo_files(source))
        say(f"Downloading {source} from Hugging Face (once)")
        folder = Path(hub.snapshot_download(source, allow_patterns=names))
    return {name: folder / name for name in names}


@contextmanager
def _hub(source: str) -> Iterator[None]:
    """Turn the hub client's failures into one message."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        yield
    except InputError:
        raise
    except hub.errors.HFValidationError as error:
        raise InputError(
            f"local:{source} is neither a folder nor a Hugging Face repository. "
            "Write it as local:OWNER/NAME or local:./FOLDER."
        ) from error
    except Exception as error:  # the client lets its HTTP library's errors through
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        status = getattr(response, "status_code", None)
        if status in (401, 403, 404):
            raise RefusedError(
                f"Hugging Face has no model {source} that you may read (HTTP {status}). Check the "
                "name; if the model is private or gated, get access and run `hf auth login`."
            ) from error
        cause = str(error).partition("\n")[0]
        raise RefusedError(
            f"Could not download {source} from Hugging Face: {cause}\nCheck the network and the "
            "disk and run the command again, or name a copy on disk as local:./FOLDER."
        ) from error
