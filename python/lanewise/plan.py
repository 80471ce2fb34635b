"""Checking and compiling a function of several operators ahead of its data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from lanewise import _native
from lanewise.arguments import Array, Shape, flag, require_unmasked, to_array
from lanewise.backends.cpu import target
from lanewise.backends.cpu.compile import compile_graph
from lanewise.backends.device import Device, find_gpu
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.views import CPU, dense_strides
from lanewise.dispatch import CACHE
from lanewise.graph.node import Placeholder, TensorInfo, quantization_in
from lanewise.graph.trace import Graph, graph_of
from lanewise.operands import device_of, run_mixed, strides_of_out
from lanewise.quantization import describe_type
from lanewise.tensor import Tensor

type Example = TensorInfo | Array | Tensor

# A plan is scheduled once for each combination of strides that it meets, and keeps this many.
MAX_SCHEDULES = 8


class Status(NamedTuple):
    """What `validate` found. It is true if `configure` would succeed."""

    error: Exception | None = None

    @property
    def message(self) -> str:
        return "" if self.error is None else str(self.error)

    def __bool__(self) -> bool:
        return self.error is None


class _Schedules(ABC):
    """Compiles one graph for each combination of strides. It is apart from `Plan` so that the
    native cache, which the garbage collector cannot see into, has no way back to its owner."""

    def __init__(self, graph: Graph, examples: list[Example], device: str) -> None:
        self.graph = graph
        self.device = device
        self.inputs = tuple(map(TensorInfo.of, examples))
        self.target = target.current()
        self.workspace = _native.Workspace()
        self.strides = [
            dense_strides(each.shape, each.dtype, range(each.ndim))
            if isinstance(each, TensorInfo)
            else each.strides
            for each in examples
        ]

    @abstractmethod
    def explain(self) -> str: ...

    @abstractmethod
    def _compile(
        self, strides: list[Shape], out_strides: list[Shape] | None, is_resident: bool
    ) -> _native.Executable: ...

    def find(
        self, _operation: None, out: Any, arrays: tuple[Any, ...], _parameters: Any
    ) -> _native.Executable:
        self._check(arrays)
        device = self.place_of(arrays)
        strides = [array.strides for array in arrays]
        return self._compile(strides, strides_of_out(self.graph, out, device), device is not None)

    def place_of(self, inputs: tuple[Any, ...]) -> str | None:
        if (device := device_of("Plan.run", inputs)) not in (None, self.device):
            raise ValueError(
                f"Plan.run: an input is on {device}, but the plan is for {self.device}; "
                "move it with to_device"
            )
        return device

    def _check(self, arrays: tuple[Any, ...]) -> None:
        if len(arrays) != len(self.inputs):
            raise TypeError(
                f"Plan.run: the plan takes {len(self.inputs)} inputs, not {len(arrays)}"
            )
        for i, (array, info) in enumerate(zip(arrays, self.inputs, strict=True)):
            if array is None:
                raise TypeError(f"Plan.run: input {i} must be an array, not None")
            require_unmasked(f"Plan.run: input {i}", array)
            given, wanted = (array.dtype, quantization_in(array)), (info.dtype, info.quantization)
            if given != wanted or array.shape != info.shape:
                raise (TypeError if given != wanted else ValueError)(
                    f"Plan.run: input {i} has shape {array.shape} and dtype "
                    f"{describe_type(*given)}, but the plan is for shape {info.shape} and dtype "
                    f"{describe_type(*wanted)}; configure another plan"
                )


class _CpuSchedules(_Schedules):
    def __init__(self, graph: Graph, examples: list[Example]) -> None:
        super().__init__(graph, examples, CPU)
        self._configured = compile_graph(graph, self.strides, None, self.target, self.workspace)

    def explain(self) -> str:
        return self._configured.explain()

    def _compile(
        self, strides: list[Shape], out_strides: list[Shape] | None, is_resident: bool
    ) -> _native.Executable:
        if strides == self.strides and out_strides in (None, self._configured.result_strides):
            return self._configured.executable
        return compile_graph(
            self.graph, strides, out_strides, self.target, self.workspace
        ).executable


class _GpuSchedules(_Schedules):
    """The GPU's scheduler is imported where it is used, to spare every other start."""

    def __init__(self, graph: Graph, examples: list[Example], gpu: Gpu, tune: bool) -> None:
        from lanewise.backends.gpu.compile import Compiler

        super().__init__(graph, examples, gpu.id)
        self._compiler = Compiler(graph, gpu)
        if tune:
            self._compiler.tune(self.strides)
            CACHE.clear()  # So that direct calls find the winners too.
        self._configured = self._compiler.compile(self.strides)

    def explain(self) -> str:
        return self._configured.explain()

    def _compile(
        self, strides: list[Shape], out_strides: list[Shape] | None, is_resident: bool
    ) -> _native.Executable:
        from lanewise.backends.gpu.compile import for_arrays, for_tensors

        compiled, on_device = self._configured, out_strides if is_resident else None
        result_strides = [view.strides for view in compiled.placement.results]
        if strides != self.strides or on_device not in (None, result_strides):
            compiled = self._compiler.compile(strides, on_device)
        if is_resident:
            return for_tensors(compiled)
        return for_arrays(compiled, strides, out_strides, self.target, self.workspace)


