"""Chooses and builds the kernel that folds some lines. opencl/lines.cl explains the terms."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.backends.gpu.arithmetic import Arithmetic, loaded_bytes, run_for
from lanewise.backends.gpu.axes import CACHE_LINE_BYTES, QUAD_BYTES
from lanewise.backends.gpu.builder import Builder, Program, scaled
from lanewise.backends.gpu.device import ceil_power_of_two, floor_power_of_two
from lanewise.backends.gpu.sources import signature_of
from lanewise.backends.gpu.splices import Access, Splices
from lanewise.backends.gpu.teams import NARROW, Lines
from lanewise.backends.gpu.terms import Spliced, reads_in, term_of
from lanewise.backends.gpu.walks import Walk
from lanewise.backends.views import View, ceil_div
from lanewise.dtypes import FLOAT16, FLOAT64, INT32, DType, is_whole

# Bytes that an item has in flight, which cover the memory's latency.
HELD_BYTES = 64
# Narrower loads than this take as many registers, and as much code.
MIN_STEP_BYTES = 8
# Lines this short are compiled in and need no team. Across rows that is worth a kernel only if
# there are WIDE_ROW lines side by side, as in the planes of an image.
SHORT_LINE = 8
WIDE_ROW = 64
# Rows that do not start at whole fours go through local memory, STAGED_ELEMENTS for each item, if a
# tile then has STAGED_ROWS of them. Longer rows repay the loading of their ends one by one.
STAGED_ELEMENTS = 16
STAGED_ROWS = 32

# Lines that are interleaved this closely are loaded together, as a row of pixels, if it is so long
# that its edges are few.
MAX_CHANNELS = 3
MIN_PIXEL_STEPS = 32
# A group grows to hold a line that it normalizes, unless even the largest would hold less than
# 1 / MAX_ROUNDS of it. What it does not hold is then still in the cache when it is read again.
MAX_ROUNDS = 4

_PLAIN_FOLDS = ("SUM", "SUM_SQUARES", "MIN", "MAX")
# The lanes of a State that has several: in a buffer, and at most in local memory.
_PACKED_STATE_LANES = 4
_LARGEST_STATE_LANES = 5


class Job(NamedTuple):
    """What a kernel is chosen for. Nothing here depends on the batch size."""

    name: str  # "reduce" or "normalize".
    fold: str
    arithmetic: Arithmetic
    y: View  # Results, or else indices.
    typical: Sequence[Lines]  # Of each stage.
    has_windows: bool = False
    axes: tuple[int, ...] = ()  # Of x, along which the lines run.
    extremes: View | None = None  # Beside indices.
    normalizer: str = ""
    minds_faint: bool = False  # As in folds.cl, where float64 always does.
    is_sliced: bool = False  # Its lines are parts of longer ones, or the States of such parts.

    @property
    def normalizes(self) -> bool:
        return self.name == "normalize"

    @property
    def x(self) -> View:
        return self.arithmetic.x

    @property
    def itemsize(self) -> int:
        return loaded_bytes(self.x)

    @property
    def chunk(self) -> int:
        return run_for(self.x, self.arithmetic.y, is_stored=self.normalizes)

    @property
    def is_modest(self) -> bool:
        # A wider result would show the drift of a modest product.
        shows_drift = self.x.dtype == FLOAT16 and self.y.itemsize > FLOAT16.itemsize
        return self.arithmetic.is_modest and not (self.fold == "PRODUCT" and shows_drift)

    @property
    def state_is_lane(self) -> bool:
        """As in folds.cl."""
        if self.fold == "NORM":
            return self.is_modest
        if self.arithmetic.has_wide_totals:
            return False
        wraps = self.fold == "PRODUCT" and is_whole(self.arithmetic.lane)
        return wraps or self.fold in _PLAIN_FOLDS

    @property
    def factors(self) -> int:
        """Of a line that is normalized, as in norms.cl."""
        return 4 if self.fold == "DEVIATIONS" else 1 if self.state_is_lane else 2

    @property
    def state(self) -> DType:
        """How a State is kept in memory."""
        lane = self.arithmetic.lane
        packed = np.dtype((np.void, _PACKED_STATE_LANES * lane.itemsize))
        return lane if self.state_is_lane else packed


class Shape(NamedTuple):
    name: str
    is_short: bool = False
    step: int = 1  # Elements of a line in one load.
    channels: int = 1  # Of a row of pixels.

    @property
    def lanes(self) -> int:
        return self.channels if self.name in ("ROW", "STAGED") else 4

    @property
    def is_whole(self) -> bool:
        """Whether a group always has its lines to itself."""
        return self.is_short or self.name == "STAGED"


class LineKernel(NamedTuple):
    program: Program
    shape: Shape
    depth: int
    may_join: bool


def _choose_shape(job: Job, group: int) -> Shape:
    _, length, inner = job.typical[0]
    is_plain = len(job.typical) == 1 and not (job.has_windows or job.is_sliced)
    is_short = is_plain and 0 < length <= SHORT_LINE
    if inner == 1:
        if is_short and (length < SHORT_LINE or job.chunk >= SHORT_LINE):
            return Shape("PACKED", True)
        # Rows of bytes that are whole fours may still be mostly edges, since a chunk is so long.
        has_edges = length % (job.chunk if job.chunk > SHORT_LINE else 4)
        if is_plain and has_edges and length * STAGED_ROWS <= group * STAGED_ELEMENTS:
            return Shape("STAGED")
        if length >= SHORT_LINE or job.has_windows:
            return Shape("ROW", step=job.chunk)
    if is_plain and 1 < inner <= MAX_CHANNELS and length >= MIN_PIXEL_STEPS * job.chunk:
        return Shape("ROW", step=job.chunk, channels=inner)
    are_adjacent = all(lines.inner % 4 == 0 for lines in job.typical)
    return Shape("ADJACENT" if are_adjacent else "APART", is_short and inner >= WIDE_ROW)


def _choose_depth(builder: Builder, job: Job, shape: Shape) -> int:
    if shape.name == "STAGED":
        return STAGED_ELEMENTS // 4
    length = job.typical[0].length
    least_bytes = MIN_STEP_BYTES if shape.name == "ADJACENT" else QUAD_BYTES
    depth = HELD_BYTES // max(4 * job.itemsize, least_bytes)
    if shape.channels > 1:
        return scaled(ceil_div(depth, shape.channels), builder.tuning.depth)
    if job.normalizes and shape.name == "ADJACENT":
        depth *= 2  # Its team is only as tall as the group is narrow, and must hold the line.
    elif job.normalizes and shape.name == "ROW":
        # A team is a power of two, and this depth leaves the fewest of its items idle.
        steps = length // shape.step
        team = min(floor_power_of_two(steps // depth), builder.group)
        depth = min(max(ceil_div(steps, team), depth), 2 * depth)
    depth = length if shape.is_short else scaled(depth, builder.tuning.depth)
    return ceil_div(depth, shape.lanes) * shape.lanes  # Four lines take four steps at a time.


def _choose_group(builder: Builder, job: Job, shape: Shape, depth: int) -> int:
    shared = shape.lanes * (1 if job.state_is_lane else _LARGEST_STATE_LANES)
    if shape.name == "STAGED":
        shared += STAGED_ELEMENTS
    shared *= job.arithmetic.lane.itemsize
    group = builder.group_sharing(shared)
    # Between its loads and its stores, a group that normalizes leaves memory idle. Smaller ones
    # fill each other's gaps, so it is halved if it then still holds its lines.
    if job.normalizes and shape.name in ("ROW", "ADJACENT") and not shape.is_short:
        columns = 1 if shape.name == "ROW" else CACHE_LINE_BYTES // (4 * job.itemsize)
        needed = ceil_div(job.typical[0].length * columns, depth * shape.step)
        if needed <= group // 2:
            return group // 2
        largest = builder.group_sharing(shared, builder.gpu.vendor.growth)
        if needed <= largest * MAX_ROUNDS:
            return min(max(ceil_power_of_two(needed), group), largest)
    return group


def _staged_bytes(job: Job) -> int:
    """The size of the elements that are staged as they are in memory, if any can be."""
    walks = [(read.view.itemsize, Walk.of(read)) for read in reads_in(term_of(job.x))]
    moving = [(size, walk) for size, walk in walks if not walk.is_steady_along(job.axes)]
    if job.normalizes or len(moving) != 1:
        return 0
    size, walk = moving[0]
    return size if size <= INT32.itemsize and walk.spread(4) == "dense" else 0


def _access(job: Job, shape: Shape) -> Access:
    run = shape.step if shape.name == "ROW" else 1 if shape.name == "APART" else 4
    is_staged = shape.name == "STAGED" and not _staged_bytes(job)
    if is_staged or (shape.name == "PACKED" and job.normalizes):
        return Access(run)  # An item works on the lines of others.
    return Access(run, is_steady=lambda walk: walk.is_steady_along(job.axes))


def _build(builder: Builder, job: Job, shape: Shape) -> LineKernel:
    splices = Splices(job.x, job.y, _access(job, shape))
    unused = ["extremes"] * (job.extremes is None) + ["x"] * isinstance(job.x, Spliced)
    buffers = len(signature_of(job.name).buffers) - len(unused) + len(splices.buffers)
    has_room = buffers <= builder.gpu.max_buffers
    may_join = builder.gpu.vendor.has_device_fence and has_room and not shape.is_whole
    pinned: dict[str, Any] = {} if may_join else {"joins": False}
    if shape.is_whole:
        pinned |= {"source": "ELEMENTS", "keeps_states": False, "keeps_factors": False, "pieces": 1}
    if shape.is_short:
        pinned |= dict.fromkeys(("length", "by_length"), job.typical[0].length)
        pinned |= {"slices": 1, "slices_are_adjacent": True, "fastest": 1}
    if shape.name in ("PACKED", "STAGED"):
        pinned |= {"inner": 1, "pitch": 1}
    if shape.channels > 1:
        pinned |= {"inner": shape.channels, "pitch": shape.channels}
    depth = _choose_depth(builder, job, shape)
    program = builder.kernel(
        job.name,
        job.arithmetic,
        pinned,
        _choose_group(builder, job, shape, depth),
        splices=splices,
        unused=unused + ["arrivals"] * (not may_join),
        in_place=job.normalizes,
        FOLD=job.fold,
        NORMALIZER=job.normalizer,
        FACTOR_COUNT=job.factors,
        SHAPE=shape.name,
        ROW_LANES=shape.channels,
        STAGED_BYTES=_staged_bytes(job) if shape.name == "STAGED" else 0,
        DEPTH=depth,
        IS_SHORT=shape.is_short,
        IS_NARROW=job.typical[0].inner < NARROW,
        JOINS=may_join,
        KEEPS_EXTREMES=job.extremes is not None,
        WINDOWS=job.has_windows,
        IS_MODEST=job.is_modest,
        MINDS_FAINT=job.minds_faint or job.arithmetic.real == FLOAT64,
    )
    return LineKernel(program, shape, depth, may_join)


def line_kernel(builder: Builder, job: Job) -> LineKernel:
    kernel = _build(builder, job, _choose_shape(job, builder.group))
    # The kernel may turn out to allow only a group that is too small for its shape.
    shape = _choose_shape(job, kernel.program.group)
    return kernel if shape == kernel.shape else _build(builder, job, shape)
