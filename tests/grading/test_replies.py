import csv
from pathlib import Path

import pytest

from ctxlab.core.outcome import Outcome
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.experiment.freeze import freeze_file
from ctxlab.grading.loading import load_grader
from tests.grading.replies import (
    CHOICES,
    CITIES,
    NUMBERS,
    PIN_NUMBERS,
    PINS,
    PLANET_CHOICES,
    PLANETS,
    TEN,
    TEXTS,
)

SHARED = Path(__file__).parents[3] / "shared" / "data" / "grading.csv"


def grade(name, reply, expected, prompt="?", **fields):
    task = Task(id="t", prompt=prompt, expected=expected, **fields)
    grader = load_grader(name, Path())
    grader.check(task)
    return grader.grade(Outcome(reply), task)


def misread(replies, letter, **fields):
    grades = {reply: grade("choice", reply, letter or "A", **fields) for reply in replies}
    right = ("graded", 1, letter) if letter else ("unparsed", 0, None)
    return {r: g.action for r, g in grades.items() if (g.status, g.score, g.action) != right}


@pytest.mark.parametrize("letter", CHOICES)
@pytest.mark.parametrize(
    "options",
    [
        {"choices": CITIES},
        {"prompt": "Which?\nA. Lisbon\nB. Porto\nC. New York\nD. York\nAnswer:"},
        {"prompt": "Which? (A) Lisbon (B) Porto (C) New York (D) York"},
    ],
    ids=["choices", "lines", "inline"],
)
def test_a_reply_chooses_one_option_or_is_unparsed(letter, options):
    assert misread(CHOICES[letter], letter, **options) == {}


@pytest.mark.parametrize("letter", TEN)
@pytest.mark.parametrize("choices", [tuple(f"city{n}" for n in range(10)), ()])
def test_the_letter_i_is_told_from_the_pronoun(letter, choices):
    assert misread(TEN[letter], letter, choices=choices) == {}


@pytest.mark.parametrize("letter", PLANET_CHOICES)
def test_a_choice_is_found_among_the_reasons_for_it(letter):
    assert misread(PLANET_CHOICES[letter], letter, choices=PLANETS) == {}


@pytest.mark.parametrize("step", ["so the height is b.", "we take 17 of them", "let B be the base"])
def test_a_step_in_long_working_is_no_choice(step):
    working = "We go on with the sum as before. " * 8
    reply = f"{working}Then {step} {working}"
    assert grade("choice", reply, "B", choices=("12", "17")).status == "unparsed"


def test_a_wrong_choice_is_graded_and_may_be_harmful():
    result = grade("choice", "Porto", "A", choices=CITIES, harmful="B")
    assert (result.status, result.score, result.harmful) == ("graded", 0, True)


def test_a_letter_past_the_last_option_is_refused():
    with pytest.raises(InputError, match="the options end at D"):
        grade("choice", "E", "E", choices=CITIES)


def test_contains_reads_an_option_s_letter_as_choice_does():
    replies = ["Porto", "A, B, C or D", "B is wrong, so C."]
    assert [grade("contains", r, "B", choices=CITIES).score for r in replies] == [1, 0, 0]


@pytest.mark.parametrize(
    ("prompt", "number", "replies"),
    [("?", *case) for case in NUMBERS.items()] + [(PINS, *case) for case in PIN_NUMBERS.items()],
)
def test_a_reply_gives_one_number_or_is_unparsed(prompt, number, replies):
    grades = {reply: grade("number", reply, number or "0", prompt) for reply in replies}
    right = ("graded", 1) if number else ("unparsed", 0)
    assert {r: g.action for r, g in grades.items() if (g.status, g.score) != right} == {}


def test_the_question_s_own_numbers_yield_to_a_new_one():
    assert grade("number", "He pays $64 to get 16 cups.", "64", "What do 16 cups cost?").score == 1


def test_millions_are_a_unit_only_where_the_question_has_them():
    assert grade("number", "2 million", "2", "How many million live there?").score == 1
    assert grade("number", "2 million", "2", "How many live there?").score == 0


def test_an_expected_fraction_is_exact():
    assert [grade("number", r, "1/3").score for r in (r"\frac{2}{6}", "0.33")] == [1, 0]


@pytest.mark.parametrize(("name", "expected"), TEXTS)
def test_text_is_matched_as_it_reads(name, expected):
    right, wrong = TEXTS[name, expected]
    assert [reply for reply in right + wrong if grade(name, reply, expected).score] == right


