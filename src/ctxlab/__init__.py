"""Did a context reach the model, and did it help?

`run`, `rerun`, `report`, `compare` and `sql` are the whole Python interface, with the report that
they return and the errors that they raise.
"""

from typing import TYPE_CHECKING, Any

from ctxlab.errors import CtxlabError, InputError, RefusedError

if TYPE_CHECKING:
    from ctxlab.api import Report, compare, report, rerun, run, sql

__version__ = "0.1.0"
__all__ = [
    "CtxlabError",
    "InputError",
    "RefusedError",
    "Report",
    "compare",
    "report",
    "rerun",
    "run",
    "sql",
]


def _load(name: str) -> Any:
    """Load the functions on first use, so that the command line starts without them."""
    if name not in __all__:
        raise AttributeError(f"module 'ctxlab' has no attribute '{name}'")
    from ctxlab import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]


if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these
    __getattr__ = _load
