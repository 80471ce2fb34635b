"""Schedules one node, with the shape of work groups that tuning has chosen for it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from lanewise.backends.gpu import gather, map, reduce, window
from lanewise.backends.gpu.arithmetic import arithmetic_for, only_moves
from lanewise.backends.gpu.axes import size_of
from lanewise.backends.gpu.builder import LONG_INDEX_FROM, Builder, Tuning
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.placement import Placed, result_order
from lanewise.backends.views import View
from lanewise.dtypes import FLOAT64, native
from lanewise.graph import forms
from lanewise.graph.node import Node
from lanewise.graph.trace import Graph

if TYPE_CHECKING:
    from lanewise.backends.gpu.cache import Entry

# Each takes the builder, the form, and a view of each input and then of each result. Results have
# the order of axes that `result_order` gives.
_SCHEDULERS: dict[type, Callable[..., None]] = {
    forms.Copy: map.copy,
    forms.Clip: map.clip,
    forms.Quantize: map.quantize,
    forms.Activate: map.activate,
    forms.Statistics: map.statistics,
    forms.Affine: map.affine,
    forms.DivideByNorm: map.divide_by_norm,
    forms.Normalize: reduce.normalize,
    forms.Reduce: reduce.reduce,
    forms.Window: window.window,
    forms.Pad: gather.pad,
    forms.Unpool: gather.unpool,
}
# Unpooling ranks the positions of a plane in 32-bit words.
MAX_UNPOOLED_PLANE = (1 << 32) - 1
# Scratch is largest where each element leaves a State of four doubles.
MAX_SCRATCH_PER_ELEMENT = 32


def on_device(placed: Placed) -> Placed:
    """With the views that kernels see: in native byte order, and through the node's codings."""
    inputs = [view and view.retyped(native(view.dtype)) for view in placed.inputs]
    return placed._replace(inputs=inputs).with_codings()


def _require_arithmetic(node: Node, gpu: Gpu) -> None:
    inputs = [None if v is None else View((0, 0, v.dtype), v.shape, ()) for v in node.inputs]
    results = [View((0, 0, dtype), shape, ()) for shape, dtype in node.results]
    _, (x, *others), (y, *_) = on_device(Placed(node, inputs, results))
    device = gpu.properties
    if not device.has_int64 and max(size_of(x), size_of(y)) >= LONG_INDEX_FROM:
        raise ValueError(
            f"{node.name}: {gpu.id} has no 64-bit integers, so a tensor must have fewer than 2**30 "
            "elements; work in smaller batches"
        )
    if only_moves(node.form, x, y):
        return
    arithmetic = arithmetic_for(device, node.form, x, y, *others[:1])
    if arithmetic.real == FLOAT64 and not device.has_float64:
        raise TypeError(
            f"{node.name}: this is computed in float64, which {gpu.id} lacks; ask for "
            'dtype="float32", or convert x with astype("float32") before it goes to the device'
        )
    if arithmetic.needs_int64 and not device.has_int64:
        raise TypeError(
            f"{node.name}: this is computed in 64-bit integers, which {gpu.id} lacks; convert x "
            'with astype("float32") before it goes to the device, or use the CPU'
        )


def require_support(graph: Graph, gpu: Gpu) -> None:
    """Raises if the device cannot hold or compute some part of the graph."""
    limit = gpu.properties.max_allocation
    for node in graph.nodes:
        _require_arithmetic(node, gpu)
        inputs = [(each.shape, each.dtype) for each in node.inputs if each is not None]
        for shape, dtype in (*inputs, *node.results):
            if (nbytes := math.prod(shape) * dtype.itemsize) > limit:
                raise MemoryError(
                    f"{node.name}: a tensor of shape {shape} takes {nbytes:,} bytes, and {gpu.id} "
                    f"allows {limit:,}; work in smaller batches"
                )
        if isinstance(node.form, forms.Unpool):
            plane = math.prod([inputs[0][0][axis] for axis in node.form.axes])
            if plane > MAX_UNPOOLED_PLANE:
                raise ValueError(
                    f"{node.name}: a plane of x has {plane:,} elements, and {gpu.id} takes fewer "
                    "than 2**32; use the CPU"
                )


def may_lack_scratch(graph: Graph, gpu: Gpu) -> bool:
    """Whether some array is so near the device's limit that only scheduling tells if it fits."""
    shapes = [each.shape for each in graph.inputs if each is not None]
    shapes += [shape for node in graph.nodes for shape, _ in node.results]
    largest = max([math.prod(shape) for shape in shapes])
    return largest * MAX_SCRATCH_PER_ELEMENT > gpu.properties.max_allocation


def _tuning_entry(gpu: Gpu, placed: Placed) -> Entry:
    views = [view for view in (*placed.inputs, *placed.results) if view]
    # A coding changes the kernel, but its scale and zero point do not.
    layouts = [f"{v.dtype} {v.shape} {v.strides}" + " coded" * bool(v.coding) for v in views]
    return gpu.cache_entry("tuning", repr(Tuning()), repr(placed.node.form), *layouts)


def remembered_tuning(gpu: Gpu, placed: Placed) -> Tuning | None:
    text = _tuning_entry(gpu, placed).read()
    return None if text is None else Tuning(*[int(word) for word in text.split()])


def remember_tuning(gpu: Gpu, placed: Placed, tuning: Tuning) -> None:
    _tuning_entry(gpu, placed).write(" ".join([str(power) for power in tuning]).encode())


def schedule_node(builder: Builder, placed: Placed, tuning: Tuning) -> list[str]:
    """Gives a line of description for each launch."""
    node, inputs, results = placed
    builder.begin_node(tuning)
    if results[0].nbytes:
        builder.reach(*[size_of(view) for view in (*inputs, *results) if view])
        with gather.written(builder, results, result_order(node, inputs)) as places:
            _SCHEDULERS[type(node.form)](builder, node.form, *inputs, *places)
    builder.end_node()
    limit = builder.gpu.properties.max_allocation
    if (nbytes := max(builder.scratch_bytes, default=0)) > limit:
        raise MemoryError(
            f"{node.name}: its scratch takes {nbytes:,} bytes, and {builder.gpu.id} allows "
            f"{limit:,}; work in smaller batches"
        )
    return builder.notes
