"""Schedules element-wise forms, and the making of their coefficients."""

from __future__ import annotations

import math

from lanewise.arguments import FLOAT32
from lanewise.backends.gpu.axes import QUAD_BYTES, around, element_types, size_of
from lanewise.backends.gpu.builder import Builder, scaled
from lanewise.backends.gpu.gather import arranged
from lanewise.backends.views import View, ceil_div
from lanewise.graph import forms
from lanewise.graph.activation import Activation

# Quads that an item takes. One keeps a GPU's memory busy; more share the finding of coefficients,
# and overlap loads with the arithmetic, of which a quad of float16 has twice as much.
DEPTH = 1
DEPTH_WITH_WORK = 4
# An item's quads are at least this far apart, so that its neighbours' loads join up with its own.
MIN_PERIOD = 256
SECTOR_BYTES = 32  # Memory is written in these.
_IDENTITY = Activation("identity")


def _map(
    builder: Builder,
    x: View,
    y: View,
    activation: Activation,
    note: str,
    coefficients: str = "NONE",
    table: View | None = None,
    axis: int = 0,
) -> None:
    inner = middle = columns = 1
    if table:
        outer, inner = around(x.shape, x.order(), [axis])
        middle = x.shape[axis]
        columns = middle if coefficients == "AFFINE" else outer * inner
    if inner % 4 == 0:
        spread = "ONE_FOR_ALL" if coefficients == "AFFINE" else "SIDE_BY_SIDE"
    elif inner == 1 and middle % 4 == 0:
        spread = "SIDE_BY_SIDE" if coefficients == "AFFINE" else "ONE_FOR_ALL"
    else:
        spread = "APART"

    name, a, b = activation.kernel
    is_affine = coefficients == "AFFINE"
    depth = DEPTH_WITH_WORK if is_affine or x.itemsize < FLOAT32.itemsize else DEPTH
    depth = 1 if coefficients == "FACTORS" else scaled(depth, builder.tuning.depth)
    repeat = math.lcm(middle * inner * x.itemsize if is_affine else 1, SECTOR_BYTES) // QUAD_BYTES
    quads = ceil_div(x.nbytes, QUAD_BYTES)
    period = min(ceil_div(MIN_PERIOD, repeat) * repeat, quads)
    builder.reach(quads + period * depth)
    blocks, rest = divmod(quads, period * depth)
    kernel = builder.kernel(
        "map",
        MAY_RUN_IN_PLACE=1,
        ACTIVATION="apply_" + name,
        COEFFICIENTS=coefficients,
        DEPTH=depth,
        **element_types(x, y),
    )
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
        columns=columns,
        spread=spread,
        a=a,
        b=b,
    )


def _coefficients(
    builder: Builder, job: str, first: View, second: View | None, table: View, epsilon: float = 0
) -> None:
    kernel = builder.kernel("coefficients")
    mantissa, exponent = math.frexp(epsilon)
    builder.launch(
        kernel,
        ceil_div(size_of(first), kernel.group),
        "coefficients: " + job.lower(),
        firsts=first,
        seconds=second,
        table=table,
        columns=size_of(first),
        job=job,
        first_type=first.dtype.name.upper(),
        second_type=second.dtype.name.upper() if second else "ABSENT",
        epsilon_mantissa=mantissa,
        epsilon_exponent=exponent,
    )


def activate(builder: Builder, form: forms.Activate, x: View, y: View) -> None:
    _map(builder, x, y, form.activation, form.activation.name)


def affine(builder: Builder, form: forms.Affine, x: View, table: View, y: View) -> None:
    axis, activation = form
    _map(builder, x, y, activation, "affine + " + activation.name, "AFFINE", table, axis)


def divide_by_norm(
    builder: Builder, form: forms.DivideByNorm, x: View, squares: View, y: View
) -> None:
    squares = arranged(builder, squares, x.order())
    factors = builder.temporary((size_of(squares),), FLOAT32)
    _coefficients(builder, "FACTORS", squares, None, factors, form.least_norm * form.least_norm)
    _map(builder, x, y, _IDENTITY, "scale", "FACTORS", factors, form.axis)


def statistics(
    builder: Builder,
    form: forms.Statistics,
    mean: View,
    var: View,
    gamma: View | None,
    beta: View | None,
    y: View,
) -> None:
    # Two launches, since OpenGL ES promises a kernel only four buffers.
    _coefficients(builder, "SCALES", var, gamma, y, form.epsilon)
    _coefficients(builder, "OFFSETS", mean, beta, y)
