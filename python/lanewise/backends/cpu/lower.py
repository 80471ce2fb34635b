"""Rewrites a graph in the forms that suit the CPU's steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from lanewise import _native
from lanewise.arguments import Shape
from lanewise.backends.cpu.linear import Line, line_through
from lanewise.backends.views import View
from lanewise.dtypes import DType, arithmetic_type, is_float
from lanewise.graph import forms
from lanewise.graph.activation import IDENTITY
from lanewise.graph.node import Node, Placeholder, Value, node_of
from lanewise.graph.rewrite import Rewriter
from lanewise.graph.trace import Graph

# Rows shorter than this cost more to skip than to multiply by a mask.
MIN_SKIPPED_BYTES = 256
# A row of softmax goes to one thread, and should stay in its L2. With FEW_ROWS or less to share, it
# must be too short to be worth splitting.
MAX_ROW_BYTES = 2 << 20
MAX_LONE_ROW_BYTES = 256 << 10
FEW_ROWS = 4


def _has_rows(node: Node, x: View) -> bool:
    """Whether a softmax has dense lines that fill vectors, fit the cache and can be shared out."""
    length: int = x.shape[node.form.axis]
    is_dense = x.strides[node.form.axis] == x.itemsize and length > _native.TINY_ROW
    size = length * x.itemsize
    return is_dense and size <= (
        MAX_ROW_BYTES if x.nbytes >= FEW_ROWS * size else MAX_LONE_ROW_BYTES
    )


def _weighed(
    new: Rewriter, node: Node, target: _native.Target, views: Mapping[Hashable, View]
) -> Node | None:
    """A norm of dense lines applies gamma and beta while its values are in registers."""
    source, *weights = [node_of(node.inputs[0]), *node.inputs[1:]]
    if not (
        source
        and isinstance(source.form, forms.Standardize)
        and isinstance(node.form, forms.Pointwise)
    ):
        return None
    axis, lane, x = source.form.axis, node.form.dtype, source.inputs[0]
    if node.form.function != ("multiply_add" if source.form.centres else "multiply"):
        return None
    if not (
        isinstance(x, Placeholder)
        and node.results[0] == (x.shape, x.dtype)
        and target.weighs(lane, x.dtype)
    ):
        return None
    along = tuple([n if i == axis else 1 for i, n in enumerate(x.shape)])
    if source.results[0][1] != lane or along[axis] <= _native.TINY_ROW:
        return None
    if any([views[key].strides[axis] != x.dtype.itemsize for key in (x.key, (node, 0))]):
        return None
    vectors = []
    for each in weights:
        if not isinstance(each, Placeholder) or each.shape != along:
            return None
        is_ready = each.dtype == lane and views[each.key].strides[axis] == lane.itemsize
        found = new.find(each)
        vectors.append(
            found if is_ready else new.add(node.name, forms.Copy(), (found,), along, lane)
        )
    return node.like(source.form, (new.find(x), *vectors), *node.results)


def _softmax(new: Rewriter, node: Node) -> Placeholder:
    """Grouping keeps these parts in the cache."""
    (axis, takes_log), x, (shape, dtype) = node.form, new.find(node.inputs[0]), node.results[0]
    if 0 in shape:
        return new.add(node.name, forms.Copy(), (x,), shape, dtype)
    real, lines = arithmetic_type(x.dtype, dtype), (*shape[:axis], 1, *shape[axis + 1 :])

    def fold(name: forms.Fold, values: Value) -> Placeholder:
        return new.add(node.name, forms.Reduce(name, (axis,), True), (values, None), lines, real)

    def apply(function: str, shape: Shape, dtype: DType, *inputs: Value) -> Placeholder:
        return new.add(node.name, forms.Pointwise(function, real), inputs, shape, dtype)

    if x.dtype != real:
        x = new.add(node.name, forms.Copy(), (x,), shape, real)
    top = fold("max", x)
    powers = apply("exp_below", shape, real, x, top)
    total = fold("sum", powers)
    if not takes_log:
        return apply("multiply", shape, dtype, powers, apply("reciprocal", lines, real, total))
    # The two are subtracted in turn, since their sum would round away the logarithm.
    logarithm = apply("log", lines, real, total)
    return apply("subtract", shape, dtype, apply("subtract", shape, real, x, top), logarithm)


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


def lowered(graph: Graph, target: _native.Target, views: Mapping[Hashable, View]) -> Graph:
    """`views` has every value of the graph."""
    new = Rewriter(graph)
    readers = Counter(map(node_of, [*graph.results, *[x for n in graph.nodes for x in n.inputs]]))
    lines: dict[Node | None, Line] = {}
    for node in graph.nodes:
        x = node.inputs[0]
        if isinstance(node.form, forms.Softmax) and not (
            isinstance(x, Placeholder) and _has_rows(node, views[x.key])
        ):
            new.replace(node, 0, _softmax(new, node))
            continue
        better = None
        only = [source for x in node.inputs if (source := node_of(x)) and readers[source] == 1]
        if line := line_through(node, lines):
            if readers[node] == 1:
                lines[node] = line
            if line.nodes > 1:
                form, inputs = line.affine(node.results[0][0])
                better = node.like(form, list(map(new.find, inputs)), *node.results)
                only = [source for source in only if source in lines]
        if not better and only and only[0] is node_of(x):
            source = new.find(x).node
            better = _activated(node, source) or _masked(node, source)
            better = better or _weighed(new, node, target, views)
        if better:
            first = new.find(only[0].result()).node.name
            better.name = first if first == node.name else f"{first} + {node.name}"
        new.keep(node, better)
    return new.graph()
