"""Waves written straight into a journal, for tests of what reads a store."""

import json
from collections.abc import Sequence
from typing import Any

from ctxlab.core.design import Arm, Design
from ctxlab.store.store import Store


def chat(*messages: tuple[str, str]) -> str:
    turns = [{"role": role, "content": text} for role, text in messages]
    return json.dumps({"model": "tiny:1b", "messages": turns})


def write_wave(
    store: Store,
    cells: Sequence[dict[str, Any]],
    *,
    wave_id: str = "w1",
    status: str = "completed",
    detail: str | None = None,
    gates: Sequence[dict[str, Any]] = (),
    task: dict[str, Any] | None = None,
    **wave: Any,
) -> None:
    """A cell has `task` and `condition`, and may have `calls` and any column of its attempt.

    With the status `pending` it has no attempt. `task` holds columns for every task.
    """
    own = {"wave_id": wave_id}
    conditions = dict.fromkeys(cell["condition"] for cell in cells) or ["none"]
    design = Design(arms=tuple(Arm(name=name) for name in conditions))
    with store.journal() as journal:
        for name in dict.fromkeys(cell["task"] for cell in cells):
            asked = {"task": name, "prompt": f"What of {name}?", "control": False}
            journal.append("tasks", own | asked | (task or {}))
        for position, given in enumerate(cells):
            ids = own | {"cell_id": f"{wave_id}.{position}", "attempt": 1}
            cell = ids | {"reader": "small", "repeat": 0, "block": 0, "status": "graded"} | given
            calls = cell.pop("calls", ())
            journal.append("cells", cell | {"position": position})
            for turn, call in enumerate(calls, 1):
                usual = {
                    "reader": cell["reader"],
                    "kind": "cell",
                    "turn": turn,
                    "proof": "rendered",
                }
                journal.append("calls", ids | usual | call)
            if cell["status"] != "pending":
                journal.append("attempts", {"proof": "rendered"} | cell)
        journal.extend("gates", (own | gate for gate in gates))
        named = {"name": "study", "plan_digest": "ab" * 32, "design": design.model_dump_json()}
        journal.append("waves", own | named | wave)
        journal.append("statuses", own | {"status": status, "detail": detail})
