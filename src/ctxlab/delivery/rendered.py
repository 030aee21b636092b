"""`rendered` proof: Ollama's own templated prompt holds the block.

A render shows a template that drops a message, but not the cut that the runner makes afterwards.
It is proof only from a server that has been seen to fail rather than truncate.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from ctxlab.delivery.observer import Exchange, Probe
from ctxlab.delivery.receipt import Failure, Model, Observation, Proof
from ctxlab.quick_json import decode


def render_only(request: bytes) -> bytes:
    """The same request, byte for byte, with the switch that asks for no inference."""
    return b'{"_debug_render_only":true,' + request[1:]


class RenderObserver:
    proof: Proof = "rendered"

    def __init__(
        self,
        post: Callable[[bytes], Awaitable[dict[str, Any]]],
        served_by: Callable[[str | None], Awaitable[Model]],
    ) -> None:
        self._post, self._served_by = post, served_by

    async def observe(self, exchange: Exchange, probe: Probe) -> Observation:
        """Runs after the reply, so that a break which began during the call is seen."""
        answer = await self._post(render_only(exchange.request))
        info = answer.get("_debug_info")
        text = info.get("rendered_template") if isinstance(info, dict) else None
        failures = []
        if decode(exchange.request).get("truncate") is not False:
            failures.append(Failure("unobserved", "the server was left free to truncate"))
        if answer.get("model") != exchange.model:
            detail = f"{exchange.model} replied, but the prompt was seen at {answer.get('model')}"
            failures.append(Failure("wrong_model", detail))
        model = await self._served_by(exchange.model)
        seen = text if isinstance(text, str) else ""
        return Observation(self.proof, seen, model, tuple(failures) if seen else ())
