"""The calls of one attempt or gate, on their way to the journal."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ctxlab.core.cell import Cell
from ctxlab.core.transcript import ToolCall
from ctxlab.execution.limits import RunLimits
from ctxlab.execution.reuse import ReusableCalls
from ctxlab.readers.reader import Call, CallFailedError, Kind, Reader, Reply, Tokens
from ctxlab.readers.spec import ReaderSpec
from ctxlab.reasoning import split_reasoning
from ctxlab.records import sha256
from ctxlab.store.journal import Writer

_TOKENS = tuple(Tokens.__annotations__)


@dataclass(frozen=True)
class Recording:
    """What every call of a run is written to, and counted against."""

    journal: Writer
    limits: RunLimits
    reusable: ReusableCalls
    wave_id: str | None
    flow_run_id: str | None


class CallLog:
    def __init__(
        self,
        recording: Recording,
        name: str,
        spec: ReaderSpec,
        reader: Reader,
        cell: Cell | None,
        kind: Kind,
    ) -> None:
        """`kind` is how the reader's main calls are recorded."""
        self._kind = kind
        self._recording, self._journal, self._cell = recording, recording.journal, cell
        self._name, self._spec, self._reader = name, spec, reader
        self._turn = 1
        self._proofs: set[str] = set()
        self.called = self._carried = False

    @property
    def proof(self) -> str | None:
        return next((p for p in ("none", "wire", "rendered") if p in self._proofs), None)

    @property
    def reused(self) -> bool:
        return self._carried and not self.called

    async def record(self, call: Call) -> None:
        row = self._place(call.request, sha256(call.request)) | {
            "kind": self._kind if call.kind == "cell" else call.kind,
            "seconds": call.seconds,
            "error": call.error,
            "model_digest": call.model_digest,
            "observed": call.observed,
        }
        if reply := call.reply:
            row |= {"reply": reply.text, "finish": reply.finish, "cost": reply.cost}
            row |= {"reasoning": reply.reasoning or None, "provider": reply.provider}
            calls = {"tool_calls": reply.tool_calls} if reply.tool_calls else {}
            row["facts"] = {**reply.facts, **calls} or None
        if usage := reply.usage if reply else call.usage:
            row |= usage
            row["cost"] = self._cost(row)
            self._recording.limits.spend(row)
        if receipt := call.receipt:
            row |= {
                "delivered": receipt.passed,
                "proof": receipt.proof if receipt.passed else None,
                "failures": receipt.cause or None,
                "bundle_digest": receipt.bundle_digest,
                "render_digest": receipt.render_digest,
                "block_digest": receipt.block_digest,
            }
            if receipt.passed:
                self._proofs.add(receipt.proof)
                self._turn += 1
                self.called = True
        self._journal.append("calls", row)
        await self._journal.sync()

    async def pause(self, seconds: float) -> None:
        limits = self._recording.limits
        if await limits.stopped_within(seconds):
            raise CallFailedError(f"the run was stopped before a retry. {limits.stop_reason}")

    def recall(self, request: bytes, fresh: Callable[[Any], bool] | None = None) -> Reply | None:
        reusable, cell = self._recording.reusable, self._cell
        if not cell or not (reusable.own or reusable.earlier):
            return None
        digest, pin = sha256(request), self._reader.pin
        own = reusable.own.pop((cell.id, digest), None)
        call = own or (pin and reusable.take(digest, pin, cell.repeat, self._spec.server))
        facts = json.loads(call["facts"] or "{}") if call else {}
        if not call or (fresh and not fresh(facts)):
            return None
        self._carried |= not own or call["reused_from"] is not None
        if not own:
            copy = {key: value for key, value in call.items() if key != "written"}
            copy |= facts.get("totals", {}) | {"facts": facts or None}
            copy |= {"reused_from": call["wave_id"], "cost": self._cost(copy)}
            self._journal.append("calls", copy | self._place(request, digest))
        self._proofs.add(call["proof"])
        self._turn += 1
        _, answer = split_reasoning(call["reply"])  # format 1 kept inline reasoning in the reply
        reply = Reply(answer, call["finish"], None, *(call[name] for name in _TOKENS))
        calls = tuple(ToolCall(*each) for each in facts.get("tool_calls", ()))
        return replace(reply, tool_calls=calls, facts=facts)

    def _place(self, request: bytes, digest: str) -> dict[str, Any]:
        cell = self._cell
        return {
            "wave_id": self._recording.wave_id,
            "reader": self._name,
            "cell_id": cell and cell.id,
            "attempt": cell and cell.attempt,
            "repeat": cell and cell.repeat,
            "turn": cell and self._turn,
            "request": request.decode(errors="replace"),
            "request_digest": digest,
        }

    def _cost(self, call: Mapping[str, Any]) -> float | None:
        prices = self._spec.prices
        if prices is None or call["input_tokens"] is None or call["output_tokens"] is None:
            return call.get("cost")
        cached, written = call["cached_tokens"] or 0, call["cache_write_tokens"] or 0
        return prices.cost(call["input_tokens"], cached, call["output_tokens"], written)
