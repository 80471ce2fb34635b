"""A GPU sees only dense arrays, so their axes join into a few extents in the order of memory."""

import math
import struct
from collections.abc import Iterable, Sequence

from lanewise.arguments import Shape
from lanewise.backends.views import View

QUAD_BYTES = 16  # The widest load.
RUN_BYTES = 32  # As in runs.cl.
CACHE_LINE_BYTES = 128
# Scratch is largest where each element leaves a State of four doubles.
MAX_SCRATCH_PER_ELEMENT = 32
# Large and odd, so that a kernel chosen for it suits any other.
_TYPICAL_BATCH = 1_000_003


def size_of(view: View) -> int:
    return view.nbytes // view.itemsize


def distinct(view: View, shape: Shape) -> Shape:
    """The shape of a part of it, without the repeats of its broadcast axes."""
    extents = zip(shape, view.strides, strict=True)
    return tuple([n if stride else min(n, 1) for n, stride in extents])


def span_of(start: int, itemsize: int, legs: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """The first byte and the end. Each leg has the offsets of its two ends, in either order."""
    legs = list(legs)
    return start + sum(map(min, legs)), start + sum(map(max, legs)) + itemsize


def bounds_of(view: View) -> tuple[int, int]:
    """Its first byte and its end, in its buffer."""
    legs = [(0, (n - 1) * stride) for n, stride in zip(view.shape, view.strides, strict=True)]
    return span_of(view.operand[1], view.itemsize, legs) if view.nbytes else (0, 0)


def typical_shape(x: View) -> Shape:
    """Kernels are chosen for this shape, which hides the first axis's extent. So a new batch size
    finds its kernels built."""
    return (_TYPICAL_BATCH, *x.shape[1:]) if x.shape else ()


def around(shape: Shape, order: Sequence[int], axes: Iterable[int]) -> tuple[int, int]:
    """The extents outside and inside some axes."""
    places = [order.index(axis) for axis in axes]
    return (
        math.prod([shape[axis] for axis in order[: min(places)]]),
        math.prod([shape[axis] for axis in order[max(places) + 1 :]]),
    )


def are_adjacent(shape: Shape, order: Sequence[int], axes: Sequence[int]) -> bool:
    """Whether `axes` lie in this very order, with nothing between them."""
    moving = [axis for axis in order if shape[axis] > 1]
    places = [moving.index(axis) for axis in axes if shape[axis] > 1]
    return not places or places == list(range(places[0], places[0] + len(places)))


def quad_of(element: bytes) -> tuple[int, ...]:
    """The words of a quad that is filled with one element."""
    return struct.unpack("=4I", element * (QUAD_BYTES // len(element)))
