"""The axes of a window as its kernels see them, and their cutting into parts."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from lanewise.arguments import Shape
from lanewise.backends.gpu import slices
from lanewise.backends.gpu.axes import size_of
from lanewise.backends.gpu.builder import Builder
from lanewise.backends.views import View
from lanewise.graph import forms


class Axis(NamedTuple):
    """One of the kernel's three. A window's divisor counts the cells from `low` to `high`."""

    extent: int = 1
    outputs: int = 1
    size: int = 1
    step: int = 1
    dilation: int = 1
    before: int = 0
    low: int = 0
    high: int = 1
    weight: int = 0
    origin: int = 0  # The index of its first cell, if it is a part of a longer axis.

    @property
    def span(self) -> int:
        return forms.span(self.size, self.dilation)

    def end_of(self, windows: int) -> int:
        return (windows - 1) * self.step + self.span - self.before

    @property
    def overhangs(self) -> bool:
        return self.before > 0 or self.end_of(self.outputs) > self.extent

    @property
    def counts_all(self) -> bool:
        """Whether every window's divisor is its size."""
        return self.low <= -self.before and self.end_of(self.outputs) <= self.high

    def cells_under(self, windows: range) -> range:
        first = max(windows.start * self.step - self.before, 0)
        return range(first, min(self.end_of(windows.stop), self.extent))

    def part(self, windows: range) -> Axis:
        """Over only the cells that these windows need."""
        cells = self.cells_under(windows)
        return self._replace(
            extent=len(cells),
            outputs=len(windows),
            before=self.before + cells.start - windows.start * self.step,
            low=self.low - cells.start,
            high=self.high - cells.start,
            origin=cells.start * self.weight,
        )


def axes_of(form: forms.Window, x: View, y: View) -> list[Axis]:
    """From the innermost out."""
    axes, weight = [], 1
    for axis, size, step, dilation, before, after in reversed(form.axes):
        extent = x.shape[axis]
        low, high = (0, extent) if form.exclude_padding else (-before, extent + after)
        axes.append(Axis(extent, y.shape[axis], size, step, dilation, before, low, high, weight))
        weight *= extent
    return axes


def is_global(form: forms.Window, x: View) -> bool:
    return all(window.covers(x.shape[window.axis]) for window in form.axes)


def parts_of(
    builder: Builder,
    form: forms.Window,
    axes: list[Axis],
    x: View,
    results: Sequence[View],
    scratch_bytes: int = 0,
    is_pooled: bool = False,
) -> Iterator[tuple[list[Axis], list[View]]]:
    """Axes, and then x and the results, for each part that a kernel can reach.

    `scratch_bytes` is for each output. An x that `is_pooled` has the shape of the results.
    """
    y, loaded = results[0], slices.loaded_for(x)
    stored = [view for each in results for view in slices.stored_for(each)]
    if slices.is_within_reach(builder, loaded + stored, scratch_bytes * size_of(y)):
        yield axes, [x, *results]
        return
    by_place = dict(zip([window.axis for window in reversed(form.axes)], axes, strict=True))
    widened = {} if is_pooled else by_place

    def cost(shape: Shape) -> int:
        x_shape = list(shape)
        for i, axis in widened.items():
            x_shape[i] = min((shape[i] - 1) * axis.step + axis.span, axis.extent)
        arrays = slices.bytes_in(loaded, tuple(x_shape)) + slices.bytes_in(stored, shape)
        return max(arrays, scratch_bytes * math.prod(shape))

    for box in slices.boxes_of(y.shape, slices.box_shape(builder, y.shape, x.order(), cost)):
        x_box = [
            widened[i].cells_under(cells) if i in widened else cells for i, cells in enumerate(box)
        ]
        with slices.sliced(builder, x, tuple(x_box), results, box) as views:
            yield [axis.part(box[i]) for i, axis in by_place.items()], views


def boxes_of_taps(axes: Sequence[Axis], most_taps: float) -> list[dict[str, list[int]]]:
    """`skipped` and `taken` of window.cl for each launch, in the order of a window's taps."""
    counts = [min(axis.size, axis.extent) for axis in axes]
    sizes: list[int] = []
    for count in counts:
        sizes.append(int(min(count, max(most_taps / math.prod(sizes), 1))))
    boxes = list(product(*map(slices.ranges_of, counts[::-1], sizes[::-1], strict=True)))
    launches = []
    for i, box in enumerate(boxes):
        pairs = list(zip(box[::-1], axes, strict=True))
        skipped = [taps.start * axis.dilation for taps, axis in pairs]
        taken = [forms.span(len(taps), axis.dilation) for taps, axis in pairs]
        launches.append({"skipped": [*skipped, i > 0], "taken": [*taken, i + 1 < len(boxes)]})
    return launches
