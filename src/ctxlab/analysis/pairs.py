"""Which arms are compared, and which of those comparisons share one error rate."""

from ctxlab.analysis.grid import Pair
from ctxlab.core.design import ArmRole, Design
from ctxlab.errors import InputError, suggest


def pairs(design: Design, baseline: str | None = None) -> dict[Pair, ArmRole]:
    """The frozen rule's pairs or, given a `baseline`, every other arm against that one."""
    names = [arm.name for arm in design.arms]
    if baseline is not None and baseline not in names:
        raise InputError(
            f'The baseline "{baseline}" is not a condition of this wave. {suggest(baseline, names)}'
        )
    declared = design.decision.compare if baseline is None else ()
    chosen: dict[Pair, ArmRole] = dict.fromkeys(declared, "arm")
    first = names[0] if baseline is None else baseline
    for arm in (arm for arm in design.arms if arm.role != "probe"):
        against = arm.copy_of or (arm.against if baseline is None else None) or first
        if arm.name not in (first, against) and not (declared and arm.role == "arm"):
            chosen.setdefault((against, arm.name), arm.role)
    return chosen


def declared_identical(design: Design, pair: Pair) -> bool:
    originals = {arm.name: arm.copy_of or arm.name for arm in design.arms}
    return originals[pair[0]] == originals[pair[1]]
