"""Folds a run of arithmetic with constants into one Affine."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import Array
from lanewise.dtypes import FLOAT32, FLOAT64, is_whole
from lanewise.graph import forms
from lanewise.graph.activation import IDENTITY
from lanewise.graph.node import Node, Placeholder, Value, node_of

# Coefficients within this factor of one can be regrouped without leaving the range of float32.
ORDINARY = 2.0**40


class Line(NamedTuple):
    """(x - mean) * scale + offset, where each is one number or a vector along `axis`."""

    x: Value
    axis: int | None = None
    mean: Any = 0.0
    scale: Any = 1.0
    offset: Any = 0.0
    before: Node | None = None  # The last node but one that it stands for.

    def affine(self, shape: tuple[int, ...]) -> tuple[forms.Affine, tuple[Value, Array]]:
        axis = self.axis
        mean = np.asarray(self.mean, FLOAT32)
        offset = self.offset + (mean.astype(FLOAT64) - self.mean) * self.scale
        rows = [
            np.broadcast_to(row, 1 if axis is None else shape[axis])
            for row in (mean, self.scale, offset)
        ]
        return forms.Affine(axis, IDENTITY), (self.x, np.array(rows, FLOAT32))


def _constant(value: Value | None, ndim: int) -> tuple[Array, int | None] | None:
    """The numbers of a constant that varies along at most one axis, and that axis."""
    if value is None:
        return None
    shape, node = value.shape, node_of(value)
    if node and isinstance(node.form, forms.Slice) and set(node.form.steps) <= {1}:
        value = node.inputs[0]
    axes = [axis + ndim - len(shape) for axis, n in enumerate(shape) if n > 1]
    if not isinstance(value, np.ndarray) or len(axes) > 1 or value.size != math.prod(shape):
        return None
    return value.astype(FLOAT32).astype(FLOAT64).ravel(), axes[0] if axes else None


def _then(line: Line, function: str, c: Array, is_reflected: bool) -> Line | None:
    _, _, mean, scale, offset, _ = line
    if function == "subtract" and is_reflected:
        return _then(line._replace(scale=-scale, offset=-offset), "add", c, False)
    if function in ("add", "subtract"):
        c = c if function == "add" else -c
        is_unscaled = np.all(np.abs(scale) == 1) and not np.any(offset)
        return (
            line._replace(mean=mean - c * scale)
            if is_unscaled
            else line._replace(offset=offset + c)
        )
    if function == "multiply" or (function == "divide" and not is_reflected and c.all()):
        c = c if function == "multiply" else 1 / c
        return line._replace(scale=scale * c, offset=offset * c)
    return None


def _is_ordinary(line: Line) -> bool:
    size = np.abs(line.scale)
    is_bounded = all([np.all(np.abs(each) < ORDINARY) for each in (line.mean, size, line.offset)])
    return is_bounded and bool(np.all(size > 1 / ORDINARY))


def line_through(node: Node, lines: dict[Node | None, Line]) -> Line | None:
    """`lines` has those of the nodes that only this one reads."""
    form, (shape, dtype), x = node.form, node.results[0], node.inputs[0]
    if dtype != FLOAT32 or not shape or 0 in shape or node.reads or node.writes:
        return None
    if isinstance(form, forms.Copy) and x is not None and is_whole(x.dtype):
        return Line(x)
    if not (isinstance(form, forms.Pointwise) and len(node.inputs) == 2 and form.dtype == dtype):
        return None
    for i, x in enumerate(node.inputs):
        found = _constant(node.inputs[1 - i], len(shape))
        if found and isinstance(x, Placeholder) and x.shape == shape:
            (c, axis), line = found, lines.get(x.node) or Line(x)
            if (axis is not None and line.axis not in (None, axis)) or not np.isfinite(c).all():
                return None
            line = line._replace(
                axis=line.axis if axis is None else axis, before=x.node if x.node in lines else None
            )
            longer = _then(line, form.function, c, i == 1)
            return longer if longer and _is_ordinary(longer) else None
    return None
