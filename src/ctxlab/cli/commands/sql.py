"""`ctxlab sql`."""

from typing import Annotated, Literal

import typer

from ctxlab.cli.options import Data, argument
from ctxlab.reporting.rows import print_csv, print_json, print_table
from ctxlab.store.query import run_query
from ctxlab.store.store import Store

Format = Literal["table", "csv", "json"]


def command(
    query: Annotated[str, argument('Such as "SELECT * FROM cells LIMIT 5".')],
    form: Annotated[Format, typer.Option("--format", help="How to print it.")] = "table",
    data: Data = None,
) -> None:
    """Query the store with read-only SQL."""
    with run_query(Store(data), query) as result:
        names, rows = [column[0] for column in result.description], result.fetchall()
    {"table": print_table, "csv": print_csv, "json": print_json}[form](names, rows)
