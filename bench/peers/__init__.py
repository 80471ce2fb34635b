"""The libraries that lanewise races. Each is a module here, loaded only when it is asked for."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol, cast

from lanewise.dtypes import is_whole

from ..cases import INTEGER, QUANTIZED
from ..operation import Array, Kernel, Operation
from ..timing import Run

if TYPE_CHECKING:
    from ..problem import Problem

# Each peer, with the packages that it imports.
PEERS = {
    "numpy": ("numpy",),
    "torch": ("torch",),
    "onnxruntime": ("onnxruntime", "onnx"),
    "openvino": ("openvino", "onnx"),
    "jax": ("jax",),
    "opencv": ("cv2",),
}

# The peers on a GPU: PyTorch as it runs by default, and compiled.
EAGER, COMPILED = GPU_PEERS = ("torch", "torch.compile")

# The keys of reductions with a mask, and of extremes with their indices.
MASKED = ("masked sum", "masked mean")
INDEXED = ("indexed min", "indexed max")

# The ways that a peer has of doing one operation, by name. The fastest right one races.
type Forms = dict[str, Kernel]
# Its keys are those that `key_of` gives.
type FormTable = Mapping[str, Callable[[Operation], Forms]]


@dataclass(frozen=True)
class Loaded:
    """A form that keeps its input in a type of its own. A case's input is loaded ahead of time."""

    load: Kernel
    kernel: Kernel

    def __call__(self, x: Any, *operands: Any) -> Any:
        return self.kernel(self.load(x), *operands)


class Peer(Protocol):
    """What a peer's module provides."""

    VERSION: str
    FORMS: FormTable

    def prepare(self, kernel: Kernel, inputs: Sequence[Array]) -> Run:
        """Do all that can be done ahead of time, lanewise's thread count included.

        The function returned computes `kernel(*inputs)`. A quantized input comes as its codes.
        """

    def to_numpy(self, result: Any) -> Array:
        """One of the arrays that such a function returns, or its codes. This is not timed."""


def key_of(o: Operation) -> str:
    """Where a table has an operation's forms.

    Arithmetic on integers, and any work on quantized tensors, is listed apart from the operator's
    plain forms, which compute in their input's type.
    """
    if o.op == "dequantize" and not o.result.coding:
        return o.op
    op = o.op
    if "where" in o.operands:
        op = f"masked {op}"
    elif op in ("min", "max") and o.returns_indices:
        op = f"indexed {op}"
    if o.coding:
        return f"{QUANTIZED} {op}"
    widens = o.result.dtype != o.dtype or o.rounds_average
    is_arithmetic = o.works_along_axes or o.op in ("batch_norm", "activate")
    if is_whole(o.dtype) and widens and is_arithmetic and not o.only_chooses:
        return f"{INTEGER} {op}"
    return op


def as_posed_to(peer: str, problem: Problem) -> Problem:
    """A peer gets a view if it can take one. Otherwise it slices the larger array, timed."""
    runs_forwards = problem.view and all(cells.step > 0 for cells in problem.view.ranges)
    takes_view = peer in ("numpy", "opencv") or (peer in GPU_PEERS and runs_forwards)
    return problem if takes_view else problem.without_view()


def with_other(o: Operation, kernel: Kernel, load: Kernel = lambda array: array) -> Kernel:
    """Gives a kernel its last argument, `other`, if that is a number or a weight."""
    if "other" not in o.arguments:
        return kernel
    other = o["other"] if isinstance(o["other"], int | float) else load(o["other"])
    return lambda *inputs: kernel(*inputs, other)


def for_family(family: str, table: FormTable) -> FormTable:
    """A table's forms, listed as those for integers or for quantized tensors."""
    return {f"{family} {op}": forms for op, forms in table.items()}


def installed_peers() -> list[str]:
    return [name for name, packages in PEERS.items() if all(map(find_spec, packages))]


def load_peer(name: str, threads: int) -> Peer:
    """Import a peer, after the settings that its library reads only once."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", JAX_PLATFORMS="cpu", PJRT_NPROC=str(threads))
    # OpenVINO reports each import of itself, unless its telemetry package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return cast(Peer, import_module(f".{name}_peer", __package__))
