"""What each agent's log says of a rule file between a compaction and the next write."""

import io
import json

import pytest
from logs.written import ClaudeLog, CodexLog, shown

from ctxlab.logs import log_file
from ctxlab.logs.conversation import read_conversation
from ctxlab.logs.events import Tokens

both = pytest.mark.parametrize("log", [ClaudeLog, CodexLog])


def stretches(log, rule="RULES.md"):
    file = io.BytesIO(log.text().encode())
    parser = log_file.recognise(file)
    found = read_conversation("log", parser, log_file.events(file, parser), [rule], set())
    assert found.first_damaged_line is None
    return found.stretches


def statuses(log, rule="RULES.md"):
    return [stretch.rules.get(rule) for stretch in stretches(log, rule)[1:]]


@both
def test_only_a_read_between_the_compaction_and_the_write_counts(log):
    log = log().read("RULES.md")
    log.compact().write("a.py").read("RULES.md").write("b.py")
    log.compact().read("RULES.md").write("a.py")
    log.compact().read("RULES.md")
    log.compact().write("a.py")
    assert statuses(log) == ["unseen", "reread", None, "unseen"]


@both
def test_a_namesake_elsewhere_is_not_the_rule_file(log):
    others = log().compact().read("vendor/RULES.md").read("/OLD_RULES.md").read("/rep/RULES.md")
    assert statuses(others.write("a.py")) == ["unseen"]


@both
@pytest.mark.parametrize("rule", ["RULES.md", "/repo/RULES.md"])
def test_the_rule_file_may_be_above_the_conversation(log, rule):
    log = log(folder="/repo/src").compact().read("../RULES.md").write("a.py")
    assert statuses(log, rule) == ["reread"]


@both
def test_a_shell_write_is_a_write_but_a_scratch_file_is_not(log):
    log = log().compact().write("/tmp/notes").write("/home/me/.claude/plans/plan.md")
    assert stretches(log.shell("echo x > a.py"))[1].first_write == "/repo/a.py"


def test_a_write_that_failed_is_not_the_next_write():
    claude = ClaudeLog().compact().write("a.py", "No match.", failed=True)
    claude.shell("echo x > a.py", "The user said no.", failed=True)
    codex = CodexLog().compact().write("a.py", "The patch does not apply.")
    codex.write("a.py", json.dumps({"output": "No.", "metadata": {"exit_code": 1}}))
    for log in (claude, codex):
        assert statuses(log.read("RULES.md").write("b.py")) == ["reread"]


def test_a_read_in_the_same_reply_as_the_write_came_too_late():
    claude = ClaudeLog().compact()
    read, write = claude.ask(claude.on("Read", "RULES.md"), claude.on("Write", "a.py"))
    claude.result(read, detail=shown()).result(write)
    codex = CodexLog().compact()
    for call in [codex.ask("exec_command", {"cmd": cmd}) for cmd in ("cat RULES.md", "rm a.py")]:
        codex.result(call, "Process exited with code 0\nOutput:\n")
    assert statuses(claude) == statuses(codex) == ["unseen"]


@pytest.mark.parametrize(
    ("pieces", "status"),
    [([(1, 9)], "partly"), ([(1, 4), (6, 10)], "partly"), ([(5, 10), (1, 4)], "reread")],
)
def test_pieces_must_add_up_to_the_whole_file(pieces, status):
    log = ClaudeLog().compact()
    for first, last in pieces:
        log.read("RULES.md", first, last)
    assert statuses(log.write("a.py")) == [status]


@pytest.mark.parametrize(
    ("arguments", "output", "status"),
    [
        ({}, "1\tShip.\n2\t", "reread"),
        ({}, "     1→Ship.\n     2→", "reread"),
        ({"limit": 2}, "1\tShip.\n2\t", "partly"),
        ({"offset": 2}, "2\tShip.", "partly"),
        ({}, "1\t" + "Ship. " * 15_000, "partly"),
    ],
    ids=["whole", "older form", "limit", "offset", "token cap"],
)
def test_a_subagents_read_is_judged_by_its_line_numbers(arguments, output, status):
    log = ClaudeLog().compact()
    log.result(*log.ask(("Read", {"file_path": "/repo/RULES.md", **arguments})), output)
    assert statuses(log.write("a.py")) == [status]


