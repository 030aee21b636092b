"""`ctxlab.run` on a dict."""

import asyncio
import io
import json
import os
import re
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from fake_hosted import FakeHosted
from lab import look_up

import ctxlab
from ctxlab.experiment.freeze import freeze, freeze_file
from ctxlab.experiment.from_dict import experiment_from_dict

TASKS = [{"prompt": f"What is the code of item-{n}?", "expected": f"code-{n}x"} for n in range(8)]


@pytest.fixture
def experiment(lab):
    lab.experiment(count=8)
    conditions = {"none": None, "notes": Path("notes.md")}
    return {"tasks": TASKS, "conditions": conditions, "readers": {"fake": lab.ollama.reader}}


def plan_of(experiment):
    return freeze(experiment_from_dict(experiment))


def test_pythons_types_give_the_plan_that_the_file_gives(lab, experiment):
    def keys(path, sequence, number):
        options = {"temperature": 0.5, "seed": number(3), "stop": sequence(["1"])}
        params = {"k": number(8), "as_text": "8", "rerank": True, "cut": 1e-05, "by": None}
        return {
            "tasks": path("tasks.csv"),
            "conditions": {2: None, 8: path("notes.md")},
            "readers": {"fake": lab.ollama.reader | {"options": options}},
            "decision": {"compare": sequence([sequence([2, 8])])},
            "repeats": number(2),
        }, {"conditions": {"a": {"params": params}}, "messages": [user]}

    user = {"role": "user", "content": "{{prompt}} {{k}} {{as_text}} {{rerank}} {{cut}} {{by}}"}
    (written, more), (given, more_given) = keys(str, list, int), keys(Path, tuple, np.int64)
    assert plan_of(given).digest == freeze_file(lab.write("experiment.yaml", written)).digest
    params = plan_of(experiment | more_given).conditions["a"].treatment.params
    assert json.dumps(params) == json.dumps(more["conditions"]["a"]["params"])


@pytest.mark.parametrize(
    "text",
    [
        "id,question,answer,family\n1,Two and two?,4,\n,,,\n2,Three and two?,5,7\n",
        "prompt,choices,answer\nSky?,\"['red', 'blue']\",1\nBlood?,\"['red', 'blue']\",0\n",
        "prompt,A,B,answer,note\nSky?,red,blue,B,0.1\nBlood?,red,blue,A,\n",
    ],
)
def test_a_frame_gives_the_tasks_of_its_csv_file(lab, experiment, text):
    keys = {"answer_is": "index_from_0"} if "choices" in text else {}
    expected = plan_of(experiment | {"tasks": {"file": lab.write("t.csv", text), **keys}}).tasks
    frame = pd.read_csv(io.StringIO(text))
    for same in (frame, frame.convert_dtypes(), frame.set_index(frame.columns[0])):
        assert plan_of(experiment | {"tasks": {"file": same, **keys}}).tasks == expected


def test_lists_and_mappings_in_cells_are_read_as_in_json_lines(lab, experiment):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Colour?"}]
    rows = [
        {"prompt": chat, "expected": ["red", "crimson"], "meta": {"level": "hard"}},
        {"prompt": chat[1:], "expected": ["blue"], "meta": None},
    ]
    file = lab.write("t.jsonl", "\n".join(map(json.dumps, rows)))
    expected = plan_of(experiment | {"tasks": file}).tasks
    assert expected[0].answers == ("red", "crimson") and expected[0].earlier
    with_arrays = pd.read_parquet(io.BytesIO(pd.DataFrame(rows).to_parquet()))
    for same in (rows, tuple(rows), pd.DataFrame(rows), with_arrays):
        assert plan_of(experiment | {"tasks": same}).tasks == expected


def test_the_long_form_maps_and_samples_a_frame(experiment):
    frame = pd.DataFrame({"q": list("abcdef"), "gold": np.float32([0.1] * 6)})
    keys = {"file": frame, "columns": {"prompt": "q", "expected": "gold"}, "count": 3}
    assert [task.expected for task in plan_of(experiment | {"tasks": keys}).tasks] == ["0.1"] * 3


