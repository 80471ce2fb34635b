"""Collects a graph's launches, with the constants and scratch buffers that they use."""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from lanewise import _native
from lanewise.arguments import Array, Shape
from lanewise.backends.explain import count
from lanewise.backends.gpu.arithmetic import Arithmetic, arithmetic_for
from lanewise.backends.gpu.device import COUNTERS, Gpu, Kernel
from lanewise.backends.gpu.sources import signature_of
from lanewise.backends.gpu.splices import Splices
from lanewise.backends.gpu.values import Values
from lanewise.backends.views import Operand, View, ceil_div, dense_strides, order_of
from lanewise.dtypes import INT32, DType, native
from lanewise.graph.forms import Form

# From this many elements, kernels count in 64 bits. The bit to spare is for items past the end.
LONG_INDEX_FROM = 1 << 30
# Local memory that does not grow with the group, and what a driver may keep for itself.
_SPARE_BYTES = 256
_ROW_ALIGNMENT = 8  # Elements.
# Slots from here on stand for the part of another slot's buffer that lies past some start.
_FIRST_PART = 1 << 30


class LimitError(Exception):
    """Some work is too large for the device, however it is cut."""


class Tuning(NamedTuple):
    """The shape of a node's work groups, as powers of two times the defaults."""

    group: int = 0  # Items in a group.
    depth: int = 0  # Loads or rows that an item takes at once.
    team: int = 0  # Items that share a line.


def scaled(default: int, power: int) -> int:
    return default << power if power >= 0 else max(default >> -power, 1)


class Program(NamedTuple):
    """A kernel, and how its launches give it their values."""

    kernel: Kernel
    values: Values
    buffers: list[str | int]  # Its own by their names, and spliced ones by their slots.

    @property
    def group(self) -> int:
        return self.kernel.group


class _Launch(NamedTuple):
    kernel: Kernel
    slots: list[int]
    values: bytes
    groups: int


def _buffers_of(
    kernel: str, splices: Splices | None, unused: Collection[str], in_place: bool
) -> dict[str | int, tuple[str, str]]:
    """The prelude's word for how each is used, and its name."""
    buffers: dict[str | int, tuple[str, str]] = {}
    reads = "READS_IN_PLACE" if in_place else "READS"
    for role, name in signature_of(kernel).buffers:
        is_spliced = name == "x" and splices is not None and splices.defines["SPLICES_LOADS"]
        if not (is_spliced or name in unused):
            own_uses = {"INPUT": reads if name == "x" else "READS", "OUTPUT": "WRITES"}
            buffers[name] = own_uses.get(role, "EXCHANGES"), name
    for slot, (name, may_be_result) in splices.buffers.items() if splices else ():
        buffers[slot] = reads if may_be_result else "READS", name
    return buffers


