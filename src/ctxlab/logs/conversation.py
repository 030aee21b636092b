"""A logged conversation, summarised for each part between two compactions."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ctxlab.logs.events import (
    Block,
    Compaction,
    Damaged,
    Event,
    Parser,
    Read,
    Tokens,
    Unknown,
    Usage,
    Write,
)
from ctxlab.logs.read_status import ReadStatus, read_status


@dataclass
class Stretch:
    """The part between two compactions: a row of the `audits` view."""

    compaction: Compaction | None = None
    """What it began with. None at the start, and for a compaction that another log has too."""
    first_write: str | None = None
    rules: dict[str, ReadStatus] = field(default_factory=dict)
    """As they stood at the first write after the compaction. Empty without both."""
    blocks: int = 0
    calls: int = 0
    tokens: Tokens = field(default_factory=Tokens)
    damaged_lines: int = 0
    unknown_lines: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Conversation:
    id: str
    agent: str
    log: str
    stretches: list[Stretch]
    rules_met: set[str]
    """Those that were read at any time: a rule that never is may be misspelt."""
    first_damaged_line: int | None


def read_conversation(
    log: str, parser: Parser, events: Iterable[Event], rules: Sequence[str], counted: set[str]
) -> Conversation:
    """`counted` holds the ids of earlier logs' events, and gains this log's."""
    stretches = [stretch := Stretch()]
    reads: dict[str, list[Read]] = defaultdict(list)
    met, first_damaged = set(), None
    for event in events:
        is_new = True
        if isinstance(event, Compaction | Usage | Block):
            is_new = (key := f"{type(event).__name__} {event.id}") not in counted
            counted.add(key)
        match event:
            case Compaction():
                stretches.append(stretch := Stretch(event if is_new else None))
                reads.clear()
            case Read():
                for rule in rules:
                    if is_rule(event.path, rule, parser.folder):
                        reads[rule].append(event)
                        met.add(rule)
            case Write() if not stretch.first_write and not _is_scratch(event.path, parser.folder):
                stretch.first_write = event.path
                if stretch.compaction:
                    stretch.rules = {rule: read_status(reads[rule], event.turn) for rule in rules}
            case Usage() if is_new:
                stretch.calls += 1
                stretch.tokens = stretch.tokens.plus(event.tokens)
            case Block() if is_new:
                stretch.blocks += 1
            case Unknown():
                stretch.unknown_lines[event.kind] += 1
            case Damaged():
                stretch.damaged_lines += 1
                first_damaged = first_damaged or event.line
    name = parser.conversation or log
    return Conversation(name, parser.agent, log, stretches, met, first_damaged)


def is_rule(path: str, rule: str, folder: str) -> bool:
    """A relative rule is looked for where the conversation began, and in the folders above."""
    if path == posixpath.normpath(posixpath.join(folder, rule)):
        return True
    return path.endswith(f"/{rule}") and f"{folder}/".startswith(path.removesuffix(rule))


def _is_scratch(path: str, folder: str) -> bool:
    """Temporary files, and the agent's own plans and memory."""
    elsewhere = not path.startswith(f"{folder}/")
    return elsewhere and any(part in path for part in ("/tmp/", "/.claude/", "/.codex/"))
