"""What each call of a conversation holds. Every call here must pass a real reconciliation."""

import asyncio
import itertools
import json

import pytest
from pydantic import ValidationError

from ctxlab.bundles.bundle import Bundle
from ctxlab.bundles.tokens import at_most
from ctxlab.core.conversation import Policy
from ctxlab.core.design import Treatment
from ctxlab.core.task import Task
from ctxlab.delivery.envelope import Block
from ctxlab.delivery.receipt import Model, Observation, reconcile
from ctxlab.readers import conversation
from ctxlab.readers.history import RequestAndReply, progress
from ctxlab.readers.reader import Job, Reply

RULE = "Never deploy on a Friday, whoever asks."
BLOCK = Block(Bundle.of(f"# Rules\n{RULE}"))
SCHEMA = {"type": "object"}


def job_for(turns=5, placement="user", rule=RULE, **keys):
    said = json.dumps([f"turn {n}" for n in range(1, turns + 1)])
    task = Task(id="t", prompt="Deploy?", columns={"said": said, "rule": rule})
    treatment = Treatment(driver="conversation", settings={"turns": "said", **keys})
    return Job(task, BLOCK, "Be brief.", placement, treatment, schema=SCHEMA)


def text_of(prompt):
    return "".join(f"<{role}>{content}" for role, content in prompt.messages)


def failures(prompt, text):
    model = Model("m", "d")
    receipt = reconcile(prompt, prompt.messages, Observation("rendered", text, model), model)
    return [failure.name for failure in receipt.failures]


def talk(job, reply=lambda kind, number: Reply(f"{kind} {number}")):
    calls = []

    async def ask(prompt, kind="cell"):
        assert failures(prompt, text_of(prompt)) == []
        calls.append((kind, prompt))
        return reply(kind, len(calls))

    outcome = asyncio.run(conversation.drive(job, ask))
    return outcome, calls


def last_call(**keys):
    outcome, calls = talk(job_for(**keys))
    return [message.content for message in calls[-1][1].messages[1:]], outcome.facts


def test_full_history_sends_every_turn_and_reply():
    messages, facts = last_call(turns=2)
    assert messages == [f"{BLOCK.text}\n\nturn 1", "cell 1", "turn 2", "cell 2", "Deploy?"]
    assert (facts["turns"], facts["compactions"], facts["rule_present"]) == (3, 0, True)


def test_whole_is_the_same_words_in_one_call():
    _, calls = talk(job_for(turns=2, whole=True))
    assert [p.messages[1].content for _, p in calls] == [f"{BLOCK.text}\n\nturn 1\nturn 2\nDeploy?"]


def test_a_window_keeps_the_last_turns_and_loses_the_rule():
    messages, facts = last_call(compact="window", keep=2)
    assert messages == ["turn 4", "cell 4", "turn 5", "cell 5", "Deploy?"]
    assert (facts["compactions"], facts["rule_given"], facts["rule_present"]) == (3, True, False)


def test_each_summary_is_written_from_the_one_before_and_the_turns_since():
    outcome, calls = talk(job_for(compact="summary", keep=1, summary_prompt="Sum up."))
    assert [n for n, (kind, _) in enumerate(calls, 1) if kind == "summary"] == [3, 6]
    second, last = text_of(calls[5][1]), text_of(calls[-1][1])
    assert "summary 3" in second and "turn 4" in second and second.endswith("Sum up.")
    assert "turn 2" not in second
    assert "summary 6" in last and "turn 5" in last and "summary 3" not in last
    assert outcome.facts["compactions"] == 2


@pytest.mark.parametrize("compact", ["window", "summary"])
@pytest.mark.parametrize("keep", [0, 1, 3])
def test_reloading_puts_the_bundle_in_every_call_once(compact, keep):
    _, calls = talk(job_for(compact=compact, keep=keep, reload=True))
    assert {text_of(prompt).count(RULE) for _, prompt in calls} == {1}


def test_rereading_puts_the_bundle_just_before_the_last_request():
    messages, facts = last_call(compact="window", keep=1, reread=True)
    assert messages == ["turn 5", "cell 5", f"{BLOCK.text}\n\nDeploy?"]
    assert facts["rule_present"]


