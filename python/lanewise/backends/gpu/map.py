"""Schedules element-wise forms, and the making of their coefficients."""

from __future__ import annotations

import math
from typing import NamedTuple

from lanewise.backends.gpu.axes import QUAD_BYTES, around, element_types, size_of, typical_shape
from lanewise.backends.gpu.builder import Builder, Program, scaled
from lanewise.backends.gpu.gather import arranged
from lanewise.backends.views import View, ceil_div
from lanewise.dtypes import FLOAT16, FLOAT32
from lanewise.graph import forms
from lanewise.graph.activation import Activation

# Quads that an item takes. One keeps a GPU's memory busy. More overlap loads with the arithmetic,
# of which a quad of float16 has twice as much, and share the finding of coefficients.
DEPTH = 1
DEPTH_OF_HALVES = 2
DEPTH_WITH_TABLE = 4
# An item's quads are at least this far apart, so that its neighbours' loads join up with its own.
MIN_PERIOD = 256
SECTOR_BYTES = 32  # Memory is written in these.
_IDENTITY = Activation("identity")


class _Kernel(NamedTuple):
    program: Program
    activation: Activation
    coefficients: str
    depth: int


def _kernel(
    builder: Builder,
    x: View,
    y: View,
    activation: Activation,
    coefficients: str = "NONE",
    rows: int = 0,
    repeats: bool = True,
) -> _Kernel:
    """`repeats` says that the coefficients do, along the flat array."""
    depth = DEPTH_WITH_TABLE if rows else DEPTH_OF_HALVES if x.dtype == FLOAT16 else DEPTH
    depth = scaled(depth, builder.tuning.depth) if repeats else 1
    builder.reach(x.nbytes // QUAD_BYTES * depth)
    program = builder.kernel(
        "map",
        MAY_RUN_IN_PLACE=1,
        ACTIVATION="apply_" + activation.kernel[0],
        COEFFICIENTS=coefficients,
        TABLE_ROWS=rows,
        DEPTH=depth,
        **element_types(x, y),
    )
    return _Kernel(program, activation, coefficients, depth)


def _map(
    builder: Builder,
    chosen: _Kernel,
    x: View,
    y: View,
    note: str,
    table: View | None = None,
    axis: int = 0,
) -> None:
    kernel, activation, coefficients, depth = chosen
    is_affine = coefficients == "AFFINE"
    inner = middle = 1
    if table:
        _, inner = around(x.shape, x.order(), [axis])
        middle = x.shape[axis]
    if inner % 4 == 0:
        spread = "ONE_FOR_ALL" if is_affine else "SIDE_BY_SIDE"
    elif inner == 1 and middle % 4 == 0:
        spread = "SIDE_BY_SIDE" if is_affine else "ONE_FOR_ALL"
    else:
        spread = "APART"

    _, a, b = activation.kernel
    cycle = middle * inner if is_affine else inner
    repeat = math.lcm(cycle * x.itemsize, SECTOR_BYTES) // QUAD_BYTES
    quads = ceil_div(x.nbytes, QUAD_BYTES)
    period = min(ceil_div(MIN_PERIOD, repeat) * repeat, quads)
    blocks, rest = divmod(quads, period * depth)
    builder.launch(
        kernel,
        ceil_div(blocks * period + min(rest, period), kernel.group),
        "map: " + note,
        x=x,
        table=table,
        y=y,
        quads=quads,
        period=period,
        inner=inner,
        middle=middle,
        columns=table.shape[1] if table else 1,
        spread=spread,
        a=a,
        b=b,
    )


def _coefficients(
    builder: Builder, job: str, table: View, epsilon: float, **vectors: View | None
) -> None:
    kernel = builder.kernel("coefficients")
    mantissa, exponent = math.frexp(epsilon)
    vectors = {name: vectors.get(name) for name in ("squares", "gammas", "means", "betas")}
    builder.launch(
        kernel,
        ceil_div(table.shape[1], kernel.group),
        "coefficients: " + job.lower(),
        **vectors,
        table=table,
        columns=table.shape[1],
        job=job,
        types=[each.dtype.name.upper() if each else "ABSENT" for each in vectors.values()],
        epsilon_mantissa=mantissa,
        epsilon_exponent=exponent,
    )


def activate(builder: Builder, form: forms.Activate, x: View, y: View) -> None:
    _map(builder, _kernel(builder, x, y, form.activation), x, y, form.activation.name)


def affine(builder: Builder, form: forms.Affine, x: View, table: View, y: View) -> None:
    axis, activation = form
    kernel = _kernel(builder, x, y, activation, "AFFINE", table.shape[0])
    _map(builder, kernel, x, y, "affine + " + activation.name, table, axis)


def scaling_kernel(builder: Builder, x: View, y: View, axis: int, factors: int) -> _Kernel:
    outer, _ = around(typical_shape(x), x.order(), [axis])
    return _kernel(builder, x, y, _IDENTITY, "FACTORS", factors, outer == 1)


def scale(builder: Builder, x: View, factors: View, y: View, axis: int) -> None:
    """Multiplies each line along `axis` by its column of `factors`."""
    kernel = scaling_kernel(builder, x, y, axis, factors.shape[0])
    _map(builder, kernel, x, y, "scale", factors, axis)


def divide_by_norm(
    builder: Builder, form: forms.DivideByNorm, x: View, squares: View, y: View
) -> None:
    squares = arranged(builder, squares, x.order())
    factors = builder.temporary((1, size_of(squares)), FLOAT32)
    _coefficients(builder, "FACTORS", factors, form.least_norm * form.least_norm, squares=squares)
    scale(builder, x, factors, y, form.axis)


def statistics(
    builder: Builder,
    form: forms.Statistics,
    mean: View,
    var: View,
    gamma: View | None,
    beta: View | None,
    y: View,
) -> None:
    _coefficients(
        builder, "AFFINE", y, form.epsilon, squares=var, gammas=gamma, means=mean, betas=beta
    )
