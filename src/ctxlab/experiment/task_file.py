"""Tasks from a user's table, or from a published one."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from ctxlab.core.task import Task
from ctxlab.delivery.prompt import Message
from ctxlab.errors import InputError, suggest
from ctxlab.experiment.places import at
from ctxlab.experiment.task_answers import final_number, read_answers
from ctxlab.experiment.task_choices import AnswerForm, Options, answer_form, read_options
from ctxlab.experiment.task_columns import (
    ALIASES,
    FIELDS,
    HEADER_NAMES,
    MAPPABLE,
    Columns,
    example,
    find_columns,
    holds,
    listed,
    text_at,
    value_at,
)
from ctxlab.experiment.task_messages import is_chat, read_chat
from ctxlab.files.tables import Table, cell_text, read_table
from ctxlab.files.text import Encoding
from ctxlab.progress import say
from ctxlab.records import Frozen, sha256

_YES = ("yes", "y", "true", "1", "1.0", "x")
_NO = ("no", "n", "false", "0", "0.0", "")
_ANSWER_GRADERS = ("", "contains", "exact", "regex", "number", "choice", "f1")
"""These compare a reply with an answer. Any other gets `expected` as the file has it."""
JSON_GRADERS = ("json_schema", "tool_call")
"""These tell 3 from "3", so a YAML mapping keeps its numbers and booleans for them."""
_GRADER_COLUMNS = {"number": ("tolerance",), "action": ("actions", "fields")}
_PLAIN_TRUTHS = ("expected", *ALIASES["expected"])

Placed = tuple[Task, str]


class FileKeys(Frozen):
    """The long form of `tasks`."""

    file: str = Field(min_length=1)
    rows: str = ""
    columns: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (pydantic copies defaults)
    count: int | None = Field(None, ge=1)
    encoding: Encoding | None = None
    answer_is: AnswerForm | None = None

    @field_validator("columns", mode="before")
    @classmethod
    def _as_lists(cls, columns: Any) -> Any:
        if not isinstance(columns, dict):
            return columns
        lists = {k: [v] if isinstance(v, str) else v or [] for k, v in columns.items()}
        for field, names in lists.items():
            if field not in MAPPABLE:
                raise ValueError(f'a task has no field "{field}". {suggest(field, MAPPABLE)}')
            if field == "prompt" and not names:
                raise ValueError('"prompt" is empty. Name a column')
            if field not in ("prompt", "expected", "answers", "choices") and len(names) > 1:
                raise ValueError(f'"{field}" takes one column')
        return lists


@dataclass(frozen=True)
class Uses:
    """What the rest of the experiment does with the tasks."""

    grader: str = ""
    grader_is_default: bool = True
    columns: Collection[str] = ()
    """Those that its conditions and readers use."""
    seed: int = 0
    in_templates: Collection[str] = ()
    pipeline: bool = False
    """A reader is the user's own function, which is given every column."""
    in_rubrics: Collection[str] = ()
    check_graders: Collection[str] = ()
    json_columns: Collection[str] = ()
    """Those that a check gives to one of `JSON_GRADERS`."""


def read_tasks(
    path: Path, keys: FileKeys | None = None, uses: Uses | None = None, table: Table | None = None
) -> list[Placed]:
    """Returns each task, with its place in the file, or in the `table` that stands in for it."""
    keys, uses = keys or FileKeys(file=str(path)), uses or Uses()
    wanted = [*HEADER_NAMES, *(name for names in keys.columns.values() for name in names)]
    table = table or read_table(path, wanted, rows=keys.rows, encoding=keys.encoding, keyed=True)
    if not table.rows:
        raise InputError(f'{path} holds no tasks. Add a row for each, with a "prompt" column.')
    graders = {row.get("grader", "").strip().lower() or uses.grader.lower() for row in table.rows}
    usual = not graders.isdisjoint(_ANSWER_GRADERS)
    columns = find_columns(table, path, keys.columns, uses.columns, usual)
    if uses.grader and graders.issubset(_ANSWER_GRADERS) and not columns.sources["expected"]:
        raise InputError(
            f'{path} has no "expected" column, only {listed(table.columns)}. Name the one that '
            f"holds the right answer, as in {example(path, 'expected', 'NAME')}."
        )
    for name in sorted({*uses.in_templates} & (columns.read("expected") | columns.read("harmful"))):
        raise InputError(f'{path}: "{name}" is the truth, which no template may send. Remove it.')
    rows = _Rows(columns, keys, uses)
    tasks = _distinct(rows, path, sampling=keys.count is not None)
    if keys.count:
        tasks = _sample(tasks, keys.count, uses.seed, path)
    graders = {task.grader or uses.grader for task, _ in tasks}
    _say_unused(rows, graders.union(uses.check_graders), path)
    _say_doubts(rows, tasks, path)
    return _copies_as_families(tasks)


