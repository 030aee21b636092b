"""A user's read-only SQL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
from duckdb import DuckDBPyConnection

from ctxlab.errors import InputError
from ctxlab.store.schema import views
from ctxlab.store.store import Store

_READS = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
_PIVOTS = re.compile(r"\s*(?=pivot|select|from|with).*\bpivot\b", re.IGNORECASE | re.DOTALL)
"""A query with a PIVOT in it is no SELECT to DuckDB, which first makes a temporary type."""


@contextmanager
def answer(store: Store, query: str) -> Iterator[DuckDBPyConnection]:
    """The result is ready to fetch. An error in fetching it is reported like any other."""
    with store.read() as db:
        try:
            statements = db.extract_statements(query)
            pivot = _PIVOTS.match(query) and ";" not in query.rstrip("; \n")
            if not statements or not (pivot or all(s.type in _READS for s in statements)):
                raise InputError("`ctxlab sql` only reads. Give it a SELECT.")
            yield db.execute(query)
        except duckdb.Error as error:
            names = ", ".join(view.name for view in views())
            raise InputError(
                f"{error}\nThe views are {names}. For their columns, run: "
                'ctxlab sql "DESCRIBE cells"'
            ) from None
