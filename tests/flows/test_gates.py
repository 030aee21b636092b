"""Each way in which a chain breaks, against a server that lies: at the gate, and mid-wave."""

import time

import pytest
from fakes import is_cell


def in_system(change):
    return lambda messages: [
        {**messages[0], "content": change(messages[0]["content"])},
        *messages[1:],
    ]


def other_conversation(messages):
    return [*messages[:-1], {"role": "user", "content": messages[-1]["content"].upper()}]


BREAKS = {
    "missing": {"tamper": lambda messages: messages[1:]},
    "duplicated": {"tamper": in_system(lambda text: text + text)},
    "altered": {
        "tamper": in_system(
            lambda text: (
                text.replace("marker: ", "marker:").replace(" has ", " had ").replace("\n\n", "\n")
            )
        )
    },
    "unobserved": {"silent": True},
    "wrong_model": {"answers_as": "another"},
    "wrong_conversation": {"tamper": other_conversation},
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_refuses_the_wave_and_no_cell_is_sent(lab, name):
    lab.experiment()
    vars(lab.ollama).update(BREAKS[name])
    result = lab.run(expect=3)
    assert f"{name}:" in result.err and "ctxlab rerun" in result.err
    assert lab.ollama.cells == []
    assert lab.statuses() == {"pending": 12}
    assert lab.sql("SELECT status FROM waves") == [("refused",)]
    assert lab.sql("SELECT gate, passed FROM gates ORDER BY checked_at") == [
        ("identity", True),
        ("marker", False),
    ]


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_that_begins_mid_wave_is_never_graded_and_halts_the_wave(lab, name):
    lab.experiment(count=10, concurrency=1)
    lab.ollama.from_cell(5, **BREAKS[name])
    result = lab.run(expect=1)
    assert lab.statuses() == {"graded": 5, "undelivered": 10, "pending": 5}
    assert "10 cells failed in a row" in result.err
    failed = lab.sql("SELECT detail, score, proof FROM cells WHERE status = 'undelivered'")
    assert all(name in detail and score is proof is None for detail, score, proof in failed)


def test_new_weights_halt_the_wave_at_once_and_refuse_its_rerun(lab):
    lab.experiment(concurrency=1)
    lab.ollama.from_cell(5, digest="b2" * 32)
    assert "The model changed" in lab.run(expect=1).err
    before = {"graded": 5, "undelivered": 1, "pending": 6}
    assert lab.statuses() == before
    assert "this wave began on a1a1" in lab.ctxlab("rerun", expect=3).err
    assert lab.statuses() == before
    assert lab.sql("SELECT status FROM waves") == [("incomplete",)]


def test_a_server_that_keeps_an_earlier_context_is_refused(lab):
    lab.experiment()
    kept = []

    def remember(messages):
        if "marker: " in messages[0]["content"]:
            kept[:] = messages[:1]
            return messages
        return kept + messages

    lab.ollama.tamper = remember
    assert "The call without the marker failed (foreign" in lab.run(expect=3).err


def test_a_break_that_only_a_real_bundle_meets_is_caught_by_the_bundle_gate(lab):
    lab.experiment()
    lab.ollama.tamper = in_system(lambda text: text.replace("item-3", "[redacted]"))
    assert 'The bundle of "notes"' in lab.run(expect=3).err
    assert lab.ollama.cells == []


def test_one_refused_reader_refuses_the_wave(lab):
    absent = lab.ollama.reader | {"use": "ollama:absent"}
    lab.experiment(readers={"good": lab.ollama.reader, "bad": absent})
    assert "ollama pull absent" in lab.run(expect=3).err
    assert lab.statuses() == {"pending": 24}


def test_a_server_that_is_down_is_refused_with_the_command_that_starts_it(lab):
    lab.experiment()
    lab.ollama.stop()
    assert "ollama serve" in lab.run(expect=3).err
    lab.ollama.start()
    lab.ctxlab("rerun", expect=0)
    assert lab.statuses() == {"graded": 12}


def test_a_pinned_digest_must_match(lab):
    lab.experiment(readers={"fake": lab.ollama.reader | {"digest": "sha256:B2B2"}})
    assert "the experiment pins" in lab.ctxlab("check", "experiment.yaml", expect=3).err
    lab.experiment(readers={"fake": lab.ollama.reader | {"digest": "sha256:A1A1"}})
    assert "12 cells" in lab.ctxlab("check", "experiment.yaml", expect=0).out
    assert lab.ollama.cells == [] == lab.sql("FROM waves")


@pytest.mark.parametrize("switch", ["honours_render", "honours_truncate"])
def test_a_server_that_ignores_a_switch_gets_wire_proof_and_its_cut_is_still_caught(lab, switch):
    setattr(lab.ollama, switch, False)
    lab.experiment(count=3)
    lab.run()
    assert lab.sql("SELECT DISTINCT proof FROM cells") == [("wire",)]
    lab.experiment(count=200, readers={"fake": lab.ollama.reader | {"options": {"num_ctx": 400}}})
    assert "num_ctx is 400" in lab.run(expect=3).err


def test_wait_holds_at_the_gate_and_goes_on_by_itself(lab):
    lab.experiment()
    failures = iter([503])
    lab.ollama.fail = lambda body: None if is_cell(body) else next(failures, None)
    assert "Holding at the gate" in lab.run("--wait", "1m").err
    assert lab.statuses() == {"graded": 12}
    assert lab.sql("SELECT gate FROM gates WHERE NOT passed") == [("marker",)]


def outage(lab, seconds):
    """From the sixth cell on, for so long."""
    ends = []

    def down(body):
        if len(lab.ollama.cells) == 6 and not ends:
            ends.append(time.monotonic() + seconds)
        return 503 if ends and time.monotonic() < ends[0] else None

    lab.ollama.fail = down


def test_wait_also_outlasts_an_outage_in_the_middle_and_passes_the_gates_again(lab):
    lab.experiment(count=15, concurrency=1)
    outage(lab, 4)
    lab.run("--wait", "1m")
    assert lab.statuses() == {"graded": 30}
    assert lab.sql("SELECT count(*) FROM calls WHERE kind = 'cell' AND delivered") == [(30,)]
    assert lab.sql("SELECT count(*) FROM gates WHERE gate = 'bundle' AND passed") == [(2,)]


def test_an_outage_that_outlasts_the_wait_leaves_the_wave_incomplete(lab):
    lab.experiment(count=15, concurrency=1)
    outage(lab, 600)
    err = lab.run("--wait", "1s", expect=1).err
    assert "gate refused" in err and "No cell was sent" not in err
    assert lab.statuses() == {"graded": 5, "error": 10, "pending": 15}
    assert lab.sql("SELECT status FROM waves") == [("incomplete",)]


def test_wait_gives_up_on_cells_that_always_fail_and_keeps_to_its_cap(lab):
    lab.experiment(concurrency=1)
    lab.ollama.fail = lambda body: "item-0?" in body["messages"][-1]["content"] and 400
    lab.run("--wait", "1h", expect=1)
    assert lab.sql("SELECT count(*), max(attempt) FROM cells WHERE status = 'error'") == [(2, 2)]
    lab.experiment(count=30, concurrency=1, caps={"tokens": 1500})
    outage(lab, 0.5)
    assert "its cap of 1,500" in lab.run("--wait", "1h", expect=1).err
    latest = "SELECT arg_max(wave_id, started_at) FROM waves"
    spent = f"SELECT sum(input_tokens + output_tokens) FROM calls WHERE wave_id = ({latest})"
    assert lab.sql(spent)[0][0] < 1700


def test_wait_ends_refused_at_its_deadline(lab):
    lab.experiment()
    lab.ollama.silent = True
    lab.run("--wait", "2s", expect=3)
    assert lab.sql("SELECT count(*) > 1 FROM gates WHERE NOT passed") == [(True,)]
    assert lab.sql("SELECT status FROM waves") == [("refused",)]
    assert lab.ollama.cells == []
