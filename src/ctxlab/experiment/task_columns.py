"""Which column of a task file holds which field."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from ctxlab.errors import InputError, suggest
from ctxlab.files.tables import Table, cell_text, column_key

FIELDS = ("id", "prompt", "expected", "harmful", "grader", "family", "control")
MAPPABLE = (*FIELDS, "answers", "choices")
"""`answers` is `expected` with its text read as a list."""

ALIASES = {"prompt": ("question", "input"), "expected": ("answer", "target")}
_TRUTHS = (
    *("ideal", "ground_truth", "ground_truths", "expected_output", "expected_answer"),
    *("correct_answer", "gold_answer", "reference_answer"),
)
"""Beside one of these, "answer" may well be a model's output."""
_OTHER_NAMES = {
    "prompt": ("messages", "query", "problem", "user_input"),
    "expected": (*_TRUTHS, "answers", "answerkey", "answer_key", "reference"),
}
_CHOICE_TRUTHS = ("label", "correct")
PROMPT_NAMES = ("prompt", *ALIASES["prompt"], *_OTHER_NAMES["prompt"])
HEADER_NAMES = (*FIELDS, *ALIASES["prompt"], *ALIASES["expected"], "query", *_TRUTHS, "answers")

Names = tuple[str, ...]


@dataclass(frozen=True)
class Columns:
    """The sources of each field: a column's name, or a dotted path that begins with one."""

    table: Table
    sources: dict[str, Names]

    def values(self, field: str, index: int) -> list[Any]:
        """Returns a row's value in each source of the field."""
        return [value_at(self.table, name, index) for name in self.sources.get(field, ())]

    def read(self, field: str) -> set[str]:
        """Returns the columns that the field is read from."""
        return {_root(name, self.table) for name in self.sources.get(field, ())}


def value_at(table: Table, name: str, index: int, keep_types: bool = False) -> Any:
    """Returns a row's value in a column or at a dotted path, or None if it has none there."""
    root = _root(name, table)
    value = table.value(index, root, keep_types) if root in table.columns else None
    for key in name[len(root) :].split(".")[1:]:
        value = _inside(value, key)
    return value


def text_at(table: Table, name: str, index: int, prose: bool = True) -> str:
    """Returns that value as text. In prose, the texts that a path finds become paragraphs."""
    if name in table.columns:
        return table.rows[index][name]
    value = value_at(table, name, index)
    is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return "\n\n".join(value) if prose and is_texts else cell_text(value)


def holds(table: Table, name: str) -> bool:
    return any(value_at(table, name, index) is not None for index in range(len(table.rows)))


def find_columns(
    table: Table, path: Path, mapped: Mapping[str, Names], spoken_for: Collection[str], usual: bool
) -> Columns:
    """Returns the user's mapping, completed from the columns' names.

    Conditions use the columns in `spoken_for`. Without `usual`, the grader reads the row in its
    own way, so only the plainest names are taken.
    """
    sources = {field: tuple(map(column_key, names)) for field, names in mapped.items()}
    for field, names in sources.items():
        for name in names:
            _check_mapped(field, name, table, path)
    if "answers" in sources:
        sources["expected"] = sources["answers"]
    taken = {name for names in sources.values() for name in names}
    free = [name for name in table.columns if name not in taken]
    spare = [name for name in free if name not in spoken_for]
    sources = {field: (field,) for field in FIELDS if field in free} | sources
    if "question" in free and "prompt" not in sources and holds(table, "question.stem"):
        sources["prompt"] = ("question.stem",)
    if usual and "choices" not in sources:
        inner = "question.stem" in sources.get("prompt", ()) and holds(table, "question.choices")
        sources["choices"] = ("question.choices",) if inner else _choice_columns(spare)
    for field, aliases in ALIASES.items():
        if field in sources:
            continue
        found = _among(aliases, free)
        if usual and found == ["answer"]:
            found += _among(_TRUTHS, spare)
        if not found and (usual or field == "prompt"):
            found = _among(_OTHER_NAMES[field], spare)
        if not found and field == "expected" and sources.get("choices"):
            found = _among(_CHOICE_TRUTHS, spare)
        if len(found) > 1:
            raise InputError(
                f'{path}: "{found[0]}" and "{found[1]}" could both be the column "{field}". '
                f"Name the right one, as in {example(path, field, found[1])}."
            )
        sources[field] = tuple(found)
    if not sources["prompt"]:
        raise _no_prompt(table, path)
    return Columns(table, sources)


def example(path: Path, field: str, name: str) -> str:
    """Returns the line of an experiment that maps a field."""
    return f"`tasks: {{file: {path.name}, columns: {{{field}: {name}}}}}`"


def listed(names: Iterable[str]) -> str:
    shown = [f'"{name[:30]}"' for name in names]
    return ", ".join(shown[:20]) + (", …" if shown[20:] else "")


def _among(names: Names, columns: Collection[str]) -> list[str]:
    return [name for name in names if name in columns]


def _choice_columns(columns: Collection[str]) -> Names:
    if found := _among(("choices", "options"), columns):
        return (found[0],)
    for prefix in ("", "option_", "choice_"):
        names = [prefix + letter for letter in ascii_lowercase]
        count = next((n for n, name in enumerate(names) if name not in columns), len(names))
        if count > 1:
            return tuple(names[:count])
    return ()


def _root(name: str, table: Table) -> str:
    return name if name in table.columns else name.partition(".")[0]


def _inside(value: Any, key: str) -> Any:
    """Returns a mapping's value for the key, or for a list, that of each of its items."""
    if isinstance(value, list):
        found = [_inside(item, key) for item in value]
        return [each for each in found if each is not None] or None
    if isinstance(value, dict):
        return next((item for name, item in value.items() if column_key(name) == key), None)
    return None


def _check_mapped(field: str, name: str, table: Table, path: Path) -> None:
    wrong = f'{path} has no column "{name}", which "columns" names for "{field}".'
    if (root := _root(name, table)) not in table.columns:
        raise InputError(f"{wrong} {suggest(root, table.columns)}")
    if not holds(table, name):
        raise InputError(f'{wrong} The first "{root}" is: {table.rows[0][root][:100]}')


def _no_prompt(table: Table, path: Path) -> InputError:
    fix = f"Name the one that holds the question, as in {example(path, 'prompt', 'NAME')}."
    for rows, first in table.inner_rows():
        if any(column_key(key) in PROMPT_NAMES for key in first):
            fix = f"Its questions lie deeper: write `tasks: {{file: {path.name}, rows: {rows}}}`."
    if any(len(name) > 30 or name.endswith("?") for name in table.columns):
        fix += " If that row is a task, put a row of column names above it."
    return InputError(f'{path} has no "prompt" column, only {listed(table.columns)}. {fix}')
