import gzip
import re

import pytest
from logs.written import ClaudeLog, CodexLog

from ctxlab.logs import log_file

TOTALS = "SELECT count_if(compacted), sum(calls), sum(input_tokens) FROM audits"


def conversation():
    return ClaudeLog().read("a.py").compact().read("RULES.md").write("a.py")


def test_it_reports_each_agent_and_says_that_it_only_observes(audit, sql):
    status, printed = audit(conversation(), CodexLog().compact().write("b.py").compact())
    assert status == 0
    assert printed.startswith("This is observation, not a controlled comparison")
    assert re.search(r"codex +1 +2 +1 +0", printed)
    assert re.search(r"RULES.md +claude-code +1 +0 +0 +0", printed)
    assert re.search(r"claude-code +3 +369 +60 +9 +21 +–", printed)
    assert sql(
        "SELECT agent, trigger, year(compacted_at), first_write, reread, unseen FROM audits "
        "WHERE compacted ORDER BY agent, stretch"
    ) == [
        ("claude-code", "auto", 2026, "/repo/a.py", ["RULES.md"], []),
        ("codex", None, 2026, "/repo/b.py", [], ["RULES.md"]),
        ("codex", None, 2026, None, None, None),
    ]


def test_a_log_counts_once_however_often_it_is_audited_copied_or_grown(audit, sql, tmp_path):
    log = conversation()
    copy = log.save(tmp_path / "backup")
    audit(log, log)
    audit(copy)
    assert sql(TOTALS) == [(1, 3, 369)]
    _, printed = audit(copy, log.compact().read("b.py"))
    assert f"{copy} is a copy of" in printed
    assert sql(TOTALS) == [(2, 4, 492)]


def test_an_audit_leaves_those_of_other_conversations_alone(audit, sql):
    subagent = ClaudeLog("sub").read("a.py")
    for entry in subagent.entries:
        entry |= {"sessionId": "one", "agentId": "7"}
    audit(conversation())
    audit(subagent)
    assert sql("SELECT DISTINCT conversation FROM audits ORDER BY 1") == [("one",), ("one/7",)]


def test_what_a_fork_repeats_counts_once(audit, sql):
    parent = conversation()
    audit(parent, ClaudeLog("fork").raw(*parent.entries).read("b.py"))
    assert sql(TOTALS) == [(1, 4, 492)]


def test_two_conversations_that_went_alike_both_count(audit, sql):
    audit(*(CodexLog(name).read("a.py").compact() for name in "ab"))
    assert sql(TOTALS) == [(2, 2, 200)]


def test_damaged_and_unknown_lines_are_counted_and_the_rest_is_read(audit, sql, monkeypatch):
    monkeypatch.setattr(log_file, "MAX_LINE_BYTES", 10_000)
    log = ClaudeLog().raw('{"type": "assi', "", "[1]", "[" * 5000, {"type": "assistant"})
    log.raw({"type": "user", "long": "x" * 30_000}).add("hologram").add("hologram")
    log.ask(usage={"input_tokens": "many"})
    _, printed = audit(log.compact().read("RULES.md").write("a.py"))
    assert "Damaged lines: 6. Unknown lines: 2." in printed
    assert "one.jsonl, first at line 1" in printed
    assert "2 × hologram" in printed
    found = sql("SELECT damaged_lines, unknown_lines, reread FROM audits ORDER BY stretch")
    assert found == [(6, 2, None), (0, 0, ["RULES.md"])]


@pytest.mark.parametrize("log", [ClaudeLog, CodexLog])
def test_no_field_of_the_wrong_type_stops_the_audit_or_spoils_the_view(audit, sql, log):
    def spoilt(value):
        yield from (None, -1, "\ud800", [[]], {"a": {}})
        if isinstance(value, dict):
            yield from (value | {key: bad} for key in value for bad in spoilt(value[key]))
        elif isinstance(value, list) and value:
            yield from ([bad] for bad in spoilt(value[0]))

    log = log().compact().read("RULES.md").write("a.py")
    log.raw(*[bad for entry in log.entries for bad in spoilt(entry)])
    assert audit(log)[0] == 0
    assert sql("FROM audits")
    assert sql("SELECT sum(damaged_lines) > 50 FROM audits") == [(True,)]


def test_a_log_stays_text_and_its_words_stay_out_of_the_store(audit, sql, tmp_path):
    log = conversation().add("\x1b[2J[bold]").compact().write("x'); DROP TABLE raw.notes; --")
    _, printed = audit(log, rules=["[bold]it's.md"])
    assert "\x1b" not in printed
    assert re.search(r"\[bold\]it's.md +claude-code", printed)
    assert 'No log shows "[bold]it\'s.md" being read' in printed
    assert sql("SELECT first_write, unseen FROM audits WHERE stretch = 2") == [
        ("/repo/x'); DROP TABLE raw.notes; --", ["[bold]it's.md"])
    ]
    assert not any("Tuesdays" in f.read_text() for f in (tmp_path / "store/journal").iterdir())


def test_a_folder_is_searched_and_other_files_in_it_are_reported(audit, sql, tmp_path):
    conversation().save(tmp_path / "home/projects/repo")
    (tmp_path / "home/history.jsonl").write_text('{"display": "hello"}\n')
    status, printed = audit(tmp_path / "home")
    assert status == 0
    assert "history.jsonl is not a conversation log" in printed
    assert sql(TOTALS) == [(1, 3, 369)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is not a conversation log"),
        (b'{"type": "system", "subtype": "init", "session_id": "x"}\n', "not a conversation log"),
        (gzip.compress(conversation().text().encode(), mtime=0), "not compressed"),
    ],
    ids=["absent", "empty", "printed by claude -p", "compressed"],
)
def test_a_named_file_that_is_no_log_is_refused_and_nothing_is_stored(
    audit, tmp_path, content, cause
):
    path = tmp_path / "other.jsonl"
    if content is not None:
        path.write_bytes(content)
    status, printed = audit(conversation(), path)
    assert status == 2
    assert str(path) in printed
    assert cause in printed
    assert not (tmp_path / "store").exists()


def compressed(path):
    packed = path.with_suffix(".jsonl.zst")
    packed.write_bytes(log_file.zstd.compress(path.read_bytes()))
    path.unlink()
    return packed


def test_a_compressed_log_reads_as_the_plain_one_and_outranks_an_earlier_copy(audit, sql, tmp_path):
    log = CodexLog().compact().write("b.py")
    earlier = log.save(tmp_path / "backup")
    plain = log.compact().write("c.py").save(tmp_path / "old")
    rows = "SELECT * EXCLUDE (log, audited_at) FROM audits ORDER BY stretch"
    audit(plain)
    expected = sql(rows)
    packed = compressed(plain)
    assert packed.stat().st_size < earlier.stat().st_size
    status, printed = audit(packed.parent, earlier)
    assert status == 0 and f"{earlier} is a copy of {packed}" in printed
    assert sql(rows) == expected and len(expected) == 3


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"plain text"])
def test_a_damaged_compressed_log_is_named_with_the_cause(audit, tmp_path, damage):
    packed = compressed(CodexLog().compact().save(tmp_path / "old"))
    packed.write_bytes(damage(packed.read_bytes()))
    status, printed = audit(packed)
    assert status == 2 and f"{packed} cannot be decompressed" in printed
