"""The road of a direct call: trace one operator, compile it, and remember it by its signature."""

from collections.abc import Callable
from typing import Any

from lanewise import _native
from lanewise.arguments import named, require_unmasked, to_array
from lanewise.backends.cpu import target
from lanewise.backends.cpu.compile import compile_graph
from lanewise.backends.device import find_gpu
from lanewise.graph.node import Node, Placeholder, Value, quantization_in
from lanewise.graph.trace import Graph, copy_of, graph_of
from lanewise.operands import device_of, run_mixed, strides_of_out

# An entry takes a kilobyte or two, and holds no array but the scales of channels.
MAX_CACHED_CALLS = 4096


class Operation:
    """An operator's name, and a function from its inputs and parameters to its node."""

    __slots__ = ("build", "name")

    def __init__(self, name: str, build: Callable[..., Node]) -> None:
        self.name = name
        self.build = build

    def record(self, inputs: tuple[Any, ...], parameters: tuple[Any, ...]) -> Any:
        """Adds the operator's node to the graph of `inputs`, and gives its placeholders."""
        try:
            node = self.build(*inputs, *parameters)
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            raise named(self.name, error) from None
        node.claim(self.name)
        return node.result() if len(node.results) == 1 else (node.result(0), node.result(1))


def placeholders_for(name: str, arrays: tuple[Any, ...]) -> tuple[Placeholder | None, ...]:
    for array in arrays:
        require_unmasked(f"{name}: an input", array)
    return tuple([None if array is None else Placeholder.of(array) for array in arrays])


def compile_for(
    graph: Graph, arrays: tuple[Any, ...], out: Any, workspace: _native.Workspace | None = None
) -> _native.Executable:
    """For the device that the arrays are on, and for their strides."""
    device = device_of(graph.name, arrays)
    strides = [() if array is None else array.strides for array in arrays]
    out_strides = strides_of_out(graph, out, device)
    if device and (gpu := find_gpu(graph.name, device)):
        # Imported here, because it would make every start half as long again.
        from lanewise.backends.gpu.compile import Compiler, for_tensors

        return for_tensors(Compiler(graph, gpu).compile(strides, out_strides))
    return compile_graph(graph, strides, out_strides, target.current(), workspace).executable


def _compile(
    operation: Operation, out: Any, arrays: tuple[Any, ...], parameters: tuple[Any, ...]
) -> _native.Executable:
    inputs = placeholders_for(operation.name, arrays)
    graph = graph_of(operation.name, inputs, operation.record(inputs, parameters))
    return compile_for(graph, arrays, out)


def _divert(
    operation: Operation, out: Any, inputs: tuple[Any, ...], parameters: tuple[Any, ...]
) -> Any:
    """Takes a call that is being traced, or whose inputs are not yet of one kind."""
    name = operation.name
    if not any(isinstance(value, Placeholder) for value in inputs):
        return run_mixed(name, inputs, out, lambda xs, y: call(operation, y, xs, parameters))
    if out is not None:
        raise TypeError(
            f"{name}: out cannot be used in a traced function; "
            "return the result, and pass out to Plan.run"
        )
    values = [x if x is None or isinstance(x, Placeholder) else _constant(name, x) for x in inputs]
    return operation.record(tuple(values), parameters)


def _constant(name: str, x: Any) -> Value:
    """It is copied now, so that later changes to the user's array leave the plan alone."""
    return copy_of(name, x) if quantization_in(x) else to_array(name, x).copy("K")


CACHE = _native.CallCache(_compile, _divert, MAX_CACHED_CALLS)
call = CACHE.call


def select_target(name: str) -> None:
    """Moves later calls to another CPU target. Plans keep the one they were configured with."""
    target.select(name)
    CACHE.clear()