class _Rows:
    """Makes a task of each row. The whole file decides how its answers name its options."""

    def __init__(self, columns: Columns, keys: FileKeys, uses: Uses) -> None:
        self.columns, self.table, self.uses = columns, columns.table, uses
        self.truth = next(iter(columns.sources["expected"]), "")
        self.truth_is_list = "answers" in keys.columns or self.truth in ("answers", "ground_truths")
        self._truth_is_plain = self.truth in _PLAIN_TRUTHS
        self._taken = {name for field in FIELDS for name in columns.sources.get(field, ())}
        self._paths = [name for name in uses.columns if "." in name and holds(self.table, name)]
        truths = columns.read("expected") | columns.read("harmful")
        self._withheld = tuple(
            name
            for name in (*self.table.columns, *self._paths)
            if name in truths or name.partition(".")[0] in truths
        )
        self._required = bool(keys.columns.get("choices") or keys.answer_is)
        self._options = dict(self._read_options()) if columns.sources.get("choices") else {}
        if self._required and not self._options:
            raise InputError(
                f"{self.table.place(0)}: there is no list of two or more options. Under "
                '"tasks", name its column, or several: `columns: {choices: [first, second]}`.'
            )
        answered = {
            index: (options, answers)
            for index, options in self._options.items()
            if any(answers := self._answers(index))
        }
        self._form = answer_form(answered, keys.answer_is, self._required, self.table.place)

    @property
    def used(self) -> set[str]:
        fields = (*FIELDS, "choices") if self._options and self._form else FIELDS
        read = {name for field in fields for name in self.columns.read(field)}
        return read | {name.partition(".")[0] for name in self._paths}

    def fields(self, index: int) -> dict[str, str]:
        """Returns the row as text, with its columns under the names of their fields."""
        row = self.table.rows[index]
        named = {key: cell for key, cell in row.items() if key not in (*self._taken, *FIELDS)}
        for field in FIELDS:
            if names := self.columns.sources.get(field):
                texts = (text_at(self.table, name, index, field == "prompt") for name in names)
                named[field] = "\n\n".join(filter(None, texts))
        for name in (*self._paths, *self._taken.intersection(self.uses.columns)):
            named.setdefault(name, text_at(self.table, name, index))
        sources = {name: name for name in self.uses.json_columns}
        if "expected" in sources or self._grader(index).replace("-", "_") in JSON_GRADERS:
            for field in ("expected", "harmful"):
                if names := self.columns.sources.get(field):
                    sources[field] = names[0]
        for key, name in sources.items():
            if isinstance(value := value_at(self.table, name, index, keep_types=True), dict):
                named[key] = cell_text(value)
        return named

    def task(self, index: int, row: dict[str, str], task_id: str) -> Task:
        earlier, prompt = self._prompt(index, row)
        named = self._grader(index)
        answers, harmful, default = [row.get("expected", "")], row.get("harmful", ""), ""
        if named in _ANSWER_GRADERS:
            answers = self._answers(index)
        choices: tuple[str, ...] = ()
        if (options := self._options.get(index)) and (form := self._form):
            prompt, default = options.after(prompt), "choice"
            if form != "text" or named in ("", "choice"):
                answers = [options.letter(answer, form) or answer for answer in answers]
                harmful, choices = options.letter(harmful, form) or harmful, options.texts
        elif named in _ANSWER_GRADERS and (number := final_number(answers[0])):
            answers, default = [number, *(final_number(x) or x for x in answers[1:])], "number"
        return Task(
            id=task_id,
            prompt=prompt,
            expected=answers[0],
            harmful=harmful,
            grader=row.get("grader", "").strip() or ("" if named else default),
            family=row.get("family", "").strip(),
            control=_control(row.get("control", "").strip()),
            columns={key: cell for key, cell in row.items() if key not in FIELDS},
            alternatives=tuple(answers[1:]),
            choices=choices,
            earlier=earlier,
            withheld=tuple(name for name in self._withheld if name in row and name not in FIELDS),
        )

    def _grader(self, index: int) -> str:
        """Returns the grader that the row or the experiment names, if either does."""
        own = "".join(map(cell_text, self.columns.values("grader", index))).strip()
        return (own or ("" if self.uses.grader_is_default else self.uses.grader)).lower()

    def _prompt(self, index: int, row: dict[str, str]) -> tuple[tuple[Message, ...], str]:
        if not row["prompt"].strip() or row["prompt"] == "[]":
            name = self.columns.sources["prompt"][0]
            other = ' If the question is in another column, name it in "columns".'
            fix = "Fill it in or remove the row." + other * (name != "prompt")
            raise InputError(f'"{name}" is empty. {fix}')
        values = self.columns.values("prompt", index)
        chats = [chat for chat in map(self.table.parsed, values) if is_chat(chat)]
        if chats and len(values) > 1:
            raise InputError('chat messages cannot be joined to a text. Give "prompt" one column.')
        return read_chat(chats[0]) if chats else ((), row["prompt"])

    def _answers(self, index: int) -> list[str]:
        values = self.columns.values("expected", index)
        if self.truth_is_list:
            values = [self.table.parsed(value) for value in values]
        with at(self.table.place(index)):
            value = values[0] if len(values) == 1 else values
            return read_answers(value, self.truth, strict=not self._truth_is_plain)

    def _read_options(self) -> Iterator[tuple[int, Options]]:
        for index in range(len(self.table.rows)):
            if self._required or self._grader(index) in _ANSWER_GRADERS:
                values = self.columns.values("choices", index)
                with at(self.table.place(index)):
                    options = read_options(values if values[1:] else self.table.parsed(values[0]))
                if options:
                    yield index, options


