"""Finds the header row of delimited text or a workbook, and limits a table's size."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ctxlab.errors import InputError

MAX_CELLS = 20_000_000
HEADER_ROWS = 50


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """`Input Tokens`, `input-tokens` and `INPUT_TOKENS` are one column."""
    plain = unicodedata.normalize("NFKC", re.sub("[\ufeff\u200b]", "", name))
    return re.sub(r"[\s_-]+", "_", plain.strip().casefold())


@dataclass(frozen=True, order=True)
class Header:
    """A candidate for the header row. The greatest is the likeliest."""

    evidence: int
    """Two known names are proof enough: a table quoted in a later cell must not outbid them."""
    several_columns: bool
    earliness: int
    known: int
    width: int

    @property
    def index(self) -> int:
        return -self.earliness


def find_header(rows: Iterable[Sequence[str]], wanted: Collection[str]) -> Header | None:
    candidates = []
    for index, row in zip(range(HEADER_ROWS), rows, strict=False):
        if filled := [cell for cell in row if cell.strip()]:
            known = {column_key(cell) for cell in filled if len(cell) < 200}.intersection(wanted)
            evidence = min(len(known), 2)
            candidates.append(Header(evidence, len(filled) > 1, -index, len(known), len(filled)))
    return max(candidates, default=None)


def check_size(cells: int, path: Path) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{path} spans more than the limit of {MAX_CELLS:,} cells. Split it, or delete stray "
            "cells far from the table."
        )
