import gzip
import json
from pathlib import Path

import pandas as pd
import pytest
import yaml
from fake_hosted import FakeHosted

from ctxlab.errors import InputError
from ctxlab.experiment.freeze import freeze_file
from ctxlab.files import tables

SHARED = Path(__file__).parents[3] / "shared" / "data" / "task-files"
BAD = [("B",), ("A",), ("D",)]
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Two and two?"},
    {"role": "assistant", "content": "four"},
]


@pytest.fixture
def tasks(tmp_path):
    def tasks(content, name="t.jsonl", experiment=None, **keys):
        if isinstance(content, list):
            content = "\n".join(map(json.dumps, content))
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        whole = {"tasks": {"file": name, **keys} if keys else name, "conditions": {"none": None}}
        whole |= {"readers": {"r": "ollama:m"}, **(experiment or {})}
        (tmp_path / "e.yaml").write_text(yaml.safe_dump(whole))
        return freeze_file(tmp_path / "e.yaml").tasks

    return tasks


@pytest.fixture
def shared(tasks):
    if not SHARED.exists():
        pytest.skip("needs ../shared/data/task-files")
    return lambda name, **keys: tasks((SHARED / name).read_bytes(), name, **keys)


@pytest.mark.parametrize(
    ("name", "keys", "answers", "grader"),
    [
        ("worked-solutions.jsonl", {}, [("24",), ("2125",), ("-2",)], "number"),
        ("choices-index.jsonl", {}, BAD, "choice"),
        ("choices-letter.jsonl", {}, BAD, "choice"),
        ("choices-columns.csv", {}, BAD, "choice"),
        ("chat-input.jsonl", {}, [("honey",), ("milk", "cream")], "contains"),
        (
            "several-answers.jsonl",
            {},
            [("England", "the United Kingdom", "UK"), ("8", "eight")],
            "contains",
        ),
        ("nested-rows.json", {}, [("True",), ("False",)], "contains"),
        ("passage.jsonl", {}, [("false",), ("true",)], "contains"),
        ("rag-log.csv", {"columns": {"expected": "ground_truth"}}, [("ten",), ("flour",)], ""),
        (
            "best-answer.csv",
            {"columns": {"expected": "Best Answer"}},
            [("yellow",), ("spring",)],
            "",
        ),
        (
            "paragraphs.json",
            {"rows": "data.paragraphs.qas", "columns": {"expected": "answers.text"}},
            [("1790",), ("the Wend", "Wend")],
            "",
        ),
        ("central-european.csv", {"encoding": "cp1250"}, [("Praha",), ("kočka",), ("jaro",)], ""),
    ],
)
def test_each_published_shape(shared, name, keys, answers, grader):
    found = shared(name, **keys)
    assert [task.answers for task in found] == answers
    assert {task.grader for task in found} == {grader or "contains"}
    if grader == "choice":
        assert found[0].prompt == "Which is a prime?\n\nA. 12\nB. 17\nC. 21\nD. 33"
    if "rows" in keys:
        assert all("1790" in task.columns["context"] for task in found)


def test_the_published_shapes_that_need_a_word(shared, capsys):
    with pytest.raises(InputError, match=r'"answer" and "ground_truth".*expected: ground_truth'):
        shared("rag-log.csv")
    with pytest.raises(InputError, match=r'no "expected" column.*"best_answer"'):
        shared("best-answer.csv")
    with pytest.raises(InputError, match=r"rows: data\.paragraphs\.qas"):
        shared("paragraphs.json")
    shared("central-european.csv")
    assert "encoding: cp1250" in capsys.readouterr().err


def test_unused_columns_are_listed_unless_something_uses_them(tasks, capsys):
    rows = [{"question": "q", "passage": "p", "tolerance": "1", "answer": "so\n#### 1,200"}]
    assert [(t.expected, t.grader) for t in tasks(rows)] == [("1200", "number")]
    assert 'neither sent nor graded: "passage". ' in capsys.readouterr().err
    tasks(rows, experiment={"conditions": {"with": {"column": "Passage"}}})
    assert tasks(rows, columns={"prompt": ["passage", "question"]})[0].prompt == "p\n\nq"
    assert not capsys.readouterr().err
    assert tasks(rows, experiment={"grader": "contains"})[0].grader == "contains"


