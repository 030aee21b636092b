import shutil

import duckdb
import pytest
from journals import write_wave

from ctxlab.errors import CtxlabError, InputError
from ctxlab.store.frames import cell_frame
from ctxlab.store.journal import line
from ctxlab.store.schema import FORMAT_VERSION, views
from ctxlab.store.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "it's a store")


def replies(store):
    with store.read() as db:
        return [reply for (reply,) in db.execute("SELECT reply FROM raw.calls").fetchall()]


def test_a_line_counts_once_and_only_when_it_is_whole(store):
    with store.journal() as journal:
        journal.append("calls", {"reply": "007"})
    second = line("calls", {"reply": "NA\x00\u2028'🙂"})
    for part, expected in ((second[:-9], 1), (second[-9:], 2), (b"", 2)):
        with journal.path.open("ab") as file:
            file.write(part)
        assert replies(store) == ["007", "NA\x00\u2028'🙂"][:expected]


def test_a_damaged_line_is_reported_and_costs_no_other(store, capsys):
    store.create()
    good = line("calls", {"reply": "kept"})
    (store.journals / "a.jsonl").write_bytes(good + b'{"table":"calls",\x00\x00\n' + good)
    assert replies(store) == ["kept", "kept"]
    assert "1 damaged" in capsys.readouterr().err


def test_the_database_can_be_made_again_from_the_journals(store):
    with store.journal() as journal:
        journal.append("calls", {"reply": "a"})
    assert replies(store) == ["a"]
    store.database.unlink()
    assert replies(store) == ["a"]


def test_a_row_too_large_for_the_memory_that_gathering_allows_itself_is_still_gathered(store):
    with store.journal() as journal:
        journal.extend("calls", ({"reply": "x" * size} for size in (1, 70_000_000, 2)))
    with store.read():
        pass
    with duckdb.connect(store.database, read_only=True) as db:
        sizes = db.execute("SELECT length(reply) FROM raw.calls").fetchall()
    assert sizes == [(1,), (70_000_000,), (2,)]


def test_nor_is_such_a_row_in_the_way_when_a_kill_left_it_in_duckdbs_log(store):
    store.create()
    replies(store)
    with duckdb.connect(store.database) as db:
        db.execute("PRAGMA disable_checkpoint_on_shutdown; SET checkpoint_threshold = '1GB'")
        db.execute("INSERT INTO raw.calls (reply) VALUES (repeat('x', 70000000))")
    with store.journal() as journal:
        journal.append("calls", {"reply": "a"})
    assert list(map(len, replies(store))) == [70_000_000, 1]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_connection_that_this_process_holds_hides_nothing(store, read_only):
    store.create()
    replies(store)
    with duckdb.connect(store.database, read_only=read_only), store.journal() as journal:
        journal.append("calls", {"reply": "a"})
        assert replies(store) == ["a"]
    assert replies(store) == ["a"]


def test_a_copied_journal_is_named_and_gives_no_verdict(store):
    write_wave(store, [{"task": "a", "condition": "none", "score": 1}])
    [journal] = store.journals.iterdir()
    shutil.copy(journal, journal.with_stem("copy"))
    with store.read() as db, pytest.raises(CtxlabError, match="recorded twice"):
        cell_frame(db, "w1")


def test_a_newer_format_is_refused_and_left_alone(store):
    store.create()
    replies(store)
    with duckdb.connect(store.database) as db:
        db.execute(f"UPDATE raw.format SET version = {FORMAT_VERSION + 1}")
    with pytest.raises(InputError, match="Upgrade ctxlab"):
        replies(store)


def test_every_column_of_every_view_is_documented(store):
    store.create()
    with store.read() as db:
        found = db.execute(
            "SELECT table_name, column_name, comment FROM duckdb_columns() "
            "WHERE schema_name = 'main' AND NOT internal"
        ).fetchall()
    assert {view for view, _, _ in found} == {view.name for view in views()}
    assert [(view, column) for view, column, comment in found if not comment] == []


def test_a_folder_that_holds_the_users_files_is_not_hidden_from_git(tmp_path):
    (tmp_path / "mine.txt").write_text("")
    Store(tmp_path).create()
    assert not (tmp_path / ".gitignore").exists()
