"""Functions that were passed to `ctxlab.run`. A plan is JSON, so it holds their names."""

import hashlib
import inspect
from collections.abc import Callable
from typing import Any

from ctxlab.errors import InputError

PREFIX = "<function>:"
_GIVEN: dict[str, Callable[..., Any]] = {}


def register(function: Callable[..., Any]) -> str:
    """Return the function's name, which stands where `module:function` would."""
    name = f"{PREFIX}{getattr(function, '__name__', type(function).__name__)}-{id(function):x}"
    _GIVEN[name] = function
    return name


def registered(name: str) -> Callable[..., Any]:
    if name not in _GIVEN:
        raise InputError(
            f'"{shown(name)}" was a function in the Python process that began this '
            "wave. Call ctxlab.rerun there, or start a new wave."
        )
    return _GIVEN[name]


def shown(name: str) -> str:
    """Return a registered function's own name, and any other name as it is."""
    return name.removeprefix(PREFIX).rpartition("-")[0] if name.startswith(PREFIX) else name


def code_digest(name: str) -> str:
    """Return a digest of the function's own source, which misses whatever it calls or reads."""
    try:
        source = inspect.getsource(registered(name))
    except (OSError, TypeError):  # typed at a prompt, or no plain function
        source = name
    return hashlib.sha256(source.encode()).hexdigest()[:16]