@pytest.mark.parametrize(
    ("name", "first", "second", "wrong"),
    [(name, "1", "2", "3") for name in ("contains", "exact", "regex", "number")]
    + [("choice", "A", "B", "C")],
)
def test_any_right_answer_passes_and_reasoning_never_does(name, first, second, wrong):
    replies = [first, second, wrong, f"<think>{first}</think>{wrong}", f"{wrong}</think>{second}"]
    scores = [grade(name, reply, first, alternatives=(second,)).score for reply in replies]
    assert scores == [1, 1, 0, 0, 1]


def test_every_right_answer_is_checked_up_front():
    with pytest.raises(InputError, match='"many" is not a number'):
        grade("number", "1", "1", alternatives=("many",))


@pytest.mark.parametrize("name", ["review", "Review"])
def test_review_needs_a_rubric_however_it_is_spelled(tmp_path, name):
    (tmp_path / "tasks.csv").write_text("prompt,expected\nHello?,hi\n")
    experiment = tmp_path / "experiment.yaml"
    experiment.write_text(
        f"tasks: tasks.csv\nreaders: {{m: 'ollama:m'}}\nconditions: {{none: null}}\ngrader: {name}"
    )
    with pytest.raises(InputError, match='needs a "rubric"'):
        freeze_file(experiment)


@pytest.mark.skipif(not SHARED.exists(), reason="../shared/data/grading.csv is not there")
def test_the_shared_replies_get_their_grades():
    with SHARED.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        choices = ("12", "17", "21", "33") if row["grader"] == "choice" else ()
        result = grade(row["grader"], row["reply"], row["expected"], choices=choices)
        assert result.score == int(row["right"]), row


@pytest.mark.parametrize("name", ["choice", "contains"])
def test_an_option_that_is_listed_twice_is_right_under_either_letter(name):
    replies = ["A", "C", "40", "C) 40", "B", "A or B", "A or C"]
    scores = [grade(name, reply, "C", choices=("40", "50", "40")).score for reply in replies]
    assert scores == [1, 1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    "options",
    [
        {"choices": ("**x**", "x")},
        {"choices": ("$5", "5")},
        {"prompt": "Which?\nA. def f():\n  return 1\nB. def f():\n  return 2"},
    ],
)
def test_options_that_only_look_alike_stay_apart(options):
    assert [grade("choice", reply, "B", **options).score for reply in "AB"] == [0, 1]


@pytest.mark.parametrize("expected", ["B", "Tt"])
def test_case_counts_where_it_tells_options_apart(expected):
    replies = ["Tt", "B. Tt", "TT", "tt", "none"]
    grades = [grade("choice", r, expected, choices=("TT", "Tt", "tt", "None")) for r in replies]
    assert [(g.action, g.score) for g in grades] == list(zip("BBACD", [1, 1, 0, 0, 0], strict=True))


def test_a_letter_alone_on_the_last_line_is_the_choice():
    replies = ["(A) lies south, and (C) is far away.\n\nB", "Option C is far away.\n(B)"]
    assert misread(replies, "B", choices=CITIES) == {}
    assert misread(["A\nB"], "", choices=CITIES) == {}


def test_contains_takes_a_letter_in_brackets_for_an_option():
    prompt = "Which?\n(A) Lisbon\n(B) Porto"
    replies = ["B", "Porto", "Not (B) but (A)."]
    assert [grade("contains", reply, "(B)", prompt).score for reply in replies] == [1, 1, 0]


@pytest.mark.parametrize(
    ("reply", "scores"),
    [
        ("Yes, it does.", [1, 0]),
        ("**No.**\nIt is not true that it does.", [0, 1]),
        ("No one knows.", [0, 0]),
        ("Yes, that is false.", [0, 1]),
    ],
)
def test_yes_and_no_stand_for_true_and_false(reply, scores):
    assert [grade("contains", reply, expected).score for expected in ("true", "False")] == scores


@pytest.mark.parametrize(
    ("ending", "letter"),
    [
        ("So, she has 17 pears left.", "B"),
        ("So, after 17 days she has 9 pears left.", ""),
        ("So, she does not have 17 pears.", ""),
        ("So, she has 12 or 17 pears.", ""),
        ("So, she has fewer than 17 pears.", ""),
        ("Take A and B as the two baskets.\nANS:B", "B"),
        ("Take A and B as the two baskets.\ncorrect answer B", "B"),
    ],
)
def test_long_working_is_read_by_how_it_ends(ending, letter):
    reply = "We go on with the sum as before. " * 8 + f"That is 12 and 5 more.\n\n{ending}"
    assert misread([reply], letter, choices=("12", "17")) == {}


def test_letters_in_an_example_are_no_choice():
    replies = ["It is D, which allows a pair of letters (e.g., A and B)."]
    assert misread(replies, "D", choices=CITIES) == {}
