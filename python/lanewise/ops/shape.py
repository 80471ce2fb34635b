"""Slicing, reshaping and transposing. In a plan they move nothing until they must."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lanewise.arguments import integer, is_sequence, one_axis
from lanewise.backends.views import View, viewed
from lanewise.dispatch import Operation, call
from lanewise.graph.forms import Slice
from lanewise.graph.methods import OPERATORS
from lanewise.graph.node import MAX_RANK, Node, Placeholder, Value, quantization_in, require_real
from lanewise.graph.views import permuted, reshaped, sliced
from lanewise.quantization import Quantization
from lanewise.tensor import Tensor, detached

# An index in a form that the cache of calls can read: a slice is a tuple, and an ellipsis is text.
type _Item = int | tuple[int | None, int | None, int | None] | str | None
_ELLIPSIS = "..."


def _with_scales(node: Node, x: Value, form: Slice) -> Node:
    """The scales of channels are sliced with them."""
    given = quantization_in(x)
    if given is None or given.axis is None:
        return node.standing_for(given)
    start = form.starts[given.axis]
    if given.axis not in form.axes:
        return node.standing_for(Quantization(given.scale[start], int(given.zero_point[start])))
    axis = form.axes.index(given.axis)
    picked = start + form.steps[axis] * np.arange(node.results[0][0][axis])
    return node.standing_for(Quantization(given.scale[picked], given.zero_point[picked], axis))


def _require_rank(ndim: int) -> None:
    if ndim > MAX_RANK:
        raise ValueError(f"the result would have {ndim} axes, and an array has at most {MAX_RANK}")


def _slice(x: Value, index: tuple[_Item, ...]) -> Node:
    require_real("x", x)
    named = len([item for item in index if item not in (None, _ELLIPSIS)])
    if named > x.ndim:
        raise IndexError(f"x has {x.ndim} axes, and the index is for {named}")
    if index.count(_ELLIPSIS) > 1:
        raise IndexError("an index can have only one ellipsis")
    at = index.index(_ELLIPSIS) if _ELLIPSIS in index else len(index)
    starts: list[int] = []
    kept: list[tuple[int | None, int, int]] = []  # The axis of x, its step, and the extent.
    for item in (*index[:at], *[(None, None, None)] * (x.ndim - named), *index[at + 1 :]):
        axis = len(starts)
        if isinstance(item, tuple):
            cells = range(x.shape[axis])[slice(*item)]
            starts.append(cells.start if cells else 0)
            kept.append((axis, cells.step if len(cells) > 1 else 1, len(cells)))
        elif isinstance(item, int):
            if not -(n := x.shape[axis]) <= item < n:
                raise IndexError(f"index {item} is outside axis {axis}, whose extent is {n}")
            starts.append(item % n)
        else:
            kept.append((None, 1, 1))
    _require_rank(len(kept))
    axes, steps, shape = zip(*kept, strict=True) if kept else ((), (), ())
    form = Slice(tuple(starts), axes, steps)
    return _with_scales(sliced(x, form, shape), x, form)


def _transpose(x: Value, axes: Sequence[int] | None) -> Node:
    require_real("x", x)
    if axes is None:
        axes = range(x.ndim)[::-1]
    order = [one_axis(axis, x.ndim) for axis in (axes if is_sequence(axes) else [axes])]
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"axes must name each of x's {x.ndim} axes once, not {axes!r}")
    given = quantization_in(x)
    if given and given.axis is not None:
        given = given.along(order.index(given.axis))
    return permuted(x, order).standing_for(given)


def _reshape(x: Value, shape: Any) -> Node:
    require_real("x", x)
    asked = shape if is_sequence(shape) else [shape]
    extents = [integer("each extent of shape", n, -1) for n in asked]
    _require_rank(len(extents))
    size, known = math.prod(x.shape), math.prod([n for n in extents if n != -1])
    if extents.count(-1) == 1 and known:
        extents[extents.index(-1)] = size // known
    if -1 in extents or math.prod(extents) != size:
        raise ValueError(f"x of shape {x.shape} has {size:,} elements, which do not fill {shape!r}")
    given = quantization_in(x)
    if given and given.axis is not None:
        place = math.prod(x.shape[: given.axis]), x.shape[given.axis]
        places = [(math.prod(extents[:axis]), n) for axis, n in enumerate(extents)]
        if place not in places:
            raise ValueError(
                f"x has a scale for each channel along axis {given.axis}, and shape {shape!r} "
                "does not keep that axis; dequantize x first"
            )
        given = given.along(places.index(place))
    return reshaped(x, tuple(extents)).standing_for(given)


_SLICE = Operation("slice", _slice)
_TRANSPOSE = Operation("transpose", _transpose)
_RESHAPE = Operation("reshape", _reshape)


def transpose(x: Any, axes: Sequence[int] | None = None, *, out: Any = None) -> Any:
    """A copy in C order, with its axes in this order or else reversed."""
    return call(_TRANSPOSE, out, (x,), (axes,))


def reshape(x: Any, shape: int | Sequence[int], *, out: Any = None) -> Any:
    """A copy with the same elements in logical C order. One extent may be -1."""
    return call(_RESHAPE, out, (x,), (shape,))


def _shared(operation: Operation, x: Tensor | Placeholder, parameter: Any) -> Any:
    """As in NumPy, a method's result shares a tensor's memory where it can."""
    if isinstance(x, Tensor):
        result = operation.record((Placeholder.of(x),), (parameter,))
        view = viewed(result.node.form, View((0, 0, x.dtype), x.shape, x.strides), result.shape)
        if view and (tensor := x.seen_as(view, result.quantization)) is not None:
            return tensor
        if view:
            return detached(call(operation, None, (x,), (parameter,)))
    return call(operation, None, (x,), (parameter,))


def _item(item: Any) -> _Item:
    if item is None or item is Ellipsis:
        return item and _ELLIPSIS
    try:
        if isinstance(item, slice):
            start, stop, step = [
                None if each is None else integer("", each)
                for each in (item.start, item.stop, item.step)
            ]
            return start, stop, step
        return integer("", item)
    except TypeError:
        raise TypeError(
            f"slice: an index is made of integers, slices, None and ..., not {item!r}; "
            "x[..., ::-1] reverses channels, and lanewise.where applies a mask"
        ) from None


def _index(x: Tensor | Placeholder, index: Any) -> Any:
    return _shared(_SLICE, x, tuple(map(_item, index if isinstance(index, tuple) else (index,))))


OPERATORS.update(
    index=_index,
    reshape=lambda x, shape: _shared(_RESHAPE, x, shape),
    transpose=lambda x, axes: _shared(_TRANSPOSE, x, axes),
)
