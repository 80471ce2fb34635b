"""Turns each group into one node, whose form has the group's graph for each shape of tile."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.arguments import Shape
from lanewise.backends.cpu.cuts import Cut, Tiling
from lanewise.backends.cpu.groups import Group, find_groups
from lanewise.backends.placement import may_overwrite
from lanewise.backends.views import View
from lanewise.dtypes import DType, arithmetic_type, is_whole
from lanewise.graph import forms
from lanewise.graph.links import window_along
from lanewise.graph.node import Node, Placeholder, node_of
from lanewise.graph.rewrite import Rewriter
from lanewise.graph.trace import Graph


class Span(NamedTuple):
    """The part of an axis that a tile covers, and how far that moves from one tile to the next."""

    start: int
    length: int
    step: int


class Array(NamedTuple):
    """An input or a result of a group."""

    value: Any
    axes: tuple[int | None, ...]  # For each cut.
    windows: tuple[tuple[Node, ...], ...]  # Likewise.


class Tile(NamedTuple):
    graph: Graph
    # Where each input and result starts along each cut, as if tile 0 had this shape.
    starts: list[list[int]]


class Tiled(NamedTuple):
    """A form."""

    counts: list[int]
    changes: list[list[int]]  # For each cut, the tiles whose shape is not that of the one before.
    axes: list[tuple[int | None, ...]]  # Of each input and result, for each cut.
    steps: list[list[int]]  # Likewise.
    tiles: list[Tile]  # For each combination of shapes.


class _Walker:
    """Follows the tiles of one cut back through its windows."""

    def __init__(self, cut: Cut, length: int, count: int) -> None:
        self.cut, self._length, self._count = cut, length, count

    def span(self, tile: int, windows: Sequence[Node]) -> Span:
        start = tile * self._length
        span = Span(start, min(self._length, self.cut.extent - start), self._length)
        for node in reversed(windows):
            span, _ = self._under(node, span)
        return span

    def _under(self, node: Node, outputs: Span) -> tuple[Span, forms.WindowAxis]:
        """The inputs of some windows, and the padding that they meet."""
        window, x = window_along(node, self.cut.passages[node].axis), node.inputs[0]
        assert window is not None and x is not None
        low = outputs.start * window.step - window.before
        high = low + (outputs.length - 1) * window.step + window.span
        start, end = max(low, 0), min(high, x.shape[window.axis])
        padded = window._replace(before=start - low, after=min(high - end, window.after))
        return Span(start, end - start, outputs.step * window.step), padded

    def window(self, tile: int, node: Node) -> forms.WindowAxis | None:
        passage = self.cut.passages[node]
        if not window_along(node, passage.axis):
            return None
        return self._under(node, self.span(tile, passage.windows))[1]

    def _shape(self, tile: int) -> Hashable:
        passages = self.cut.passages.items()
        spans = [self.span(tile, passage.before(node)) for node, passage in passages]
        offsets = [(start - tile * step, length) for start, length, step in spans]
        return (
            *offsets,
            self.span(tile, ()).length,
            *[self.window(tile, node) for node, _ in passages],
        )

    def changes(self) -> list[int]:
        """Padding and the short last tile reach only so far in from the ends."""
        found = set()
        for tiles in (range(1, self._count), range(self._count - 1, 0, -1)):
            for tile in tiles:
                if self._shape(tile) == self._shape(tile - 1):
                    break
                found.add(tile)
        return sorted(found)


def _partial_type(node: Node) -> DType:
    dtype = node.results[0][1]
    is_exact = node.form.fold in ("min", "max") or (is_whole(dtype) and not node.writes)
    x: Any = node.inputs[0]
    return dtype if is_exact else arithmetic_type(x.dtype, dtype)


def _cut(shape: Shape, axes: Sequence[int | None], extents: Sequence[int]) -> Shape:
    changed = dict(zip(axes, extents, strict=True))
    return tuple([changed.get(axis, n) for axis, n in enumerate(shape)])


class _Tiler:
    """A reduction that is cut along what it folds leaves a partial result for each tile."""

    def __init__(self, group: Group, tiling: Tiling) -> None:
        self.nodes, self._cuts, self._counts = group.nodes, tiling.cuts, tiling.counts
        self._walkers = list(map(_Walker, tiling.cuts, tiling.lengths, tiling.counts, strict=True))
        self.folders = {node for cut in tiling.cuts for node in cut.folders}
        self.inputs = list({self._name(each): each for _, _, each in self._reads()}.values())
        self.results = [self._result(node, index) for node, index in group.exports]

    @staticmethod
    def _name(array: Array) -> Hashable:
        value = array.value
        return value.key if isinstance(value, Placeholder) else id(value), *array[1:]

    def _input(self, node: Node, i: int) -> Array:
        passages = [cut.passages[node] for cut in self._cuts]
        axes = tuple([passage.link[i] for passage in passages])
        return Array(node.inputs[i], axes, tuple([passage.before(node) for passage in passages]))

    def _reads(self) -> Iterator[tuple[Node, int, Array]]:
        for node in self.nodes:
            for i, value in enumerate(node.inputs):
                if value is not None and node_of(value) not in self.nodes:
                    yield node, i, self._input(node, i)

    def _result(self, node: Node, index: int) -> Array:
        passages = [cut.passages[node] for cut in self._cuts]
        windows = tuple([passage.windows for passage in passages])
        if node not in self.folders:
            return Array(node.result(index), tuple([each.axis for each in passages]), windows)
        x, axes, _ = self._input(node, 0)
        shape = [1 if axis in node.form.axes else n for axis, n in enumerate(x.shape)]
        for axis, count in zip(axes, self._counts, strict=True):
            if axis is not None and axis in node.form.axes:
                shape[axis] = count
        return Array(Placeholder(tuple(shape), _partial_type(node), node), axes, windows)

    def _spans(self, array: Array, tiles: Sequence[int], is_result: bool) -> list[Span]:
        return [
            Span(tile, 1, 1)
            if is_result and array.value.node in walker.cut.folders
            else walker.span(tile, windows)
            for walker, tile, windows in zip(self._walkers, tiles, array.windows, strict=True)
        ]

    def _shape(self, array: Array, tiles: Sequence[int], is_result: bool) -> Shape:
        lengths = [span.length for span in self._spans(array, tiles, is_result)]
        return _cut(array.value.shape, array.axes, lengths)

    def _node(self, node: Node, inputs: Sequence[Any], tiles: Sequence[int]) -> Node:
        arrays = [self._result(node, index) for index in range(len(node.results))]
        results = [(self._shape(each, tiles, True), each.value.dtype) for each in arrays]
        form = node.form
        if node in self.folders:
            form = forms.Reduce(form.fold, form.axes, True)
        elif isinstance(form, forms.Window):
            found = map(_Walker.window, self._walkers, tiles, itertools.repeat(node))
            padded = {window.axis: window for window in found if window}
            form = form._replace(axes=tuple([padded.get(each.axis, each) for each in form.axes]))
        part = node.like(form, inputs, *results)
        if node in self.folders:
            part.writes = None
        return part

    def _arrays(self) -> list[tuple[Array, bool]]:
        return [(each, False) for each in self.inputs] + [(each, True) for each in self.results]

    def _tile(self, tiles: Sequence[int]) -> Tile:
        inputs = {
            self._name(each): Placeholder(self._shape(each, tiles, False), each.value.dtype)
            for each in self.inputs
        }
        parts: dict[Node | None, Node] = {}
        for node in self.nodes:
            values = [
                part.result(value.index)  # type: ignore[union-attr]
                if (part := parts.get(node_of(value)))
                else None
                if value is None
                else inputs[self._name(self._input(node, i))]
                for i, value in enumerate(node.inputs)
            ]
            parts[node] = self._node(node, values, tiles)
        results = [parts[value.node].result(value.index) for value, _, _ in self.results]
        graph = Graph("", [*inputs.values()], [*parts.values()], results, [], True)
        spans = [self._spans(each, tiles, is_result) for each, is_result in self._arrays()]
        starts = [
            [s.start - t * s.step for s, t in zip(each, tiles, strict=True)] for each in spans
        ]
        return Tile(graph, starts)

    def form(self) -> Tiled:
        changes = [walker.changes() for walker in self._walkers]
        firsts = itertools.product(*[[0, *each] for each in changes])
        origin = [0] * len(changes)
        spans = [self._spans(each, origin, is_result) for each, is_result in self._arrays()]
        return Tiled(
            self._counts,
            changes,
            [each.axes for each, _ in self._arrays()],
            [[span.step for span in each] for each in spans],
            [self._tile(tiles) for tiles in firsts],
        )

    def overwrites(self) -> set[tuple[int, int]]:
        """A result may be an input whose tiles are its own, and that no later node reads."""
        pairs = set()
        for (i, x), (j, y) in itertools.product(enumerate(self.inputs), enumerate(self.results)):
            writer, name = self.nodes.index(y.value.node), self._name(x)
            reads = [(node, at) for node, at, each in self._reads() if self._name(each) == name]
            if x[1:] == y[1:] and all(
                [
                    (self.nodes.index(node) < writer and not isinstance(node.form, forms.VIEWS))
                    or (node is y.value.node and may_overwrite(node, at, y.value.index))
                    for node, at in reads
                ]
            ):
                pairs.add((i, j))
        return pairs


def _add_group(new: Rewriter, group: Group, tiler: _Tiler, views: Mapping[Hashable, View]) -> None:
    values = [each.value for each in tiler.results]
    inputs = tuple([new.find(each.value) for each in tiler.inputs])
    node = new.append(Node(tiler.form(), inputs, *[(each.shape, each.dtype) for each in values]))
    names = [each.name for each in group.nodes if not isinstance(each.form, forms.VIEWS)]
    node.name = " + ".join([name for name, _ in itertools.groupby(names)])
    node.overwrites = tiler.overwrites()
    # Partial results have the axes of what was folded.
    likes = [each.node.inputs[0] if each.node in tiler.folders else each for each in values]
    node.orders = [
        views[each.key].order() if isinstance(each, Placeholder) else range(each.ndim)
        for each in likes
    ]
    for i, (source, index) in enumerate(group.exports):
        value = node.result(i)
        if source in tiler.folders:
            form = source.form._replace(fold=source.form.fold.removesuffix("_squares"))
            value = new.append(source.like(form, (value, None), *source.results)).result()
        new.replace(source, index, value)


def tiled(graph: Graph, views: Mapping[Hashable, View]) -> Graph:
    """`views` has every value, laid out as if none were fused."""
    new = Rewriter(graph)
    for group in find_groups(graph, views):
        if group.tiling:
            _add_group(new, group, _Tiler(group, group.tiling), views)
        else:
            new.keep(*group.nodes)
    return new.graph()