def test_a_read_that_failed_is_no_read():
    log = ClaudeLog().compact()
    log.result(*log.ask(log.on("Read", "RULES.md")), "Too large.", "Error", failed=True)
    assert statuses(log.write("a.py")) == ["unseen"]


@pytest.mark.parametrize(
    ("kind", "fields", "status"),
    [
        ("instructions", {"files": [{"path": "/repo/RULES.md"}]}, "reloaded"),
        ("nested_memory", {"path": "/repo/RULES.md"}, "reloaded"),
        ("file", {"filename": "/repo/RULES.md", "content": shown()}, "reloaded"),
        ("file", {"filename": "/repo/RULES.md", "content": shown(1, 2)}, "partly"),
        ("compact_file_reference", {"filename": "/repo/RULES.md"}, "unseen"),
    ],
)
def test_what_claude_code_attaches_is_told_from_what_the_model_reads(kind, fields, status):
    assert statuses(ClaudeLog().compact().attach(kind, **fields).write("a.py")) == [status]


def test_an_edit_kept_through_the_compaction_did_not_follow_it():
    kept = ClaudeLog().write("old.py").entries
    fork = ClaudeLog("fork").compact(kept=[entry["uuid"] for entry in kept]).raw(*kept)
    assert statuses(fork.read("RULES.md").write("a.py")) == ["reread"]


@pytest.mark.parametrize(("size", "status"), [(10, "reloaded"), (32 * 1024, "partly")])
def test_codex_reloads_agents_md_up_to_its_limit(size, status):
    log = CodexLog().compact("# AGENTS.md instructions for /repo\n\n" + "x" * size)
    assert statuses(log.write("a.py"), "AGENTS.md") == [status]


def test_codex_runs_a_command_in_its_own_folder_and_in_the_older_form():
    log = CodexLog().compact().shell("cat RULES.md", workdir="sub").write("a.py").compact()
    call = log.ask("shell", {"command": ["bash", "-lc", "cat RULES.md"]})
    log.result(call, json.dumps({"output": "Ship.", "metadata": {"exit_code": 0}}))
    assert statuses(log.write("a.py")) == ["unseen", "reread"]


@pytest.mark.parametrize(
    ("printed", "status"), [('{"output":"a\\nb\\n"}', "reread"), ("", "partly")]
)
def test_a_codex_script_has_read_only_what_it_printed(printed, status):
    cat = {"type": "CommandExecution", "command": ["bash", "-lc", "cat RULES.md"], "exit_code": 0}
    cat |= {"cwd": "file:///repo", "aggregated_output": "a\nb\n"}
    log = CodexLog().compact().script("tools.exec_command(…)", cat, printed=printed)
    log.script("tools.apply_patch(…)", {"type": "FileChange", "changes": {"/repo/a.py": {}}})
    assert statuses(log) == [status]


def test_a_codex_script_with_no_logged_steps_is_reported():
    [only] = stretches(CodexLog().script("tools.apply_patch(…)"))
    assert only.unknown_lines.total() == 1


def test_tokens_count_once_for_each_reply_and_stay_unknown_when_not_logged():
    before, after = stretches(ClaudeLog().read("a").read("b").compact().read("c"))
    assert (before.calls, before.tokens) == (2, Tokens(246, 40, 6, 14, None))
    assert (after.calls, after.tokens) == (1, Tokens(123, 20, 3, 7, None))
    [forked] = stretches(CodexLog(total=5000).read("a").read("b"))
    assert (forked.calls, forked.tokens) == (2, Tokens(200, 40, None, 14, 4))


def test_the_last_line_of_a_reply_has_its_output_tokens():
    log = ClaudeLog().read("a")
    log.entries[0]["message"]["usage"] = {"input_tokens": 100, "output_tokens": 1}
    assert stretches(log)[0].tokens.output_tokens == 7


def test_a_block_is_counted_but_a_mention_of_one_is_not():
    log = ClaudeLog().write("a.py", "PreToolUse:Edit hook error: ctxlab guard: no", failed=True)
    log.write("a.py", "ctxlab guard: no", failed=True)
    log.shell("make", "Exit code 1\nctxlab guard: no", failed=True)
    assert stretches(log.shell("cat notes", "ctxlab guard: no"))[0].blocks == 2
