"""Chooses, builds and launches the kernel that pools along adjacent axes in one pass."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lanewise.backends.gpu.arithmetic import loaded_bytes
from lanewise.backends.gpu.axes import QUAD_BYTES, around, quad_of, size_of
from lanewise.backends.gpu.builder import Builder, Program, scaled
from lanewise.backends.gpu.splices import Access, Splices
from lanewise.backends.gpu.window_axes import Axis, axes_of, boxes_of_taps, parts_of
from lanewise.backends.views import View, ceil_div
from lanewise.dtypes import FLOAT32, INT64, is_whole, limits
from lanewise.graph import forms

# A window is compiled in and unrolled up to this span or step along an axis, and this area. One
# that is longer along an axis is shared among a team of items.
MAX_SPAN = 32
MAX_UNROLLED_AREA = 256
# A kernel for one window takes about 0.1 s to compile, which so small an image would never repay.
MIN_FIXED_ELEMENTS = 512
# Outputs down a column for each item. Overlapping windows share more with more rows, so they take
# ROWS for each row that they overlap. A single column at a step of one needs more, to have enough
# loads in flight.
ROWS = 2
MAX_ROWS = 16
MAX_WIDE_ROWS = 8  # For four columns or channels at once.
SINGLE_ROWS = 8
AMPLE_TAPS = 16  # One window of so many has enough in flight.
# Where rows allow no loads of four, items share the columns of a window this wide, unless more than
# 1 / MIN_GROUP_PER_OVERLAP of a group would only serve others.
MIN_SHARED_SIZE = 3
MIN_GROUP_PER_OVERLAP = 4
# The turns of window.cl's loops for each tap, at most, if its compiler unrolls none of them.
LOOP_STEPS_PER_TAP = 12
# How a State of several lanes is kept in memory, on a device with no 64-bit numbers.
STATE = np.dtype((np.void, QUAD_BYTES))
# The elements in a load.
_RUNS = {"SINGLES": 1, "PAIRS": 2, "CHANNELS": 4, "COLUMNS": 4}
# What a kernel for one window has compiled in. The image's size is not among them.
_WINDOW_VALUES = (
    "sizes",
    "steps",
    "dilations",
    "befores",
    "overhangs",
    "counts_all",
    "takes_root",
    "has_long_indices",
)


def _plain_rows(access: str, x: View) -> int:
    """Narrow loads of small elements need more rows to have as many bytes in flight."""
    if access in ("SINGLES", "PAIRS"):
        return ROWS * ceil_div(FLOAT32.itemsize, loaded_bytes(x))
    return ROWS * (2 if access == "CHANNELS" and loaded_bytes(x) == 1 else 1)


def _filler(form: forms.Window, x: View) -> tuple[int, ...]:
    """Elements that change nothing, for the padding."""
    if form.fold == "max":
        neutral = limits(x.dtype)[0] if is_whole(x.dtype) else -math.inf
    else:
        neutral = x.coding.zero_point if x.coding else 0
    return quad_of(np.array(neutral, x.dtype).tobytes())


def _rows_for(
    builder: Builder, axes: Sequence[Axis], access: str, x: View, has_indices: bool
) -> int:
    """Strips of nearly equal height, so that the last one wastes little."""
    height, is_volume = axes[1], len(axes) == 3
    most = 1 if access == "COLUMNS" or is_volume else _plain_rows(access, x)
    if access == "CHANNELS" and math.prod([axis.size for axis in axes]) >= AMPLE_TAPS:
        most = 1
    if height.span > 2 * height.step:
        limit = MAX_WIDE_ROWS if _RUNS[access] == 4 else MAX_ROWS
        most = min(ROWS * (height.span - height.step), limit)
    if access == "SINGLES" and height.step == 1 and not has_indices:
        most = max(min(2 * most, MAX_ROWS), SINGLE_ROWS)
    most = scaled(most, builder.tuning.depth)
    return ceil_div(height.outputs, ceil_div(height.outputs, most))


def _access_for(width: Axis, inner: int, is_fixed: bool) -> str:
    if inner % 4 == 0:
        return "CHANNELS"
    if is_fixed and inner == 1:
        # Four columns that had to be stored one by one would each write a part of every sector.
        if width.extent % 4 == width.outputs % 4 == 0:
            return "COLUMNS"
        if width.extent % 2 == width.step % 2 == 0:
            return "PAIRS"
    return "SINGLES"


def _may_share(width: Axis, inner: int, group: int) -> bool:
    """Whether each window has the column of an item among its own."""
    return (
        width.step == 1
        and width.size >= MIN_SHARED_SIZE
        and width.outputs <= width.extent
        and width.before % width.dilation == 0
        and width.before < width.span
        and (width.span - 1) * inner * MIN_GROUP_PER_OVERLAP <= group
    )


def _most_taps(builder: Builder) -> float:
    """That an item may take in one launch."""
    return builder.gpu.dialect.max_loop_steps / LOOP_STEPS_PER_TAP


def one_pass(
    builder: Builder,
    form: forms.Window,
    takes_root: bool,
    order: Sequence[int],
    x: View,
    *results: View,
) -> None:
    """The window's axes are neighbours in `order`, which x, y and any indices have."""
    axes = axes_of(form, x, results[0])
    is_long = math.prod([axis.size for axis in axes]) > _most_taps(builder)
    for part, views in parts_of(builder, form, axes, x, results, STATE.itemsize * is_long):
        _launch_pass(builder, form, takes_root, order, part, *views)


