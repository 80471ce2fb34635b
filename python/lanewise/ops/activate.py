"""Element-wise activations."""

import math
from typing import Any

from lanewise.dispatch import Operation, call
from lanewise.dtypes import DType, is_whole, limits, native, real_type
from lanewise.graph.activation import Activation, as_activation
from lanewise.graph.forms import Activate, Clip
from lanewise.graph.node import Node, Value, codes_of, quantization_in, require_real
from lanewise.ops import channels
from lanewise.quantization import Coding, Quantization


def _whole_bounds(bounds: tuple[float, float], dtype: DType) -> Clip | None:
    """Unless clamping would give some value that the type does not hold."""
    least, greatest = limits(dtype)
    low, high = max(bounds[0], least), min(bounds[1], greatest)
    return Clip(int(low), int(high)) if low <= high and low % 1 == high % 1 == 0 else None


def _coded_bounds(bounds: tuple[float, float], dtype: DType, given: Quantization) -> Clip | None:
    """Unless they differ between channels."""
    if given.axis is None:
        coding = given.coding
    elif given.shared_zero_point is not None and all([abs(b) in (0, math.inf) for b in bounds]):
        coding = Coding(given.shared_zero_point)
    else:
        return None
    return Clip(*[coding.encode(bound, dtype) for bound in bounds])


def _build(x: Value, activation: str | Activation) -> Node:
    require_real("x", x)
    activation, quantization = as_activation(activation), quantization_in(x)
    if (bounds := activation.bounds) and is_whole(dtype := native(x.dtype)):
        if quantization:
            clip = _coded_bounds(bounds, dtype, quantization)
        else:
            clip = _whole_bounds(bounds, dtype)
        if clip:
            return Node(clip, (codes_of(x),), (x.shape, dtype)).standing_for(quantization)
        if channels.has_channels(x):
            return channels.through_floats(x, lambda values: _build(values, activation))
    if channels.has_channels(x):
        return channels.activating(x, activation)
    return Node(Activate(activation), (x,), (x.shape, real_type(x.dtype)))


_ACTIVATE = Operation("activate", _build)


def activate(x: Any, activation: str | Activation, *, out: Any = None) -> Any:
    """Applies an activation: a name such as "relu", or an `Activation` with parameters."""
    return call(_ACTIVATE, out, (x,), (activation,))
