"""Importing a user's module as it is now, without it meeting any other module of its name."""

import ast
import builtins
import importlib
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ctxlab.errors import InputError
from ctxlab.records import sha256

_LOCK = threading.RLock()
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef


def import_fresh(name: str, folder: Path) -> tuple[ModuleType, str]:
    """The module, and a digest of its source and of the neighbours that it imports."""
    finder = _Beside(folder.resolve(), name.partition(".")[0])
    try:
        with _LOCK, _looking(finder):
            module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        raise _failure(error, name, finder.folder) from None
    files = {*finder.files, getattr(module, "__file__", None) or ""}
    files |= imported_later(finder.files, finder.folder)
    digests = sorted(sha256(Path(file).read_bytes()) for file in files if file)
    return module, sha256("".join(digests))[:16]


def imported_later(files: Iterable[str], folder: Path) -> set[str]:
    """Return the neighbours that functions import when they run, without running them."""
    found: set[Path] = set()
    waiting = [(Path(file), False) for file in files]
    while waiting:
        file, whole = waiting.pop()
        for path in _imports(file, folder, whole=whole) - found:
            found.add(path)
            waiting.append((path, True))
    return set(map(str, found))


def _imports(file: Path, folder: Path, *, whole: bool) -> set[Path]:
    """Return the files in the folder that a file's functions import, or that all of it does."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return set()  # importing it will say so
    scopes = [tree] if whole else [n for n in ast.walk(tree) if isinstance(n, _FUNCTIONS)]
    paths = set()
    for node in (node for scope in scopes for node in ast.walk(scope)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                path = file.parents[min(level, len(file.parents)) - 1] if level else folder
                for part in f"{module}.{alias.name}".strip(".").split("."):
                    path /= part
                    paths |= {path.with_suffix(".py"), path / "__init__.py"}
    return {path for path in paths if path.is_file()}


class _Uncached(SourceFileLoader):
    """Loads a module from its source, and has its import statements go through `importer`."""

    importer: Callable[..., ModuleType]

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.importer}
        super().exec_module(module)

    def get_code(self, fullname: str) -> CodeType:
        """A .pyc file misses an edit that keeps the size and comes within the same second."""
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _Beside:
    """Finds modules in the experiment's folder before anywhere else."""

    def __init__(self, folder: Path, root: str) -> None:
        self.folder = folder
        self.root = root
        self.roots: set[str] = set()
        self.files: list[str] = []
        self.modules: dict[str, ModuleType] = {}
        self.imported: dict[tuple[Any, ...], ModuleType] = {}

    def import_(
        self,
        name: str,
        globals: dict[str, Any] | None = None,
        locals: dict[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Do as `__import__`, so that a function finds the neighbours as its module did."""
        key = name, (globals or {}).get("__package__"), tuple(fromlist or ()), level
        if key not in self.imported:
            with _LOCK, nullcontext() if self in sys.meta_path else _looking(self):
                self.imported[key] = __import__(name, globals, locals, fromlist or (), level)
        return self.imported[key]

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
            spec.loader = loader = _Uncached(name, spec.origin)
            loader.importer = self.import_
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
    displaced = _take(finder.roots | {finder.root} if finder.find_spec(finder.root) else set())
    sys.modules.update(finder.modules)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        finder.modules = _take(finder.roots)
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
