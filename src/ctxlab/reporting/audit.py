"""An audit's findings, in sentences and tables."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce

from ctxlab.logs.audit import Audit
from ctxlab.logs.conversation import Stretch
from ctxlab.logs.events import Tokens
from ctxlab.logs.read_status import READ_STATUSES
from ctxlab.reporting.section import Table

OBSERVATION = (
    "This is observation, not a controlled comparison: it shows what was read, "
    "not whether a rule was followed or whether reading it helped."
)
_LEGEND = (
    "reread: the model read all of it. reloaded: the program attached it. partly: not provably all "
    "of it. unseen: the log shows neither, though older agents reload files without logging it."
)
_LISTED = 5


def summarise(audit: Audit) -> Iterator[str | Table]:
    by_agent: dict[str, list[Stretch]] = {}
    for conversation in sorted(audit.conversations, key=lambda each: each.agent):
        by_agent.setdefault(conversation.agent, []).extend(conversation.stretches)
    logs = Counter(conversation.agent for conversation in audit.conversations)
    yield OBSERVATION
    yield Table(
        ("agent", "logs", "compactions", "followed by a write", "guard blocks"),
        [(agent, f"{logs[agent]:,}", *_counts(own)) for agent, own in by_agent.items()],
    )
    yield from _rules(audit.rules, by_agent)
    yield Table(
        ("tokens", "calls", "input", "cached", "cache writes", "output", "reasoning"),
        [(agent, *_tokens(own)) for agent, own in by_agent.items()],
    )
    yield "Input includes cached tokens and cache writes; output includes reasoning."
    yield "\n".join(_caveats(audit))


def _counts(stretches: list[Stretch]) -> list[str]:
    compacted = [stretch for stretch in stretches if stretch.compaction]
    written = sum(stretch.first_write is not None for stretch in compacted)
    return [f"{n:,}" for n in (len(compacted), written, sum(s.blocks for s in stretches))]


def _tokens(stretches: list[Stretch]) -> list[str]:
    total = reduce(Tokens.plus, (stretch.tokens for stretch in stretches))
    calls = sum(stretch.calls for stretch in stretches)
    return ["–" if n is None else f"{n:,}" for n in (calls, *total)]


def _rules(rules: list[str], by_agent: dict[str, list[Stretch]]) -> Iterator[str | Table]:
    rows = []
    for rule in rules:
        for agent, stretches in by_agent.items():
            if counts := Counter(stretch.rules[rule] for stretch in stretches if stretch.rules):
                rows.append((rule, agent, *(f"{counts[status]:,}" for status in READ_STATUSES)))
    if rows:
        yield "Between a compaction and the next write, each rule file was:"
        yield Table(("rule file", "agent", *READ_STATUSES), rows)
        yield _LEGEND
    elif rules:
        yield "No compaction was followed by a write, so there is no re-read to count."
    else:
        yield "To count re-reads, name each rule file with --rule."


def _caveats(audit: Audit) -> Iterator[str]:
    stretches = [s for conversation in audit.conversations for s in conversation.stretches]
    damaged = sum(stretch.damaged_lines for stretch in stretches)
    unknown = sum((stretch.unknown_lines for stretch in stretches), Counter[str]())
    yield f"Damaged lines: {damaged:,}. Unknown lines: {unknown.total():,}." + (
        " A compaction, a read or a write may be among them." if damaged or unknown else ""
    )
    yield from _first_few(
        [
            f"damaged: {conversation.log}, first at line {conversation.first_damaged_line}"
            for conversation in audit.conversations
            if conversation.first_damaged_line
        ]
    )
    yield from _first_few([f"unknown: {n:,} × {kind[:60]}" for kind, n in unknown.most_common()])
    if audit.left_out:
        yield f"Files left out: {len(audit.left_out):,}."
        yield from _first_few([f"{path} {reason}" for path, reason in audit.left_out.items()])
    for rule in audit.rules:
        if not any(rule in conversation.rules_met for conversation in audit.conversations):
            yield (
                f'No log shows "{rule}" being read at any time. Check the name: it is absolute, '
                "or relative to the folder in which a conversation began."
            )


def _first_few(lines: list[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_LISTED])
    if len(lines) > _LISTED:
        yield f"  and {len(lines) - _LISTED:,} more"
