"""Arrays as the scheduler sees them: a place in a program's memory, a shape and strides."""

import math
from collections.abc import Reversible
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import Array, Shape
from lanewise.dtypes import DType
from lanewise.graph import forms
from lanewise.quantization import Coding, Quantization

# A program's slot, a byte offset into it, the type of the elements there, and perhaps a lead, as in
# cpp/runtime/program.h.
type Operand = tuple[Any, ...]


CPU = "cpu"


class Layout(NamedTuple):
    """All that a schedule depends on in a tensor."""

    device: str
    shape: Shape
    dtype: DType
    strides: Shape
    quantization: Quantization | None = None  # Native code reads this as the last item.


class DetachedLayout(Layout):
    """That of a view which had to be copied, so that writing to it would be lost."""

    __slots__ = ()


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


class View:
    __slots__ = ("coding", "dtype", "itemsize", "nbytes", "operand", "shape", "streams", "strides")

    def __init__(
        self, operand: Operand, shape: Shape, strides: Shape, coding: Coding | None = None
    ) -> None:
        self.operand = operand
        self.coding = coding  # Through which one node reads or writes it.
        self.streams = False  # Whether it is a tile of an array that is too large for the cache.
        self.shape = shape
        self.strides = strides
        self.dtype: DType = operand[2]
        self.itemsize: int = self.dtype.itemsize
        self.nbytes: int = math.prod(shape) * self.itemsize

    def coded(self, coding: Coding | None) -> View:
        return self if coding == self.coding else self._like(self.operand, coding)

    def retyped(self, dtype: DType) -> View:
        """The same bytes, as another type of the same size."""
        return self._like((*self.operand[:2], dtype, *self.operand[3:]), self.coding)

    def leading(self, slot: int) -> View:
        return self._like((*self.operand, slot), self.coding)

    def _like(self, operand: Operand, coding: Coding | None) -> View:
        view = View(operand, self.shape, self.strides, coding)
        view.streams = self.streams
        return view

    def moved(self, offset: int) -> Operand:
        slot, start, *rest = self.operand
        return slot, start + offset, *rest

    def broadcast(self, shape: Shape) -> View:
        own = [stride * (n > 1) for n, stride in zip(self.shape, self.strides, strict=True)]
        return View(self.operand, shape, (0,) * (len(shape) - len(own)) + tuple(own), self.coding)

    @property
    def is_dense(self) -> bool:
        """Whether it fills its bytes from the first on, in some order of its axes."""
        return self.lies_like(dense_strides(self.shape, self.dtype, self.order()))

    def lies_like(self, strides: Shape) -> bool:
        """Whether these strides would put every element in the same place."""
        pairs = zip(self.shape, self.strides, strides, strict=True)
        return not self.nbytes or all([a == b or n == 1 for n, a, b in pairs])

    def order(self) -> list[int]:
        """The axes from the outermost in memory to the innermost. Broadcast axes stay put."""
        shape, strides = self.shape, self.strides
        if all(map(int.__gt__, strides, (*strides[1:], 0), strict=False)):
            return list(range(len(shape)))
        moving = [axis for axis, stride in enumerate(strides) if stride]
        ranked = iter(sorted(moving, key=lambda axis: (-abs(strides[axis]), shape[axis] == 1)))
        return [next(ranked) if stride else axis for axis, stride in enumerate(strides)]


def host_layout(view: View, quantization: Quantization | None) -> Layout | None:
    """That of the tensor which a result on the CPU comes back as, if it is not an array."""
    return Layout(CPU, view.shape, view.dtype, view.strides, quantization) if quantization else None


def dense_strides(shape: Shape, dtype: DType, order: Reversible[int]) -> Shape:
    strides, stride = [0] * len(shape), dtype.itemsize
    for axis in reversed(order):
        strides[axis] = stride
        stride *= shape[axis] or 1
    return tuple(strides)


def _reshaped(x: View, shape: Shape) -> View | None:
    if not x.nbytes:
        return View(x.operand, shape, dense_strides(shape, x.dtype, range(len(shape))))
    old = [(n, stride) for n, stride in zip(x.shape, x.strides, strict=True) if n > 1]
    # `left` is what the new axes have not yet taken of a run of old ones that continue one another.
    strides, left, stride = [], 1, x.itemsize
    for n in reversed(shape):
        while left % n:
            extent, step = old.pop()
            if left > 1 and step != left * stride:
                return None
            left, stride = left * extent, stride if left > 1 else step
        strides.append(stride)
        left, stride = left // n, stride * n
    return View(x.operand, shape, tuple(reversed(strides)))


def viewed(form: forms.Slice | forms.Reshape, x: View, shape: Shape) -> View | None:
    """The result of a form that moves nothing, unless the strides of x allow none."""
    if isinstance(form, forms.Reshape):
        return _reshaped(x, shape)
    offset = sum([start * stride for start, stride in zip(form.starts, x.strides, strict=True)])
    pairs = zip(form.axes, form.steps, strict=True)
    strides = tuple([0 if axis is None else x.strides[axis] * step for axis, step in pairs])
    return View(x.moved(offset if all(shape) else 0), shape, strides)


def order_of(array: Array) -> list[int]:
    return View((0, 0, array.dtype), array.shape, array.strides).order()


def dense_copy(array: Array) -> tuple[Array, Shape]:
    """The elements in the order of memory, and their strides there. A dense array is not copied."""
    order = order_of(array)
    return np.asarray(array.transpose(order), order="C"), dense_strides(
        array.shape, array.dtype, order
    )
