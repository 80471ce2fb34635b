"""Spells out the forms that have no step of their own. Grouping keeps their parts in the cache."""

from __future__ import annotations

from lanewise.arguments import Shape
from lanewise.dtypes import DType, arithmetic_type
from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder, Value
from lanewise.graph.rewrite import Rewriter
from lanewise.graph.trace import Graph


def _softmax(new: Rewriter, node: Node) -> Placeholder:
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


def lowered(graph: Graph) -> Graph:
    if not any([isinstance(node.form, forms.Softmax) for node in graph.nodes]):
        return graph
    new = Rewriter(graph)
    for node in graph.nodes:
        if isinstance(node.form, forms.Softmax):
            new.replace(node, 0, _softmax(new, node))
        else:
            new.keep(node)
    return new.graph()
