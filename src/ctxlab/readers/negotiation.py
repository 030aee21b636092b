"""Finds the request form that a hosted server accepts, by trying forms with a tiny prompt.

Servers word their errors in many ways, so it goes by what they accept. Only ctxlab's own defaults
are ever changed.
"""

import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace

from ctxlab.bundles.bundle import Bundle
from ctxlab.delivery.envelope import Block
from ctxlab.delivery.prompt import Prompt, frame
from ctxlab.readers.errors import RequestError
from ctxlab.readers.form import RequestForm
from ctxlab.readers.reader import Reply

Trial = Callable[[RequestForm, Prompt], Awaitable[Reply]]
"""Sends a prompt in a form, and records the call as a canary. Raises RequestError."""

ROOMS_TO_REASON = (16384, 8192, 4096, 2048)
"""Output limits for a model that reasons. The first that the server accepts is taken."""
LEAST_LIMIT = 16
PUZZLE = "How many prime numbers lie between 60 and 100? Reply with the number alone."
"""A model that reasons only when it must will not do so to say OK."""

_SAY_OK = frame(Block(Bundle()), "", "Say OK.", "user")
_PROBE = replace(_SAY_OK, max_tokens=1)
_PUZZLE = frame(Block(Bundle()), "", PUZZLE, "user")
_RESPONSES_ONLY = re.compile(r"v1/responses|Responses API|not a chat model")


async def negotiate(trial: Trial, defaults: Collection[str], other_name: str | None) -> RequestForm:
    """Return the accepted form that is nearest to the defaults. Raises RequestError if none is.

    `defaults` names what may change, and `other_name` is the output limit's second name.
    """
    form = RequestForm()
    error = await _rejection(trial, form)
    if error and "api" in defaults and _RESPONSES_ONLY.search(str(error)):
        form, other_name = RequestForm(responses=True), None
        error = await _rejection(trial, form)
    if error:
        form = await _nearest(trial, await _any_accepted(trial, form, defaults, other_name))
    if "max_tokens" in defaults and not form.max_tokens and await _reasons(trial, form):
        return await _with_room(trial, form)
    return form


async def _rejection(
    trial: Trial, form: RequestForm, prompt: Prompt = _PROBE
) -> RequestError | None:
    """Return the server's objection to a form. Any other failure is raised."""
    try:
        reply = await trial(form, prompt)
    except RequestError as error:
        if error.rejected or _RESPONSES_ONLY.search(str(error)):
            return error
        raise
    if reply.finish == "length" and reply.input_tokens is None:
        return RequestError("the provider gave no input token count", status=400)
    return None


async def _any_accepted(
    trial: Trial, form: RequestForm, defaults: Collection[str], other_name: str | None
) -> RequestForm:
    """Try forms that give up every default at once. What is still rejected is the user's own."""
    left_out = tuple(name for name in ("temperature", "seed") if name in defaults)
    bare = {"left_out": left_out, "shortest_limit": None, "empty_system": False}
    errors = []
    # A thinking budget that the user set may lie above our default limit.
    for limit in (None, ROOMS_TO_REASON[0])[: 1 + ("max_tokens" in defaults)]:
        for name in dict.fromkeys((None, other_name)):
            tried = form.model_copy(update=bare | {"limit_name": name, "max_tokens": limit})
            if not (error := await _rejection(trial, tried)):
                return tried
            errors.append(error)
    telling = (each for each in errors if not re.search(r"max_\w*tokens", str(each)))
    raise next(telling, errors[0])


async def _nearest(trial: Trial, form: RequestForm) -> RequestForm:
    """Put back, one at a time, each default that the server has nothing against."""

    async def restored(**change: object) -> RequestForm:
        tried = form.model_copy(update=change)
        return form if tried == form or await _rejection(trial, tried) else tried

    form = await restored(shortest_limit=1)
    form = await restored(shortest_limit=form.shortest_limit or LEAST_LIMIT)
    form = await restored(empty_system=True)
    for name in form.left_out:
        form = await restored(left_out=tuple(each for each in form.left_out if each != name))
    return form


async def _reasons(trial: Trial, form: RequestForm) -> bool:
    """Where the template holds the opening tag, reasoning shows only once it has ended."""
    for limit in (None, ROOMS_TO_REASON[2]):
        try:
            reply = await trial(form.model_copy(update={"max_tokens": limit}), _PUZZLE)
        except RequestError:
            if limit:  # too much for this server, or too slow
                return False
            raise
        hidden = reply.finish == "length" and not reply.text.strip()
        if reply.reasoning or reply.reasoning_tokens or hidden:
            return True
        if reply.finish != "length":
            break
    return False


async def _with_room(trial: Trial, form: RequestForm) -> RequestForm:
    for limit in ROOMS_TO_REASON:
        roomy = form.model_copy(update={"max_tokens": limit})
        if not await _rejection(trial, roomy, _SAY_OK):
            return roomy
    return form
