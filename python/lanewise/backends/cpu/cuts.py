"""The ways in which a group of nodes can be cut into tiles, and the size of those tiles."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lanewise.backends.cpu.loops import ALIGNMENT, CACHE_LINE, tile_length
from lanewise.backends.views import View, ceil_div
from lanewise.graph import forms
from lanewise.graph.links import Link, folds_in_parts, link_of, window_along
from lanewise.graph.node import Node, Placeholder

# The largest array of a tile. Smaller ones would suit L1, but each step costs about 50 ns a tile.
TILE_BYTES = 28 << 10
# A cut that repeats work, or leaves some for later, is made only to bring a tile within this.
COSTLY_TILE_BYTES = 256 << 10
# Memory is slow in runs shorter than this.
MIN_RUN_BYTES = 4096
# A tile has this many times the rows that it shares with the next, or that it folds into.
MIN_SHARE = 8
# An array this many times smaller than another costs nothing beside it.
LARGE_SHARE = 8


class Passage(NamedTuple):
    """How a cut goes through a node."""

    axis: int | None  # Of the results, or None if the node folds it.
    link: Link
    # Those between the node's results and the group's, which make it compute more than its share.
    windows: tuple[Node, ...]

    def before(self, node: Node) -> tuple[Node, ...]:
        """The same for the node's inputs."""
        return (node, *self.windows) if window_along(node, self.axis) else self.windows


class Cut(NamedTuple):
    """An axis that runs through every node of a group."""

    extent: int
    passages: dict[Node, Passage]

    def uses(self) -> Iterator[tuple[Any, int | None, tuple[Node, ...]]]:
        """Each input of each node, its axis, and the windows after it."""
        for node, passage in self.passages.items():
            for value, axis in zip(node.inputs, passage.link, strict=True):
                yield value, axis, passage.before(node)

    def through(self, node: Node, is_exported: bool) -> Cut | None:
        """With one more node, which comes before the others."""
        uses = [use for use in self.uses() if isinstance(use[0], Placeholder)]
        passage = None
        if wanted := {(axis, windows) for value, axis, windows in uses if value.node is node}:
            axis, windows = wanted.pop()
            # Two threads must not write the same rows.
            if not wanted and axis is not None and not (windows and is_exported):
                passage = (link := link_of(node, axis)) and Passage(axis, link, windows)
        else:
            shared = {(value.key, axis) for value, axis, _ in uses if axis is not None}
            keys = [each.key if isinstance(each, Placeholder) else None for each in node.inputs]
            for extent, each in _passages(node):
                if extent == self.extent and not shared.isdisjoint(
                    zip(keys, each.link, strict=True)
                ):
                    passage = each
        return Cut(self.extent, {node: passage, **self.passages}) if passage else None

    @property
    def overlap(self) -> float:
        """What its tiles share, in steps along the cut."""
        shared = 0.0
        for node in max([passage.before(node) for node, passage in self.passages.items()], key=len):
            window = window_along(node, self.passages[node].axis)
            assert window is not None
            shared = (shared + max(window.span - window.step, 0)) / window.step
        return shared

    @property
    def folders(self) -> list[Node]:
        return [node for node, passage in self.passages.items() if passage.axis is None]


def _passages(node: Node) -> Iterator[tuple[int, Passage]]:
    """Those of a node that no other in its group reads, with their extents."""
    for axis, extent in enumerate(node.results[0][0]):
        if extent > 1 and (link := link_of(node, axis)):
            yield extent, Passage(axis, link, ())
    if folds_in_parts(node) and (x := node.inputs[0]) is not None:
        for axis in node.form.axes:
            if x.shape[axis] > 1:
                yield x.shape[axis], Passage(None, (axis, None), ())


def cuts_of(node: Node) -> list[Cut]:
    return [Cut(extent, {node: passage}) for extent, passage in _passages(node)]


def extended(cuts: Sequence[Cut], node: Node, is_exported: bool) -> list[Cut]:
    """The cuts that also go through `node`. No two share an axis of it."""
    found = {}
    for cut in filter(None, [cut.through(node, is_exported) for cut in cuts]):
        found[cut.passages[node][:2]] = cut
    return list(found.values())


class Tiling(NamedTuple):
    cuts: list[Cut]  # From the outside in.
    lengths: list[int]
    nbytes: int  # Of a tile's largest array.

    @property
    def counts(self) -> list[int]:
        return [ceil_div(cut.extent, n) for cut, n in zip(self.cuts, self.lengths, strict=True)]


def fits(nbytes: float) -> bool:
    """A tile a little over the budget is better than two that are half empty."""
    return nbytes <= TILE_BYTES * 3 // 2


def is_large(nbytes: float, beside: float) -> bool:
    return nbytes * LARGE_SHARE > beside


def _least_length(cut: Cut, stride: int) -> int:
    """`stride` is the cut's least in any large array."""
    least = max(ceil_div(MIN_RUN_BYTES, stride), math.ceil(MIN_SHARE * cut.overlap))
    for node in cut.folders:
        x: Any = node.inputs[0]
        others = math.prod([x.shape[axis] for axis in node.form.axes]) // cut.extent
        least = max(least, ceil_div(2 * MIN_SHARE, others))
    return least


def tiling_for(
    nodes: Sequence[Node], cuts: Sequence[Cut], views: Mapping[Hashable, View]
) -> Tiling:
    """Cuts from the outermost axis inwards, until a tile fits the cache."""
    # What each node works on, and that array's axis along each cut.
    arrays: list[tuple[View, list[int | None]]] = []
    for node in nodes:
        passages = [cut.passages[node] for cut in cuts]
        arrays.append((views[node, 0], [passage.axis for passage in passages]))
        for i, value in enumerate(node.inputs):
            is_main = i == 0 and not isinstance(node.form, forms.Pointwise)
            if isinstance(value, Placeholder) and (is_main or value.shape == node.results[0][0]):
                arrays.append((views[value.key], [passage.link[i] for passage in passages]))
    sizes = [float(view.nbytes) for view, _ in arrays]
    large = [array for array in arrays if is_large(array[0].nbytes, max(sizes))]

    def stride_of(number: int) -> int:
        strides = [
            abs(view.strides[axis]) for view, axes in large if (axis := axes[number]) is not None
        ]
        return min(filter(None, strides), default=MIN_RUN_BYTES)

    chosen, lengths = [], []
    for stride, number in sorted([(stride_of(i), i) for i in range(len(cuts))], reverse=True):
        cut = cuts[number]
        budget = COSTLY_TILE_BYTES if cut.overlap or cut.folders else TILE_BYTES
        if fits(max(sizes) * TILE_BYTES / budget):
            continue
        limit = max(int(cut.extent * budget / max(sizes)), _least_length(cut, stride))
        length = tile_length(cut.extent, limit, ALIGNMENT if stride < CACHE_LINE else 1)
        if length < cut.extent:
            chosen.append(cut)
            lengths.append(length)
            for i, (_, axes) in enumerate(arrays):
                sizes[i] *= 1 if axes[number] is None else length / cut.extent
    return Tiling(chosen, lengths, int(max(sizes)))
