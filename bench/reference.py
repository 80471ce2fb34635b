"""Plain float64 NumPy versions of the operators, against which answers are checked.

Each has its operator's name and signature, less `out`. Values always come back as float64,
whatever `dtype` asks for, so that a comparison sees all of the rounding in the answer under
test. Arguments are assumed valid. Nothing here shares code with the operators.
"""

import builtins
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, DTypeLike, NDArray

type Array = NDArray[Any]
type Axis = int | Sequence[int] | None
type Activation = str | tuple[str, Mapping[str, float]]
type PerAxis = int | Sequence[int]
type Padding = int | str | Sequence[int | Sequence[int]]


def _quiet[F: Callable[..., Any]](function: F) -> F:
    """Silence NumPy's warnings: infinity and NaN are ordinary results here."""
    return np.errstate(all="ignore")(function)


def _float64(x: ArrayLike) -> Array:
    return np.asarray(x, dtype=np.float64)


# Reductions


def _axes(x: ArrayLike, axis: Axis) -> tuple[int, ...]:
    """The reduced axes, counted from the front, in ascending order."""
    every = np.arange(np.ndim(x))
    chosen = every if axis is None else every[np.array(axis, dtype=int, ndmin=1)]
    return tuple(sorted(chosen.tolist()))


def _count(x: ArrayLike, axis: Axis) -> int:
    return math.prod(np.shape(x)[a] for a in _axes(x, axis))


def _reduce(ufunc: np.ufunc, x: ArrayLike, axis: Axis, keepdims: bool) -> Array:
    return np.asarray(ufunc.reduce(_float64(x), axis=_axes(x, axis), keepdims=keepdims))


def _arg_reduce(find: Callable[..., Any], x: ArrayLike, axis: Axis, keepdims: bool) -> Array:
    """Apply `find` along the reduced axes, flattened in C order."""
    axes = _axes(x, axis)
    kept = np.ndim(x) - len(axes)
    moved = np.moveaxis(_float64(x), axes, range(kept, np.ndim(x)))
    index = np.asarray(find(moved.reshape(*moved.shape[:kept], _count(x, axis)), axis=-1))
    return np.expand_dims(index, axes) if keepdims else index


