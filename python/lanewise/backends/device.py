"""The devices that work can run on."""

import os
import re
from typing import NamedTuple

from lanewise.backends.cpu.target import cpu_target
from lanewise.backends.cpu.threads import get_num_threads
from lanewise.backends.gpu.apis import APIS
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.views import CPU


class Device(NamedTuple):
    id: str
    name: str
    compute_units: int  # Or 0, if the driver does not tell.
    kind: str  # "cpu", "gpu" or "accelerator". A GPU's API may run on any of them.
    memory: int  # In bytes, as is the next.
    max_allocation: int
    max_group: int
    driver: str


def _describe(gpu: Gpu | None) -> Device:
    if gpu:
        return Device(gpu.id, *[getattr(gpu.properties, field) for field in Device._fields[1:]])
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    name = f"CPU with {cpu_target()} kernels"
    return Device(CPU, name, get_num_threads(), CPU, memory, memory, 1, "")


def devices() -> list[Device]:
    """The CPU, the OpenCL devices from the best down, and OpenGL ES. This loads the drivers."""
    return [_describe(None), *[_describe(gpu) for api in APIS.values() for gpu in api.gpus()]]


def find_gpu(caller: str, device: str | Device) -> Gpu | None:
    """None is the CPU."""
    name = device.id if isinstance(device, Device) else device
    if not isinstance(name, str):
        raise TypeError(f"{caller}: device must be a name such as 'opencl', not {name!r}")
    if name == CPU:
        return None
    if not re.fullmatch(r"opencl(:\d+)?|gles", name):
        raise ValueError(
            f"{caller}: there is no device {name!r}; choose from cpu, opencl, opencl:<number> "
            "and gles"
        )
    api = APIS[name.partition(":")[0]]
    if not (gpus := api.gpus()):
        raise RuntimeError(f"{caller}: {api.why_none()}")
    for gpu in gpus:
        if name in APIS or name == gpu.id:
            return gpu
    known = ", ".join([CPU, *[gpu.id for gpu in gpus]])
    raise ValueError(f"{caller}: there is no device {name!r}; choose from {known}")


def find_device(device: str | Device) -> Device:
    return _describe(find_gpu("device", device))


def synchronize(device: str | Device) -> None:
    """Waits until the device has done all the work that it has been given."""
    if gpu := find_gpu("synchronize", device):
        gpu.native.finish()
