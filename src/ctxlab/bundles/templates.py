"""Texts that the user marks as templates. Each is filled once, in Jinja's sandbox."""

import json
from collections.abc import Iterator, Mapping, Set, ValuesView
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ctxlab.errors import InputError


class _Written:
    """A cell that holds JSON. A template can loop over it, and it prints as it was written."""

    _as_written = ""
    """Private, so that `{{ doc.text }}` is the JSON's own key."""

    def __str__(self) -> str:
        return self._as_written


class _List(_Written, list[Any]): ...


class _Mapping(_Written, dict[str, Any]): ...


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`{{ order.items }}` is the JSON's key, where Jinja would find Python's method."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


def names_in(source: str) -> set[str]:
    """Return the names that a template uses, in any of its branches."""
    return set(_compiled(source)[1])


def fill(source: str, values: Mapping[str, Any]) -> str:
    """What is put into a template is never expanded. Raises InputError."""
    template, names = _compiled(source)
    try:
        return template.render({name: _value(values[name]) for name in names if name in values})
    except Exception as error:  # a template can divide by zero, or ask for too much memory
        cause = str(error).rstrip(".") or type(error).__name__
        raise InputError(f"the template cannot be filled: {cause}.") from None


@lru_cache(maxsize=256)
def _compiled(source: str) -> tuple[Template, frozenset[str]]:
    environment = _Environment(
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        newline_sequence="\r\n" if "\r\n" in source else "\n",
        finalize=_printed,
    )
    # A frozen plan must give the same bytes every time.
    del environment.globals["lipsum"], environment.filters["random"]
    environment.filters["tojson"] = _as_json  # Jinja's own sorts keys, and escapes for HTML
    try:
        tree = environment.parse(source)
        # Jinja's functions, such as `namespace` and `range`, would hide columns of those names.
        called = {c.node.name for c in tree.find_all(nodes.Call) if isinstance(c.node, nodes.Name)}
        environment.globals = {k: v for k, v in environment.globals.items() if k in called}
        return environment.from_string(source), frozenset(meta.find_undeclared_variables(tree))
    except (TemplateSyntaxError, RecursionError) as error:
        line, cause = getattr(error, "lineno", 1), str(getattr(error, "message", error))
        raise InputError(
            f"line {line} of the template: {cause.rstrip('.')}. Correct it, or put text that is "
            "to be sent as it is between {% raw %} and {% endraw %}."
        ) from None


def _value(value: Any) -> Any:
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        return value
    written = _List(parsed) if isinstance(parsed, list) else _Mapping(parsed)
    written._as_written = value
    return written


def _printed(value: Any) -> Any:
    """Print what is not text as JSON, and not in Python's own notation."""
    if value is None:
        return ""
    if isinstance(value, Undefined):
        return value
    if callable(value):  # it would print as an address in memory
        raise TypeError("a function stands where a value should. Call it, with ()")
    value = list(value) if isinstance(value, Iterator | tuple | Set | ValuesView) else value
    return _as_json(value) if type(value) in (bool, list, dict) else value


def _as_json(value: Any, indent: int | None = None) -> str:
    value = list(value) if isinstance(value, Iterator) else value
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)
