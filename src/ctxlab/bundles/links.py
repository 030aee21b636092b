"""What each item brings with it, through dependencies and groups.

Items are numbered, and a set of them is the bits of an int: a chain of 10,000 dependencies then
has all its closures in megabytes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ctxlab.bundles.pool import Item

Edges = Sequence[Sequence[int]]


def mask(numbers: Iterable[int]) -> int:
    bits = 0
    for number in numbers:
        bits |= 1 << number
    return bits


def members(bits: int) -> Iterator[int]:
    """From the highest number down."""
    while bits:
        number = bits.bit_length() - 1
        yield number
        bits ^= 1 << number


class Links:
    def __init__(self, items: Sequence[Item], forms: Iterable[Sequence[int]]) -> None:
        number = {item.id: n for n, item in enumerate(items)}
        self.missing = {
            n: absent
            for n, item in enumerate(items)
            if (absent := sorted(name for name in item.depends_on if name not in number))
        }
        """The dependencies that are not in the pool, by the item that names them."""
        self._depends = [[number[d] for d in item.depends_on if d in number] for item in items]
        self._edges = _with_groups(items, self._depends)
        self._itself = [1 << n for n in range(len(items))]
        other_forms = [0] * len(items)
        for content in forms:
            together = mask(content)
            for n in content:
                other_forms[n] = together ^ self._itself[n]
        self.closure, self.excludes = _gather(self._edges, self._itself, other_forms)
        """What must come with each item, and the other forms that all of that rules out."""

    @cached_property
    def dependencies(self) -> list[int]:
        """Each item's closure under `depends_on` alone."""
        return _gather(self._depends, self._itself)[0]

    @cached_property
    def dependents(self) -> list[int]:
        """The items whose closure holds each item."""
        return _gather(_reversed(self._edges), self._itself)[0]


def _with_groups(items: Sequence[Item], depends: Edges) -> Edges:
    """A group is a ring of dependencies."""
    groups = defaultdict(list)
    for n, item in enumerate(items):
        if item.group:
            groups[item.group].append(n)
    edges = [list(targets) for targets in depends]
    for group in groups.values():
        for at, n in enumerate(group):
            edges[n].append(group[at - 1])
    return edges


def _gather(edges: Edges, *columns: Sequence[int]) -> list[list[int]]:
    """For each column of sets and each node, the union over all that the node reaches."""
    gathered = [list(column) for column in columns]
    for cycle in _cycles(edges):
        reached = [target for node in cycle for target in edges[node]]
        for column in gathered if reached else ():
            bits = column[cycle[0]]
            for target in reached:
                bits |= column[target]
            for node in cycle:
                column[node] = bits
    return gathered


def _cycles(edges: Edges) -> Iterator[list[int]]:
    """Strongly connected components, each after all that it reaches (Kosaraju)."""
    backward, seen = _reversed(edges), set[int]()
    order = [node for root in range(len(edges)) for node in _finished(backward, root, seen)]
    seen.clear()
    for root in reversed(order):
        if root not in seen:
            yield list(_finished(edges, root, seen))


def _finished(edges: Edges, root: int, seen: set[int]) -> Iterator[int]:
    """Depth first, without recursion: a chain may be as long as the pool."""
    stack = [] if root in seen else [(root, iter(edges[root]))]
    seen.add(root)
    while stack:
        for target in stack[-1][1]:
            if target not in seen:
                seen.add(target)
                stack.append((target, iter(edges[target])))
                break
        else:
            yield stack.pop()[0]


def _reversed(edges: Edges) -> Edges:
    backward: list[list[int]] = [[] for _ in edges]
    for node, targets in enumerate(edges):
        for target in targets:
            backward[target].append(node)
    return backward