class Plan:
    """A function compiled for inputs of fixed shapes and types. `configure` makes one."""

    def __init__(self, schedules: _Schedules) -> None:
        self._schedules = schedules
        self._call = _native.CallCache(schedules.find, _decline, MAX_SCHEDULES).call
        self.device = schedules.device
        self.inputs = schedules.inputs
        graph = schedules.graph
        results = map(Placeholder.standing_for, graph.results, graph.quantizations, strict=True)
        self.outputs = tuple(map(TensorInfo.of, results))

    def run(self, *inputs: Any, out: Any = None) -> Any:
        """Computes the function. `out` is an array, or a tuple if the function returns one.

        Arrays give arrays, on any device, and tensors give tensors without waiting for a GPU. The
        inputs may have any strides, and several threads may run one plan at once.
        """
        result = self._call(None, out, inputs, ())
        if result is None:
            self._schedules.place_of(inputs)
            return run_mixed("Plan.run", inputs, out, lambda xs, y: self._call(None, y, xs, ()))
        return result

    def explain(self) -> str:
        """The steps for inputs laid out like the examples: their kernels, their threads or work
        groups, and the bytes moved."""
        return self._schedules.explain()

    def __repr__(self) -> str:
        return f"<Plan from {list(self.inputs)} to {list(self.outputs)} on {self.device}>"


def _decline(*_call: Any) -> None:
    """Hands inputs that are not yet of one kind back to `Plan.run`."""


def _trace(
    function: Callable[..., Any], inputs: tuple[Any, ...], device: str | Device | None
) -> tuple[Graph, list[Example], Gpu | None]:
    gpu = find_gpu(
        "configure", (device_of("configure", inputs) or CPU) if device is None else device
    )
    if any(isinstance(each, tuple) for each in inputs):
        raise TypeError("configure: an input is a tuple; give a shape as TensorInfo(shape, dtype)")
    examples = [
        each if isinstance(each, TensorInfo | Tensor) else to_array("configure", each)
        for each in inputs
    ]
    placeholders = [Placeholder.of(each) for each in examples]
    graph = graph_of("configure", placeholders, function(*placeholders))
    return graph._replace(name="Plan.run"), examples, gpu


def configure(
    function: Callable[..., Any],
    *inputs: Any,
    device: str | Device | None = None,
    tune: bool = False,
) -> Plan:
    """Traces `function` on placeholders and compiles it.

    Each input is a `TensorInfo`, or an example array or tensor. Arrays that the function closes
    over are constants, and are copied now. Without `device`, the plan is for where the examples
    live. On a GPU, `tune` times several shapes of work group, and remembers the fastest.
    """
    tune = flag("configure: tune", tune)
    graph, examples, gpu = _trace(function, inputs, device)
    return Plan(
        _GpuSchedules(graph, examples, gpu, tune) if gpu else _CpuSchedules(graph, examples)
    )


def validate(
    function: Callable[..., Any], *inputs: Any, device: str | Device | None = None
) -> Status:
    """Says whether `configure` would accept these arguments, and if not, why."""
    try:
        graph, examples, gpu = _trace(function, inputs, device)
        if gpu:
            from lanewise.backends.gpu.support import may_pass_a_limit, require_support

            require_support(graph, gpu)
            if may_pass_a_limit(graph, gpu):
                _GpuSchedules(graph, examples, gpu, False)
    except Exception as error:
        return Status(error)
    return Status()
