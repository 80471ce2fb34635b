"""Refuses what a device cannot hold or compute."""

import math

from lanewise.backends.gpu.arithmetic import arithmetic_for, only_moves
from lanewise.backends.gpu.axes import MAX_SCRATCH_PER_ELEMENT, size_of
from lanewise.backends.gpu.builder import LONG_INDEX_FROM
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.gpu.flow import TABLE_ROWS
from lanewise.backends.gpu.listing import Listing
from lanewise.backends.gpu.terms import Outcome, Step
from lanewise.backends.gpu.window_axes import is_global
from lanewise.backends.views import View
from lanewise.dtypes import FLOAT64, native
from lanewise.graph import forms
from lanewise.graph.node import Node
from lanewise.graph.trace import Graph

# Unpooling ranks the positions of a plane in 32-bit words.
MAX_UNPOOLED_PLANE = (1 << 32) - 1


def _needs(node: Node, gpu: Gpu, inputs: list[View], y: View) -> tuple[bool, bool]:
    """Whether it computes in float64, and whether in 64-bit integers."""
    form, (x, *others) = node.form, inputs
    if isinstance(form, forms.VIEWS) or only_moves(form, x, y):
        return False, False
    if isinstance(form, forms.ELEMENTWISE):
        operands = [Outcome(view.dtype) for view in (x, *others * TABLE_ROWS.get(type(form), 1))]
        listing = Listing(Step(form, tuple(operands), y.dtype, x.coding, y.coding))
        return listing.uses_double, False
    if isinstance(form, forms.Reduce) and others:  # It folds what its table makes of x.
        x = View(others[0].operand, x.shape, ())
    arithmetic = arithmetic_for(gpu.properties, form, x, y)
    loads_int64 = False
    if isinstance(form, forms.Window) and arithmetic.rounds and not is_global(form, x):
        # Its passes keep their totals in memory, and only the last one's may be two words.
        earlier = sorted(form.axes, key=lambda window: window.size)[1:]
        passes = arithmetic_for(gpu.properties, form._replace(axes=tuple(earlier)), x, y)
        loads_int64 = passes.has_wide_totals
    return arithmetic.real == FLOAT64, arithmetic.needs_int64 or loads_int64


def _require_arithmetic(node: Node, gpu: Gpu) -> None:
    inputs = [View((0, 0, native(v.dtype)), v.shape, ()) for v in node.inputs if v is not None]
    inputs[0] = inputs[0].coded(node.reads)
    shape, dtype = node.results[0]
    y, device = View((0, 0, native(dtype)), shape, (), node.writes), gpu.properties
    if device.has_float64 and device.has_int64:
        return
    if not device.has_int64 and max(map(size_of, (*inputs, y))) >= LONG_INDEX_FROM:
        raise ValueError(
            f"{node.name}: {gpu.id} has no 64-bit integers, so a tensor must have fewer than 2**30 "
            "elements; work in smaller batches"
        )
    needs_float64, needs_int64 = _needs(node, gpu, inputs, y)
    if needs_float64 and not device.has_float64:
        raise TypeError(
            f"{node.name}: this is computed in float64, which {gpu.id} lacks; ask for "
            'dtype="float32", or convert x with astype("float32") before it goes to the device'
        )
    if needs_int64 and not device.has_int64:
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


def may_pass_a_limit(graph: Graph, gpu: Gpu) -> bool:
    """Whether some array or window is so large that only scheduling tells if it fits."""
    shapes = []
    for node in graph.nodes:
        shapes += [shape for shape, _ in node.results]
        shapes += [each.shape for each in node.inputs if each is not None]
        if isinstance(node.form, forms.Window):
            shapes += [(each.before + each.span + each.step,) for each in node.form.axes]
    largest = max([math.prod(shape) for shape in shapes], default=0)
    return largest * MAX_SCRATCH_PER_ELEMENT > gpu.properties.max_binding
