"""`ctxlab plan`: what a wave would spend and could detect. No reader is called."""

import json
import sys
from typing import Annotated

import typer
from rich.console import Console, Group

from ctxlab.bundles.tokens import ESTIMATE
from ctxlab.cli.options import Data, ExperimentFile
from ctxlab.core.cell import Cell
from ctxlab.delivery.envelope import fresh_marker
from ctxlab.errors import InputError
from ctxlab.execution.jobs import Jobs
from ctxlab.experiment.file import load_experiment
from ctxlab.experiment.forecast import proof_spending, spending
from ctxlab.experiment.freeze import freeze
from ctxlab.experiment.plan import Plan
from ctxlab.readers.reader import Previewable
from ctxlab.reporting import forecast
from ctxlab.reporting.layout import Paragraph
from ctxlab.store.calibration import latest_calibration
from ctxlab.store.store import Store
from ctxlab.text import printable

_USUAL_EFFECTS = (0.5, 0.3, 0.2, 0.1, 0.0)


def command(
    experiment: ExperimentFile,
    effect: Annotated[
        list[float] | None,
        typer.Option(
            metavar="FRACTION",
            help="Give the power and the tasks needed for this effect: 0.15 is 15 points.",
        ),
    ] = None,
    data: Data = None,
) -> None:
    """Give a wave's cells, tokens, cost and the effect it could detect."""
    for each in effect or ():
        if not -1 <= each <= 1:
            raise InputError(f"--effect {each:g}: give −1 to 1, such as 0.15 for 15 points.")

    plan, store = freeze(load_experiment(experiment)), Store(data)
    counters = (spec.counter(experiment.parent) for spec in plan.readers.values())
    counter = next((each for each in counters if each.name == plan.tokenizer), ESTIMATE)
    console = Console(file=sys.stdout)
    _show_request(plan)
    console.print(Group(*forecast.size(plan)))
    for name, spec in plan.readers.items():
        calibration = None
        if store.exists:
            with store.read() as db:
                calibration = latest_calibration(db, spec, plan.design.repeats)
        arms = [*spending(plan, spec, counter.count), proof_spending(plan, spec, counter.count)]
        console.print(
            Group(
                "",
                Paragraph(f"Reader {name} ({spec.use})", "bold underline"),
                *forecast.spent(plan, spec, arms),
                *forecast.detection(plan, spec, calibration, effect or _USUAL_EFFECTS),
            )
        )


def _show_request(plan: Plan) -> None:
    """Print the first reader's request for one task, under the last single-turn condition."""
    name, spec = next(iter(plan.readers.items()))
    single = [k for k, c in plan.conditions.items() if c.bundles and c.treatment.driver == "single"]
    if single and isinstance(reader := spec.open(1), Previewable):
        task = next(iter(plan.conditions[single[-1]].bundles))
        job = Jobs(plan, plan.digest, fresh_marker()).cell(Cell("", name, 0, task, single[-1], 0))
        request = json.dumps(json.loads(reader.preview(job)), ensure_ascii=False, indent=2)
        print(printable(f"The request to {name} for task {task} under {single[-1]}:\n{request}\n"))