@pytest.mark.parametrize(
    "row",
    [
        {"choices": {"text": ["x", "y", "z"], "label": ["1", "2", "3"]}, "answerKey": "2"},
        {
            "choices": [{"text": t, "label": k} for k, t in zip("ABC", "xyz", strict=True)],
            "label": "B",
        },
        {"options": ["A)x", "B)y", "C)z"], "correct": "B"},
        {"options": {"A": "x", "B": "y", "C": "z"}, "answer": "y"},
        {"A": "x", "B": "y", "C": "z", "D": None, "answer": "(b)"},
    ],
)
def test_options_however_they_are_written(tasks, row):
    [task] = tasks([{"question": "q", **row}])
    assert (task.prompt, task.expected) == ("q\n\nA. x\nB. y\nC. z", "B")


def test_an_ambiguous_answer_names_the_key_that_settles_it(tasks):
    text = "question,choices,answer\nq,['x' 'y' 'z'],1\n"
    with pytest.raises(InputError, match=r"row 2: .*answer_is: index_from_0"):
        tasks(text, "t.csv")
    assert tasks(text, "t.csv", answer_is="index_from_0")[0].expected == "B"
    assert tasks(text + "r,['x' 'y' 'z'],3\n", "t.csv")[0].expected == "A"
    with pytest.raises(InputError, match=r'row 3: the answer "F" names none of the 2'):
        tasks("question,A,B,answer\nq,x,y,A\nr,x,y,F\n", "t.csv")


def test_tables_that_only_look_like_these_shapes_keep_their_meaning(tasks, tmp_path):
    [task] = tasks(
        "prompt,A,B,expected\nq,x,y,B\n", "t.csv", {"conditions": {"a": {"column": "A"}}}
    )
    assert (task.prompt, task.grader) == ("q", "contains")
    assert tasks("prompt,A,B,expected\nq,x,y,Paris\n", "t.csv")[0].prompt == "q"
    assert tasks('prompt,expected\nq,"[1, 2]"\n', "t.csv")[0].answers == ("[1, 2]",)
    listed = tasks('prompt,expected\nq,"[1, 2]"\n', "t.csv", columns={"answers": "expected"})
    assert listed[0].answers == ("1", "2")
    (tmp_path / "own.py").write_text("def grade(reply, task): return 1")
    rows = [{"prompt": "q", "expected": [1, 2], "ideal": "z"}]
    [task] = tasks(rows, experiment={"grader": "own:grade"})
    assert (task.answers, task.columns) == (("[1,2]",), {"ideal": "z"})


def test_a_sample_follows_the_seed_and_not_the_order(tasks):
    rows = [{"prompt": f"q{n}", "expected": "a"} for n in range(40)]
    five = {task.id for task in tasks(rows, count=5)}
    assert len(five) == 5
    assert five < {task.id for task in tasks(rows[::-1], count=9)}
    assert five != {task.id for task in tasks(rows, experiment={"seed": 1}, count=5)}
    assert len(tasks(rows + rows, count=50)) == 40


def test_parquet_and_gzip_give_what_json_lines_gives(tasks, monkeypatch):
    rows = [{"question": f"q{n}" * 99, "choices": ["x", "y"], "answer": n % 2} for n in range(9)]
    packed = gzip.compress("\n".join(map(json.dumps, rows)).encode())
    files = {"t.jsonl.gz": packed, "t.parquet": pd.DataFrame(rows).to_parquet()}
    for name, data in files.items():
        assert tasks(data, name) == tasks(rows)
        with pytest.raises(InputError, match="damaged"):
            tasks(data[:-20], name)
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10_000)
    long = pd.DataFrame({"prompt": ["q" * 500] * 100}).to_parquet()
    for name, data in {"t.csv.gz": gzip.compress(b"a" * 20_000), "t.parquet": long}.items():
        with pytest.raises(InputError, match="unpacks to more than the limit"):
            tasks(data, name)


