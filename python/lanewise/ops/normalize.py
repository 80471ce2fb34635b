"""L2 normalization and batch normalization."""

import math
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from lanewise import _native
from lanewise.arguments import non_negative, one_axis
from lanewise.backends.views import CPU
from lanewise.dispatch import Operation, call
from lanewise.dtypes import FLOAT64, DType, arithmetic_type, is_float, is_wide_integer, real_type
from lanewise.graph.activation import IDENTITY, Activation, as_activation
from lanewise.graph.forms import Affine, DivideByNorm, Normalize, Statistics
from lanewise.graph.node import Node, Placeholder, Value, require_real
from lanewise.ops.channels import centred, keeps_channels, with_one_scale
from lanewise.ops.layout import channel_axis
from lanewise.tensor import Tensor, to_device

# The tables of batch norms that stay on GPUs for direct calls: enough for a deep network, and 25 MB
# at most in float32.
MAX_TABLES = 512
MAX_KEPT_CHANNELS = 4096
_TABLES: dict[Hashable, Tensor] = {}


def _l2_normalize(x: Value, squares: Value | None, axis: int, epsilon: float) -> Node:
    require_real("x", x)
    result = x.shape, real_type(x.dtype)
    axis, least_norm = one_axis(axis, x.ndim), math.sqrt(non_negative("epsilon", epsilon))
    if squares is None and keeps_channels(x, [axis]) and np.all(x.scale >= least_norm):
        # A line's scale cancels, and only a line of zeros can be under the floor.
        return Node(Normalize(axis, 1), (centred(x),), result)
    x = with_one_scale(x)
    if squares is None:
        return Node(Normalize(axis, least_norm), (x,), result)
    require_real("sum_squares", squares, may_be_quantized=False)
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    if squares.shape != shape:
        raise ValueError(
            f"sum_squares has shape {squares.shape}, and must be {shape}; "
            "compute it with keepdims=True"
        )
    return Node(DivideByNorm(axis, least_norm), (x, squares), result)


class _UnusualStatisticError(TypeError):
    """A statistic has a type that native code does not read, but that converts to float64."""


def _check_statistic(name: str, vector: Value | None, channels: int) -> None:
    if vector is not None and vector.dtype.kind == "f" and not is_float(vector.dtype):
        raise _UnusualStatisticError(f"{name} has dtype {vector.dtype}; give it as float64")
    require_real(name, vector, may_be_quantized=False)
    if vector is not None and vector.shape != (channels,):
        raise ValueError(
            f"{name} has shape {vector.shape}, and must be ({channels},): a value for each "
            "channel of x. If the channels are on another axis, give a layout"
        )


def _table_type(x: DType) -> DType:
    """In float32, a wide integer would lose its low digits before the mean is subtracted."""
    return FLOAT64 if is_wide_integer(x) else arithmetic_type(x)


def _statistics(
    mean: Value,
    var: Value,
    gamma: Value | None,
    beta: Value | None,
    channels: int,
    epsilon: float,
    dtype: DType,
) -> Node:
    for name, vector in ("mean", mean), ("var", var), ("gamma", gamma), ("beta", beta):
        if vector is not None or name in ("mean", "var"):
            _check_statistic(name, vector, channels)
    form = Statistics(non_negative("epsilon", epsilon))
    return Node(form, (mean, var, gamma, beta), ((3, channels), dtype))


def _affine(x: Value, table: Value, axis: int, activation: str | Activation | None) -> Node:
    require_real("x", x)
    form = Affine(axis, IDENTITY if activation is None else as_activation(activation))
    return Node(form, (with_one_scale(x), table), (x.shape, real_type(x.dtype)))


def _batch_norm(
    x: Value,
    mean: Value,
    var: Value,
    gamma: Value | None,
    beta: Value | None,
    epsilon: float,
    layout: str | None,
    activation: str | Activation | None,
) -> Node:
    require_real("x", x)
    axis = channel_axis(layout, x.ndim)
    statistics, parameters = (
        (mean, var, gamma, beta),
        (x.shape[axis], epsilon, _table_type(x.dtype)),
    )
    node = _statistics(*statistics, *parameters)
    if Placeholder in map(type, statistics):
        table = node.result()
    else:  # All are constants, so a plan never repeats this work.
        table = call(_STATISTICS, None, statistics, parameters)
    return _affine(x, table, axis, activation)


def _remembered(key: Hashable, make: Callable[[], Tensor]) -> Tensor:
    if (table := _TABLES.get(key)) is None:
        if len(_TABLES) >= MAX_TABLES:
            _TABLES.clear()
        table = _TABLES[key] = make()
    return table


def _table_on(
    device: str, statistics: tuple[Any, ...], parameters: tuple[int, float, DType]
) -> Any:
    """An upload or a launch would double the time of a small call, so tables are kept."""
    if versions := _native.versions_of(statistics):
        key = versions, parameters
        return _remembered(key, lambda: call(_STATISTICS, None, statistics, parameters))
    table = call(_STATISTICS, None, statistics, parameters)
    if type(table) is np.ndarray:
        return _remembered((device, table.dtype, table.tobytes()), lambda: to_device(table, device))
    return table


def _call_batch_norm(inputs: tuple[Any, ...], parameters: tuple[Any, ...], out: Any) -> Any:
    if type(x := inputs[0]) is not Tensor or (device := x.device) == CPU:
        return call(_BATCH_NORM, out, inputs, parameters)
    (epsilon, layout, activation), shape = parameters, x.shape
    try:
        axis, epsilon = _channel_axis(layout, len(shape)), non_negative("epsilon", epsilon)
    except TypeError, ValueError:  # The usual road words the error.
        return call(_BATCH_NORM, out, inputs, parameters)
    if shape[axis] > MAX_KEPT_CHANNELS:
        return call(_BATCH_NORM, out, inputs, parameters)
    table = _table_on(device, inputs[1:], (shape[axis], epsilon, _table_type(x.dtype)))
    return call(_AFFINE, out, (x, table), (axis, activation))


_channel_axis = lru_cache(channel_axis)
_L2_NORMALIZE = Operation("l2_normalize", _l2_normalize)
_STATISTICS = Operation("batch_norm", _statistics)
_AFFINE = Operation("batch_norm", _affine)
_BATCH_NORM = Operation("batch_norm", _batch_norm)


def l2_normalize(
    x: Any, axis: int = -1, *, epsilon: float = 1e-12, sum_squares: Any = None, out: Any = None
) -> Any:
    """`x / sqrt(max(sum(x ** 2), epsilon))` along one axis. A zero vector gives zeros.

    `sum_squares`, in the shape that `keepdims=True` gives, stands in for the sum.
    """
    return call(_L2_NORMALIZE, out, (x, sum_squares), (axis, epsilon))


def batch_norm(
    x: Any,
    mean: Any,
    var: Any,
    *,
    gamma: Any = None,
    beta: Any = None,
    epsilon: float = 1e-5,
    layout: str | None = None,
    activation: str | Activation | None = None,
    out: Any = None,
) -> Any:
    """`activation(gamma * (x - mean) / sqrt(var + epsilon) + beta)`, in one pass.

    The four vectors hold a value for each channel: axis 1, or the C of `layout`.
    """
    parameters = epsilon, layout, activation
    try:
        return _call_batch_norm((x, mean, var, gamma, beta), parameters, out)
    except _UnusualStatisticError:  # Checking beforehand would slow every usual call.
        vectors = [
            each if each is None or isinstance(each, Placeholder) else np.asarray(each, FLOAT64)
            for each in (mean, var, gamma, beta)
        ]
    return _call_batch_norm((x, *vectors), parameters, out)
