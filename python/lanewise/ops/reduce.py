"""Reductions over any axes.

`axis` is None for all axes, an integer or a tuple, as in NumPy. A full reduction gives a scalar.
"""

import builtins
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from numpy.typing import DTypeLike

from lanewise.arguments import Shape, flag, non_negative, some_axes
from lanewise.dispatch import Operation, call
from lanewise.dtypes import (
    BOOL,
    FLOAT32,
    INT64,
    DType,
    arithmetic_type,
    is_float,
    is_whole,
    mean_type,
    native,
    result_type,
    total_type,
)
from lanewise.graph.activation import Activation
from lanewise.graph.forms import Activate, Fold, Reduce
from lanewise.graph.node import Node, Placeholder, Value, codes_of, quantization_in, require_real
from lanewise.graph.views import with_rank
from lanewise.ops import averages, channels
from lanewise.ops.pointwise import converted, pointwise, values_of

type Axes = int | Sequence[int] | None


# Within this factor of one, a scale's square can join a float32 divisor.
ORDINARY_SCALE = 2.0**30

_EXTREMES = ("min", "max", "arg_min", "arg_max")


def _result_type(fold: Fold, x: Value, asked: Any, average: bool) -> DType | None:
    """None if the result is stored as x is."""
    if fold in _EXTREMES:
        return INT64 if fold.startswith("arg") else None
    if asked is None and quantization_in(x):
        return None if average and fold == "sum" else FLOAT32
    if asked is None:
        return mean_type(x.dtype) if average else total_type(x.dtype)
    dtype = result_type("dtype", asked)
    stays_whole = is_whole(x.dtype) and not average and not quantization_in(x)
    if not (is_float(dtype) or (stays_whole and dtype != BOOL)):
        kinds = "an integer or a float" if stays_whole else "a float"
        raise TypeError(f"dtype must be {kinds} type, not {dtype}; astype the result instead")
    return dtype


def _node(form: Reduce, x: Any, dtype: DType | None) -> Node:
    fold, axes, keepdims, *_ = form
    kept = [axis for axis in range(x.ndim) if keepdims or axis not in axes]
    shape: Shape = tuple([1 if axis in axes else x.shape[axis] for axis in kept])
    quantization, axis = quantization_in(x), None
    if quantization and dtype and fold == "deviations" and x.axis not in axes:
        return _spread_of_codes(form, x, (shape, dtype), kept)
    if quantization and channels.keeps_channels(x, axes) and fold in ("sum", *_EXTREMES):
        quantization = quantization.along(axis := kept.index(x.axis or 0))
        if dtype and fold == "sum":
            totals = Node(form, (channels.centred(x), None), (shape, arithmetic_type(dtype)))
            return channels.rescaled(totals, quantization, dtype)
    elif channels.has_channels(x):
        return _of_values(form, x, shape, dtype or FLOAT32)
    if fold in _EXTREMES:
        node = Node(form, (codes_of(x), None), (shape, dtype or native(x.dtype)))
        return node if dtype else node.standing_for(quantization)
    if dtype is None:
        return averages.rounded(form, x, shape, int(form.divisor), axis)
    return Node(form, (x, None), (shape, dtype))


def _spread_of_codes(
    form: Reduce, x: Placeholder, result: tuple[Shape, DType], kept: list[int]
) -> Node:
    """The scale comes last, since rounding each value would blur deviations from a large mean."""
    assert x.quantization is not None
    (shape, dtype), powers = result, 1 if form.root else 2
    if x.axis is None and 1 / ORDINARY_SCALE < x.scale < ORDINARY_SCALE:
        return Node(
            form._replace(divisor=form.divisor / float(x.scale) ** 2), (x.codes, None), result
        )
    node = Node(form, (x.codes, None), (shape, wide := arithmetic_type(dtype)))
    for each in [wide, dtype][-powers:]:
        if x.axis is None:
            scaling = Activate(Activation("linear", scale=x.scale))
            node = Node(scaling, (node.result(),), (shape, each))
        else:
            node = channels.rescaled(node, x.quantization.along(kept.index(x.axis)), each)
    return node


def _of_values(form: Reduce, x: Placeholder, shape: Shape, dtype: DType) -> Node:
    """Codes of different scales cannot meet, so only the other axes are folded as integers."""
    others = tuple([axis for axis in form.axes if axis != x.axis])
    if others and form.fold in ("sum", "min", "max"):
        totals = arithmetic_type(dtype) if form.fold == "sum" else None
        x = _node(Reduce(form.fold, others, True), x, totals).result()
    if x.axis is None:
        return Node(form, (x, None), (shape, dtype))
    return channels.reducing(form, x, shape, dtype)