CIRCLE = []
CIRCLE.append(CIRCLE)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"repeat": 2}, 'experiment["repeat"]: unknown key "repeat". Did you mean "repeats"?'),
        ({"repeats": True}, 'experiment["repeats"]: "repeats" should be a whole number'),
        ({"caps": {"cost": float("nan")}}, 'experiment["caps"]["cost"]: nan is not a finite'),
        ({"conditions": {"a": Path("gone.md")}}, 'experiment["conditions"]["a"], condition "a"'),
        ({"conditions": {"a": len}}, 'experiment["conditions"]["a"]: only a reader'),
        ({"conditions": {1: None, "1": None}}, 'the key "1" appears twice'),
        ({"conditions": {None: None}}, "the key None is not a name"),
        ({"readers": {"a": object()}}, 'experiment["readers"]["a"]: a value of the type "object"'),
        ({"grader": lambda answer: 1}, 'experiment["grader"]: grader "<lambda>" should take two'),
        ({"rubric": CIRCLE}, 'experiment["rubric"][0]: it nests'),
        ({"tasks": []}, "tasks holds no tasks"),
        ({"tasks": ["Why?"]}, "tasks[0]: a row should map column names to values"),
        ({"tasks": [{"prompt": CIRCLE}]}, "tasks[0]: it nests"),
        ({"tasks": [{"prompt": "\ud83d"}]}, "tasks[0]: a text holds half of a character"),
        ({"tasks": pd.DataFrame([*TASKS, {"expected": "x"}])}, 'tasks.iloc[8]: "prompt" is empty'),
        ({"tasks": pd.DataFrame([[1, 2]], columns=["a", "a"])}, 'two columns are called "a"'),
    ],
)
def test_an_error_names_its_key_before_any_call(lab, experiment, keys, message):
    with pytest.raises(ctxlab.InputError, match=re.escape(message)):
        ctxlab.run(experiment | keys)
    assert not lab.ollama.requests


def test_a_reader_with_no_proof_is_refused_with_advice(experiment):
    with pytest.raises(ctxlab.RefusedError, match='"url", or to go without proof'):
        ctxlab.run(experiment | {"readers": {"mine": lambda prompt: "No."}})


def test_a_reader_that_has_changed_is_never_reused(experiment):
    known = []

    def answer(prompt, context):
        return look_up(prompt + context) if known else "No."

    experiment["readers"] = {"mine": {"use": answer, "proof": "none"}}
    assert [arm["score"] for arm in ctxlab.run(experiment)["arms"]] == [0, 0]
    known.append(True)
    assert [arm["score"] for arm in ctxlab.run(experiment, reuse=True)["arms"]] == [0, 1]


def test_async_readers_share_one_loop_and_survive_an_exit(experiment):
    loops, exits = set(), [SystemExit(1)]

    async def answer(prompt, context):
        loops.add(asyncio.get_running_loop())
        await asyncio.sleep(0.05)
        if "item-5?" in prompt and not context and exits:
            raise exits.pop()
        return look_up(prompt + context)

    async def inside_a_loop():
        first = ctxlab.run(experiment | {"readers": {"mine": {"use": answer, "proof": "none"}}})
        return first, ctxlab.rerun(first["wave"])

    first, second = asyncio.run(inside_a_loop())
    assert (first["status"], second["status"]) == ("incomplete", "completed")
    assert second["comparisons"][0]["difference"] == 1 and len(loops) == 1


def test_a_check_may_be_a_function_and_shows_in_a_notebook(lab, experiment):
    def starts(reply, task):
        return reply.startswith(task["expected"])

    checks = {"own": starts, "unsure": {"not": {starts: "I do"}}, "short": {"max_words": 3}}
    report = ctxlab.run(experiment | {"checks": checks})
    [found] = report["comparisons"]
    assert [check["difference"] for check in found["checks"]] == [1, 1, 1]
    assert "over all checks" in report._repr_html_()


def test_a_functions_model_calls_pass_through_the_tap(experiment):
    def answer(prompt, context):
        body = {"model": "m", "messages": [{"role": "user", "content": f"{context}\n{prompt}"}]}
        sent = httpx.post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json=body)
        return sent.json()["choices"][0]["message"]["content"]

    before = dict(os.environ)
    with FakeHosted() as server:
        report = ctxlab.run(experiment | {"readers": {"mine": {"use": answer, "url": server.url}}})
    assert [(arm["proof"], arm["statuses"]["graded"]) for arm in report["arms"]] == [
        ("wire", 8)
    ] * 2
    assert os.environ.get("OPENAI_BASE_URL") == before.get("OPENAI_BASE_URL")
