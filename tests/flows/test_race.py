"""A race, through the flow."""

import ctxlab


def test_a_race_spares_most_calls_and_a_rerun_reaches_the_same_decisions(lab):
    others = {f"v{n}": f"v{n}.md" for n in range(5)}
    conditions = {"none": None, "most": "most.md", "notes": "notes.md", **others}
    keys = {"conditions": conditions, "decision": {"race": True}}
    lab.experiment(count=80, **keys)
    lab.write("most.md", "".join(f"item-{n} has code-{n}x.\n" for n in range(80) if n % 3))
    for name, file in others.items():
        lab.write(file, f"This is {name}.")
    assert "notes is the best of 8 conditions" in lab.run().out
    whole, calls = ctxlab.report(), len(lab.ollama.cells)
    assert whole["best"] == ["notes"] and whole["status"] == "completed" and calls <= 640 / 2
    assert lab.statuses() == {"graded": calls, "skipped": 640 - calls}
    found = {each["condition"]: each for each in whole["comparisons"]}
    assert found["notes"]["verdict"] == "helped" and not any(it["missing"] for it in found.values())
    assert found["v0"]["tasks"] < found["most"]["tasks"] == found["notes"]["tasks"]

    tokens = sum(arm["input_tokens"] + arm["output_tokens"] for arm in whole["arms"])
    lab.experiment(count=80, caps={"tokens": int(tokens * 0.8)}, **keys)
    lab.run(expect=1)
    assert lab.statuses()["pending"]
    lab.ctxlab("rerun", expect=0)
    again = ctxlab.report()
    assert again["race"] == whole["race"]
    assert [it["interval"] for it in again["comparisons"]] == [
        it["interval"] for it in whole["comparisons"]
    ]
