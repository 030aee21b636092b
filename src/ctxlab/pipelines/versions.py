"""What a function's replies depend on, so that `--reuse` never serves a stale one."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ctxlab.grading.user_module import imported_later
from ctxlab.records import sha256

LARGEST_HASHED = 16 << 20
MOST_LATER_FILES = 50
_RECORDS = "*.dist-info/RECORD"


class Version:
    """The files read and the models seen by the end of the gates, and the installed packages."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._digest_of = folder, cache(_digest)
        self._files: set[str] = set()
        self._models: set[str] = set()
        self._frozen = ""

    def code_in(self, files: Iterable[str]) -> str:
        """Return a digest of the modules among these files, and of those that they may import."""
        modules = {file for file in files if file.endswith(".py")}
        modules |= imported_later(modules, self._folder)
        return sha256("".join(sorted(map(_digest, modules))))[:16]

    def add(self, files: Iterable[str], models: Iterable[str] = ()) -> None:
        if not self._frozen:
            self._files.update(files)
            self._models.update(models)

    def freeze(self) -> str:
        if not self._frozen:
            # A package that is installed anew keeps its version, but not its list of hashes.
            packages = (str(each) for path in sys.path for each in Path(path).glob(_RECORDS))
            parts = *map(self._digest_of, {*self._files, *packages}), *self._models
            self._frozen = sha256("\n".join(sorted(parts)))[:16]
        return self._frozen

    def later_files(self, files: Iterable[str]) -> dict[str, Any]:
        """Return the facts of a reply that may depend on files first read after the gates."""
        later = set(files) - self._files
        if len(later) > MOST_LATER_FILES:
            return {"reusable": False}
        return {"files": {file: self._digest_of(file) for file in sorted(later)}} if later else {}

    def is_fresh(self, facts: Mapping[str, Any]) -> bool:
        same = (self._digest_of(file) == was for file, was in facts.get("files", {}).items())
        return facts.get("reusable", True) and all(same)


def _digest(file: str) -> str:
    path = Path(file)
    try:
        if path.is_dir():
            names = sorted(each.name for each in path.iterdir() if each.name != "__pycache__")
            return sha256(repr(names))[:16]
        found = path.stat()
        if not path.is_file():  # a pipe or a device would never end
            return path.name
        if found.st_size > LARGEST_HASHED:
            return f"{path.name} {found.st_size} {found.st_mtime_ns}"
        return sha256(path.name.encode(errors="replace") + path.read_bytes())[:16]
    except OSError:
        return "gone"
