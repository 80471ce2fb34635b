"""Gathers the nodes that a function's results depend on into a graph."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import FLOAT64, FLOATS, INDICES, require_dtype, require_unmasked
from lanewise.graph.forms import Copy
from lanewise.graph.node import Node, Placeholder


class Graph(NamedTuple):
    name: str  # For messages.
    inputs: Sequence[Placeholder | None]
    nodes: list[Node]  # Each after those that it reads.
    results: list[Placeholder]  # Each made by a node, and no two alike.
    returns_tuple: bool


def graph_of(name: str, inputs: Sequence[Placeholder | None], returned: Any) -> Graph:
    """The graph of a function that was given `inputs` and returned `returned`."""
    returns_tuple = isinstance(returned, tuple | list)
    results: list[Placeholder] = []
    for value in returned if returns_tuple else (returned,):
        if not isinstance(value, Placeholder) or value.node is None or value in results:
            value = _copy_of(name, value)
        results.append(value)
    if not results:
        raise TypeError(f"{name}: the function must return at least one result")

    nodes: set[Node] = set()
    pending = list(results)
    while pending:
        value = pending.pop()
        if value.node is None:
            if value not in inputs:
                raise ValueError(
                    f"{name}: a placeholder from another traced function was used; "
                    "pass its value in as an input"
                )
        elif value.node not in nodes:
            nodes.add(value.node)
            pending += [each for each in value.node.inputs if isinstance(each, Placeholder)]
    return Graph(name, inputs, sorted(nodes, key=attrgetter("serial")), results, returns_tuple)


def _copy_of(name: str, value: Any) -> Placeholder:
    """Gives a result of its own to an input, a constant, or a value that is returned twice."""
    if not isinstance(value, Placeholder) and hasattr(value, "__array__"):
        require_unmasked(f"{name}: a result", value)
        value = np.array(value)
    elif not isinstance(value, Placeholder):
        raise TypeError(
            f"{name}: the function must return an operator's result or a tuple of them, "
            f"not {type(value).__name__}"
        )
    require_dtype(f"{name}: a result", value, (*FLOATS, FLOAT64, *INDICES))
    return Node(Copy(), (value,), (value.shape, value.dtype)).placeholders()[0]
