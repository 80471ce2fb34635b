"""Arithmetic on two arrays or numbers, with NumPy's broadcasting and result types."""

from functools import partial
from typing import Any

from lanewise.dtypes import BOOL, FLOAT64, is_float
from lanewise.graph.methods import OPERATORS
from lanewise.graph.node import Node
from lanewise.ops.pointwise import Operand, apply, common_type, operation, pointwise

_ON_BOOLS = {"add": "maximum", "multiply": "minimum"}  # Or, and and.


def combined(function: str, a: Operand, b: Operand) -> Node:
    dtype = common_type((a, b))
    if function == "divide" and not is_float(dtype):
        dtype = FLOAT64
    elif dtype == BOOL:
        if function == "subtract":
            raise TypeError("bools cannot be subtracted or negated; use not_equal or logical_not")
        function = _ON_BOOLS.get(function, function)
    return pointwise(function, (a, b), dtype)


_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _MINIMUM, _MAXIMUM = (
    operation(name, partial(combined, name), "a", "b")
    for name in ("add", "subtract", "multiply", "divide", "minimum", "maximum")
)


def add(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a + b`. Integers wrap."""
    return apply(_ADD, out, a, b)


def subtract(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a - b`. Integers wrap."""
    return apply(_SUBTRACT, out, a, b)


def multiply(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a * b`. Integers wrap."""
    return apply(_MULTIPLY, out, a, b)


def divide(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a / b`. Two integers give float64."""
    return apply(_DIVIDE, out, a, b)


def minimum(a: Any, b: Any, *, out: Any = None) -> Any:
    """The lesser of each pair. NaN wins."""
    return apply(_MINIMUM, out, a, b)


def maximum(a: Any, b: Any, *, out: Any = None) -> Any:
    """The greater of each pair. NaN wins."""
    return apply(_MAXIMUM, out, a, b)


OPERATORS.update(add=add, subtract=subtract, multiply=multiply, divide=divide)
