"""A model from Hugging Face or from disk: finds its files, and imports it into Ollama once."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import huggingface_hub as hub  # it loads each part on first use
from filelock import FileLock

from ctxlab.errors import CtxlabError, InputError, RefusedError
from ctxlab.progress import say
from ctxlab.records import sha256
from ctxlab.servers import daemon
from ctxlab.servers.loopback import ask
from ctxlab.servers.model_formats import (
    GGUF,
    check_architecture,
    check_gguf,
    choose_gguf,
    gguf_files,
)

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
                version = _get(url, "version")["version"]
                import_model(source, model_files(source, version), url, name, outdated)
    return name


def model_name(source: str) -> str:
    """A name for the source, with a tag that changes whenever its files on disk do."""
    stats = (
        {n: path.stat() for n, path in model_files(source).items()} if is_on_disk(source) else {}
    )
    files = [(n, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in stats.items()]
    words = re.findall(r"[a-z0-9]+", Path(source).name.lower()[:50])
    return f"{'-'.join([*words, _hash(source)])}:{_hash([IMPORT_VERSION, *files])}"


def _hash(value: object) -> str:
    return sha256(json.dumps(value))[:8]


def _models(url: str) -> list[str]:
    return [model["name"] for model in _get(url, "tags")["models"] or []]


def _get(url: str, route: str) -> Any:
    reply = ask(f"{url}/api/{route}", timeout=60)
    if reply is None:
        raise RefusedError(
            f"The embedded Ollama at {url} does not answer. "
            "Run `ctxlab stop`, then run the command again."
        )
    return json.loads(reply)


def is_on_disk(source: str) -> bool:
    return Path(source).is_absolute()


def model_files(source: str, version: str = "") -> dict[str, Path]:
    """Each needed file by its name, downloaded unless it is cached. A GGUF file's is `GGUF`.

    With Ollama's `version`, a model that it cannot convert is refused before its weights come.
    """
    if not is_on_disk(source):
        return _downloaded(source, version)
    if (path := Path(source)).is_file():
        files = {GGUF: path}
    elif path.is_dir():
        names = _needed(source, [each.name for each in path.iterdir() if each.is_file()])
        files = {key: path / name for key, name in names.items()}
    else:
        raise InputError(f"local:{source}: there is no such folder or file. Correct the path.")
    if GGUF in files:
        check_gguf(files[GGUF])
    elif version:
        check_architecture(source, files["config.json"], version)
    return files


def _downloaded(source: str, version: str) -> dict[str, Path]:
    repository, _, wanted = source.partition(":")
    with _hub(repository):
        names = _needed(source, hub.HfApi().list_repo_files(repository), wanted)
        if GGUF in names:
            say(f"Downloading {names[GGUF]} of {repository} from Hugging Face (once)")
            return {key: Path(hub.hf_hub_download(repository, n)) for key, n in names.items()}
        if version:
            check_architecture(source, Path(hub.hf_hub_download(source, "config.json")), version)
        say(f"Downloading {source} from Hugging Face (once)")
        folder = Path(hub.snapshot_download(source, allow_patterns=list(names)))
    return {name: folder / name for name in names}


def tokenizer_file(source: str) -> Path | None:
    """The model's tokenizer.json, or None if it has none.

    An unreachable hub is an error, not None: token counts must not depend on the network.
    """
    if is_on_disk(source):
        path = Path(source) / "tokenizer.json"
        return path if path.is_file() else None
    # A copy of our own spares every later command the import of the hub's client.
    source = source.partition(":")[0]
    kept = daemon.folder("tokenizers") / f"{sha256(source)[:16]}.json"
    if (absent := kept.with_suffix(".absent")).exists():
        return None
    if not kept.is_file():
        with _hub(source):
            found = hub.try_to_load_from_cache(source, "tokenizer.json")
            try:
                if not isinstance(found, str):
                    found = hub.hf_hub_download(source, "tokenizer.json")
            except hub.errors.RemoteEntryNotFoundError:
                absent.touch()
                return None
        draft = kept.with_name(os.urandom(8).hex())
        draft.write_bytes(Path(found).read_bytes())
        draft.replace(kept)
    return kept


def _needed(source: str, names: list[str], wanted: str = "") -> dict[str, str]:
    """Safetensors come before GGUF files, unless `wanted` names one of those."""
    patterns = REQUIRED + OPTIONAL
    needed = sorted(n for n in names if "/" not in n and any(fnmatchcase(n, p) for p in patterns))
    lacking = [p for p in REQUIRED if not any(fnmatchcase(name, p) for name in needed)]
    if (wanted or lacking) and (models := gguf_files(names)):
        tokenizer = {name: name for name in needed if name == "tokenizer.json"}
        return {GGUF: choose_gguf(source, models, wanted), **tokenizer}
    if wanted:
        raise InputError(f'local:{source} has no GGUF file to choose. Remove ":{wanted}".')
    if lacking:
        raise InputError(
            f"local:{source} has no {lacking[0]}. A local reader needs a chat model as a GGUF "
            "file, or as safetensors with config.json and tokenizer.json. Choose another, or "
            "load this one into your own Ollama and name it as ollama:MODEL."
        )
    return {name: name for name in needed}


@contextmanager
def _hub(source: str) -> Iterator[None]:
    """Turn the hub client's failures into one message."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        yield
    except CtxlabError:
        raise
    except hub.errors.HFValidationError as error:
        raise InputError(
            f"local:{source} is neither a path nor a Hugging Face repository. "
            "Write it as local:OWNER/NAME, local:./FOLDER or local:./FILE.gguf."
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