@_quiet
def sum(
    x: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The total of what `where` chooses."""
    return _reduce(np.add, x if where is None else np.where(where, _float64(x), 0), axis, keepdims)


@_quiet
def mean(
    x: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The total over the count; NaN if there is nothing to count."""
    total = sum(x, axis, keepdims=keepdims, where=where)
    if where is None:
        return total / _count(x, axis)
    return total / sum(np.broadcast_to(_float64(where) != 0, np.shape(x)), axis, keepdims=keepdims)


@_quiet
def prod(
    x: ArrayLike, axis: Axis = None, *, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Array:
    """The product, through logarithms so that no partial product leaves float64's range."""
    x = _float64(x)
    sign = _reduce(np.multiply, np.sign(x), axis, keepdims)
    return sign * np.exp2(sum(np.log2(np.abs(x)), axis, keepdims=keepdims))


def sum_squares(
    x: ArrayLike, axis: Axis = None, *, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Array:
    """The total of the squares."""
    return sum(np.square(_float64(x)), axis, keepdims=keepdims)


@_quiet
def min(x: ArrayLike, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The least value; NaN wins."""
    return _reduce(np.minimum, x, axis, keepdims)


@_quiet
def max(x: ArrayLike, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The greatest value; NaN wins."""
    return _reduce(np.maximum, x, axis, keepdims)


def argmin(x: ArrayLike, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The flat index, over the reduced axes, of the first NaN or else the first least value."""
    return _arg_reduce(np.argmin, x, axis, keepdims)


def argmax(x: ArrayLike, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The flat index, over the reduced axes, of the first NaN or else the first greatest value."""
    return _arg_reduce(np.argmax, x, axis, keepdims)


@_quiet
def var(
    x: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """The squared deviations from the mean, over the count less `ddof`."""
    deviations = _float64(x) - mean(x, axis, keepdims=True)
    freedom = builtins.max(_count(x, axis) - ddof, 0)
    return sum_squares(deviations, axis, keepdims=keepdims) / freedom


def std(
    x: ArrayLike,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """The root of the variance."""
    return np.sqrt(var(x, axis, keepdims=keepdims, ddof=ddof))


# Activations


def _sigmoid(x: Array) -> Array:
    return cast(Array, 1 / (1 + np.exp(-x)))


def _normal_cdf(x: Array) -> Array:
    # NumPy has no error function. Its complement keeps the digits of the lower tail.
    erfc = np.fromiter(map(math.erfc, np.ravel(-x / math.sqrt(2))), np.float64, x.size)
    return erfc.reshape(x.shape) / 2


def _gated(x: Array, gate: Array | float) -> Array:
    """`x * gate`, where a shut gate stops even infinity, as it does in the limit."""
    return np.where(np.isinf(x) & (gate == 0), 0.0, x * gate)


ACTIVATIONS: dict[str, Callable[..., Array]] = {
    "identity": lambda x: x.copy(),
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x, max=6.0: np.clip(x, 0, max),
    "clip": lambda x, min=-math.inf, max=math.inf: np.clip(x, min, max),
    "leaky_relu": lambda x, slope=0.01: np.where(x > 0, x, _gated(x, slope)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "elu": lambda x, alpha=1.0: np.where(x > 0, x, alpha * np.expm1(x)),
    "sigmoid": _sigmoid,
    "tanh": lambda x, scale=1.0, gain=1.0: scale * np.tanh(gain * x),
    "abs": np.abs,
    "square": np.square,
    "sqrt": np.sqrt,
    "linear": lambda x, scale=1.0, offset=0.0: scale * x + offset,
    "hard_swish": lambda x: _gated(x, np.clip(x + 3, 0, 6) / 6),
    "silu": lambda x, beta=1.0: _gated(x, _sigmoid(beta * x)),
    "gelu": lambda x: _gated(x, _normal_cdf(x)),
}


@_quiet
def activate(x: ArrayLike, activation: Activation) -> Array:
    """Apply an activation, given as a name or as a `(name, {parameters})` pair."""
    name, parameters = (activation, {}) if isinstance(activation, str) else activation
    return ACTIVATIONS[name](_float64(x), **parameters)


# Functions of one array, which take it in float64.

MATHS: dict[str, Callable[[Array], Any]] = {
    **{name: getattr(np, name) for name in ("negative", "abs", "square", "reciprocal", "sqrt")},
    **{name: getattr(np, name) for name in ("exp", "log", "tanh", "sin", "cos")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "rint")},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": lambda x: np.fromiter(map(math.erf, x.ravel()), np.float64, x.size).reshape(x.shape),
}


# Normalization


@_quiet
def l2_normalize(
    x: ArrayLike, axis: Axis = -1, *, epsilon: float = 1e-12, sum_squares: ArrayLike | None = None
) -> Array:
    """`x / sqrt(max(sum(x²), epsilon))`; a zero vector stays zero."""
    x = _float64(x)
    total = sum(x * x, axis, keepdims=True) if sum_squares is None else _float64(sum_squares)
    norm = np.sqrt(np.maximum(total, epsilon))
    return _float64(np.where((x == 0) & (norm == 0), 0.0, x / norm))


@_quiet
def batch_norm(
    x: ArrayLike,
    mean: ArrayLike,
    var: ArrayLike,
    *,
    gamma: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    epsilon: float = 1e-5,
    layout: str | None = None,
    activation: Activation | None = None,
) -> Array:
    """`activation(gamma * (x - mean) / sqrt(var + epsilon) + beta)`, channel by channel."""
    x = _float64(x)
    channel_axis = 1 if layout is None else layout.upper().index("C")

    def per_channel(vector: ArrayLike) -> Array:
        return _float64(vector).reshape([-1 if a == channel_axis else 1 for a in range(x.ndim)])

    y = (x - per_channel(mean)) / np.sqrt(per_channel(var) + epsilon)
    if gamma is not None:
        y *= per_channel(gamma)
    if beta is not None:
        y += per_channel(beta)
    return y if activation is None else activate(y, activation)


@_quiet
def log_softmax(x: ArrayLike, axis: Axis = -1) -> Array:
    """`x - log(sum(exp(x)))`, with the greatest element taken out so that nothing overflows."""
    shifted = _float64(x) - max(x, axis, keepdims=True)
    return np.asarray(shifted - np.log(sum(np.exp(shifted), axis, keepdims=True)))


def softmax(x: ArrayLike, axis: Axis = -1) -> Array:
    """`exp(x) / sum(exp(x))`."""
    return np.exp(log_softmax(x, axis))


def _along(parameter: ArrayLike, x: ArrayLike, axis: Axis) -> Array:
    axes = _axes(x, axis)
    return _float64(parameter).reshape([n if a in axes else 1 for a, n in enumerate(np.shape(x))])


@_quiet
def rms_norm(
    x: ArrayLike, axis: Axis = -1, *, gamma: ArrayLike | None = None, epsilon: float = 1e-6
) -> Array:
    """`gamma * x / sqrt(mean(x²) + epsilon)`."""
    x = _float64(x)
    y: Array = x / np.sqrt(mean(x * x, axis, keepdims=True) + epsilon)
    return y if gamma is None else y * _along(gamma, x, axis)


@_quiet
def layer_norm(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    gamma: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    epsilon: float = 1e-5,
) -> Array:
    """`gamma * (x - mean(x)) / sqrt(var(x) + epsilon) + beta`."""
    y = rms_norm(_float64(x) - mean(x, axis, keepdims=True), axis, gamma=gamma, epsilon=epsilon)
    return y if beta is None else y + _along(beta, x, axis)


# Pooling. A box window is separable, so each pool works along one spatial axis at a time.


class _Windows(NamedTuple):
    """The windows along one spatial axis."""

    axis: int
    length: int
    size: int
    stride: int
    dilation: int
    before: int
    after: int
    ceil_mode: bool

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def starts(self) -> Array:
        """Where each window begins; negative in the leading padding."""
        steps = (self.before + self.length + self.after - self.span) / self.stride
        last = math.ceil(steps) if self.ceil_mode else math.floor(steps)
        starts = np.arange(last + 1) * self.stride - self.before
        return starts[:-1] if self.ceil_mode and starts[-1] >= self.length else starts

    def counts(self, exclude_padding: bool) -> Array:
        """How many cells each window's average is over."""
        low, high = (
            (0, self.length) if exclude_padding else (-self.before, self.length + self.after)
        )
        return cast(Array, np.minimum(self.starts + self.size, high) - np.maximum(self.starts, low))

    def view(self, x: Array, fill: float) -> Array:
        """`x` with this axis running over the windows, and a new last axis over their taps."""
        width = [(0, 0)] * x.ndim
        width[self.axis] = (self.before, builtins.max(self.starts[-1] + self.span - self.length, 0))
        every = sliding_window_view(np.pad(x, width, constant_values=fill), self.span, self.axis)
        chosen = slice(0, len(self.starts) * self.stride, self.stride)
        return every[(slice(None),) * self.axis + (chosen, ..., slice(None, None, self.dilation))]

    def along(self, vector: Array, ndim: int) -> Array:
        """One value per window, shaped to broadcast along this axis."""
        return vector.reshape([-1 if a == self.axis else 1 for a in range(ndim)])


def _spatial_axes(ndim: int, layout: str | None) -> list[int]:
    layout = layout or {1: "W", 2: "HW", 4: "NCHW", 5: "NCDHW"}[ndim]
    return [axis for axis, letter in enumerate(layout.upper()) if letter in "DHW"]


def _windows(
    shape: tuple[int, ...],
    size: PerAxis | str,
    stride: PerAxis | None,
    padding: Padding,
    dilation: PerAxis,
    ceil_mode: bool,
    layout: str | None,
) -> list[_Windows]:
    axes = _spatial_axes(len(shape), layout)

    def per_axis(value: Any) -> list[Any]:
        return list(value) if isinstance(value, list | tuple) else [value] * len(axes)

    sizes = [shape[axis] for axis in axes] if size == "global" else per_axis(size)
    strides = sizes if stride is None else per_axis(stride)
    result = []
    for axis, k, s, d, p in zip(
        axes, sizes, strides, per_axis(dilation), per_axis(padding), strict=True
    ):
        n = shape[axis]
        if p == "same":
            total = builtins.max((math.ceil(n / s) - 1) * s + (k - 1) * d + 1 - n, 0)
            p = (total // 2, total - total // 2)
        before, after = np.broadcast_to(0 if p == "valid" else p, 2).tolist()
        result.append(_Windows(axis, n, k, s, d, before, after, ceil_mode))
    return result


@_quiet
def max_pool(
    x: ArrayLike,
    size: PerAxis | str,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    layout: str | None = None,
    return_indices: bool = False,
    index_dtype: DTypeLike = "int64",
) -> Array | tuple[Array, Array]:
    """Each window's greatest real element and, if asked, its flat index within the plane."""
    y = _float64(x)
    indices = np.zeros(y.shape, np.int64)
    pitch = 1
    # The last axis goes first, so that the winner of a tie is the first in C order.
    for w in reversed(_windows(y.shape, size, stride, padding, dilation, ceil_mode, layout)):
        taps = w.view(y, -math.inf)
        if return_indices:
            # Padding ties with a real -inf, and must not win.
            first_real = np.where(w.starts < 0, w.starts % w.dilation, w.starts)
            winner = w.along(w.starts, y.ndim) + taps.argmax(-1) * w.dilation
            winner = np.maximum(winner, w.along(first_real, y.ndim))
            indices = np.take_along_axis(indices, winner, w.axis) + winner * pitch
            pitch *= w.length
        y = taps.max(-1)
    return (y, indices.astype(index_dtype)) if return_indices else y


@_quiet
def avg_pool(
    x: ArrayLike,
    size: PerAxis | str,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    exclude_padding: bool = False,
    layout: str | None = None,
) -> Array:
    """Each window's mean. Declared padding counts unless excluded; ceil-mode overhang never."""
    y = _float64(x)
    for w in _windows(y.shape, size, stride, padding, 1, ceil_mode, layout):
        y = w.view(y, 0).sum(-1) / w.along(w.counts(exclude_padding), y.ndim)
    return y


def l2_pool(
    x: ArrayLike,
    size: PerAxis | str,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    exclude_padding: bool = False,
    layout: str | None = None,
) -> Array:
    """Each window's root mean square, with the average's divisor."""
    mean_square = avg_pool(
        np.square(_float64(x)),
        size,
        stride,
        padding,
        ceil_mode=ceil_mode,
        exclude_padding=exclude_padding,
        layout=layout,
    )
    return np.sqrt(mean_square)


def max_unpool(
    x: ArrayLike, indices: ArrayLike, shape: PerAxis, *, layout: str | None = None
) -> Array:
    """Zeros with each value put at its index in its plane; of duplicates, the last wins."""
    axes = _spatial_axes(np.ndim(x), layout)
    extents = np.broadcast_to(shape, len(axes)).tolist()
    ends = range(-len(axes), 0)
    values = np.moveaxis(_float64(x), axes, ends)
    planes = values.shape[: -len(axes)]
    plane_starts = np.arange(math.prod(planes)).reshape(planes + (1,) * len(axes))
    places = plane_starts * math.prod(extents) + np.moveaxis(np.asarray(indices), axes, ends)
    y = np.zeros((*planes, *extents))
    np.put(y, places, values)
    return np.moveaxis(y, ends, axes)


# Borders


def pad(x: ArrayLike, width: Any, mode: str = "constant", *, value: float = 0) -> Array:
    """`numpy.pad`."""
    options = {"constant_values": value} if mode == "constant" else {}
    return np.pad(_float64(x), width, cast(Any, mode), **options)
