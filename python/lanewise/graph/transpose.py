"""Decides where a transposition that reaches a result moves its elements.

Such a result is in C order, since that is what its user asked for: NCHW from NHWC, say. Any other
transposition only changes strides.
"""

import math
from collections.abc import Sequence

from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder, Value, node_of
from lanewise.graph.views import permuted, with_rank

# A longer chain transposes its own result, which keeps the recursion shallow.
MAX_DEPTH = 32


def _operands(node: Node) -> int:
    """How many of an element-wise node's inputs have the result's axes. A table does not."""
    return len(node.inputs) if isinstance(node.form, forms.Pointwise) else 1


def _full_inputs(node: Node) -> list[Value]:
    size = math.prod(node.results[0][0])
    inputs = node.inputs[: _operands(node)]
    return [x for x in inputs if x is not None and math.prod(x.shape) == size]


def _is_no_dearer_before(node: Node) -> bool:
    if not isinstance(node.form, forms.ELEMENTWISE):
        return False
    return sum([x.dtype.itemsize for x in _full_inputs(node)]) <= node.results[0][1].itemsize


def _permuted_early(x: Value, axes: Sequence[int | None], depth: int) -> Placeholder:
    view = permuted(x, axes).claim("transpose").result()
    source = node_of(x)
    if not (source and depth and _is_no_dearer_before(source)):
        return view
    form, inputs = source.form, list(source.inputs)
    if isinstance(form, forms.Affine | forms.Quantize):
        form = form._replace(channel_axis=axes.index(form.channel_axis))
    for i, each in enumerate(inputs[: _operands(source)]):
        if each is not None and each.ndim:
            goes_on = each.shape == x.shape
            inputs[i] = _permuted_early(with_rank(each, x.ndim), axes, (depth - 1) * goes_on)
    return source.like(form, inputs, (view.shape, view.dtype)).result()


def transposed_early(result: Placeholder) -> Placeholder:
    """Moves a last permutation before the element-wise work that it follows. Elements are fewer
    bytes there, and a channel's coefficients serve whole vectors afterwards."""
    node = result.node
    if not (node and isinstance(node.form, forms.Slice) and (x := node.inputs[0]) is not None):
        return result
    axes = node.form.axes
    kept = sorted([axis for axis in axes if axis is not None])
    is_whole = math.prod(result.shape) == math.prod(x.shape) > 0 and set(node.form.steps) <= {1}
    if not (is_whole and kept == list(range(x.ndim))):
        return result
    return _permuted_early(x, axes, MAX_DEPTH).standing_for(result.quantization)


def order_results(nodes: Sequence[Node], results: Sequence[Placeholder]) -> None:
    """Puts in C order the element-wise nodes that lead from a transposition to a result."""
    leading = {result.node for result in results}
    passing = (*forms.ELEMENTWISE, forms.Slice, forms.Reshape)
    for node in reversed(nodes):
        if node in leading and isinstance(node.form, passing):
            leading.update(map(node_of, node.inputs))
    transposed: set[Node | None] = set()
    for node in nodes:
        if node not in leading or not isinstance(node.form, passing):
            continue
        is_view = isinstance(node.form, forms.VIEWS)
        sources = map(node_of, node.inputs if is_view else _full_inputs(node))
        transposes = isinstance(node.form, forms.Slice) and node.form.transposes
        if transposes or not transposed.isdisjoint(sources):
            transposed.add(node)
            node.orders = [range(len(node.results[0][0]))]
