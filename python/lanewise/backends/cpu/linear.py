"""Joins a run of arithmetic with constants into one kernel, which rounds just as the steps do.

Regrouping would be quicker still, but then 1 - x / 255 could fall below zero.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import Array
from lanewise.backends.cpu.map import DividingAffine
from lanewise.dtypes import FLOAT32, is_whole
from lanewise.graph import forms
from lanewise.graph.activation import IDENTITY
from lanewise.graph.node import Node, Placeholder, Value, node_of


class Line(NamedTuple):
    """(x - mean) * factor, or (x - mean) / divisor + offset. Each is a vector along `axis`, one
    number, or None if there is no such step."""

    x: Value
    axis: int | None = None
    mean: Any = None
    factor: Any = None
    divisor: Any = None
    offset: Any = None
    before: Node | None = None  # The last node but one that it stands for.

    def affine(self, shape: tuple[int, ...]) -> tuple[forms.Affine, tuple[Value, Array]]:
        form = forms.Affine if self.divisor is None else DividingAffine
        given = self.mean, self.factor if self.divisor is None else self.divisor, self.offset
        table = np.empty((3, 1 if self.axis is None else shape[self.axis]), FLOAT32)
        for row, value, neutral in zip(table, given, (0.0, 1.0, -0.0), strict=True):
            row[:] = neutral if value is None else value
        return form(self.axis, IDENTITY), (self.x, table)

    def then(self, function: str, c: Array) -> Line | None:
        is_scaled = self.factor is not None or self.divisor is not None
        if function in ("multiply", "divide") and not is_scaled:
            return self._replace(divisor=c) if function == "divide" else self._replace(factor=c)
        if function in ("add", "subtract"):
            c = c if function == "add" else -c
            if self.mean is None and not is_scaled:
                return self._replace(mean=-c)
            if self.divisor is not None and self.offset is None:
                return self._replace(offset=c)
        return None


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
    return value.astype(FLOAT32).ravel(), axes[0] if axes else None


def line_through(node: Node, lines: dict[Node | None, Line]) -> Line | None:
    """`lines` has those of the nodes that only this one reads."""
    form, (shape, dtype), x = node.form, node.results[0], node.inputs[0]
    if dtype != FLOAT32 or not shape or 0 in shape or node.reads or node.writes:
        return None
    if isinstance(form, forms.Copy) and x is not None and is_whole(x.dtype):
        return Line(x)
    if not (isinstance(form, forms.Pointwise) and len(node.inputs) == 2 and form.dtype == dtype):
        return None
    for i, x in enumerate(node.inputs[: 2 if form.function in ("add", "multiply") else 1]):
        found = _constant(node.inputs[1 - i], len(shape))
        if not (found and isinstance(x, Placeholder) and x.shape == shape):
            continue
        (c, axis), line = found, lines.get(x.node)
        if line and (axis is None or line.axis in (None, axis)):
            line = line._replace(axis=line.axis if axis is None else axis, before=x.node)
            if longer := line.then(form.function, c):
                return longer
        return Line(x, axis).then(form.function, c)
    return None
