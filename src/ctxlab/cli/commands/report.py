"""`ctxlab report`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxlab.cli.options import Data, WaveId
from ctxlab.errors import CtxlabError, VerdictError
from ctxlab.progress import say

if TYPE_CHECKING:
    from ctxlab.reporting.report import Report
    from ctxlab.store.store import Store


class Verdict(StrEnum):
    HARMED = "harmed"
    HELPED = "helped"
    NO_EFFECT = "no_effect"
    INCONCLUSIVE = "inconclusive"


def command(
    wave: WaveId = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write one offline page.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare every arm with this one.")
    ] = None,
    fail_on: Annotated[
        list[Verdict] | None,
        typer.Option(
            metavar="VERDICT",
            help="Exit with 4 on harmed, helped, no_effect or inconclusive. Repeatable. "
            "A refused or unfinished wave fails too.",
        ),
    ] = None,
    data: Data = None,
) -> None:
    """Say what a wave's results support."""
    from ctxlab.reporting.printed import print_report
    from ctxlab.reporting.report import load_report
    from ctxlab.store.store import Store

    store = Store(data)
    with store.read() as db:
        report = load_report(db, wave, baseline)
        if html:
            from ctxlab.reporting.html import write_html

            write_html(db, report, html)
            say(f"Wrote {html}")
    if as_json:
        print(json.dumps(report.as_json(), indent=2))
    else:
        print_report(report, sys.stdout)
    sys.stdout.flush()
    if fail_on:
        _judge(report, fail_on, store)
    elif report.wave.due and report.wave.status in ("refused", "incomplete"):
        say(f"\nTo send the cells still due, run: {store.command(f'rerun {report.wave.id}')}")


def _judge(report: "Report", verdicts: list[Verdict], store: "Store") -> None:
    """Checks and calibrations never fail it. More harmful actions count as `harmed`."""
    from ctxlab.cli.ending import unfinished
    from ctxlab.errors import RefusedError

    wave = report.wave
    for found in report.findings.comparisons:
        harm = ["harmed"] if found.harm and found.harm.verdict == "harmed" else []
        if found.role == "arm" and (reached := {found.verdict, *harm}.intersection(verdicts)):
            raise VerdictError(
                f'Failed: "{found.condition}" against "{found.baseline}" is {min(reached)} '
                f"for reader {found.reader}. For every cell, run: "
                + store.command(f"report {wave.id} --html report.html")
            )
    if wave.status == "refused":
        again = store.command(f"rerun {wave.id}")
        raise RefusedError(f"Failed: wave {wave.id} was refused. Mend the cause, then run: {again}")
    if wave.status != "completed":
        raise CtxlabError(f"Failed: wave {wave.id} is {wave.status}.{unfinished(report, store)}")
    if wave.cells.get("unreviewed"):
        review = store.command(f"review {wave.id}")
        raise CtxlabError(f"Failed: wave {wave.id} has replies with no score. Run: {review}")
    # Every reply of an arm may be cut off, or every bundle refused, in a wave that is completed.
    for found in report.findings.comparisons:
        if found.role == "arm" and not found.tasks:
            raise CtxlabError(
                f'Failed: no task has a score under both "{found.condition}" and '
                f'"{found.baseline}" for reader {found.reader}, so nothing was tested. To see why, '
                f"run: {store.command(f'report {wave.id} --html report.html')}"
            )
