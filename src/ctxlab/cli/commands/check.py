"""`ctxlab check`."""

from shlex import quote

from ctxlab.cli.options import Data, ExperimentFile
from ctxlab.experiment.freeze import freeze_file
from ctxlab.flows.launch import check_gates
from ctxlab.store.store import Store
from ctxlab.text import printable


def command(experiment: ExperimentFile, data: Data = None) -> None:
    """Validate an experiment and run its gates. No cell is sent."""
    store, plan = Store(data), freeze_file(experiment)
    run = check_gates(plan, store)
    with store.read() as db:
        query = "SELECT reader, gate, detail FROM gates WHERE flow_run_id = ? ORDER BY checked_at"
        for reader, gate, detail in db.execute(query, [run.flow_run_id]).fetchall():
            print(printable(f"{reader}, {gate} gate: {detail}"))
    again = store.command(f"run {quote(str(experiment))}")
    print(f"Every gate passed. To send the {plan.size:,} cells, run: {again}")
