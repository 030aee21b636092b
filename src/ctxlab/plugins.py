"""Plug-in points: a folder in which each public module is one choice."""

import importlib
import pkgutil
from functools import cache
from types import ModuleType

from ctxlab.errors import InputError, suggest


@cache
def names(package: str) -> tuple[str, ...]:
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return tuple(sorted(m.name for m in modules if not m.name.startswith("_")))


def load(package: str, name: str, noun: str) -> ModuleType:
    """Import the choice called `name`, in which a hyphen stands for an underscore."""
    module = name.replace("-", "_")
    if module not in names(package):
        raise InputError(f'unknown {noun} "{name}". {suggest(name, names(package))}')
    return importlib.import_module(f"{package}.{module}")
