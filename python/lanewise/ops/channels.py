"""Tensors with a scale for each channel. A node knows only one scale, so these take several."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeGuard

import numpy as np

from lanewise.dtypes import FLOAT32, INT16, INT32, DType, arithmetic_type, native
from lanewise.graph.activation import IDENTITY
from lanewise.graph.forms import Affine, Quantize
from lanewise.graph.node import Node, Placeholder, Value
from lanewise.quantization import Quantization


def has_channels(x: Value) -> TypeGuard[Placeholder]:
    return isinstance(x, Placeholder) and x.axis is not None


def keeps_channels(x: Value, changed_axes: Collection[int]) -> TypeGuard[Placeholder]:
    return has_channels(x) and x.axis not in changed_axes


def _affine(x: Placeholder, quantization: Quantization, rows: list[Any], dtype: DType) -> Node:
    assert quantization.axis is not None
    table = np.array(np.broadcast_arrays(*rows), arithmetic_type(dtype))
    return Node(Affine(quantization.axis, IDENTITY), (x, table), (x.shape, dtype))


def dequantizing(x: Placeholder, dtype: DType) -> Node:
    assert x.quantization is not None
    node = _affine(x.codes, x.quantization, [*x.quantization.table], dtype)
    node.may_fuse = False  # Quantizing these values again is exact, not just within one code.
    return node


def quantizing(x: Value, quantization: Quantization, dtype: DType) -> Node:
    assert quantization.axis is not None
    node = Node(Quantize(quantization.axis), (x, quantization.table), (x.shape, dtype))
    return node.standing_for(quantization)


def with_one_scale(x: Value, dtype: DType = FLOAT32) -> Value:
    """`x`, or else its values as floats."""
    return dequantizing(x, dtype).result() if has_channels(x) else x


def centred(x: Placeholder) -> Placeholder:
    """The channels in units of their scales, around one zero point."""
    quantization = x.quantization
    assert quantization is not None
    codes, zero_point = x.codes, quantization.shared_zero_point
    if zero_point is None:
        wider = INT16 if x.dtype.itemsize == 1 else INT32
        codes = _affine(codes, quantization, [quantization.zero_point, 1, 0], wider).result()
    return codes.standing_for(Quantization(np.float32(1), zero_point or 0))


def rescaled(node: Node, quantization: Quantization, dtype: DType) -> Node:
    """The values that a float result of `centred` channels stands for."""
    return _affine(node.result(), quantization, [0, quantization.scale, 0], dtype)


def uncentred(node: Node, quantization: Quantization, dtype: DType) -> Node:
    """The codes for a quantized result of `centred` channels."""
    if quantization.shared_zero_point is None:
        rows = [-quantization.zero_point, 1, 0]
        node = _affine(node.result().codes, quantization, rows, native(dtype))
    return node.standing_for(quantization)


def through_floats(x: Placeholder, build: Callable[[Value], Node]) -> Node:
    """For an operator that moves or clamps values. Those that it keeps get their codes back."""
    assert x.quantization is not None
    return quantizing(build(with_one_scale(x)).result(), x.quantization, native(x.dtype))
