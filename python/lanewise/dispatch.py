"""The road of a direct call: trace one operator, compile it, and remember it by its signature."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy.exceptions import AxisError

from lanewise import _native
from lanewise.arguments import require_unmasked, to_array
from lanewise.backends.cpu import target
from lanewise.backends.cpu.compile import compile_graph
from lanewise.backends.device import find_gpu
from lanewise.backends.gpu.compile import Compiler, for_tensors
from lanewise.graph.node import Node, Placeholder
from lanewise.graph.trace import graph_of
from lanewise.operands import device_of, run_mixed, strides_of_out

# An entry takes a kilobyte or two, and holds no array.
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
        except (TypeError, ValueError) as error:
            if isinstance(error, AxisError) and error.axis is not None and error.ndim is not None:
                raise AxisError(error.axis, error.ndim, self.name) from None
            error.args = (f"{self.name}: {error}",)
            raise
        node.name = self.name
        results = node.placeholders()
        return results[0] if len(results) == 1 else tuple(results)


def _compile(
    operation: Operation, out: Any, arrays: tuple[Any, ...], parameters: tuple[Any, ...]
) -> _native.Executable:
    inputs: list[Placeholder | None] = []
    for array in arrays:
        require_unmasked(f"{operation.name}: an input", array)
        inputs.append(None if array is None else Placeholder(array.shape, array.dtype))
    device = device_of(operation.name, arrays)
    graph = graph_of(operation.name, inputs, operation.record(tuple(inputs), parameters))
    strides = [() if array is None else array.strides for array in arrays]
    out_strides = strides_of_out(graph, out, device)
    if device and (gpu := find_gpu(operation.name, device)):
        return for_tensors(Compiler(graph, gpu).compile(strides, out_strides))
    return compile_graph(graph, strides, out_strides, target.current()).executable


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
    # A constant is copied now, so that later changes to the user's array leave the plan alone.
    values = [
        x if x is None or isinstance(x, Placeholder) else to_array(name, x).copy("K")
        for x in inputs
    ]
    return operation.record(tuple(values), parameters)


CACHE = _native.CallCache(_compile, _divert, MAX_CACHED_CALLS)
call = CACHE.call


def select_target(name: str) -> None:
    """Moves later calls to another CPU target. Plans keep the one they were configured with."""
    target.select(name)
    CACHE.clear()
