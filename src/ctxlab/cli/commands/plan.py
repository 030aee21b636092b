"""`ctxlab plan`: what a wave would spend and could detect. No reader is called."""

import sys
from typing import Annotated

import typer
from rich.console import Console, Group

from ctxlab.bundles.tokens import ESTIMATE
from ctxlab.cli.options import Data, ExperimentFile
from ctxlab.errors import InputError
from ctxlab.experiment.file import load_experiment
from ctxlab.experiment.forecast import proof_spending, spending
from ctxlab.experiment.freeze import freeze
from ctxlab.reporting import forecast
from ctxlab.reporting.layout import Paragraph
from ctxlab.store.calibration import latest_calibration
from ctxlab.store.store import Store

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
