"""Hosted servers' quirks, met by an agent through the tap."""

import itertools
import json

import pytest

from ctxlab.agents.request import Request
from ctxlab.agents.response import read_reply
from ctxlab.agents.token_counts import _unsigned
from ctxlab.agents.upstream import LARGEST_STREAM
from ctxlab.readers.errors import RequestError
from ctxlab.readers.reader import CallFailedError


def edited(model, edit):
    def fault(request):
        answer = json.loads(model.answer(request)[1])
        edit(answer)
        return 200, "application/json", json.dumps(answer).encode()

    model.fault = fault


def test_four_rate_limits_in_a_row_do_not_end_the_cell(bench, toy, model, bug):
    limit = 429, "application/json", b'{"error": {"details": [{"retryDelay": "0.01s"}]}}'
    model.fault = lambda request: limit if len(model.seen) <= 4 else None
    run = bench(toy())
    assert run.attempt(bug).reply == "Done."
    assert sum(bool(call.error) for call in run.calls) == 4 and len(run.calls) == len(model.seen)


def test_a_null_content_is_an_error(bench, toy, model, bug):
    edited(model, lambda answer: answer["choices"][0]["message"].update(content=None))
    with pytest.raises(CallFailedError, match="null content"):
        bench(toy(retries=0)).attempt(bug)


@pytest.mark.parametrize(
    ("commands", "message"),
    [(["touch a"], {"content": None}), ([], {"content": None, "reasoning_content": "Hm."})],
)
def test_an_agent_may_end_with_nothing_to_say(bench, toy, model, bug, commands, message):
    def silence(answer):
        if not answer["choices"][0]["message"].get("tool_calls"):
            answer["choices"][0]["message"] = message

    model.script = lambda request: commands
    edited(model, silence)
    run = bench(toy())
    outcome = run.attempt(bug)
    assert (outcome.reply, outcome.facts["acted"]) == ("", bool(commands))
    assert not any(call.error for call in run.calls)


def test_a_placeholder_key_is_left_in_a_reply(bench, toy, model, bug, monkeypatch):
    monkeypatch.setenv("KEY", "anything")
    edited(model, lambda answer: answer["choices"][0]["message"].update(content="Ask anything."))
    assert bench(toy(key_env="KEY")).attempt(bug).reply == "Ask anything."


def test_an_endless_answer_is_an_error_that_is_not_retried(bench, toy, model, bug):
    model.fault = lambda request: (200, "application/json", b" " * (LARGEST_STREAM + 1))
    with pytest.raises(CallFailedError, match="over 64 MB"):
        bench(toy()).attempt(bug)
    assert len(model.seen) == 1


def test_a_last_reply_at_the_limit_is_cut_off_and_its_reasoning_is_apart(bench, toy, model, bug):
    end = {"finish_reason": "max_tokens", "message": {"content": "<think>Hm.</think>It"}}
    edited(model, lambda answer: answer.update(choices=[end]))
    outcome = bench(toy()).attempt(bug)
    assert (outcome.cut_off, outcome.reply) == (True, "It")


def test_the_calls_add_up_to_the_bill_of_a_router_that_also_fails(bench, toy, model, bug):
    hosts, billed = itertools.cycle([("a", 500), ("b", 0), ("c", 90)]), []

    def route(answer):
        answer["provider"], extra = next(hosts)
        answer["usage"]["prompt_tokens"] += extra
        billed.append(answer["usage"]["prompt_tokens"] + 7)
        if len(billed) == 1:
            answer["error"] = {"code": 502}

    edited(model, route)
    run = bench(toy())
    run.canary("A rule.")
    assert run.attempt(bug, "A rule.").reply == "Done."
    usages = [call.usage or call.reply.usage for call in run.calls]
    assert sum(u["input_tokens"] + u["output_tokens"] for u in usages) == sum(billed)


def test_a_secret_header_reaches_the_server_and_no_record(bench, toy, model, bug, monkeypatch):
    monkeypatch.setenv("AZURE", "azure-secret")
    model.fault = lambda request: (401, "text/plain", b"bad azure-secret")
    run = bench(toy(headers={"api-key": {"env": "AZURE"}}, query={"api-version": "1"}))
    with pytest.raises(CallFailedError, match="HTTP 401"):
        run.attempt(bug)
    assert (model.seen[0][1]["api-key"], model.query) == ("azure-secret", "api-version=1")
    assert "azure-secret" not in repr(run.calls)


def test_an_error_in_mid_stream_keeps_what_was_billed():
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 5}}}
    error = {"type": "error", "error": {"type": "overloaded_error"}}
    with pytest.raises(RequestError) as caught:
        read_reply("messages", f"data: {json.dumps(start)}\n\ndata: {json.dumps(error)}\n".encode())
    assert caught.value.throttled and caught.value.usage["input_tokens"] == 5


def test_a_probe_can_carry_signed_thinking_as_text():
    block = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    body = json.dumps({"messages": [{"role": "assistant", "content": [block]}]}).encode()
    plain = _unsigned(Request.read("messages", body))
    assert plain.said("assistant") == "Hm." and b"signature" not in plain.raw
