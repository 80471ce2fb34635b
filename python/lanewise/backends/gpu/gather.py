"""Schedules the forms that move elements and compute nothing: copies, padding and unpooling."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.backends.gpu.axes import QUAD_BYTES, are_adjacent, around, quad_of, size_of
from lanewise.backends.gpu.builder import Builder, scaled
from lanewise.backends.gpu.sources import signature_of
from lanewise.backends.gpu.values import divisor
from lanewise.backends.views import View, ceil_div, dense_strides
from lanewise.dtypes import INT32, INT64, is_float
from lanewise.graph import forms

# What an item moves. Its units share the working out of its place.
ITEM_BYTES = 32
MAX_UNITS = 16  # Each takes registers, however small it is.
LONG_AXIS = 4  # Times the depth.
# Elements that an item of unpooling takes.
SCATTER_DEPTH = 4


class _Axis(NamedTuple):
    extent: int
    x_extent: int
    before: int
    x_stride: int  # In bytes.

    @property
    def is_padded(self) -> bool:
        return self.extent != self.x_extent


def _joined_axes(x: View, y: View, before: Sequence[int]) -> list[_Axis]:
    """From y's innermost out."""
    axes: list[_Axis] = []
    for i in reversed(y.order()):
        axis = _Axis(y.shape[i], x.shape[i], before[i], x.strides[i])
        if axis.extent == axis.x_extent == 1:
            continue
        if axes and not axis.is_padded and not (last := axes[-1]).is_padded:
            extent = last.extent * axis.extent
            if axis.x_stride == last.extent * last.x_stride:
                axes[-1] = _Axis(extent, extent, 0, last.x_stride)
                continue
        axes.append(axis)
    return axes


def _gather(builder: Builder, x: View, y: View, form: forms.Pad, note: str) -> None:
    axes, unit = _joined_axes(x, y, form.before), x.itemsize
    # A run that both arrays have whole moves in wider units, if its length without the batch
    # allows: a new batch size must not need a new kernel.
    if axes and not axes[0].is_padded and axes[0].x_stride == unit:
        run = axes[0].extent * unit
        has_batch = y.strides[0] < run
        others = [x.operand[1], *[axis.x_stride for axis in axes[1:]], QUAD_BYTES]
        unit = max(math.gcd(run // y.shape[0] if has_batch else run, *others), unit)
        axes[0] = _Axis(run // unit, run // unit, 0, unit)

    axes = axes or [_Axis(1, 1, 0, 0)]
    depth = scaled(min(ITEM_BYTES // unit, MAX_UNITS), builder.tuning.depth)
    # The outermost axis whose length wastes few of an item's units, or else the longest.
    deep = max(range(len(axes)), key=lambda i: (min(axes[i].extent, LONG_AXIS * depth), i))
    builder.reach(*[axis.extent + 2 * axis.x_extent for axis in axes])

    borders = signature_of("gather").constants
    table, items, y_stride = [], 1, 1
    for i, (extent, n, before, stride) in enumerate(axes):
        period = max({"wrap": n, "symmetric": 2 * n}.get(form.mode, 2 * n - 2), 1)
        along = ceil_div(extent, depth) if i == deep else extent
        table += [
            divisor(along, builder.is_long, y_stride),
            (n, before, stride // unit, borders[form.mode.upper() if extent != n else "NO_BORDER"]),
            divisor(period, builder.is_long, -before % period),
        ]
        items, y_stride = items * along, y_stride * extent

    kernel = builder.kernel("gather", None, in_place=True, UNIT_BYTES=unit, DEPTH=depth)
    builder.launch(
        kernel,
        ceil_div(items, kernel.group),
        note,
        x=x,
        axes=builder.indices(table),
        y=y,
        start=x.operand[1] // unit,
        items=items,
        rank=len(axes),
        deep_axis=deep,
        deep_extent=axes[deep].extent,
        filler=quad_of(form.value),
    )


def pad(builder: Builder, form: forms.Pad, x: View, y: View) -> None:
    _gather(builder, x, y, form, "gather: " + form.mode)


def move(builder: Builder, x: View, y: View) -> None:
    """Copies bits, whatever they stand for."""
    _gather(builder, x, y, forms.Pad((0,) * len(x.shape), "constant", bytes(1)), "gather: copy")


def arranged(builder: Builder, x: View, order: Sequence[int]) -> View:
    """`x` with its axes in this order in memory: itself, or else a copy."""
    if x.lies_like(strides := dense_strides(x.shape, x.dtype, order)) and not x.operand[1]:
        return View(x.operand, x.shape, strides, x.coding)
    y = builder.temporary(x.shape, x.dtype, order)
    move(builder, x, y)
    return y.coded(x.coding)


@contextmanager
def written(
    builder: Builder, results: Sequence[View], order: Sequence[int]
) -> Iterator[list[View]]:
    """Gives places with axes in this order, and afterwards copies them to `results` if need be."""
    places = []
    for y in results:
        strides = dense_strides(y.shape, y.dtype, order)
        if y.lies_like(strides):
            places.append(View(y.operand, y.shape, strides, y.coding))
        else:
            places.append(builder.temporary(y.shape, y.dtype, order).coded(y.coding))
    yield places
    for place, y in zip(places, results, strict=True):
        if place.operand != y.operand:
            move(builder, place, y)


def planar_order(x: View, y: View, axes: Sequence[int]) -> list[int]:
    """An order in which `axes` make up planes: x's own, or else one with them innermost."""
    order = x.order()
    if are_adjacent(tuple(map(max, x.shape, y.shape, strict=True)), order, axes):
        moving = [axis for axis in axes if max(x.shape[axis], y.shape[axis]) > 1] or axes
        start = order.index(moving[0])
    else:
        start = len(order)
    outside, inside = (
        [a for a in part if a not in axes] for part in (order[:start], order[start:])
    )
    return [*outside, *axes, *inside]


def unpool(builder: Builder, form: forms.Unpool, x: View, indices: View, result: View) -> None:
    order = planar_order(x, result, form.axes)
    x, indices = arranged(builder, x, order), arranged(builder, indices, order)
    outer, inner = around(result.shape, order, form.axes)
    x_plane, y_plane = size_of(x) // outer, size_of(result) // outer
    winners = builder.temporary((size_of(result),), INT32)
    depth = scaled(SCATTER_DEPTH, builder.tuning.depth)
    filler = quad_of(form.zero)
    pinned = {"filler": filler} if is_float(x.dtype) else {}  # Integers may have any zero point.
    kernel = builder.kernel("scatter", None, pinned, UNIT_BYTES=x.itemsize, DEPTH=depth)
    with written(builder, [result], order) as (y,):
        for job, planes, other in (
            ("CLEAR", y_plane, x_plane),
            ("CLAIM", x_plane, y_plane),
            ("FILL", y_plane, x_plane),
        ):
            builder.launch(
                kernel,
                ceil_div(outer * planes, kernel.group * depth) or 1,
                "scatter: " + job.lower(),
                x=x,
                indices=indices,
                y=y,
                winners=winners,
                job=job,
                count=outer * planes,
                inner=inner,
                planes=planes,
                other_plane=other,
                cells=y_plane // inner,
                has_long_indices=indices.dtype == INT64,
                filler=filler,
            )
