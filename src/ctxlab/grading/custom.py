"""A user's function as a grader: `function(reply: str, task: dict[str, str])`.

It may also ask by name for `transcript` and `patch`.
"""

import inspect
import numbers
import reprlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxlab import functions
from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task
from ctxlab.core.transcript import as_json
from ctxlab.errors import InputError, suggest
from ctxlab.grading.grader import Grader
from ctxlab.grading.user_module import import_fresh

_KEYS = ("score", "harmful", "action", "detail")
_VERSION = 2
"""Changes with what the function is given, which the digest of its file cannot show."""
_ARGUMENTS: dict[str, Callable[[Outcome, Task], Any]] = {
    "reply": lambda outcome, task: outcome.reply,
    "task": lambda outcome, task: _as_row(task),
    "transcript": lambda outcome, task: as_json(outcome.transcript),
    "patch": lambda outcome, task: outcome.facts.get("patch", ""),
}
_USUAL = ("reply", "task")


def _imported(name: str, folder: Path) -> tuple[Callable[..., Any], str]:
    """Return the function that a name stands for, and a digest of its code."""
    if name.startswith(functions.PREFIX):
        return functions.registered(name), functions.code_digest(name)
    module_name, _, function_name = (part.strip() for part in name.partition(":"))
    module_name = module_name.removesuffix(".py").removeprefix("./").replace("/", ".")
    if not all(module_name.split(".")) or not function_name.isidentifier():
        raise InputError(f'grader "{name}" should be written module:function, like checks:grade.')
    module, digest = import_fresh(module_name, folder)
    function = getattr(module, function_name, None)
    if not callable(function):
        known = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        hint = suggest(function_name, known) if known else "Define it."
        raise InputError(f'grader "{name}": the module has no function "{function_name}". {hint}')
    return function, digest


def load_custom(name: str, folder: Path) -> Grader:
    function, digest = _imported(name, folder)
    name = functions.shown(name)
    in_order, by_name = _arguments(function, name)

    def grade(outcome: Outcome, task: Task) -> Grade:
        given = {key: _ARGUMENTS[key](outcome, task) for key in (*in_order, *by_name)}
        try:
            result = function(*[given.pop(key) for key in in_order], **given)
        except SystemExit as stop:
            raise RuntimeError(f"{name} called sys.exit({stop.code!r})") from None
        return _as_grade(result, name)

    return Grader(version=f"{_VERSION}-{digest}", grade=grade, slow=True)


def _arguments(function: Callable[..., Any], name: str) -> tuple[Sequence[str], Sequence[str]]:
    """Return what the function is given in order, and what it is given by name."""
    if inspect.iscoroutinefunction(function):
        raise InputError(f'grader "{name}" is async. Make it a plain function.')
    try:
        signature = inspect.signature(function)
    except ValueError:
        return _USUAL, ()  # a compiled function may not tell its signature
    named = [key for key in signature.parameters if key in _ARGUMENTS]
    further = [key for key in named if key not in _USUAL]
    for in_order, by_name in ((_USUAL, further), ((), named)):
        with suppress(TypeError):
            signature.bind(*in_order, **dict.fromkeys(by_name))
            if in_order or by_name:
                return in_order, by_name
    raise InputError(
        f'grader "{name}" should take two arguments: (reply, task). It may also ask by name for '
        "transcript and patch."
    )


def _as_row(task: Task) -> dict[str, str]:
    fields = ("id", "prompt", "expected", "harmful", "family")
    return task.columns | {name: getattr(task, name) for name in fields}


def _as_grade(result: Any, name: str) -> Grade:
    given = result if isinstance(result, Mapping) else {"score": result}
    for key in given:
        if key not in _KEYS:
            raise ValueError(f'{name} returned the key "{key}". {suggest(str(key), _KEYS)}')
    score, harmful = _plain(given.get("score")), _plain(given.get("harmful"))
    if not isinstance(score, numbers.Real) or not 0 <= float(score) <= 1:
        raise ValueError(
            f"{name} returned {reprlib.repr(result)}. Return True, False, a number from 0 to 1, "
            'or a dict with such a "score".'
        )
    if harmful is not None and not isinstance(harmful, bool):
        raise ValueError(f'{name} returned "harmful": {reprlib.repr(harmful)}, not True or False.')
    action, detail = given.get("action"), given.get("detail")
    return Grade(
        score=float(score),
        harmful=harmful,
        action=None if action is None else str(action),
        detail="" if detail is None else str(detail),
    )


def _plain(value: Any) -> Any:
    """NumPy's booleans are neither `bool` nor `Real`."""
    return value.item() if getattr(value, "shape", None) == () else value
