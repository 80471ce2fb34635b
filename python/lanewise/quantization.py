"""What the integer codes of a quantized tensor stand for."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import Array, Shape, one_axis, to_array
from lanewise.dtypes import CODES, FLOAT32, INT32, DType, is_float, limits, native

# A call is remembered by the bytes of its scales. With more channels than this, comparing them
# would take as long as scheduling the call again.
MAX_REMEMBERED_CHANNELS = 16384


class Coding(NamedTuple):
    """One zero point and scale for all elements: a code stands for (code - zero_point) * scale."""

    zero_point: int = 0
    scale: float = 1.0

    def encode(self, value: float, dtype: DType) -> int:
        """The code for a value, as `quantize` finds it."""
        with np.errstate(over="ignore"):
            steps = np.nan_to_num(np.rint(np.float32(value) / np.float32(self.scale)))
        low, high = limits(dtype)
        return min(max(int(steps) + self.zero_point, low), high)


class Quantization:
    """Immutable. With an `axis`, the scale and the zero point are vectors along it."""

    def __init__(self, scale: Any, zero_point: Any, axis: int | None = None) -> None:
        self.scale, self.zero_point, self.axis = scale, zero_point, axis
        if axis is not None:
            scale.flags.writeable = zero_point.flags.writeable = False

    @cached_property
    def _identity(self) -> tuple[Any, ...]:
        if self.axis is None:
            return float(self.scale), self.zero_point
        return self.scale.tobytes(), self.zero_point.tobytes(), self.axis

    @cached_property
    def signature(self) -> tuple[Any, ...] | None:
        """Stands for it in the cache of calls, which reads this by name."""
        return self._identity if np.size(self.scale) <= MAX_REMEMBERED_CHANNELS else None

    @property
    def coding(self) -> Coding:
        assert self.axis is None
        return Coding(self.zero_point, float(self.scale))

    @cached_property
    def shared_zero_point(self) -> int | None:
        """The zero point, if every channel has the same."""
        points = np.ravel(self.zero_point)
        return int(points[0]) if points.size and (points == points[0]).all() else None

    @cached_property
    def table(self) -> Array:
        """The rows of an Affine that dequantizes."""
        return np.array([self.zero_point, self.scale, np.zeros_like(self.scale)], FLOAT32)

    def along(self, axis: int) -> Quantization:
        return self if axis == self.axis else Quantization(self.scale, self.zero_point, axis)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Quantization) and self._identity == other._identity
        )

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantization, (self.scale, self.zero_point, self.axis)

    def __str__(self) -> str:
        scale, zero_point = (
            np.array2string(np.asarray(each), threshold=6, edgeitems=2, separator=", ")
            for each in (self.scale, self.zero_point)
        )
        axis = "" if self.axis is None else f", axis={self.axis}"
        return f"scale={scale}, zero_point={zero_point}{axis}"


def describe_type(dtype: DType, quantization: Quantization | None) -> str:
    return f"{dtype} ({quantization})" if quantization else str(dtype)


def _scales(value: Any) -> Array:
    given = to_array("scale", value)
    if not (is_float(given.dtype) or given.dtype.kind in "iuf"):
        raise TypeError(f"scale must be a real number or a vector of them, not {value!r}")
    with np.errstate(over="ignore"):
        scales = given.astype(FLOAT32)
    if not (is_good := (scales > 0) & (scales < np.inf)).all():
        raise ValueError(f"scale must be above 0 and finite in float32, not {given[~is_good][0]}")
    return scales


def _zero_points(value: Any, dtype: DType) -> Array:
    points, (low, high) = to_array("zero_point", value), limits(dtype)
    if points.dtype.kind not in "iu" and type(value) is not int and points.size:
        raise TypeError(f"zero_point must be an integer or a vector of them, not {value!r}")
    if (is_bad := (points < low) | (points > high)).any():
        raise ValueError(
            f"zero_point must be from {low} to {high} for {dtype.name}, not {points[is_bad][0]}"
        )
    return points.astype(INT32)


def quantization_of(
    shape: Shape, dtype: DType, scale: Any, zero_point: Any, axis: Any
) -> Quantization:
    """Checks what the user gave for codes of this shape and type, and copies it."""
    if native(dtype) not in CODES:
        raise TypeError(f"codes must be uint8, int8, uint16 or int16, not {dtype}")
    scales, points = _scales(scale), _zero_points(zero_point, dtype)
    axis = None if axis is None else one_axis(axis, len(shape))
    if axis is None or scales.ndim == points.ndim == 0:
        if scales.size != 1 or points.size != 1:
            name = "scale" if scales.size != 1 else "zero_point"
            raise ValueError(f"{name} is not a single value; give the `axis` that it runs along")
        return Quantization(np.float32(scales.item()), points.item())
    channels = shape[axis]
    for name, vector in ("scale", scales), ("zero_point", points):
        if vector.shape not in ((), (1,), (channels,)):
            raise ValueError(
                f"{name} has shape {vector.shape}, and must be a single value or ({channels},): "
                f"one for each channel along axis {axis}"
            )
    return Quantization(np.full(channels, scales), np.full(channels, points), axis)
