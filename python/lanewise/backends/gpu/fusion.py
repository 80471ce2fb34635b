"""Makes a graph with a node for each group of work. It has no views, and its nodes read whole
arrays, so that placing it tells how long each must live."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import Array, Shape
from lanewise.backends.gpu.axes import distinct
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.gpu.flow import Flow, dense_view
from lanewise.backends.gpu.groups import HOSTS, Group, grouped
from lanewise.backends.gpu.terms import Read, Step, Term, reads_in, terms_in
from lanewise.backends.gpu.walks import Walk
from lanewise.backends.placement import Placed
from lanewise.backends.views import View
from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder
from lanewise.graph.trace import Graph


class Fused(NamedTuple):
    """The form of a group. The slot of a Read is a position among the node's inputs."""

    origin: Node  # Of the traced graph, whatever its strides.
    host: Any  # A form, or None if all the work is element-wise.
    inputs: list[View | None]  # Those of the host, and its results, if they were dense arrays.
    results: list[View]
    loads: list[Term | None]
    store: Term | None
    constants: dict[int, Array]  # By their slots, where the node's inputs are None.

    def describe(self) -> str:
        """All that its launches depend on. The values of numbers and codings do not matter."""

        def of_view(view: View) -> str:
            return f"{view.dtype} {view.shape} {view.strides}" + " coded" * bool(view.coding)

        words = [
            repr(self.host),
            *[of_view(view) for view in (*self.inputs, *self.results) if view],
        ]
        for term in terms_in(*self.loads, self.store):
            if isinstance(term, Step):
                words.append(f"{term.form} {term.dtype} {bool(term.reads)} {bool(term.writes)}")
            else:
                words.append(of_view(term.view) if isinstance(term, Read) else str(term.dtype))
        return "\n".join(words)


def _name(group: Group) -> str:
    members = sorted(group.members, key=lambda work: work.node.serial)
    names = [name for work in members for name in work.node.name.split(" + ")]
    # The nodes that one operator made have its name in a row.
    return " + ".join([name for i, name in enumerate(names) if not i or name != names[i - 1]])


def _overwrites(group: Group) -> list[tuple[int, int]]:
    """An input may be the result if each element is read only for its own position."""
    if group.host and not isinstance(group.host.form, forms.LINEWISE):
        return []
    reads = list(reads_in(*group.loads, group.store))
    walks = [(read.view.operand[0], Walk.of(read)) for read in reads]
    strays = {slot for slot, walk in walks if walk.start or not walk.is_whole}
    if group.host and not isinstance(group.host.form, HOSTS):
        strays |= {read.view.operand[0] for read in reads[1:]}
    result = group.root.results[0].view
    return [
        (i, 0)
        for i, view in enumerate([each.view for each in group.arrays])
        if i not in strays and view.shape == result.shape and view.lies_like(result.strides)
    ]


def _node(group: Group) -> Node:
    root, host, _, arrays, loads, store = group
    inputs: list[View | None] = []
    results: list[View] = []
    if host:
        views = [use and use.view for use in host.uses[: len(loads)]]
        for view, term in zip(views, loads, strict=True):
            inputs.append(
                dense_view(view.shape, term.dtype, view.order()) if view and term else None
            )
        results = [each.view for each in host.results]
        if inputs[0] and views[0] and inputs[0].dtype == views[0].dtype:  # No table decoded it.
            inputs[0] = inputs[0].coded(host.node.reads)
        results[0] = results[0].coded(host.node.writes)
    values = [each.value for each in arrays]
    placeholders = [value if isinstance(value, Placeholder) else None for value in values]
    constants = {i: value for i, value in enumerate(values) if isinstance(value, np.ndarray)}
    form = Fused(root.node, host and host.form, inputs, results, loads, store, constants)
    shapes = [(each.view.shape, each.view.dtype) for each in root.results]
    node = Node(form, tuple(placeholders) or (None,), *shapes)
    node.name, node.orders = _name(group), root.orders
    node.overwrites = _overwrites(group)
    for index, stored in enumerate(root.results):
        stored.value = node.result(index)
    return node


def fused(graph: Graph, input_strides: Sequence[Shape], gpu: Gpu) -> Graph:
    flow = Flow(graph, input_strides)
    nodes = [_node(group) for group in grouped(flow.works, gpu)]
    results: list[Any] = [stored.value for stored in flow.results]
    return graph._replace(nodes=nodes, results=results)


def as_explained(placed: Placed) -> Placed:
    """With the parts that it reads of each array, or else the whole of it."""
    form: Fused = placed.node.form
    parts: dict[int, list[View]] = {}
    for read in reads_in(*form.loads, form.store):
        view = read.view
        shape = distinct(view, view.shape)
        parts.setdefault(view.operand[0], []).append(View(view.operand, shape, view.strides))
    inputs = []
    for slot, views in parts.items():
        array = form.constants[slot] if slot in form.constants else placed.inputs[slot]
        whole = View((slot, 0, views[0].dtype), array.shape, array.strides)
        inputs += views if sum([view.nbytes for view in views]) < whole.nbytes else [whole]
    return placed._replace(inputs=inputs)
