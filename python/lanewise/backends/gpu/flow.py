"""A graph's data flow, with its views resolved: which work reads which arrays, and how they lie."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import Shape
from lanewise.backends.placement import result_order
from lanewise.backends.views import View, dense_strides, order_of, viewed
from lanewise.dtypes import DType, native
from lanewise.graph import forms
from lanewise.graph.node import Node, Value
from lanewise.graph.trace import Graph

# The rows of its table that a form reads.
TABLE_ROWS = {forms.Affine: 3, forms.Quantize: 2}

# Ways of looking at an array, one after another: each a view's form, or None to broadcast, and the
# shape that it gives.
type Lens = tuple[tuple[forms.Slice | forms.Reshape | None, Shape], ...]


def dense_view(shape: Shape, dtype: DType, order: Sequence[int]) -> View:
    return View((0, 0, native(dtype)), shape, dense_strides(shape, dtype, order))


def through(view: View, lens: Lens) -> View | None:
    """None if some reshape needs a copy."""
    for form, shape in lens:
        if form is None:
            # An extent of one keeps its stride, so that a batch of one is like any other.
            pairs = zip(view.shape[::-1], view.strides[::-1], shape[::-1], strict=False)
            strides = [stride * (n == extent) for n, stride, extent in pairs][::-1]
            view = View(view.operand, shape, (0,) * (len(shape) - len(strides)) + tuple(strides))
        elif (seen := viewed(form, view, shape)) is None:
            return None
        else:
            view = seen
    return view


@dataclass(eq=False)
class Stored:
    """A dense array, as it would lie in memory: an input, a constant, or the result of work.

    It does not know its maker or its users. Cycles would keep constants on a device until the
    garbage collector came.
    """

    view: View
    value: Value | None = None  # Stands for it in the fused graph.
    is_result: bool = False


class Use(NamedTuple):
    stored: Stored
    lens: Lens = ()

    def then(self, form: forms.Slice | forms.Reshape | None, shape: Shape) -> Use:
        return Use(self.stored, (*self.lens, (form, shape)))

    @property
    def view(self) -> View:
        view = through(self.stored.view, self.lens)
        assert view is not None
        return view

    def spread_to(self, shape: Shape) -> Use:
        return self if self.view.shape == shape else self.then(None, shape)

    def row(self, row: int, axis: int, shape: Shape) -> Use:
        """Of a table with a column for each place along `axis`."""
        axes = tuple([1 if i == axis else None for i in range(len(shape))])
        return self.then(forms.Slice((row, 0), axes, (1,) * len(shape)), shape)


@dataclass(eq=False)
class Work:
    node: Node  # Of the graph. For a reshape, this is the copy that it needs.
    form: Any
    uses: list[Use | None]
    results: list[Stored]

    @property
    def orders(self) -> list[Shape]:
        return [tuple(each.view.order()) for each in self.results]

    @property
    def is_elementwise(self) -> bool:
        return isinstance(self.form, forms.ELEMENTWISE)

    @property
    def operands(self) -> list[Use]:
        """Those of element-wise work, each in the shape of its result."""
        shape, uses = self.results[0].view.shape, [use for use in self.uses if use]
        if rows := TABLE_ROWS.get(type(self.form)):
            return [uses[0], *[uses[1].row(i, self.form.channel_axis, shape) for i in range(rows)]]
        return [use.spread_to(shape) for use in uses]


class Flow:
    def __init__(self, graph: Graph, input_strides: Sequence[Shape]) -> None:
        self.works: list[Work] = []
        self._uses: dict[Hashable, Use] = {}
        for value, strides in zip(graph.inputs, input_strides, strict=True):
            if value is not None:
                view = View((0, 0, native(value.dtype)), value.shape, strides)
                self._uses[value.key] = Use(Stored(view, value))
        for node in graph.nodes:
            uses = [None if value is None else self._use_of(value) for value in node.inputs]
            if isinstance(node.form, forms.VIEWS):
                self._add_view(node, uses[0])
            else:
                self._add_work(node, uses)
        self.results = [self._uses[value.key].stored for value in graph.results]
        for stored in self.results:
            stored.is_result = True

    def _use_of(self, value: Value) -> Use:
        if not isinstance(value, np.ndarray):
            return self._uses[value.key]
        if (key := ("constant", id(value))) not in self._uses:
            view = dense_view(value.shape, value.dtype, order_of(value))
            self._uses[key] = Use(Stored(view.broadcast(view.shape), value))
        return self._uses[key]

    def _append(
        self, node: Node, form: Any, uses: list[Use | None], results: list[View]
    ) -> list[Stored]:
        self.works.append(Work(node, form, uses, [Stored(view) for view in results]))
        return self.works[-1].results

    def _add_view(self, node: Node, use: Use | None) -> None:
        assert use is not None
        x, (shape, dtype) = use.view, node.results[0]
        if viewed(node.form, x, shape) is None:
            copy = dense_view(x.shape, dtype, range(len(x.shape)))
            use = Use(self._append(node, forms.Copy(), [use], [copy])[0])
        self._uses[node, 0] = use.then(node.form, shape)

    def _add_work(self, node: Node, uses: list[Use | None]) -> None:
        views = [use and use.view for use in uses]
        results = [
            dense_view(shape, dtype, result_order(node, views, index))
            for index, (shape, dtype) in enumerate(node.results)
        ]
        for index, stored in enumerate(self._append(node, node.form, uses, results)):
            self._uses[node, index] = Use(stored)
