"""Comparisons, the logic of their results, and choosing by them."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from lanewise.dtypes import BOOL, INT64, UINT64, DType, is_float, is_whole, limits
from lanewise.graph.methods import OPERATORS
from lanewise.graph.node import Node, Value
from lanewise.ops.pointwise import (
    Number,
    Operand,
    apply,
    common_type,
    constant,
    converted,
    operation,
    pointwise,
)

_MEANINGS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": operator.ne,
}


def _comparable(x: Operand, dtype: DType) -> Value:
    """An integer that the arrays' type cannot hold is compared in one that can."""
    if isinstance(x, int) and not is_float(dtype):
        for each in (dtype, INT64, UINT64):
            if limits(each)[0] <= x <= limits(each)[1]:
                return constant(x, each)
        return np.array(math.inf if x > 0 else -math.inf)
    return constant(x, dtype)


def _compared(function: str, *operands: Operand) -> Node:
    a, b = [_comparable(x, common_type(operands)) for x in operands]
    dtype = common_type((a, b))
    if not (is_float(dtype) and is_whole(a.dtype) and is_whole(b.dtype)):
        return pointwise(function, (a, b), dtype, BOOL)
    # No type holds both a uint64 and a signed integer, so negative ones are decided apart.
    signed, sample = (a, (-1, 0)) if a.dtype.kind == "i" else (b, (0, -1))
    is_negative = pointwise("less", (signed, 0), INT64, BOOL).result()
    otherwise = pointwise(function, (a, b), UINT64, BOOL).result()
    return pointwise("where", (is_negative, _MEANINGS[function](*sample), otherwise), BOOL)


def _mirrored(function: str, a: Operand, b: Operand) -> Node:
    return _compared(function, b, a)


def truth(x: Operand) -> Value:
    return np.array(bool(x)) if isinstance(x, Number) else converted(x, BOOL)


def _logical(function: str, a: Operand, b: Operand = False) -> Node:
    return pointwise(function, (truth(a), truth(b)), BOOL)


def _where(condition: Operand, a: Operand, b: Operand) -> Node:
    return pointwise("where", (truth(condition), a, b), common_type((a, b)))


_LESS, _LESS_EQUAL, _EQUAL, _NOT_EQUAL = (
    operation(name, partial(_compared, name), "a", "b") for name in _MEANINGS
)
_GREATER = operation("greater", partial(_mirrored, "less"), "a", "b")
_GREATER_EQUAL = operation("greater_equal", partial(_mirrored, "less_equal"), "a", "b")
_LOGICAL_AND = operation("logical_and", partial(_logical, "minimum"), "a", "b")
_LOGICAL_OR = operation("logical_or", partial(_logical, "maximum"), "a", "b")
_LOGICAL_NOT = operation("logical_not", partial(_logical, "equal"), "x")
_WHERE = operation("where", _where, "condition", "a", "b")


def less(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a < b`, which is false for NaN."""
    return apply(_LESS, out, a, b)


def less_equal(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a <= b`, which is false for NaN."""
    return apply(_LESS_EQUAL, out, a, b)


def greater(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a > b`, which is false for NaN."""
    return apply(_GREATER, out, a, b)


def greater_equal(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a >= b`, which is false for NaN."""
    return apply(_GREATER_EQUAL, out, a, b)


def equal(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a == b`, which is false for NaN."""
    return apply(_EQUAL, out, a, b)


def not_equal(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a != b`, which is true for NaN."""
    return apply(_NOT_EQUAL, out, a, b)


def logical_and(a: Any, b: Any, *, out: Any = None) -> Any:
    """Whether neither is zero."""
    return apply(_LOGICAL_AND, out, a, b)


def logical_or(a: Any, b: Any, *, out: Any = None) -> Any:
    """Whether either is not zero."""
    return apply(_LOGICAL_OR, out, a, b)


def logical_not(x: Any, *, out: Any = None) -> Any:
    """Whether it is zero."""
    return apply(_LOGICAL_NOT, out, x)


def where(condition: Any, a: Any, b: Any, *, out: Any = None) -> Any:
    """`a` where the condition is not zero, and `b` elsewhere."""
    return apply(_WHERE, out, condition, a, b)


OPERATORS.update(
    less=less,
    less_equal=less_equal,
    greater=greater,
    greater_equal=greater_equal,
    equal=equal,
    not_equal=not_equal,
    logical_and=logical_and,
    logical_or=logical_or,
    logical_not=logical_not,
)
