"""Padding."""

import math
from typing import Any

import numpy as np

from lanewise.arguments import choice, integer, is_sequence, number, unwrapped
from lanewise.dispatch import Operation, call
from lanewise.dtypes import DType, is_whole, limits, native
from lanewise.graph.forms import Pad
from lanewise.graph.node import Node, Value, codes_of, quantization_in, require_real
from lanewise.ops import channels
from lanewise.quantization import Coding

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def _pair(width: Any) -> tuple[int, int]:
    widths = width if is_sequence(width) else (width,)
    if len(widths) not in (1, 2):
        raise ValueError(f"width {width!r} must be an integer or (before, after)")
    return integer("width", widths[0], 0), integer("width", widths[-1], 0)


def _widths(width: Any, ndim: int) -> list[tuple[int, int]]:
    """NumPy's forms: one integer or pair for every axis, or a pair for each."""
    if not (is_sequence(width) and any(map(is_sequence, width))):
        return [_pair(width)] * ndim
    if len(width) not in (1, ndim):
        raise ValueError(f"width has {len(width)} pairs, and needs one for each of {ndim} axes")
    return [_pair(each) for each in width] * (ndim if len(width) == 1 else 1)


def _element(value: Any, dtype: DType, coding: Coding | None) -> bytes:
    value = unwrapped(value)
    real = number("value", value)
    if coding:
        value = coding.encode(real, dtype)
    elif is_whole(dtype):
        low, high = limits(dtype)
        if not (low <= value <= high and value % 1 == 0):
            raise ValueError(
                f"value must be a whole number from {low} to {high} for {dtype}, not {value}"
            )
    with np.errstate(over="ignore"):
        element = np.array(value if is_whole(dtype) else real, dtype)
    if math.isfinite(real) and math.isinf(element):
        raise ValueError(f"value {value} is too large for {dtype}; use inf if you mean it")
    return element.tobytes()


def _build(x: Value, width: Any, mode: str, value: float) -> Node:
    require_real("x", x)
    mode, widths = choice("mode", mode, MODES), _widths(width, x.ndim)
    shape = tuple([n + before + after for n, (before, after) in zip(x.shape, widths, strict=True)])
    if mode != "constant" and any(old == 0 < new for old, new in zip(x.shape, shape, strict=True)):
        raise ValueError(f"mode {mode!r} cannot extend an empty axis of x; use 'constant'")
    quantization = quantization_in(x)
    if quantization is None or not channels.has_channels(x):
        coding = quantization.coding if quantization else None
    elif not channels.keeps_channels(x, [axis for axis, pair in enumerate(widths) if any(pair)]):
        return _build(channels.with_one_scale(x), width, mode, value)
    elif mode == "constant" and (quantization.shared_zero_point is None or number("value", value)):
        return channels.through_floats(x, lambda values: _build(values, width, mode, value))
    else:
        coding = Coding(quantization.shared_zero_point or 0)
    dtype = native(x.dtype)
    form = Pad(tuple([before for before, _ in widths]), mode, _element(value, dtype, coding))
    return Node(form, (codes_of(x),), (shape, dtype)).standing_for(quantization)


_PAD = Operation("pad", _build)


def pad(x: Any, width: Any, mode: str = "constant", *, value: float = 0, out: Any = None) -> Any:
    """As `numpy.pad`, in the modes constant, edge, reflect, symmetric and wrap."""
    return call(_PAD, out, (x,), (width, mode, value))
