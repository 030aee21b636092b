"""The calls of one attempt or gate, on their way to the journal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ctxlab.core.cell import Cell
from ctxlab.readers.reader import Call, CallFailedError, Reply, Tokens
from ctxlab.reasoning import split_reasoning
from ctxlab.records import sha256

if TYPE_CHECKING:
    from ctxlab.execution.run import Run

_TOKENS = tuple(Tokens.__annotations__)


class CallLog:
    def __init__(self, run: "Run", reader: str, cell: Cell | None = None) -> None:
        self._run, self._reader, self._cell = run, reader, cell
        self._turn = 1
        self._proofs: set[str] = set()
        self._fresh = self._carried = False

    @property
    def proof(self) -> str | None:
        return next((p for p in ("none", "wire", "rendered") if p in self._proofs), None)

    @property
    def reused(self) -> bool:
        return self._carried and not self._fresh

    async def record(self, call: Call) -> None:
        row = self._place(call.request, sha256(call.request)) | {
            "kind": call.kind,
            "seconds": call.seconds,
            "error": call.error,
            "model_digest": call.model_digest,
            "observed": call.observed,
        }
        if reply := call.reply:
            row |= {"reply": reply.text, "finish": reply.finish, "cost": reply.cost}
            row |= {"reasoning": reply.reasoning or None, "provider": reply.provider}
        if usage := reply.usage if reply else call.usage:
            row |= usage
            row["cost"] = self._cost(row)
            self._run.brake.spend(row)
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
                self._fresh = True
        self._run.journal.append("calls", row)
        await self._run.journal.sync()

    async def pause(self, seconds: float) -> None:
        if await self._run.brake.applied_within(seconds):
            raise CallFailedError(f"the run was stopped before a retry. {self._run.brake.reason}")

    def recall(self, request: bytes) -> Reply | None:
        recall, cell = self._run.recall, self._cell
        if not cell or not (recall.own or recall.earlier):
            return None
        digest, pin = sha256(request), self._run.readers[self._reader].pin
        if call := recall.own.pop((cell.id, digest), None):
            self._carried |= call["reused_from"] is not None
        elif pin and (call := recall.take(digest, pin, cell.repeat, self._server)):
            self._carried = True
            copy = {key: value for key, value in call.items() if key != "written"}
            copy |= {"reused_from": call["wave_id"], "cost": self._cost(call)}
            self._run.journal.append("calls", copy | self._place(request, digest))
        else:
            return None
        self._proofs.add(call["proof"])
        self._turn += 1
        _, answer = split_reasoning(call["reply"])  # format 1 kept inline reasoning in the reply
        return Reply(answer, call["finish"], None, *(call[name] for name in _TOKENS))

    @property
    def _server(self) -> str:
        return self._run.plan.readers[self._reader].server

    def _place(self, request: bytes, digest: str) -> dict[str, Any]:
        cell = self._cell
        return {
            "wave_id": self._run.work.wave_id,
            "reader": self._reader,
            "cell_id": cell and cell.id,
            "attempt": cell and cell.attempt,
            "repeat": cell and cell.repeat,
            "turn": cell and self._turn,
            "request": request.decode(errors="replace"),
            "request_digest": digest,
        }

    def _cost(self, call: Mapping[str, Any]) -> float | None:
        prices = self._run.plan.readers[self._reader].prices
        if prices is None or call["input_tokens"] is None or call["output_tokens"] is None:
            return call.get("cost")
        cached, written = call["cached_tokens"] or 0, call["cache_write_tokens"] or 0
        return prices.cost(call["input_tokens"], cached, call["output_tokens"], written)
