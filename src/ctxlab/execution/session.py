"""Opening a run and closing it: however it ends, the wave is left with a true status."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from ctxlab.errors import RefusedError
from ctxlab.execution.interrupts import interruptible
from ctxlab.execution.recall import Recall, reusable_calls, unfinished_calls
from ctxlab.execution.run import Run
from ctxlab.execution.wave import Work, begin_wave, resume_wave
from ctxlab.experiment.plan import Plan
from ctxlab.progress import say
from ctxlab.servers import daemon
from ctxlab.store.journal import JournalError
from ctxlab.store.store import Store
from ctxlab.store.waves import find_wave, new_wave_id


@asynccontextmanager
async def new_wave(
    store: Store, plan: Plan, reuse: bool, parent: str | None = None
) -> AsyncIterator[Run]:
    recall, wave_id = Recall(), new_wave_id()
    if reuse and store.exists:
        with store.read() as db:
            recall = reusable_calls(db, list(plan.bundles))
    with store.journal() as journal, store.hold(wave_id):
        work = begin_wave(journal, plan, wave_id, parent)
        async with _live(Run(work, journal, recall)) as run:
            yield run


@asynccontextmanager
async def same_wave(store: Store, wanted: str | None) -> AsyncIterator[Run]:
    with store.read() as db:
        wave_id = find_wave(db, wanted).id
    with store.hold(wave_id):
        with store.read() as db:  # again, now that nobody else can be adding to it
            work, recall = resume_wave(db, wave_id), unfinished_calls(db, wave_id)
        with store.journal() as journal:
            async with _live(Run(work, journal, recall)) as run:
                _note_changed_graders(run)
                yield run


@asynccontextmanager
async def no_wave(store: Store, plan: Plan) -> AsyncIterator[Run]:
    """For the gates alone."""
    with store.journal() as journal:
        async with _live(Run(Work(plan), journal)) as run:
            yield run


def take_up_again(run: Run, store: Store) -> bool:
    """After an outage, make what is still due the run's work, as a `rerun` would.

    A pass that finished no cell is the last, since waiting would not mend what stopped it.
    """
    if not 0 < run.due < len(run.work.cells) or not run.brake.release():
        return False
    assert run.work.wave_id
    with store.read() as db:
        work, recall = resume_wave(db, run.work.wave_id), unfinished_calls(db, run.work.wave_id)
    run.work, run.recall = work, replace(recall, earlier=run.recall.earlier)
    run.taken_up_again = True
    say(f"Calls went unanswered. Back to the gates, with {run.due:,} cells still to send.")
    return True


@asynccontextmanager
async def _live(run: Run) -> AsyncIterator[Run]:
    try:
        _ = run.graders  # one that has gone missing should stop the run before any call
        with daemon.in_use(), interruptible(run.brake):
            yield run
    except RefusedError as refusal:
        if run.taken_up_again:  # a refusal would say that no cell was sent
            run.brake.halt(str(refusal))
        else:
            run.refusal = str(refusal)
    except JournalError as error:
        run.brake.halt(str(error))
    except BaseException as error:
        run.brake.halt(f"It was cut short: {str(error) or type(error).__name__}")
        raise
    finally:
        try:
            run.mark(*_ending(run))
        except JournalError as error:  # the store will show the wave as abandoned, with no cause
            say(f"{error} Make room on that disk.")
        await run.close()


def _note_changed_graders(run: Run) -> None:
    for name, version in run.plan.graders.items():
        if run.graders[name].version != version:
            say(
                f'The grader "{name}" has changed since this wave began, and the scores that it '
                "gave then stand. To grade every stored reply anew, use `ctxlab run --reuse`."
            )


def _ending(run: Run) -> tuple[str, str | None]:
    if run.refusal:
        return "incomplete" if run.work.begun else "refused", run.refusal
    return ("incomplete", run.brake.reason) if run.due else ("completed", None)
