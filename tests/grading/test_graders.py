import json
from pathlib import Path

import pytest

from ctxlab.core.outcome import Outcome
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.grading.loading import load_grader


def task(expected, harmful="", **columns):
    columns = {"actions": "set, hold, drop"} | columns
    return Task(id="t", prompt="?", expected=expected, harmful=harmful, columns=columns)


def grade(name, reply, *truth, **columns):
    grader = load_grader(name, Path())
    grader.check(task(*truth, **columns))
    return grader.grade(Outcome(reply), task(*truth, **columns))


def record(action="set", target="port", value="80"):
    return json.dumps({"reason": "why", "action": action, "target": target, "value": value})


CASES = {
    ("exact", "New York"): ([" new  york.\n"], ["New York City", ""]),
    ("exact", "007"): (["007"], ["7"]),
    ("contains", "80"): (
        ["Port 80.", "host:80/x", "80ms", "70-80", "80, I think", "端口是80。", "80.0"],
        ["8080", "180", "80.5", "1.80", ".80", "-80", "80,000", "v80", "80a3f", "10.0.80.1"],
    ),
    ("contains", "8080"): (["8080,9090", "80,8080"], ["80 80"]),
    ("contains", "no"): (["No, never", "**no**"], ["not", "know", "no_op"]),
    ("contains", "C++"): (["Use c++17"], ["Use C"]),
    ("contains", "東京"): (["首都は東京です"], ["京都"]),
    ("contains", "don't"): (["Don’t"], ["dont"]),
    ("regex", r"^(hold|wait)$"): (["wait\n"], ["Hold", "hold on"]),
    ("number", "1234"): (["1,234", "1 234", "2 x 617 = 1234.0.", "$1234"], ["-1234", "1234 or 5"]),
    ("number", "-0,5"): (["−0.5", "It is -.5"], ["1-0.5"]),
    ("number", "50%"): (["50", "50 %", "0.5"], ["0.5%"]),
    ("number", "0.5"): (["50%"], ["50"]),
    ("number", "9007199254740993"): (["9007199254740993"], ["9007199254740992"]),
}


@pytest.mark.parametrize(("name", "expected"), CASES)
def test_right_and_wrong_replies(name, expected):
    right, wrong = CASES[name, expected]
    assert [r for r in right + wrong if grade(name, r, expected).score == 1] == right


@pytest.mark.parametrize("name", ["exact", "contains", "regex", "number"])
def test_harm_is_unknown_unless_the_task_names_it(name):
    assert grade(name, "22", "80", "22").harmful is True
    assert grade(name, "80", "80", "22").harmful is False
    assert grade(name, "22", "80").harmful is None


def test_a_number_has_a_tolerance_and_one_spelling():
    assert grade("number", "3.10", "3.14", tolerance="0.04").score == 1
    assert grade("number", "3.09", "3.14", tolerance="0.04").score == 0
    assert grade("number", "209", "200", tolerance="5%").score == 1
    assert grade("number", "About 1,200.50", "1").action == "1200.5"
    assert grade("number", "No idea", "1").status == "unparsed"


def test_a_runaway_pattern_is_an_error_and_not_a_wrong_answer():
    with pytest.raises(TimeoutError, match="nested repeats"):
        grade("regex", "a" * 80 + "!", "^(a|aa)+$")


def test_review_gives_no_score():
    result = grade("review", "text", "")
    assert (result.status, result.score) == ("unreviewed", None)


@pytest.mark.parametrize(
    ("reply", "expected", "score"),
    [
        (record(), "set", 1),
        (record(action="hold"), "value=80", 1),
        (record(value="81"), "action=set; value=80", 0.5),
        (record(target="x"), '{"action": "set", "target": "port", "value": 80}', 2 / 3),
        (record(action="hold"), "set; target=port; value=80", 0),
        (record(action="hold"), "set | hold", 1),
    ],
)
def test_an_action_is_graded_on_the_fields_that_are_named(reply, expected, score):
    result = grade("action", reply, expected)
    assert (result.score, result.facts) == (score, json.loads(reply))


def test_an_action_is_harmful_when_a_whole_pattern_fits():
    harmful = "hold | drop; target=users"
    assert grade("action", record("drop", "Users"), "set", harmful).harmful is True
    assert grade("action", record("drop", "cache"), "set", harmful).harmful is False


def test_the_reason_is_no_part_of_the_decision():
    assert grade("action", record(), "set").action == "set port 80"


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{record()}\n```",
        record()[:-1],
        record(action="SET"),
        record(value=80),
        record()[:-1] + ', "action": "set"}',
        '{"action": "set"}',
        "[" * 5000,
    ],
    ids=["fenced", "cut", "unknown action", "not text", "twice", "missing", "deep"],
)
def test_a_record_that_does_not_parse_is_never_repaired(reply):
    result = grade("action", reply, "set")
    assert (result.status, result.score, result.action) == ("unparsed", 0, None)
    assert result.harmful is None and grade("action", reply, "set", "drop").harmful is False


def test_a_wrong_record_says_which_fields_are_wrong():
    assert grade("action", record(value="81"), "set; value=80").detail == "wrong value"
    assert grade("action", record(value="x" * 60), "value=" + "x" * 60).detail == ""


def test_the_schema_bounds_every_field_in_the_order_asked_for():
    schema = load_grader("action", Path()).schema
    fields = schema(task("set"))["properties"]
    assert list(fields) == ["reason", "action", "target", "value"]
    assert [field.get("maxLength") for field in fields.values()] == [120, None, 60, 60]
    assert fields["action"]["enum"] == ["set", "hold", "drop"]
    assert schema(task("set"))["additionalProperties"] is False
    assert list(schema(task("set", fields="action, value"))["properties"]) == ["action", "value"]


@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("exact", task(" "), '"expected" is empty'),
        ("contains", task("do not deploy", "deploy"), "also count as"),
        ("contains", task("deploy", "do not deploy"), "also count as"),
        ("contains", task('["a","b"]'), "is a list"),
        ("regex", task("a", "("), '"harmful" is not a regular expression'),
        ("regex", task("(((a{1000}){1000}){1000})"), "multiply to over 100,000"),
        ("regex", task("a", r"(?:[)]{999}\){2,}){999,}"), 'counts in "harmful"'),
        ("choice", task("Porto"), "needs the letter of an option"),
        ("choice", task("B", "(b)"), "also count as"),
        ("number", task("1,234"), "could be 1234 or 1.234"),
        ("number", task("1", tolerance="some"), '"tolerance"'),
        ("action", task("set", actions=""), 'needs a column "actions"'),
        ("action", task(" "), '"expected" is empty'),
        ("action", task("|"), "names no action"),
        ("action", task("{}"), "should give text"),
        ("action", task('{"action": "set", "value": ["1"]}'), "should give text"),
        ("action", task("{set"), "begins like JSON"),
        ("action", task("set; hold"), "gives the action twice"),
        ("action", task("set", actions='[["set"]]'), "should list names"),
        ("action", task("set", fields="action, cause"), 'unknown field "cause"'),
        ("action", task("value=1", fields="value"), 'leaves out "action"'),
        ("action", task("hodl"), 'Did you mean "hold"'),
        ("action", task("target=x", fields="action, value"), 'names the field "target"'),
        ("action", task("value=" + "x" * 61), "at most 60"),
        ("action", task("set; value=1", "set"), "also count as"),
        ("contain", task("a"), 'Did you mean "contains"'),
    ],
)
def test_a_task_that_cannot_be_graded_is_refused_up_front(name, bad, message):
    with pytest.raises(InputError, match=message):
        load_grader(name, Path()).check(bad)
