"""Calls the user's function, and checks what it returns. This runs in the function's process."""

import inspect
import numbers
import os
import re
import reprlib
import traceback
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypedDict

from ctxlab.errors import InputError, suggest
from ctxlab.readers.secrets import Secrets

ARGUMENTS = ("prompt", "context", "params", "task")
ANY = "**"
"""Stands among a function's parameters for `**kwargs`."""
COUNTS = ("input_tokens", "cached_tokens", "output_tokens")
LONGEST_REPLY = 16 << 20
_KEYS = ("reply", "context", *COUNTS)
_SECRET_NAME = re.compile(r"(?i)(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$")


class Result(TypedDict, total=False):
    reply: str
    context: list[str]
    """What the pipeline says that it retrieved."""
    counts: dict[str, int]
    error: str
    """Given in place of a reply."""
    files: list[str]
    """The user's files that the process has read so far."""


def parameters_of(function: Callable[..., Any]) -> list[str]:
    """Return which of the four arguments it takes. Raises InputError if it needs another."""
    names = []
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        raise InputError("its parameters cannot be read. Wrap it in a Python function.") from None
    for each in parameters.values():
        if each.kind is each.VAR_KEYWORD:
            names.append(ANY)
        elif each.name in ARGUMENTS and each.kind is not each.POSITIONAL_ONLY:
            names.append(each.name)
        elif each.default is each.empty and each.kind is not each.VAR_POSITIONAL:
            raise InputError(
                f'the function needs "{each.name}", and is given only these, by name: '
                f"{', '.join(ARGUMENTS)}. Rename that parameter."
            )
    return names


def call(
    function: Callable[..., Any],
    arguments: dict[str, Any],
    run: Callable[[Coroutine[Any, Any, Any]], Any],
) -> Result:
    """`run` must give an async function the same loop each time: its clients may be bound to it."""

    async def awaited(pending: Any) -> Any:
        return await pending

    try:
        returned = function(**arguments)
        returned = run(awaited(returned)) if inspect.isawaitable(returned) else returned
    except BaseException as error:  # sys.exit and a cancellation too
        return Result(error=f"the pipeline raised {described(error)}")
    try:
        return _checked(returned)
    except ValueError as error:
        return Result(error=without_secrets(f"the pipeline returned {error}"))


def described(error: BaseException) -> str:
    """Return the error's last line, and then its traceback."""
    inner = error.__traceback__ and error.__traceback__.tb_next
    lines = without_secrets("".join(traceback.format_exception(type(error), error, inner)).rstrip())
    said = without_secrets(str(error))
    return _storable(f"{type(error).__name__}: {said[:500]}\n{lines[-20_000:]}")


def without_secrets(text: str) -> str:
    """An error may quote an address or a header that holds a key from the environment."""
    values = (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
    return Secrets(*values).hidden(text)


def _checked(returned: Any) -> Result:
    given = returned if isinstance(returned, Mapping) else {"reply": returned}
    for key in given:
        if key not in _KEYS:
            raise ValueError(f'the key "{key}". {suggest(str(key), _KEYS)}')
    if not isinstance(reply := given.get("reply"), str):
        raise ValueError(f'{reprlib.repr(returned)}. Return a text, or a dict with a text "reply".')
    context = given.get("context")
    passages = [context] if isinstance(context, str) else [] if context is None else context
    if not isinstance(passages, list | tuple) or not all(isinstance(p, str) for p in passages):
        raise ValueError(f'"context": {reprlib.repr(context)}. Give a text, or a list of texts.')
    if len(reply) + sum(map(len, passages)) > LONGEST_REPLY:
        raise ValueError(f"over {LONGEST_REPLY >> 20} MB of text.")
    counts = {name: given[name] for name in COUNTS if given.get(name) is not None}
    for name, count in counts.items():
        if not isinstance(count, numbers.Integral) or not 0 <= int(count) < 1 << 40:
            raise ValueError(f'"{name}": {reprlib.repr(count)}, which is not a count.')
    result = Result(reply=_storable(reply), counts={k: int(n) for k, n in counts.items()})
    return result if context is None else result | {"context": list(map(_storable, passages))}


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
