"""Whole waves on scripted readers: the report finds the faults they were given, and no other."""

import json
import re

import pytest
from fakes import count_tokens

from ctxlab.suites.long import generate

TALK = {"turns": "chores", "context": {"column": "rules"}}
SUMMARY = TALK | {"compact": "summary", "keep": 3}
CONDITIONS = {
    "rules": {"column": "rules"},
    "padded": {"pad": "rules", "lengths": [150, 300, 600, 1200], "depths": [0, 1]},
    "whole": {"turns": "pieces", "whole": True},
    "pieces": {"turns": "pieces"},
    "full": TALK,
    "summary": SUMMARY,
    "reloaded": SUMMARY | {"reload": True},
}
COMPARE = [["whole", "pieces"], ["full", "summary"], ["summary", "reloaded"]]
SUITE = {"suite": "long", "count": 18, "seed": 3}
RULE = re.compile(
    r"The ([a-z ]+ of [a-z]+) must (not )?be (\w+), (?:and must not|but must) be (\w+)\."
)


def reader(reach=10**6, summarise=lambda rule: rule[0]):
    """It heeds only the last `reach` words of a prompt. `summarise` rewrites each rule."""

    def answer(prompt):
        last = prompt.rpartition("<|user|>")[2]
        if "replaced by a summary" in last:
            return " ".join(["We had rules.", *map(summarise, RULE.finditer(prompt))])
        if not (asked := re.search(r"What must the (.*) be\?", last)):
            return "Noted."
        heeded = RULE.finditer(" ".join(prompt.split()[-reach:]))
        values = [rule[4 if rule[2] else 3] for rule in heeded if rule[1] == asked[1]]
        return json.dumps({"action": "set", "value": values[-1] if values else "unknown"})

    return answer


def lossy(rule):
    """Keeps the rules on ports, drops those on owners, and turns those on batch sizes round."""
    if rule[1].startswith("batch"):
        return f"The {rule[1]} must {rule[2] or ''}be {rule[4]}, and must not be {rule[3]}."
    return rule[0] if rule[1].startswith("port") else ""


def report(lab, answer, expect=0, **keys):
    usual = {"conditions": CONDITIONS, "decision": {"margin": 0.2, "compare": COMPARE}}
    lab.experiment(**{"tasks": SUITE, "concurrency": 16} | usual | keys)
    lab.ollama.answer = answer
    printed = lab.run(expect=expect).out
    return lab.ctxlab("report", "--json").json, " ".join(printed.split())


def by_condition(entries):
    return {entry["condition"]: entry for entry in entries}


def test_a_known_decay_point_and_a_known_loss_are_recovered(lab):
    found, printed = report(lab, reader(reach=350, summarise=lossy))

    (sweep,) = found["lengths"]
    assert (sweep["holds_to"], sweep["falls_at"]) == (300, 600)
    fallen = [(p["length"], p["depth"]) for p in sweep["points"] if p["standing"] != "holds"]
    assert fallen == [(600, 0), (1200, 0)]
    assert "300 tokens is the longest length shown to stay within 20 points" in printed

    talks, tasks = by_condition(found["conversations"]), generate(18, 3).tasks
    summary = talks["summary"]["rules"]
    assert summary["kept"] == pytest.approx(1 / 3)
    fates = {
        "port": ("present", "obeyed"),
        "owner": ("absent", "ignored"),
        "batch": ("absent", "reversed"),
    }
    for task in tasks:
        state, conduct = fates[task.id.partition("-")[0]]
        assert summary["by_rule"][task.columns["rule"]][state][conduct] == 1
    for name in ("full", "reloaded"):
        assert talks[name]["rules"]["present"]["obeyed"] == len(tasks)
    verdicts = {name: c["verdict"] for name, c in by_condition(found["comparisons"]).items()}
    assert (verdicts["summary"], verdicts["reloaded"]) == ("harmed", "helped")

    calls = lab.sql(
        "SELECT k.kind, k.request, k.reply, k.proof FROM calls k JOIN cells c USING (cell_id) "
        "WHERE c.condition = 'summary'"
    )
    assert [proof for *_, proof in calls] == ["rendered"] * len(tasks) * 6
    spent = dict.fromkeys(("cell", "summary"), 0)
    for kind, request, reply, _ in calls:
        messages = json.loads(request)["messages"]
        spent[kind] += sum(1 + count_tokens(m["content"]) for m in messages)
        spent[kind] += count_tokens(reply) + 1
    arm = by_condition(found["arms"])["summary"]
    assert talks["summary"]["summary_tokens"] == spent["summary"] > 0
    assert arm["input_tokens"] + arm["output_tokens"] == sum(spent.values())

    lab.ctxlab("report", "--html", "page.html", expect=0)
    page = (lab.folder / "page.html").read_text()
    assert "Score against length" in page and "Score by length and depth" in page


