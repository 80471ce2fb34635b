"""Schedules one node, with the shape of work groups that tuning has chosen for it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from lanewise.backends.gpu import gather, map, reduce, window
from lanewise.backends.gpu.axes import size_of
from lanewise.backends.gpu.builder import Builder, Tuning
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.placement import Placed, result_order
from lanewise.graph import forms
from lanewise.graph.trace import Graph

if TYPE_CHECKING:
    from lanewise.backends.gpu.cache import Entry

# Each takes the builder, the form, and a view of each input and then of each result. Results have
# the order of axes that `result_order` gives.
_SCHEDULERS: dict[type, Callable[..., None]] = {
    forms.Copy: gather.copy,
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
# Scratch is largest where each float16 leaves a State of 16 bytes.
MAX_SCRATCH_RATIO = 8


def require_support(graph: Graph, gpu: Gpu) -> None:
    """Raises if the device cannot hold or compute some part of the graph."""
    limit = gpu.properties.max_allocation
    for node in graph.nodes:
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
    arrays = [(each.shape, each.dtype) for each in graph.inputs if each is not None]
    arrays += [each for node in graph.nodes for each in node.results]
    largest = max([math.prod(shape) * dtype.itemsize for shape, dtype in arrays])
    return largest * MAX_SCRATCH_RATIO > gpu.properties.max_allocation


def _tuning_entry(gpu: Gpu, placed: Placed) -> Entry:
    views = [view for view in (*placed.inputs, *placed.results) if view]
    layouts = [f"{view.dtype} {view.shape} {view.strides}" for view in views]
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
        with gather.written(builder, results, result_order(node.form, inputs[0])) as places:
            _SCHEDULERS[type(node.form)](builder, node.form, *inputs, *places)
    builder.end_node()
    limit = builder.gpu.properties.max_allocation
    if (nbytes := max(builder.scratch_bytes, default=0)) > limit:
        raise MemoryError(
            f"{node.name}: its scratch takes {nbytes:,} bytes, and {builder.gpu.id} allows "
            f"{limit:,}; work in smaller batches"
        )
    return builder.notes
