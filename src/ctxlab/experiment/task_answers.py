"""A task's right answers, as task files write them."""

import re
from typing import Any

from ctxlab.errors import InputError
from ctxlab.files.tables import cell_text

_FINAL = re.compile(r"(?<!\S)####[ \t]*([-−]?\$?[0-9.,/]*[0-9])\s*\Z")
_THOUSANDS = re.compile(r"[-−]?\$?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")


def read_answers(value: Any, column: str, strict: bool) -> list[str]:
    """Returns each text in a list, or else the one answer.

    A mapping is one answer, as JSON, unless `strict` asks for the field inside it to be named.
    """
    items = _flat(value)
    if mapping := next((item for item in items if isinstance(item, dict)), None):
        if strict:
            key = next((key for key in ("text", "value") if key in mapping), next(iter(mapping)))
            raise InputError(
                f'"{column}" holds the fields {", ".join(mapping)}, not an answer. Under "tasks", '
                f'beside "file", name the right one: `columns: {{expected: {column}.{key}}}`.'
            )
        return [cell_text(value)]
    if not strict and isinstance(value, list) and items != value:
        return [cell_text(value)]  # a matrix, say
    texts = [text for text in dict.fromkeys(map(cell_text, items)) if text.strip()]
    return texts or [""]


def final_number(solution: str) -> str | None:
    """Returns 2125 for a worked solution that ends in `#### 2,125`."""
    if not (found := _FINAL.search(solution)):
        return None
    return found[1].replace(",", "") if _THOUSANDS.fullmatch(found[1]) else found[1]


def _flat(value: Any) -> list[Any]:
    return [x for item in value for x in _flat(item)] if isinstance(value, list) else [value]
