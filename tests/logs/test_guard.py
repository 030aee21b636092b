import json
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from logs.written import ClaudeLog, shown

from ctxlab.logs import guard

CTXLAB = str(Path(sys.executable).with_name("ctxlab"))


@pytest.fixture
def log(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    for name in ("RULES.md", "règles.md"):
        (project / name).write_text("Ship on Tuesdays.\n" * 10)
    return ClaudeLog(folder=project)


def event(log, call=None, **more):
    tool, arguments = call or log.on("Edit", "src/a.py")
    path = log.save(Path(log.folder).parent)
    fields = {"hook_event_name": "PreToolUse", "cwd": log.folder, "transcript_path": str(path)}
    return json.dumps(fields | {"tool_name": tool, "tool_input": arguments} | more)


def reply(asked, rules=("RULES.md",)):
    return guard.answer(guard.parse_request(asked.encode(), None), rules, ())


def reason(asked, **options):
    return reply(asked, **options).get("hookSpecificOutput", {}).get("permissionDecisionReason")


def test_each_compaction_blocks_edits_until_the_rules_are_read_again(log):
    assert reply(event(log.read("a.py"))) == {}
    assert f"{log.folder}/RULES.md" in reason(event(log.read("RULES.md").compact()))
    assert reply(event(log.read("RULES.md"))) == {}
    assert reason(event(log.compact()))
    assert reply(event(log.shell("cat RULES.md"))) == {}


def test_it_names_only_what_is_still_owed(log):
    rules = ("RULES.md", "règles.md")
    said = reason(event(log.compact().read("RULES.md").read("règles.md", 1, 5)), rules=rules)
    assert "règles.md (read only in part)" in said
    assert "RULES.md" not in said
    assert reply(event(log.read("règles.md", 6, 10)), rules) == {}


def test_a_read_that_stops_on_the_last_line_is_whole(log):
    output = "Ship on Tuesdays.\n"
    assert reason(event(log.compact().shell("head -9 RULES.md", output * 9)))
    assert reply(event(log.shell("head -10 RULES.md", output * 10))) == {}


def test_a_file_that_the_program_reloads_or_that_is_read_through_a_link_is_not_owed(log):
    Path(log.folder, "CLAUDE.md").symlink_to("RULES.md")
    log.compact().attach("instructions", files=[{"path": f"{log.folder}/CLAUDE.md"}])
    assert reply(event(log), ["CLAUDE.md"]) == {}
    assert reply(event(log.compact().read("RULES.md")), ["CLAUDE.md"]) == {}


def test_an_edit_written_before_the_read_came_back_is_blocked(log):
    read, edit = log.compact().ask(log.on("Read", "RULES.md"), log.on("Edit", "src/a.py"))
    assert reason(event(log.result(read, detail=shown()), tool_use_id=edit))
    assert reply(event(log, tool_use_id=log.ask(log.on("Edit", "src/a.py"))[0])) == {}


def test_only_calls_that_write_are_blocked(log):
    log.compact()
    assert reason(event(log, ("Bash", {"command": "cd src && echo x >> a.py"})))
    assert reason(event(log, ("NotebookEdit", {"notebook_path": "a.ipynb"})))
    assert reply(event(log, ("Bash", {"command": "cat RULES.md > /tmp/../dev/null"}))) == {}
    assert reply(event(log, log.on("Read", "RULES.md"))) == {}


def test_talk_of_a_compaction_is_not_one(log):
    log.ask(("Grep", {"pattern": "compact_boundary"}))
    assert reply(event(log)) == {}


def test_it_finds_the_compaction_behind_long_and_damaged_lines(log):
    log.compact().read("a.py", output="x" * 3_000_000).raw('{"compact_boundary" RULES.md')
    assert reason(event(log))
    assert reply(event(log.read("RULES.md", output="y" * 3_000_000))) == {}


def test_a_subagent_answers_for_its_own_compactions(log, tmp_path):
    own = ClaudeLog("agent-7", log.folder).read("a.py")
    own.save(tmp_path / "one/subagents")
    assert reply(event(log.compact(), agent_id="7")) == {}
    own.compact().save(tmp_path / "one/subagents")
    assert reason(event(log.read("RULES.md"), agent_id="7"))


def test_it_waits_for_a_log_that_lags(log, tmp_path, monkeypatch):
    monkeypatch.setattr(guard, "PATIENCE_SECONDS", 1e6)
    asked = json.loads(event(log.read("a.py")))
    [edit] = log.compact().ask(log.on("Edit", "src/a.py"))
    late = threading.Timer(0.1, log.save, [tmp_path])
    late.start()
    assert reason(json.dumps(asked | {"tool_use_id": edit}))
    late.join()


def test_what_it_cannot_check_it_allows_with_a_warning(log):
    gone = reply(event(log.compact()), ["GONE.md"])
    no_log = reply(event(log, transcript_path=f"{log.folder}/none.jsonl", tool_use_id="9"))
    assert list(gone) == list(no_log) == ["systemMessage"]
    assert "GONE.md does not exist" in gone["systemMessage"]
    assert "a.py is not protected" in no_log["systemMessage"]


@pytest.mark.parametrize(
    ("path", "patterns", "protected"),
    [
        ("/p/any/thing", [], True),
        ("/p2/thing", [], False),
        ("/p/a\0b", [], True),
        ("/p/src/deep/a.py", ["src/"], True),
        ("/p/src2/a.py", ["src"], False),
        ("/p/src/deep/a.py", ["docs", "*.py"], True),
        ("/p/src/a.py", ["./src/**/*.py"], True),
        ("/p/src/a.md", ["src/**/*.py"], False),
        ("/p/app/[id]/page.ts", ["app/[id]"], True),
        ("/p2/thing", ["/p2"], True),
    ],
)
def test_patterns_name_files_and_folders(path, patterns, protected):
    assert guard.is_protected(path, patterns, Path("/p")) == protected


def test_a_link_into_a_protected_folder_is_protected(tmp_path):
    (tmp_path / "door").symlink_to("src")
    assert guard.is_protected(str(tmp_path / "door/a.py"), ["src"], tmp_path)


def ctxlab(log, *words, given="", **env):
    return subprocess.run(
        words, input=given, cwd=log.folder, env=env, capture_output=True, text=True, check=False
    )


def test_the_printed_settings_hold_a_command_that_blocks_without_heavy_imports(log):
    printed = ctxlab(
        log, CTXLAB, "guard", "--rule", "RULES.md", "--protect", "it's *", "--settings"
    )
    [hook] = json.loads(printed.stdout)["hooks"]["PreToolUse"][0]["hooks"]
    asked = event(log.compact(), log.on("Write", "it's mine"), cwd="/")
    env = {"CLAUDE_PROJECT_DIR": log.folder, "PYTHONPROFILEIMPORTTIME": "1"}
    ended = ctxlab(log, *shlex.split(hook["command"]), given=asked, **env)
    assert json.loads(ended.stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"
    imported = {line.split("|")[-1].strip() for line in ended.stderr.splitlines()}
    assert "json" in imported
    assert not imported & {"typer", "duckdb", "pydantic", "rich"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--rule", "RULES.md"], "PreToolUse hook on standard input"),
        (["--rule", "GONE.md", "--settings"], '"GONE.md" is not a file'),
        ([], "--rule"),
    ],
)
def test_a_mistake_is_explained(log, words, cause):
    ended = ctxlab(log, CTXLAB, "guard", *words, given="[]")
    assert ended.returncode == 2
    assert cause in ended.stderr
