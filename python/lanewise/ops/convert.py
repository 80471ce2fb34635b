"""Changes of type: casts, and the ways in and out of quantized tensors."""

from typing import Any

from numpy.typing import DTypeLike

from lanewise.arguments import named, to_array
from lanewise.dispatch import Operation, call
from lanewise.dtypes import CODES, FLOAT32, is_float, result_type
from lanewise.graph.forms import Copy
from lanewise.graph.methods import OPERATORS
from lanewise.graph.node import Node, Placeholder, Value, quantization_in, require_real
from lanewise.ops import channels
from lanewise.quantization import quantization_of
from lanewise.tensor import Tensor, on_cpu


def _astype(x: Value, dtype: Any) -> Node:
    require_real("x", x)
    dtype = result_type("dtype", dtype)
    if quantization_in(x) and not is_float(dtype):
        raise TypeError(
            f"x is quantized, so dtype must be a float type, not {dtype}; take its .codes, or "
            "call quantize for another scale"
        )
    if channels.has_channels(x):
        return channels.dequantizing(x, dtype)
    return Node(Copy(), (x,), (x.shape, dtype))


def _dequantize(t: Value) -> Node:
    if not quantization_in(t):
        raise TypeError("t must be a quantized tensor; make one with quantize or quantized")
    return _astype(t, FLOAT32)


def _quantize(x: Value, scale: Any, zero_point: Any, dtype: Any, axis: Any) -> Node:
    require_real("x", x)
    dtype, x = result_type("dtype", dtype, CODES), channels.with_one_scale(x)
    quantization = quantization_of(x.shape, dtype, scale, zero_point, axis)
    if quantization.axis is not None:
        return channels.quantizing(x, quantization, dtype)
    node = Node(Copy(), (x,), (x.shape, dtype), writes=quantization.coding)
    return node.standing_for(quantization)


_ASTYPE = Operation("astype", _astype)
_DEQUANTIZE = Operation("dequantize", _dequantize)
_QUANTIZE = Operation("quantize", _quantize)


def astype(x: Any, dtype: DTypeLike, *, out: Any = None) -> Any:
    """A copy in another type, as NumPy makes it.

    A float that an integer type cannot hold gives the nearest that it can, and NaN gives 0.
    """
    return call(_ASTYPE, out, (x,), (dtype,))


OPERATORS["astype"] = astype


def quantize(
    x: Any,
    scale: Any,
    zero_point: Any = 0,
    dtype: DTypeLike = "uint8",
    *,
    axis: int | None = None,
    out: Any = None,
) -> Any:
    """A tensor with the codes `saturate(rint(float32(x) / scale) + zero_point)`.

    With `axis`, the scale and the zero point may be vectors along it. NaN gives the zero point.
    """
    return call(_QUANTIZE, out, (x,), (scale, zero_point, dtype, axis))


def dequantize(t: Any, *, out: Any = None) -> Any:
    """The float32 values `(codes - zero_point) * scale` of a quantized tensor."""
    return call(_DEQUANTIZE, out, (t,), ())


def quantized(codes: Any, scale: Any, zero_point: Any = 0, *, axis: int | None = None) -> Any:
    """A quantized tensor whose codes are these. They are not copied."""
    if not isinstance(codes, Tensor | Placeholder):
        codes = on_cpu(to_array("quantized", codes).view())
    try:
        if codes.quantization:
            raise TypeError("codes is quantized already; pass its .codes, or call quantize")
        quantization = quantization_of(codes.shape, codes.dtype, scale, zero_point, axis)
    except (TypeError, ValueError) as error:
        raise named("quantized", error) from None
    return codes.standing_for(quantization)
