"""Gives every value of a graph a place and strides, in the same way on every device."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from lanewise.arguments import Array, Shape
from lanewise.backends.views import Operand, View, dense_strides, viewed
from lanewise.dtypes import DType, native
from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder, Value
from lanewise.graph.trace import Graph


class Memory(Protocol):
    """Where a device keeps what is neither an input nor a result."""

    def constant(self, array: Array) -> View: ...
    def take(self, shape: Shape, dtype: DType, strides: Shape) -> View: ...
    def release(self, operand: Operand) -> None: ...


class Placed(NamedTuple):
    node: Node
    inputs: list[Any]  # Views, and None for what was left out.
    results: list[View]

    @property
    def views(self) -> list[View]:
        return [view for view in (*self.inputs, *self.results) if view]

    def with_codings(self) -> Placed:
        node, (x, *inputs), (y, *results) = self
        if not (node.reads or node.writes):
            return self
        return Placed(node, [x.coded(node.reads), *inputs], [y.coded(node.writes), *results])


def result_order(node: Node, inputs: Sequence[Any], index: int = 0) -> Sequence[int]:
    """A result keeps the order that its input's axes have in memory, or its largest input's."""
    form, x = node.form, inputs[0]
    if node.orders:
        return node.orders[index]
    if isinstance(form, forms.Statistics):
        return 0, 1
    if isinstance(form, forms.Pointwise):
        x = max(inputs, key=lambda view: math.prod(view.shape)).broadcast(node.results[0][0])
    order: list[int] = x.order()
    if isinstance(form, forms.Reduce) and not form.keepdims:
        kept = [axis for axis in range(len(order)) if axis not in form.axes]
        return [kept.index(axis) for axis in order if axis in kept]
    return order


def may_overwrite(node: Node, position: int, index: int) -> bool:
    """Whether a node is done with each element of an input before it writes its counterpart."""
    if node.overwrites is not None:
        return (position, index) in node.overwrites
    if isinstance(node.form, forms.Pointwise):
        return True
    return position == 0 and isinstance(node.form, (*forms.ELEMENTWISE, *forms.LINEWISE))


def may_share(placed: Placed, index: int, memory: View, aliases: Collection[int]) -> bool:
    """Whether a result may be `memory`, which the inputs at the positions in `aliases` lie in."""
    node, inputs, _ = placed
    return node.results[index] == (memory.shape, memory.dtype) and all(
        [
            may_overwrite(node, i, index)
            and (inputs[i].operand, inputs[i].shape) == (memory.operand, memory.shape)
            and inputs[i].lies_like(memory.strides)
            for i in aliases
        ]
    )


class _Block:
    """The memory of an intermediate, which its views share."""

    __slots__ = ("reads", "view")

    def __init__(self, view: View) -> None:
        self.view = view
        self.reads = 0  # That are still to come.


class Placement:
    """The graph's inputs have the slots from `first_slot` on, and its results follow them."""

    def __init__(self, graph: Graph, input_strides: Sequence[Shape], first_slot: int) -> None:
        self._graph = graph
        self._first_slot = first_slot
        self._inputs = {
            value.key: View((first_slot + i, 0, value.dtype), value.shape, input_strides[i])
            for i, value in enumerate(graph.inputs)
            if value is not None
        }
        self._written: dict[int, tuple[int, int]] = {}  # Each result's node, and its index there.
        self._blocks: dict[Hashable, _Block] = {}
        self._reads: dict[Hashable, int] = {}
        self.views = dict(self._inputs)  # By the keys of their values.
        self.nodes: list[Placed] = []

    def walk(self, out_strides: Sequence[Shape] | None, memory: Memory) -> Iterator[Placed]:
        """Places the nodes in order, and gives those that have work to do. An intermediate is
        released after its last reader's turn, unless that reader's result takes its place."""
        graph = self._graph
        if len(graph.nodes) > 1:
            self._reads = Counter([key for node in graph.nodes for key in _keys(node.inputs)])
        numbers = {value.key: i for i, value in enumerate(graph.results)}
        for node in graph.nodes:
            placed = Placed(node, [self._find(value, memory) for value in node.inputs], [])
            read = [self._blocks.get(key) for key in _keys(node.inputs)]
            for block in filter(None, read):
                block.reads -= 1
            if isinstance(node.form, forms.VIEWS):
                placed = self._place_view(placed, read[0], memory)
            else:
                self._place_results(placed, read, numbers, out_strides, memory)
            if placed.results:
                self.nodes.append(placed)
                yield placed
            made = [self._blocks.get((node, index)) for index in range(len(node.results))]
            for block in dict.fromkeys(filter(None, read + made)):
                if not block.reads:
                    memory.release(block.view.operand)

    def _find(self, value: Any, memory: Memory) -> Any:
        if value is None:
            return None
        return memory.constant(value) if isinstance(value, np.ndarray) else self.views[value.key]

    def _bind(self, key: Hashable, view: View, block: _Block | None) -> None:
        self.views[key] = view
        if block:
            self._blocks[key] = block
            block.reads += self._reads.get(key, 0)

    def _place_view(self, placed: Placed, block: _Block | None, memory: Memory) -> Placed:
        """Gives the copy that it needs, or else no results."""
        node, (x,), _ = placed
        shape = node.results[0][0]
        if not (view := viewed(node.form, x, shape)):
            dtype = native(x.dtype)
            copy = memory.take(x.shape, dtype, dense_strides(x.shape, dtype, range(len(x.shape))))
            placed = Placed(node.like(forms.Copy(), node.inputs, (x.shape, dtype)), [x], [copy])
            placed.node.orders = None
            view, block = viewed(node.form, copy, shape), _Block(copy)
        assert view is not None
        self._bind((node, 0), view, block)
        return placed

    def _place_results(
        self,
        placed: Placed,
        read: list[_Block | None],
        numbers: dict[Hashable, int],
        out_strides: Sequence[Shape] | None,
        memory: Memory,
    ) -> None:
        node, inputs, results = placed
        dead = [block for block in dict.fromkeys(read) if block and not block.reads]
        for index, (shape, dtype) in enumerate(node.results):
            number, block = numbers.get((node, index)), None
            if number is None or out_strides is None:
                strides = dense_strides(shape, dtype, result_order(node, inputs, index))
            else:
                strides = out_strides[number]
            if number is not None:
                slot = self._first_slot + len(self._graph.inputs) + number
                results.append(View((slot, 0, dtype), shape, strides))
                self._written[number] = len(self.nodes), index
            else:
                for each in dead:
                    aliases = [i for i, other in enumerate(read) if other is each]
                    if each.view.strides == strides and may_share(
                        placed, index, each.view, aliases
                    ):
                        dead.remove(block := each)
                        break
                block = block or _Block(memory.take(shape, dtype, strides))
                results.append(block.view)
            self._bind((node, index), results[-1], block)

    @property
    def results(self) -> list[View]:
        """Those that have been placed, in the graph's order."""
        return [self.nodes[i].results[index] for _, (i, index) in sorted(self._written.items())]

    def may_replace(self, number: int) -> list[int]:
        """The inputs that are laid out like a result, and that nothing needs once it is written."""
        position, index = self._written[number]
        writer, *later = self.nodes[position:]
        return [
            view.operand[0] - self._first_slot
            for view in self._inputs.values()
            if view.strides == writer.results[index].strides
            and may_share(writer, index, view, _readers(writer, view))
            and not any([_readers(placed, view) for placed in later])
        ]


def _keys(values: Sequence[Value | None]) -> list[Hashable]:
    return [value.key if isinstance(value, Placeholder) else None for value in values]


def _readers(placed: Placed, memory: View) -> list[int]:
    """The positions of the inputs that lie in the same slot."""
    slot = memory.operand[0]
    return [i for i, view in enumerate(placed.inputs) if view and view.operand[0] == slot]
