"""Joins nodes, so that what one would write for the next stays out of memory."""

from collections import Counter
from collections.abc import Hashable, Sequence

from lanewise.dtypes import FLOAT32
from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder
from lanewise.quantization import Coding

_ELEMENTWISE = (forms.Copy, forms.Activate, forms.Affine, forms.DivideByNorm, forms.Normalize)
_SEARCHES: dict[forms.Fold, forms.Fold] = {"min": "arg_min", "max": "arg_max"}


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


def _values(nodes: Sequence[Node], results: Sequence[Placeholder]) -> list[Placeholder]:
    """Each use of a value."""
    inputs = [value for node in nodes for value in node.inputs]
    return [*results, *[value for value in inputs if isinstance(value, Placeholder)]]


def fuse_quantizing(nodes: list[Node], results: Sequence[Placeholder]) -> list[Node]:
    """A node that only quantizes takes over the work of its source, if nothing else reads that."""
    if not any([node.writes for node in nodes]):
        return nodes
    readers = Counter([value.node for value in _values(nodes, results)])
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


def fuse_extremes(nodes: list[Node], results: Sequence[Placeholder]) -> list[Node]:
    """An arg-reduction has found the extremes too, so it gives those that the graph asks for."""
    found: dict[tuple[Hashable, forms.Reduce, Coding | None, Coding | None], Node] = {}
    for node in reversed(nodes):
        x, *table = node.inputs
        if isinstance(node.form, forms.Reduce) and isinstance(x, Placeholder) and table[0] is None:
            found[x.key, node.form, node.reads, node.writes] = node
    nodes = list(nodes)
    for (key, form, *codings), extremes in found.items():
        if form.fold not in _SEARCHES or any(codings):
            continue
        if not (search := found.get((key, form._replace(fold=_SEARCHES[form.fold]), None, None))):
            continue
        search.name = f"{extremes.name} + {search.name}"
        search.results += extremes.results
        for value in _values(nodes, results):
            if value.node is extremes:
                value.node, value.index = search, 1
        first, second = sorted(map(nodes.index, (extremes, search)))
        nodes[first] = search
        del nodes[second]
    return nodes
