"""Softmax, layer norm and RMS norm: each line along some axes is scaled by its own statistics."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from lanewise.arguments import Shape, non_negative, some_axes
from lanewise.dispatch import Operation, call
from lanewise.dtypes import FLOAT64, DType, arithmetic_type, is_wide_integer, real_type
from lanewise.graph.forms import Form, Softmax, Standardize
from lanewise.graph.node import Node, Value, require_real
from lanewise.graph.views import permuted, reshaped
from lanewise.ops.pointwise import converted, pointwise, values_of
from lanewise.ops.reduce import Axes


def _along(form_for: Callable[[int], Form], x: Value, axes: Shape, dtype: DType) -> Node:
    """A form works along one axis, so several are joined into one."""
    if is_wide_integer(x.dtype):  # float32 would lose low digits before any are subtracted.
        x = converted(x, FLOAT64)
    if len(axes) == 1:
        return Node(form_for(axes[0]), (x,), (x.shape, dtype))
    first = axes[0] if axes else x.ndim
    after = [axis for axis in range(first, x.ndim) if axis not in axes]
    order = [*range(first), *axes, *after]
    x = permuted(x, order).result()
    end = first + len(axes)
    lines = reshaped(x, (*x.shape[:first], math.prod(x.shape[first:end]), *x.shape[end:])).result()
    y = reshaped(Node(form_for(first), (lines,), (lines.shape, dtype)).result(), x.shape)
    return permuted(y.result(), [order.index(axis) for axis in range(x.ndim)])


def _softmax(takes_log: bool, x: Value, axis: Axes) -> Node:
    x = values_of("x", x)
    form_for = partial(Softmax, takes_log=takes_log)
    return _along(form_for, x, some_axes(axis, x.ndim), real_type(x.dtype))


def _parameter(name: str, value: Value, x: Value, axes: Shape) -> Value:
    require_real(name, value, may_be_quantized=False)
    shape = tuple([x.shape[axis] for axis in axes])
    if value.shape != shape:
        raise ValueError(
            f"{name} has shape {value.shape}, and must be {shape}: that of x along axis {axes}"
        )
    return permuted(value, [axes.index(i) if i in axes else None for i in range(x.ndim)]).result()


def _standardize(
    centres: bool, x: Value, gamma: Value | None, beta: Value | None, axis: Axes, epsilon: float
) -> Node:
    x = values_of("x", x)
    axes, dtype = some_axes(axis, x.ndim), real_type(x.dtype)
    form_for = partial(Standardize, epsilon=non_negative("epsilon", epsilon), centres=centres)
    given = [(name, each) for name, each in (("gamma", gamma), ("beta", beta)) if each is not None]
    if not given:
        return _along(form_for, x, axes, dtype)
    parameters = [_parameter(name, each, x, axes) for name, each in given]
    function = "add" if gamma is None else "multiply" if beta is None else "multiply_add"
    lines = _along(form_for, x, axes, arithmetic_type(dtype)).result()
    return pointwise(function, (lines, *parameters), dtype)


_SOFTMAX = Operation("softmax", partial(_softmax, False))
_LOG_SOFTMAX = Operation("log_softmax", partial(_softmax, True))
_LAYER_NORM = Operation("layer_norm", partial(_standardize, True))
_RMS_NORM = Operation("rms_norm", partial(_standardize, False))


def softmax(x: Any, axis: Axes = -1, *, out: Any = None) -> Any:
    """`exp(x) / sum(exp(x))`, for x of any size. An element of -inf gives zero."""
    return call(_SOFTMAX, out, (x,), (axis,))


def log_softmax(x: Any, axis: Axes = -1, *, out: Any = None) -> Any:
    """`log(softmax(x))`, also where that softmax is too small for its type."""
    return call(_LOG_SOFTMAX, out, (x,), (axis,))


def layer_norm(
    x: Any,
    axis: Axes = -1,
    *,
    gamma: Any = None,
    beta: Any = None,
    epsilon: float = 1e-5,
    out: Any = None,
) -> Any:
    """`gamma * (x - mean(x)) / sqrt(var(x) + epsilon) + beta`, however large the mean is.

    `gamma` and `beta` have the extents of x along `axis`.
    """
    return call(_LAYER_NORM, out, (x, gamma, beta), (axis, epsilon))


def rms_norm(
    x: Any, axis: Axes = -1, *, gamma: Any = None, epsilon: float = 1e-6, out: Any = None
) -> Any:
    """`gamma * x / sqrt(mean(x ** 2) + epsilon)`. `gamma` has the extents of x along `axis`."""
    return call(_RMS_NORM, out, (x, gamma, None), (axis, epsilon))
