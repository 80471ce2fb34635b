"""References for what float64 values cannot express: casts, codes, moves and exact integers.

They extend `reference`, and like it share no arithmetic with the operators.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lanewise.dtypes import is_whole, parse

from . import reference
from .operators import BINARY, ELEMENTWISE, MOVES
from .reference import Array, Axis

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


def _of_two(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda x, other: ufunc(x, other)


def _of_one(maths: Callable[[Array], Any]) -> Callable[..., Any]:
    return lambda x: maths(x)


def _extreme(op: str) -> Callable[..., Any]:
    values, indices = getattr(reference, op), getattr(reference, f"arg{op}")

    def extreme(
        x: Array, axis: Axis = None, *, keepdims: bool = False, return_indices: bool = False
    ) -> Any:
        y = values(x, axis, keepdims=keepdims)
        return (y, indices(x, axis, keepdims=keepdims)) if return_indices else y

    return extreme


# The steps that `reference` lacks, or has under another signature. The first argument is the input.
_STEPS: dict[str, Callable[..., Any]] = {
    "quantize": quantize,
    "dequantize": dequantize,
    "astype": astype,
    **{op: _extreme(op) for op in ("min", "max")},
    **{op: _of_two(getattr(np, op)) for op in BINARY},
    **{op: _of_one(maths) for op, maths in reference.MATHS.items()},
    "power": lambda x, exponent: x**exponent,
    "where": lambda x, condition, other: np.where(condition, x, other),
    "slice": lambda x, index: x[index],
    "transpose": lambda x, axes=None: x.transpose(axes),
    "reshape": lambda x, shape: x.reshape(shape),
}


def function(op: str) -> Callable[..., Any]:
    """The reference whose signature is that of a step in a case."""
    return _STEPS.get(op) or getattr(reference, op)


def evaluate(o: Operation, x: Array, *operands: Array) -> Any:
    """An operation's result. Quantized tensors come and go as their codes.

    Codes, integers and casts have the result's own type. Other values are unrounded float64.
    """
    dtype, coding = o.result.dtype, o.result.coding
    arguments = o.arguments | dict(zip(o.operands, operands, strict=True))
    if o.op in MOVES:
        return function(o.op)(x, **arguments)
    if o.rounds_average:
        zero_point = coding.zero_point if coding else 0
        steps = _average(o, x.astype(np.float64) - zero_point)
        return astype(np.rint(steps) + zero_point, dtype)
    if o.is_total and is_whole(dtype):
        return _whole_total(o, x.astype(dtype), arguments.get("where", True))

    values = dequantize(Quantized(x, *o.coding)) if o.coding else x
    if o.op == "astype" and not o.coding:
        return astype(values, dtype)
    if o.op in ELEMENTWISE:
        return _elementwise(o, values, arguments)
    if not o.is_conversion:
        values = function(o.op)(values, **arguments)

    def store(y: Array) -> Array:
        if coding:
            return quantize(y, coding.scale, coding.zero_point, dtype)
        return astype(y, dtype) if is_whole(dtype) else y

    return (store(values[0]), values[1]) if isinstance(values, tuple) else store(values)


def _elementwise(o: Operation, x: Array, arguments: dict[str, Any]) -> Array:
    """Integers are worked in their own type, in which they wrap, and all else in float64."""
    if is_whole(x.dtype) and is_whole(o.result.dtype):
        if o.op not in ("floor", "ceil"):  # Some versions of NumPy turn these into floats.
            x = function(o.op)(x, **arguments)
        return np.asarray(x, o.result.dtype)
    if "other" in arguments:
        # A number that is compared or chosen takes the type of the array beside it.
        is_rounded = o.only_chooses and not is_whole(o.dtype)
        other = np.asarray(arguments["other"], o.dtype if is_rounded else None)
        arguments = arguments | {"other": other.astype(np.float64)}
    with np.errstate(all="ignore"):
        return np.asarray(function(o.op)(np.asarray(x, np.float64), **arguments))


def _whole_total(o: Operation, x: Array, where: Any) -> Array:
    """A sum or a product in the type of `x`, in which it wraps."""
    ufunc = np.multiply if o.op == "prod" else np.add
    terms = x * x if o.op == "sum_squares" else x
    return np.asarray(ufunc.reduce(terms, o.axes, x.dtype, keepdims=o["keepdims"], where=where))


def _average(o: Operation, x: Array) -> Array:
    """An exact total and a single division, so that a tie comes out as one."""
    if o.op == "mean":
        return reference.mean(x, **o.arguments)
    for window in o.windows:
        x = window.view(x, 0).sum(-1)
    return np.asarray(x / o.divisor)
