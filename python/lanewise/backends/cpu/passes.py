"""Schedules any pool for the general window kernel, in one pass or in two."""

from lanewise import _native
from lanewise._native import Target
from lanewise.backends.cpu.lanes import Lanes
from lanewise.backends.cpu.loops import (
    EXTENT,
    Step,
    TiledLoop,
    alignment,
    shared,
    task_work,
    tile_length,
    tiled,
)
from lanewise.backends.cpu.planes import Planes
from lanewise.backends.cpu.reduce import FOLDS
from lanewise.backends.views import View
from lanewise.dtypes import is_float
from lanewise.graph import forms

# A tile's scratch rows. Smaller tiles would suit L1 better, but cost more to set up.
SCRATCH_BYTES = 32 << 10
# Without scratch rows a tile may be larger, though a strided `out` still stages its results.
MAX_TILE_BYTES = 512 << 10
# An input this small is probably in L2 already, and prefetching would only cost instructions.
CACHED_BYTES = 1 << 20
# Wide rows are split by channels first, down to this size, since that repeats no work.
MIN_PIXEL_BYTES = 256
# With smaller pixels than this, vectors are fuller if they run on over neighbouring pixels.
SMALL_PIXEL_BYTES = 128
# Margins take the place of padding unless they would be this many times the row itself.
MAX_MARGIN_RATIO = 4
# Outputs whose windows are cut go one at a time. A row this many windows long can afford that.
COLUMNS_PER_EDGE = 32
# Storing and reloading a scratch row costs about as much as this many taps.
SCRATCH_TAPS = 3


