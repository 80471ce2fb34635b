"""Nodes that only look at their input in another way."""

from collections.abc import Sequence

from lanewise.arguments import Shape
from lanewise.graph.forms import Reshape, Slice
from lanewise.graph.node import Node, Value, codes_of, node_of


def _composed(first: Slice, second: Slice) -> Slice:
    starts = list(first.starts)
    for axis, step, start in zip(first.axes, first.steps, second.starts, strict=True):
        if axis is not None:
            starts[axis] += start * step
    pairs = [
        (None, 1) if axis is None else (first.axes[axis], first.steps[axis] * step)
        for axis, step in zip(second.axes, second.steps, strict=True)
    ]
    return Slice(tuple(starts), tuple([a for a, _ in pairs]), tuple([step for _, step in pairs]))


def sliced(x: Value, form: Slice, shape: Shape) -> Node:
    x = codes_of(x)
    if (source := node_of(x)) and isinstance(source.form, Slice):
        return Node(_composed(source.form, form), source.inputs, (shape, x.dtype))
    return Node(form, (x,), (shape, x.dtype))


def permuted(x: Value, axes: Sequence[int | None]) -> Node:
    """None stands for a new axis."""
    shape = tuple([1 if axis is None else x.shape[axis] for axis in axes])
    return sliced(x, Slice((0,) * x.ndim, tuple(axes), (1,) * len(axes)), shape)


def with_rank(x: Value, ndim: int) -> Value:
    """With the leading axes that broadcasting would add."""
    return (
        x if x.ndim == ndim else permuted(x, [None] * (ndim - x.ndim) + [*range(x.ndim)]).result()
    )


def reshaped(x: Value, shape: Shape) -> Node:
    return Node(Reshape(), (codes_of(x),), (shape, x.dtype))
