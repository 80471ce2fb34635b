"""Gives every value of a graph a place and strides, in the same way on every device."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from lanewise.arguments import Array, Shape
from lanewise.backends.views import Operand, View, dense_strides
from lanewise.dtypes import DType
from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder
from lanewise.graph.trace import Graph

# These are done with each element of their first input before they write its counterpart.
_IN_PLACE = (
    forms.Copy,
    forms.Clip,
    forms.Quantize,
    forms.Activate,
    forms.Affine,
    forms.DivideByNorm,
    forms.Normalize,
)


class Memory(Protocol):
    """Where a device keeps what is neither an input nor a result."""

    def constant(self, array: Array) -> View: ...
    def take(self, shape: Shape, dtype: DType, strides: Shape) -> View: ...
    def release(self, operand: Operand) -> None: ...


class Placed(NamedTuple):
    node: Node
    inputs: list[Any]  # Views, and None for what was left out.
    results: list[View]

    def with_codings(self) -> Placed:
        node, (x, *inputs), (y, *results) = self
        if not (node.reads or node.writes):
            return self
        return Placed(node, [x.coded(node.reads), *inputs], [y.coded(node.writes), *results])


def result_order(form: forms.Form, x: View) -> Sequence[int]:
    """A result keeps the order that its input's axes have in memory."""
    if isinstance(form, forms.Statistics):
        return 0, 1
    order = x.order()
    if isinstance(form, forms.Reduce) and not form.keepdims:
        kept = [axis for axis in range(len(order)) if axis not in form.axes]
        return [kept.index(axis) for axis in order if axis in kept]
    return order


class Placement:
    """The graph's inputs have the slots from `first_slot` on, and its results follow them."""

    def __init__(self, graph: Graph, input_strides: Sequence[Shape], first_slot: int) -> None:
        self._graph = graph
        self._first_slot = first_slot
        self._inputs = {
            value: View((first_slot + i, 0, value.dtype), value.shape, input_strides[i])
            for i, value in enumerate(graph.inputs)
            if value is not None
        }
        self._written: dict[int, tuple[View, int]] = {}  # With the position of each one's node.
        self.nodes: list[Placed] = []

    def walk(self, out_strides: Sequence[Shape] | None, memory: Memory) -> Iterator[Placed]:
        """Places the nodes in order. An intermediate is released after its last reader's turn."""
        graph = self._graph
        first_result = self._first_slot + len(graph.inputs)
        numbers = {(value.node, value.index): i for i, value in enumerate(graph.results)}
        last_reader = {
            value.node: node
            for node in graph.nodes
            for value in node.inputs
            if isinstance(value, Placeholder)
        }
        made: dict[Node, list[View]] = {}
        for node in graph.nodes:
            sources = [self._find(source, made, memory) for source in node.inputs]
            made[node] = results = []
            for index, (shape, dtype) in enumerate(node.results):
                number = numbers.get((node, index))
                if number is None or out_strides is None:
                    strides = dense_strides(shape, dtype, result_order(node.form, sources[0]))
                else:
                    strides = out_strides[number]
                if number is None:
                    results.append(memory.take(shape, dtype, strides))
                else:
                    results.append(View((first_result + number, 0, dtype), shape, strides))
                    self._written[number] = results[-1], len(self.nodes)
            self.nodes.append(Placed(node, sources, results))
            yield self.nodes[-1]
            for producer in [each for each in made if last_reader.get(each) is node]:
                for index, view in enumerate(made.pop(producer)):
                    if (producer, index) not in numbers:
                        memory.release(view.operand)

    def _find(self, value: Any, made: dict[Node, list[View]], memory: Memory) -> Any:
        if value is None:
            return None
        if isinstance(value, np.ndarray):
            return memory.constant(value)
        return self._inputs[value] if value.node is None else made[value.node][value.index]

    @property
    def results(self) -> list[View]:
        """Those that have been placed, in the graph's order."""
        return [view for _, (view, _) in sorted(self._written.items())]

    def may_replace(self, number: int) -> list[int]:
        """The inputs that are laid out like a result, and that nothing needs once it is written."""
        result, writer = self._written[number]
        node, (first, *others), _ = self.nodes[writer]
        layout = result.strides, result.shape, result.dtype
        numbers = []
        for view in self._inputs.values():
            if (view.strides, view.shape, view.dtype) != layout:
                continue
            read_now = view in others or (view is first and not isinstance(node.form, _IN_PLACE))
            if not read_now and not any(view in later.inputs for later in self.nodes[writer + 1 :]):
                numbers.append(view.operand[0] - self._first_slot)
        return numbers
