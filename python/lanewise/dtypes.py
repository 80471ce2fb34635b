"""The element types, and the rules that say which one a result has."""

from functools import lru_cache
from typing import Any

import numpy as np

type DType = np.dtype[Any]

BOOL = np.dtype("bool")
INT8, INT16, INT32, INT64 = (np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
FLOAT16, FLOAT32, FLOAT64 = (np.dtype(f"float{bits}") for bits in (16, 32, 64))

INDICES = (INT64, INT32)
CODES = (UINT8, INT8, UINT16, INT16)

_SUPPORTED = "bool, an integer type, float16, bfloat16, float32 or float64"
_REFUSED = {
    "c": "complex numbers",
    "f": "long doubles",
    "O": "Python objects",
    **dict.fromkeys("SUT", "strings"),
    **dict.fromkeys("mM", "times"),
}


def bfloat16() -> DType:
    """Only for a user who has asked for it, since NumPy has no such type of its own."""
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError('bfloat16 needs ml_dtypes: pip install "lanewise[bfloat16]"') from None
    dtype: DType = np.dtype(ml_dtypes.bfloat16)
    return dtype


def is_bfloat16(dtype: DType) -> bool:
    return dtype.type.__name__ == "bfloat16"


def is_float(dtype: DType) -> bool:
    return dtype.char in "efd" or is_bfloat16(dtype)


def is_whole(dtype: DType) -> bool:
    """Integers and bool."""
    return dtype.kind in "biu"


def is_wide_integer(dtype: DType) -> bool:
    """Integers with more digits than float32 holds."""
    return is_whole(dtype) and dtype.itemsize >= FLOAT32.itemsize


def native(dtype: DType) -> DType:
    """In this machine's byte order, which every result has."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


@lru_cache
def limits(dtype: DType) -> tuple[int, int]:
    """The least and the greatest value of a whole type."""
    return (0, 1) if dtype == BOOL else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def promoted(a: DType, b: DType) -> DType:
    """NumPy's type for the two together. bfloat16 ranks with float16; both give float32."""
    if not (is_bfloat16(a) or is_bfloat16(b)):
        return np.promote_types(a, b)
    short, other = (a, b) if is_bfloat16(a) else (b, a)
    if is_bfloat16(other) or other.itemsize == 1:
        return short
    return np.promote_types(FLOAT32, other)


def total_type(dtype: DType) -> DType:
    """NumPy's, for a sum or a product."""
    return {"b": INT64, "i": INT64, "u": UINT64}.get(dtype.kind, native(dtype))


def mean_type(dtype: DType) -> DType:
    """NumPy's, for a mean or a variance."""
    return FLOAT64 if is_whole(dtype) else native(dtype)


def real_type(dtype: DType) -> DType:
    """For a result that has fractions, and no counterpart in NumPy."""
    return FLOAT32 if is_whole(dtype) else native(dtype)


def arithmetic_type(*dtypes: DType) -> DType:
    """The float type in which values of these types are computed."""
    return FLOAT64 if any([dtype.char == "d" for dtype in dtypes]) else FLOAT32


def require_supported(name: str, dtype: DType) -> None:
    if not (is_whole(dtype) or is_float(dtype)):
        holds = f", which holds {_REFUSED[dtype.kind]}," if dtype.kind in _REFUSED else ""
        raise TypeError(f"{name} has dtype {dtype}{holds} and must be {_SUPPORTED}")


def parse(name: str, value: Any) -> DType:
    """Any type that NumPy knows, or "bfloat16"."""
    if isinstance(value, str) and value == "bfloat16":
        return bfloat16()
    try:
        if value is not None:  # NumPy would take it for float64.
            dtype: DType = np.dtype(value)
            return dtype
    except TypeError, ValueError, SyntaxError:
        pass
    raise TypeError(f"{name} must name a type, such as 'float32', not {value!r}")


def result_type(name: str, value: Any, allowed: tuple[DType, ...] = ()) -> DType:
    """A type that the user asks for. Without `allowed`, any supported one will do."""
    dtype = parse(name, value)
    if allowed and dtype not in allowed:
        *others, last = [each.name for each in allowed]
        raise TypeError(f"{name} must be {', '.join(others)} or {last}, not {dtype}")
    if not (is_whole(dtype) or is_float(dtype)):
        raise TypeError(f"{name} must be {_SUPPORTED}, not {dtype}")
    if not dtype.isnative:
        raise TypeError(f"{name} must have this machine's byte order: {dtype.name}, not {dtype}")
    return dtype
