"""The errors that reach a user as a message and an exit status, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CtxlabError(Exception):
    """The message says what happened, where, and what to do next."""

    exit_status = 1


class InputError(CtxlabError):
    """A file, key or argument is wrong."""

    exit_status = 2


class RefusedError(CtxlabError):
    """A gate, a server or the compiler would not let the work go on."""

    exit_status = 3


class VerdictError(CtxlabError):
    """The verdict that `--fail-on` names was reached."""

    exit_status = 4


def suggest(name: str, choices: Iterable[str]) -> str:
    """One sentence that points from an unknown name to the known ones."""
    known = list(choices)
    if close := get_close_matches(name, known, n=1):
        return f'Did you mean "{close[0]}"?'
    more = ", …" if len(known) > 30 else ""
    return f"Choose from: {', '.join(known[:30])}{more}."
