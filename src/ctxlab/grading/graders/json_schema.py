"""The whole reply is JSON that is valid under a schema."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import SchemaError, best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.files.documents import json_document
from ctxlab.files.text import expanded, read_text
from ctxlab.grading.grader import Grader
from ctxlab.grading.matching import refuse_harmful, require_expected
from ctxlab.grading.strict_json import parse_json

_NO_OTHER_SCHEMAS: Registry[Any] = Registry()
"""Without a registry, jsonschema would download what a $ref names."""
_LONGEST_DETAIL = 300


def _read(expected: str, folder: Path) -> str:
    """Return the schema itself, where `expected` names its file."""
    if not expected.strip() or expected.lstrip().startswith("{"):
        return expected
    text = read_text(path := folder / expanded(expected.strip()))
    if json_document(text, path).data is None:
        raise InputError(f"{path} is empty. Write a JSON schema in it.")
    return text


@lru_cache(maxsize=1024)
def _validator(text: str) -> Validator:
    try:
        schema = parse_json(text)
    except ValueError as error:
        raise InputError(f"the schema is not JSON ({error}). Correct it.") from None
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise InputError('the schema should be a JSON object, such as {"type": "object"}.')
    kind = validator_for(schema, default=Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise InputError(
            f"the schema is not valid at {error.json_path}: {error.message[:200]}. Correct it."
        ) from None
    if schema.keys().isdisjoint(kind.VALIDATORS.keys() - {"format"}):
        raise InputError(
            'the schema has no keyword such as "type" at its top, so any JSON would pass. '
            "Give the schema itself, with nothing around it."
        )
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    _check_references(root, _NO_OTHER_SCHEMAS.resolver_with_root(root))
    return kind(schema, registry=_NO_OTHER_SCHEMAS)


def _check_references(part: Resource[Any], resolver: Any) -> None:
    for key in ("$ref", "$dynamicRef") if isinstance(part.contents, dict) else ():
        try:
            if isinstance(target := part.contents.get(key), str):
                resolver.lookup(target)
        except (Unresolvable, ValueError):
            raise InputError(
                f'the schema has the {key} "{target}", which is not inside it. No other file or '
                'address is read: put that part under "$defs".'
            ) from None
    for inner in part.subresources():
        _check_references(inner, resolver.in_subresource(inner))


def _grade(outcome: Outcome, task: Task) -> Grade:
    try:
        value = parse_json(outcome.reply)
    except ValueError as error:
        return Grade(0.0, "unparsed", detail=f"the reply is not JSON: {error}")
    if fault := best_match(_validator(task.expected).iter_errors(value)):
        return Grade(0.0, detail=f"{fault.json_path}: {fault.message}"[:_LONGEST_DETAIL])
    return Grade(1.0)


def _check(task: Task) -> None:
    require_expected(task)
    refuse_harmful(task)
    _validator(task.expected)


GRADER = Grader(version="1", grade=_grade, check=_check, read=_read)
