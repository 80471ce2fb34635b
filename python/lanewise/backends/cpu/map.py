"""Schedules element-wise forms."""

from __future__ import annotations

import math

from lanewise._native import TINY_ROW, MapOp, Target
from lanewise.arguments import Shape
from lanewise.backends.cpu.loops import (
    ALIGNMENT,
    EXTENT,
    EXTRA,
    STREAMING_BYTES,
    UNIT,
    Step,
    X,
    Y,
    collapse,
    pop,
    shared,
    task_work,
    tile_length,
    tiled,
)
from lanewise.backends.views import View
from lanewise.dtypes import FLOAT32, DType
from lanewise.graph import forms
from lanewise.graph.activation import Activation

Stage = tuple[MapOp, DType, float, float]

# Elements in a tile that passes through scratch. A buffer takes half of a 32 KB L1 cache.
STAGED_TILE = 4096
# A tile that changes the order of axes is this wide, so that it has whole cache lines both ways.
TRANSPOSED_COLUMNS = 32
# An activation with an exponential costs about as much as moving its element this many times.
EXPONENTIAL_WORK = 3
_EXPONENTIALS = frozenset(("elu", "gelu", "sigmoid", "silu", "softplus", "tanh"))
_OPS = {name.lower(): op for name, op in MapOp.__members__.items()}


def schedule_map(
    target: Target,
    kernel: str,
    x: View,
    y: View,
    stages: list[Stage],
    weight: int = 1,
    coefficients: View | None = None,
    coefficient_strides: Shape = (),
    least_norm: float | None = None,
) -> list[Step]:
    """`coefficient_strides` has a stride for each axis of x."""
    extra = coefficient_strides or (0,) * len(x.shape)
    loops = collapse([(x.shape[i], x.strides[i], y.strides[i], extra[i]) for i in x.order()])
    columns = pop(loops)
    dense = columns[X] == x.itemsize and columns[Y] == y.itemsize
    work = (x.nbytes + y.nbytes) * weight
    elements = task_work(work) // ((x.itemsize + y.itemsize) * weight)
    tiny_rows = (
        columns[EXTENT] <= TINY_ROW and loops and loops[-1][X] != columns[EXTENT] * x.itemsize
    )
    if not dense or tiny_rows or len(stages) > 1:
        elements = STAGED_TILE
    elif least_norm is not None:  # Only the factors are staged: one for each row or column.
        elements = min(elements, STAGED_TILE * (1 if columns[EXTRA] else columns[EXTENT]))
    column_limit = elements
    if loops and not dense:
        densest = min(loops, key=lambda loop: abs(loop[Y]))
        if abs(densest[Y]) < abs(columns[Y]):
            loops.remove(densest)
            loops.append(densest)
            column_limit = max(TRANSPOSED_COLUMNS, elements // densest[EXTENT])
    # Coefficients may vary along only one of a tile's loops.
    rows = UNIT if loops and loops[-1][EXTRA] and columns[EXTRA] else pop(loops)
    width = tile_length(columns[EXTENT], column_limit, ALIGNMENT)
    height = tile_length(rows[EXTENT], elements // width, ALIGNMENT)
    nest = shared(tiled(loops, (rows, height), (columns, width)), work)
    operand, spacing = (coefficients.operand, coefficients.shape[-1]) if coefficients else (None, 0)
    streaming = y.nbytes > STREAMING_BYTES
    step = target.map(x.operand, y.operand, nest, stages, streaming, operand, spacing, least_norm)
    return [Step(step, "map: " + kernel, nest)]


def _weight(activation: Activation) -> int:
    return EXPONENTIAL_WORK if activation.name in _EXPONENTIALS else 1


def copy(target: Target, form: forms.Copy, x: View, y: View) -> list[Step]:
    return schedule_map(target, "copy", x, y, [])


def activate(target: Target, form: forms.Activate, x: View, y: View) -> list[Step]:
    name, a, b = form.activation.kernel
    stages = [(_OPS[name], y.dtype, a, b)]
    return schedule_map(target, form.activation.name, x, y, stages, _weight(form.activation))


def affine(target: Target, form: forms.Affine, x: View, table: View, y: View) -> list[Step]:
    axis, activation = form
    name, a, b = activation.kernel
    if both := _OPS.get("affine_" + name):
        stages = [(both, y.dtype, a, b)]
    else:
        stages = [(MapOp.AFFINE_CLIP, FLOAT32, -math.inf, math.inf), (_OPS[name], y.dtype, a, b)]
    strides = tuple([table.itemsize * (i == axis) for i in range(len(x.shape))])
    kernel = "affine + " + activation.name
    return schedule_map(target, kernel, x, y, stages, _weight(activation), table, strides)


def divide_by_norm(
    target: Target, form: forms.DivideByNorm, x: View, squares: View, y: View
) -> list[Step]:
    strides = (*squares.strides[: form.axis], 0, *squares.strides[form.axis + 1 :])
    stages: list[Stage] = [(MapOp.SCALE, y.dtype, 0, 0)]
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
