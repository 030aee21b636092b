from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxlab.bundles.bundle import Bundle, Part
from ctxlab.delivery.envelope import Block, enveloped
from ctxlab.delivery.prompt import Message, Prompt, frame
from ctxlab.delivery.receipt import Failure, Model, Observation, reconcile, telltale
from ctxlab.records import sha256

NOTES = "The billing service listens on port 8417, and nowhere else."
OTHER = "The search service is owned by the Falcon team."
MODEL = Model("model", "digest")
BLOCK = Block(Bundle.of(NOTES))


def templated(prompt):
    return "".join(f"<|{role}|>{content}<|end|>" for role, content in prompt.messages)


def breaks(prompt, change=lambda text: text, model=MODEL):
    seen = Observation("rendered", change(templated(prompt)), model)
    receipt = reconcile(prompt, prompt.messages, seen, MODEL)
    assert receipt.passed == (not receipt.failures) and receipt.proof == "rendered"
    return [failure.name for failure in receipt.failures]


def asking(question="Which port?", block=BLOCK, placement="system", foreign=(OTHER,)):
    return replace(frame(block, "Be brief.", question, placement), foreign=foreign)


@pytest.mark.parametrize("placement", ["system", "user"])
@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda text: text.replace(BLOCK.text, ""), "missing"),
        (lambda text: text.replace("Be brief.", ""), "missing"),
        (lambda text: text + BLOCK.text, "duplicated"),
        (lambda text: text + NOTES, "duplicated"),
        (lambda text: text.replace("8417", "8418"), "altered"),
        (lambda text: text.replace(NOTES, ""), "altered"),
        (lambda text: text.replace(BLOCK.text, NOTES[:30]), "altered"),
        (lambda text: text.replace(BLOCK.text, NOTES[-30:]), "altered"),
        (lambda text: "", "unobserved"),
        (lambda text: text + OTHER, "foreign"),
        (lambda text: text.replace("Which port?", "Which team?"), "wrong_conversation"),
    ],
)
def test_each_break_has_its_name(placement, change, name):
    assert breaks(asking(placement=placement), change) == [name]


def test_another_model_or_other_weights_fail():
    assert breaks(asking(), model=Model("other", "digest")) == ["wrong_model"]
    assert breaks(asking(), model=Model("model", "other")) == ["model_changed"]


def test_a_silent_observer_proves_nothing_even_without_a_context():
    none = asking(block=Block(Bundle()))
    assert breaks(none) == []
    assert breaks(none, lambda text: "") == ["unobserved"]


def test_a_request_that_differs_from_what_was_built_fails():
    prompt = asking()
    seen = Observation("wire", templated(prompt), MODEL)
    assert reconcile(prompt, prompt.messages[1:], seen, MODEL).cause.startswith("altered: ")


@pytest.mark.parametrize("text", ["", templated(asking())])
def test_the_observers_own_failures_stand(text):
    prompt, cut = asking(), (Failure("truncated", "cut"),)
    assert (
        reconcile(prompt, prompt.messages, Observation("wire", text, MODEL, cut), MODEL).failures
        == cut
    )


def test_a_task_may_quote_the_block_but_cannot_stand_in_for_it():
    prompt = asking(f"{BLOCK.text} {OTHER} Which port?")
    assert breaks(prompt) == []
    assert breaks(prompt, lambda text: text.replace(BLOCK.text, "", 1)) == ["missing"]


def test_a_short_bundle_is_not_mistaken_for_the_template():
    short = Block(Bundle.of("user"))
    assert breaks(asking(block=short)) == [] == breaks(asking(foreign=(telltale(short),)))
    assert breaks(asking(block=short), lambda text: text + short.text) == ["duplicated"]
    assert breaks(asking(block=short), lambda text: text.replace(short.text, "")) == ["missing"]


def test_a_marker_may_arrive_only_once():
    prompt = asking(block=enveloped(Bundle(), request="r", tokens=0, marker="ctx-123"))
    assert breaks(prompt) == []
    assert breaks(prompt, lambda text: text + "ctx-123") == ["duplicated"]


def test_turns_must_all_arrive_in_order_though_the_system_message_may_move():
    turns = ("system", "Rules."), ("user", "One."), ("assistant", "Two."), ("user", "One.")
    prompt = Prompt(tuple(Message(*turn) for turn in turns), None, ())
    assert breaks(prompt, lambda text: "One. Two. Rules. One.") == []
    assert breaks(prompt, lambda text: "One. Rules. Two. One.") == []
    assert breaks(prompt, lambda text: "Rules. Two. One. One.") == ["wrong_conversation"]
    assert breaks(prompt, lambda text: "Rules. One. Two.") == ["wrong_conversation"]


def test_a_receipt_holds_three_digests():
    bundle = Bundle(parts=(Part(id="a", text=NOTES),))
    prompt = asking(block=Block(bundle))
    receipt = reconcile(
        prompt, prompt.messages, Observation("wire", templated(prompt), MODEL), MODEL
    )
    assert (receipt.render_digest, receipt.block_digest) == (sha256(NOTES), sha256(BLOCK.text))
    assert (
        receipt.bundle_digest == bundle.digest != Bundle(parts=(Part(id="b", text=NOTES),)).digest
    )


PIECES = st.lists(st.sampled_from(["<context>\n", "\n</context>", "\r\n", " ", "🙂", NOTES, "a"]))


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(PIECES, PIECES, st.sampled_from(["system", "user"]))
def test_any_text_passes_when_whole_and_fails_when_dropped_or_doubled(notes, question, placement):
    block = Block(Bundle.of("".join(notes)))
    prompt = asking("".join(question) + "?", block, placement)
    assert breaks(prompt) == []
    assert breaks(prompt, lambda text: text.replace(block.text, "", 1))
    assert breaks(prompt, lambda text: f"{text}|{block.text}")
