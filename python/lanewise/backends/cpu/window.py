"""Schedules pooling: as a reduction, in strips held in registers, or by the general passes."""

import math

from lanewise import _native
from lanewise._native import Target
from lanewise.backends.cpu import lanes
from lanewise.backends.cpu.lanes import Lanes
from lanewise.backends.cpu.loops import (
    EXTENT,
    EXTRA,
    Loop,
    Step,
    Y,
    shared,
    tile_length,
    tiled,
)
from lanewise.backends.cpu.passes import Passes
from lanewise.backends.cpu.planes import Planes, find_planes
from lanewise.backends.cpu.reduce import FOLDS, schedule_reduction
from lanewise.backends.views import View
from lanewise.dtypes import BOOL, UINT8
from lanewise.graph import forms

# The input under a tile of strips. It shares L1 with the next tile, which is being fetched.
STRIP_TILE_BYTES = 8192
# Each band of a strip folds the rows that it shares with the last again, so it has this many input
# rows at least, or fewer with a step. Rows a multiple of ALIASING_STRIDE apart share cache sets,
# which hold only a few lines.
MIN_STRIP_ROWS = 32
ALIASING_STRIDE = 2048
ALIASED_STRIP_ROWS = 8
# Longer rows are cut, so that a few of them can still be shared among threads.
MAX_STRIP_COLUMNS = 8192
# Strip kernels count positions in 32-bit lanes.
MAX_STRIP_PLANE = 1 << 30
# From this size, one-dimensional windows that lie far apart are quicker as the rows of a reduction.
LONG_WINDOW = 16


def _as_reduction(
    target: Target, form: forms.Window, x: View, y: View, indices: View | None
) -> Step:
    """Windows that need no padding are the reduced loops of a strided view."""
    steps = list(x.strides)
    for window in form.axes:
        steps[window.axis] *= window.step
    first, second = (indices, y) if indices else (y, None)
    others = second.strides if second else [0] * len(steps)
    kept: list[Loop] = [
        (n, a, b, 0, c) for n, a, b, c in zip(y.shape, steps, first.strides, others, strict=True)
    ]
    taps: list[Loop] = [(w.size, w.dilation * x.strides[w.axis], 0, 0) for w in form.axes]
    divisor = 1 if form.fold == "max" else math.prod([window.size for window in form.axes])
    fold, root = "arg_max" if indices else form.fold, form.fold == "sum_squares"
    return schedule_reduction(target, x, first, kept, taps, fold, divisor, root, None, second)


def _in_strips(
    target: Target,
    form: forms.Window,
    x: View,
    y: View,
    indices: View | None,
    planes: Planes,
    chosen: Lanes,
) -> Step | None:
    if x.dtype != y.dtype or chosen.reads or chosen.writes:
        return None
    (depth, height, width), (_, rows, columns) = planes.axes, planes.outputs
    square = (height.size, height.step) == (width.size, width.step)
    dense = width.x_stride == x.itemsize and columns[Y] == y.itemsize
    # A single row of outputs would not repay the setting up of its strips.
    if not (square and dense and height.dilation == width.dilation == 1 and rows[EXTENT] > 1):
        return None
    if depth.extent * depth.size > 1 or height.extent * width.extent >= MAX_STRIP_PLANE:
        return None
    if indices and (columns[EXTRA] != indices.itemsize or width.index_stride != 1):
        return None
    input_rows = STRIP_TILE_BYTES // (width.extent * x.itemsize)
    # A plane that is a little too large for a tile is still better whole.
    whole = height.extent <= 2 * input_rows
    least = (
        MIN_STRIP_ROWS // height.step if height.x_stride % ALIASING_STRIDE else ALIASED_STRIP_ROWS
    )
    band = rows[EXTENT] if whole else max(input_rows, least) // height.step
    loops = tiled(
        planes.outer,
        (planes.planes, tile_length(planes.planes[EXTENT], input_rows // height.extent)),
        (rows, tile_length(rows[EXTENT], band)),
        (columns, tile_length(columns[EXTENT], MAX_STRIP_COLUMNS, target.lanes(chosen.dtype))),
    )
    nest = shared(loops, planes.work)
    step = target.strips(
        x.operand,
        y.operand,
        indices.operand if indices else None,
        nest,
        (height, width),
        FOLDS[form.fold],
        chosen.dtype,
        y.coding.zero_point if y.coding else 0,
        form.exclude_padding,
    )
    return (
        Step(step, f"window: {form.fold} in registers{chosen.describe()}", nest) if step else None
    )


def window(
    target: Target, form: forms.Window, x: View, y: View, indices: View | None = None
) -> list[Step]:
    if all([w.covers(x.shape[w.axis]) for w in form.axes]):
        return [_as_reduction(target, form, x, y, indices)]
    if y.dtype == BOOL and not indices:  # Any byte but zero is true.
        x, y = x.retyped(UINT8), y.retyped(UINT8)
    taps = math.prod([w.size for w in form.axes])
    chosen = lanes.of_window(target, form.fold, x, y, taps, indices is not None)
    planes = find_planes(form, x, y, indices, chosen.dtype)
    (depth, height, width), channels = planes.axes, planes.channels[EXTENT]
    if channels == 1 and (step := _in_strips(target, form, x, y, indices, planes, chosen)):
        return [step]
    passes = Passes(target, form, x, y, indices, planes, chosen)
    long = LONG_WINDOW if depth.size == height.size == 1 else _native.MAX_CHAIN
    sparse = not passes.flat and channels == 1 and width.size >= long
    if sparse and not indices and planes.unpadded():
        return [_as_reduction(target, form, x, y, None)]
    return [passes.schedule()]
