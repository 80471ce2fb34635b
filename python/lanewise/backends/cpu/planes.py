"""Sorts a pool's axes by their order in memory, which is all that its kernels know of layouts."""

from typing import NamedTuple

from lanewise.backends.cpu.loops import EXTENT, UNIT, Loop, X, collapse, pop
from lanewise.backends.views import View
from lanewise.dtypes import DType
from lanewise.graph import forms

# A tap costs about as much as moving this many lanes within the cache, and more with its index.
TAP_WORK = 0.5
INDEXED_TAP_WORK = 2


class Axis(NamedTuple):
    """A native WindowAxis."""

    extent: int
    size: int
    step: int
    dilation: int
    before: int
    after: int
    x_stride: int
    index_stride: int

    @property
    def span(self) -> int:
        return self.inputs(1)

    def inputs(self, outputs: int) -> int:
        """The elements, real or not, that this many adjacent windows cover."""
        return (outputs - 1) * self.step + forms.span(self.size, self.dilation)

    def unpadded(self, outputs: int) -> bool:
        return not self.before and self.inputs(outputs) <= self.extent


class Planes(NamedTuple):
    """From the outside in. A loop's extra stride is that of the indices."""

    outer: list[Loop]
    planes: Loop
    axes: list[Axis]  # Depth, height and width.
    outputs: list[Loop]  # Along those three.
    channels: Loop  # Dense in x.
    work: int

    def unpadded(self) -> bool:
        return all(a.unpadded(n[EXTENT]) for a, n in zip(self.axes, self.outputs, strict=True))


_NO_AXIS = Axis(1, 1, 1, 1, 0, 0, 0, 0), UNIT


def find_planes(form: forms.Window, x: View, y: View, indices: View | None, lane: DType) -> Planes:
    extra = indices.strides if indices else (0,) * len(x.shape)
    spatial: dict[int, tuple[Axis, Loop]] = {}
    cells = 1 if indices else 0
    for i, size, step, dilation, before, after in reversed(form.axes):
        axis = Axis(x.shape[i], size, step, dilation, before, after, x.strides[i], cells)
        spatial[i] = axis, (y.shape[i], 0, y.strides[i], extra[i])
        cells *= x.shape[i]

    placed = [_NO_AXIS] * (3 - len(spatial))
    outer: list[Loop] = []
    inner: list[Loop] = []
    for i in x.order():
        if i not in spatial:
            inner.append((x.shape[i], x.strides[i], y.strides[i], extra[i]))
        elif x.shape[i] == 1:  # It goes outside, so that a real axis lies along the vectors.
            placed.insert(0, spatial[i])
        else:
            placed.append(spatial[i])
            outer += inner
            inner = []
    inner = collapse(inner)
    channels = inner.pop() if inner and inner[-1][X] == x.itemsize else UNIT
    outer = collapse(outer) + inner
    planes = pop(outer)
    axes = [axis for axis, _ in placed]
    depth, height, width = [min(axis.size, axis.extent) for axis in axes]
    taps = y.nbytes // y.itemsize * (depth * height * min(axes[2].step, width) + width)
    work = x.nbytes + int(taps * lane.itemsize * (INDEXED_TAP_WORK if indices else TAP_WORK))
    return Planes(outer, planes, axes, [loop for _, loop in placed], channels, work)
