import hashlib
import json
import random

import pandas as pd
import pytest

from ctxlab.store.store import Store

PIECES = ["é", "🙂", "e\u0301", "日本", "\\n", "\n", '\\"', "\\", "\\u00e9", "\x00", "'", " ", "ab"]


def prose(seed, pieces=20_000):
    return "".join(random.Random(seed).choices([*PIECES, '"text_id":1,'], k=pieces))


def kept(tmp_path, requests):
    """Checks that the requests come back, and returns the journal's size as a share of theirs."""
    store = Store(tmp_path)
    with store.journal() as journal:
        journal.extend("calls", ({"turn": n, "request": r} for n, r in enumerate(requests)))
    with store.read() as db:
        found = db.execute("SELECT request FROM calls ORDER BY turn").fetchall()
    assert [request for (request,) in found] == requests
    whole = len(json.dumps(requests, ensure_ascii=False).encode())
    return journal.path.stat().st_size / whole


@pytest.mark.parametrize("context", [prose(0), "filler " * 6000], ids=["mixed", "repetitive"])
@pytest.mark.parametrize("shape", ["{c}", "{c}{q}", "{q}{c}", "{q}{c}{q}"])
def test_a_context_is_stored_once_wherever_it_stands(tmp_path, context, shape):
    requests = [shape.format(c=context, q=prose(n + 1, n % 20)) for n in range(100)]
    assert kept(tmp_path, requests) < 0.02


def test_contexts_that_differ_by_an_edit_soon_have_a_text_each(tmp_path):
    live = prose(0)
    contexts = [live, live[:15_000] + "edit" + live[15_000:], live + prose(1, 6000), prose(2)]
    assert kept(tmp_path, [f"{c} question {n}" for n in range(100) for c in contexts]) < 0.03


def test_any_series_of_edits_comes_back_exactly(tmp_path):
    rng, requests = random.Random(0), [prose(0, 3000), "", None]
    for seed in range(300):
        text = rng.choice(requests) or prose(seed, 1500)
        start, end = (rng.choice([0, len(text), rng.randrange(len(text))]) for _ in range(2))
        requests.append(text[:start] + prose(seed, rng.randrange(5)) + text[end:][:9000])
    assert kept(tmp_path, requests) < 1


def test_a_request_whose_text_was_lost_is_unknown_rather_than_wrong(tmp_path):
    store = Store(tmp_path)
    with store.journal() as journal:
        journal.extend("calls", ({"request": prose(0) + end} for end in "ab"))
    journal.path.write_bytes(journal.path.read_bytes().partition(b"\n")[2])
    with store.read() as db:
        assert db.execute("SELECT request FROM calls").fetchall() == [(None,), (None,)]


def test_every_command_gives_the_bytes_that_were_sent(lab):
    lab.experiment(count=20)
    lab.write("notes.md", prose(0).replace("\x00", ""))
    lab.ollama.window = 1 << 16
    lab.run()
    lab.run("--reuse")
    calls = lab.sql("SELECT cell_id, request FROM calls WHERE kind = 'cell' ORDER BY recorded_at")
    sent = sorted(map(json.dumps, lab.ollama.cells))
    assert sorted(json.dumps(json.loads(request)) for _, request in calls) == sorted(sent * 2)
    lab.ctxlab("export", "out", expect=0)
    exported = pd.read_parquet("out/calls.parquet")["request"]
    digests = [(hashlib.sha256(request.encode()).hexdigest(),) for request in exported]
    assert sorted(digests) == sorted(lab.sql("SELECT request_digest FROM raw.calls"))
    cell, request = max(calls[-20:], key=lambda call: len(call[1]))
    assert request in lab.ctxlab("show", cell, expect=0).out
    journals = sum(path.stat().st_size for path in Store().journals.iterdir())
    assert journals < sum(len(request.encode()) for _, request in calls) / 2
