"""Chooses the type of lane that a job runs in, and what leads to and from it.

The narrowest lanes that give the exact answer are the quickest. cpp/targets/natives.h says which
types each kernel reads by itself; native code converts any other a tile at a time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lanewise._native import MapOp, Target
from lanewise.backends.views import View
from lanewise.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    DType,
    arithmetic_type,
    is_float,
    is_whole,
    is_wide_integer,
    limits,
)
from lanewise.quantization import Coding

OPS = {name.lower(): op for name, op in MapOp.__members__.items()}
# An operation, its lanes and its parameters.
type Stage = tuple[MapOp, DType, tuple[float, ...]]

# How many bytes a 16-bit lane can add up.
MAX_SHORT_SUM = 128
# A total in 32-bit lanes stays below this, which leaves its rounding a bit to spare.
MAX_INT32_TOTAL = 1 << 30
# Below this, float32 holds a total exactly, and a quotient of it cannot be mistaken for a tie.
MAX_FLOAT32_TOTAL = 1 << 23
# Exact sums become a variance one output at a time, which fewer values than this do not repay.
MIN_EXACT_DEVIATIONS = 20


class Lanes(NamedTuple):
    dtype: DType
    reads: Sequence[Stage] = ()  # From the input to the lanes.
    writes: Sequence[Stage] = ()  # From their results to the output.

    def describe(self) -> str:
        return "" if self.dtype == FLOAT32 else f" in {self.dtype} lanes"


def _span(dtype: DType) -> int:
    low, high = limits(dtype)
    return high - low


def quantizing(y: View) -> list[Stage]:
    return [(OPS["quantize"], FLOAT32, (*limits(y.dtype), *y.coding))] if y.coding else []


def of_floats(x: View, y: View, dtype: DType | None = None) -> Lanes:
    dtype = dtype or arithmetic_type(x.dtype, y.dtype)
    return Lanes(dtype, [(OPS["dequantize"], dtype, x.coding)] if x.coding else [], quantizing(y))


def of_channels(y: View, table: View) -> Lanes:
    """For codes that are dequantized by a table."""
    affine: Stage = OPS["affine_clip"], table.dtype, (-math.inf, math.inf)
    return Lanes(table.dtype, [affine], quantizing(y))


def _of_wide_floats(x: View, y: View) -> Lanes:
    """float32 would lose the low digits of wide integers, and may not hold their squares."""
    return of_floats(x, y, FLOAT64 if is_wide_integer(x.dtype) else None)


def ordered(target: Target, dtype: DType, least_size: int = 1) -> Lanes:
    """For comparing. Lanes must have `least_size` if they are to hold positions too."""
    if not is_whole(dtype):
        return Lanes(arithmetic_type(dtype))
    is_signed, size = dtype.kind == "i", max(dtype.itemsize, least_size)
    choices = (INT8, INT16) if is_signed or least_size > 1 else (UINT8, UINT16)
    lane = next(
        each for each in (*choices, INT32, INT64) if each.itemsize >= size and target.lanes(each)
    )
    if is_signed or lane.kind == "u" or lane.itemsize > dtype.itemsize:
        return Lanes(lane)
    # With its top bit flipped, an unsigned integer has the order of a signed one.
    flip: list[Stage] = [(OPS["offset"], lane, (limits(lane)[0],))]
    return Lanes(lane, flip, flip)


def of_formula(target: Target, function: str, dtype: DType) -> Lanes:
    if is_float(dtype):
        return Lanes(dtype)
    if function in ("minimum", "maximum", "less", "less_equal"):
        chosen = ordered(target, dtype, 1 if dtype in (UINT8, BOOL) else INT16.itemsize)
        return chosen._replace(writes=()) if function.startswith("less") else chosen
    signed = (INT8, INT16, INT32, INT64)  # The low bits are the same, whatever the sign.
    return Lanes(next(n for n in signed if n.itemsize >= dtype.itemsize and target.lanes(n)))


def _after_integers(
    fold: str, x: View, y: View, count: int, divisor: float, root: bool
) -> list[Stage]:
    """What becomes of an exact total."""
    is_large = fold == "sum" and count * _span(x.dtype) >= MAX_FLOAT32_TOTAL
    real = FLOAT64 if is_large else arithmetic_type(y.dtype)
    zero_point, scale = x.coding or (0, 1.0)
    stages: list[Stage] = []
    if fold == "sum" and x.coding:
        stages.append((OPS["dequantize"], real, (count * zero_point, scale)))
        if y.coding and scale == y.coding.scale == 1:  # One division, so that ties are exact.
            return [*stages, (OPS["quantize"], real, (*limits(y.dtype), y.coding[0], divisor))]
    if divisor != 1:
        stages.append((OPS["divide"], real, (divisor,)))
    if root:
        stages.append((OPS["sqrt"], real, ()))
    return stages + quantizing(y)


def of_reduction(
    target: Target, fold: str, x: View, y: View, count: int, divisor: float, root: bool, along: bool
) -> Lanes:
    """Float lanes leave the division and the root to the step. Integer lanes include them."""
    if fold in ("min", "max"):
        return ordered(target, x.dtype)
    if fold.startswith("arg"):
        return ordered(target, x.dtype, INT16.itemsize)
    if fold == "product" and is_float(x.dtype) and x.itemsize < FLOAT32.itemsize <= y.itemsize:
        # Only the kernel that reads float32 makes up for rounding, which this result would show.
        lane = arithmetic_type(y.dtype)
        return Lanes(lane, [(OPS["dequantize"], lane, Coding())])
    size, wraps = x.itemsize, is_whole(y.dtype) and not y.coding
    # Only along the dense run do the squares of 16-bit integers go faster than in floats.
    has_squares = size == 1 or (size == 2 and along)
    is_exact = {
        "sum": size < INT64.itemsize,
        "deviations": has_squares and count >= MIN_EXACT_DEVIATIONS,
        "sum_squares": has_squares and not x.coding,
    }
    if not (is_whole(x.dtype) and (wraps or is_exact.get(fold))):
        return _of_wide_floats(x, y)
    if fold == "sum" and size == 1 and not along and target.lanes(INT16):
        lane = INT16
    else:
        lane = INT32 if fold != "product" and size <= (2 if fold == "sum" else 1) else INT64
    return Lanes(lane, (), _after_integers(fold, x, y, count, divisor, root))


def of_window(target: Target, fold: str, x: View, y: View, taps: int, indexed: bool) -> Lanes:
    if fold == "max":
        return ordered(target, x.dtype, INT32.itemsize if indexed else 1)
    if fold != "sum" or not y.coding:
        return _of_wide_floats(x, y)
    if x.itemsize == 1 and taps <= MAX_SHORT_SUM and target.lanes(INT16):
        return Lanes(INT16)
    return Lanes(INT32 if taps * _span(x.dtype) < MAX_INT32_TOTAL else INT64)
