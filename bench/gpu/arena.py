"""Where a GPU race is run, and who takes part."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

import lanewise as lw

from ..forms import describe_error
from ..operation import Array

if TYPE_CHECKING:
    from .torch_device import TorchDevice

# Far beyond any GPU's cache, and long enough in flight to hide its launch.
LARGE_BYTES = 1 << 29
# Several such arrays are alive at once, on a device that may also drive a display.
_MEMORY_SHARE = 1 / 16


@dataclass(frozen=True)
class Arena:
    device: lw.Device
    # The peers asked for. They race only if there is a `torch`; `absence` says why there is not.
    peers: Sequence[str] = ()
    torch: TorchDevice | None = None
    absence: str | None = None
    tune: bool = False

    def upload(self, x: Array | lw.Tensor) -> lw.Tensor:
        return lw.to_device(x, self.device.id)

    def wait(self) -> None:
        lw.synchronize(self.device.id)

    def large_array(self) -> Array:
        """An array for measuring a rate, sized to fit the device."""
        size = min(LARGE_BYTES, self.device.max_allocation, self.device.memory * _MEMORY_SHARE)
        return np.ones(int(size) // np.dtype(np.float32).itemsize, np.float32)


def open_arena(device: lw.Device, peers: Sequence[str], *, tune: bool) -> Arena:
    """The arena on a device, with PyTorch if that can race there."""
    if device.kind != "gpu":
        absence = "PyTorch races only on a GPU"
    elif find_spec("torch") is None:
        absence = "PyTorch is not installed"
    else:
        try:
            from .torch_device import find_cuda

            if torch := find_cuda(device.name):
                return Arena(device, peers, torch, tune=tune)
            absence = "this PyTorch has no CUDA device"
        except Exception as error:  # A broken PyTorch is no reason not to time lanewise.
            absence = describe_error(error)
    return Arena(device, peers, absence=absence, tune=tune)