class Builder:
    """Scratch buffers have negative slots until the constants, which come first, are counted."""

    def __init__(self, gpu: Gpu, first_constant: int) -> None:
        self.gpu = gpu
        self.tuning = Tuning()
        self.is_long = False
        self.notes: list[str] = []  # Of the current node's launches.
        self.scratch_bytes: list[int] = []
        self._first_constant = first_constant
        self._constants: list[_native.Buffer] = []
        self._launches: list[_Launch] = []
        self._free: list[int] = []
        self._temporaries: list[View] = []
        self._parts: list[tuple[int, int]] = []  # Slots and starts.

    @property
    def group(self) -> int:
        """The most items that a group of the current node has."""
        return min(scaled(self.gpu.vendor.group, self.tuning.group), self.gpu.properties.max_group)

    def group_sharing(self, item_bytes: int, growth: int = 1) -> int:
        """The same, or a multiple of it, if each item takes this much local memory."""
        device = self.gpu.properties
        room = (device.local_memory - _SPARE_BYTES) // item_bytes
        return min(self.group * growth, device.max_group, room)

    def begin_node(self, tuning: Tuning) -> None:
        self.tuning, self.is_long, self.notes = tuning, False, []

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Temporaries last until its end."""
        earlier = len(self._temporaries)
        yield
        while len(self._temporaries) > earlier:
            self.release(self._temporaries.pop().operand)

    def reach(self, *counts: int) -> None:
        """Makes the node's later kernels able to count this far."""
        self.is_long |= max(counts) >= LONG_INDEX_FROM
        if self.is_long and not self.gpu.properties.has_int64:
            raise LimitError(
                f"this counts to {max(counts):,}, and {self.gpu.id} has no 64-bit integers to pass "
                "2**30; work in smaller parts, or use the CPU"
            )

    def _keep(self, buffer: _native.Buffer, shape: Shape, dtype: DType, strides: Shape) -> View:
        self._constants.append(buffer)
        slot = self._first_constant + len(self._constants) - 1
        return View((slot, 0, dtype), shape, strides)

    def constants(self, arrays: Sequence[Array]) -> list[View]:
        """Puts some of the graph's in one buffer."""
        buffer, offsets, nbytes, _ = self.gpu.constants.packed(arrays)
        self.reach(nbytes // min([array.itemsize for array in arrays]))
        self._constants.append(buffer)
        slot, views = self._first_constant + len(self._constants) - 1, []
        for array, offset in zip(arrays, offsets, strict=True):
            strides = dense_strides(array.shape, array.dtype, order_of(array))
            views.append(View((slot, offset, native(array.dtype)), array.shape, strides))
        return views

    def constant(self, array: Array) -> View:
        return self.constants([array])[0]

    def indices(self, rows: Sequence[Sequence[int]]) -> View:
        """A table of Index4 for one launch."""
        array = np.array(rows, np.int64 if self.is_long else np.int32)
        return self._keep(self.gpu.native.upload(array), array.shape, array.dtype, array.strides)

    def counters(self) -> View:
        return self._keep(self.gpu.counters, (COUNTERS,), INT32, (INT32.itemsize,))

    def take(self, shape: Shape, dtype: DType, strides: Shape) -> View:
        """Reuses the free buffer that is nearest in size, and grows it if need be."""
        nbytes = math.prod(shape) * dtype.itemsize
        self.reach(math.prod(shape))
        if self._free:
            number = min(self._free, key=lambda each: abs(self.scratch_bytes[each] - nbytes))
            self._free.remove(number)
            self.scratch_bytes[number] = max(self.scratch_bytes[number], nbytes)
        else:
            number = len(self.scratch_bytes)
            self.scratch_bytes.append(nbytes)
        return View((~number, 0, dtype), shape, strides)

    def release(self, operand: Operand) -> None:
        self._free.append(~operand[0])

    def temporary(self, shape: Shape, dtype: DType, order: Sequence[int] | None = None) -> View:
        strides = dense_strides(shape, dtype, range(len(shape)) if order is None else order)
        self._temporaries.append(self.take(shape, dtype, strides))
        return self._temporaries[-1]

    def table(self, rows: int, columns: int, dtype: DType) -> View:
        """A temporary whose rows all start where the widest load can."""
        pitch = ceil_div(columns, _ROW_ALIGNMENT) * _ROW_ALIGNMENT
        whole = self.temporary((rows, pitch), dtype)
        return View(whole.operand, (rows, columns), whole.strides)

    def reaching(self, slot: int, low: int, high: int) -> tuple[int, int]:
        """A slot through which a kernel reaches these bytes of another, and where it starts."""
        if high <= self.gpu.max_binding:
            return slot, 0
        start = low - low % self.gpu.properties.binding_alignment
        assert high - start <= self.gpu.max_binding
        return self.part_of(slot, start), start

    def part_of(self, slot: int, start: int) -> int:
        whole, offset = self._binding(slot)
        self._parts.append((whole, offset + start))
        return _FIRST_PART + len(self._parts) - 1

    def _binding(self, slot: int) -> tuple[int, int]:
        return self._parts[slot - _FIRST_PART] if slot >= _FIRST_PART else (slot, 0)

    def arithmetic(self, form: Form, x: View, y: View) -> Arithmetic:
        return arithmetic_for(self.gpu.properties, form, x, y)

    def kernel(
        self,
        name: str,
        arithmetic: Arithmetic | None,
        pinned: Mapping[str, Any] | None = None,
        group: int | None = None,
        /,
        *,
        splices: Splices | None = None,
        unused: Collection[str] = (),
        in_place: bool = False,
        **defines: int | str,
    ) -> Program:
        """`pinned` values are compiled in, so none may depend on the batch size. The `unused`
        buffers are left out. With `in_place`, an input may be the result's buffer."""
        group = self.group if group is None else group
        spliced = splices.values if splices else []
        values = Values(name, pinned or {}, self.is_long, arithmetic, spliced)
        buffers = _buffers_of(name, splices, unused, in_place)
        assert len(buffers) <= self.gpu.max_buffers
        defines = {"USES_DOUBLE": False, **defines, **values.defines()}
        defines["BUFFERS"] = " ".join(
            [f"{use}(Block{i}, {i}, {each})" for i, (use, each) in enumerate(buffers.values())]
        )
        defines |= arithmetic.defines() if arithmetic else {}
        defines |= splices.defines if splices else {}
        return Program(self.gpu.kernel(name, defines, group, self.is_long), values, list(buffers))

    def launch(self, program: Program, groups: int, note: str, /, **arguments: Any) -> None:
        """Arguments go by the names in the kernel's file. A buffer that the launch does not touch
        may be None."""
        kernel, values, buffers = program
        views = {name: arguments.pop(name) for _, name in signature_of(kernel.name).buffers}
        stand_in = next(filter(None, [views.get("y"), *views.values()]))
        slots = [
            each if isinstance(each, int) else (views[each] or stand_in).operand[0]
            for each in buffers
        ]
        self._launches.append(_Launch(kernel, slots, values.pack(arguments), groups))
        self.notes.append(f"{note}; {count(groups, 'group')} of {count(kernel.group, 'item')}")

    def fingerprint(self) -> Hashable:
        """Equal for builders whose launches are."""
        return tuple([(each.kernel, each.groups, each.values) for each in self._launches])

    def sequence(self) -> _native.Launches:
        first_scratch = self._first_constant + len(self._constants)
        launches = [
            kernel.native.prepare(
                [
                    (slot if slot >= 0 else first_scratch + ~slot, start)
                    for slot, start in map(self._binding, slots)
                ],
                values,
                groups,
                kernel.group,
            )
            for kernel, slots, values, groups in self._launches
        ]
        return _native.Launches(
            self.gpu.native,
            launches,
            self._constants,
            self.scratch_bytes,
            self.gpu.vendor.needs_flush,
        )
