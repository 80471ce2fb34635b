"""Finds the devices of OpenCL and of OpenGL ES, the first time that one is asked for."""

import atexit
import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise import _native
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.gpu.sources import GLSL_ES, OPENCL_C, Dialect

# First the loader, which finds every registered driver. Arm boards often have only their vendor's
# library, and Android keeps those outside the search path.
_OPENCL_LIBRARIES = (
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
_EGL_LIBRARIES = ("libEGL.so.1", "libEGL.so")
_KINDS = ("gpu", "accelerator", "cpu")


def _rank(native: _native.Gpu) -> tuple[int, bool]:
    """GPUs come first, and those with memory of their own are the faster."""
    return _KINDS.index(native.properties.kind), native.properties.shares_memory


def _has_gpu(natives: list[_native.Gpu]) -> bool:
    return any(native.properties.kind != "cpu" for native in natives)


def _finish_at_exit(natives: list[_native.Gpu]) -> None:
    # A driver's threads must not be at work while its static destructors run.
    if not _native.is_forked():
        for native in natives:
            with contextlib.suppress(RuntimeError):  # Nobody is left to read a failed result.
                native.finish()


class _Found(NamedTuple):
    gpus: list[Gpu]
    notes: list[str]


_found: dict[str, _Found] = {}
_searching = threading.Lock()


class Api(NamedTuple):
    title: str
    ids: str  # The format of a device's id, given its rank.
    dialect: Dialect
    find: Callable[[str], tuple[list[_native.Gpu], list[str], bool]]
    libraries: Sequence[str]
    variable: str  # Names the one library to use instead.
    what_to_install: str

    def gpus(self) -> list[Gpu]:
        """The best first."""
        return self._search_once().gpus

    def why_none(self) -> str:
        notes = "; ".join(dict.fromkeys(self._search_once().notes))
        why = notes or f"no {self.title} library is installed"
        return (
            f"no {self.title} device was found ({why}). {self.what_to_install}. If a driver is "
            f"somewhere unusual, name its file in {self.variable}"
        )

    def _search_once(self) -> _Found:
        if self.title not in _found:
            _native.refuse_if_forked()  # The parent may have held the lock.
            with _searching:
                if self.title not in _found:
                    _found[self.title] = self._search()
        return _found[self.title]

    def _search(self) -> _Found:
        named = os.environ.get(self.variable)
        natives: list[_native.Gpu] = []
        notes: list[str] = []
        for library in (named,) if named else self.libraries:
            found, reasons, is_loaded = self.find(library)
            # Most of the libraries are simply not there, which needs no saying.
            if is_loaded or named or not any("No such file" in reason for reason in reasons):
                notes += reasons
            natives = natives if natives and not _has_gpu(found) else found
            # EGL's other name is the same library, and each search of it opens a context.
            if _has_gpu(natives) or (is_loaded and self.dialect == GLSL_ES):
                break
        atexit.register(_finish_at_exit, natives)
        ranked = enumerate(sorted(natives, key=_rank))
        return _Found([Gpu(self.ids.format(i), each, self.dialect) for i, each in ranked], notes)


APIS = {
    "opencl": Api(
        "OpenCL",
        "opencl:{}",
        OPENCL_C,
        _native.find_opencl,
        _OPENCL_LIBRARIES,
        "LANEWISE_OPENCL_LIBRARY",
        "Install your GPU's OpenCL driver and a loader (on Debian and Ubuntu, ocl-icd-libopencl1): "
        "your board's libmali for Mali, intel-opencl-icd for Intel, mesa-opencl-icd or ROCm for "
        "AMD, or NVIDIA's own driver. pocl-opencl-icd runs OpenCL on the CPU",
    ),
    "gles": Api(
        "OpenGL ES",
        "gles",
        GLSL_ES,
        _native.find_gles,
        _EGL_LIBRARIES,
        "LANEWISE_EGL_LIBRARY",
        "Install EGL and a driver for OpenGL ES 3.1: your board's libmali, NVIDIA's own, or Mesa "
        "(on Debian and Ubuntu, libegl1 libegl-mesa0 libgles2 libgl1-mesa-dri), which also runs on "
        "the CPU",
    ),
}
