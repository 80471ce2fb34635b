"""How far from the reference an answer may be, given the steps and types that led to it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.dtypes import DType, is_bfloat16, is_whole

from .operation import Operation
from .operators import COMPARISONS, ROUNDINGS

# The error allowed per step, as a share of an element's size plus the typical element's size.
TOLERANCE = 2e-5
FLOAT64_TOLERANCE = 1e-12
# Peers promise less than lanewise (plain running sums, float16 arithmetic), and a peer that is
# left out can only flatter us. So theirs may be this many times as far off.
PEER_SLACK = 10
# The most that a step other than a total magnifies an error in its input, on the runner's data.
_GAIN = 4


class Tolerance(NamedTuple):
    """The terms of an element's allowed error, which add up. With none, it must be exact."""

    # Shares of the element's own size, and of the typical element's.
    relative: float
    of_typical: float
    # In the result's own units, which for a quantized result are codes.
    absolute: float


def tolerance_of(operations: Sequence[Operation], *, peer: bool) -> Tolerance:
    arithmetic = storage = subnormal = misrounding = 0.0
    for o in operations:
        if not o.only_chooses and not o.is_conversion and not o.rounds_average:
            misrounding *= o.length if o.is_total else _GAIN
        if o.op in (*COMPARISONS, *ROUNDINGS):
            # These are exact, but the least error in their input can tip them.
            misrounding += bool(arithmetic or misrounding)
        elif _rounds_to_float(o):
            limits = _float_limits(o.result.dtype)
            arithmetic += _arithmetic_error(o)
            storage += float(limits.eps)
            subnormal += float(limits.smallest_subnormal)
        elif _rounds_to_whole(o) and (arithmetic or misrounding or (peer and o.op != "astype")):
            # The least error before a rounding can tip it, and peers have their own rule for ties.
            misrounding += _unit(o)

    # One step rounds each element once, by its own size. A chain carries that error on to others.
    carried, last = (arithmetic + storage, 0.0) if len(operations) > 1 else (arithmetic, storage)
    absolute = subnormal + misrounding / _unit(operations[-1])
    if peer:
        share = carried * PEER_SLACK + last * 2
        return Tolerance(share, share, absolute)
    return Tolerance(carried + last, carried, absolute)


def _rounds_to_float(o: Operation) -> bool:
    """Whether the reference leaves the step's rounding out. It makes a plain cast itself."""
    is_cast = o.op == "astype" and not o.coding
    return not (o.only_chooses or is_cast or is_whole(o.result.dtype))


def _rounds_to_whole(o: Operation) -> bool:
    return o.rounds_average or (o.is_conversion and is_whole(o.result.dtype))


def _unit(o: Operation) -> float:
    """The real value of a difference of one in the result."""
    return o.result.coding.scale if o.result.coding else 1.0


def _float_limits(dtype: DType) -> Any:
    if not is_bfloat16(dtype):
        return np.finfo(dtype)
    import ml_dtypes

    finfo: Any = ml_dtypes.finfo
    return finfo(dtype)


def _arithmetic_error(o: Operation) -> float:
    # The values of a quantized tensor are float32, whatever they are then turned into.
    if o.result.dtype == np.float64 and not o.coding:
        # The reference is no wider than the answer here, and its own running sums drift.
        terms = o.length if o.works_along_axes else 0
        return FLOAT64_TOLERANCE + terms * float(np.finfo(np.float64).epsneg)
    if o.op == "prod":
        # No order of multiplying avoids a rounding per factor; they add up as a random walk.
        return TOLERANCE + 4 * math.sqrt(o.length) * float(np.finfo(np.float32).eps)
    return TOLERANCE
