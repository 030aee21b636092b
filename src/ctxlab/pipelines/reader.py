"""A pipeline as a reader: call it, compare what it retrieved with what it sent, and record."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctxlab.agents.tap import Capture
from ctxlab.core.outcome import Outcome
from ctxlab.core.task import Task
from ctxlab.core.transcript import Turn
from ctxlab.delivery.receipt import Failure, Receipt
from ctxlab.errors import InputError, RefusedError
from ctxlab.pipelines import receipts
from ctxlab.pipelines.calling import ARGUMENTS, COUNTS, Result
from ctxlab.pipelines.model_server import ModelServer
from ctxlab.pipelines.pool import Pool, Started
from ctxlab.pipelines.spec import PipelineSpec
from ctxlab.pipelines.versions import Version
from ctxlab.readers.form import RequestForm
from ctxlab.readers.reader import Call, CallFailedError, Job, Kind, Log, Reply
from ctxlab.records import sha256

_UNSEEN = "ctxlab cannot see this pipeline's model calls"
_NO_CONTEXT = 'the pipeline takes no "context", so this condition\'s text is lost'
_FIXES = {
    "unobserved: the pipeline": "Have its client take its address from $OPENAI_BASE_URL or "
    '$ANTHROPIC_BASE_URL, and turn off any cache. Or set `proof: none` in place of "url".',
    _NO_CONTEXT: 'Have it take "context", or tell the conditions apart by "params".',
    "provider's count": "Give the model a larger window at its server, or send less.",
    "too_long": "Give the model a larger window at its server, or send less.",
    "passage": 'Mend the pipeline, or return as "context" only what it is meant to send.',
}


class PipelineReader:
    def __init__(self, spec: PipelineSpec, folder: Path, concurrency: int) -> None:
        self.pin: str | None = None
        self.form: RequestForm | None = None
        self._spec, self._version, self._concurrency = spec, Version(folder), concurrency
        self._pool: Pool | None = None
        self._server: ModelServer | None = None
        self._taken: list[str] = []
        self._models: dict[str, str | None] = {}

    async def identify(self) -> str | None:
        """Load the function, and return the version of its code."""
        spec = self._spec
        if spec.proof != "none" and not spec.url:
            tap = 'Give its model server as "url", or to' if spec.RUNS_CODE else "To"
            raise RefusedError(f"{_UNSEEN}. {tap} go without proof of delivery set `proof: none`.")
        await self.close()
        self._server = ModelServer(spec) if spec.url else None
        self._pool = Pool(spec, spec.new_worker, self._server, spec.most_workers(self._concurrency))
        try:
            first = await self._pool.first()
        except InputError as error:
            raise RefusedError(f"The pipeline cannot be loaded: {error}") from None
        self._taken, code = first.parameters, self._version.code_in(first.files)

        def same_code(started: Started) -> None:
            if self._version.code_in(started.files) != code:
                raise InputError("its code was changed during the wave. Restore it, or run anew.")

        self._pool.check = same_code
        return code if spec.is_versioned else None

    async def canary(self, job: Job, log: Log) -> Call:
        """One task on which the pipeline crashes is that cell's error, so another is tried."""
        for task in job.examples[:-1]:
            try:
                return await self._call(job, task, log, "canary")
            except CallFailedError as failure:
                if failure.breaks:
                    raise
        return await self._call(job, job.examples[-1], log, "canary")

    async def attempt(self, job: Job, log: Log) -> Outcome:
        request = self._request(job, job.task, self._version.freeze())[0]
        reply = log.recall(request, self._version.is_fresh)
        reply = reply or (await self._call(job, job.task, log, "cell")).reply
        assert reply
        facts = {key: reply.facts[key] for key in ("sent", "passages") if key in reply.facts}
        transcript = Turn("user", job.task.prompt), reply.turn
        return Outcome(reply.text, reply.finish == "length", facts, transcript)

    def preview(self, job: Job) -> bytes:
        """Until the function is loaded, it may take any of the arguments."""
        self._taken = self._taken or list(ARGUMENTS)
        return self._request(job, job.task, "")[0]

    def fix(self, failure: CallFailedError) -> str:
        found = (fix for cause, fix in _FIXES.items() if cause in str(failure) and failure.breaks)
        return next(found, "Check the pipeline, and the server that it calls.")

    async def close(self) -> None:
        if self._pool:
            await self._pool.close()

    def _request(self, job: Job, task: Task, version: str) -> tuple[bytes, str, dict[str, Any]]:
        """Return the request, the text that must reach the model, and the arguments."""
        block, prompt = job.block, task.prompt
        carried = context = block.text if block.marker else block.bundle.render
        if "context" not in self._taken and not block.bundle.render and block.marker:
            carried, prompt = (
                (block.marker, f"{prompt} {block.marker}") if job.examples else ("", prompt)
            )
        seen = task.visible | {"prompt": prompt}
        params = job.treatment.params_for(task)
        arguments = {"prompt": prompt, "context": context, "params": params, "task": seen}
        try:
            return self._spec.request(arguments, self._taken, version), carried, arguments
        except InputError as error:
            raise CallFailedError(str(error)) from None

    async def _call(self, job: Job, task: Task, log: Log, kind: Kind) -> Call:
        assert self._pool, "the identity gate comes first"
        version = "" if kind == "canary" else self._version.freeze()
        request, carried, arguments = self._request(job, task, version)
        if job.block.bundle.render and "context" not in self._taken:
            lost = Receipt("none", (Failure("missing", _NO_CONTEXT),))
            raise CallFailedError(lost.cause, lost)
        result, captures, seconds = await self._pool.call(request)
        answered = [each for each in captures if each.reply]
        # A pipeline may catch the server's error and apologise, which is no wrong answer.
        fault = captures[-1].error if captures else None
        error = result.get("error") or (fault and f"the pipeline's last model call failed: {fault}")
        receipt = (
            Receipt("none", (Failure("too_long", str(fault)),))
            if fault and fault.too_long
            else None
        )
        try:
            if not error:
                others = [arguments["prompt"], json.dumps(arguments["params"], ensure_ascii=False)]
                failures = await self._failures(job, answered, carried, result, others, log)
                bundle = job.block.bundle
                digests = bundle.digest, bundle.render_digest, sha256(carried)
                receipt = Receipt("wire" if answered else "none", tuple(failures), *digests)
        finally:  # these were paid for, even if the run is stopped during a probe
            for each in captures:
                await log.record(self._model_call(each, kind, None if error else receipt))
        self._version.add(result.get("files", ()), (str(name) for name in self._models.values()))
        reply = None if error else self._reply(request, result, answered, seconds)
        own = max(0, seconds - sum(each.seconds for each in captures))
        kind = "pipeline" if self._server and kind == "cell" else kind
        call = Call(kind, request, own, reply, receipt, error or None, self.pin)
        await log.record(call)
        if receipt and not receipt.passed:
            raise CallFailedError(receipt.cause, receipt)
        if error:
            raise CallFailedError(error)
        return call

    async def _failures(
        self,
        job: Job,
        answered: list[Capture],
        carried: str,
        result: Result,
        others: list[str],
        log: Log,
    ) -> list[Failure]:
        passages = [text for text in result.get("context", ()) if text.strip()]
        if not self._server or not (answered or carried.strip() or passages or job.examples):
            return []
        if not answered:
            return [Failure("unobserved", "the pipeline made no model call through the tap")]
        requests = [each.request for each in answered]
        failures = list(receipts.failures(requests, carried, passages, others))
        marker = [text for text in job.foreign if job.examples and text.startswith("ctx-")]
        if any(text.encode() in request.raw for text in marker for request in requests):
            failures.append(Failure("foreign", "text from an earlier call was sent again"))
        for each in answered:
            asked, name = each.request.model, each.reply.model if each.reply else None
            if (was := self._models.setdefault(asked, name)) != name:
                failures.append(Failure("model_changed", f"{asked} was {was} and is now {name}"))
            texts, at_a_gate = [carried.strip(), *map(str.strip, passages)], bool(job.examples)
            if not failures and (
                cut := await self._server.check_count(each, texts, log, at_a_gate)
            ):
                failures.append(cut)
        return failures

    def _model_call(self, capture: Capture, kind: Kind, receipt: Receipt | None) -> Call:
        call, error = Call(kind, capture.request.raw, capture.seconds), capture.error
        if error or not capture.reply:
            return replace(call, error=str(error), usage=error.usage if error else None)
        return replace(call, reply=capture.reply, receipt=receipt, model_digest=capture.reply.model)

    def _reply(self, request: bytes, result: Result, seen: list[Capture], seconds: float) -> Reply:
        passages, facts = result.get("context"), self._version.later_files(result.get("files", ()))
        facts |= {} if passages is None else {"passages": len(passages)}
        if not self._server:
            # Unseen, two calls are alike if they were given the same, or gave the same back.
            given_back = json.dumps([passages, result["reply"]])
            facts["sent"] = sha256(given_back if passages else request)[:16]
            return Reply(result["reply"], **result.get("counts", {}), facts=facts)  # type: ignore[arg-type]
        replies = [each.reply for each in seen if each.reply]
        facts["sent"] = sha256(b"".join(sorted(each.request.raw for each in seen)))[:16]
        # Each model call has a row with its own tokens. A reused reply is one row, with the totals.
        totals = {name: [getattr(each, name) for each in replies] for name in (*COUNTS, "cost")}
        facts["totals"] = {k: None if None in v else sum(v) for k, v in totals.items()}
        facts["totals"]["seconds"] = seconds
        last, cost = replies[-1] if replies else Reply(""), None if None in totals["cost"] else 0
        reply = Reply(result["reply"], last.finish, None, 0, 0, 0, cost=cost, facts=facts)
        return replace(reply, tool_calls=tuple(c for each in replies for c in each.tool_calls))
