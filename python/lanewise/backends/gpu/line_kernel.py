"""Chooses and builds the kernel that folds some lines. opencl/lines.cl explains the terms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.backends.gpu.axes import CACHE_LINE_BYTES, QUAD_BYTES, element_types
from lanewise.backends.gpu.builder import Builder, Program, scaled
from lanewise.backends.gpu.device import floor_power_of_two
from lanewise.backends.gpu.teams import Lines
from lanewise.backends.views import View, ceil_div
from lanewise.dtypes import FLOAT16, FLOAT32, DType

# Bytes that an item has in flight, which cover the memory's latency.
HELD_BYTES = 64
# Lines this short are compiled in and need no team. Across rows that is worth a kernel only if
# there are WIDE_ROW lines side by side, as in the planes of an image.
SHORT_LINE = 8
WIDE_ROW = 64
# Rows that do not start at whole fours go through local memory, STAGED_ELEMENTS for each item, if a
# tile then has STAGED_ROWS of them. Longer rows repay the loading of their ends one by one.
STAGED_ELEMENTS = 16
STAGED_ROWS = 32

_FLOAT_STATES = ("SUM", "SUM_SQUARES", "MIN", "MAX")
_LARGEST_STATE_BYTES = 20  # In local memory.


class Job(NamedTuple):
    """What a kernel is chosen for. Nothing here depends on the batch size."""

    name: str  # "reduce" or "normalize".
    fold: str
    x: View
    y: View
    typical: Sequence[Lines]  # Of each stage.
    has_windows: bool = False

    @property
    def normalizes(self) -> bool:
        return self.name == "normalize"

    @property
    def state(self) -> DType:
        """How a State is kept in memory."""
        is_float = self.fold in _FLOAT_STATES or (self.normalizes and self.x.dtype == FLOAT16)
        return FLOAT32 if is_float else np.dtype((np.void, QUAD_BYTES))


class Shape(NamedTuple):
    name: str
    is_short: bool = False
    step: int = 1  # Elements of a line in one load.

    @property
    def lanes(self) -> int:
        return 1 if self.name in ("ROW", "STAGED") else 4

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
    is_plain = len(job.typical) == 1 and not job.has_windows
    is_short = is_plain and 0 < length <= SHORT_LINE
    if inner == 1:
        if is_short and (length < SHORT_LINE or job.x.dtype == FLOAT16):
            return Shape("PACKED", True)
        if is_plain and length % 4 and length * STAGED_ROWS <= group * STAGED_ELEMENTS:
            return Shape("STAGED")
        if length >= SHORT_LINE or job.has_windows:
            return Shape("ROW", step=QUAD_BYTES // job.x.itemsize)
    are_adjacent = all(lines.inner % 4 == 0 for lines in job.typical)
    return Shape("ADJACENT" if are_adjacent else "APART", is_short and inner >= WIDE_ROW)


def _choose_depth(builder: Builder, job: Job, shape: Shape) -> int:
    if shape.name == "STAGED":
        return STAGED_ELEMENTS // 4
    length = job.typical[0].length
    depth = HELD_BYTES // (4 * job.x.itemsize if shape.name == "ADJACENT" else QUAD_BYTES)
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
    shared = shape.lanes * (FLOAT32.itemsize if job.state == FLOAT32 else _LARGEST_STATE_BYTES)
    if shape.name == "STAGED":
        shared += STAGED_ELEMENTS * FLOAT32.itemsize
    group = builder.group_sharing(shared)
    # Between its loads and its stores, a group that normalizes leaves memory idle. Smaller ones
    # fill each other's gaps, so it is halved if it then still holds its lines.
    if job.normalizes and shape.name in ("ROW", "ADJACENT") and not shape.is_short:
        columns = 1 if shape.name == "ROW" else CACHE_LINE_BYTES // (4 * job.x.itemsize)
        if job.typical[0].length * columns <= group // 2 * depth * shape.step:
            return group // 2
    return group


def _build(builder: Builder, job: Job, shape: Shape) -> LineKernel:
    may_join = builder.gpu.vendor.has_device_fence and not shape.is_whole
    pinned: dict[str, Any] = {} if may_join else {"joins": False}
    if shape.is_whole:
        pinned |= {"source": "ELEMENTS", "keeps_states": False, "keeps_factors": False, "pieces": 1}
    if shape.is_short:
        pinned |= dict.fromkeys(("length", "by_length"), job.typical[0].length)
        pinned |= {"slices": 1, "slices_are_adjacent": True, "fastest": 1}
    if shape.name in ("PACKED", "STAGED"):
        pinned |= {"inner": 1, "pitch": 1}
    depth = _choose_depth(builder, job, shape)
    program = builder.kernel(
        job.name,
        pinned,
        _choose_group(builder, job, shape, depth),
        FOLD=job.fold,
        SHAPE=shape.name,
        DEPTH=depth,
        IS_SHORT=shape.is_short,
        JOINS=may_join,
        WINDOWS=job.has_windows,
        MAY_RUN_IN_PLACE=job.normalizes,
        **element_types(job.x, job.y),
    )
    return LineKernel(program, shape, depth, may_join)


def line_kernel(builder: Builder, job: Job) -> LineKernel:
    kernel = _build(builder, job, _choose_shape(job, builder.group))
    # The kernel may turn out to allow only a group that is too small for its shape.
    shape = _choose_shape(job, kernel.program.group)
    return kernel if shape == kernel.shape else _build(builder, job, shape)
