"""The hook that blocks Claude Code's edits after a compaction, until its rules are read again.

It keeps no state. The conversation's own log says what was read since the last compaction, which
holds through a resume or a fork, and that log is also where the agent records each block.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ctxlab.errors import InputError
from ctxlab.logs.claude_code import ClaudeCode, touched
from ctxlab.logs.events import BLOCK_PREFIX, MISSHAPEN, Compaction, Entry, Event, Read, text
from ctxlab.logs.read_status import ReadStatus, read_status
from ctxlab.logs.shell import locate

PATIENCE_SECONDS = 0.15
"""Claude Code writes its log 0.1 s late, so after a very quick reply it may lack the last read."""
_BOUNDARY = b'"compact_boundary"'
_CHUNK_BYTES = 1 << 20


class Request(NamedTuple):
    call_id: str | None
    writes: tuple[str, ...]
    log: Path
    project: Path


class _Since(NamedTuple):
    reads: list[Read] | None
    """Since the last compaction. None when there has been none."""
    turn: str | None
    """The reply that made the call. None until the log has it."""


def parse_request(content: bytes, project: str | None) -> Request:
    try:
        event = json.loads(content)
        if event.get("hook_event_name", "PreToolUse") != "PreToolUse":
            raise ValueError
        folder, log = text(event["cwd"]), Path(event["transcript_path"])
        if subagent := event.get("agent_id"):
            log = log.with_suffix("") / "subagents" / f"agent-{subagent}.jsonl"
        writes = touched(event["tool_name"], event["tool_input"], folder).writes
        call_id = text(event["tool_use_id"]) if "tool_use_id" in event else None
        return Request(call_id, writes, log, Path(project or folder))
    except MISSHAPEN:
        raise InputError(
            "`ctxlab guard` expects the JSON of Claude Code's PreToolUse hook on standard input. "
            "For the settings that install it, add --settings."
        ) from None


def answer(request: Request, rules: Sequence[str], protect: Sequence[str]) -> Entry:
    """Empty to let the call go on: the guard never grants what the user has not permitted."""
    project = request.project
    targets = [path for path in request.writes if is_protected(path, protect, project)]
    if not targets:
        return {}
    named = [Path(locate(rule, str(project))) for rule in rules]
    files = list(filter(os.path.isfile, named))  # asking for any other would block for ever
    warnings = [f"The rule file {file} does not exist." for file in named if file not in files]
    try:
        statuses = _statuses(request, files)
    except OSError as error:
        statuses = {}
        warnings.append(f"{error.filename} cannot be read, so {targets[0]} is not protected.")
    reply: Entry = {"systemMessage": BLOCK_PREFIX + " ".join(warnings)} if warnings else {}
    if owed := {file: was for file, was in statuses.items() if was in ("partly", "unseen")}:
        reply["hookSpecificOutput"] = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": _reason(targets[0], owed),
        }
    return reply


def is_protected(path: str, patterns: Sequence[str], project: Path) -> bool:
    """A pattern names a file or a folder above it, by its own path or through a link."""
    views = ((Path(path), project), (Path(_real(path)), Path(_real(project))))
    for file, root in views:
        inside = file.relative_to(root) if file.is_relative_to(root) else None
        for pattern in (locate(each, "") for each in patterns or ["."]):
            named = file if pattern.startswith("/") else inside
            forms = (pattern, pattern.replace("**/", ""))
            places = (named, *named.parents) if named else ()
            if any(fnmatchcase(str(p), f) or str(p) == f for p in places for f in forms):
                return True
    return False


def _real(path: str | Path) -> str:
    try:
        return os.path.realpath(path)
    except ValueError:  # a model may name a path that no system allows
        return str(path)


def _reason(target: str, owed: Mapping[Path, ReadStatus]) -> str:
    names = ", ".join(f"{f} (read only in part)" if owed[f] == "partly" else str(f) for f in owed)
    return (
        f"{BLOCK_PREFIX}{target} was not changed. This conversation was compacted, and the summary "
        f"may have dropped or altered its rules. Read each of these to its end with the Read tool: "
        f"{names}. Then, in a later step, make the change again as those rules require."
    )


def _statuses(request: Request, files: list[Path]) -> dict[Path, ReadStatus]:
    real = {file: _real(file) for file in files}
    reads, turn = _caught_up(request, {Path(name).name for pair in real.items() for name in pair})
    if reads is None:
        return {}
    own = {file: [read for read in reads if _real(read.path) == real[file]] for file in files}
    return {f: read_status(own[f], turn, len(f.read_bytes().splitlines())) for f in files}


def _caught_up(request: Request, names: set[str]) -> _Since:
    """Waits for the log to show this very call. Starting up counts towards the wait."""
    deadline = time.monotonic() + PATIENCE_SECONDS - time.process_time()
    scanned, since = None, _Since(None, None)
    while True:  # not tenacity, whose import alone would take much of the hook's time
        late = request.call_id is None or time.monotonic() > deadline
        if (late or request.log.exists()) and (size := request.log.stat().st_size) != scanned:
            with request.log.open("rb") as file:
                scanned, since = size, _scan(file, request.call_id, names)
        if since.turn or late:
            return since
        time.sleep(0.005)


def _scan(file: BinaryIO, call_id: str | None, names: set[str]) -> _Since:
    """From the end backwards, and parsing only the lines that can matter."""
    words = [*names, *(json.dumps(name)[1:-1] for name in names), *filter(None, [call_id])]
    wanted = {word.encode(errors="replace") for word in words}
    parser, lines, compacted = ClaudeCode(), [], False
    for line in _backwards(file):
        if _BOUNDARY in line:
            parser = ClaudeCode()  # the word may also stand in a tool's arguments
            if compacted := any(isinstance(event, Compaction) for event in _events(parser, line)):
                break
        if b'"tool_result"' in line or any(word in line for word in wanted):
            lines.append(line)
    reads, turn = list[Read](), None
    for line in reversed(lines):
        if any(word in line for word in (*wanted, *map(str.encode, parser.calls))):
            reads += [event for event in _events(parser, line) if isinstance(event, Read)]
        if call_id in parser.calls:
            turn = parser.calls[call_id].turn
    return _Since(reads if compacted else None, turn)


def _events(parser: ClaudeCode, line: bytes) -> list[Event]:
    try:
        return list(parser.feed(json.loads(line)))
    except MISSHAPEN:
        return []


def _backwards(file: BinaryIO) -> Iterator[bytes]:
    position, rest = file.seek(0, os.SEEK_END), b""
    while position:
        step = min(position, max(_CHUNK_BYTES, len(rest)))
        position = file.seek(position - step)
        rest, *lines = (file.read(step) + rest).split(b"\n")
        yield from reversed(lines)
    yield rest
