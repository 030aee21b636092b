"""The report that the Python functions return. Its main keys have types, and the rest are Any."""

from typing import TYPE_CHECKING, Any, Literal, overload

from ctxlab.analysis.verdict import Verdict
from ctxlab.reporting import report

if TYPE_CHECKING:

    class Arm(dict[str, Any]):
        @overload
        def __getitem__(self, key: Literal["reader", "condition"], /) -> str: ...
        @overload
        def __getitem__(self, key: Literal["score", "harmful", "cost"], /) -> float | None: ...
        @overload
        def __getitem__(self, key: str, /) -> Any: ...
        def __getitem__(self, key: str, /) -> Any: ...

    class Comparison(dict[str, Any]):
        @overload
        def __getitem__(self, key: Literal["reader", "baseline", "condition"], /) -> str: ...
        @overload
        def __getitem__(self, key: Literal["verdict"], /) -> Verdict: ...
        @overload
        def __getitem__(self, key: Literal["difference"], /) -> float | None: ...
        @overload
        def __getitem__(self, key: Literal["interval"], /) -> list[float]: ...
        @overload
        def __getitem__(self, key: Literal["warnings"], /) -> list[str]: ...
        @overload
        def __getitem__(self, key: str, /) -> Any: ...
        def __getitem__(self, key: str, /) -> Any: ...


class Report(dict[str, Any]):
    """What `ctxlab report --json` prints. In a notebook it shows its verdicts and tables."""

    _source: report.Report | None = None

    @classmethod
    def _of(cls, source: report.Report) -> "Report":
        made = cls(source.as_json())
        made._source = source
        return made

    def _repr_html_(self) -> str | None:
        from ctxlab.reporting.notebook import notebook_html  # slow, and only a notebook needs it

        return notebook_html(self._source) if self._source else None

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds a plain dict, so that any version can load it."""
        return dict, (dict(self),)

    if TYPE_CHECKING:

        @overload
        def __getitem__(self, key: Literal["wave", "status"], /) -> str: ...
        @overload
        def __getitem__(self, key: Literal["arms"], /) -> list[Arm]: ...
        @overload
        def __getitem__(self, key: Literal["comparisons"], /) -> list[Comparison]: ...
        @overload
        def __getitem__(self, key: str, /) -> Any: ...
        def __getitem__(self, key: str, /) -> Any: ...
