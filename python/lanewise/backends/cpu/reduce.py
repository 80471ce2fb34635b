"""Schedules reductions.

Nothing here may depend on the number of threads: tiles, blocks and segments fix the order of the
arithmetic, and so the bits of the result.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lanewise import _native
from lanewise._native import Direction, Target
from lanewise.backends.cpu import lanes
from lanewise.backends.cpu.gather import fill
from lanewise.backends.cpu.lanes import Lanes, Stage
from lanewise.backends.cpu.loops import (
    ALIGNMENT,
    CACHE_LINE,
    EXTENT,
    EXTRA,
    SMALL_TASK_WORK,
    UNIT,
    Loop,
    Nest,
    Step,
    X,
    alignment,
    collapse,
    count_tiles,
    pop,
    shared,
    task_work,
    tile_length,
    tiled,
)
from lanewise.backends.cpu.map import spacing_of
from lanewise.backends.views import Operand, View, ceil_div
from lanewise.dtypes import BOOL, INT16, INT32, UINT8, DType, is_float
from lanewise.graph import forms

FOLDS = {name.lower(): fold for name, fold in _native.Fold.__members__.items()}

# The most outputs in a tile: their partial results stay in L1 beside the data streaming through.
MAX_OUTPUTS = 2048
# A fold across reads runs at least this long if it can; shorter ones defeat the prefetcher.
MIN_RUN_BYTES = 2048
# Bytes in a tile that is read twice, or gathered first. Rows come from L1 again; columns, which
# must also be wide, from L2.
REREAD_ROWS_BYTES = 16 << 10
SCALED_ROWS_BYTES = 32 << 10  # Scaling costs more to set up.
REREAD_COLUMNS_BYTES = 256 << 10
REREAD_BLOCK_ROWS = 256
# A loop shorter than this cannot pay for a call of its own.
SHORT_LOOP = 16
# Fewer dense columns than this are folded several rows abreast, to fill vectors: 16 rows fill
# whole ones, and the very narrowest need 64 to fill every chain.
NARROW_COLUMNS = 64
VERY_NARROW_COLUMNS = 8
# Columns this long repay folding abreast, and have enough rows for threads to share.
LONG_COLUMN = 512
# With fewer tiles than this, the reduced axis is split too. A segment is a task, and does at least
# this much work for each of its totals, since they must be stored and merged.
ENOUGH_TILES = 32
WORK_PER_TOTAL = 512
# Merging the lanes of a row costs about as much as moving this many bytes.
ROW_WORK = 64
# Integers are exact in any order, so only overflow limits their blocks: of 16-bit values or the
# squares of bytes in a 32-bit total, and of positions in a 16-bit lane.
INTEGER_BLOCK = 1 << 15
SHORT_POSITION_BLOCK = 1 << 14


class Walk(NamedTuple):
    """A native ReductionSchedule."""

    x: Operand
    y: Operand
    lane: DType
    reads: Sequence[Stage]
    writes: Sequence[Stage]
    direction: Direction
    kept: Nest
    reduced: Nest
    segments: int
    replicas: int
    table: Operand | None
    table_spacing: int
    extremes: Operand | None = None
    mask: Operand | None = None

    def step(self, native: _native.Step, kernel: str) -> Step:
        way = "along rows" if self.direction is Direction.ALONG else "across rows"
        return Step(
            native, f"{kernel} {way}{Lanes(self.lane).describe()}", self.kept, self.segments
        )


def _spread(loop: Loop) -> float:
    """Sorts loops from the outside in. A broadcast loop goes outside: it rereads what is inside."""
    return -abs(loop[X]) or -math.inf


def _ordered(loops: list[Loop], may_reverse: bool) -> tuple[list[Loop], int, int]:
    """The loops in memory order and running forwards, and how far that moves x and y."""
    x_start = y_start = 0
    for i, (n, x, y, *others) in enumerate(loops):
        if x < 0 and may_reverse and not any(others[1:]):
            x_start += (n - 1) * x
            y_start += (n - 1) * y
            loops[i] = (n, -x, -y, *others)
    if len(loops) > 1:
        loops.sort(key=_spread)
    return collapse(loops), x_start, y_start


def _segments(tiles: int, outputs: int, work: int) -> int:
    """How many ways it pays to split the reduced axes, given the tiles of `outputs` in all."""
    if tiles >= ENOUGH_TILES:
        return 1
    by_work = work // max(task_work(work) * tiles, WORK_PER_TOTAL * outputs)
    return max(1, min(2 * ENOUGH_TILES // tiles, by_work))


class _Sizes(NamedTuple):
    outputs: int  # The most in a tile.
    block: int  # The most values in a block.
    block_multiple: int
    replicas: int = 1


class _Job(NamedTuple):
    fold: str
    lane: DType
    stored: int  # The size of an element of x.
    converts: bool
    scales: bool
    has_table: bool  # Or a mask.

    @property
    def size(self) -> int:
        """Of an element that a kernel reads."""
        return self.lane.itemsize if self.converts else self.stored

    @property
    def rereads(self) -> bool:
        return self.scales or (self.fold == "deviations" and is_float(self.lane))


def _along(target: Target, job: _Job, line: Loop, task_outputs: int) -> _Sizes:
    size, rereads, scales = job.size, job.rereads, job.scales
    length, gathers = line[EXTENT], line[X] != job.stored
    if is_float(job.lane):
        block, multiple = _native.MAX_CHAIN * _native.CHAINS * target.lanes(job.lane), ALIGNMENT
    else:
        block = SHORT_POSITION_BLOCK if job.lane == INT16 else INTEGER_BLOCK
        multiple = alignment(size)
    if job.fold in ("min", "max") and not gathers:
        block = length  # Nothing rounds or overflows.
    if not scales and length >= _native.LEAST_SAMPLED_LENGTH:
        rereads = False
    if job.converts:
        block, rereads = min(block, REREAD_ROWS_BYTES // size), True
    if length <= block and (rereads or gathers):
        rows = (SCALED_ROWS_BYTES if scales else REREAD_ROWS_BYTES) // (length * size)
    elif length <= block:  # Under an outer reduced loop a task's rows would make too short a run.
        rows = max(task_outputs, SMALL_TASK_WORK // (length * size))
    elif gathers and not scales:  # Rows that interleave share cache lines.
        rows = min(task_outputs, REREAD_COLUMNS_BYTES // (block * size))
    else:  # Rows of several blocks go singly, so that memory is still read in order.
        rows = 1
    return _Sizes(max(1, min(rows, MAX_OUTPUTS)), block, _native.CHAINS * multiple)


def _across(job: _Job, outputs: Loop, line: Loop, task_outputs: int) -> _Sizes:
    size, scales = job.size, job.scales
    width, length, gathers = outputs[EXTENT], line[EXTENT], outputs[X] != job.stored
    rereads = job.rereads or gathers or job.converts
    replicas, vector = 1, alignment(job.lane.itemsize)
    is_dense = not gathers and line[X] == width * job.stored
    if width < NARROW_COLUMNS and is_dense and not job.has_table:
        abreast = max(ALIGNMENT, vector // math.gcd(width, vector))
        if length * ALIGNMENT >= LONG_COLUMN * abreast:
            replicas = _native.CHAINS * abreast if width <= VERY_NARROW_COLUMNS else abreast
        if job.fold == "deviations":  # Its totals are dear, so no more than fill every chain.
            wide = _native.CHAINS * CACHE_LINE // job.lane.itemsize
            replicas = min(replicas, wide // math.gcd(width, wide))
    block = _native.MAX_CHAIN * _native.STREAMS
    if rereads and (not scales or length > block):
        block = REREAD_BLOCK_ROWS
    if job.fold == "sum" and job.lane == INT16:
        block = lanes.MAX_SHORT_SUM
    elif job.lane == INT32 and not rereads:
        block = INTEGER_BLOCK
    columns = min(max(task_outputs, MIN_RUN_BYTES // size), MAX_OUTPUTS)
    cached_columns = REREAD_COLUMNS_BYTES // ((length if scales else min(length, block)) * size)
    if rereads and cached_columns >= NARROW_COLUMNS:
        columns = min(columns, cached_columns)
    elif length >= LONG_COLUMN:  # Threads can share the rows, so runs stay long.
        columns = MAX_OUTPUTS
    return _Sizes(columns, block * replicas, _native.STREAMS * replicas, replicas)


def walk_for(
    target: Target,
    x: View,
    y: View,
    kept: list[Loop],
    reduced: list[Loop],
    fold: str,
    choose_lanes: Callable[[bool], Lanes],
    scales: bool = False,
    table: View | None = None,
    mask: View | None = None,
) -> Walk:
    """Cuts a reduction into tiles and blocks. One that `scales` then rereads its whole lines.

    `choose_lanes` is told whether the fold goes along the dense run.
    """
    may_reverse = not (scales or table or mask)
    kept, x_kept, y_kept = _ordered(kept, may_reverse)
    # An index must rise along a block, for the first of equal values to win.
    reduced, x_reduced, _ = _ordered(reduced, may_reverse and not fold.startswith("arg"))
    outputs, line = pop(kept), pop(reduced)
    along = line[EXTENT] > 1 and (outputs[EXTENT] == 1 or _spread(line) >= _spread(outputs))
    if reduced and line[EXTENT] < SHORT_LOOP and (outputs[EXTENT] < SHORT_LOOP or not along):
        reduced.append(line)
        line = max(reduced)
        reduced.remove(line)
    width, length = outputs[EXTENT], line[EXTENT]
    all_outputs = width * math.prod([loop[EXTENT] for loop in kept])
    values = length * math.prod([loop[EXTENT] for loop in reduced])
    direction = Direction.ALONG if along else Direction.ACROSS
    lane, reads, writes = choose_lanes(along)
    converts = bool(reads) or not target.folds(lane, FOLDS[fold], direction, x.dtype)
    job = _Job(fold, lane, x.itemsize, converts, scales, bool(table or mask))
    work = all_outputs * values * job.size * (2 if job.rereads else 1)
    work += all_outputs * (y.itemsize + ROW_WORK * (along and length > _native.TINY_ROW))
    task_outputs = all_outputs * task_work(work) // work
    capacity, limit, multiple, replicas = (
        _along(target, job, line, task_outputs)
        if along
        else _across(job, outputs, line, task_outputs)
    )

    if mask:  # A tile's outputs share their mask, and each run of it adds to a block's total.
        capacity, limit = 1 if outputs[EXTRA] else capacity, min(limit, 2 * _native.MAX_CHAIN)
    tile = tile_length(width, capacity, alignment(lane.itemsize))
    batches = pop(kept) if not scales and replicas == 1 else UNIT
    batch = tile_length(batches[EXTENT], min(capacity, task_outputs) // tile)
    kept_nest = shared(tiled(kept, (batches, batch), (outputs, tile)), work)
    segments = _segments(count_tiles(kept_nest[0]), all_outputs * replicas, work)
    if x.dtype == BOOL and fold.startswith("arg") and along:
        segments = 1  # The search stops at its first find.
    if scales and length * tile * job.size <= 2 * REREAD_COLUMNS_BYTES:
        segments = 1  # Splitting the lines would read them from memory twice.
    # Segments are made of whole blocks, so each gets an equal number.
    per_line = ceil_div(segments, values // length)
    blocks = ceil_div(length, limit * per_line) * per_line
    block = min(length, ceil_div(length, blocks * multiple) * multiple)
    reduced_nest = tiled(reduced, (line, block)), 1
    segments = min(segments, count_tiles(reduced_nest[0]))
    return Walk(
        x.moved(x_kept + x_reduced),
        y.moved(y_kept),
        lane,
        reads,
        writes,
        direction,
        kept_nest if segments == 1 else (kept_nest[0], 1),
        reduced_nest,
        segments,
        replicas,
        table.operand if table else None,
        spacing_of(table) if table else 0,
        mask=mask.operand if mask else None,
    )


def schedule_reduction(
    target: Target,
    x: View,
    y: View,
    kept: list[Loop],
    reduced: list[Loop],
    fold: forms.Fold,
    divisor: float = 1.0,
    root: bool = False,
    table: View | None = None,
    extremes: View | None = None,
    mask: View | None = None,
) -> Step:
    """`reduced` is in logical order. forms/reduction.h says how loops walk the last three."""
    count = 1
    for i in reversed(range(len(reduced))):
        n, x_stride, entry, _ = reduced[i]
        if fold.startswith("arg"):
            reduced[i] = (n, x_stride, entry, count)
        count *= n
    if y.dtype == BOOL:  # Any byte but zero is true, so the extreme byte is the right one.
        x, y = x.retyped(UINT8), y.retyped(UINT8)

    def choose_lanes(along: bool) -> Lanes:
        if table:
            return lanes.of_channels(y, table)
        return lanes.of_reduction(target, fold, x, y, count, divisor, root, along)

    walk = walk_for(target, x, y, kept, reduced, fold, choose_lanes, table=table, mask=mask)
    if fold.startswith("arg"):
        walk = walk._replace(extremes=extremes.operand) if extremes else walk._replace(writes=())
    if not is_float(walk.lane):
        divisor, root = 1, False
    return walk.step(target.reduce(FOLDS[fold], walk, divisor, root), "reduce: " + fold)


def reduce(
    target: Target,
    form: forms.Reduce,
    x: View,
    table: View | None,
    y: View,
    extremes: View | None = None,
) -> list[Step]:
    if not x.nbytes:
        nothing = 1.0 if form.fold == "product" else 0.0 if form.divisor else math.nan
        element = y.coding.encode(nothing, y.dtype) if y.coding else nothing
        return fill(target, y, np.array(element, y.dtype).tobytes())
    kept: list[Loop] = []
    reduced: list[Loop] = []
    table, mask = (None, table.broadcast(x.shape)) if table and form.is_masked else (table, None)
    for axis, (n, stride) in enumerate(zip(x.shape, x.strides, strict=True)):
        entry = table.itemsize if table and axis == form.channel_axis else 0
        entry = mask.strides[axis] if mask else entry
        if axis in form.axes:
            reduced.append((n, stride, entry, 0))
        else:
            at = axis if form.keepdims else len(kept)
            kept.append((n, stride, y.strides[at], entry, extremes.strides[at] if extremes else 0))
    step = schedule_reduction(
        target, x, y, kept, reduced, form.fold, form.divisor, form.root, table, extremes, mask
    )
    return [step]
