"""Forms that NumPy and JAX share, written over either one's namespace, `xp`."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np

from lanewise.dtypes import is_whole, limits

from ..operation import Kernel, Operation, Windows
from . import Forms
from .geometry import borders, lowest, mask_geometry, matrix_product, reciprocal_divisor
from .recipes import accumulator

# The elementwise function behind each reduction that has one.
UFUNCS = {"sum": "add", "prod": "multiply", "min": "minimum", "max": "maximum"}
# Along an axis this short, a pass per slice can beat the library's own reduction.
_SHORT_AXIS = 8


def result_option(o: Operation) -> dict[str, Any]:
    """The `dtype=` of a reduction, unless the library would choose the same without it."""
    is_default = o.result.dtype == o.dtype and not is_whole(o.dtype)
    return {} if is_default or o.only_chooses else {"dtype": o.result.dtype}


def form_name(o: Operation, name: str) -> str:
    """Tells apart the forms of a reduction that differ only in their accumulator."""
    return f"{name} in {o.result.dtype}" if result_option(o) else name


def reduction(xp: Any, o: Operation) -> Forms:
    """The library's own function of the same name and, along a short axis, its slices combined."""
    options = result_option(o) | ({"ddof": o["ddof"]} if o.op in ("var", "std") else {})
    own = partial(getattr(xp, o.op), axis=o.axes, keepdims=o["keepdims"], **options)
    forms: Forms = {form_name(o, o.op): own}
    if o.op in UFUNCS and o.blocks and 1 < o.length <= _SHORT_AXIS:
        combine, blocks, (shape, dtype, _) = getattr(xp, UFUNCS[o.op]), o.blocks, o.result
        widens = dtype != o.dtype

        def unrolled(x: Any) -> Any:
            x = x.reshape(blocks)
            first = x[:, 0].astype(dtype) if widens else x[:, 0]
            return reduce(combine, (x[:, i] for i in range(1, blocks[1])), first).reshape(shape)

        forms[form_name(o, "unrolled")] = unrolled
    return forms


def arg_reduction(find: Callable[[Any, str], Any], o: Operation) -> Forms:
    """`find(x, op)` works along the middle one of three axes."""
    if o.blocks is None:
        return {}
    op, blocks, shape = o.op, o.blocks, o.result.shape
    return {op: lambda x: find(x.reshape(blocks), op).reshape(shape)}


def masked_reduction(xp: Any, o: Operation) -> Forms:
    """By the library's `where=`, by a product with the mask, and as a matrix product."""
    axes, keep, dtype, shape = o.axes, o["keepdims"], o.result.dtype, o.result.shape
    mask_shape, repeats = mask_geometry(o)

    def finished(total: Kernel) -> Kernel:
        def mean(x: Any, mask: Any) -> Any:
            count = mask.reshape(mask_shape).sum(axes, np.int32, keepdims=keep) * repeats
            return total(x, mask) / count.astype(dtype)

        return mean if o.op == "mean" else total

    forms: Forms = {
        "where": lambda x, mask: xp.sum(x, axes, dtype, keepdims=keep, where=mask),
        "multiply": lambda x, mask: xp.sum(x * mask, axes, dtype, keepdims=keep),
    }
    if product := matrix_product(o):
        rows, matrices = product
        forms["matmul"] = lambda x, mask: (
            mask.reshape(rows).astype(dtype) @ x.reshape(matrices)
        ).reshape(shape)
    return {name: finished(total) for name, total in forms.items()}


def extreme_at_indices(xp: Any, find: Callable[[Any, str], Any], o: Operation) -> Forms:
    """The indices first, and then the values that they point at."""
    if o.blocks is None:
        return {}
    op, blocks, shape = f"arg{o.op}", o.blocks, o.result.shape

    def kernel(x: Any) -> tuple[Any, Any]:
        indices = find(x := x.reshape(blocks), op)
        return xp.take_along_axis(x, indices[:, None], 1).reshape(shape), indices.reshape(shape)

    return {f"{op}, take": kernel}


