"""`ctxlab audit`: compactions, re-reads and tokens in the logs of real conversations."""

from pathlib import Path
from typing import Annotated

from rich.console import Console

from ctxlab.cli.options import Data, argument, option
from ctxlab.logs.audit import audit, record
from ctxlab.reporting.audit import summarise
from ctxlab.reporting.layout import table
from ctxlab.store.store import Store
from ctxlab.text import printable


def command(
    logs: Annotated[
        list[Path], argument("Claude Code or Codex logs, or folders of them.", metavar="log")
    ],
    rule: Annotated[
        list[str] | None, option("FILE", "A rule file whose re-reads to count. Repeatable.")
    ] = None,
    data: Data = None,
) -> None:
    """Count compactions, re-reads of rule files and tokens in an agent's logs."""
    store = Store(data)
    found = audit(logs, rule or [])
    record(found, store)
    for part in summarise(found):
        if isinstance(part, str):
            print(printable(part).encode(errors="replace").decode())
        else:
            Console().print(table(part.headers, part.rows))
        print()
    print("For each compaction, run:", store.command('sql "FROM audits WHERE compacted"'))
