"""Says which part of its inputs a node needs for a part of its results."""

import math

from lanewise.graph import forms
from lanewise.graph.node import Node

# For each input, the axis that is cut along with the results, or None if it is needed whole.
type Link = tuple[int | None, ...]


def _of_reshape(node: Node, axis: int) -> Link | None:
    x, shape = node.inputs[0], node.results[0][0]
    assert x is not None
    places = [(math.prod(x.shape[:i]), n) for i, n in enumerate(x.shape)]
    place = math.prod(shape[:axis]), shape[axis]
    return (places.index(place),) if place in places else None


def link_of(node: Node, axis: int) -> Link | None:
    """None if the results cannot be cut along this axis, whose extent is above 1."""
    form, x, shape = node.form, node.inputs[0], node.results[0][0]
    assert x is not None
    match form:
        case forms.Pointwise():
            back = axis - len(shape)
            return tuple(
                [
                    None
                    if each is None or each.shape[back:][:1] != (shape[axis],) or each.ndim < -back
                    else each.ndim + back
                    for each in node.inputs
                ]
            )
        case forms.Affine() | forms.Quantize():
            return axis, 1 if axis == form.channel_axis else None
        case forms.Reduce():
            kept = [i for i in range(x.ndim) if form.keepdims or i not in form.axes]
            if form.is_masked and (mask := node.inputs[1]) is not None:
                return kept[axis], kept[axis] if mask.shape[kept[axis]] > 1 else None
            return kept[axis], 1 if kept[axis] == form.channel_axis else None
        case forms.Window():  # Indices count from the start of a plane.
            has_indices = len(node.results) > 1 and window_along(node, axis)
            return None if has_indices or x.shape[axis] == 1 else (axis,)
        case forms.Standardize():  # A back end may have given it weights along its axis.
            return None if axis == form.axis else (axis, *[None] * (len(node.inputs) - 1))
        case forms.Pad():
            return (axis,) if x.shape[axis] == shape[axis] else None
        case forms.Slice():
            source = form.axes[axis]
            is_whole = source is not None and x.shape[source] == shape[axis]
            return (source,) if is_whole and form.steps[axis] == 1 else None
        case forms.Reshape():
            return _of_reshape(node, axis)
    is_free = isinstance(form, forms.LINEWISE) and axis != form.axis
    return (axis,) * len(node.inputs) if is_free or isinstance(form, forms.ELEMENTWISE) else None


def window_along(node: Node, axis: int | None) -> forms.WindowAxis | None:
    windows = node.form.axes if isinstance(node.form, forms.Window) else ()
    return next((window for window in windows if window.axis == axis), None)


def folds_in_parts(node: Node) -> bool:
    """Whether the node is a reduction that can fold parts of its axes, and then those results."""
    form = node.form
    is_plain = isinstance(form, forms.Reduce) and node.inputs[1] is None and not node.reads
    return is_plain and form.fold in ("sum", "sum_squares", "min", "max")
