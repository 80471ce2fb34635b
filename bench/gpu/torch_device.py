"""PyTorch with its data resident on a device. Its forms are the CPU peer's on plain tensors."""

import gc
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..forms import every_form
from ..operation import Array, Kernel, Operation
from ..peers import Forms, torch_peer


class TorchDevice:
    """One of PyTorch's devices: "cuda:0" in a race, and "cpu" in tests."""

    version = torch_peer.VERSION
    # An operation that costs no more than a copy, and takes `out`.
    absolute = staticmethod(torch.abs)

    def __init__(self, device: str, name: str) -> None:
        self.name = name
        self._device = torch.device(device)
        self._synchronize = getattr(torch, self._device.type).synchronize
        torch.set_grad_enabled(False)
        # A case has a kernel or two, and a pool of compilers starting up would disturb the timing.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        # A device that is listed may still be unusable. Find that out before anything is timed.
        self.download(self.absolute(self.upload(np.ones(1, np.float32))))

    def upload(self, x: Array) -> Tensor:
        return torch_peer.to_tensor(x).to(self._device, copy=True)

    def download(self, tensor: Tensor) -> Array:
        return torch_peer.to_numpy(tensor.to("cpu", copy=True))

    @staticmethod
    def is_dense(result: Tensor, source: Tensor) -> bool:
        """Whether a result is in C order, in memory of its own."""
        is_view = result.untyped_storage().data_ptr() == source.untyped_storage().data_ptr()
        return bool(result.is_contiguous()) and not is_view

    def wait(self) -> None:
        self._synchronize(self._device)

    def forms(self, operations: Sequence[Operation]) -> Forms:
        """The ways to do a case, with their constants on the device."""
        with self._device:
            return every_form(torch_peer.PLAIN_FORMS, operations)

    def compile(self, kernel: Kernel) -> Kernel:
        """`torch.compile` for one shape. It discards whatever was compiled before."""
        # Past a limit of recompilations, or at a graph break, PyTorch would quietly run eagerly.
        torch.compiler.reset()

        def whole(*inputs: Tensor) -> Any:
            return kernel(*inputs)

        compiled: Kernel = torch.compile(whole, fullgraph=True, dynamic=False)
        return compiled

    def release_memory(self) -> None:
        """Hand unused memory back to the driver, where lanewise can have it."""
        # Compiled functions hold their tensors in reference cycles.
        gc.collect()
        torch.cuda.empty_cache()


def find_cuda(name: str) -> TorchDevice | None:
    """The CUDA device of this name, or else the first, if there is any."""
    if not torch.cuda.is_available():
        return None
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    index = names.index(name) if name in names else 0
    return TorchDevice(f"cuda:{index}", names[index])
