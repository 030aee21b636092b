"""Two waves as one, in which each condition is compared with itself in the other wave."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from ctxlab.analysis.cells import complete
from ctxlab.analysis.labelled import checked_labels
from ctxlab.core.design import Arm, Design
from ctxlab.errors import InputError

_KEY = ["reader", "condition", "task"]


@dataclass(frozen=True)
class WaveCells:
    id: str
    cells: pd.DataFrame
    design: Design


@dataclass(frozen=True)
class Joined:
    cells: pd.DataFrame
    design: Design
    reused: int
    """Cells that were left out because their replies were not new."""
    stopped: bool
    """One of the waves skipped cells by plan, and their tasks were left out."""
    other: str
    """The other wave's id."""


def paired_readers(now: WaveCells, other: WaveCells) -> dict[str, str]:
    """Map readers to those of the same name in the other wave, or the only one to the only one."""
    own, others = (list(each.cells["reader"].unique()) for each in (now, other))
    if len(own) == len(others) == 1:
        return {own[0]: others[0]}
    return {name: name for name in own if name in others}


def join(
    now: WaveCells,
    other: WaveCells,
    readers: Mapping[str, str],
    tasks: Collection[str],
    other_is_earlier: bool = True,
) -> Joined:
    """Keep the cells of `tasks` that both waves meant to send. Unfinished ones stay, as missing.

    A reply that the later wave reused says nothing new, and would pass for a reply that held.
    """
    others = {arm.name: arm for arm in other.design.arms}
    arms = [arm for arm in now.design.arms if arm.name in others and arm.role != "probe"]
    for noun, shared in (("condition", arms), ("reader", readers), ("task", tasks)):
        if not shared:
            same = "id, prompt and answer" if noun == "task" else "name"
            raise InputError(
                f"Waves {now.id} and {other.id} have no {noun} with the same {same}, so there is "
                "nothing to pair. To list the waves, run: ctxlab waves"
            )
    new, old = complete(now.cells), complete(other.cells)
    new["label"], old["label"] = checked_labels(new, now.design), checked_labels(old, other.design)
    old["reader"] = old["reader"].map({was: name for name, was in readers.items()}).astype("string")
    new, old = (it[it["task"].isin(tasks)] for it in (new, old))
    new, old = _shared(new, old)
    stopped = any((it["skip"] == "stopped").any() for it in (new, old))
    new, old = (it[it["skip"] != "stopped"] for it in (new, old))
    reused = int((new if other_is_earlier else old)["reused"].sum())
    new, old = (new[~new["reused"]], old) if other_is_earlier else (new, old[~old["reused"]])
    new, old = _shared(new, old)
    if new.empty:
        raise InputError(
            f"Waves {now.id} and {other.id} have no fresh replies to the same tasks, since the "
            "later one reused them or sent none. Run the experiment without --reuse."
        )
    of_task = new.drop_duplicates("task").set_index("task")
    old = old.assign(
        condition=f"{other.id}/" + old["condition"],
        **{name: old["task"].map(of_task[name]) for name in ("family", "control")},
    )
    return Joined(pd.concat([old, new]), _design(now, other, arms), reused, stopped, other.id)


def _shared(new: pd.DataFrame, old: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    in_new, in_old = (pd.MultiIndex.from_frame(it[_KEY]) for it in (new, old))
    return new[in_new.isin(in_old)], old[in_old.isin(in_new)]


def _design(now: WaveCells, other: WaveCells, arms: list[Arm]) -> Design:
    """Each arm is declared a copy of its baseline, since the same bytes are no fault here."""
    prepared = {arm.name: arm.preparation for arm in other.design.arms}
    pairs = {f"{other.id}/{arm.name}": arm for arm in arms}
    both = [
        each
        for was, arm in pairs.items()
        for each in (
            Arm(name=was, preparation=prepared[arm.name]),
            Arm(name=arm.name, copy_of=was, preparation=arm.preparation),
        )
    ]
    compare = tuple((was, arm.name) for was, arm in pairs.items())
    whole = {"compare": compare, "stop_early": False, "race": False}
    designs = now.design, other.design
    checked = {check.name for check in other.design.checks}
    # Each wave's scores and labels already allow for its own checks that must pass.
    checks = (it.model_copy(update={"must_pass": False}) for it in now.design.checks)
    return now.design.model_copy(
        update={
            "arms": tuple(both),
            "control": None,
            "judged": any(it.rests_on_judge for it in designs),
            "judge_trusted": not any(it.needs_labels or it.unchecked_checks for it in designs),
            "decision": now.design.decision.model_copy(update=whole),
            "checks": tuple(check for check in checks if check.name in checked),
        }
    )
