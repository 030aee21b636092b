"""YAML and JSON files in which every scalar is text and every error has a line."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ctxlab.errors import InputError, suggest
from ctxlab.files import _json, _yaml
from ctxlab.files.text import read_text

M = TypeVar("M", bound=BaseModel)
Key = str | int

_KINDS = {
    "bool": "true or false",
    "dict": "a mapping of keys to values",
    "float": "a number",
    "frozen": "a list",
    "int": "a whole number",
    "list": "a list",
    "model": "a mapping of keys to values",
    "set": "a list",
    "string": "text",
    "tuple": "a list",
}


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    """Dicts, lists, text and None. An alias shares its anchor's object, so do not change it."""
    lines: Callable[[], _yaml.Lines] = dict

    def place(self, *keys: Key) -> str:
        """`exp.yaml line 7`, for as much of the key path as exists."""
        place, lines = str(self.path), self.lines()
        for key in keys:
            if key not in lines:
                break
            line, lines = lines[key]
            place = f"{self.path} line {line}"
        return place


def read_document(path: Path) -> Document:
    return parse_document(read_text(path), path)


def parse_document(text: str, path: Path) -> Document:
    refuse_code_fence(text, path)
    if path.suffix.lower() == ".json":
        document = json_document(text, path)
        return Document(path, _as_text(document.data), document.lines)
    root = _yaml.load(text, path)
    return Document(path, root.value, lambda: root.lines)


def refuse_code_fence(text: str, path: Path) -> None:
    """Data pasted from a chat or a README often brings its fence along."""
    if re.match(r"\s*```", text):
        raise InputError(f"{path} begins with a Markdown code fence. Remove both ``` lines.")


def json_document(text: str, path: Path) -> Document:
    """Unlike `read_document`, this keeps true apart from "true", and 1 from "1"."""
    try:
        data = _json.loads(text) if text.strip() else None
    except ValueError as error:
        line = f" line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path}{line}: {_json.cause(error)}. Correct it.") from None
    return Document(path, data, cache(lambda: _json_lines(text, path)))


def _json_lines(text: str, path: Path) -> _yaml.Lines:
    """JSON is YAML, but for surrogate escapes and a few characters, which move no line."""
    try:
        return _yaml.load(re.sub(r"\\u[dD]|[\x7f-\x9f\u2028\u2029]", r"\\u0000", text), path).lines
    except InputError:
        return {}


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, bool | _json.Number):
        return _json.Unquoted(_json.dumps(value))
    return value


def unquoted(text: str) -> str:
    """Return a number or a boolean as a document holds it."""
    return _json.Unquoted(text)


def typed(value: Any) -> Any:
    """Return a document's value with numbers and booleans where they stand without quotes."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, _json.Unquoted):
        with suppress(ValueError):
            scalar = json.loads(re.sub(r"^(-?)\.", r"\g<1>0.", value.lower()))  # YAML allows .7
            return value if abs(scalar) == math.inf else scalar
    return value


def validate(model: type[M], data: Any, document: Document, at: Sequence[Key] = ()) -> M:
    """`data`, which stands at the key path `at` in `document`, as a `model`."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        error = _most_telling(failure.errors(), data)
    keys = (*at, *_keys(error, data))
    raise InputError(f"{document.place(*keys)}: {_cause(error, keys, model)}")


def _most_telling(errors: list[ErrorDetails], data: Any) -> ErrorDetails:
    """A misspelt key is also a missing one, and a union fails once for each of its members."""
    unknown = [error for error in errors if error["type"] == "extra_forbidden"]
    if unknown:
        return unknown[0]
    first = _keys(errors[0], data)
    within = [error for error in errors if _keys(error, data)[: len(first)] == first]
    return max(within, key=lambda error: len(_keys(error, data)))


def _keys(error: ErrorDetails, data: Any) -> tuple[Key, ...]:
    """The error's location without the labels that pydantic adds for a union's members."""
    keys = []
    for key in error["loc"]:
        in_list = isinstance(data, list) and isinstance(key, int) and key < len(data)
        if in_list or (isinstance(data, dict) and key in data):
            keys.append(key)
            data = data[key]
    return (*keys, error["loc"][-1]) if error["type"] == "missing" else tuple(keys)


def _cause(error: ErrorDetails, keys: Sequence[Key], model: type[BaseModel]) -> str:
    kind, value = error["type"], error["input"]
    path = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys)
    name = f'"{path.removeprefix(".")}"' if keys else "the file"
    if kind == "extra_forbidden":
        known = _known_keys(model, error["loc"][:-1])
        return f'unknown key "{keys[-1]}". {suggest(str(keys[-1]), known)}'
    if kind == "missing":
        return f"{name} is missing. Add it."
    if kind in ("value_error", "assertion_error"):
        message = error["msg"].partition(", ")[2].rstrip(".?")
        end = "?" if error["msg"].endswith("?") else "."
        return f"{name}: {message}{end}" if keys else f"{message}{end}"
    if value is None:
        return f"{name} is empty. Fill it in{' or remove it' if keys else ''}."
    if kind in ("literal_error", "enum"):
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"]) or [error["ctx"]["expected"]]
        return f"{name} cannot be {_shown(value)}. {suggest(str(value), choices)}"
    family, _, fault = kind.partition("_")
    if family in _KINDS and fault.endswith(("type", "parsing")):
        return f"{name} should be {_KINDS[family]}, not {_shown(value)}."
    rule = re.sub(r"^\w+ (?=should)| after validation", "", error["msg"])
    if isinstance(value, dict | list):
        return f"{name} {rule}."
    return f"{name} {rule}, not {_shown(value)}."


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = str(value)
    return f'"{text[:60]}{"…" if len(text) > 60 else ""}"'


def _known_keys(model: type[BaseModel], location: Sequence[Key]) -> list[str]:
    models = [model]
    for key in location:
        fields = [
            field
            for owner in models
            for name, field in owner.model_fields.items()
            if key == (field.alias or name)
        ]
        # A key that is no field is an index, a user's own name or a union's label.
        models = [inner for field in fields for inner in _models(field.annotation)] or models
    names = (field.alias or name for m in models for name, field in m.model_fields.items())
    return list(dict.fromkeys(names))


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
