"""Keeps the constants of graphs on a device, for as long as their arrays live."""

import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lanewise import _native
from lanewise.arguments import Array
from lanewise.backends.gpu.axes import RUN_BYTES
from lanewise.backends.views import ceil_div, dense_copy
from lanewise.dtypes import native


class Pack(NamedTuple):
    """Some arrays in one buffer, each with its axes in the order that they had."""

    buffer: _native.Buffer
    offsets: list[int]
    nbytes: int
    watchers: list[weakref.ref[Array]]


class Constants:
    def __init__(self, gpu: _native.Gpu) -> None:
        self._gpu = gpu
        self._packs: dict[tuple[int, ...], Pack] = {}

    def packed(self, arrays: Sequence[Array]) -> Pack:
        """Nothing writes to a graph's constants, so an array is known by its identity."""
        key = tuple(map(id, arrays))
        return self._packs.get(key) or self._packs.setdefault(key, self._upload(key, arrays))

    def _upload(self, key: tuple[int, ...], arrays: Sequence[Array]) -> Pack:
        parts = [dense_copy(each.astype(native(each.dtype), copy=False))[0] for each in arrays]
        memory, offsets = parts[0], [0]
        if len(parts) > 1:
            for part in parts[:-1]:
                offsets.append(offsets[-1] + ceil_div(part.nbytes, RUN_BYTES) * RUN_BYTES)
            memory = np.zeros(offsets[-1] + parts[-1].nbytes, np.uint8)
            for offset, part in zip(offsets, parts, strict=True):
                memory[offset : offset + part.nbytes] = part.reshape(-1).view(np.uint8)
        watchers = [weakref.ref(each, lambda _: self._packs.pop(key, None)) for each in arrays]
        return Pack(self._gpu.upload(memory), offsets, memory.nbytes, watchers)
