"""Gathers nodes into groups, each of which makes one pass over memory."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from lanewise.backends.cpu.cuts import Tiling, cuts_of, extended, fits, is_large, tiling_for
from lanewise.backends.views import View
from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder, node_of
from lanewise.graph.trace import Graph

# A line this long has left L2, but still saves a trip to memory.
MAX_TILE_BYTES = 4 << 20
# Scheduling a group takes time with the square of its nodes, and few chains are longer.
MAX_NODES = 32
# A group looks this far back for members, so that a wide graph takes time only with its width.
REACH = 4 * MAX_NODES


class Group(NamedTuple):
    nodes: list[Node]  # In the graph's order.
    tiling: Tiling | None  # None if they run one by one.
    exports: list[tuple[Node, int]]  # The results that anything else needs.


def _inputs(node: Node) -> list[Placeholder]:
    return [value for value in node.inputs if isinstance(value, Placeholder)]


class _Facts:
    """What the grouping of any nodes asks about their graph."""

    def __init__(self, graph: Graph, views: Mapping[Hashable, View]) -> None:
        self.views = views
        self.readers: dict[Hashable, list[Node | None]] = defaultdict(list)  # None is the caller.
        self.sources: dict[Node | None, int] = {None: 0}  # A bit for each value that it depends on.
        self.bits = {key: 1 << i for i, key in enumerate(views)}
        for value in graph.results:
            self.readers[value.key].append(None)
        for node in graph.nodes:
            self.sources[node] = 0
            for value in _inputs(node):
                self.readers[value.key].append(node)
                self.sources[node] |= self.bits[value.key] | self.sources[value.node]

    def keys_of(self, node: Node) -> list[Hashable]:
        return [*[(node, i) for i in range(len(node.results))], *[x.key for x in _inputs(node)]]

    def size_of(self, keys: list[Hashable]) -> int:
        return max([self.views[key].nbytes for key in keys], default=0)

    def readers_of(self, node: Node) -> set[Node | None]:
        return {reader for i in range(len(node.results)) for reader in self.readers[node, i]}


class _Growing:
    """A group, as it takes in nodes from its last one backwards."""

    def __init__(self, last: Node, facts: _Facts) -> None:
        self._facts = facts
        self.nodes, self._cuts = [last], cuts_of(last)
        self.tiling = tiling_for(self.nodes, self._cuts, facts.views)
        self._keys = set(facts.keys_of(last))
        self._size = facts.size_of(list(self._keys))

    def offer(self, node: Node, views: list[Node]) -> bool:
        """Takes a node, with the views through which the group reads it, if that pays."""
        facts, nodes = self._facts, [node, *views]
        own = [key for each in nodes for key in facts.keys_of(each)]
        if not (shared := [key for key in own if key in self._keys]):
            return False
        size, link = facts.size_of(own), facts.size_of(shared)
        if is_large(size, self._size):
            # What only a small array joins may as well be a group of its own, with smaller tiles.
            may_grow = is_large(link, size)
            if not may_grow and not facts.readers_of(nodes[-1]) & set(self.nodes):
                return False
        else:
            # A small node runs beforehand, unless it stands between two uses of a large array.
            large = [key for key in self._keys if is_large(facts.views[key].nbytes, self._size)]
            if not (may_grow := any([facts.sources[node] & facts.bits[key] for key in large])):
                return False

        cuts, members = self._cuts, [*nodes, *self.nodes]
        for each in reversed(nodes):
            cuts = extended(cuts, each, not facts.readers_of(each) <= set(members))
        tiling = tiling_for(members, cuts, facts.views)
        grows = tiling.nbytes > self.tiling.nbytes and not fits(tiling.nbytes)
        if grows and not (may_grow and tiling.cuts and tiling.nbytes <= MAX_TILE_BYTES):
            return False
        self.nodes, self._cuts, self.tiling = members, cuts, tiling
        self._keys.update(own)
        self._size = max(self._size, size)
        return True


def _grown(last: Node, earlier: list[Node], facts: _Facts) -> _Growing:
    group = _Growing(last, facts)
    views: list[Node] = []  # That wait to join with their source. Outside a group they are free.
    before: set[Node | None] = set()  # Left to run before the group.
    for node in reversed(earlier):
        if len(group.nodes) >= MAX_NODES:
            break
        readers = facts.readers_of(node)
        own = [view for view in views if facts.sources[view] & facts.bits[node, 0]]
        own += [view for view in views if node_of(view.inputs[0]) is node and view not in own]
        views = [view for view in views if view not in own]
        if isinstance(node.form, forms.VIEWS) and readers <= {*group.nodes, *own}:
            views = [node, *own, *views]
        elif (
            isinstance(node.form, forms.VIEWS)
            or not readers.isdisjoint(before)
            or not all([math.prod(x.shape) for x in _inputs(node)])
            or not group.offer(node, own)
        ):
            before.update([node, *own])
    return group


def find_groups(graph: Graph, views: Mapping[Hashable, View]) -> list[Group]:
    """In an order that they can run in. `views` has every value, laid out as if none were fused."""
    facts, pending, groups = _Facts(graph, views), list(graph.nodes), []
    while pending:
        nodes, tiling = [last := pending.pop()], None
        if not isinstance(last.form, forms.VIEWS) and views[last, 0].nbytes:
            grown = _grown(last, pending[-REACH:], facts)
            if len(grown.nodes) > 1 and grown.tiling.cuts:
                members = set(grown.nodes)
                nodes, tiling = [*[node for node in pending if node in members], last], grown.tiling
                pending = [node for node in pending if node not in members]
        keys = [(node, i) for node in nodes for i in range(len(node.results))]
        inside = set(nodes)
        # A result that nothing reads must be written somewhere, and scratch will do.
        exports = [key for key in keys if not inside.issuperset(facts.readers[key])]
        groups.append(Group(nodes, tiling, exports))
    return groups[::-1]
