"""Joins nodes, so that what one would write for the next stays out of memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from lanewise.dtypes import FLOAT32
from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder

_ELEMENTWISE = (forms.Copy, forms.Activate, forms.Affine, forms.DivideByNorm, forms.Normalize)


def _can_quantize(node: Node) -> bool:
    """Whether a node computes float32 values, as opposed to choosing among its inputs."""
    match node.form:
        case forms.Reduce(fold=fold):
            computes = fold not in ("min", "max")
        case forms.Window(fold=fold):
            computes = fold == "sum_squares"
        case form:
            computes = isinstance(form, _ELEMENTWISE)
    return computes and node.may_fuse and node.results[0][1] == FLOAT32


def fuse_quantizing(nodes: list[Node], results: Sequence[Placeholder]) -> list[Node]:
    """A node that only quantizes takes over the work of its source, if nothing else reads that."""
    if not any([node.writes for node in nodes]):
        return nodes
    values = [*results, *[value for node in nodes for value in node.inputs]]
    readers = Counter([value.node for value in values if isinstance(value, Placeholder)])
    absorbed = set()
    for node in nodes:
        x = node.inputs[0]
        if not (isinstance(node.form, forms.Copy) and node.writes and isinstance(x, Placeholder)):
            continue
        if (source := x.node) and readers[source] == 1 and _can_quantize(source):
            node.name = f"{source.name} + {node.name}"
            node.form, node.inputs, node.reads = source.form, source.inputs, source.reads
            absorbed.add(source)
    return [node for node in nodes if node not in absorbed]
