"""The extension module. The C++ header of each form says what its arguments mean."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

type _DType = np.dtype[Any]
type _Operand = tuple[Any, ...]
type _Nest = tuple[Sequence[tuple[int, ...]], int]
type _WindowAxis = tuple[int, int, int, int, int, int, int, int]
type _Stages = Sequence[tuple[MapOp, _DType, tuple[float, ...]]]
type _Reduction = tuple[
    _Operand,
    _Operand,
    _DType,
    _Stages,
    _Stages,
    Direction,
    _Nest,
    _Nest,
    int,
    int,
    _Operand | None,
    int,
    _Operand | None,
    _Operand | None,
]

CHAINS: int
LEAST_PICKING_LANES: int
LEAST_SAMPLED_LENGTH: int
MAX_CHAIN: int
MAX_WINDOW_STEP: int
STREAMS: int
TINY_ROW: int

class MapOp:
    __members__: ClassVar[dict[str, MapOp]]

class Formula:
    __members__: ClassVar[dict[str, Formula]]

class Fold:
    __members__: ClassVar[dict[str, Fold]]

class Border:
    __members__: ClassVar[dict[str, Border]]

class Direction:
    ACROSS: ClassVar[Direction]
    ALONG: ClassVar[Direction]

class Step: ...

class Target:
    @property
    def name(self) -> str: ...
    def lanes(self, lane: _DType, /) -> int: ...
    def folds(self, lane: _DType, fold: Fold, direction: Direction, x: _DType, /) -> bool: ...
    def slides(self, lane: _DType, fold: Fold, x: _DType, picks: bool, /) -> bool: ...
    def widest_between(self, x: _DType, stages: _Stages, y: _DType, /) -> int: ...
    def map(
        self,
        x: _Operand,
        y: _Operand,
        nest: _Nest,
        stages: _Stages,
        streaming: bool,
        coefficients: _Operand | None,
        coefficient_spacing: int,
        least_norm: float | None,
        /,
    ) -> Step: ...
    def weighs(self, lane: _DType, x: _DType, /) -> bool: ...
    def softmax(
        self,
        x: _Operand,
        y: _Operand,
        lane: _DType,
        nest: _Nest,
        takes_log: bool,
        /,
    ) -> Step: ...
    def reduce(self, fold: Fold, schedule: _Reduction, divisor: float, root: bool, /) -> Step: ...
    def pointwise(
        self,
        formula: Formula,
        lane: _DType,
        x: Sequence[_Operand],
        y: _Operand,
        nest: _Nest,
        reads: _Stages,
        writes: _Stages,
        streaming: bool,
        /,
    ) -> Step: ...
    def normalize(
        self,
        schedule: _Reduction,
        norm: tuple[float, float, float, bool, _Operand | None, _Operand | None],
        streaming: bool,
        /,
    ) -> Step: ...
    def statistics(
        self,
        vectors: Sequence[tuple[_Operand, int] | None],
        y: _Operand,
        channels: int,
        epsilon: float,
        /,
    ) -> Step: ...
    def window(
        self,
        x: _Operand,
        y: _Operand,
        indices: _Operand | None,
        nest: _Nest,
        axes: Sequence[_WindowAxis],
        fold: Fold,
        lane: _DType,
        reads: _Stages,
        writes: _Stages,
        zero_point: int,
        exclude_padding: bool,
        separable: bool,
        flat: bool,
        picked: int,
        prefetch: bool,
        /,
    ) -> Step: ...
    def strips(
        self,
        x: _Operand,
        y: _Operand,
        indices: _Operand | None,
        nest: _Nest,
        axes: Sequence[_WindowAxis],
        fold: Fold,
        lane: _DType,
        zero_point: int,
        exclude_padding: bool,
        /,
    ) -> Step | None: ...
    def pad(
        self,
        x: _Operand,
        y: _Operand,
        nest: _Nest,
        axes: Sequence[tuple[int, int, int]],
        border: Border,
        value: bytes,
        /,
    ) -> Step: ...
    def unpool(
        self,
        x: _Operand,
        y: _Operand,
        indices: _Operand,
        planes: _Nest,
        positions: _Nest,
        plane: Sequence[tuple[int, int, int]],
        zero: bytes,
        /,
    ) -> Step: ...

class Workspace: ...
class Executable: ...

class ArrayExecutable(Executable):
    def __init__(
        self,
        name: str,
        steps: Sequence[Step],
        results: Sequence[tuple[_DType, Sequence[int], Sequence[int], Sequence[int], object]],
        constants: Sequence[NDArray[Any]],
        workspace_bytes: int,
        workspace: Workspace | None,
        returns_tuple: bool,
        releases_gil: bool,
        may_refuse_late: bool,
        /,
    ) -> None: ...

class Properties:
    name: str
    vendor: str
    driver: str
    kind: str
    compute_units: int
    memory: int
    max_allocation: int
    max_group: int
    local_memory: int
    max_buffers: int
    max_binding: int
    binding_alignment: int
    shares_memory: bool
    nvidia_generation: int
    has_float64: bool
    has_int64: bool

class Buffer:
    def download(self, array: NDArray[Any], /) -> None: ...

class Launch: ...

class Kernel:
    @property
    def max_group(self) -> int: ...
    def binary(self) -> bytes: ...
    def prepare(
        self, bindings: Sequence[tuple[int, int]], values: bytes, groups: int, group: int, /
    ) -> Launch: ...

class Gpu:
    @property
    def properties(self) -> Properties: ...
    def upload(self, array: NDArray[Any], /) -> Buffer: ...
    def allocate(self, nbytes: int, /) -> Buffer: ...
    def compile(self, source: str, options: str, /) -> Kernel: ...
    def load(self, binary: bytes, options: str, /) -> Kernel: ...
    def finish(self) -> None: ...
    def usage(self) -> tuple[int, int, int]: ...

class Launches:
    def __init__(
        self,
        gpu: Gpu,
        launches: Sequence[Launch],
        constants: Sequence[Buffer],
        scratch_bytes: Sequence[int],
        flushes: bool,
        /,
    ) -> None: ...
    def run(self, buffers: Sequence[Buffer], /) -> None: ...
    def round_trip(
        self, inputs: Sequence[tuple[_Operand, int]], results: Sequence[tuple[_Operand, int]], /
    ) -> Step: ...

class TensorExecutable(Executable):
    def __init__(
        self,
        name: str,
        returns_tuple: bool,
        sequence: Launches,
        results: Sequence[tuple[object, int, Sequence[int]]],
        constants: Sequence[NDArray[Any]],
        /,
    ) -> None: ...

class CallCache:
    def __init__(
        self, compile: Callable[..., Executable], divert: Callable[..., Any], capacity: int, /
    ) -> None: ...
    def call(
        self, operation: object, out: Any, inputs: tuple[Any, ...], parameters: tuple[Any, ...], /
    ) -> Any: ...
    def clear(self) -> None: ...
    def __len__(self) -> int: ...

def group(
    nest: _Nest,
    loops: Sequence[tuple[Sequence[int], Sequence[int]]],
    programs: Sequence[tuple[Sequence[Step], Sequence[_Operand]]],
    scratch_bytes: int,
    /,
) -> Step: ...
def cpu_targets() -> dict[str, Target]: ...
def find_opencl(library: str, /) -> tuple[list[Gpu], list[str], bool]: ...
def find_gles(library: str, /) -> tuple[list[Gpu], list[str], bool]: ...
def is_forked() -> bool: ...
def refuse_if_forked() -> None: ...
def versions_of(values: tuple[Any, ...], /) -> bytes: ...
def register_tensor(tensor_type: type, quantization_type: type, /) -> None: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int, /) -> None: ...
def memory_floor(
    source: NDArray[np.uint8], sink: NDArray[np.uint8], threaded: bool, streaming: bool
) -> None: ...