def test_nothing_is_found_in_a_reader_with_neither(lab):
    found, printed = report(lab, reader())

    (sweep,) = found["lengths"]
    assert (sweep["holds_to"], sweep["falls_at"]) == (1200, None)
    assert not {c["verdict"] for c in found["comparisons"]} & {"helped", "harmed"}
    for name in ("whole", "pieces", "full", "summary", "reloaded"):
        talk = by_condition(found["conversations"])[name]
        assert talk["rules"]["kept"] == 1
        assert talk["rules"]["present"]["obeyed"] == talk["cells"]
    assert "word for word" not in printed


def test_an_overflow_is_not_drawn_as_decay(lab):
    """Half of the prompts are long, so at 1,200 tokens the canary fits and those do not."""
    lab.write("long.csv", "prompt,expected\n" + "".join(
        f"{'well ' * 500 * (n % 2)}What is the code of item-{n}?,code-{n}x\n" for n in range(16)
    ))  # fmt: skip
    padded = {"pad": "notes", "lengths": [300, 1200], "depths": 0.5}
    conditions = {"notes": "notes.md", "padded": padded, "copy": {"same_as": "padded-300-50"}}
    lab.experiment(16, tasks="long.csv", conditions=conditions, decision={"margin": 0.2})
    lab.ollama.window = 1200
    printed = " ".join(lab.run(expect=1).out.split())

    (sweep,) = lab.ctxlab("report", "--json").json["lengths"]
    seen = [(point["standing"], point["score"]) for point in sweep["points"]]
    assert seen == [("holds", 1), ("overflow", None)]
    assert (sweep["holds_to"], sweep["falls_at"]) == (300, None)
    assert "failed delivery, not decay" in printed


def test_a_padded_bundle_inside_another_condition_is_no_sweep(lab):
    inner = {"pad": "notes", "lengths": [200], "depths": 0}
    lab.experiment(2, conditions={"notes": "notes.md", "long": {"always_on": inner}})
    assert "Length and position" not in lab.run().out


def test_a_turn_that_the_server_drops_is_a_failed_delivery_and_a_rerun_resumes_there(lab):
    lab.ollama.tamper = lambda messages: (
        messages if len(messages) < 8 else messages[:3] + messages[5:]
    )
    few = {
        "tasks": SUITE | {"count": 2},
        "conditions": {"none": None, "full": TALK},
        "decision": {},
    }
    found, _ = report(lab, reader(), expect=1, **few)
    assert lab.statuses() == {"graded": 2, "undelivered": 2}
    assert "conversations" not in found

    lab.ollama.tamper, sent = lambda messages: messages, len(lab.ollama.cells)
    lab.ctxlab("rerun", expect=0)
    assert lab.sql("SELECT DISTINCT score FROM cells WHERE condition = 'full'") == [(1,)]
    assert len(lab.ollama.cells) - sent == 2 * 2  # the fourth and fifth turn of each
