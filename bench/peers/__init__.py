"""The libraries that lanewise races. Each is a module here, loaded only when it is asked for."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Protocol, cast

from ..operation import Array, Kernel, Operation
from ..timing import Run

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

# The ways that a peer has of doing one operation, by name. The fastest right one races.
Forms = dict[str, Kernel]
FormTable = Mapping[str, Callable[[Operation], Forms]]


class Peer(Protocol):
    """What a peer's module provides."""

    VERSION: str
    FORMS: FormTable

    def prepare(self, kernel: Kernel, x: Array) -> Run:
        """Do all that can be done ahead of time, lanewise's thread count included.

        The function returned computes `kernel(x)` as arrays that `numpy.asarray` can read.
        """


def installed_peers() -> list[str]:
    return [name for name, packages in PEERS.items() if all(map(find_spec, packages))]


def load_peer(name: str, threads: int) -> Peer:
    """Import a peer, after the settings that its library reads only once."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", JAX_PLATFORMS="cpu", PJRT_NPROC=str(threads))
    # OpenVINO reports each import of itself, unless its telemetry package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return cast(Peer, import_module(f".{name}_peer", __package__))
