"""Importing a user's module as it is now, without it meeting any other module of its name."""

import importlib
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from ctxlab.errors import InputError
from ctxlab.records import sha256

_LOCK = threading.RLock()


def import_fresh(name: str, folder: Path) -> tuple[ModuleType, str]:
    """The module, and a digest of its source and of the neighbours that it imports."""
    finder = _Beside(folder.resolve(), name.partition(".")[0])
    try:
        with _LOCK, _looking(finder):
            module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise _failure(error, name, finder.folder) from None
    files = {*finder.files, getattr(module, "__file__", None) or ""}
    digests = sorted(sha256(Path(file).read_bytes()) for file in files if file)
    return module, sha256("".join(digests))[:16]


class _Uncached(SourceFileLoader):
    """A .pyc file misses an edit that keeps the size and comes within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _Beside:
    """Finds modules in the experiment's folder before anywhere else."""

    def __init__(self, folder: Path, root: str) -> None:
        self.folder = folder
        self.root = root
        self.roots: set[str] = set()
        self.files: list[str] = []

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None and name.partition(".")[0] not in self.roots:
            return None
        if name != self.root and name in sys.stdlib_module_names:
            return None
        spec = PathFinder.find_spec(name, path or [str(self.folder)])
        if spec is None:
            return None
        # As in Python itself, a folder with no __init__.py yields to an installed package.
        if path is None and spec.origin is None and not self.holds_code(name):
            return None
        self.roots.add(name.partition(".")[0])
        if spec.submodule_search_locations:  # else a bare folder is looked up anew on sys.path
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        if spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Uncached(name, spec.origin)
            self.files.append(spec.origin)
        return spec

    def holds_code(self, name: str) -> bool:
        if name == self.root:
            return any((self.folder / name).rglob("*.py"))
        installed = PathFinder.find_spec(name)
        return installed is None or installed.origin is None


@contextmanager
def _looking(finder: _Beside) -> Iterator[None]:
    """Afterwards `sys.modules` holds none of the folder's modules, and all that they displaced."""
    importlib.invalidate_caches()
    displaced = _take({finder.root}) if finder.find_spec(finder.root) else {}
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        _take(finder.roots)
        sys.modules.update(displaced)


def _take(roots: set[str]) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in roots]
    return {name: sys.modules.pop(name) for name in names}


def _failure(error: BaseException, name: str, folder: Path) -> InputError:
    if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
        file = folder / f"{name.replace('.', '/')}.py"
        return InputError(f'the grader module "{name}" was not found. Create {file} or install it.')
    if isinstance(error, SyntaxError):
        return InputError(f"{error.filename} line {error.lineno}: {error.msg}. Correct it.")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.name == "<module>"]
    place = f"{own[0].filename} line {own[0].lineno}" if own else f'module "{name}"'
    return InputError(
        f"{place}: importing the grader raised {type(error).__name__}: {error}. Correct it."
    )
