"""Rewrites a graph in the forms that suit the CPU's steps."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise import _native
from lanewise.backends.cpu import softmax
from lanewise.backends.cpu.linear import Line, line_through
from lanewise.backends.cpu.map import ReshapingCopy
from lanewise.backends.views import View, viewed
from lanewise.dtypes import FLOAT32, is_float
from lanewise.graph import forms
from lanewise.graph.activation import IDENTITY
from lanewise.graph.node import Node, Placeholder, Value, node_of
from lanewise.graph.rewrite import Rewriter
from lanewise.graph.trace import Graph

# Rows shorter than this cost more to skip than to multiply by a mask.
MIN_SKIPPED_BYTES = 128
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "minimum", "maximum", "where")


def _activated(node: Node, source: Node) -> Node | None:
    """An Affine applies an activation while its values are in registers."""
    if not (isinstance(node.form, forms.Activate) and isinstance(source.form, forms.Affine)):
        return None
    if source.form.activation != IDENTITY or node.reads or source.writes:
        return None
    if not is_float(dtype := source.results[0][1]) or dtype.itemsize < node.results[0][1].itemsize:
        return None
    both = node.like(
        source.form._replace(activation=node.form.activation), source.inputs, *node.results
    )
    both.reads = source.reads
    return both


def _masked(node: Node, source: Node) -> Node | None:
    """A sum can skip the rows that a mask would turn to zeros, such as the padding of a text."""
    form, chooses = node.form, isinstance(source.form, forms.Pointwise)
    if not (chooses and source.form.function == "where" and isinstance(form, forms.Reduce)):
        return None
    inputs: Any = source.inputs
    (mask, x, other), (shape, dtype) = inputs, source.results[0]
    is_plain = form.fold == "sum" and is_float(dtype) and (x.shape, x.dtype) == (shape, dtype)
    if not (is_plain and isinstance(other, np.ndarray) and not other.ndim and other == 0):
        return None
    has_rows = mask.ndim == x.ndim > 0 and mask.shape[-1] == 1 and x.ndim - 1 not in form.axes
    if not (has_rows and shape[-1] * dtype.itemsize >= MIN_SKIPPED_BYTES):
        return None
    return node.like(form._replace(is_masked=True), (x, mask), *node.results)


def _takes_any_float(node: Node | None) -> bool:
    """Whether a reader's result is as good or better if its input was not rounded."""
    if node and isinstance(node.form, forms.Pointwise):
        return node.form.function in _ARITHMETIC
    return bool(node and isinstance(node.form, forms.Activate | forms.Softmax))


def _unrounded(node: Node, readers: Sequence[Node | None]) -> Node:
    """Between formulas, a 16-bit float would only be rounded and widened again."""
    shape, dtype = node.results[0]
    is_formula = isinstance(node.form, forms.Pointwise) and node.form.dtype == FLOAT32
    if is_formula and is_float(dtype) and all(map(_takes_any_float, readers)):
        return node.like(node.form, node.inputs, (shape, FLOAT32))
    return node


class _Lowering:
    """A rule takes a node and the source that only it reads, and may give one node for both."""

    def __init__(
        self, graph: Graph, target: _native.Target, views: Mapping[Hashable, View]
    ) -> None:
        self.new, self._target, self._views = Rewriter(graph), target, views
        self._lines: dict[Node | None, Line] = {}
        self._readers: dict[Node | None, list[Node | None]] = defaultdict(list)
        for value in graph.results:
            self._readers[value.node].append(None)
        for node in graph.nodes:
            for each in node.inputs:
                self._readers[node_of(each)].append(node)

    def _is_dense(self, value: Value | None, axis: int) -> bool:
        if not isinstance(value, Placeholder):
            return False
        return self._views[value.key].strides[axis] == value.dtype.itemsize

    def _weighed(self, node: Node, source: Node) -> Node | None:
        """A norm of dense lines applies gamma and beta while its values are in registers."""
        if not (
            isinstance(source.form, forms.Standardize) and isinstance(node.form, forms.Pointwise)
        ):
            return None
        inputs: Any = source.inputs[0], *node.inputs[1:]
        (x, *weights), (function, lane), axis = inputs, node.form, source.form.axis
        along = tuple([n if i == axis else 1 for i, n in enumerate(x.shape)])
        if not (
            function == ("multiply_add" if source.form.centres else "multiply")
            and all([each.shape == along for each in weights])
            and (node.results[0], source.results[0][1]) == ((x.shape, x.dtype), lane)
            and self._target.weighs(lane, x.dtype)
            and along[axis] > _native.TINY_ROW
            and self._is_dense(x, axis)
            and self._is_dense(node.result(), axis)
        ):
            return None
        vectors = [self.new.find(each) for each in weights]
        for i, each in enumerate(weights):
            if vectors[i].dtype != lane or not self._is_dense(each, axis):
                vectors[i] = self.new.add(node.name, forms.Copy(), (vectors[i],), along, lane)
        return node.like(source.form, (self.new.find(x), *vectors), *node.results)

    def _reshaped_once(self, node: Node, source: Node) -> Node | None:
        """A reshape that has to copy may as well copy into its result."""
        x, form = source.inputs[0], source.form
        is_copy = isinstance(node.form, forms.Copy) and not (node.reads or node.writes)
        if not (is_copy and isinstance(form, forms.Reshape) and isinstance(x, Placeholder)):
            return None
        y = self._views[node, 0]
        if viewed(form, self._views[x.key], y.shape) or not viewed(form, y, x.shape):
            return None
        copy = node.like(ReshapingCopy(), (self.new.find(x),), *node.results)
        copy.orders = [range(len(y.shape))]
        return copy

    def _joined(self, node: Node) -> tuple[Node, Node] | None:
        """One node for this and a source, and that source."""
        if line := line_through(node, self._lines):
            if len(self._readers[node]) == 1:
                self._lines[node] = line
            if line.before:
                form, inputs = line.affine(node.results[0][0])
                return node.like(form, list(map(self.new.find, inputs)), *node.results), line.before
        source = node_of(node.inputs[0])
        if not source or len(self._readers[source]) > 1:
            return None
        lowered = self.new.find(node.inputs[0]).node
        both = _activated(node, lowered) or _masked(node, lowered)
        both = both or self._weighed(node, source) or self._reshaped_once(node, source)
        return (both, source) if both else None

    def add(self, node: Node) -> None:
        x = node.inputs[0]
        if isinstance(node.form, forms.Softmax) and not (
            isinstance(x, Placeholder) and softmax.has_rows(node.form, self._views[x.key])
        ):
            return self.new.replace(node, 0, softmax.spelt_out(self.new, node))
        better, source = self._joined(node) or (self.new.copy(node), None)
        if source and (name := self.new.find(source.result()).node.name) != node.name:
            better.name = f"{name} + {node.name}"
        self.new.keep(node, _unrounded(better, self._readers[node]))


def lowered(graph: Graph, target: _native.Target, views: Mapping[Hashable, View]) -> Graph:
    """`views` has every value of the graph."""
    lowering = _Lowering(graph, target, views)
    for node in graph.nodes:
        lowering.add(node)
    return lowering.new.graph()
