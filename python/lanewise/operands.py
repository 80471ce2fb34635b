"""Checks the `out` of a call, and brings its inputs to one device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.arguments import Array, Shape, require_unmasked, to_array
from lanewise.backends.device import CPU
from lanewise.graph.trace import Graph
from lanewise.tensor import Tensor, on_cpu, to_device


def device_of(name: str, values: Sequence[Any]) -> str | None:
    """Where the tensors among `values` live, if there are any."""
    found = sorted({each.device for each in values if isinstance(each, Tensor)})
    if len(found) > 1:
        raise ValueError(
            f"{name}: the inputs are on {' and '.join(found)}; bring them together with to_device"
        )
    return found[0] if found else None


def _require_place(name: str, out: Any, device: str | None) -> None:
    """`out` is of the same kind as the inputs."""
    if device is None and not isinstance(out, np.ndarray):
        mend = "; or move the inputs with to_device" * isinstance(out, Tensor)
        raise TypeError(f"{name}: out must be a NumPy array, not {type(out).__name__}{mend}")
    if device and not isinstance(out, Tensor):
        raise TypeError(f"{name}: out must be a Tensor on {device}, not {type(out).__name__}")
    if device and out.device != device:
        raise ValueError(f"{name}: out is on {out.device}, and must be on {device}")


def strides_of_out(graph: Graph, out: Any, device: str | None) -> list[Shape] | None:
    """Checks all but the memory of `out`, which native code checks at every run."""
    if out is None:
        return None
    name, count = graph.name, len(graph.results)
    if graph.returns_tuple and not (isinstance(out, tuple) and len(out) == count):
        error = ValueError if isinstance(out, tuple) else TypeError
        raise error(f"{name}: out must be a tuple of {count} arrays, one for each result")
    arrays = out if graph.returns_tuple else (out,)
    for array, result in zip(arrays, graph.results, strict=True):
        _require_place(name, array, device)
        require_unmasked(f"{name}: out", array)
        if array.dtype != result.dtype:
            raise TypeError(f"{name}: out has dtype {array.dtype}, and must be {result.dtype}")
        if array.shape != result.shape:
            raise ValueError(f"{name}: out has shape {array.shape}, and must be {result.shape}")
        if device is None and not array.flags.forc and _overlaps_itself(array):
            raise ValueError(f"{name}: out has elements that share memory; pass a copy of it")
    return [array.strides for array in arrays]


def _overlaps_itself(array: Array) -> bool:
    steps = sorted((abs(s), n) for s, n in zip(array.strides, array.shape, strict=True) if n > 1)
    span, nested = array.itemsize, True
    for stride, extent in steps:
        nested &= stride >= span
        span += stride * (extent - 1)
    if nested or span < array.nbytes:  # Any slice is the first, and any broadcast the second.
        return not nested
    offsets = sum(np.ix_(*(stride * np.arange(extent) for stride, extent in steps)))
    return bool(np.diff(np.sort(offsets, axis=None)).min() < array.itemsize)


def _each(function: Callable[[Any], Any], results: Any) -> Any:
    return tuple(map(function, results)) if isinstance(results, tuple) else function(results)


def run_mixed(
    name: str, inputs: Sequence[Any], out: Any, run: Callable[[tuple[Any, ...], Any], Any]
) -> Any:
    """Calls `run(inputs, out)` with inputs that are all arrays, or all tensors on one GPU."""
    device = device_of(name, inputs)
    values = [x if x is None or isinstance(x, Tensor) else to_array(name, x) for x in inputs]
    if device is None:
        return run(tuple(values), out)
    if device != CPU:
        return run(tuple([None if x is None else to_device(x, device) for x in values]), out)

    def array_of_out(tensor: Any) -> Array:
        _require_place(name, tensor, CPU)
        return np.asarray(tensor)

    arrays = tuple([None if x is None else np.asarray(x) for x in values])
    if out is None:
        return _each(lambda result: on_cpu(np.asarray(result)), run(arrays, None))
    run(arrays, _each(array_of_out, out))
    return out
