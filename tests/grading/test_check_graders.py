import json
from pathlib import Path

import pytest
from aiohttp import web
from fakes import FakeOllama

from ctxlab.core.check import Check
from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task
from ctxlab.core.transcript import ToolCall, Turn
from ctxlab.errors import InputError
from ctxlab.grading.checks import check_score, with_must_pass
from ctxlab.grading.loading import load_grader


def grade(name, expected, reply="", calls=(), harmful=""):
    grader, task = load_grader(name, Path()), Task("t", "?", expected, harmful)
    grader.check(task)
    turns = tuple(Turn("assistant", "", (ToolCall(*call),)) for call in calls)
    return grader.grade(Outcome(reply, transcript=turns), task)


@pytest.mark.parametrize(
    ("reply", "expected", "score"),
    [
        ("The Denver Broncos!", "denver broncos", 1),
        ("Broncos", "Denver Broncos", 2 / 3),
        ("no no no", "no way", 0.4),
        ("well-known", "well known", 0),
        ("", "Porto", 0),
        ("", "A", 0),
        ("a", "A", 1),
    ],
)
def test_f1(reply, expected, score):
    assert grade("f1", expected, reply).score == pytest.approx(score)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("It's a well-known\nfact.", 4),
        ("- one\n- **two** — 3", 3),
        ("我不知道。", 4),
        ("नमस्ते जी", 2),
    ],
)
def test_max_words(reply, words):
    assert [grade("max_words", str(n), reply).score for n in (words - 1, words)] == [0, 1]


@pytest.mark.parametrize(
    ("reply", "score", "status"),
    [
        (' {"n": 1}\n', 1, "graded"),
        ('{"n": "1"}', 0, "graded"),
        ('{"n": NaN}', 0, "unparsed"),
        ('```json\n{"n": 1}\n```', 0, "unparsed"),
        ("[" * 100_000, 0, "unparsed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_json_schema(reply, score, status):
    schema = {"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "number"}}}
    found = grade("json_schema", json.dumps(schema), reply)
    assert (found.score, found.status) == (score, status)


def test_a_remote_ref_is_never_fetched():
    fetched, server = [], FakeOllama()

    async def serve(request):
        fetched.append(request)
        return web.json_response({"type": "object"})

    server.more_routes = [web.get("/schema", serve)]
    ref = {"$ref": f"{server.start().url}/schema"}
    try:
        with pytest.raises(InputError, match="not inside it"):
            grade("json_schema", json.dumps(ref), "{}")
        with pytest.raises(Exception, match="Unresolvable"):  # under a key that is no keyword
            grade("json_schema", json.dumps({"$ref": "#/other", "other": ref}), "{}")
    finally:
        server.close()
    assert not fetched


@pytest.mark.parametrize(
    ("calls", "score", "status"),
    [
        ([("other", "{}"), ("find", '{"k": 1.0, "q": "x"}')], 1, "graded"),
        ([("find", '{"k": true}')], 0, "graded"),
        ([("find", "")], 0, "graded"),
        ([("other", '{"k": 1}')], 0, "graded"),
        ([], 0, "graded"),
        ([("find", '{"k": 1')], 0, "unparsed"),
    ],
)
def test_tool_call(calls, score, status):
    wanted = '{"name": "find", "arguments": {"k": 1}}'
    found = grade("tool_call", wanted, reply=wanted, calls=calls)
    assert (found.score, found.status) == (score, status)


def test_harm_is_matched_or_refused():
    assert grade("tool_call", "find", calls=[("drop", "")], harmful="drop").harmful
    assert grade("f1", "keep it", "drop it", harmful="drop it").harmful
    assert grade("f1", "keep it", "keep it", harmful="drop it").harmful is False
    with pytest.raises(InputError, match="harmful"):
        grade("max_words", "5", harmful="9")


def test_not_and_must_pass():
    check = Check(name="c", grader="f1", negated=True, must_pass=True)
    scores = [check_score(check, each) for each in (Grade(0), Grade(0.25), Grade(0, "unparsed"))]
    assert [each.score for each in scores] == [1, 0.75, 0]
    assert [with_must_pass(Grade(0.5), [each]).score for each in scores] == [0.5, 0, 0]


@pytest.mark.parametrize(
    "parameters",
    ["r, t, transcript, patch", "reply, task, *, patch, transcript", "patch, transcript"],
)
def test_a_function_asks_by_name_for_the_transcript_and_the_patch(tmp_path, parameters):
    (tmp_path / "mine.py").write_text(
        f"def grade({parameters}):\n"
        "    return dict(score=1, detail=patch + transcript[0]['tool_calls'][0]['name'])\n"
    )
    turn = Turn("assistant", "", (ToolCall("edit", "{}"),))
    outcome = Outcome("", facts={"patch": "diff "}, transcript=(turn,))
    assert load_grader("mine:grade", tmp_path).grade(outcome, Task("t", "?")).detail == "diff edit"
