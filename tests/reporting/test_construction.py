def test_construction_counts_each_bundle_once_whatever_the_readers_did(lab):
    items = [
        {"id": "a", "text": "Old.", "tokens": 5, "stale": True, "label": "harmful"},
        {"id": "b", "text": "Lunch.", "tokens": 5, "label": "distractor"},
        {"id": "c", "text": "item-0 has code-0x.", "tokens": 10, "need": "required"},
    ]
    lab.write("pool.yaml", {"items": items})
    conditions = {
        "none": None,
        "dump": {"strategy": "dump", "pool": "pool.yaml", "budget": 10},
        "fit": {"strategy": "compiler", "pool": "pool.yaml", "budget": 10},
        "short": {"strategy": "compiler", "pool": "pool.yaml", "budget": 9},
        "placebo": {"placebo": "fit"},
    }
    readers = dict.fromkeys(("one", "two"), lab.ollama.reader)
    lab.experiment(count=3, conditions=conditions, readers=readers, repeats=2)

    assert "short refused 3 of 3 (over_budget)" in lab.run().out

    keys = ("tasks", "refused", "legal", "needed_present", "distractors", "harmful_items")
    arms = lab.ctxlab("report", "--json").json["construction"]
    assert {arm["condition"]: [arm[key] for key in keys] for arm in arms} == {
        "dump": [3, 0, 0, 0, 3, 3],
        "fit": [3, 0, 3, 3, 0, 0],
        "short": [3, 3, 0, 0, 0, 0],
    }
    sent = "SELECT DISTINCT task, condition, bundle_digest FROM cells WHERE reader = ? ORDER BY ALL"
    assert lab.sql(sent, "one") == lab.sql(sent, "two")