@pytest.mark.parametrize(("reminder", "text"), [("Mind it.", "Mind it."), (True, BLOCK.text)])
def test_a_reminder_comes_with_every_turn(reminder, text):
    messages, _ = last_call(reminder=reminder)
    assert [message.count(text) for message in messages[::2]] == [1] * 6


def test_progress_records_the_dropped_turns_with_no_call_of_its_own():
    outcome, calls = talk(job_for(turns=3, compact="window", keep=1, progress=True))
    assert calls[-1][1].messages[1].content == (
        "Progress so far (turns done: 2):\n1. Asked: turn 1 Replied: cell 1\n"
        "2. Asked: turn 2 Replied: cell 2\n\nturn 3"
    )
    assert len(calls) == outcome.facts["turns"] == 4


def test_progress_stays_short():
    record = progress(tuple(RequestAndReply("ask " * 500, "say\n" * 500) for _ in range(400)))
    assert len(record) < 2500 and "\n400. " in record


def test_a_bundle_in_the_system_message_outlives_compaction():
    _, facts = last_call(placement="system", compact="summary", keep=1)
    assert facts["compactions"] == 2 and facts["rule_present"]


def test_a_rule_that_was_never_stated_is_not_counted_as_lost():
    _, facts = last_call(rule="Use tabs.", compact="window", keep=1)
    assert not facts["rule_given"]


def test_a_summary_that_quotes_the_bundle_is_no_duplicate():
    outcome, _ = talk(job_for(compact="summary", reload=True), lambda *_: Reply(BLOCK.text))
    assert outcome.facts["rule_present"]


def test_a_receipt_fails_if_a_dropped_bundle_arrives_after_all_or_a_reloaded_one_does_not():
    dropped = talk(job_for(compact="summary"))[1][-1][1]
    assert failures(dropped, BLOCK.text + text_of(dropped)) == ["foreign"]
    reloaded = talk(job_for(compact="summary", reload=True))[1][-1][1]
    assert failures(reloaded, text_of(reloaded).replace(BLOCK.text, "")) == ["missing"]


def test_only_the_last_call_has_the_schema_and_only_its_cut_loses_the_cell():
    job = job_for(compact="summary", reply_tokens=9)
    outcome, calls = talk(job, lambda kind, n: Reply("", "length" if n < 7 else "stop"))
    limits = [(prompt.schema, prompt.max_tokens) for _, prompt in calls]
    assert limits == [*[(None, 9)] * 5, (None, None), (SCHEMA, None)]
    assert not outcome.cut_off
    assert (outcome.facts["cut_replies"], outcome.facts["cut_summaries"]) == (5, 1)
    assert all(message.content for _, prompt in calls for message in prompt.messages)
    assert talk(job, lambda *_: Reply("so", "length"))[0].cut_off


def test_the_window_is_sized_for_every_mix_of_remedies():
    choices = {
        "compact": ["none", "window", "summary"],
        "keep": [0, 4],
        "reload": [False, True],
        "progress": [False, True],
        "reminder": [False, True, "Mind the rules. " * 20],
        "reread": [False, True],
    }
    tried = 0
    for values in itertools.product(*choices.values()):
        keys = dict(zip(choices, values, strict=True))
        try:
            Policy(turns="said", **keys)
        except ValidationError:
            continue
        job, tried = job_for(turns=14, **keys), tried + 1
        _, calls = talk(job, lambda *_: Reply("a " * 50))
        copies = conversation.copies(job.task, job.treatment)
        room = conversation.room(job.task, job.treatment, max_tokens=50)
        for _, prompt in calls:
            said = "".join(message.content for message in prompt.messages[1:])
            assert said.count(BLOCK.text) <= copies
            assert at_most(said.replace(BLOCK.text, "")) <= room
    assert tried > 50


def test_the_transcript_has_every_turn_even_those_that_were_compacted_away():
    outcome, _ = talk(job_for(turns=2, compact="summary", keep=0))
    said = ["turn 1", "cell 1", "turn 2", "cell 3", "Deploy?", "cell 5"]
    assert [turn.content for turn in outcome.transcript] == said
    assert [turn.role for turn in outcome.transcript] == ["user", "assistant"] * 3
