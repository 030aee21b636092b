"""Putting a place in a file before an error that does not know its own."""

from collections.abc import Iterator
from contextlib import contextmanager

from ctxlab.errors import InputError


class _PlacedError(InputError):
    pass


@contextmanager
def at(place: str) -> Iterator[None]:
    """The innermost place stands."""
    try:
        yield
    except _PlacedError:
        raise
    except InputError as error:
        raise _PlacedError(f"{place}: {error}") from None
