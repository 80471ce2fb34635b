"""Judging a large result by some of its slices, since float64 NumPy is far slower than a GPU."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..answer import Answer
from ..cases import REDUCTIONS
from ..operation import Array, Operation, outputs

# How many input elements to aim for. An input no larger is checked in full.
SAMPLE_ELEMENTS = 1 << 20


class SampledAnswer:
    """The expected result at some places along the axes that no operation works along."""

    def __init__(self, operations: Sequence[Operation], x: Array, rng: np.random.Generator) -> None:
        kept = _kept_axes(operations)
        places = {}
        size = x.size
        for axis in sorted(kept, key=lambda axis: -x.shape[axis]):
            if size > SAMPLE_ELEMENTS:
                places[axis] = _places(x.shape[axis], SAMPLE_ELEMENTS / size, rng)
                size = size // x.shape[axis] * len(places[axis])
        self._answer = Answer(operations, _take(x, places))
        self._places = {kept[axis]: chosen for axis, chosen in places.items()}
        self._extents = {kept[axis]: x.shape[axis] for axis in places}

    def fault(
        self, result: Any, *, peer: bool = False, download: Callable[[Any], Array] = np.asarray
    ) -> str | None:
        """What is wrong with a result, or None. Only its sample is given to `download`."""
        for array in outputs(result):
            if not self._extents.items() <= dict(enumerate(array.shape)).items():
                return f"shape {tuple(array.shape)}, expected these extents: {self._extents}"
        samples = [download(_take(array, self._places)) for array in outputs(result)]
        fault = self._answer.fault(samples, peer=peer)
        return f"{fault} (in a sample)" if fault and self._places else fault


def _kept_axes(operations: Sequence[Operation]) -> dict[int, int]:
    """The input's axes whose slices never meet, each with its place in the result."""
    kept = {axis: axis for axis in range(len(operations[0].shape))}
    for operation in operations:
        used = _used_axes(operation)
        dropped = used if operation.op in REDUCTIONS and not operation["keepdims"] else ()
        kept = {
            axis: place - sum(other < place for other in dropped)
            for axis, place in kept.items()
            if place not in used
        }
    return kept


def _used_axes(operation: Operation) -> Sequence[int]:
    match operation.op:
        case "batch_norm":
            return (operation.channel_axis,)
        case "pad":
            return [axis for axis, width in enumerate(operation.widths) if any(width)]
        case _:
            return operation.axes if operation.works_along_axes else ()


def _places(extent: int, share: float, rng: np.random.Generator) -> Array:
    """The first, middle and last places, and more at random: a stride could miss odd rows."""
    always = [0, extent // 2, extent - 1]
    return np.union1d(always, rng.integers(extent, size=max(int(extent * share) - len(always), 0)))


def _take(array: Any, places: Mapping[int, Array]) -> Any:
    for axis, chosen in places.items():
        if len(chosen) < array.shape[axis]:
            array = array[(slice(None),) * axis + (chosen,)]
    return array
