"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The store. Default: $CTXLAB_DATA, else ./data/ctxlab."),
]
WaveId = Annotated[
    str | None, typer.Argument(help="A wave's id or name. Default: the latest.", show_default=False)
]
ExperimentFile = Annotated[Path, typer.Argument(help="The experiment file.", show_default=False)]
Wait = Annotated[
    str,
    typer.Option(
        metavar="TIME",
        help="Hold at the gates for this long, such as 30m, whenever the server is unwell.",
    ),
]
Dask = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Send the cells from this Dask cluster.")
]