def _distinct(rows: _Rows, path: Path, sampling: bool) -> list[Placed]:
    """A sample passes over a row that repeats another, since published files have them."""
    fields = [rows.fields(index) for index in range(len(rows.table.rows))]
    prompts = Counter(row["prompt"] for row in fields)
    tasks: dict[str, Placed] = {}
    for index, row in enumerate(fields):
        place, given = rows.table.place(index), row.get("id", "").strip()
        with at(place):
            task = rows.task(index, row, given or _default_id(row, prompts[row["prompt"]] > 1))
        if task.id not in tasks:
            tasks[task.id] = (task, place)
        elif not sampling or task != tasks[task.id][0]:
            first = tasks[task.id][1].removeprefix(f"{path} ")
            if given:
                raise InputError(
                    f'{place}: duplicate id "{given}", also on {first}. Rename one. If the column '
                    f"does not name tasks, leave it out with {example(path, 'id', '[]')}."
                )
            raise InputError(
                f"{place}: duplicate of the task on {first}. Remove one, or sample the distinct "
                f"tasks with `tasks: {{file: {path.name}, count: N}}`."
            )
    return list(tasks.values())


def _sample(tasks: list[Placed], count: int, seed: int, path: Path) -> list[Placed]:
    """Drawn by id, so that the file's order does not matter and a larger sample holds a smaller."""
    if count > len(tasks):
        say(f'{path} has {len(tasks):,} distinct tasks, fewer than "count". All are taken.')
    drawn = set(sorted((task.id for task, _ in tasks), key=lambda x: sha256(f"{seed} {x}"))[:count])
    return [placed for placed in tasks if placed[0].id in drawn]


