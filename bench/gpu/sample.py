"""Judging a large result by some of its slices, since float64 NumPy is far slower than a GPU."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..answer import Answer
from ..operation import Array, Operation, outputs
from ..operators import ELEMENTWISE, REDUCTIONS

# How many input elements to aim for. An input no larger is checked in full.
SAMPLE_ELEMENTS = 1 << 20


class SampledAnswer:
    """The expected result at some places along the axes that no operation works along."""

    def __init__(
        self, operations: Sequence[Operation], inputs: Sequence[Array], rng: np.random.Generator
    ) -> None:
        x, *operands = inputs
        *at_each_step, kept = _kept_axes(operations)
        places = {}
        size = x.size
        for axis in sorted(kept, key=lambda axis: -x.shape[axis]):
            if size > SAMPLE_ELEMENTS:
                places[axis] = _places(x.shape[axis], SAMPLE_ELEMENTS / size, rng)
                size = size // x.shape[axis] * len(places[axis])
        # An operand's axes are matched with those of its step's input from the last one back.
        operand_places = [
            {at[axis] - len(o.shape): chosen for axis, chosen in places.items()}
            for o, at in zip(operations, at_each_step, strict=True)
            for _ in o.operands
        ]
        samples = map(_take_broadcast, operands, operand_places, strict=True)
        self._answer = Answer(operations, _take(x, places), *samples)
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


def _kept_axes(operations: Sequence[Operation]) -> list[dict[int, int]]:
    """At first and after each step, the input's axes whose slices have not met, with places."""
    kept = [{axis: axis for axis in range(len(operations[0].shape))}]
    for o in operations:
        used = _used_axes(o)
        dropped = used if o.op in REDUCTIONS and not o["keepdims"] else ()
        order = o.order if o.op == "transpose" else range(len(o.shape))
        remaining = [place for place in order if place not in dropped]
        kept.append(
            {a: remaining.index(place) for a, place in kept[-1].items() if place not in used}
        )
    return kept


def _used_axes(operation: Operation) -> Sequence[int]:
    every = range(len(operation.shape))
    if operation.op in ELEMENTWISE:
        weight = operation.aligned(np.shape(operation.arguments.get("other", 0)))
        is_widened = operation.result.shape != operation.shape
        return every if is_widened else [axis for axis in every if weight[axis] > 1]
    match operation.op:
        case "slice":
            return operation.sliced_axes
        case "reshape":
            # Only a batch that is given as -1 still fits once it is sampled.
            is_open = np.ravel(operation["shape"])[:1].tolist() == [-1]
            keeps_batch = is_open and operation.result.shape[:1] == operation.shape[:1]
            return every[1:] if keeps_batch else every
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


def _take_broadcast(array: Array, places: Mapping[int, Array]) -> Array:
    """As `_take`, with axes counted from the end. The array may lack them, or have them as 1."""
    present = {array.ndim + axis: each for axis, each in places.items() if -axis <= array.ndim}
    return np.asarray(_take(array, present))
