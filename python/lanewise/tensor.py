"""Arrays that live on a device."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from lanewise import _native
from lanewise.arguments import Array, Shape, to_array
from lanewise.backends.device import Device, find_gpu
from lanewise.backends.views import CPU, DetachedLayout, Layout, View, dense_copy, dense_strides
from lanewise.dtypes import DType, native, require_supported
from lanewise.graph.methods import Methods
from lanewise.quantization import Quantization


class Tensor(Methods):
    """An array on a device, which `to_device` makes, or one that is quantized. Operators run where
    their input lives, and give tensors that live there too."""

    __slots__ = ("__weakref__", "_data", "_layout")  # Native code reads the last two.
    # Between a NumPy scalar's and an array's, so that `scalar * self` stays on the device.
    __array_priority__ = -1

    def __init__(self, data: _native.Buffer | Array, layout: Layout) -> None:
        self._data = data
        self._layout = layout

    @property
    def device(self) -> str:
        return self._layout.device

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        return self._layout.shape

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self._layout.dtype

    @property
    def strides(self) -> Shape:
        return self._layout.strides

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def quantization(self) -> Quantization | None:  # type: ignore[override]
        return self._layout.quantization

    @property
    def codes(self) -> Array:
        """The elements as they are stored: a view of them on the CPU, and otherwise a copy."""
        plain = self.standing_for(None)
        return self._data.view() if isinstance(self._data, np.ndarray) else plain.numpy()

    def standing_for(self, quantization: Quantization | None) -> Tensor:
        return Tensor(self._data, self._layout._replace(quantization=quantization))

    def seen_as(self, view: View, quantization: Quantization | None) -> Tensor | None:
        """Another tensor on the same memory. On a GPU it must be all of that memory."""
        data, (_, offset, _), strides = self._data, view.operand, view.strides
        if isinstance(data, np.ndarray):
            data = _restrided(data, view)
        elif offset or view.nbytes != self.nbytes or not view.is_dense:
            return None
        else:
            strides = dense_strides(view.shape, view.dtype, view.order())
        layout = self._layout._replace(shape=view.shape, strides=strides, quantization=quantization)
        return Tensor(data, layout)

    def _require_plain(self) -> None:
        if self.quantization:
            raise TypeError(
                "a quantized tensor is not an array; take its integers with .codes, or its "
                "values with lanewise.dequantize"
            )

    def numpy(self) -> Array:
        """A copy on the host. It waits for the work that the device was given before."""
        self._require_plain()
        if isinstance(self._data, np.ndarray):
            return self._data.copy("K")
        memory = np.empty(self.nbytes, np.uint8)
        self._data.download(memory)
        return np.ndarray(self.shape, self.dtype, memory, strides=self.strides)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self._require_plain()
        if isinstance(self._data, np.ndarray):
            return np.array(self._data, dtype) if copy else np.asarray(self._data, dtype)
        if copy is False:
            raise ValueError(f"a tensor on {self.device} cannot become an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __float__(self) -> float:
        return float(self.numpy())

    def __int__(self) -> int:
        return int(self.numpy())

    def __reduce__(self) -> tuple[Any, ...]:
        if self.quantization:
            return Tensor.standing_for, (self.standing_for(None), self.quantization)
        return to_device, (self.numpy(), self.device)

    def __repr__(self) -> str:
        kind = f"'{self.dtype}'{self._describe_quantization()}"
        return f"Tensor({self.shape}, {kind}, device='{self.device}')"


_native.register_tensor(Tensor, Quantization)


def _restrided(array: Array, view: View) -> Array:
    """`as_strided` takes no offset, so a first view steps to it. Nor does it know bfloat16."""
    raw = array.view(f"V{array.itemsize}")
    start = as_strided(raw, (2,), (view.operand[1],))[1:]
    return as_strided(start, view.shape, view.strides).view(array.dtype)


def detached(tensor: Tensor) -> Tensor:
    """The same tensor, marked as a copy that stands in for a view."""
    return Tensor(tensor._data, DetachedLayout(*tensor._layout))


def is_detached(tensor: Tensor) -> bool:
    return isinstance(tensor._layout, DetachedLayout)


def on_cpu(array: Array) -> Tensor:
    """Takes over an array."""
    return Tensor(array, Layout(CPU, array.shape, array.dtype, array.strides))


def to_device(x: Any, device: str | Device) -> Tensor:
    """A copy of an array on a device, with its axes in the same order in memory. A tensor that is
    there already is returned as it is."""
    gpu = find_gpu("to_device", device)
    if isinstance(x, Tensor) and x.device == (gpu.id if gpu else CPU):
        return x
    if isinstance(x, Tensor) and x.quantization:
        return to_device(x.codes, device).standing_for(x.quantization)
    array = to_array("to_device", x)
    require_supported("to_device: x", array.dtype)
    array = array.astype(native(array.dtype), copy=False)
    if gpu is None:
        return on_cpu(array.copy("K"))
    if array.nbytes > (limit := gpu.properties.max_allocation):  # Before a broadcast is spelt out.
        raise MemoryError(
            f"to_device: x takes {array.nbytes:,} bytes, and {gpu.id} allows {limit:,} for one "
            "tensor; work in smaller batches"
        )
    memory, strides = dense_copy(array)
    return Tensor(gpu.native.upload(memory), Layout(gpu.id, array.shape, array.dtype, strides))