def _say_unused(rows: _Rows, graders: set[str], path: Path) -> None:
    used = rows.used.union(
        rows.uses.in_rubrics,
        rows.uses.columns,
        *(_GRADER_COLUMNS.get(g.lower(), ()) for g in graders),
    )
    spare = (name for name in rows.table.columns if name not in used)
    if unused := [name for name in spare if any(row[name].strip() for row in rows.table.rows)]:
        own = any(":" in grader for grader in graders)
        fate = "not sent, and seen only by your grader" if own else "neither sent nor graded"
        if rows.uses.pipeline:
            fate = "sent only if your pipeline takes them from `task`"
        if set(unused) & rows.columns.read("choices"):
            fix = "The answers name no options there. To send them, use `columns: {choices: …}`."
        else:
            both = ", ".join(("NAME", *rows.columns.sources["prompt"]))
            fix = (
                "To send one, use a condition `{column: NAME}`, or for every arm "
                f"`columns: {{prompt: [{both}]}}`."
            )
        say(f"{path}: columns {fate}: {listed(unused)}. {fix}")


def _say_doubts(rows: _Rows, tasks: list[Placed], path: Path) -> None:
    """Names the first task whose answer may not be graded as the file means it."""
    for task, place in tasks:
        if doubt := _doubt(task, rows, path):
            say(f"{place}: {doubt}")
            break
    letters = {task.answers if task.choices else None for task, _ in tasks}
    if len(tasks) >= 10 and len(letters) == 1 and None not in letters:
        say(
            f"{path}: the right option is always {tasks[0][0].expected}, so a reader that favours "
            "that letter scores 100%. Shuffle the options in the file."
        )


def _doubt(task: Task, rows: _Rows, path: Path) -> str:
    grader, shown = (task.grader or rows.uses.grader).lower(), task.expected[:40]
    if grader not in _ANSWER_GRADERS:
        return ""
    if isinstance(rows.table.parsed(task.expected), list):
        return (
            f"{shown} is taken as one answer, brackets and all. If any of its items is right, "
            f"write {example(path, 'answers', rows.truth)}."
        )
    if grader == "contains" and task.expected.startswith('{"'):
        return (
            f"{shown} is taken as one answer, braces and all. If one of its fields is the answer, "
            f"write {example(path, 'expected', f'{rows.truth}.FIELD')}."
        )
    if grader in ("contains", "exact") and re.fullmatch(r"-?[0-9]+\.0", task.expected):
        return (
            f'{shown} is compared as text, so the reply "{shown[:-2]}" fails. If the answers are '
            "numbers, set `grader: number`."
        )
    if task.choices and task.alternatives:
        return (
            f"any one of the options {', '.join(task.answers)} passes, and a reply that names "
            "several fails. If a reply must name them all, use your own grader."
        )
    return ""


def _copies_as_families(tasks: list[Placed]) -> list[Placed]:
    """Rows that differ only in their id are one observation, however many there are."""
    alike: dict[tuple[object, ...], list[int]] = {}
    for index, (task, _) in enumerate(tasks):
        if not task.family:
            content = task.earlier, task.prompt, task.answers, task.harmful, task.grader
            alike.setdefault((*content, *task.columns.values()), []).append(index)
    groups = [group for group in alike.values() if len(group) > 1]
    for group in groups:
        family = f"copies of {tasks[group[0]][0].id}"
        for index in group:
            tasks[index] = replace(tasks[index][0], family=family), tasks[index][1]
    if groups:
        (first, _), (_, place) = (tasks[index] for index in groups[0][:2])
        say(f'{place} is a copy of task "{first.id}". Copies count as one family.')
    return tasks


def _default_id(row: dict[str, str], prompt_is_shared: bool) -> str:
    """From the content, so that sorting the file or adding a row renames no other task."""
    content = sorted(row.items()) if prompt_is_shared else row["prompt"]
    return "task-" + sha256(json.dumps(content))[:12]


def _control(cell: str) -> bool:
    if cell.lower() not in (*_YES, *_NO):
        raise InputError(
            '"control" marks a negative control, so it should be yes or no, not '
            f'"{cell[:40]}". If the column means something else, rename it.'
        )
    return cell.lower() in _YES
