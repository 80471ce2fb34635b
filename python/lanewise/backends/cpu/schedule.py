"""Schedules one node, which may be a group of others."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from lanewise import _native
from lanewise.backends.cpu import gather, map, pointwise, reduce, window
from lanewise.backends.cpu.arena import WORKSPACE, Arena
from lanewise.backends.cpu.loops import STREAMING_BYTES, Step, shared
from lanewise.backends.cpu.tiles import Tiled
from lanewise.backends.explain import count
from lanewise.backends.placement import Placed, Placement
from lanewise.backends.views import View
from lanewise.graph import forms
from lanewise.graph.node import node_of
from lanewise.graph.trace import Graph

# Each takes the target, the form, and a view of each input and then of each result.
_SCHEDULERS: dict[type, Callable[..., list[Step]]] = {
    forms.Copy: map.copy,
    forms.Clip: map.clip,
    forms.Quantize: map.quantize,
    forms.Activate: map.activate,
    forms.Pointwise: pointwise.pointwise,
    forms.Statistics: map.statistics,
    forms.Affine: map.affine,
    forms.DivideByNorm: map.divide_by_norm,
    forms.Normalize: reduce.normalize,
    forms.Standardize: reduce.standardize,
    forms.Reduce: reduce.reduce,
    forms.Window: window.window,
    forms.Pad: gather.pad,
    forms.Unpool: gather.unpool,
}
# A tile's result that is smaller than this does not repay the fence after streaming stores.
LEAST_STREAM = 4096


def bytes_moved(placed: Placed) -> int:
    return sum([view.nbytes for view in (*placed.inputs, *placed.results) if view])


def schedule_node(target: _native.Target, placed: Placed) -> list[Step]:
    node, inputs, results = placed.with_codings()
    if isinstance(node.form, Tiled):
        return [_schedule_group(target, node.form, inputs, results)]
    if not results[0].nbytes:
        return []
    return _SCHEDULERS[type(node.form)](target, node.form, *inputs, *results)


def _schedule_tile(
    target: _native.Target, graph: Graph, inputs: list[View], results: list[View]
) -> tuple[list[Step], int, int]:
    """A small program, whose workspace is a thread's scratch. Gives that size too, and the work."""
    is_vast = sum([view.nbytes for view in (*inputs, *results)]) > STREAMING_BYTES
    read = {node_of(value) for node in graph.nodes for value in node.inputs}
    placement = Placement(graph, [view.strides for view in inputs], WORKSPACE + 1)
    arena, steps = Arena(WORKSPACE + 1 + len(inputs) + len(results)), []
    for placed in placement.walk([view.strides for view in results], arena):
        for view in placed.results:
            view.streams = is_vast and placed.node not in read and view.nbytes >= LEAST_STREAM
        steps += schedule_node(target, placed)
    return steps, arena.size, sum([bytes_moved(placed) for placed in placement.nodes])


def _schedule_group(
    target: _native.Target, form: Tiled, inputs: list[View], results: list[View]
) -> Step:
    arrays = [*inputs, *results]
    strides = [
        [0 if axis is None else view.strides[axis] for axis in axes]
        for view, axes in zip(arrays, form.axes, strict=True)
    ]

    def distances(cells: Sequence[Sequence[int]]) -> list[list[int]]:
        """In bytes, for each array and cut."""
        pairs = zip(cells, strides, strict=True)
        return [[n * stride for n, stride in zip(*pair, strict=True)] for pair in pairs]

    scheduled = [_schedule_tile(target, tile.graph, inputs, results) for tile in form.tiles]
    programs = []
    for tile, (steps, _, _) in zip(form.tiles, scheduled, strict=True):
        starts = zip(arrays, distances(tile.starts), strict=True)
        programs.append(([s.native for s in steps], [view.moved(sum(at)) for view, at in starts]))
    loops = list(zip(form.changes, zip(*distances(form.steps), strict=True), strict=True))
    (steps, _, work), scratch = scheduled[0], max([size for _, size, _ in scheduled])
    tiles = math.prod(form.counts)
    nest = shared([(n, 1) for n in form.counts], tiles * work)
    summary = f"together on {count(tiles, 'tile')}, with {scratch:,} bytes of scratch"
    kernels = "\n".join([*[step.kernel for step in steps], summary])
    return Step(_native.group(nest, loops, programs, scratch), kernels, nest)
