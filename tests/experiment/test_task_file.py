import pytest

from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.experiment.task_file import read_tasks


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "tasks.csv").write_text(text, encoding="utf-8")
        return [task for task, _ in read_tasks(tmp_path / "tasks.csv")]

    return read


def test_aliases_fill_the_fields_and_other_columns_are_kept(read):
    assert read("ID,Question,Answer,Control,My Notes\n007 ,Port?,NA,Yes, as is \n") == [
        Task(id="007", prompt="Port?", expected="NA", control=True, columns={"my_notes": " as is "})
    ]


def test_an_alias_beside_the_real_name_is_just_a_column(read):
    [task] = read("prompt,input\na,b\n")
    assert (task.prompt, task.columns) == ("a", {"input": "b"})


def test_default_ids_survive_sorting_new_rows_and_a_mended_answer(read):
    before = {task.prompt: task.id for task in read("prompt,expected\na,1\nb,2\n")}
    after = {task.prompt: task.id for task in read("prompt,expected\nc,3\nb,9\na,1\n")}
    assert before.items() < after.items()


def test_twins_with_one_prompt_get_different_ids(read):
    assert len({task.id for task in read("prompt,expected\nGo?,yes\nGo?,no\n")}) == 2


def test_copies_under_other_ids_are_one_observation(read, capsys):
    tasks = read("id,prompt,notes\na,x,1\nb,x,2\nc,x,1\n")
    assert [task.family for task in tasks] == ["copies of a", "", "copies of a"]
    assert 'row 4 is a copy of task "a"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no tasks"),
        ("id,prompt\n,\n", "holds no tasks"),
        ("id,prompt\na,x\nb,y\na,z\n", 'row 4: duplicate id "a", also on row 2'),
        ("prompt\nx\nx\n", "row 3: duplicate of the task on row 2"),
        ("id,prompt\na, \n", 'row 2: "prompt" is empty'),
        ("id,promt\na,x\n", 'no "prompt" column, only "id", "promt"'),
        ("question,input\na,b\n", '"question" and "input" could both be'),
        ("prompt,control\na,maybe\n", "row 2: .* yes or no"),
    ],
)
def test_a_bad_task_file_gives_the_place_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
