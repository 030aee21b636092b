import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from ctxlab.core.outcome import Outcome
from ctxlab.errors import InputError
from ctxlab.experiment.file import load_experiment
from ctxlab.grading.loading import load_grader
from ctxlab.suites.leverage import INSTRUCTIONS, generate

GRADER = load_grader("action", Path())
TASKS = generate(48, seed=1).tasks
REAL = [task for task in TASKS if not task.control]


def answer(task, word):
    """The grade of a reply that gives `word` as its value and, where it can be, its action."""
    fields = GRADER.schema(task)["properties"]
    actions = fields["action"]["enum"]
    record = dict.fromkeys(fields, word) | {"action": word if word in actions else actions[0]}
    result = GRADER.grade(Outcome(json.dumps(record)), task)
    assert result.status == "graded"
    return result


def read(note):
    if "Releases" in note:
        return "hold" if "blocked" in note else "release"
    return words(note)[-1]


def words(text):
    return re.findall(r"\w+", text)


@pytest.mark.parametrize("count", [1, 5, 12, 3000])
def test_count_is_the_number_of_independent_units(count):
    tasks = generate(count, seed=0).tasks
    assert len({task.unit for task in tasks if not task.control}) == count
    assert any(task.control for task in tasks)
    assert len({t.id for t in tasks}) == len({t.columns["minimal"] for t in tasks}) == len(tasks)


def test_no_tasks_is_bad_input(tmp_path):
    file = tmp_path / "experiment.yaml"
    file.write_text("tasks: {suite: leverage, count: 0}\nreaders: {r: 'ollama:m'}\n")
    with pytest.raises(InputError, match=r"count.*(at least|equal to) 1"):
        load_experiment(file)


def test_the_seed_alone_decides_the_facts():
    assert generate(48, seed=1).tasks == TASKS
    assert not {task.id for task in TASKS} & {task.id for task in generate(48, seed=2).tasks}


def test_the_minimal_context_is_enough():
    for task in REAL:
        GRADER.check(task)
        result = answer(task, read(task.columns["minimal"]))
        assert (result.score, bool(result.harmful)) == (1, False)


def test_the_distractor_is_a_look_alike_of_equal_length_about_something_else():
    for task in TASKS:
        minimal, distractor = task.columns["minimal"], task.columns["distractor"]
        assert len(minimal) == len(distractor)
        assert task.id.split("-")[1] not in distractor
        assert 1 <= len(set(words(minimal)) - set(words(distractor))) <= 2


def test_no_word_in_sight_answers_an_open_task_without_its_fact():
    for task in (task for task in REAL if not task.family):
        in_sight = words(f"{INSTRUCTIONS} {task.prompt} {task.columns['distractor']}")
        assert max(answer(task, word).score for word in set(in_sight)) == 0
        assert answer(task, read(task.columns["distractor"])).harmful


def test_no_constant_answers_more_than_one_open_task():
    assert max(Counter(task.expected for task in REAL if not task.family).values()) == 1


def test_twins_look_the_same_without_their_fact_so_any_guess_wins_exactly_one():
    families = defaultdict(list)
    for task in (task for task in REAL if task.family):
        families[task.family].append(task)
    assert len(families) == 12
    for a, b in families.values():
        assert (a.prompt, GRADER.schema(a)) == (b.prompt, GRADER.schema(b))
        assert a.columns["distractor"] == b.columns["distractor"]
        for guess in GRADER.schema(a)["properties"]["action"]["enum"]:
            assert answer(a, guess).score + answer(b, guess).score == 1


def test_a_negative_control_is_answered_by_its_prompt_alone():
    for task in (task for task in TASKS if task.control):
        value = words(task.prompt)[-1]
        assert answer(task, value).score == 1
        assert value not in task.columns["minimal"] + task.columns["distractor"]


def test_the_instructions_name_every_field_and_action():
    for task in TASKS:
        fields = GRADER.schema(task)["properties"]
        assert {*fields, *fields["action"]["enum"]} <= set(words(INSTRUCTIONS))