def _layout(
    builder: Builder,
    axes: list[Axis],
    outer: int,
    inner: int,
    x: View,
    has_indices: bool,
    is_fixed: bool,
) -> tuple[list[Axis], int, str, int]:
    """The kernel's three axes, its `outer`, its ACCESS and its ROWS."""
    is_signal = is_fixed and len(axes) == 1
    if is_signal and inner > 1:  # A strip runs along the signal.
        axes = [Axis(), *axes]
    access = _access_for(axes[0], inner, is_fixed)
    if is_signal and inner == 1:  # A strip takes several signals.
        axes = [*axes, Axis(outer, outer, high=outer)]
        rows = SINGLE_ROWS if access == "SINGLES" and axes[0].step == 1 else _plain_rows(access, x)
        outer, rows = 1, scaled(rows, builder.tuning.depth)
    else:
        rows = _rows_for(builder, axes, access, x, has_indices) if is_fixed else 1
    return [*axes, Axis(), Axis()][:3], outer, access, rows


def _unrolled_taps(axes: Sequence[Axis], access: str, rows: int) -> int:
    """The cells that an item's loops go over, in a kernel for one window."""
    width, height, depth = axes
    columns = width.span + 3 * width.step * (access == "COLUMNS")
    return depth.size * ((rows - 1) * height.step + height.span) * (columns + rows)


def _launch_pass(
    builder: Builder,
    form: forms.Window,
    takes_root: bool,
    order: Sequence[int],
    own_axes: list[Axis],
    x: View,
    y: View,
    indices: View | None = None,
) -> None:
    outer, inner = around(x.shape, order, [window.axis for window in form.axes])
    arithmetic = builder.arithmetic(form, x, y)
    fold = "ARG_MAX" if indices else form.fold.upper()
    has_batch = all(window.axis > 0 for window in form.axes)
    is_fixed = (
        size_of(x) // (x.shape[0] if has_batch else 1) >= MIN_FIXED_ELEMENTS
        and all(max(axis.span, axis.step) <= MAX_SPAN for axis in own_axes)
        and math.prod([axis.span for axis in own_axes[:2]]) <= MAX_UNROLLED_AREA
    )
    lay_out = partial(_layout, builder, own_axes, outer, inner, x, indices is not None)
    axes, outer, access, rows = lay_out(is_fixed)
    if is_fixed and _unrolled_taps(axes, access, rows) > _most_taps(builder):
        axes, outer, access, rows = lay_out(is_fixed := False)
    width, height, depth = axes
    boxes = boxes_of_taps(axes, math.inf if is_fixed else _most_taps(builder))
    resumes = len(boxes) > 1

    blocks = width.outputs // 4 if access == "COLUMNS" else width.outputs
    values: dict[str, Any] = {
        name.removesuffix("s") + "s": [getattr(axis, name) for axis in axes]
        for name in Axis._fields
    }
    values["weights"].append(sum(values.pop("origins")))
    values |= {
        "bundles": inner // 4 if access == "CHANNELS" else inner,
        "strips": (strips := ceil_div(height.outputs, rows)),
        "depths": depth.outputs,
        "overhangs": [width.overhangs, False, depth.overhangs],
        "counts_all": form.fold == "max" or all(axis.counts_all for axis in axes),
        "takes_root": takes_root,
        "has_long_indices": indices is not None and indices.dtype == INT64,
        "filler": _filler(form, x),
    }
    pinned = [
        *_WINDOW_VALUES,
        *["depths"] * (len(form.axes) < 3),
        *["bundles"] * (inner < 4),
    ] * is_fixed
    if not x.coding:  # A new zero point must not need a new kernel.
        pinned.append("filler")
    constants = {name: values[name] for name in pinned}
    if not resumes:
        constants |= dict.fromkeys(boxes[0], ())

    # A strip of signals has no channel of its own.
    has_signals = is_fixed and len(own_axes) == inner == 1
    moving = range(len(x.shape)) if has_signals else [each.axis for each in form.axes]
    run = _RUNS[access]
    steady_run = run if access == "CHANNELS" else 1
    splices = Splices(x, y, Access(run, steady_run, lambda walk: walk.is_steady_along(moving)))

    state_bytes = arithmetic.lane.itemsize * (2 if arithmetic.has_wide_totals else 1)

    def build(shares: bool) -> Program:
        return builder.kernel(
            "window",
            arithmetic,
            constants,
            builder.group_sharing(rows * state_bytes) if shares else None,
            splices=splices,
            unused=["indices"] * (indices is None) + ["parts"] * (not resumes),
            FOLD=fold,
            ACCESS=access,
            IS_FIXED=is_fixed,
            RESUMES=resumes,
            SHARES=shares,
            ROWS=rows,
            IS_MODEST=arithmetic.is_modest,
        )

    shares = is_fixed and access == "SINGLES" and not indices
    kernel = build(shares := shares and _may_share(width, inner, builder.group))
    if shares and not _may_share(width, inner, kernel.group):
        kernel = build(shares := False)
    values["blocks"] = width.extent if shares else blocks
    items = outer * depth.outputs * strips * values["blocks"] * values["bundles"]
    groups = ceil_div(items, kernel.group - shares * (width.span - 1) * inner)
    method = f"unrolled in strips of {rows}" if is_fixed else "in loops"
    note = f"window: {fold.lower()}, {method}" + ", sharing columns" * shares
    parts = builder.temporary(y.shape, STATE) if resumes else None
    for box in boxes:
        builder.launch(
            kernel,
            groups,
            note,
            x=x,
            y=y,
            indices=indices,
            parts=parts,
            items=items,
            **values,
            **box,
        )
