"""Chooses the types that a kernel computes in. opencl/lanes.cl explains the terms."""

import math
from typing import NamedTuple

from lanewise import _native
from lanewise.backends.gpu.axes import QUAD_BYTES, RUN_BYTES
from lanewise.backends.gpu.listing import Listing, kind_of
from lanewise.backends.gpu.terms import reads_in, term_of
from lanewise.backends.gpu.walks import Walk
from lanewise.backends.views import View
from lanewise.dtypes import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT32,
    UINT64,
    DType,
    arithmetic_type,
    is_float,
    is_whole,
    is_wide_integer,
    limits,
)
from lanewise.graph import forms
from lanewise.quantization import Coding

# Behind a float result, larger terms than this are summed as floats, since few would fit an int64.
MAX_EXACT_TERM = 1 << 32


def listings_of(*views: View) -> list[Listing]:
    return [Listing(term) for term in map(term_of, views) if term]


def loaded_bytes(x: View) -> int:
    """The size of the elements that a kernel streams from memory for x."""
    reads = [read for read in reads_in(term_of(x)) if not Walk.of(read).is_broadcast]
    return max([read.view.itemsize for read in reads], default=x.itemsize)


def stored_bytes(y: View) -> int:
    itemsize: int = (term_of(y) or y).dtype.itemsize
    return itemsize


def run_for(x: View, y: View, is_stored: bool) -> int:
    """The elements that are moved at once: a quad of the wider array, or at least four."""
    run = max(QUAD_BYTES // max(loaded_bytes(x), stored_bytes(y) * is_stored), 4)
    for read in reads_in(term_of(x), term_of(y) if is_stored else None):
        is_dense = Walk.of(read).spread(run) in ("dense", "same")
        run = min(run, RUN_BYTES // max(read.view.itemsize, 1 if is_dense else INT32.itemsize))
    return run


class Arithmetic(NamedTuple):
    """A kernel loads `x` into lanes, and stores results in `y`."""

    x: View
    y: View
    lane: DType
    result: DType
    has_wide_totals: bool = False  # In two words, on a device with no 64-bit integers.

    @property
    def real(self) -> DType:
        is_spliced_double = any([each.uses_double for each in listings_of(self.x, self.y)])
        return FLOAT64 if is_spliced_double else arithmetic_type(self.lane, self.result)

    @property
    def rounds(self) -> bool:
        """Whether it makes exact means of integers."""
        return self.y.coding is not None and is_whole(self.result)

    @property
    def is_modest(self) -> bool:
        """Whether x's range is so narrow that its squares and short products fit any float."""
        x = self.x
        return x.dtype == FLOAT16 or (is_whole(x.dtype) and x.itemsize <= 2 and not x.coding)

    @property
    def needs_int64(self) -> bool:
        """Only lanes do. Element-wise work takes such integers as two words."""
        return self.lane in (INT64, UINT64)

    @property
    def codings(self) -> tuple[float, ...]:
        return *(self.x.coding or Coding()), *(self.y.coding or Coding())

    def defines(self) -> dict[str, int | str]:
        defines: dict[str, int | str] = {
            "USES_DOUBLE": self.real == FLOAT64,
            "HAS_WIDE_TOTALS": self.has_wide_totals,
            "RESULT_IS_REAL": is_float(self.result),
        }
        for name, dtype in ("X", self.x.dtype), ("Y", self.y.dtype), ("LANE", self.lane):
            defines |= {f"{name}_KIND": kind_of(dtype), f"{name}_BYTES": dtype.itemsize}
        return defines | {"X_CODED": bool(self.x.coding), "Y_CODED": bool(self.y.coding)}


def only_moves(form: forms.Form, x: View, y: View) -> bool:
    """Whether a form takes elements as bits, and so has no arithmetic."""
    if isinstance(form, forms.Copy):
        return x.dtype == y.dtype and not (x.coding or y.coding)
    return isinstance(form, forms.Pad | forms.Unpool)


def in_reals(x: View, y: View, *others: DType) -> Arithmetic:
    real = arithmetic_type(x.dtype, y.dtype, *others)
    return Arithmetic(x, y, real, real)


def _holding(x: View, y: View) -> Arithmetic:
    """In the narrowest lanes that hold every element of x."""
    if is_whole(x.dtype):
        lane = INT32 if x.itemsize < INT32.itemsize else x.dtype
        return Arithmetic(x, y, lane, lane)
    return in_reals(x, y)


def _totalling(fold: str, x: View, y: View, terms: int, is_bounded: bool) -> Arithmetic:
    """For integers. Unless `is_bounded`, the kernel must also serve any other count of terms."""
    low, high = limits(x.dtype)
    term = (high - low if x.coding else max(high, -low)) ** (2 if fold == "sum_squares" else 1)
    fits_int32 = fold != "product" and is_bounded and terms * term <= limits(INT32)[1]
    lane = INT32 if fits_int32 else INT64
    if is_whole(y.dtype) and not y.coding:
        if not fits_int32:  # Only unsigned lanes are sure to wrap.
            lane = UINT32 if y.itemsize <= UINT32.itemsize else UINT64
        return Arithmetic(x, y, lane, lane)
    if fold == "sum" and x.coding and y.coding and x.coding.scale == y.coding.scale == 1:
        return Arithmetic(x, y, lane, lane)
    if fold != "product" and term <= MAX_EXACT_TERM and terms * term <= limits(INT64)[1]:
        return Arithmetic(x, y, lane, arithmetic_type(y.dtype))
    return in_reals(x, y)


def _unspliced(device: _native.Properties, form: forms.Form, x: View, y: View) -> Arithmetic:
    is_integer = is_whole(x.dtype)
    match form:
        case forms.Window(fold="max") | forms.Reduce(fold="min" | "max"):
            return _holding(x, y)
        case forms.Reduce(fold="arg_min" | "arg_max"):
            return _holding(x, x)  # Indices are stored apart from results.
        case forms.Reduce(fold="deviations"):
            # A float would drop the low digits of a wide integer before the mean is subtracted.
            is_wide = is_wide_integer(x.dtype)
            return in_reals(x, y, FLOAT64 if is_wide and device.has_float64 else FLOAT32)
        case forms.Reduce(fold, axes) if is_integer:
            is_bounded = 0 not in axes  # A new batch size must find its kernel built.
            return _totalling(fold, x, y, math.prod([x.shape[axis] for axis in axes]), is_bounded)
        case forms.Window(fold="sum_squares") if x.itemsize == INT64.itemsize and is_integer:
            return in_reals(x, y, FLOAT64)  # For the range.
        case forms.Window(fold, windows) if is_integer:
            return _totalling(fold, x, y, math.prod([window.size for window in windows]), True)
        case forms.Statistics():
            return in_reals(y, y)  # Its kernel reads any type by its bits.
        case _:
            return in_reals(x, y)


def arithmetic_for(device: _native.Properties, form: forms.Form, x: View, y: View) -> Arithmetic:
    """A kernel has one type of Real, so spliced work in float64 makes all of its floats that."""
    chosen = _unspliced(device, form, x, y)
    if chosen.needs_int64 and not device.has_int64 and x.itemsize < INT64.itemsize:
        lane = _holding(x, y).lane
        result = lane if chosen.rounds else chosen.result
        chosen = Arithmetic(x, y, lane, result, has_wide_totals=True)
    lane, result = (chosen.real if is_float(t) else t for t in (chosen.lane, chosen.result))
    return chosen._replace(lane=lane, result=result)
