"""Functions of one array. An integer that gives fractions gives NumPy's float type for it."""

import builtins
from functools import partial
from typing import Any

import numpy as np

from lanewise.arguments import number
from lanewise.dispatch import Operation, call
from lanewise.dtypes import BOOL, FLOAT16, FLOAT64, INT8, DType, is_float, native, promoted
from lanewise.graph.activation import Activation
from lanewise.graph.forms import Activate, Copy
from lanewise.graph.methods import OPERATORS
from lanewise.graph.node import Node, Value
from lanewise.ops.arithmetic import combined
from lanewise.ops.pointwise import (
    common_type,
    converted,
    operation,
    pointwise,
    values_of,
    working_type,
)

# Each squaring doubles the error so far, so in float32 higher powers would pass 1e-5.
MAX_FLOAT32_POWER = 64
MAX_POWER = 1 << 32


def _fraction_type(x: Value) -> DType:
    return native(x.dtype) if is_float(x.dtype) else promoted(x.dtype, FLOAT16)


def _copy(x: Value, dtype: DType | None = None) -> Node:
    return Node(Copy(), (x,), (x.shape, dtype or native(x.dtype)))


def _activation(name: str, x: Value, dtype: DType | None = None) -> Node:
    return Node(Activate(Activation(name)), (x,), (x.shape, dtype or _fraction_type(x)))


def _function(name: str, x: Value) -> Node:
    return pointwise(name, (x,), _fraction_type(x))


def _rounded(name: str, x: Value) -> Node:
    return _function(name, x) if is_float(x.dtype) else _copy(x)


def _negative(x: Value) -> Node:
    if is_float(x.dtype):
        return combined("multiply", x, -1)  # Unlike 0 - x, it turns 0 into -0.
    return combined("subtract", False, x)


def _abs(x: Value) -> Node:
    if is_float(x.dtype):
        return _activation("abs", x)
    return combined("maximum", x, _negative(x).result()) if x.dtype.kind == "i" else _copy(x)


def _square(x: Value) -> Node:
    return (
        _activation("square", x)
        if is_float(x.dtype)
        else pointwise("multiply", (x, x), INT8 if x.dtype == BOOL else native(x.dtype))
    )


def _reciprocal(x: Value, dtype: DType | None = None) -> Node:
    return pointwise("divide", (1, x), _fraction_type(x), dtype)


def _rsqrt(x: Value, dtype: DType | None = None) -> Node:
    dtype = dtype or _fraction_type(x)
    return _reciprocal(_activation("sqrt", x, working_type(dtype)).result(), dtype)


def _whole_power(x: Value, exponent: int, dtype: DType) -> Node:
    """By squaring."""
    if exponent == 0:
        return pointwise("where", (converted(x, BOOL), 1, 1), dtype)
    is_high = is_float(dtype) and builtins.abs(exponent) > MAX_FLOAT32_POWER
    working = FLOAT64 if is_high else working_type(dtype)
    node = None
    if exponent < 0:
        x = (node := pointwise("divide", (1, x), working)).result()
    for bit in f"{builtins.abs(exponent):b}"[1:]:
        node = pointwise("multiply", (node.result() if node else x,) * 2, working)
        if bit == "1":
            node = pointwise("multiply", (node.result(), x), working)
    return node if node and working == dtype else _copy(node.result() if node else x, dtype)


def _power(x: Value, exponent: Any) -> Node:
    x, real = values_of("x", x), number("exponent", exponent)
    is_typed = isinstance(exponent, np.generic | np.ndarray)
    dtype = common_type((x, np.asarray(exponent) if is_typed else exponent))
    if not builtins.abs(real) <= MAX_POWER:
        raise ValueError(f"exponent must be within 2**32 of zero, not {real}")
    if real < 0 and not is_float(dtype):
        raise ValueError("an integer has no negative powers; astype x to a float type")
    if real.is_integer():
        return _whole_power(x, int(exponent), dtype)
    if builtins.abs(real) == 0.5:
        return _activation("sqrt", x, dtype) if real > 0 else _rsqrt(x, dtype)
    # Unlike any other negative number, -inf has powers: those of inf.
    is_lowest = pointwise("equal", (x, -np.inf), dtype, BOOL).result()
    base = pointwise("where", (is_lowest, np.inf, x), working_type(dtype)).result()
    logarithm = pointwise("log", (base,), working_type(dtype)).result()
    return pointwise("exp", (combined("multiply", logarithm, real).result(),), dtype)


_NEGATIVE = operation("negative", _negative, "x")
_ABS = operation("abs", _abs, "x")
_SQUARE = operation("square", _square, "x")
_RECIPROCAL = operation("reciprocal", _reciprocal, "x")
_RSQRT = operation("rsqrt", _rsqrt, "x")
_SQRT, _TANH = (operation(name, partial(_activation, name), "x") for name in ("sqrt", "tanh"))
_EXP, _LOG, _ERF, _SIN, _COS, _RINT = (
    operation(name, partial(_function, name), "x")
    for name in ("exp", "log", "erf", "sin", "cos", "rint")
)
_FLOOR, _CEIL = (operation(name, partial(_rounded, name), "x") for name in ("floor", "ceil"))
_POWER = Operation("power", _power)


def negative(x: Any, *, out: Any = None) -> Any:
    """`-x`. Integers wrap."""
    return call(_NEGATIVE, out, (x,), ())


def abs(x: Any, *, out: Any = None) -> Any:
    """The magnitude. The least integer of a type stays as it is."""
    return call(_ABS, out, (x,), ())


def square(x: Any, *, out: Any = None) -> Any:
    """`x * x`. Integers wrap."""
    return call(_SQUARE, out, (x,), ())


def reciprocal(x: Any, *, out: Any = None) -> Any:
    """`1 / x`, in a float type."""
    return call(_RECIPROCAL, out, (x,), ())


def sqrt(x: Any, *, out: Any = None) -> Any:
    """The square root, or NaN below zero."""
    return call(_SQRT, out, (x,), ())


def rsqrt(x: Any, *, out: Any = None) -> Any:
    """`1 / sqrt(x)`."""
    return call(_RSQRT, out, (x,), ())


def exp(x: Any, *, out: Any = None) -> Any:
    """e to the power of x."""
    return call(_EXP, out, (x,), ())


def log(x: Any, *, out: Any = None) -> Any:
    """The natural logarithm, or NaN below zero."""
    return call(_LOG, out, (x,), ())


def tanh(x: Any, *, out: Any = None) -> Any:
    """The hyperbolic tangent."""
    return call(_TANH, out, (x,), ())


def erf(x: Any, *, out: Any = None) -> Any:
    """The error function."""
    return call(_ERF, out, (x,), ())


def sin(x: Any, *, out: Any = None) -> Any:
    """The sine of radians."""
    return call(_SIN, out, (x,), ())


def cos(x: Any, *, out: Any = None) -> Any:
    """The cosine of radians."""
    return call(_COS, out, (x,), ())


def floor(x: Any, *, out: Any = None) -> Any:
    """The nearest whole number that is not above x."""
    return call(_FLOOR, out, (x,), ())


def ceil(x: Any, *, out: Any = None) -> Any:
    """The nearest whole number that is not below x."""
    return call(_CEIL, out, (x,), ())


def rint(x: Any, *, out: Any = None) -> Any:
    """The nearest whole number. Ties go to even."""
    return call(_RINT, out, (x,), ())


def power(x: Any, exponent: float, *, out: Any = None) -> Any:
    """`x ** exponent`, for one exponent."""
    return call(_POWER, out, (x,), (exponent,))


OPERATORS.update(negative=negative, abs=abs, power=power)
