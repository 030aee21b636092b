"""Functions that were passed to `ctxlab.run`. A plan is JSON, so it holds their names."""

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
            f'"{name.removeprefix(PREFIX)}" was a function in the Python process that began this '
            "wave. Call ctxlab.rerun there, or start a new wave."
        )
    return _GIVEN[name]
