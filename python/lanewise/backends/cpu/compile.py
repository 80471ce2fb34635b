"""Turns a graph into a native program, by scheduling each node for the CPU."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lanewise import _native
from lanewise.arguments import Shape
from lanewise.backends.cpu.arena import WORKSPACE, Arena
from lanewise.backends.cpu.cuts import fits
from lanewise.backends.cpu.loops import Step, count_tiles
from lanewise.backends.cpu.lower import lowered
from lanewise.backends.cpu.schedule import bytes_moved, schedule_node
from lanewise.backends.cpu.threads import get_num_threads
from lanewise.backends.cpu.tiles import tiled
from lanewise.backends.explain import count, explain
from lanewise.backends.placement import Placed, Placement
from lanewise.backends.views import View, ceil_div, host_layout
from lanewise.graph import forms
from lanewise.graph.trace import Graph

# Work that moves less than this is over in a few microseconds, sooner than another Python thread
# could make use of the GIL.
RELEASE_GIL_BYTES = 128 << 10


def _fused(
    graph: Graph,
    input_strides: Sequence[Shape],
    out_strides: Sequence[Shape] | None,
    target: _native.Target,
) -> Graph:
    def views_of(graph: Graph) -> dict[Hashable, View]:
        placement = Placement(graph, input_strides, WORKSPACE + 1)
        list(placement.walk(out_strides, _arena_for(graph)))
        return placement.views

    if len(graph.nodes) == 1 and not isinstance(graph.nodes[0].form, forms.Softmax):
        return graph
    views = views_of(graph)
    graph = lowered(graph, target, views)
    works = [node for node in graph.nodes if not isinstance(node.form, forms.VIEWS)]
    if len(works) == 1 or fits(max([view.nbytes for view in views.values()])):
        return graph
    return tiled(graph, views_of(graph))


def _arena_for(graph: Graph) -> Arena:
    return Arena(WORKSPACE + 1 + len(graph.inputs) + len(graph.results))


def _describe(step: Step) -> str:
    loops, grain = step.nest
    tasks = ceil_div(count_tiles(loops) * step.splits, grain)
    threads = count(min(tasks, get_num_threads()), "thread")
    return f"{step.kernel}; {count(tasks, 'task')} on {threads}"


class Compiled(NamedTuple):
    executable: _native.Executable
    result_strides: list[Shape]
    target: str
    nodes: list[tuple[Placed, list[Step]]]
    workspace_bytes: int

    def explain(self) -> str:
        nodes = [(placed, [_describe(step) for step in steps]) for placed, steps in self.nodes]
        return explain(f"the CPU ({self.target})", nodes, self.workspace_bytes)


def compile_graph(
    graph: Graph,
    input_strides: Sequence[Shape],
    out_strides: Sequence[Shape] | None,
    target: _native.Target,
    workspace: _native.Workspace | None = None,
) -> Compiled:
    """Schedules `graph` for inputs with these strides, and perhaps for an `out` with those."""
    graph = _fused(graph, input_strides, out_strides, target)
    placement = Placement(graph, input_strides, WORKSPACE + 1)
    arena = _arena_for(graph)
    nodes: list[tuple[Placed, list[Step]]] = []
    moved, has_written, may_refuse_late = 0, False, False
    for placed in placement.walk(out_strides, arena):
        may_refuse_late |= has_written and isinstance(placed.node.form, forms.Unpool)
        has_written |= any([view.operand[0] != WORKSPACE for view in placed.results])
        moved += bytes_moved(placed)
        nodes.append((placed, schedule_node(target, placed)))

    may_get_out = out_strides is not None or workspace is not None
    specs = [
        (
            view.dtype,
            view.shape,
            view.strides,
            placement.may_replace(i) if may_get_out else [],
            host_layout(view, graph.quantizations[i]),
        )
        for i, view in enumerate(placement.results)
    ]
    executable = _native.ArrayExecutable(
        graph.name,
        [step.native for _, steps in nodes for step in steps],
        specs,
        arena.constants,
        arena.size,
        workspace,
        graph.returns_tuple,
        moved >= RELEASE_GIL_BYTES,
        may_refuse_late,
    )
    return Compiled(executable, [spec[2] for spec in specs], target.name, nodes, arena.size)
