"""Schedules the forms that move elements and compute nothing: copies and padding."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from lanewise.backends.gpu.axes import QUAD_BYTES, are_adjacent, quad_of, span_of
from lanewise.backends.gpu.builder import Builder, scaled
from lanewise.backends.gpu.sources import signature_of
from lanewise.backends.gpu.values import divisor
from lanewise.backends.views import View, ceil_div, dense_strides
from lanewise.graph import forms

# What an item moves. Its units share the working out of its place.
ITEM_BYTES = 32
MAX_UNITS = 16  # Each takes registers, however small it is.
LONG_AXIS = 4  # Times the depth.
_CLAMPED = ("constant", "edge")  # The borders that do not repeat x.


class _Axis(NamedTuple):
    extent: int
    x_extent: int
    before: int
    x_stride: int  # In bytes, as is the next.
    y_stride: int
    is_padded: bool

    def period(self, mode: str) -> int:
        n = self.x_extent
        return max({"wrap": n, "symmetric": 2 * n}.get(mode, 2 * n - 2), 1)

    def sources(self, mode: str) -> tuple[int, int]:
        """Two cells of x, between which are all that y shows."""
        n, ends = self.x_extent, (-self.before, self.extent - 1 - self.before)
        if mode not in _CLAMPED and not (ends[0] >= 0 and ends[1] < n):
            run = max(n - (mode == "reflect"), 1)
            (turn, first), (last_turn, last) = [divmod(cell, run) for cell in ends]
            is_backwards = mode != "wrap" and turn % 2
            ends = (n - 1 - first, n - 1 - last) if is_backwards else (first, last)
            ends = ends if turn == last_turn else (0, n - 1)
        return max(min(ends[0], n - 1), 0), max(min(ends[1], n - 1), 0)


def _joined_axes(x: View, y: View, before: Sequence[int]) -> list[_Axis]:
    """From y's innermost out."""
    axes: list[_Axis] = []
    for i in reversed(y.order()):
        extents = y.shape[i], x.shape[i]
        axis = _Axis(*extents, before[i], x.strides[i], y.strides[i], extents[0] != extents[1])
        if extents == (1, 1):
            continue
        if axes and not axis.is_padded and not (last := axes[-1]).is_padded:
            extent, ends = last.extent * axis.extent, (last.x_stride, last.y_stride)
            if (axis.x_stride, axis.y_stride) == (last.extent * ends[0], last.extent * ends[1]):
                axes[-1] = last._replace(extent=extent, x_extent=extent)
                continue
        axes.append(axis)
    return axes


class _Box(NamedTuple):
    """A part of y. Its axes still have all of x's."""

    axes: list[_Axis]
    y_start: int

    def halves(self, i: int) -> list[_Box]:
        """Cut where x starts or ends if that is inside, since a border may show x's far side."""
        axis = self.axes[i]
        edges = [at for at in (axis.before, axis.before + axis.x_extent) if 0 < at < axis.extent]
        at = edges[0] if edges else axis.extent // 2
        first = axis._replace(extent=at)
        second = axis._replace(extent=axis.extent - at, before=axis.before - at)
        return [
            _Box(
                [*self.axes[:i], part, *self.axes[i + 1 :]], self.y_start + skipped * axis.y_stride
            )
            for part, skipped in ((first, 0), (second, at))
        ]


def _gather(builder: Builder, x: View, y: View, form: forms.Pad, note: str) -> None:
    axes, unit = _joined_axes(x, y, form.before), x.itemsize
    # A run that both arrays have whole moves in wider units, if its length without the batch
    # allows: a new batch size must not need a new kernel.
    if axes and not axes[0].is_padded and axes[0].x_stride == axes[0].y_stride == unit:
        run = axes[0].extent * unit
        has_batch = y.strides[0] < run
        others = [x.operand[1], y.operand[1], QUAD_BYTES]
        others += [stride for axis in axes[1:] for stride in (axis.x_stride, axis.y_stride)]
        unit = max(math.gcd(run // y.shape[0] if has_batch else run, *others), unit)
        axes[0] = _Axis(run // unit, run // unit, 0, unit, unit, False)
    if form.mode not in _CLAMPED:
        # A cell plus its phase may use the bit that an index has to spare.
        builder.reach(*[(a.extent + a.period(form.mode)) // 2 for a in axes if a.is_padded], 0)

    if not x.nbytes:  # Its strides lead nowhere.
        x = View((x.operand[0], 0, x.dtype), (), ())
        axes = [axis._replace(x_stride=0) for axis in axes]
    for source, target, box in _boxes(builder, x, y, axes, unit, form.mode):
        _launch(builder, source, target, box, unit, form, note)


def _boxes(
    builder: Builder, x: View, y: View, axes: list[_Axis], unit: int, mode: str
) -> Iterator[tuple[View, View, list[_Axis]]]:
    """Halves y until a kernel reaches both arrays. Gives their starts, and each part's axes."""
    room = builder.gpu.max_binding - builder.gpu.properties.binding_alignment
    boxes = [_Box(axes or [_Axis(1, 1, 0, 0, 0, False)], y.operand[1])]
    while boxes:
        axes, y_start = box = boxes.pop()
        sources = [(axis.sources(mode), axis.x_stride) for axis in axes]
        x_legs = [(first * stride, last * stride) for (first, last), stride in sources]
        y_legs = [(0, (axis.extent - 1) * axis.y_stride) for axis in axes]
        x_span, y_span = span_of(x.operand[1], unit, x_legs), span_of(y_start, unit, y_legs)
        size, legs = max((x_span[1] - x_span[0], x_legs), (y_span[1] - y_span[0], y_legs))
        if size > room:
            boxes += box.halves(max(range(len(axes)), key=lambda i: abs(legs[i][1] - legs[i][0])))
            continue
        x_slot, x_origin = builder.reaching(x.operand[0], *x_span)
        y_slot, y_origin = builder.reaching(y.operand[0], *y_span)
        source = View((x_slot, x.operand[1] - x_origin, x.dtype), (), ())
        target = View((y_slot, y_start - y_origin, y.dtype), (), ())
        yield source, target, axes


def _launch(
    builder: Builder, x: View, y: View, axes: list[_Axis], unit: int, form: forms.Pad, note: str
) -> None:
    depth = scaled(min(ITEM_BYTES // unit, MAX_UNITS), builder.tuning.depth)
    # The outermost axis whose length wastes few of an item's units, or else the longest.
    deep = max(range(len(axes)), key=lambda i: (min(axes[i].extent, LONG_AXIS * depth), i))
    borders = signature_of("gather").constants
    table, items = [], 1
    for i, axis in enumerate(axes):
        extent, n, before, x_stride, y_stride, is_padded = axis
        along, period = ceil_div(extent, depth) if i == deep else extent, axis.period(form.mode)
        border = form.mode.upper() if is_padded or before else "NO_BORDER"
        table += [
            divisor(along, builder.is_long, y_stride // unit),
            (n, before, x_stride // unit, borders[border]),
            divisor(period, builder.is_long, -before % period),
        ]
        items *= along

    kernel = builder.kernel("gather", None, in_place=True, UNIT_BYTES=unit, DEPTH=depth)
    builder.launch(
        kernel,
        ceil_div(items, kernel.group),
        note,
        x=x,
        axes=builder.indices(table),
        y=y,
        start=x.operand[1] // unit,
        y_start=y.operand[1] // unit,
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
