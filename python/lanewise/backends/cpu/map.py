"""Schedules element-wise forms."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lanewise._native import TINY_ROW, Target
from lanewise.arguments import Shape
from lanewise.backends.cpu import lanes
from lanewise.backends.cpu.lanes import OPS, Stage
from lanewise.backends.cpu.loops import (
    ALIGNMENT,
    EXTENT,
    EXTRA,
    UNIT,
    Loop,
    Step,
    TiledLoop,
    X,
    Y,
    alignment,
    collapse,
    pop,
    shared,
    streams,
    task_work,
    tile_length,
    tiled,
)
from lanewise.backends.views import View, viewed
from lanewise.dtypes import FLOAT32, FLOAT64, limits
from lanewise.graph import forms
from lanewise.graph.activation import IDENTITY, Activation

# Bytes in each buffer of a tile that passes through scratch: half of a 32 KB L1 cache.
STAGED_BYTES = 16 << 10
# A tile that changes the order of axes is this wide, so that it has whole cache lines both ways.
TRANSPOSED_BYTES = 256
SMALL_PLANE = 256
# An activation with an exponential costs about as much as moving its element this many times.
EXPONENTIAL_WORK = 3
_EXPONENTIALS = frozenset(("elu", "gelu", "sigmoid", "silu", "softplus", "tanh"))


class DividingAffine(forms.Affine):
    """A form: an Affine that divides by its scales."""

    __slots__ = ()


class ReshapingCopy(NamedTuple):
    """A form: a Copy into a result that can be viewed in the input's shape."""


