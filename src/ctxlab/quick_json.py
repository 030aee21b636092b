"""JSON for the path that every call takes: pydantic's is several times faster than Python's.

It refuses half a surrogate pair and very deep nesting, which are left to Python's.
"""

import json
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json


def encode(value: object) -> bytes:
    """Compact UTF-8. A number that is not finite becomes null, and half a pair becomes "?"."""
    try:
        return to_json(value, inf_nan_mode="null")
    except PydanticSerializationError:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        return text.encode(errors="replace")


def decode(text: str | bytes) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return json.loads(text)
