import random
import shutil
import subprocess
import sys

import duckdb
import pytest
from journals import write_wave
from tenacity import stop_after_attempt

from ctxlab.errors import CtxlabError, InputError
from ctxlab.store.connections import open_to_read
from ctxlab.store.frames import cell_frame
from ctxlab.store.journal import line
from ctxlab.store.query import run_query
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


def test_a_torn_last_line_does_not_make_every_read_a_write(store):
    with store.journal() as journal:
        journal.append("calls", {"reply": "a"})
    with journal.path.open("ab") as file:
        file.write(line("calls", {"reply": "b"})[:-5])
    with store.read(), store.read() as second:  # a write would have to fall back on memory
        assert second.execute("SELECT current_database()").fetchall() == [("results",)]


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.parametrize("name", ["0 copy", "z copy"])
def test_a_copied_or_renamed_journal_counts_once(store, loaded, name):
    with store.journal() as journal:
        journal.append("calls", {"reply": "a"})
        if loaded:
            replies(store)
        shutil.copy(journal.path, journal.path.with_stem(name))
        journal.append("calls", {"reply": "b"})
    assert replies(store) == ["a", "b"]
    journal.path.rename(journal.path.with_stem("renamed"))
    assert replies(store) == ["a", "b"]


def test_a_wave_that_an_earlier_release_loaded_twice_gives_no_verdict(store):
    write_wave(store, [{"task": "a", "condition": "none", "score": 1}])
    replies(store)
    with duckdb.connect(store.database) as db:
        db.execute("INSERT INTO raw.cells FROM raw.cells")
    with store.read() as db, pytest.raises(CtxlabError, match="recorded twice"):
        cell_frame(db, "w1")


DAMAGE = {
    "empty": lambda whole: b"",
    "foreign": lambda whole: b"x" * 50_000,
    "cut short": lambda whole: whole[: len(whole) // 2],
    "header": lambda whole: whole[:5000] + b"x" * 9000 + whole[14_000:],
    "blocks": lambda whole: whole[:12_288].ljust(len(whole), b"x"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_database_is_rebuilt_from_the_journals(store, damage, capsys):
    with store.journal() as journal:
        journal.append("calls", {"reply": "a"})
    replies(store)
    store.database.write_bytes(broken := DAMAGE[damage](store.database.read_bytes()))
    assert replies(store) == ["a"] and "is damaged" in capsys.readouterr().err
    assert replies(store) == ["a"] and capsys.readouterr().err == ""
    assert (store.folder / "results.damaged").read_bytes() == broken


def test_damage_that_only_a_query_meets_is_mended_for_the_next(store):
    text = random.Random(0).randbytes(1_000_000).hex()
    with store.journal() as journal:
        journal.append("calls", {"reply": text})
    replies(store)
    whole = store.database.read_bytes()
    store.database.write_bytes(whole.replace(text[900_000:900_020].encode(), b"x" * 20))
    with (
        pytest.raises(CtxlabError, match="Run the command again"),
        run_query(store, "FROM calls") as r,
    ):
        r.fetchall()
    assert replies(store) == [text]


def test_a_damaged_database_with_no_journal_is_left_alone(store):
    store.create()
    store.database.write_bytes(b"x" * 50_000)
    with pytest.raises(CtxlabError, match="no journal"):
        replies(store)
    assert store.database.read_bytes() == b"x" * 50_000


def test_a_lock_that_another_process_soon_releases_is_waited_for(store):
    store.create()
    replies(store)
    hold = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", hold, store.database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(duckdb.IOException):
            open_to_read(store.database)
        assert replies(store) == []
        release = lambda seconds: holder.communicate(b"\n")  # noqa: E731
        open_to_read.retry_with(sleep=release, stop=stop_after_attempt(2))(store.database).close()


def test_a_store_that_is_deleted_in_mid_wave_stops_the_wave(lab):
    def delete(body):
        if len(lab.ollama.cells) == 3:
            shutil.rmtree(lab.folder / "data")

    lab.experiment(count=20, concurrency=1)
    lab.ollama.before = delete
    said = lab.run(expect=1).err
    assert "was deleted or moved" in said and "is safe" not in said and "ctxlab demo" not in said
    assert len(lab.ollama.cells) == 3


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


def test_long_rows_that_only_together_exceed_the_memory_limit_reach_the_database(store):
    rng = random.Random(0)
    with store.journal() as journal:
        journal.extend("calls", ({"request": rng.randbytes(50_000).hex()} for _ in range(2100)))
    with store.read() as db:
        found = db.execute("SELECT current_database(), count(*) FROM calls").fetchall()
    assert found == [("results", 2100)]
