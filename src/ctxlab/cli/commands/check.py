"""`ctxlab check`."""

from shlex import quote

from ctxlab.cli.options import Data, ExperimentFile
from ctxlab.experiment.freeze import freeze_file
from ctxlab.flows.launch import check_gates
from ctxlab.store.store import Store
from ctxlab.store.waves import gates_of_flow_run
from ctxlab.text import printable


def command(experiment: ExperimentFile, data: Data = None) -> None:
    """Validate an experiment and run its gates. No cell is sent."""
    store, plan = Store(data), freeze_file(experiment)
    run = check_gates(plan, store)
    with store.read() as db:
        for row in gates_of_flow_run(db, run.work.flow_run_id):
            print(printable(f"{row['reader']}, {row['gate']} gate: {row['detail']}"))
    again = store.command(f"run {quote(str(experiment))}")
    print(f"Every gate passed. To send the {plan.size:,} cells, run: {again}")