def chat_experiment(lab, **keys):
    lab.experiment(tasks="chat.jsonl", instructions="Help.", **keys)
    asked = ({"role": "user", "content": f"What is the code of item-{n}?"} for n in range(6))
    rows = ({"input": [*CHAT, last], "ideal": ["a", "b"]} for last in asked)
    lab.write("chat.jsonl", "\n".join(map(json.dumps, rows)))


@pytest.mark.parametrize("placement", ["system", "user"])
@pytest.mark.parametrize("proof", ["rendered", "wire"])
def test_chat_messages_are_sent_as_messages_with_receipts(lab, proof, placement):
    with FakeHosted() as hosted:
        reader = {"use": "openai:m", "url": hosted.url} if proof == "wire" else lab.ollama.reader
        chat_experiment(lab, readers={"r": reader}, placement=placement)
        lab.run()
    sent = lab.sql("SELECT request, proof FROM calls WHERE kind = 'cell'")
    assert [seen for _, seen in sent] == [proof] * 12
    for request, _ in sent:
        system, *turns, last = json.loads(request)["messages"]
        assert system["content"].startswith("Help.\n\nBe brief.")
        assert turns == CHAT[1:]
        assert "<context>" in (system if placement == "system" else last)["content"]
    assert lab.sql("SELECT DISTINCT expected FROM tasks") == [('["a", "b"]',)]
    probes = "SELECT count(*) FROM calls WHERE kind = 'canary' AND request LIKE '%Two and two%'"
    assert lab.sql(probes)[0][0] <= 12 + 4


def test_chat_messages_are_refused_where_they_cannot_be_sent(tasks):
    rows = [{"input": [*CHAT, CHAT[1]], "ideal": "a", "turns": "x"}]
    with pytest.raises(InputError, match=r"an agent, .* leads its own conversation"):
        tasks(rows, experiment={"readers": {"r": "codex:m"}})
    with pytest.raises(InputError, match="builds a conversation of its own"):
        tasks(rows, experiment={"conditions": {"c": {"turns": "turns"}}})
    with pytest.raises(InputError, match=r"line 1: .* do not end with the user's"):
        tasks([{"input": CHAT, "ideal": "a"}])
    with pytest.raises(InputError, match='message 1 of the prompt has the role "tool"'):
        tasks([{"input": [{"role": "tool", "content": "4"}, CHAT[1]], "ideal": "a"}])


def test_a_question_that_holds_its_stem_and_its_options(tasks):
    options = [{"text": "x", "label": "A"}, {"text": "y", "label": "B"}]
    [task] = tasks([{"question": {"stem": "q", "choices": options}, "answerKey": "B"}])
    assert (task.prompt, task.expected, task.grader) == ("q\n\nA. x\nB. y", "B", "choice")


def test_a_path_into_a_list_gives_paragraphs_to_a_condition_or_to_the_prompt(tasks, capsys):
    rows = [{"question": "q", "answer": "a", "docs": [{"text": "one"}, {"text": "two"}]}]
    [task] = tasks(rows, experiment={"conditions": {"with": {"column": "docs.text"}}})
    assert task.columns["docs.text"] == "one\n\ntwo"
    assert tasks(rows, columns={"prompt": ["docs.text", "question"]})[0].prompt == "one\n\ntwo\n\nq"
    assert not capsys.readouterr().err


def test_a_condition_may_send_a_column_that_is_also_the_truth(tasks):
    rows = [{"question": "q", "answer": "so\n#### 3"}]
    [task] = tasks(rows, experiment={"conditions": {"oracle": {"column": "answer"}}})
    assert (task.expected, task.columns["answer"]) == ("3", "so\n#### 3")


@pytest.mark.parametrize(
    ("row", "notice"),
    [
        ({"answer": {"value": "x"}}, "expected: answer.FIELD"),
        ({"answer": "18.0"}, 'the reply "18" fails'),
        ({"choices": ["x", "y", "z"], "answer": ["A", "C"]}, "any one of the options A, C"),
        ({"choices": ["x", "y"], "answer": "x"}, "the right option is always A"),
    ],
)
def test_an_answer_that_may_not_be_graded_as_meant_gets_a_notice(tasks, capsys, row, notice):
    tasks([{"question": f"q{n}", **row} for n in range(10)])
    assert notice in capsys.readouterr().err