def move(o: Operation) -> Kernel:
    """A slice, a transposition or a reshape, as a view where the library has those."""
    if o.op == "slice":
        return itemgetter(o["index"])
    return methodcaller(o.op, o.order if o.op == "transpose" else o.result.shape)


def astype(o: Operation) -> Forms:
    dtype = o.result.dtype
    return {f"to {dtype}": lambda x: x.astype(dtype)}


def quantize(xp: Any, o: Operation) -> Forms:
    assert o.result.coding
    (zero_point, scale), dtype = o.result.coding, o.result.dtype
    low, high = map(np.float32, limits(dtype))
    reciprocal = np.float32(1 / scale)

    def kernel(x: Any) -> Any:
        y = xp.asarray(x * reciprocal)
        y += zero_point
        in_place = {"out": y} if xp is np else {}
        return xp.rint(y.clip(low, high, **in_place), **in_place).astype(dtype)

    return {"quantize": kernel}


def dequantize(o: Operation) -> Forms:
    assert o.coding
    zero_point, scale = o.coding

    def kernel(x: Any) -> Any:
        y = x.astype(np.float32)
        if zero_point:
            y -= zero_point
        y *= scale
        return y

    return {"dequantize": kernel}


def pad(xp: Any, o: Operation) -> Forms:
    options = {"constant_values": o["value"]} if o["mode"] == "constant" else {}
    return {"pad": partial(xp.pad, pad_width=o.widths, mode=o["mode"], **options)}


def pool_type(o: Operation) -> np.dtype[Any]:
    """The type in which a pool combines a window's elements."""
    if o.op == "max_pool" or not is_whole(o.dtype):
        return o.dtype
    return accumulator(o.dtype, math.prod(window.size for window in o.windows))


def pool_from(xp: Any, o: Operation, fold: Kernel) -> Kernel:
    """A pool made from `fold`, which gives each window's maximum or total."""
    if o.op == "max_pool":
        return fold
    if is_whole(o.dtype):
        scale, wide, dtype = reciprocal_divisor(o), pool_type(o), o.result.dtype
        if not o.rounds_average:
            divisor = o.divisor.astype(dtype)
            return lambda x: fold(x.astype(wide)) / divisor
        return lambda x: xp.rint(fold(x.astype(wide)) * scale).astype(dtype)
    scale = reciprocal_divisor(o).astype(o.dtype)
    if o.op == "avg_pool":
        return lambda x: fold(x) * scale
    return lambda x: xp.sqrt(fold(x * x) * scale)


def sliced_pool(xp: Any, o: Operation) -> Forms:
    """A pool that combines shifted slices, one spatial axis at a time."""
    taps = {window.axis: _taps(window) for window in o.windows}
    border = borders(o)
    padded = np.any(border)
    combine, fill = (xp.maximum, o.dtype.type(lowest(o))) if o.op == "max_pool" else (xp.add, 0)

    def bordered(x: Any, value: Any) -> Any:
        return xp.pad(x, border, constant_values=value) if padded else x

    def fold(x: Any) -> Any:
        x = bordered(x, fill)
        for first, *rest in taps.values():
            x = reduce(combine, (x[tap] for tap in rest), x[first])
        return x

    if not o.returns_indices:
        return {"shifted slices": pool_from(xp, o, fold)}

    plane = [n if axis in o.axes else 1 for axis, n in enumerate(o.shape)]
    places = np.pad(np.arange(o.length, dtype=np.int32).reshape(plane), border)

    def fold_with_indices(x: Any) -> tuple[Any, Any]:
        x, indices = bordered(x, fill), places
        for first, *rest in reversed(taps.values()):
            best, winner = x[first], indices[first]
            for tap in rest:
                winner = xp.where(x[tap] > best, indices[tap], winner)
                best = xp.maximum(best, x[tap])
            x, indices = best, winner
        return x, indices

    return {"shifted slices": fold_with_indices}


def _taps(w: Windows) -> list[tuple[slice, ...]]:
    """For each place in the window, the index that takes it from every window at once."""
    extent = (len(w.starts) - 1) * w.stride + 1
    leading = (slice(None),) * w.axis
    return [(*leading, slice(i, i + extent, w.stride)) for i in range(0, w.span, w.dilation)]
