"""Turns a graph into a sequence of launches, and binds that to tensors or to NumPy arrays."""

from collections.abc import Sequence
from typing import NamedTuple

from lanewise import _native
from lanewise.arguments import Array, Shape
from lanewise.backends.cpu.arena import WORKSPACE, Arena
from lanewise.backends.cpu.map import copy
from lanewise.backends.explain import explain
from lanewise.backends.gpu.builder import Builder, Tuning
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.gpu.fusion import as_explained, fused
from lanewise.backends.gpu.schedule import remembered_tuning, schedule_node
from lanewise.backends.gpu.support import require_support
from lanewise.backends.placement import Placed, Placement
from lanewise.backends.views import Layout, View, dense_strides, host_layout
from lanewise.dtypes import native
from lanewise.graph import forms
from lanewise.graph.node import Node, Placeholder
from lanewise.graph.trace import Graph


class Compiled(NamedTuple):
    gpu: Gpu
    graph: Graph
    sequence: _native.Launches
    placement: Placement
    nodes: list[tuple[Placed, list[str]]]
    workspace_bytes: int

    @property
    def constants(self) -> list[Array]:
        """An executable keeps these alive, so that later ones find them on the device."""
        return [array for node in self.graph.nodes for array in node.form.constants.values()]

    def explain(self) -> str:
        device = f"{self.gpu.id} ({self.gpu.properties.name})"
        nodes = [(as_explained(placed), notes) for placed, notes in self.nodes]
        return explain(device, nodes, self.workspace_bytes)


class Compiler:
    """Compiles one graph for any strides. Its schedules share their tunings."""

    def __init__(self, graph: Graph, gpu: Gpu) -> None:
        require_support(graph, gpu)
        self._graph, self._gpu = graph, gpu
        # A plan keeps what it was configured with, even if the cache on disk cannot be written.
        self._tunings: dict[Node, Tuning] = {}

    def _dense(self, strides: Sequence[Shape]) -> list[Shape]:
        """The strides that arrays have once they are on the device."""
        dense = []
        for value, each in zip(self._graph.inputs, strides, strict=True):
            if value is not None:
                order = View((0, 0, value.dtype), value.shape, each).order()
                each = dense_strides(value.shape, value.dtype, order)
            dense.append(each)
        return dense

    def _start(self, strides: Sequence[Shape]) -> tuple[Graph, Placement, Builder]:
        dense = self._dense(strides)
        graph = fused(self._graph, dense, self._gpu)
        builder = Builder(self._gpu, len(graph.inputs) + len(graph.results))
        return graph, Placement(graph, dense, 0), builder

    def tune(self, strides: Sequence[Shape]) -> None:
        from lanewise.backends.gpu.tune import tune

        graph, placement, builder = self._start(strides)
        winners = tune(self._gpu, list(placement.walk(None, builder)))
        self._tunings = dict(zip([node.form.origin for node in graph.nodes], winners, strict=True))

    def compile(
        self, strides: Sequence[Shape], out_strides: Sequence[Shape] | None = None
    ) -> Compiled:
        graph, placement, builder = self._start(strides)
        nodes = []
        for placed in placement.walk(out_strides, builder):
            if (origin := placed.node.form.origin) not in self._tunings:
                self._tunings[origin] = remembered_tuning(self._gpu, placed) or Tuning()
            nodes.append((placed, schedule_node(builder, placed, self._tunings[origin])))
        workspace = sum(builder.scratch_bytes)
        return Compiled(self._gpu, graph, builder.sequence(), placement, nodes, workspace)


def for_tensors(compiled: Compiled) -> _native.Executable:
    gpu, graph, sequence, placement, *_ = compiled
    specs = [
        (
            Layout(gpu.id, y.shape, y.dtype, y.strides, graph.quantizations[i]),
            y.nbytes,
            placement.may_replace(i),
        )
        for i, y in enumerate(placement.results)
    ]
    return _native.TensorExecutable(
        graph.name, graph.returns_tuple, sequence, specs, compiled.constants
    )


def for_arrays(
    compiled: Compiled,
    strides: Sequence[Shape],
    out_strides: Sequence[Shape] | None,
    target: _native.Target,
    workspace: _native.Workspace | None = None,
) -> _native.Executable:
    """A CPU program whose middle step is a round trip to the device. The steps around it gather
    and scatter those arrays that do not lie as they do there, or have another byte order."""
    graph, results = compiled.graph, compiled.placement.results
    first_result = WORKSPACE + 1 + len(graph.inputs)
    arena = Arena(first_result + len(results))
    read = {
        each.key for node in graph.nodes for each in node.inputs if isinstance(each, Placeholder)
    }

    def dense(view: View, like: Shape) -> View:
        if view.lies_like(like) and (view.dtype.isnative or not view.nbytes):
            return view
        return arena.take(view.shape, native(view.dtype), like)

    before, sent = [], []
    for i, value in enumerate(graph.inputs):
        if value is None or value.key not in read:
            sent.append(((WORKSPACE, 0, results[0].dtype), 0))
            continue
        x = View((WORKSPACE + 1 + i, 0, value.dtype), value.shape, strides[i])
        if (packed := dense(x, dense_strides(x.shape, x.dtype, x.order()))) is not x:
            before += copy(target, forms.Copy(), x, packed)
        sent.append((packed.operand, packed.nbytes))

    after, fetched, specs = [], [], []
    for i, result in enumerate(results):
        y_strides = result.strides if out_strides is None else out_strides[i]
        y = View((first_result + i, 0, result.dtype), result.shape, y_strides)
        if (packed := dense(y, result.strides)) is not y:
            after += copy(target, forms.Copy(), packed, y)
        fetched.append((packed.operand, packed.nbytes))
        # Every input has been sent before any result arrives.
        layout = host_layout(y, graph.quantizations[i])
        specs.append((y.dtype, y.shape, y.strides, range(len(graph.inputs)), layout))

    steps = [
        *[step.native for step in before],
        compiled.sequence.round_trip(sent, fetched),
        *[step.native for step in after],
    ]
    return _native.ArrayExecutable(
        graph.name,
        steps,
        specs,
        compiled.constants,
        arena.size,
        workspace,
        graph.returns_tuple,
        True,
        False,
    )
