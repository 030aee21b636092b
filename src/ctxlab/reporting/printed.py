"""A whole report as text: where the wave stands, its verdicts, and its sections."""

import io
from collections.abc import Iterator
from typing import TextIO

from rich.console import Console, RenderableType
from rich.text import Text

from ctxlab.reporting.layout import Paragraph
from ctxlab.reporting.plain import table
from ctxlab.reporting.report import Report
from ctxlab.reporting.sentences import bill
from ctxlab.reporting.terminal import render
from ctxlab.text import printable

LOG_WIDTH = 100


def print_report(report: Report, file: TextIO) -> None:
    console = Console(file=file, width=None if file.isatty() else LOG_WIDTH)
    for part in _parts(report):
        console.print(part)


def as_text(report: Report) -> str:
    text = io.StringIO()
    print_report(report, text)
    return text.getvalue()


def _parts(report: Report) -> Iterator[RenderableType]:
    wave = report.wave
    counts = ", ".join(f"{count:,} {status}" for status, count in wave.cells.items())
    yield Text(printable(f"Wave {wave.id} ({wave.name}) is {wave.status}: {counts}."), "bold")
    if wave.detail:
        yield Text(printable(wave.detail))
    began = wave.status == "completed" or not set(wave.cells) <= {"pending", "skipped"}
    if began:
        yield from (Text(), render(report.findings))
    if spent := bill(report.spent):
        yield from (Text(), Paragraph(spent))
    for section in report.sections if began else ():
        yield from (Text(), Text(printable(section.title), "bold underline"), Text())
        yield from (Paragraph(sentence) for sentence in section.sentences)
        for each in section.tables:
            yield from (Text(), table(each.headers, each.rows))
