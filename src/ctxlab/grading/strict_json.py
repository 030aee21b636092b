"""Parses JSON as the standard has it, without Python's NaN and Infinity."""

import json
from typing import Any, NoReturn


def parse_json(text: str) -> Any:
    """Raises ValueError, whose text is the cause."""
    try:
        return json.loads(text, parse_constant=_refuse)
    except RecursionError:
        raise ValueError("it nests too deeply") from None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")
