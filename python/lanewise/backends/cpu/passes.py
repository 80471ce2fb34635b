"""Schedules any pool for the general window kernel, in one pass or in two."""

from __future__ import annotations

from lanewise import _native
from lanewise._native import Target
from lanewise.backends.cpu.loops import (
    ALIGNMENT,
    EXTENT,
    Step,
    shared,
    task_work,
    tile_length,
    tiled,
)
from lanewise.backends.cpu.planes import Planes
from lanewise.backends.cpu.reduce import FOLDS
from lanewise.backends.views import View
from lanewise.dtypes import FLOAT32
from lanewise.graph import forms

# Floats in a tile's scratch rows. Smaller tiles would suit L1 better, but cost more to set up.
SCRATCH_FLOATS = 8192
# Without scratch rows a tile may be larger, though a strided `out` still stages its results.
MAX_TILE_FLOATS = 1 << 17
# An input this small is probably in L2 already, and prefetching would only cost instructions.
CACHED_BYTES = 1 << 20
# Wide rows are split by channels first, down to this many, since that repeats no work.
MIN_CHANNELS = 64
# With fewer channels than this, vectors are fuller if they run on over neighbouring pixels.
FEW_CHANNELS = 32
# Margins take the place of padding unless they would be this many times the row itself.
MAX_MARGIN_RATIO = 4
# Outputs whose windows are cut go one at a time. A row this many windows long can afford that.
COLUMNS_PER_EDGE = 32
# Storing and reloading a scratch row costs about as much as this many taps.
SCRATCH_TAPS = 3


def _is_vast(planes: Planes) -> bool:
    """Whether a window along one axis is so wide that scratch would be a copy of its input."""
    depth, height, width = planes.axes
    floats = width.span * min(planes.channels[EXTENT], MIN_CHANNELS)
    return depth.size == height.size == 1 and floats > SCRATCH_FLOATS


def is_flat(x: View, planes: Planes) -> bool:
    """Whether a vector can hold neighbouring outputs of a row."""
    width, outputs, channels = planes.axes[2], planes.outputs[2][EXTENT], planes.channels[EXTENT]
    if _is_vast(planes):
        dense = width.x_stride == channels * x.itemsize
        return dense and width.step == 1 and channels < FEW_CHANNELS and outputs > 1
    widest_row = MAX_MARGIN_RATIO * (width.extent + FEW_CHANNELS)
    if outputs == channels == 1 or width.inputs(outputs) > widest_row:
        return False
    if width.step == 1:
        return channels < FEW_CHANNELS
    steppable = width.step <= _native.MAX_WINDOW_STEP and width.size <= _native.MAX_CHAIN
    return steppable and channels == 1


def _is_separable(x: View, planes: Planes, flat: bool, plain: bool) -> bool:
    """Whether two passes are needed, or are quicker than one.

    `plain` taps are floats to be summed or compared as they are; only those can take a step.
    """
    depth, height, width = planes.axes
    channels, taps = planes.channels[EXTENT], height.size * width.size
    dense = width.x_stride == channels * x.itemsize
    if depth.size > 1:
        return True
    if _is_vast(planes):
        return False
    if not flat:
        # With very few channels, only the pass down the columns fills its vectors.
        sparse = dense and channels < FEW_CHANNELS // 2 and height.size > 1
        return sparse or taps > height.size * width.step + width.size + SCRATCH_TAPS
    columns = planes.outputs[2][EXTENT]
    if not dense or not (width.unpadded(columns) or width.span * COLUMNS_PER_EDGE <= columns):
        return True
    adjacent = width.dilation == 1 and width.size >= width.step
    if width.step > 1 and not (plain and adjacent and taps <= _native.MAX_CHAIN):
        return True
    if width.step > 2 and height.size > 1 and columns < ALIGNMENT:
        return True  # Such taps take many shuffles for few outputs; two passes sort just one row.
    return taps > height.size * width.step + SCRATCH_TAPS


def in_passes(
    target: Target,
    form: forms.Window,
    x: View,
    y: View,
    indices: View | None,
    planes: Planes,
    flat: bool,
) -> Step:
    width, (depths, rows, columns) = planes.axes[2], planes.outputs
    plain = x.dtype == FLOAT32 and form.fold != "sum_squares" and not indices
    separable = _is_separable(x, planes, flat, plain)
    work = planes.work

    row_inputs = width.inputs(columns[EXTENT])
    if not flat:  # There are no margins.
        row_inputs = min(row_inputs, width.extent)
    floats = SCRATCH_FLOATS
    if not (separable or indices):  # No scratch limits the tile, so it is a task's worth of input.
        floats = max(floats, y.nbytes // y.itemsize * task_work(work) // work * width.step)
        floats = min(floats, MAX_TILE_FLOATS)
    # Splitting channels keeps a band's rows in the cache, but leaves one pass nothing to gain.
    channel_limit = max(MIN_CHANNELS, floats // (row_inputs if separable else 2 * width.span))
    channel_tile = tile_length(planes.channels[EXTENT], channel_limit, MIN_CHANNELS)
    # Neighbouring tiles' scratch rows overlap by a window, so each covers at least two.
    room = floats // channel_tile
    travel = max(room - width.span, width.span) if separable else room
    column_tile = tile_length(columns[EXTENT], travel // width.step + 1, target.lanes)
    row_floats = max(min(width.inputs(column_tile), row_inputs), column_tile) * channel_tile
    row_limit = floats // max(row_floats, target.lanes)
    row_tile = tile_length(rows[EXTENT], row_limit, _native.CHAINS)
    loops = tiled(
        planes.outer,
        (planes.planes, tile_length(planes.planes[EXTENT], row_limit // row_tile, _native.CHAINS)),
        (depths, 1),
        (rows, row_tile),
        (columns, column_tile),
        (planes.channels, channel_tile),
    )
    nest = shared(loops, work)
    step = target.window(
        x.operand,
        y.operand,
        indices.operand if indices else None,
        nest,
        planes.axes,
        FOLDS[form.fold],
        form.exclude_padding,
        separable,
        flat,
        x.nbytes > CACHED_BYTES,
    )
    passes, vectors = "two passes" if separable else "one pass", "rows" if flat else "channels"
    return Step(step, f"window: {form.fold} in {passes}, vectors along {vectors}", nest)
