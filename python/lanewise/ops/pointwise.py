"""What element-wise operators share: broadcasting, common types, and Python's numbers.

A Python number is weak, as in NumPy: it takes the type of the arrays beside it. So it is a
parameter of the call, and becomes a constant once that type is known.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from lanewise.dispatch import Operation, call
from lanewise.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    arithmetic_type,
    is_float,
    limits,
    native,
    promoted,
)
from lanewise.graph.forms import Copy, Pointwise
from lanewise.graph.node import Node, Value, quantization_in, require_real
from lanewise.ops.channels import with_one_scale

Number = bool | int | float
type Operand = Value | Number

_NUMBERS = frozenset((bool, int, float))


def converted(x: Value, dtype: DType) -> Value:
    if x.dtype == dtype and not quantization_in(x):
        return x
    return Node(Copy(), (x,), (x.shape, dtype)).result()


def values_of(name: str, x: Value | None) -> Value:
    """A quantized tensor takes part as its float32 values."""
    require_real(name, x)
    assert x is not None
    return converted(with_one_scale(x), FLOAT32) if quantization_in(x) else x


def common_type(operands: Sequence[Operand]) -> DType:
    dtypes = [native(x.dtype) for x in operands if not isinstance(x, Number)]
    dtype, kinds = reduce(promoted, dtypes, BOOL), set(map(type, operands))
    if float in kinds and not is_float(dtype):
        return FLOAT64
    return INT64 if int in kinds and dtype == BOOL else dtype


def working_type(dtype: DType) -> DType:
    return arithmetic_type(dtype) if is_float(dtype) else dtype


def constant(x: Operand, dtype: DType) -> Value:
    """An array as it is, or a number in this type."""
    if not isinstance(x, Number):
        return x
    if not is_float(dtype) and not limits(dtype)[0] <= x <= limits(dtype)[1]:
        raise OverflowError(f"{x} is out of bounds for {dtype}; astype the array to a wider type")
    with np.errstate(over="ignore"):
        return np.array(float(x) if is_float(dtype) else x).astype(dtype)


def pointwise(
    function: str, operands: Sequence[Operand], dtype: DType, result: DType | None = None
) -> Node:
    """Computes in `dtype`, or in float32 if that is a shorter float."""
    inputs = tuple([constant(x, working_type(dtype)) for x in operands])
    ndim = max([x.ndim for x in inputs])
    columns = zip(*[(1,) * (ndim - x.ndim) + x.shape for x in inputs], strict=True)
    extents = [set(column) - {1} or {1} for column in columns]
    if any([len(each) > 1 for each in extents]):
        shapes = " and ".join([str(x.shape) for x in inputs if x.ndim])
        raise ValueError(
            f"shapes {shapes} do not broadcast: from the last axis back, extents must be equal or 1"
        )
    shape = tuple([each.pop() for each in extents])
    return Node(Pointwise(function, working_type(dtype)), inputs, (shape, result or dtype))


def operation(name: str, build: Callable[..., Node], *names: str) -> Operation:
    """`build` takes an `Operand` for each of `names`."""

    def with_numbers(*arguments: Any) -> Node:
        arrays, numbers = arguments[: len(names)], arguments[len(names) :] or [None] * len(names)
        given = zip(names, arrays, numbers, strict=True)
        return build(*[values_of(n, x) if number is None else number for n, x, number in given])

    return Operation(name, with_numbers)


def apply(operation: Operation, out: Any, *operands: Any) -> Any:
    if _NUMBERS.isdisjoint(map(type, operands)):
        return call(operation, out, operands, ())
    arrays = tuple([None if type(x) in _NUMBERS else x for x in operands])
    return call(
        operation, out, arrays, tuple([x if type(x) in _NUMBERS else None for x in operands])
    )