def map_tiles(
    loops: list[Loop], elements: int, walk: int, x_size: int, y_size: int, has_table: bool = False
) -> list[TiledLoop]:
    """Tiles of rows and columns. `loops` are in y's order, and `walk` is the main input's."""
    columns, column_limit = pop(loops), elements
    if loops and abs(columns[walk]) > x_size:
        densest = min(loops, key=lambda loop: abs(loop[walk]) or math.inf)
        if 0 < abs(densest[walk]) < abs(columns[walk]):
            loops.remove(densest)
            loops.append(densest)
            column_limit = max(TRANSPOSED_BYTES // y_size, elements // densest[EXTENT])
    # Coefficients may vary along only one of a tile's loops.
    rows = UNIT if has_table and loops and loops[-1][EXTRA] and columns[EXTRA] else pop(loops)
    if loops and rows[EXTENT] * columns[EXTENT] < SMALL_PLANE:
        # A plane would not repay its start, so the longest loop takes the place of its rows.
        longest = max(loops)
        if longest[EXTENT] > rows[EXTENT] and not (has_table and longest[EXTRA] and columns[EXTRA]):
            loops.remove(longest)
            height = tile_length(longest[EXTENT], elements // (rows[EXTENT] * columns[EXTENT]))
            return tiled(loops, (rows, rows[EXTENT]), (longest, height), (columns, columns[EXTENT]))
    width = tile_length(columns[EXTENT], column_limit, alignment(min(x_size, y_size)))
    height = tile_length(rows[EXTENT], elements // width, ALIGNMENT)
    return tiled(loops, (rows, height), (columns, width))


def schedule_map(
    target: Target,
    kernel: str,
    x: View,
    y: View,
    stages: Sequence[Stage],
    weight: int = 1,
    coefficients: View | None = None,
    coefficient_strides: Shape = (),
    least_norm: float | None = None,
) -> list[Step]:
    """`coefficient_strides` has a stride for each axis of x."""
    extra = coefficient_strides or (0,) * len(x.shape)
    loops = collapse([(x.shape[i], x.strides[i], y.strides[i], extra[i]) for i in y.order()])
    columns = loops[-1] if loops else UNIT
    dense = columns[X] == x.itemsize and columns[Y] == y.itemsize
    between = target.widest_between(x.dtype, stages, y.dtype)
    element_work = (x.itemsize + y.itemsize + between) * weight
    work = x.nbytes // x.itemsize * element_work
    elements = task_work(work) // element_work
    staged = STAGED_BYTES // max(between, x.itemsize, y.itemsize * (columns[Y] != y.itemsize))
    is_tiny = columns[EXTENT] <= TINY_ROW and len(loops) > 1
    if not dense or between or (is_tiny and loops[-2][X] != columns[EXTENT] * x.itemsize):
        elements = staged
    elif least_norm is not None:  # Only the factors are staged: one for each row or column.
        elements = min(
            elements, STAGED_BYTES // FLOAT64.itemsize * (1 if columns[EXTRA] else columns[EXTENT])
        )
    nest = shared(map_tiles(loops, elements, X, x.itemsize, y.itemsize, True), work)
    operand, spacing = (
        (coefficients.operand, spacing_of(coefficients)) if coefficients else (None, 0)
    )
    step = target.map(
        x.operand, y.operand, nest, stages, streams(x, y), operand, spacing, least_norm
    )
    return [Step(step, "map: " + kernel, nest)]


def spacing_of(table: View) -> int:
    """The elements from one row of a table to the next."""
    return table.strides[0] // table.itemsize


def _weight(activation: Activation) -> int:
    return EXPONENTIAL_WORK if activation.name in _EXPONENTIALS else 1


def _along(x: View, table: View, axis: int | None) -> Shape:
    return tuple([table.itemsize * (i == axis) for i in range(len(x.shape))])


def copy(target: Target, form: forms.Copy, x: View, y: View) -> list[Step]:
    _, reads, writes = lanes.of_floats(x, y, FLOAT32 if y.coding else None)
    kernel = "quantize" if writes else "copy" if x.dtype == y.dtype else "convert"
    return schedule_map(target, kernel, x, y, [*reads, *writes])


def reshaping_copy(target: Target, form: ReshapingCopy, x: View, y: View) -> list[Step]:
    like_x = viewed(forms.Reshape(), y, x.shape)
    assert like_x is not None
    return copy(target, forms.Copy(), x, like_x)


def clip(target: Target, form: forms.Clip, x: View, y: View) -> list[Step]:
    lane, reads, writes = lanes.ordered(target, x.dtype)
    bounds = tuple([bound + (limits(lane)[0] if reads else 0) for bound in form])
    return schedule_map(target, "clip", x, y, [*reads, (OPS["clip"], lane, bounds), *writes])


def quantize(target: Target, form: forms.Quantize, x: View, table: View, y: View) -> list[Step]:
    stages = [
        *lanes.of_floats(x, y, FLOAT32).reads,
        (OPS["quantize_channels"], FLOAT32, limits(y.dtype)),
    ]
    strides = _along(x, table, form.channel_axis)
    return schedule_map(target, "quantize", x, y, stages, 1, table, strides)


def activate(target: Target, form: forms.Activate, x: View, y: View) -> list[Step]:
    name, a, b = form.activation.kernel
    lane, reads, writes = lanes.of_floats(x, y)
    stages = [*reads, (OPS[name], lane, (a, b)), *writes]
    weight = 1 if x.itemsize == y.itemsize == 1 else _weight(form.activation)  # Bytes use a table.
    return schedule_map(target, form.activation.name, x, y, stages, weight)


def affine(target: Target, form: forms.Affine, x: View, table: View, y: View) -> list[Step]:
    axis, activation = form
    name, a, b = activation.kernel
    lane, reads, writes = lanes.of_floats(x, y, table.dtype)
    stages: list[Stage]
    if isinstance(form, DividingAffine):
        stages = [(OPS["affine_divide"], lane, ())]
        stages += [(OPS[name], lane, (a, b))] * (activation != IDENTITY)
    elif both := OPS.get("affine_" + name):
        stages = [(both, lane, (a, b))]
    else:
        stages = [(OPS["affine_clip"], lane, (-math.inf, math.inf)), (OPS[name], lane, (a, b))]
    kernel, strides = "affine + " + activation.name, _along(x, table, axis)
    return schedule_map(
        target, kernel, x, y, [*reads, *stages, *writes], _weight(activation), table, strides
    )


def divide_by_norm(
    target: Target, form: forms.DivideByNorm, x: View, squares: View, y: View
) -> list[Step]:
    strides = (*squares.strides[: form.axis], 0, *squares.strides[form.axis + 1 :])
    lane, reads, writes = lanes.of_floats(x, y)
    stages = [*reads, (OPS["scale"], lane, ()), *writes]
    return schedule_map(target, "scale", x, y, stages, 1, squares, strides, form.least_norm)


def statistics(
    target: Target,
    form: forms.Statistics,
    mean: View,
    var: View,
    gamma: View | None,
    beta: View | None,
    y: View,
) -> list[Step]:
    vectors = [
        (view.operand, view.strides[0]) if view else None for view in (mean, var, gamma, beta)
    ]
    step = target.statistics(vectors, y.operand, y.shape[1], form.epsilon)
    return [Step(step, "statistics to coefficients", ([], 1))]
