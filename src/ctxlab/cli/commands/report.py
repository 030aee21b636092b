"""`ctxlab report`."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ctxlab.cli.fail_on import judge
from ctxlab.cli.options import Data, WaveId
from ctxlab.progress import say
from ctxlab.reporting.report import load_report
from ctxlab.reporting.terminal import print_report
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
        judge(report, fail_on, store)
    elif report.wave.due and report.wave.status in ("refused", "incomplete"):
        say(f"\nTo send the cells still due, run: {store.command(f'rerun {report.wave.id}')}")