class Passes:
    def __init__(
        self,
        target: Target,
        form: forms.Window,
        x: View,
        y: View,
        indices: View | None,
        planes: Planes,
        chosen: Lanes,
    ) -> None:
        self._target, self._form, self._planes, self._lanes = target, form, planes, chosen
        self._x, self._y, self._indices = x, y, indices
        lane, fold = chosen.dtype, FOLDS["arg_max" if indices else form.fold]
        self._size = lane.itemsize
        self._converts = bool(chosen.reads) or not target.slides(lane, fold, x.dtype, False)
        self._channels = planes.channels[EXTENT]
        self._is_dense = planes.axes[2].x_stride == self._channels * x.itemsize
        self._picked = self._count_picked()
        self.flat = self._is_flat()

    def _is_vast(self) -> bool:
        """Whether a window along one axis is so wide that scratch would be a copy of its input."""
        depth, height, width = self._planes.axes
        nbytes = width.span * min(self._channels * self._size, MIN_PIXEL_BYTES)
        return depth.size == height.size == 1 and nbytes > SCRATCH_BYTES and not self._converts

    def _count_picked(self) -> int:
        """How many strided pixels two vectors of a row can give to one, if there are several."""
        width, channels = self._planes.axes[2], self._channels
        lanes = self._target.lanes(self._lanes.dtype)
        if channels == 1 or width.step == 1 or width.size > _native.MAX_CHAIN or self._indices:
            return 0
        pixels = min(lanes // channels, (2 * lanes - channels) // (width.step * channels) + 1)
        return pixels if pixels > 1 and lanes >= _native.LEAST_PICKING_LANES else 0

    def _is_flat(self) -> bool:
        """Whether a vector can hold neighbouring outputs of a row."""
        width, outputs = self._planes.axes[2], self._planes.outputs[2][EXTENT]
        channels, few = self._channels, SMALL_PIXEL_BYTES // self._size
        if self._is_vast():
            return self._is_dense and width.step == 1 and channels < few and outputs > 1
        if outputs == channels == 1 or width.inputs(outputs) > MAX_MARGIN_RATIO * (
            width.extent + few
        ):
            return False
        if width.step == 1:
            return channels < few
        steppable = width.step <= _native.MAX_WINDOW_STEP and width.size <= _native.MAX_CHAIN
        return (steppable and channels == 1) or self._picked > 0

    def _is_separable(self) -> bool:
        """Whether two passes are needed, or are quicker than one."""
        depth, height, width = self._planes.axes
        taps = height.size * width.size
        if depth.size > 1 or self._converts:
            return True
        if self._is_vast():
            return False
        if not self.flat:
            # With very few channels, only the pass down the columns fills its vectors.
            is_tiny = self._channels * self._size < SMALL_PIXEL_BYTES // 2
            sparse = self._is_dense and is_tiny and height.size > 1
            return sparse or taps > height.size * width.step + width.size + SCRATCH_TAPS
        columns = self._planes.outputs[2][EXTENT]
        has_few_edges = width.unpadded(columns) or width.span * COLUMNS_PER_EDGE <= columns
        if not (self._is_dense and has_few_edges):
            return True
        if self._picked:
            is_narrow = columns < self._picked  # Only scratch rows can be read in whole vectors.
            is_large = taps > height.size + width.size + SCRATCH_TAPS
            lane, fold = self._lanes.dtype, FOLDS[self._form.fold]
            return is_narrow or is_large or not self._target.slides(lane, fold, self._x.dtype, True)
        # Only taps that are summed or compared as they are can take a step.
        plain = (
            self._x.dtype == self._lanes.dtype
            and self._form.fold != "sum_squares"
            and not self._indices
        )
        adjacent = width.dilation == 1 and width.size >= width.step
        if width.step > 1 and not (plain and adjacent and taps <= _native.MAX_CHAIN):
            return True
        if width.step > 1 and columns < alignment(self._size):
            return True  # Only scratch rows can be read in whole vectors.
        return taps > height.size * width.step + SCRATCH_TAPS

    def _tile(self, separable: bool) -> list[TiledLoop]:
        planes, y, lanes = self._planes, self._y, self._target.lanes(self._lanes.dtype)
        width, (depths, rows, columns) = planes.axes[2], planes.outputs
        row_inputs = width.inputs(columns[EXTENT])
        if not self.flat:  # There are no margins.
            row_inputs = min(row_inputs, width.extent)
        room = SCRATCH_BYTES // self._size
        if not (separable or self._indices):  # No scratch limits the tile, so it is a task's input.
            task = y.nbytes // y.itemsize * task_work(planes.work) // planes.work * width.step
            room = min(max(room, task), MAX_TILE_BYTES // self._size)
        # Splitting channels keeps a band's rows in the cache. That gains nothing in one pass, or if
        # no two rows meet.
        has_band = separable and planes.axes[0].size * planes.axes[1].size > 1
        least = MIN_PIXEL_BYTES // self._size
        channel_limit = max(least, room // (row_inputs if has_band else 2 * width.span))
        channel_tile = tile_length(self._channels, channel_limit, least)
        # Neighbouring tiles' scratch rows overlap by a window, so each covers at least two.
        pixels = room // channel_tile
        travel = max(pixels - width.span, width.span) if separable else pixels
        column_tile = tile_length(columns[EXTENT], travel // width.step + 1, lanes)
        row = max(min(width.inputs(column_tile), row_inputs), column_tile) * channel_tile
        row_limit = room // max(row, lanes)
        row_tile = tile_length(rows[EXTENT], row_limit, _native.CHAINS)
        return tiled(
            planes.outer,
            (
                planes.planes,
                tile_length(planes.planes[EXTENT], row_limit // row_tile, _native.CHAINS),
            ),
            (depths, 1),
            (rows, row_tile),
            (columns, column_tile),
            (planes.channels, channel_tile),
        )

    def schedule(self) -> Step:
        form, x, y, separable = self._form, self._x, self._y, self._is_separable()
        nest = shared(self._tile(separable), self._planes.work)
        zero_point = y.coding.zero_point if y.coding and not is_float(self._lanes.dtype) else 0
        step = self._target.window(
            x.operand,
            y.operand,
            self._indices.operand if self._indices else None,
            nest,
            self._planes.axes,
            FOLDS[form.fold],
            *self._lanes,
            zero_point,
            form.exclude_padding,
            separable,
            self.flat,
            self._picked if self.flat else 0,
            x.nbytes > CACHED_BYTES,
        )
        passes, way = "two passes" if separable else "one pass", "rows" if self.flat else "channels"
        return Step(
            step,
            f"window: {form.fold} in {passes}, vectors along {way}{self._lanes.describe()}",
            nest,
        )
