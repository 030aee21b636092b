"""An experiment given as a Python dict, turned into what its file would hold."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ctxlab import functions
from ctxlab.errors import InputError
from ctxlab.experiment.file import Experiment, experiment_in
from ctxlab.files.documents import Document, Key, unquoted
from ctxlab.files.frames import table_from_rows, whole_characters

_PATH = Path("experiment.dict")
"""No such file is read. It puts the experiment in the working directory, and gives it a name."""
_TASKS = "tasks"
_DEEPEST = 64


class _DictDocument(Document):
    def place(self, *keys: Key) -> str:
        """Return `experiment["readers"]["small"]`, for as much of the key path as exists."""
        data = self.data
        for depth, key in enumerate(keys):
            try:
                data = data[key]
            except (LookupError, TypeError):
                return _place(keys[:depth])
        return _place(keys)


def experiment_from_dict(given: Mapping[str, Any]) -> Experiment:
    tasks, table = given.get("tasks"), None
    keys = tasks if isinstance(tasks, Mapping) else {"file": tasks}
    if isinstance(rows := keys.get("file"), pd.DataFrame | list | tuple):
        table = table_from_rows(rows, _TASKS, str(keys.get("rows") or ""))
        given = {**given, "tasks": {**keys, "file": _TASKS}}
    return experiment_in(_DictDocument(_PATH, _as_in_a_file(given, ())), table)


def _as_in_a_file(value: Any, keys: tuple[Key, ...]) -> Any:
    if len(keys) > _DEEPEST:
        raise InputError(f"{_place(keys[:2])}: it nests over {_DEEPEST} levels deep. Flatten it.")
    match value:
        case None:
            return None
        case str() | os.PathLike():
            try:
                return whole_characters(os.fsdecode(value))
            except ValueError as error:
                raise InputError(f"{_place(keys)}: {error}. Correct it.") from None
        case bool() | np.bool_():
            return unquoted("true" if value else "false")
        case float() | np.floating() if not math.isfinite(value):
            raise InputError(f"{_place(keys)}: {value} is not a finite number. Give one.")
        case int() | float() | np.integer() | np.floating():
            return unquoted(str(value))
        case Mapping():
            return _mapping(value, keys)
        case list() | tuple() | range():
            return [_as_in_a_file(item, (*keys, index)) for index, item in enumerate(value)]
    if callable(value):
        return _function(value, keys)
    others = ", a DataFrame" if keys in (("tasks",), ("tasks", "file")) else ""
    raise InputError(
        f'{_place(keys)}: a value of the type "{type(value).__name__}" cannot stand here. '
        f"Give a text, a number, a path{others}, a list or a dict."
    )


def _mapping(given: Mapping[Any, Any], keys: tuple[Key, ...]) -> dict[str, Any]:
    found = {}
    for key, value in given.items():
        name = _as_in_a_file(key, keys)
        if not isinstance(name, str):
            raise InputError(f"{_place(keys)}: the key {key!r} is not a name. Make it a text.")
        if (name := str(name)) in found:
            raise InputError(f'{_place(keys)}: the key "{name}" appears twice. Rename one.')
        found[name] = _as_in_a_file(value, (*keys, name))
    return found


def _function(function: Any, keys: tuple[Key, ...]) -> str:
    match keys:
        case ("readers", _) | ("readers", _, "use"):
            return f"python:{functions.register(function)}"
        case ("grader",) | ("checks", _, *_):
            return functions.register(function)
    raise InputError(f"{_place(keys)}: only a reader, a grader or a check may be a function.")


def _place(keys: tuple[Key, ...]) -> str:
    return "experiment" + "".join(f"[{k}]" if isinstance(k, int) else f'["{k}"]' for k in keys)
