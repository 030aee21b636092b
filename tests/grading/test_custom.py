import sys

import pytest

from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.grading.loading import load_grader

TASK = Task(id="t", prompt="?", expected="80", columns={"unit": "ms"})


def write(folder, name, source):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(source)


def returning(folder, expression, module="checks"):
    source = f"import sys\ndef grade(reply, task):\n    return {expression}\n"
    write(folder, module.replace(".", "/") + ".py", source)
    return load_grader(f"{module}:grade", folder)


def grade(grader):
    return grader.grade(Outcome("80ms"), TASK)


def test_the_function_sees_the_reply_and_every_column(tmp_path):
    assert grade(returning(tmp_path, "reply == task['expected'] + task['unit']")) == Grade(1.0)


def test_a_dict_says_more(tmp_path):
    grader = returning(tmp_path, "dict(score=0.5, harmful=True, action='a', detail='d')")
    assert grade(grader) == Grade(0.5, harmful=True, action="a", detail="d")


@pytest.mark.parametrize(
    "result",
    ["None", "'1'", "2", "float('nan')", "{}", "dict(score=1, harm=True)", "sys.exit(0)"],
)
def test_anything_else_is_a_crash_and_not_a_score(tmp_path, result):
    with pytest.raises((ValueError, RuntimeError), match="checks:grade"):
        grade(returning(tmp_path, result))


@pytest.mark.parametrize("module", ["tasks", "json", "my_pkg.mod"])
def test_modules_of_one_name_never_meet(tmp_path, module):
    before = sys.modules.get(module)
    first, second = returning(tmp_path / "a", "0", module), returning(tmp_path / "b", "1", module)
    assert (grade(first).score, grade(second).score) == (0, 1)
    assert sys.modules.get(module) is before


def test_an_edit_to_the_module_or_its_neighbour_is_read_and_changes_the_version(tmp_path):
    write(tmp_path, "checks.py", "from weights import W\ngrade = lambda reply, task: W")
    graders = []
    for weight in (0, 1, 0):
        write(tmp_path, "weights.py", f"W = {weight}")
        graders.append(load_grader("checks:grade", tmp_path))
    assert [grade(grader).score for grader in graders] == [0, 1, 0]
    assert graders[0].version == graders[2].version != graders[1].version


def test_an_installed_module_is_found_too(tmp_path):
    assert grade(load_grader("operator:ne", tmp_path)).score == 1


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("", "gone:grade", r"Create .*gone\.py"),
        ("", "checks.py", "module:function"),
        ("def grade(r, t): ...", "checks:grad", 'Did you mean "grade"'),
        ("def grade(r): ...", "checks:grade", "two arguments"),
        ("async def grade(r, t): ...", "checks:grade", "is async"),
        ("\ndef grade(", "checks:grade", r"checks\.py line 2"),
        ("\nimport not_there", "checks:grade", r"checks\.py line 2: .*not_there"),
        ("raise SystemExit", "checks:grade", "raised SystemExit"),
    ],
)
def test_an_import_problem_is_bad_input(tmp_path, source, name, message):
    write(tmp_path, "checks.py", source)
    with pytest.raises(InputError, match=message):
        load_grader(name, tmp_path)


@pytest.mark.parametrize(
    ("module", "statement", "neighbour"),
    [
        ("checks", "import weights", "weights.py"),
        ("checks", "from parts import weights", "parts/weights.py"),
        ("parts.checks", "from . import weights", "parts/weights.py"),
    ],
)
def test_a_function_imports_a_neighbour_when_it_runs(tmp_path, module, statement, neighbour):
    source = f"def grade(reply, task):\n    {statement}\n    return weights.W"
    graders = []
    for weight in (0, 1):
        write(tmp_path / str(weight), module.replace(".", "/") + ".py", source)
        write(tmp_path / str(weight), neighbour, f"W = {weight}")
        graders.append(load_grader(f"{module}:grade", tmp_path / str(weight)))
    assert [grade(grader).score for grader in graders * 2] == [0, 1, 0, 1]
    assert graders[0].version != graders[1].version
    assert not {"weights", "parts", "checks"} & set(sys.modules)


def test_the_function_sees_no_reasoning_and_each_right_answer(tmp_path):
    grader = returning(tmp_path, "reply == task['expected']")
    task = Task(id="t", prompt="?", expected="Porto", alternatives=("Oporto",))
    replies = ["<think>Lisbon?</think>Porto", "Oporto", "<think>Porto</think>Lisbon"]
    assert [grader.grade(Outcome(reply), task).score for reply in replies] == [1, 1, 0]
