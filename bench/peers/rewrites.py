"""Other spellings of a whole case, which someone who knows a peer well would try."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lanewise.dtypes import FLOAT32

from ..operation import Operation
from ..operators import CONVERSIONS, ELEMENTWISE

# Images with their channels last, turned into planes of `(x - mean) * scale` in float32.
BLOB = "blob"
_TO_PLANES = {3: (2, 0, 1), 4: (0, 3, 1, 2)}


def rewrites(operations: Sequence[Operation]) -> Iterator[list[Operation]]:
    """Each way to spell a case, starting with its own."""
    steps = _fuse_quantizing(operations)
    yield steps
    if steps[-1].op == "transpose":
        yield from filter(None, (_transposed_early(steps), _as_blob(steps)))


def _fuse_quantizing(operations: Sequence[Operation]) -> list[Operation]:
    """The steps as peers see them: from codes to floats and back to codes is one operator."""
    fused: list[Operation] = []
    for o in operations:
        if o.op == "quantize" and not o.coding and fused and fused[-1].coding:
            fused[-1] = replace(fused[-1], result=o.result)
        else:
            fused.append(o)
    return fused


def _transposed_early(steps: list[Operation]) -> list[Operation] | None:
    """The transposition before the elementwise steps, which then have long rows to work along."""
    *before, transpose = steps
    order, after = transpose.order, list[Operation]()
    while before and before[-1].op in (*ELEMENTWISE, *CONVERSIONS) and not before[-1].operands:
        o = before.pop()
        if o.shape != transpose.shape:
            return None
        if isinstance(other := o.arguments.get("other"), np.ndarray):
            moved = other.reshape(o.aligned(other.shape)).transpose(order).copy()
            o = replace(o, arguments={"other": moved})
        shape = transpose.result.shape
        after.insert(0, o.between(o.input._replace(shape=shape), o.result._replace(shape=shape)))
    if not after:
        return None
    source = after[0].input
    return [*before, transpose.between(source._replace(shape=transpose.shape), source), *after]


def _as_blob(steps: list[Operation]) -> list[Operation] | None:
    """The usual preparation of a colour frame for a network, as one operation."""
    *body, transpose = steps
    source = steps[0].input
    is_frame = transpose.order == _TO_PLANES.get(len(source.shape)) and source.shape[-1] == 3
    if not is_frame or source.coding or transpose.dtype != FLOAT32:
        return None
    swaps, mean, scale = False, np.zeros(3), np.ones(3)
    for o in body:
        other = o.arguments.get("other")
        is_per_channel = other is not None and np.shape(other) in ((), (3,))
        if o is steps[0] and o.op == "slice" and o.sliced_axes == [len(o.shape) - 1]:
            swaps = True
        elif o.op in ("add", "subtract") and is_per_channel:
            mean = mean + (o["other"] if o.op == "subtract" else -o["other"]) / scale
        elif o.op in ("multiply", "divide") and is_per_channel:
            scale = getattr(np, o.op)(scale, other)
        elif o.op != "astype":
            return None
    arguments = {"swaps": swaps, "mean": mean, "scale": scale}
    return [Operation(BLOB, arguments, source, transpose.result)]
