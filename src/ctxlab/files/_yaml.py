"""YAML built from the parser's events: scalars stay text and each value remembers its line.

PyYAML's own loaders would turn `no` into False, accept duplicate keys, and overflow the C stack
on deep nesting.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ctxlab.errors import InputError
from ctxlab.files._json import MAX_DEPTH, TOO_DEEP, Unquoted

MAX_EXPANDED = 256 << 20
_VALUE_COST = 64
"""What a value counts for against MAX_EXPANDED, beside its characters."""

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_NUMBER_OR_BOOLEAN = re.compile(r"(?i)-?[\d.][\d.e+-]*|true|false")
_PLAIN_TAGS = frozenset(
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq")
)
_QUOTE = "Put the text in quotes."

Lines = dict[str | int, tuple[int, "Lines"]]
"""For each key or index, its line and the lines of what it holds."""


@dataclass(slots=True)
class Node:
    value: Any
    lines: Lines
    size: int = _VALUE_COST
    height: int = 0


def load(text: str, path: Path) -> Node:
    try:
        return _Builder(yaml.parse(text, _LOADER), path).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, path) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(max(int(error.character), 0))), 0)) + 1
        raise InputError(
            f"{path} line {line}: YAML does not allow this control character. Remove it."
        ) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, path: Path) -> InputError:
    line = error.problem_mark.line if error.problem_mark else 0
    start = error.context_mark.line if error.context_mark else line
    cause = error.problem
    if start != line:
        cause = f"{cause}, {error.context} that begins on line {start + 1}"
    if "nesting depth" in str(cause):  # newer libyaml has a limit of its own, met in look-ahead
        return InputError(f"{path} line {line + 1}: {TOO_DEEP}. Flatten it.")
    source = "".join(text.split("\n")[line : line + 1])
    if "\t" in source[: len(source) - len(source.lstrip())]:
        fix = "Indent with spaces, not tabs."
    elif re.search("(?m)(^ *|[:-])\xa0", text):
        fix = "The file holds non-breaking spaces. Replace them with plain ones."
    elif "escape" in str(cause) or "hexdecimal" in str(cause):
        fix = "Put text that holds a backslash in single quotes."
    else:
        fix = "Check the indentation, and quote text that holds a colon or begins with a symbol."
    return InputError(f"{path} line {line + 1}: not valid YAML ({cause}). {fix}")


class _Builder:
    def __init__(self, events: Iterator[Any], path: Path) -> None:
        self.events = events
        self.path = path
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        root = Node(None, {})
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self.node(next(self.events), 0)
                if root.value is None:
                    root = node
                elif node.value is not None:
                    raise self.error(event, 'a second document begins here. Remove the "---".')
        return root

    def node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, depth)
        if event.tag is not None and event.tag not in _PLAIN_TAGS:
            raise self.error(event, f'"{event.tag}" reads as a YAML tag. {_QUOTE}')
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, {}, _VALUE_COST + len(event.value))
            if event.implicit[0] and event.value in _NULLS:
                node.value = None
            elif event.implicit[0] and _NUMBER_OR_BOOLEAN.fullmatch(event.value):
                node.value = Unquoted(event.value)
        elif depth >= MAX_DEPTH:
            raise self.error(event, f"{TOO_DEEP}. Flatten it.")
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self.sequence(depth + 1)
        else:
            node = self.mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def alias(self, event: Any, depth: int) -> Node:
        node = self.anchors.get(event.anchor)
        if node is None:
            raise self.error(event, f'"*{event.anchor}" names no finished anchor. {_QUOTE}')
        if depth + node.height > MAX_DEPTH:
            raise self.error(event, f"{TOO_DEEP}. Flatten it.")
        return node

    def sequence(self, depth: int) -> Node:
        node = Node([], {}, height=1)
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            item = self.child(node, event, depth)
            node.lines[len(node.value)] = (event.start_mark.line + 1, item.lines)
            node.value.append(item.value)
        return node

    def mapping(self, depth: int) -> Node:
        node = Node({}, {}, height=1)
        merges = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self.error(event, f"a key must be plain text. {_QUOTE}")
            key = event.value
            item = self.child(node, next(self.events), depth)
            if key == "<<" and event.implicit[0]:
                merges.append((event, item))
            elif key in node.value:
                first = node.lines[key][0]
                raise self.error(event, f'the key "{key}" is also on line {first}. Keep one.')
            else:
                node.value[key] = item.value
                node.lines[key] = (line, item.lines)
        return self.merged(node, merges) if merges else node

    def merged(self, node: Node, merges: list[tuple[Any, Node]]) -> Node:
        """Merged keys come first, as in other loaders: the first condition is the baseline."""
        inherited: dict[str, Any] = {}
        for event, item in merges:
            for source in item.value if isinstance(item.value, list) else [item.value]:
                if not isinstance(source, dict):
                    raise self.error(event, '"<<" merges only mappings. Point it at one.')
                for key, value in source.items():
                    inherited.setdefault(key, value)
                    node.lines.setdefault(key, item.lines.get(key, (event.start_mark.line + 1, {})))
        node.value = inherited | node.value
        return node

    def child(self, parent: Node, event: Any, depth: int) -> Node:
        item = self.node(event, depth)
        parent.size += item.size
        if item.height >= parent.height:
            parent.height = item.height + 1
        if parent.size > MAX_EXPANDED:
            raise self.error(
                event,
                f"with its aliases expanded, the file passes the limit of {MAX_EXPANDED >> 20} MB. "
                "Repeat less.",
            )
        return item

    def error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self.path} line {event.start_mark.line + 1}: {message}")
