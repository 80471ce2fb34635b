"""Schedules one node, which may be a group of others."""

import math
from collections.abc import Callable, Sequence

from lanewise import _native
from lanewise.backends.cpu import gather, map, normalize, pointwise, reduce, softmax, window
from lanewise.backends.cpu.arena import WORKSPACE, Arena
from lanewise.backends.cpu.cuts import is_large
from lanewise.backends.cpu.loops import STREAMING_BYTES, Step, shared
from lanewise.backends.cpu.tiles import Tiled
from lanewise.backends.explain import count
from lanewise.backends.placement import Placed, Placement
from lanewise.backends.views import View
from lanewise.graph import forms
from lanewise.graph.trace import Graph

# Each takes the target, the form, and a view of each input and then of each result.
_SCHEDULERS: dict[type, Callable[..., list[Step]]] = {
    forms.Copy: map.copy,
    map.ReshapingCopy: map.reshaping_copy,
    forms.Clip: map.clip,
    forms.Quantize: map.quantize,
    forms.Activate: map.activate,
    forms.Pointwise: pointwise.pointwise,
    forms.Statistics: map.statistics,
    forms.Affine: map.affine,
    map.DividingAffine: map.affine,
    forms.DivideByNorm: map.divide_by_norm,
    forms.Normalize: normalize.normalize,
    forms.Standardize: normalize.standardize,
    forms.Softmax: softmax.softmax,
    forms.Reduce: reduce.reduce,
    forms.Window: window.window,
    forms.Pad: gather.pad,
    forms.Unpool: gather.unpool,
}
# A tile's result that is smaller than this does not repay the fence after streaming stores.
LEAST_STREAM = 4096
# Arrays smaller than this are likely in L3, from which fetching a whole tile ahead only crowds L1.
LEADING_BYTES = 16 << 20


def bytes_moved(placed: Placed) -> int:
    return sum([view.nbytes for view in placed.views])


def schedule_node(target: _native.Target, placed: Placed) -> list[Step]:
    node, inputs, results = placed.with_codings()
    if isinstance(node.form, Tiled):
        return [_schedule_group(target, node.form, inputs, results)]
    if not results[0].nbytes:
        return []
    return _SCHEDULERS[type(node.form)](target, node.form, *inputs, *results)


def _assign_leads(nodes: list[Placed], arrays: int) -> None:
    """Memory would be idle while a step works on what is in the cache. So such steps fetch the next
    tile of the group's arrays, the longest step first."""
    largest = max([view.nbytes for placed in nodes for view in placed.views])
    wanted: dict[int, None] = {}
    cached: list[tuple[int, list[View], int]] = []
    for placed in nodes:
        weight = pointwise.weight_of(placed.node.form)
        for views in placed.inputs, placed.results:
            for i, view in enumerate(views):
                if not (view and view.is_dense and is_large(view.nbytes, largest)):
                    continue
                if (slot := view.operand[0]) != WORKSPACE and slot not in wanted:
                    if not view.streams:
                        wanted[slot] = None
                elif isinstance(placed.node.form, forms.Pointwise) or (
                    views is placed.inputs and not i
                ):
                    cached.append((weight, views, i))
    cached.sort(key=lambda each: -each[0])
    for slot, (_, views, i) in zip(wanted, cached, strict=False):
        views[i] = views[i].leading(slot + arrays)


def _schedule_tile(
    target: _native.Target, graph: Graph, inputs: list[View], results: list[View]
) -> tuple[list[Step], int, int]:
    """A small program, whose workspace is a thread's scratch. Gives that size too, and the work."""
    placement = Placement(graph, [view.strides for view in inputs], WORKSPACE + 1)
    arena = Arena(WORKSPACE + 1 + len(inputs) + len(results))
    nodes = list(placement.walk([view.strides for view in results], arena))
    nbytes = sum([view.nbytes for view in (*inputs, *results)])
    if nbytes > STREAMING_BYTES:
        read = {view.operand[0] for placed in nodes for view in placed.inputs if view}
        for view in placement.results:
            view.streams = view.operand[0] not in read and view.nbytes >= LEAST_STREAM
    if nbytes > LEADING_BYTES:
        _assign_leads(nodes, len(inputs) + len(results))
    steps = [step for placed in nodes for step in schedule_node(target, placed)]
    return steps, arena.size, sum([bytes_moved(placed) for placed in nodes])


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
