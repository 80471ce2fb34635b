"""Schedules element-wise forms, and the making of their coefficients."""

from __future__ import annotations

import math
from typing import NamedTuple

from lanewise.backends.gpu.arithmetic import Arithmetic, in_reals, kind_of, only_moves
from lanewise.backends.gpu.axes import QUAD_BYTES, around, size_of, typical_shape
from lanewise.backends.gpu.builder import Builder, Program, scaled
from lanewise.backends.gpu.gather import arranged, move
from lanewise.backends.views import View, ceil_div
from lanewise.graph import forms
from lanewise.graph.activation import IDENTITY

# Chunks that an item takes, by the size of x's elements. One quad keeps a GPU's memory busy. More
# overlap loads with the arithmetic, of which smaller elements have more, and share the finding of
# coefficients.
DEPTHS = {1: 4, 2: 2, 4: 1, 8: 1}
DEPTH_WITH_TABLE = 4
QUANTIZING_DEPTH = 2  # Its code is long, and more copies would not fit the instruction cache.
# An item's chunks are at least this far apart, so that its neighbours' loads join up with its own.
MIN_PERIOD = 256
SECTOR_BYTES = 32  # Memory is written in these.

# A function of activations.cl, and its two parameters.
_Function = tuple[str, float, float]
_UNCHANGED: _Function = ("none", 0, 0)


class _Kernel(NamedTuple):
    program: Program
    arithmetic: Arithmetic
    function: _Function
    coefficients: str
    depth: int


def _chunk(arithmetic: Arithmetic) -> int:
    """An item stores one quad at a time, or else each store of a group would leave gaps."""
    return min(arithmetic.chunk(is_stored=True), QUAD_BYTES // arithmetic.y.itemsize)


def _kernel(
    builder: Builder,
    arithmetic: Arithmetic,
    function: _Function,
    coefficients: str = "NONE",
    rows: int = 0,
    repeats: bool = True,
) -> _Kernel:
    """`repeats` says that the coefficients do, along the flat array."""
    depth = DEPTH_WITH_TABLE if rows else DEPTHS[arithmetic.x.itemsize]
    if arithmetic.y.coding:
        depth = QUANTIZING_DEPTH
    depth = scaled(depth, builder.tuning.depth) if repeats else 1
    chunk = _chunk(arithmetic)
    builder.reach(size_of(arithmetic.x) // chunk * depth)
    program = builder.kernel(
        "map",
        arithmetic,
        MAY_RUN_IN_PLACE=1,
        ACTIVATION="apply_" + function[0],
        COEFFICIENTS=coefficients,
        TABLE_ROWS=rows,
        DEPTH=depth,
        CHUNK_ELEMENTS=chunk,
    )
    return _Kernel(program, arithmetic, function, coefficients, depth)


def _map(
    builder: Builder, chosen: _Kernel, note: str, table: View | None = None, axis: int = 0
) -> None:
    kernel, arithmetic, (_, a, b), coefficients, depth = chosen
    x, y, chunk = arithmetic.x, arithmetic.y, _chunk(arithmetic)
    is_by_channel = coefficients in ("AFFINE", "CODINGS")
    inner = middle = 1
    if table:
        _, inner = around(x.shape, x.order(), [axis])
        middle = x.shape[axis]
    if inner % 4 == 0:
        spread = "ONE_FOR_ALL" if is_by_channel else "SIDE_BY_SIDE"
    elif inner == 1 and middle % 4 == 0:
        spread = "SIDE_BY_SIDE" if is_by_channel else "ONE_FOR_ALL"
    else:
        spread = "APART"

    cycle = middle * inner if is_by_channel else inner
    repeat = math.lcm(cycle, chunk, SECTOR_BYTES // y.itemsize) // chunk
    chunks = ceil_div(size_of(x), chunk)
    period = min(ceil_div(MIN_PERIOD, repeat) * repeat, chunks)
    blocks, rest = divmod(chunks, period * depth)
    builder.launch(
        kernel,
        ceil_div(blocks * period + min(rest, period), kernel.group),
        "map: " + note,
        x=x,
        table=table,
        y=y,
        chunks=chunks,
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
    kernel = builder.kernel("coefficients", in_reals(table, table))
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
        kinds=[kind_of(each.dtype) if each else "ABSENT" for each in vectors.values()],
        sizes=[each.itemsize if each else 0 for each in vectors.values()],
        epsilon_mantissa=mantissa,
        epsilon_exponent=exponent,
    )


def copy(builder: Builder, form: forms.Copy, x: View, y: View) -> None:
    if only_moves(form, x, y):
        move(builder, x, y)
    else:
        _map(builder, _kernel(builder, builder.arithmetic(form, x, y), _UNCHANGED), "convert")


def clip(builder: Builder, form: forms.Clip, x: View, y: View) -> None:
    _map(builder, _kernel(builder, builder.arithmetic(form, x, y), ("clip", *form)), "clip")


def quantize(builder: Builder, form: forms.Quantize, x: View, table: View, y: View) -> None:
    arithmetic = builder.arithmetic(form, x, y)
    if table.dtype != arithmetic.lane:
        given, table = table, builder.temporary(table.shape, arithmetic.lane)
        copy(builder, forms.Copy(), given, table)
    kernel = _kernel(builder, arithmetic, _UNCHANGED, "CODINGS", rows=2)
    _map(builder, kernel, "quantize", table, form.channel_axis)


def activate(builder: Builder, form: forms.Activate, x: View, y: View) -> None:
    kernel = _kernel(builder, builder.arithmetic(form, x, y), form.activation.kernel)
    _map(builder, kernel, form.activation.name)


def affine(builder: Builder, form: forms.Affine, x: View, table: View, y: View) -> None:
    axis, activation = form
    arithmetic = builder.arithmetic(form, x, y, table)
    kernel = _kernel(builder, arithmetic, activation.kernel, "AFFINE", table.shape[0])
    _map(builder, kernel, "affine + " + activation.name, table, axis)


def scaling_kernel(builder: Builder, arithmetic: Arithmetic, axis: int, factors: int) -> _Kernel:
    outer, _ = around(typical_shape(arithmetic.x), arithmetic.x.order(), [axis])
    return _kernel(builder, arithmetic, IDENTITY.kernel, "FACTORS", factors, outer == 1)


def scale(builder: Builder, arithmetic: Arithmetic, factors: View, axis: int) -> None:
    """Multiplies each line along `axis` by its column of `factors`."""
    kernel = scaling_kernel(builder, arithmetic, axis, factors.shape[0])
    _map(builder, kernel, "scale", factors, axis)


def divide_by_norm(
    builder: Builder, form: forms.DivideByNorm, x: View, squares: View, y: View
) -> None:
    arithmetic = builder.arithmetic(form, x, y)
    squares = arranged(builder, squares, x.order())
    factors = builder.temporary((1, size_of(squares)), arithmetic.lane)
    _coefficients(builder, "FACTORS", factors, form.least_norm * form.least_norm, squares=squares)
    scale(builder, arithmetic, factors, form.axis)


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
