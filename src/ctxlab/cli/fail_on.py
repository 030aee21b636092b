"""`report --fail-on`: a build fails on a verdict, and on a wave that could not have given one."""

from collections.abc import Collection

from ctxlab.ablation.findings import TOPIC, Proposal
from ctxlab.analysis.results import Comparison
from ctxlab.cli.ending import unfinished
from ctxlab.errors import CtxlabError, RefusedError, VerdictError
from ctxlab.reporting.report import Report
from ctxlab.store.store import Store


def fail_on_verdicts(report: Report, verdicts: Collection[str], store: Store) -> None:
    """Placebos and calibrations never fail it.

    More harmful actions count as `harmed`, and so does a named check with that verdict.
    """
    wave, comparisons = report.wave, [it for it in _comparisons(report) if it.role == "arm"]
    page = store.command(f"report {wave.id} --html report.html")
    for found in comparisons:
        harm = ["harmed"] if "more_harm" in found.warnings else []
        if reached := {found.verdict, *harm}.intersection(verdicts):
            raise VerdictError(
                f'Failed: "{found.condition}" against "{found.baseline}" is {min(reached)} '
                f"for reader {found.reader}. For every cell, run: {page}"
            )
        for check in found.checks if "harmed" in verdicts else ():
            if check.verdict == "harmed":
                raise VerdictError(
                    f'Failed: "{found.condition}" against "{found.baseline}" is harmed on the '
                    f'check "{check.name}" for reader {found.reader}. For every cell, run: {page}'
                )
    if wave.status == "refused":
        again = store.command(f"rerun {wave.id}")
        raise RefusedError(f"Failed: wave {wave.id} was refused. Mend the cause, then run: {again}")
    if wave.status != "completed":
        raise CtxlabError(f"Failed: wave {wave.id} is {wave.status}.{unfinished(report, store)}")
    if wave.cells.get("unreviewed"):
        review = store.command(f"review {wave.id}")
        raise CtxlabError(f"Failed: wave {wave.id} has replies with no score. Run: {review}")
    # Replies may be cut off, or bundles refused, in a wave that is completed.
    for found in comparisons:
        pair = f'"{found.condition}" and "{found.baseline}" for reader {found.reader}'
        if not found.tasks:
            cause = f"no task has a score under both {pair}, so nothing was tested"
        elif "harmed" in verdicts and _may_hide_harm(found, report.design.decision.margin):
            cause = f"{found.missing:,} cells of {pair} have no score, enough to hide harm"
        else:
            continue
        raise CtxlabError(f"Failed: {cause}. To see why, run: {page}")


def _comparisons(report: Report) -> list[Comparison]:
    """An ablation's proposal was tested in a wave of its own, but is reported on the parent."""
    found = list(report.findings.comparisons)
    for data in (section.data for section in report.sections if section.key == TOPIC):
        if isinstance(data, dict) and data["proposal"]:
            found.append(Proposal.model_validate(data["proposal"]).comparison)
    return found


def _may_hide_harm(found: Comparison, margin: float) -> bool:
    """At their worst, the missing cells cost a whole margin, and leave a loss of that size."""
    return bool(found.bounds and found.bounds[0] <= min(found.difference or 0, 0) - margin)
