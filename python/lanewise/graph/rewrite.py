"""Builds one graph from another, which other schedules and devices go on sharing."""

from collections.abc import Hashable, Sequence
from typing import Any

from lanewise.arguments import Shape
from lanewise.dtypes import DType
from lanewise.graph.node import Node, Placeholder, Value, node_of
from lanewise.graph.trace import Graph


class Rewriter:
    """Takes the new nodes in the order that they will run in."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._nodes: list[Node] = []
        self._new: dict[Hashable, Placeholder] = {}

    def find(self, value: Any) -> Any:
        """What stands for a value of the old graph."""
        return self._new.get(value.key, value) if isinstance(value, Placeholder) else value

    def replace(self, node: Node, index: int, value: Placeholder) -> None:
        self._new[node, index] = value

    def append(self, node: Node) -> Node:
        self._nodes.append(node)
        return node

    def add(
        self, name: str, form: Any, inputs: Sequence[Value | None], shape: Shape, dtype: DType
    ) -> Placeholder:
        node = Node(form, tuple(inputs), (shape, dtype))
        node.name = name
        return self.append(node).result()

    def copy(self, node: Node) -> Node:
        return node.like(node.form, list(map(self.find, node.inputs)), *node.results)

    def keep(self, node: Node, substitute: Node | None = None) -> None:
        kept = self.append(substitute or self.copy(node))
        for index in range(len(node.results)):
            self.replace(node, index, kept.result(index))

    def graph(self) -> Graph:
        """Without the nodes that nothing reads any more."""
        results = list(map(self.find, self._graph.results))
        needed = set(map(node_of, results))
        for node in reversed(self._nodes):
            if node in needed:
                needed.update(map(node_of, node.inputs))
        nodes = [node for node in self._nodes if node in needed]
        return self._graph._replace(nodes=nodes, results=results)
