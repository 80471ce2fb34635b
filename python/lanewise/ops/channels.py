"""Tensors with a scale for each channel. A coding has only one, so theirs go into tables."""

from collections.abc import Callable, Collection
from typing import Any, TypeGuard

import numpy as np

from lanewise.arguments import Array, Shape
from lanewise.dtypes import FLOAT32, INT16, INT32, DType, arithmetic_type, native
from lanewise.graph.activation import IDENTITY, Activation
from lanewise.graph.forms import Affine, Quantize, Reduce
from lanewise.graph.node import Node, Placeholder, Value
from lanewise.quantization import Coding, Quantization


def has_channels(x: Value) -> TypeGuard[Placeholder]:
    return isinstance(x, Placeholder) and x.axis is not None


def keeps_channels(x: Value, changed_axes: Collection[int]) -> TypeGuard[Placeholder]:
    return has_channels(x) and x.axis not in changed_axes


def _affine(
    x: Placeholder, axis: int | None, table: Array, dtype: DType, activation: Activation = IDENTITY
) -> Node:
    assert axis is not None
    return Node(Affine(axis, activation), (x, table), (x.shape, dtype))


def _table(mean: Any, scale: Any, dtype: DType) -> Array:
    return np.array(np.broadcast_arrays(mean, scale, 0), arithmetic_type(dtype))


def _dequantizing_table(x: Placeholder, dtype: DType) -> Array:
    assert x.quantization is not None
    return x.quantization.table.astype(arithmetic_type(dtype), copy=False)


def dequantizing(x: Placeholder, dtype: DType) -> Node:
    node = _affine(x.codes, x.axis, _dequantizing_table(x, dtype), dtype)
    node.may_fuse = False  # Quantizing these values again is exact, not just within one code.
    return node


def activating(x: Placeholder, activation: Activation) -> Node:
    return _affine(x.codes, x.axis, _dequantizing_table(x, FLOAT32), FLOAT32, activation)


def reducing(form: Reduce, x: Placeholder, shape: Shape, dtype: DType) -> Node:
    """Dequantizes on the way into the fold."""
    inputs = x.codes, _dequantizing_table(x, dtype)
    return Node(form._replace(channel_axis=x.axis), inputs, (shape, dtype), reads=Coding())


def quantizing(x: Value, quantization: Quantization, dtype: DType) -> Node:
    assert quantization.axis is not None
    node = Node(Quantize(quantization.axis), (x, quantization.table), (x.shape, dtype))
    return node.standing_for(quantization)


def with_one_scale(x: Value) -> Value:
    """`x`, or else its values as floats."""
    return dequantizing(x, FLOAT32).result() if has_channels(x) else x


def centred(x: Placeholder) -> Placeholder:
    """The channels in units of their scales, around one zero point."""
    quantization = x.quantization
    assert quantization is not None
    codes, zero_point = x.codes, quantization.shared_zero_point
    if zero_point is None:
        wider = INT16 if x.dtype.itemsize == 1 else INT32
        codes = _affine(codes, x.axis, _table(quantization.zero_point, 1, wider), wider).result()
    return codes.standing_for(Quantization(np.float32(1), zero_point or 0))


def rescaled(node: Node, quantization: Quantization, dtype: DType) -> Node:
    """The values that a float result of `centred` channels stands for."""
    return _affine(node.result(), quantization.axis, _table(0, quantization.scale, dtype), dtype)


def uncentred(node: Node, quantization: Quantization, dtype: DType) -> Node:
    """The codes for a quantized result of `centred` channels."""
    if quantization.shared_zero_point is None:
        table = _table(-quantization.zero_point, 1, dtype)
        node = _affine(node.result().codes, quantization.axis, table, native(dtype))
    return node.standing_for(quantization)


def through_floats(x: Placeholder, build: Callable[[Value], Node]) -> Node:
    """For an operator that moves or clamps values. Those that it keeps get their codes back."""
    assert x.quantization is not None
    return quantizing(build(with_one_scale(x)).result(), x.quantization, native(x.dtype))
