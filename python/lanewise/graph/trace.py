"""Gathers the nodes that a function's results depend on into a graph."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import require_unmasked
from lanewise.dtypes import native
from lanewise.graph.forms import VIEWS, Copy
from lanewise.graph.fuse import fuse_extremes, fuse_quantizing
from lanewise.graph.node import Node, Placeholder, codes_of, node_of, quantization_in, require_real
from lanewise.graph.transpose import order_results, transposed_early
from lanewise.quantization import Quantization


class Graph(NamedTuple):
    name: str  # For messages.
    inputs: Sequence[Placeholder | None]
    nodes: list[Node]  # Each after those that it reads.
    results: list[Placeholder]  # Each made by a node that is no view, and no two alike.
    quantizations: list[Quantization | None]  # Of the results.
    returns_tuple: bool


def graph_of(name: str, inputs: Sequence[Placeholder | None], returned: Any) -> Graph:
    """The graph of a function that was given `inputs` and returned `returned`."""
    returns_tuple = isinstance(returned, tuple | list)
    inputs = [None if value is None else value.codes for value in inputs]
    results: list[Placeholder] = []
    quantizations = []
    for value in returned if returns_tuple else (returned,):
        if isinstance(value, Placeholder):
            value = transposed_early(value)
        node = node_of(value)
        if not node or isinstance(node.form, VIEWS) or value.key in [each.key for each in results]:
            value = copy_of(name, value)
        results.append(value.codes)
        quantizations.append(value.quantization)
    if not results:
        raise TypeError(f"{name}: the function must return at least one result")

    nodes: set[Node] = set()
    pending = list(results)
    while pending:
        value = pending.pop()
        if value.node is None:
            if not any([value is each for each in inputs]):
                raise ValueError(
                    f"{name}: a placeholder from another traced function was used; "
                    "pass its value in as an input"
                )
        elif value.node not in nodes:
            nodes.add(value.node)
            pending += [each for each in value.node.inputs if isinstance(each, Placeholder)]
    fused = sorted(nodes, key=attrgetter("serial"))
    if len(fused) > 1:
        fused = fuse_extremes(fuse_quantizing(fused, results), results)
        order_results(fused, results)
    return Graph(name, inputs, fused, results, quantizations, returns_tuple)


def copy_of(name: str, value: Any) -> Placeholder:
    """Gives a node of its own to an input, a constant, a view, or a value returned twice."""
    quantization = quantization_in(value)
    if not isinstance(value, Placeholder) and hasattr(value, "__array__"):
        require_unmasked(f"{name}: a result", value)
        value = np.array(value.codes if quantization else value)
    elif not isinstance(value, Placeholder):
        raise TypeError(
            f"{name}: the function must return an operator's result or a tuple of them, "
            f"not {type(value).__name__}"
        )
    require_real(f"{name}: a result", value)
    node = Node(Copy(), (codes_of(value),), (value.shape, native(value.dtype)))
    source = node_of(value)
    node.claim(source.name if source and isinstance(source.form, VIEWS) else "copy")
    return node.standing_for(quantization).result()
