"""JSON in which every scalar keeps its spelling."""

import json
import re
from collections import Counter
from typing import Any

MAX_DEPTH = 64
TOO_DEEP = f"it nests deeper than the limit of {MAX_DEPTH} levels"

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class Number(str):
    """A number as it was written: `1.10` is not `1.1`."""


class Unquoted(str):
    """A document's text that was written without quotes, and reads as a number or a boolean."""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(twice, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'the key "{twice}" appears twice')
    return mapping


_DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_unique
)


def loads(text: str) -> Any:
    """Raises ValueError, whose text is the cause."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if text.count("[") + text.count("{") > MAX_DEPTH:
        _check_depth(value)
    if _SURROGATE.search(text):
        try:
            dumps(value).encode()
        except UnicodeEncodeError:
            raise ValueError("a \\u escape holds half of a character") from None
    return value


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [node for node in level if isinstance(node, dict | list)]
        if not level:
            return
        level = [x for node in level for x in (node.values() if isinstance(node, dict) else node)]
    raise ValueError(TOO_DEEP)


def dumps(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{dumps(k)}:{dumps(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def cause(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON at column {error.colno} ({error.msg.removesuffix(' at')})"
    return str(error)
