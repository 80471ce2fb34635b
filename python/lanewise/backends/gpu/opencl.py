"""Finds the OpenCL devices, the first time that one is asked for."""

import atexit
import os
import threading
from functools import cache
from typing import NamedTuple

from lanewise import _native
from lanewise.backends.gpu.device import Gpu

# First the loader, which finds every registered driver. Arm boards often have only their vendor's
# library, and Android keeps those outside the search path.
LIBRARIES = (
    "libOpenCL.so.1",
    "libOpenCL.so",
    "libmali.so.1",
    "libmali.so.0",
    "libmali.so",
    "libMali.so",
    "libGLES_mali.so",
    "libPVROCL.so.1",
    *(
        f"{folder}/lib64/{name}"
        for folder in ("/vendor", "/system/vendor", "/system")
        for name in ("libOpenCL.so", "egl/libGLES_mali.so", "libPVROCL.so")
    ),
    "/System/Library/Frameworks/OpenCL.framework/OpenCL",
)

_WHAT_TO_INSTALL = (
    "Install your GPU's OpenCL driver and a loader (on Debian and Ubuntu, ocl-icd-libopencl1): "
    "your board's libmali for Mali, intel-opencl-icd for Intel, mesa-opencl-icd or ROCm for AMD, "
    "or NVIDIA's own driver. pocl-opencl-icd runs OpenCL on the CPU. If a driver is somewhere "
    "unusual, name its file in LANEWISE_OPENCL_LIBRARY"
)
_KINDS = ("gpu", "accelerator", "cpu")


class _Found(NamedTuple):
    gpus: list[Gpu]
    notes: list[str]


def _rank(native: _native.Gpu) -> tuple[int, bool]:
    """GPUs come first, and those with memory of their own are the faster."""
    return _KINDS.index(native.properties.kind), native.properties.shares_memory


def _finish_at_exit(natives: list[_native.Gpu]) -> None:
    # A driver's threads must not be at work while its static destructors run.
    if not _native.is_forked():
        for native in natives:
            native.finish()


@cache
def _search() -> _Found:
    named = os.environ.get("LANEWISE_OPENCL_LIBRARY")
    natives: list[_native.Gpu] = []
    notes: list[str] = []
    for library in (named,) if named else LIBRARIES:
        found, reasons, is_loaded = _native.find_opencl(library)
        # Most of the libraries are simply not there, which needs no saying.
        if is_loaded or named or not any("No such file" in reason for reason in reasons):
            notes += reasons
        natives = natives if natives and not _has_gpu(found) else found
        if _has_gpu(natives):
            break
    atexit.register(_finish_at_exit, natives)
    ranked = sorted(natives, key=_rank)
    return _Found([Gpu(f"opencl:{i}", native) for i, native in enumerate(ranked)], notes)


def _has_gpu(natives: list[_native.Gpu]) -> bool:
    return any(native.properties.kind != "cpu" for native in natives)


_searching = threading.Lock()


def _found() -> _Found:
    if _search.cache_info().currsize:
        return _search()
    _native.refuse_if_forked()  # The parent may have held the lock.
    with _searching:
        return _search()


def gpus() -> list[Gpu]:
    """The best first."""
    return _found().gpus


def why_none() -> str:
    notes = "; ".join(dict.fromkeys(_found().notes)) or "no OpenCL library is installed"
    return f"no OpenCL device was found ({notes}). {_WHAT_TO_INSTALL}"
