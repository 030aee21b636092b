import os
import pty
import signal
import subprocess
import sys

import duckdb
import pytest

import ctxlab
from ctxlab.store.store import Store


@pytest.fixture
def store(lab):
    with Store().journal() as journal:
        journal.append("calls", {"reply": "a\x1b[2J"})
    lab.sql("FROM calls")
    return Store()


@pytest.fixture(params=["file", "memory"])
def either(request, store):
    """While a notebook holds the database, a query gets a private copy, which could be changed."""
    with duckdb.connect(store.database if request.param == "memory" else ":memory:"):
        yield


@pytest.mark.parametrize(
    "query",
    [
        "EXPLAIN ANALYZE COPY calls TO 'f'",
        "EXPORT DATABASE 'f'",
        "ATTACH 'f'",
        "SELECT 1; COMMIT; COPY calls TO 'f'",
        "EXPLAIN ANALYZE DELETE FROM raw.calls",
    ],
)
def test_a_query_writes_no_file_and_no_row(lab, either, query):
    assert "only reads" in lab.ctxlab("sql", query, expect=2).err
    assert not (lab.folder / "f").exists() and len(lab.sql("FROM calls")) == 1


def test_a_query_that_only_reads_may_take_any_form(lab, either):
    for query in ("PIVOT calls ON reply", "SUMMARIZE calls", "EXPLAIN ANALYZE FROM calls"):
        assert len(ctxlab.sql(query)) > 0
    assert "empty" in lab.ctxlab("sql", " -- nothing", expect=2).err
    lab.ctxlab("export", "out", expect=0)  # the restriction ends with the query


def test_ctrl_c_ends_a_query_without_a_traceback(lab, store):
    script = """
import os, signal, threading
from ctxlab.cli.main import main
try:
    main(["sql", "SELECT 1"])  # so that the signal does not fall among the imports
except SystemExit:
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
main(["sql", "SELECT sum(hash(range)) FROM range(1000000000000)"])
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode == 130 and "Traceback" not in done.stderr


def test_csv_sends_no_escape_code_to_a_terminal(lab, store):
    ours, theirs = pty.openpty()
    lab.start("sql", "SELECT reply FROM calls", "--format", "csv", stdout=theirs).communicate()
    shown = os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert b"a\\x1b[2J" in shown and b"\x1b" not in shown
