"""Checks of the plain values that users pass. Each error names the argument and the mend."""

import math
import operator
import sys
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from lanewise.dtypes import bfloat16

type Array = np.ndarray[Any, np.dtype[Any]]
type Shape = tuple[int, ...]

_BOOLS = (bool, np.bool_)
_REALS = (float, int, np.floating, np.integer)
_SEQUENCES = (tuple, list, range)


def integer(name: str, value: Any, least: int | None = None) -> int:
    try:
        result = None if isinstance(value, _BOOLS) else operator.index(value)
    except TypeError:
        result = None
    if result is None:
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if least is not None and result < least:
        raise ValueError(f"{name} must be at least {least}, not {result}")
    return result


def unwrapped(value: Any) -> Any:
    """Python's value for a NumPy scalar, except a time, which would become a count of its units."""
    is_scalar = isinstance(value, np.ndarray | np.generic) and value.ndim == 0
    return value.item() if is_scalar and value.dtype.kind not in "mM" else value


def number(name: str, value: Any) -> float:
    """Any real number, NaN and the infinities included."""
    value = unwrapped(value)
    if not isinstance(value, _REALS) or isinstance(value, np.timedelta64):  # That is an np.integer.
        raise TypeError(f"{name} must be a real number, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for a float") from None


def non_negative(name: str, value: Any) -> float:
    result = number(name, value)
    if not 0 <= result < math.inf:
        raise ValueError(f"{name} must be finite and at least 0, not {value!r}")
    return result


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (int, np.bool_, np.integer)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} must be one of {', '.join(options)}; not {value!r}")
    return value


def is_sequence(value: Any) -> bool:
    return isinstance(value, _SEQUENCES) or (isinstance(value, np.ndarray) and value.ndim > 0)


def one_axis(axis: Any, ndim: int) -> int:
    index = integer("axis", axis)
    if not -ndim <= index < ndim:
        raise AxisError(index, ndim)
    return index % ndim


def some_axes(axis: Any, ndim: int) -> Shape:
    """NumPy's `axis` argument, as rising axis numbers."""
    if axis is None:
        return tuple(range(ndim))
    if not is_sequence(axis):
        return (one_axis(axis, ndim),)
    axes = sorted([one_axis(each, ndim) for each in axis])
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis!r} names an axis twice; give each once")
    return tuple(axes)


def named(name: str, error: Exception) -> Exception:
    """The error, with the operator's name in front."""
    if isinstance(error, AxisError) and error.axis is not None and error.ndim is not None:
        return AxisError(error.axis, error.ndim, name)
    error.args = (f"{name}: {error}",)
    return error


def require_unmasked(name: str, array: Any) -> None:
    # By name, because importing numpy.ma takes longer than importing all of lanewise.
    if type(array) is not np.ndarray and any(
        base.__name__ == "MaskedArray" for base in type(array).__mro__
    ):
        raise TypeError(
            f"{name} is a masked array, and its mask would be dropped; pass .filled(value) or .data"
        )


def to_array(name: str, value: Any) -> Array:
    require_unmasked(f"{name}: an input", value)
    try:
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16:
            # PyTorch will not hand this type to NumPy, but its bits are another matter.
            return np.asarray(value.detach().view(torch.int16)).view(bfloat16())
        return np.asarray(value)
    except (TypeError, ValueError) as error:
        error.args = (f"{name}: an input is not an array: {error}",)
        raise
