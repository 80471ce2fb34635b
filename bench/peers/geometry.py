"""The arithmetic of shapes, for peers that lack an operator or one of its options."""

import math
from typing import NamedTuple

import numpy as np

from lanewise.dtypes import arithmetic_type, is_whole, limits

from ..operation import Array, Operation, Windows


def reach(window: Windows) -> int:
    """How far the last window runs past the data: the padding in use, and any overhang."""
    return max(int(window.starts[-1]) + window.span - window.length, 0)


def borders(pool: Operation) -> list[tuple[int, int]]:
    """For each axis of the input, the border that makes every window whole."""
    spatial = {window.axis: (window.before, reach(window)) for window in pool.windows}
    return [spatial.get(axis, (0, 0)) for axis in range(len(pool.shape))]


def reciprocal_divisor(pool: Operation) -> Array:
    """What turns each window's total into its average, shaped to broadcast."""
    return np.asarray(1 / pool.divisor, arithmetic_type(pool.dtype))


def lowest(pool: Operation) -> float:
    """The border that loses every comparison."""
    return limits(pool.dtype)[0] if is_whole(pool.dtype) else -math.inf


class ChannelsFirst(NamedTuple):
    """How to see a pool's input as batch, channels and spatial axes, and how to go back."""

    order: list[int]
    inverse: list[int]
    # How many leading axes to add after reordering, for a layout without batch or channels.
    missing: int


def channels_first(pool: Operation) -> ChannelsFirst:
    others = [axis for axis in range(len(pool.shape)) if axis not in pool.axes]
    order = [*sorted(others, key=lambda axis: axis == pool.channel_axis), *pool.axes]
    return ChannelsFirst(order, np.argsort(order).tolist(), 2 - len(others))


def mask_geometry(o: Operation) -> tuple[tuple[int, ...], int]:
    """A reduction's mask with every axis, and how many of the reduced elements each cell covers."""
    shape = o.aligned(o.operands["where"].shape)
    return shape, o.length // math.prod(shape[axis] for axis in o.axes)


def matrix_product(o: Operation) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The shapes in which `mask @ x` is a masked total, if there are any."""
    if o.blocks is None:
        return None
    (outer, length, _), end = o.blocks, o.axes[-1] + 1
    fits = mask_geometry(o)[0] == o.shape[:end] + (1,) * (len(o.shape) - end)
    return ((outer, 1, length), o.blocks) if fits else None
