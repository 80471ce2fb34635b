"""A case's right answer, and the judging of other answers against it."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from lanewise.dtypes import is_whole

from .operation import Array, Operation, outputs
from .tolerance import Tolerance, tolerance_of

# Elements compared at a time, so that the temporaries stay in cache.
_CHUNK = 1 << 16


class NoAnswerError(Exception):
    """A contestant gave no right answer."""


def require_right(contestant: str, fault: str | None) -> None:
    if fault:
        raise NoAnswerError(f"wrong answer from {contestant}: {fault}")


def layout_fault(results: Sequence[Array], source: Array) -> str | None:
    """What keeps results from being arrays of their own, in C order."""
    if any(np.may_share_memory(y, source) for y in results):
        return "a view of the input"
    return None if all(y.flags.c_contiguous for y in results) else "not in C order"


class Answer:
    """The expected result of `operations` on `x`. Quantized tensors are given as their codes."""

    def __init__(self, operations: Sequence[Operation], x: Array, *operands: Array) -> None:
        remaining = iter(operands)
        for o in operations:
            self._last, self._last_input = o, x
            x = o.reference_kernel()(x, *islice(remaining, len(o.operands)))
        results = list(outputs(x))
        self._shapes = [result.shape for result in results]
        self._indices = results.pop() if self._last.returns_indices else None
        self._values = results[0] if results else None
        if self._values is not None and not is_whole(dtype := self._last.result.dtype):
            # Held in float32 where that is ample, which halves the memory and time of each check.
            self._values = self._values.astype(np.promote_types(dtype, np.float32), "C")
        self._tolerances = {peer: tolerance_of(operations, peer=peer) for peer in (False, True)}

    def fault(self, result: Any, *, peer: bool = False) -> str | None:
        """What is wrong with a result, or None if it is right."""
        arrays = [np.asarray(array) for array in outputs(result)]
        shapes = [array.shape for array in arrays]
        if shapes != self._shapes:
            return f"shapes {shapes}, expected {self._shapes}"
        if not peer and arrays[0].dtype != self._last.result.dtype:
            return f"type {arrays[0].dtype}, expected {self._last.result.dtype}"
        tolerance = self._tolerances[peer]
        if self._values is not None and (fault := _compare(arrays[0], self._values, tolerance)):
            return fault
        if self._indices is None or np.array_equal(arrays[-1], self._indices):
            return None
        if not peer and not any(tolerance):
            return f"{np.count_nonzero(arrays[-1] != self._indices)} indices differ"
        # A peer may break ties its own way, and an earlier step's rounding may reorder near ties.
        fault = _compare(self._chosen(arrays[-1]), self._chosen(self._indices), tolerance)
        return fault and f"an index chooses {fault}"

    def _chosen(self, indices: Array) -> Array:
        """The elements of the last operation's input that `indices` point at."""
        axes, length = self._last.axes, self._last.length
        ends = range(-len(axes), 0)
        rows = np.moveaxis(self._last_input, axes, ends).reshape(-1, length)
        if indices.ndim == self._last_input.ndim:
            indices = np.moveaxis(indices, axes, ends)
        # ONNX counts from the start of the tensor, not of the plane.
        places = indices.reshape(len(rows), -1) % length
        return np.take_along_axis(rows, places, axis=1).astype(np.float64)


def _compare(actual: Array, expected: Array, tolerance: Tolerance) -> str | None:
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    absolute = tolerance.of_typical * _typical_size(expected) + tolerance.absolute
    must_be_equal = is_whole(expected.dtype) and not any(tolerance)
    for start in range(0, expected.size, _CHUNK):
        got, want = actual[start : start + _CHUNK], expected[start : start + _CHUNK]
        right = got == want if must_be_equal else _close(got, want, tolerance.relative, absolute)
        if not right.all():
            i = int(right.argmin())
            return f"{got[i]} at element {start + i}, expected {want[i]}"
    return None


def _close(actual: Array, want: Array, relative: float, absolute: float) -> Array:
    """Which elements are right."""
    if is_whole(want.dtype):
        want = want.astype(np.float64)
    got = actual.astype(want.dtype, copy=False)
    with np.errstate(all="ignore"):
        right: Array = (np.abs(got - want) < relative * np.abs(want) + absolute) | (got == want)
        if not right.all():
            # The slow test also settles NaN, and values too large for the result's type.
            right = np.isclose(got, want, relative, absolute, equal_nan=True)
            right |= np.isinf(got) & (got == want.astype(actual.dtype))
    return right


def _typical_size(values: Array) -> float:
    """The mean magnitude of a sample of the finite values."""
    sample = values[:: values.size // _CHUNK + 1].astype(np.float64)
    finite = sample[np.isfinite(sample)]
    return float(np.abs(finite).mean()) if finite.size else 0.0
