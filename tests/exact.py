"""References for casts, quantizing and rounded averages, in which nothing is approximate."""

import math

import numpy as np
from calls import is_quantized


def limits(dtype):
    return (0, 1) if np.dtype(dtype) == bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def is_whole(dtype):
    return np.dtype(dtype).kind in "biu"


def along(vector, axis, ndim):
    return np.reshape(vector, [-1 if each == axis else 1 for each in range(ndim)])


def zero_points(t):
    return along(np.asarray(t.zero_point, np.int64), t.axis, t.ndim)


def values_of(x):
    """In float64, which holds those of a quantized tensor exactly."""
    if is_quantized(x):
        return (x.codes - zero_points(x)) * along(np.float64(x.scale), x.axis, x.ndim)
    return x.astype(np.float64)


def codes_for(x, scale, zero_point=0, dtype="uint8", axis=None):
    """ONNX's QuantizeLinear."""
    x = np.asarray(x)
    with np.errstate(all="ignore"):
        steps = np.rint(x.astype(np.float32) / along(np.float32(scale), axis, x.ndim))
    steps = np.where(np.isnan(steps), 0, steps).astype(np.float64)
    return np.clip(steps + along(zero_point, axis, x.ndim), *limits(dtype)).astype(dtype)


def converted(x, dtype):
    """NumPy's cast, with saturation where that is undefined."""
    if is_whole(x.dtype) or np.dtype(dtype).kind not in "iu":
        with np.errstate(all="ignore"):
            return x.astype(dtype)
    low, high = limits(dtype)
    reals = x.astype(np.float64).ravel().tolist()
    whole = [0 if math.isnan(real) else int(min(max(real, low), high)) for real in reals]
    return np.array(whole, dtype).reshape(x.shape)


def rounded_quotient(totals, counts):
    """To the nearest integer, and ties to even."""
    quotient, remainder = np.divmod(totals, counts)
    return quotient + (2 * remainder + quotient % 2 > counts)


def spatial_axes(ndim, layout=None):
    layout = layout or {1: "W", 2: "HW", 4: "NCHW", 5: "NCDHW"}[ndim]
    return [axis for axis, letter in enumerate(layout.upper()) if letter in "DHW"]


def window_totals(
    x, size, stride=None, padding=0, *, ceil_mode=False, exclude_padding=False, layout=None
):
    """The integer totals of an average pool, and their divisors."""
    axes = spatial_axes(x.ndim, layout)
    size = tuple(x.shape[axis] for axis in axes) if size == "global" else size
    each_axis = [v if isinstance(v, tuple) else [v] * len(axes) for v in (size, stride, padding)]
    totals, counts = x.astype(np.int64), 1
    for axis, k, step, pads in zip(axes, *each_axis, strict=True):
        n, step = x.shape[axis], step or k
        if pads == "same":
            both = max((n - 1) // step * step + k - n, 0)
            pads = both // 2, both - both // 2
        before, after = np.broadcast_to(pads, 2)
        starts = np.arange(-before, min(n + after - k + (step if ceil_mode else 1), n), step)
        first, end = np.maximum(starts, 0), np.minimum(starts + k, n)
        running = np.insert(totals.cumsum(axis), 0, 0, axis)
        totals = running.take(end, axis) - running.take(first, axis)
        count = end - first if exclude_padding else np.minimum(k, n + after - starts)
        counts = counts * along(count, axis, x.ndim)
    return totals, counts
