"""How to mend imported results, in the words of the command line or of pandas."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    """The words that differ between a file on the command line and a DataFrame."""

    name_columns: str
    name_column: str
    no_family: str
    no_judge: str
    duplicates: str
    baseline: str


FOR_A_FILE = Advice(
    name_columns="Run `ctxlab import` again with: {}",
    name_column="--map {}=COLUMN",
    no_family="leave the column out with --map family=",
    no_judge="leave it out with --map judge=",
    duplicates="If they are separate runs or models, add --map repeat=COLUMN or --map "
    "reader=COLUMN. If the later row replaces the earlier, add --keep last.",
    baseline='--baseline "{}" is not a condition in the file.',
)
FOR_A_FRAME = Advice(
    name_columns="Use: {}",
    name_column='frame.rename(columns={{COLUMN: "{}"}})',
    no_family="drop the column.",
    no_judge="drop it.",
    duplicates='If they are separate runs or models, add a column "repeat" or "reader". If the '
    'later row replaces the earlier, use drop_duplicates(…, keep="last").',
    baseline='the baseline "{}" is not a condition in the frame.',
)
