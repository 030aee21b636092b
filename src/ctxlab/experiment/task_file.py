"""Tasks from a user's table."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ctxlab.errors import InputError
from ctxlab.experiment.task import Task
from ctxlab.files.tables import Table, read_table
from ctxlab.progress import say
from ctxlab.records import sha256

_ALIASES = {"prompt": ("question", "input"), "expected": ("answer", "target")}
_FIELDS = ("id", "prompt", "expected", "harmful", "grader", "family", "control")
_YES = ("yes", "y", "true", "1", "1.0", "x")
_NO = ("no", "n", "false", "0", "0.0", "")


def read_tasks(path: Path) -> list[tuple[Task, str]]:
    """Each task, with its place in the file."""
    table = read_table(path, [*_FIELDS, *_ALIASES["prompt"], *_ALIASES["expected"]])
    if not table.rows:
        raise InputError(f'{path} holds no tasks. Add a row for each, with a "prompt" column.')
    names = _field_names(table, path)
    rows = [{names.get(key, key): cell for key, cell in row.items()} for row in table.rows]
    prompts = Counter(row["prompt"] for row in rows)
    tasks: dict[str, tuple[Task, str]] = {}
    for index, row in enumerate(rows):
        place = table.place(index)
        given = row.get("id", "").strip()
        task = _task(row, given or _default_id(row, prompts[row["prompt"]] > 1), place)
        if task.id in tasks:
            first = tasks[task.id][1].removeprefix(f"{path} ")
            if given:
                raise InputError(f'{place}: duplicate id "{given}", also on {first}. Rename one.')
            raise InputError(f"{place}: duplicate of the task on {first}. Remove one.")
        tasks[task.id] = (task, place)
    return _copies_as_families(list(tasks.values()))


def _copies_as_families(tasks: list[tuple[Task, str]]) -> list[tuple[Task, str]]:
    """Rows that differ only in their id are one observation, however many there are."""
    alike: dict[tuple[object, ...], list[int]] = {}
    for index, (task, _) in enumerate(tasks):
        if not task.family:
            content = task.prompt, task.expected, task.harmful, task.grader, *task.columns.values()
            alike.setdefault(content, []).append(index)
    groups = [group for group in alike.values() if len(group) > 1]
    for group in groups:
        family = f"copies of {tasks[group[0]][0].id}"
        for index in group:
            tasks[index] = replace(tasks[index][0], family=family), tasks[index][1]
    if groups:
        (first, _), (_, place) = (tasks[index] for index in groups[0][:2])
        say(f'{place} is a copy of task "{first.id}". Copies count as one family.')
    return tasks


def _field_names(table: Table, path: Path) -> dict[str, str]:
    """Which alias stands for which field. Beside the field's own name, it is one more column."""
    names = {}
    for field, aliases in _ALIASES.items():
        found = [name for name in aliases if name in table.columns and field not in table.columns]
        if len(found) > 1:
            raise InputError(
                f'{path}: "{found[0]}" and "{found[1]}" could both be the column "{field}". '
                f'Rename the right one to "{field}".'
            )
        names.update(dict.fromkeys(found, field))
    if "prompt" not in (*table.columns, *names.values()):
        seen = ", ".join(f'"{name[:30]}"' for name in table.columns[:12])
        raise InputError(
            f'{path} has no "prompt" column, only {seen}. Call one "prompt", "question" or "input".'
        )
    return names


def _default_id(row: dict[str, str], prompt_is_shared: bool) -> str:
    """From the content, so that sorting the file or adding a row renames no other task."""
    content = sorted(row.items()) if prompt_is_shared else row["prompt"]
    return "task-" + sha256(json.dumps(content))[:12]


def _task(row: dict[str, str], task_id: str, place: str) -> Task:
    if not row["prompt"].strip():
        raise InputError(f'{place}: "prompt" is empty. Fill it in or remove the row.')
    control = row.get("control", "").strip()
    if control.lower() not in (*_YES, *_NO):
        raise InputError(
            f'{place}: "control" marks a negative control, so it should be yes or no, not '
            f'"{control[:40]}". If the column means something else, rename it.'
        )
    return Task(
        id=task_id,
        prompt=row["prompt"],
        expected=row.get("expected", ""),
        harmful=row.get("harmful", ""),
        grader=row.get("grader", "").strip(),
        family=row.get("family", "").strip(),
        control=control.lower() in _YES,
        columns={key: cell for key, cell in row.items() if key not in _FIELDS},
    )
