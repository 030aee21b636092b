"""A model from Hugging Face or a folder: finds its files, and imports it into Ollama once."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import huggingface_hub as hub  # it loads each part on first use
from filelock import FileLock

from ctxlab.errors import InputError, RefusedError
from ctxlab.progress import say
from ctxlab.records import sha256
from ctxlab.servers import daemon
from ctxlab.servers.loopback import ask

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
IMPORT_VERSION = 2  # raise it when the same files would import differently


def ensure_model(source: str, url: str) -> str:
    """Return the model's name on the server at `url`, importing and verifying it if need be."""
    name = model_name(source)
    if name not in _models(url):
        with daemon.in_use(), FileLock(daemon.folder("imports") / "import.lock"):
            present = _models(url)
            if name not in present:
                from ctxlab.servers.model_import import import_model  # slow, and needed once

                family = name.partition(":")[0] + ":"
                outdated = [other for other in present if other.startswith(family)]
                import_model(source, model_files(source), url, name, outdated)
    return name


def model_name(source: str) -> str:
    """A name for the source, with a tag that changes whenever a folder's files do."""
    stats = {n: path.stat() for n, path in model_files(source).items()} if is_folder(source) else {}
    files = [(n, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in stats.items()]
    words = re.findall(r"[a-z0-9]+", Path(source).name.lower()[:50])
    return f"{'-'.join([*words, _hash(source)])}:{_hash([IMPORT_VERSION, *files])}"


def _hash(value: object) -> str:
    return sha256(json.dumps(value))[:8]


def _models(url: str) -> list[str]:
    reply = ask(f"{url}/api/tags", timeout=60)
    if reply is None:
        raise RefusedError(
            f"The embedded Ollama at {url} does not answer. "
            "Run `ctxlab stop`, then run the command again."
        )
    return [model["name"] for model in json.loads(reply)["models"] or []]


def is_folder(source: str) -> bool:
    return Path(source).is_absolute()


def model_files(source: str) -> dict[str, Path]:
    """Each needed file by its name, downloaded unless it is cached."""
    if not is_folder(source):
        with _hub(source):
            names = _needed(source, hub.HfApi().list_repo_files(source))
            say(f"Downloading {source} from Hugging Face (once)")
            folder = Path(hub.snapshot_download(source, allow_patterns=names))
    elif (folder := Path(source)).is_dir():
        names = _needed(source, (path.name for path in folder.iterdir() if path.is_file()))
    else:
        raise InputError(f"local:{source}: there is no such folder. Correct the reader's path.")
    return {name: folder / name for name in names}


def tokenizer_file(source: str) -> Path | None:
    """The model's tokenizer.json, or None if it has none.

    An unreachable hub is an error, not None: token counts must not depend on the network.
    """
    if is_folder(source):
        path = Path(source) / "tokenizer.json"
        return path if path.is_file() else None
    # A copy of our own spares every later command the import of the hub's client.
    kept = daemon.folder("tokenizers") / f"{sha256(source)[:16]}.json"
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
