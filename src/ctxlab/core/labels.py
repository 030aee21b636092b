"""The columns by which tasks can be sliced."""

from collections.abc import Iterable, Mapping, Sequence

from ctxlab.errors import InputError, suggest
from ctxlab.files.tables import column_key

FIELDS = ("family", "grader", "expected")
"""A task's own fields that serve as columns too."""
MOST_VALUES = 200


def labels_of(tasks: Sequence[Mapping[str, str]], columns: Iterable[str]) -> dict[str, list[str]]:
    """Return each column's value for each task. Raises InputError for one that makes no slices."""
    known = {column_key(name): name for task in tasks for name, value in task.items() if value}
    labels = {}
    for column in columns:
        if (name := known.get(column_key(column))) is None:
            hint = suggest(column, sorted(known)) if known else "They have none to slice by."
            raise InputError(f'the tasks have no column "{column}", or it is empty. {hint}')
        labels[name] = [(task.get(name) or "").strip() for task in tasks]
        if (values := len(set(labels[name]))) > MOST_VALUES:
            raise InputError(
                f'the column "{column}" has {values:,} different values, and at most '
                f"{MOST_VALUES} can be slices. Use a column that groups the tasks."
            )
    return labels