def _build(
    fold: Fold,
    x: Value,
    axis: Axes,
    keepdims: bool,
    dtype: DTypeLike | None = None,
    ddof: float = 0,
    *,
    average: bool = False,
    root: bool = False,
) -> Node:
    require_real("x", x)
    axes, keepdims = some_axes(axis, x.ndim), flag("keepdims", keepdims)
    count = math.prod([x.shape[each] for each in axes])
    if count == 0 and fold in _EXTREMES:
        where = "" if axis is None else f" along axis {axis}"
        raise ValueError(f"x of shape {x.shape} is empty{where}, so it has no extreme")
    result = _result_type(fold, x, dtype, average)
    divisor = builtins.max(count - non_negative("ddof", ddof), 0.0) if average else 1.0
    return _node(Reduce(fold, axes, keepdims, divisor, root), x, result)


def _masked(
    x: Value, where: Value, axis: Axes, keepdims: bool, dtype: DTypeLike | None, *, average: bool
) -> Node:
    x = values_of("x", x)
    require_real("where", where, may_be_quantized=False)
    if not is_whole(where.dtype):
        raise TypeError(f"where must hold bools or integers, not {where.dtype}; compare it with 0")
    extents = zip(reversed(where.shape), reversed(x.shape), strict=False)
    if where.ndim > x.ndim or any([n not in (1, extent) for n, extent in extents]):
        raise ValueError(
            f"where has shape {where.shape}, which does not broadcast to x's {x.shape}; "
            "where[..., None] gives it a last axis"
        )
    mask = with_rank(converted(where, BOOL), x.ndim)
    chosen = pointwise("where", (mask, x, 0), native(x.dtype)).result()
    if not average:
        return _build("sum", chosen, axis, keepdims, dtype)
    axes, keepdims = some_axes(axis, x.ndim), flag("keepdims", keepdims)
    result = _result_type("sum", x, dtype, average)
    assert result is not None
    # The mask is counted in its own shape, and the total is divided by how often that repeats.
    repeats = math.prod([x.shape[each] for each in axes if mask.shape[each] == 1])
    total = _node(Reduce("sum", axes, keepdims, repeats), chosen, arithmetic_type(x.dtype, result))
    count = _node(Reduce("sum", axes, keepdims), mask, total.results[0][1])
    return pointwise("divide", (total.result(), count.result()), total.results[0][1], result)


_MASKED_SUM = Operation("sum", partial(_masked, average=False))
_MASKED_MEAN = Operation("mean", partial(_masked, average=True))
_SUM = Operation("sum", partial(_build, "sum"))
_MEAN = Operation("mean", partial(_build, "sum", average=True))
_PROD = Operation("prod", partial(_build, "product"))
_SUM_SQUARES = Operation("sum_squares", partial(_build, "sum_squares"))
_MIN = Operation("min", partial(_build, "min"))
_MAX = Operation("max", partial(_build, "max"))
_ARGMIN = Operation("argmin", partial(_build, "arg_min"))
_ARGMAX = Operation("argmax", partial(_build, "arg_max"))
_VAR = Operation("var", partial(_build, "deviations", average=True))
_STD = Operation("std", partial(_build, "deviations", average=True, root=True))


def sum(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    where: Any = None,
    out: Any = None,
) -> Any:
    """The sum, within 1e-5 of the sum of magnitudes at any length, of what `where` chooses."""
    if where is not None:
        return call(_MASKED_SUM, out, (x, where), (axis, keepdims, dtype))
    return call(_SUM, out, (x,), (axis, keepdims, dtype))


def mean(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    where: Any = None,
    out: Any = None,
) -> Any:
    """The mean of what `where` chooses, or NaN if that is nothing."""
    if where is not None:
        return call(_MASKED_MEAN, out, (x, where), (axis, keepdims, dtype))
    return call(_MEAN, out, (x,), (axis, keepdims, dtype))


def prod(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """The product. It never overflows or underflows on the way to a result that fits."""
    return call(_PROD, out, (x,), (axis, keepdims, dtype))


def sum_squares(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """The sum of squares, with no array of squares in between."""
    return call(_SUM_SQUARES, out, (x,), (axis, keepdims, dtype))


def min(x: Any, axis: Axes = None, *, keepdims: bool = False, out: Any = None) -> Any:
    """The least value. NaN wins."""
    return call(_MIN, out, (x,), (axis, keepdims))


def max(x: Any, axis: Axes = None, *, keepdims: bool = False, out: Any = None) -> Any:
    """The greatest value. NaN wins."""
    return call(_MAX, out, (x,), (axis, keepdims))


def argmin(x: Any, axis: Axes = None, *, keepdims: bool = False, out: Any = None) -> Any:
    """The index of the first NaN, or else of the first least value, in C order over the axes."""
    return call(_ARGMIN, out, (x,), (axis, keepdims))


def argmax(x: Any, axis: Axes = None, *, keepdims: bool = False, out: Any = None) -> Any:
    """The index of the first NaN, or else of the first greatest value, in C order over the axes."""
    return call(_ARGMAX, out, (x,), (axis, keepdims))


def var(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """The sum of squared deviations over `count - ddof`, accurate however large the mean is."""
    return call(_VAR, out, (x,), (axis, keepdims, dtype, ddof))


def std(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
    out: Any = None,
) -> Any:
    """The root of `var`, taken before the result is rounded to its type."""
    return call(_STD, out, (x,), (axis, keepdims, dtype, ddof))
