"""Schedules padding and unpooling, which move elements and compute nothing."""

from lanewise._native import Border, Target
from lanewise.backends.cpu.loops import (
    EXTENT,
    UNIT,
    Loop,
    Step,
    TiledLoop,
    Y,
    collapse,
    shared,
    tile_length,
    tiled,
)
from lanewise.backends.cpu.map import copy
from lanewise.backends.views import View
from lanewise.graph import forms

_BORDERS = {name.lower(): border for name, border in Border.__members__.items()}

# The boxes that make up a tile of padding share cache lines, so the tile must stay in L2. One small
# enough for L1 would spend more on starting its boxes than it saved.
PAD_TILE_BYTES = 64 << 10
# Interleaved planes are unpooled this many at a time: whole cache lines for each thread.
SIDE_BY_SIDE_PLANES = 32


def _reordering(target: Target, x: View, y: View) -> list[Step]:
    """Elements are moved as they are, so any that came in the other byte order turn afterwards."""
    return [] if x.dtype.isnative else copy(target, forms.Copy(), y.retyped(x.dtype), y)


def _like(x: View, element: bytes) -> bytes:
    return element if x.dtype.isnative else element[::-1]


def pad(target: Target, form: forms.Pad, x: View, y: View) -> list[Step]:
    # From the inside out: (input extent, before, x stride) and (output extent, y stride).
    axes: list[tuple[int, int, int]] = []
    outputs: list[tuple[int, int]] = []
    for i in reversed(y.order()):
        n, extent, x_stride, y_stride = x.shape[i], y.shape[i], x.strides[i], y.strides[i]
        if extent == n == 1:
            continue
        if axes and extent == n:
            (inner, _, inner_x), (padded, inner_y) = axes[-1], outputs[-1]
            if inner == padded and (x_stride, y_stride) == (inner * inner_x, inner * inner_y):
                axes[-1], outputs[-1] = (n * inner, 0, inner_x), (n * inner, inner_y)
                continue
        axes.append((n, form.before[i], x_stride))
        outputs.append((extent, y_stride))

    loops: list[TiledLoop] = []
    room = PAD_TILE_BYTES // y.itemsize
    for extent, y_stride in outputs:
        tile = tile_length(extent, room)
        room = room // tile if tile == extent else 1
        loops.append((extent, tile, 0, y_stride, 0))
    nest = shared(loops[::-1], 2 * y.nbytes)
    border, value = _BORDERS[form.mode], _like(x, form.value)
    step = target.pad(x.operand, y.operand, nest, axes[::-1], border, value)
    return [Step(step, "gather: " + form.mode, nest), *_reordering(target, x, y)]


def fill(target: Target, y: View, element: bytes) -> list[Step]:
    """Sets every element, as the padding around nothing."""
    flat = y if y.shape else View(y.operand, (1,), (0,))
    zeros = (0,) * len(flat.shape)
    form = forms.Pad(zeros, "constant", element)
    return pad(target, form, View(y.operand, zeros, zeros), flat)


def unpool(target: Target, form: forms.Unpool, x: View, indices: View, y: View) -> list[Step]:
    if not x.nbytes:
        return fill(target, y, form.zero)
    planes = collapse(
        (x.shape[i], x.strides[i], y.strides[i], indices.strides[i])
        for i in y.order()
        if i not in form.axes
    )
    plane = [(y.shape[i], 0, y.strides[i]) for i in form.axes]
    interleaved = planes and all(abs(planes[-1][Y]) < abs(step) for n, _, step in plane if n > 1)
    side: Loop = planes.pop() if interleaved else UNIT
    work = x.nbytes + 2 * indices.nbytes + y.nbytes
    nest = shared(tiled(planes, (side, min(side[EXTENT], SIDE_BY_SIDE_PLANES))), work)
    *rows, row = collapse((x.shape[i], x.strides[i], 0, indices.strides[i]) for i in form.axes) or [
        UNIT
    ]
    positions = tiled(rows, (row, row[EXTENT])), 1
    step = target.unpool(
        x.operand, y.operand, indices.operand, nest, positions, plane, _like(x, form.zero)
    )
    return [Step(step, "scatter", nest), *_reordering(target, x, y)]
