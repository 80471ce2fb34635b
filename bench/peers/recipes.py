"""An operation on any type, spelled in simpler operations that a peer may have forms for.

Every peer gets the same routes: through a wider type, on the codes, through a narrow exact total,
or by looking the answer up.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lanewise.dtypes import FLOAT32, FLOAT64, INT16, INT32, INT64, DType, is_whole, limits
from lanewise.quantization import Coding

from .. import typed_reference
from ..operation import Operation, Value
from ..operators import ARG_REDUCTIONS, COMPARISONS, MOVES
from .geometry import borders

type Recipe = list[Operation]

# Indexes `arguments["table"]` with its input, counting negative integers from the end.
LOOK_UP = "look_up"
# Plain integers, seen as codes.
_UNIT = Coding(zero_point=0, scale=1.0)
_LARGEST_TABLE_BITS = 16


def recipes(o: Operation) -> Iterator[Recipe]:
    """Each way to spell an operation, starting with itself."""
    if o.op in MOVES:
        yield [o.between(o.input._replace(coding=None), o.result._replace(coding=None))]
        return
    yield [o]
    if o.op == "divide" and "other" in o.arguments and not is_whole(o.dtype):
        yield [replace(o, op="multiply", arguments={"other": _reciprocal(o["other"])})]
    if o.coding:
        if on_codes := _on_codes(o):
            yield [on_codes]
            yield from _plain_recipes(on_codes)
        elif o.op == "avg_pool" and o.rounds_average and not o["ceil_mode"]:
            border, pool = _bordered_pool(o)
            yield from ([border, *recipe] for recipe in recipes(pool))
        yield from _general_recipes(o)
        return
    yield from _plain_recipes(o)
    if o.op in ("max_pool", "avg_pool") and o.dtype.kind in "iu" and o.dtype.itemsize == 1:
        yield [o.between(o.input._replace(coding=_UNIT), o.result._replace(coding=_UNIT))]


def accumulator(dtype: DType, terms: int, power: int = 1) -> DType:
    """The narrowest integer type in which a total of that many powers cannot overflow."""
    bound = _total_bound(dtype, terms, power)
    return next((each for each in (INT16, INT32) if bound <= limits(each)[1]), INT64)


def _reciprocal(divisor: Any) -> Any:
    with np.errstate(divide="ignore"):
        if isinstance(divisor, np.ndarray):
            return np.reciprocal(divisor)
        return float(np.reciprocal(float(divisor)))


def _plain_recipes(o: Operation) -> Iterator[Recipe]:
    if o.is_total and is_whole(o.result.dtype):
        yield from _exact_totals(o)
    elif o.op == "activate" and is_whole(o.result.dtype):
        yield [_whole_clip(o)]
        yield from _general_recipes(o)
    else:
        yield from _general_recipes(o)


def _general_recipes(o: Operation) -> Iterator[Recipe]:
    if o.op in ("sum", "mean") and is_whole(o.dtype) and not o.operands:
        yield from _through_totals(o)
    is_elementwise = o.op == "activate" or o.is_conversion
    if is_elementwise and is_whole(o.dtype) and 8 * o.dtype.itemsize <= _LARGEST_TABLE_BITS:
        yield [_look_up(o)]
    if o.is_conversion and not o.coding:
        return
    is_wide = FLOAT64 in (o.dtype, o.result.dtype) or (
        is_whole(o.dtype) and o.dtype.itemsize > 2 and is_whole(o.result.dtype)
    )
    if len(recipe := _in_type(o, FLOAT64 if is_wide and not o.coding else FLOAT32)) > 1:
        yield recipe


def _in_type(o: Operation, dtype: DType) -> Recipe:
    """Convert the input, do the operation in that type, and convert the result."""
    wide = Value(o.shape, dtype)
    if o.is_conversion:
        return _conversion(o.input, wide) + _conversion(wide, o.result)
    result = o.result if o.op in (*ARG_REDUCTIONS, *COMPARISONS) else Value(o.result.shape, dtype)
    target = o.result
    if o.rounds_average and not target.coding:
        target = target._replace(coding=_UNIT)  # A cast would truncate, where quantize rounds.
    return [*_conversion(o.input, wide), o.between(wide, result), *_conversion(result, target)]


def _conversion(source: Value, target: Value) -> Recipe:
    if source == target:
        return []
    op = "dequantize" if source.coding else "quantize" if target.coding else "astype"
    return [Operation(op, {}, source, target)]


def _on_codes(o: Operation) -> Operation | None:
    """The operation on plain integers that gives the same codes or indices, if there is one."""
    assert o.coding
    if o.op not in ARG_REDUCTIONS and o.result.coding != o.coding:
        return None
    plain = o.between(o.input._replace(coding=None), o.result._replace(coding=None))
    if o.op == "pad":
        code = typed_reference.quantize(o["value"], o.coding.scale, o.coding.zero_point, o.dtype)
        return replace(plain, arguments={**o.arguments, "value": int(code)})
    if o.is_clamp:
        return replace(plain, arguments=_whole_clip(o).arguments)
    if o.op == "avg_pool":
        counts_padding = not o["exclude_padding"] and any(w.before or w.after for w in o.windows)
        return None if counts_padding and o.coding.zero_point else plain
    return plain if o.only_chooses else None


def _bordered_pool(o: Operation) -> tuple[Operation, Operation]:
    """An average that counts its padding, as a border of zero points and a pool of the codes."""
    assert o.coding
    width = borders(o)
    padded = Value(tuple(n + sum(sides) for n, sides in zip(o.shape, width, strict=True)), o.dtype)
    border = {"width": width, "value": o.coding.zero_point}
    return (
        Operation("pad", border, Value(o.shape, o.dtype), padded),
        Operation(o.op, {**o.arguments, "padding": 0}, padded, o.result._replace(coding=None)),
    )


def _whole_clip(o: Operation) -> Operation:
    """A clamp with integer bounds, which do not promote the result to a float type."""
    low, high = typed_reference.evaluate(o, np.array(limits(o.dtype), o.dtype)).tolist()
    return replace(o, arguments={"activation": ("clip", {"min": low, "max": high})})


def _total_bound(dtype: DType, terms: int, power: int) -> int:
    bound: int = terms * max(map(abs, limits(dtype))) ** power
    return bound


def _exact_totals(o: Operation) -> Iterator[Recipe]:
    """A total of integers, left in any type that is sure to hold it."""
    power = 2 if o.op == "sum_squares" else 1
    bound = _total_bound(o.dtype, o.length, power)
    if o.op == "prod" or bound > limits(o.result.dtype)[1]:
        yield _in_type(o, o.result.dtype)
        return

    narrow = accumulator(o.dtype, o.length, power)
    yield [o.between(o.input, Value(o.result.shape, narrow))]
    floats = [each for each in (FLOAT32, FLOAT64) if bound <= 2 ** (np.finfo(each).nmant + 1)]
    for dtype in (np.promote_types(narrow, INT32), *floats[:1]):
        yield _in_type(o.between(o.input, Value(o.result.shape, dtype)), dtype)


def _through_totals(o: Operation) -> Iterator[Recipe]:
    """A sum or a mean as a linear function of the integers' total."""
    zero_point, scale = o.coding or _UNIT
    scale /= o.length if o.op == "mean" else 1
    line: dict[str, Any] = {"scale": scale, "offset": -zero_point * o.length * scale}
    real = Value(o.result.shape, FLOAT64 if o.result.dtype == FLOAT64 else FLOAT32)
    scaling = Operation("activate", {"activation": ("linear", line)}, real, real)

    arguments = {"axis": o.axes, "keepdims": o["keepdims"]}
    total = Operation("sum", arguments, Value(o.shape, o.dtype), Value(o.result.shape, INT64))
    for recipe in _exact_totals(total):
        yield [
            *recipe,
            *_conversion(recipe[-1].result, real),
            scaling,
            *_conversion(real, o.result),
        ]


def _look_up(o: Operation) -> Operation:
    patterns = np.arange(256**o.dtype.itemsize).astype(o.dtype)
    table = typed_reference.evaluate(o, patterns).astype(o.result.dtype)
    return Operation(LOOK_UP, {"table": table}, Value(o.shape, o.dtype), o.result)
