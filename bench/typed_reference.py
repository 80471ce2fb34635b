"""References for what float64 values cannot express: casts, codes and exact integers.

They extend `reference`, and like it share no arithmetic with the operators.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise.dtypes import is_whole, parse

from . import reference
from .reference import Array

if TYPE_CHECKING:
    from .operation import Operation


class Quantized(NamedTuple):
    codes: Array
    zero_point: int
    scale: float


def quantize(x: ArrayLike, scale: float, zero_point: int = 0, dtype: DTypeLike = "uint8") -> Array:
    """The codes: a float32 division, ties to even, and only then the zero point."""
    with np.errstate(over="ignore"):
        steps = np.rint(np.asarray(x).astype(np.float32) / np.float32(scale))
    return astype(np.where(np.isnan(steps), 0, steps) + zero_point, dtype)


def dequantize(t: Quantized) -> Array:
    """The values, which float64 holds exactly."""
    return np.asarray((t.codes.astype(np.float64) - t.zero_point) * float(np.float32(t.scale)))


def astype(x: ArrayLike, dtype: DTypeLike) -> Array:
    """NumPy's cast, except that a float saturates in an integer type, and NaN gives 0."""
    source: Array = np.asarray(x)
    target = parse("dtype", dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        if is_whole(source.dtype) or target.kind not in "iu":
            return np.asarray(source, target)
        x, limits = np.nan_to_num(source.astype(np.float64)), np.iinfo(target)
        # The greatest 64-bit integers are not floats, so `clip` would overshoot them.
        inside = np.maximum(x, limits.min).astype(target)
        return np.asarray(np.where(x >= limits.max, target.type(limits.max), inside))


def function(op: str) -> Callable[..., Any]:
    """The reference whose signature is that of a step in a case."""
    conversions: dict[str, Callable[..., Any]] = {
        each.__name__: each for each in (quantize, dequantize, astype)
    }
    return conversions.get(op) or getattr(reference, op)


def evaluate(o: Operation, x: Array) -> Any:
    """An operation's result. Quantized tensors come and go as their codes.

    Codes, integers and casts have the result's own type. Other values are unrounded float64.
    """
    dtype, coding = o.result.dtype, o.result.coding
    if o.rounds_average:
        zero_point = coding.zero_point if coding else 0
        steps = _average(o, x.astype(np.float64) - zero_point)
        return astype(np.rint(steps) + zero_point, dtype)
    if o.is_total and is_whole(dtype):
        return _whole_total(o, x.astype(dtype))

    values = dequantize(Quantized(x, *o.coding)) if o.coding else x
    if o.op == "astype" and not o.coding:
        return astype(values, dtype)
    if not o.is_conversion:
        values = function(o.op)(values, **o.arguments)

    def store(y: Array) -> Array:
        if coding:
            return quantize(y, coding.scale, coding.zero_point, dtype)
        return astype(y, dtype) if is_whole(dtype) else y

    return (store(values[0]), values[1]) if isinstance(values, tuple) else store(values)


def _whole_total(o: Operation, x: Array) -> Array:
    """A sum or a product in the type of `x`, in which it wraps."""
    ufunc = np.multiply if o.op == "prod" else np.add
    terms = x * x if o.op == "sum_squares" else x
    return np.asarray(ufunc.reduce(terms, o.axes, x.dtype, keepdims=o["keepdims"]))


def _average(o: Operation, x: Array) -> Array:
    """An exact total and a single division, so that a tie comes out as one."""
    if o.op == "mean":
        return reference.mean(x, **o.arguments)
    for window in o.windows:
        x = window.view(x, 0).sum(-1)
    return np.asarray(x / o.divisor)
