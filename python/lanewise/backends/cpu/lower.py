"""Rewrites a graph in the forms that suit the CPU's steps."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from lanewise.arguments import Shape
from lanewise.backends.cpu.linear import Line, line_through
from lanewise.dtypes import DType, arithmetic_type, is_float
from lanewise.graph import forms
from lanewise.graph.activation import IDENTITY
from lanewise.graph.node import Node, Placeholder, Value, node_of
from lanewise.graph.rewrite import Rewriter
from lanewise.graph.trace import Graph

# Rows shorter than this cost more to skip than to multiply by a mask.
MIN_SKIPPED_BYTES = 256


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


def lowered(graph: Graph) -> Graph:
    if len(graph.nodes) == 1 and not isinstance(graph.nodes[0].form, forms.Softmax):
        return graph
    new = Rewriter(graph)
    readers = Counter(map(node_of, [*graph.results, *[x for n in graph.nodes for x in n.inputs]]))
    lines: dict[Node | None, Line] = {}
    for node in graph.nodes:
        if isinstance(node.form, forms.Softmax):
            new.replace(node, 0, _softmax(new, node))
            continue
        better = None
        only = [source for x in node.inputs if (source := node_of(x)) and readers[source] == 1]
        if line := line_through(node, lines):
            if readers[node] == 1:
                lines[node] = line
            if line.nodes > 1:
                form, (x, table) = line.affine(node.results[0][0])
                better = node.like(form, (new.find(x), table), *node.results)
                only = [source for source in only if source in lines]
        elif only and only[0] is node_of(node.inputs[0]):
            source = new.find(node.inputs[0]).node
            better = _activated(node, source) or _masked(node, source)
        if better:
            first = new.find(only[0].result()).node.name
            better.name = first if first == node.name else f"{first} + {node.name}"
        new.keep(node, better)
    return new.graph()
