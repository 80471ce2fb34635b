"""A GPU, and its library of built kernels."""

import contextlib
import math
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lanewise import _native
from lanewise.backends.gpu.constants import Constants
from lanewise.backends.gpu.sources import GLSL_ES, Defines, Dialect, program_text
from lanewise.backends.gpu.vendors import find_vendor

if TYPE_CHECKING:
    from lanewise.backends.gpu.cache import Entry

# More than the groups that any device runs at once.
COUNTERS = 4096
# That one kernel binds, even if the device allows more: each slows a launch.
MAX_BUFFERS = 10


def floor_power_of_two(n: int) -> int:
    return 1 << (max(n, 1).bit_length() - 1)


def ceil_power_of_two(n: int) -> int:
    return 1 << max(n - 1, 0).bit_length()


class Kernel(NamedTuple):
    name: str
    native: _native.Kernel
    group: int


class Gpu:
    def __init__(self, id: str, native: _native.Gpu, dialect: Dialect) -> None:
        self.id = id
        self.native = native
        self.dialect = dialect
        self.properties = properties = native.properties
        kind = "cuda" if properties.nvidia_generation else properties.kind
        if kind == "gpu" and dialect == GLSL_ES:
            kind = "gles"
        self.vendor = find_vendor(kind, properties.vendor, properties.name)
        # How many items it takes to fill the device.
        self.capacity = (properties.compute_units or self.vendor.units) * self.vendor.items_per_unit
        self.max_buffers = min(properties.max_buffers, MAX_BUFFERS)
        # The bytes of a buffer that a kernel can reach. Work on more is done in slices.
        is_sliced = properties.max_binding < properties.max_allocation
        self.max_binding = properties.max_binding if is_sliced else math.inf
        self.constants = Constants(native)
        self._built: dict[tuple[object, ...], _native.Kernel] = {}

    @cached_property
    def counters(self) -> _native.Buffer:
        """Zeros for any launch to count in, if it leaves them zero. Launches run one at a time."""
        return self.native.upload(np.zeros(COUNTERS, np.uint32))

    def cache_entry(self, kind: str, *key: str) -> Entry:
        from lanewise.backends.gpu.cache import Entry  # Its imports would slow every start.

        properties = self.properties
        return Entry(kind, (properties.vendor, properties.name, properties.driver, *key))

    def kernel(self, name: str, defines: Defines, group: int, is_long: bool) -> Kernel:
        """Built for `group` items, or for as many as the device and the kernel itself allow."""
        group = floor_power_of_two(min(group, self.properties.max_group))
        traits = {
            "NVIDIA_GENERATION": self.properties.nvidia_generation,
            "FOLLOWS_IEEE": self.vendor.follows_ieee,
            "STREAMS": self.vendor.streams,
            "IS_MESA": "Mesa" in self.properties.driver,
        }
        while True:
            common = {"GROUP": group, "LONG_INDEX": is_long, **traits}
            native = self._program(name, {**defines, **common})
            if group <= max(native.max_group, 1) * self.vendor.growth:
                return Kernel(name, native, group)
            group = floor_power_of_two(native.max_group)

    def _program(self, name: str, defines: Defines) -> _native.Kernel:
        key = (name, *defines.items())
        if key not in self._built:
            self._built[key] = self._load_or_compile(program_text(name, defines, self.dialect))
        return self._built[key]

    def _load_or_compile(self, source: str) -> _native.Kernel:
        options = self.dialect.options
        entry = self.cache_entry("kernel", options, source)
        if binary := entry.read():
            with contextlib.suppress(RuntimeError):  # A driver may refuse what it once made.
                return self.native.load(binary, options)
        kernel = self.native.compile(source, options)
        with contextlib.suppress(RuntimeError):  # Or have no binary to give.
            entry.write(kernel.binary())
        return kernel
