"""Checks the `out` of a call, and brings its inputs to one device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.arguments import Array, Shape, require_unmasked, to_array
from lanewise.backends.views import CPU
from lanewise.graph.node import quantization_in
from lanewise.graph.trace import Graph
from lanewise.quantization import describe_type
from lanewise.tensor import Tensor, is_detached, on_cpu, to_device


def _is_host_quantized(value: Any) -> bool:
    """Such a tensor counts as an array, which it would be if NumPy had a place for scales."""
    return isinstance(value, Tensor) and value.device == CPU and value.quantization is not None


def device_of(name: str, values: Sequence[Any]) -> str | None:
    """Where the tensors among `values` live, if there are any."""
    found = sorted(
        {x.device for x in values if isinstance(x, Tensor) and not _is_host_quantized(x)}
    )
    if len(found) > 1:
        raise ValueError(
            f"{name}: the inputs are on {' and '.join(found)}; bring them together with to_device"
        )
    return found[0] if found else None


def _require_place(name: str, out: Any, device: str | None) -> None:
    """`out` is of the same kind as the inputs."""
    if device is None and not (isinstance(out, np.ndarray) or _is_host_quantized(out)):
        mend = "; or move the inputs with to_device" * isinstance(out, Tensor)
        kind = type(out)
        library = kind.__module__.partition(".")[0]
        library = "" if library in ("builtins", "lanewise") else library + "."
        raise TypeError(f"{name}: out must be a NumPy array, not {library}{kind.__name__}{mend}")
    if device and not isinstance(out, Tensor):
        raise TypeError(f"{name}: out must be a Tensor on {device}, not {type(out).__name__}")
    if device and is_detached(out):
        raise ValueError(
            f"{name}: out is a slice of a tensor on {out.device}, and so a copy of it; "
            "pass a whole tensor"
        )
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
    for array, result, quantization in zip(arrays, graph.results, graph.quantizations, strict=True):
        if quantization and not quantization_in(array):
            raise TypeError(
                f"{name}: out must be a quantized tensor of "
                f"{describe_type(result.dtype, quantization)}; wrap its codes with quantized"
            )
        _require_place(name, array, device)
        require_unmasked(f"{name}: out", array)
        if (array.dtype, quantization_in(array)) != (result.dtype, quantization):
            raise TypeError(
                f"{name}: out has dtype {describe_type(array.dtype, quantization_in(array))}, "
                f"and must be {describe_type(result.dtype, quantization)}"
            )
        if array.shape != result.shape:
            raise ValueError(f"{name}: out has shape {array.shape}, and must be {result.shape}")
        if device is None and _overlaps_itself(array.codes if quantization else array):
            raise ValueError(f"{name}: out has elements that share memory; pass a copy of it")
    return [array.strides for array in arrays]


def _overlaps_itself(array: Array) -> bool:
    if array.flags.forc:
        return False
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

    def unwrapped(x: Any) -> Any:
        return x if x is None or quantization_in(x) else np.asarray(x)

    def unwrapped_out(tensor: Any) -> Any:
        _require_place(name, tensor, CPU)
        return unwrapped(tensor)

    arrays = tuple(map(unwrapped, values))
    if out is None:
        return _each(
            lambda y: y if quantization_in(y) else on_cpu(np.asarray(y)), run(arrays, None)
        )
    run(arrays, _each(unwrapped_out, out))
    return out
