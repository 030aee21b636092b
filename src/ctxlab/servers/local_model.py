"""Imports a model from Hugging Face or a folder into the embedded Ollama, once."""

import hashlib
import json
import re
from pathlib import Path

from filelock import FileLock

from ctxlab.errors import RefusedError
from ctxlab.servers import daemon
from ctxlab.servers.loopback import ask
from ctxlab.servers.model_files import is_folder, model_files, tokenizer_file

__all__ = ["ensure_model", "tokenizer_file"]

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
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]


def _models(url: str) -> list[str]:
    reply = ask(f"{url}/api/tags", timeout=60)
    if reply is None:
        raise RefusedError(
            f"The embedded Ollama at {url} does not answer. "
            "Run `ctxlab stop`, then run the command again."
        )
    return [model["name"] for model in json.loads(reply)["models"] or []]
