"""A case's right answer, worked out in float64, and the judging of other answers against it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .operation import Array, Operation, chain, outputs

# The error allowed per step, as a share of an element's size plus the typical element's size.
TOLERANCE = 2e-5
# Peers promise less than lanewise (plain running sums, float16 arithmetic), and a peer that is
# left out can only flatter us. So theirs may be this many times as far off.
PEER_SLACK = 10
# Fills a plan's `out`: it is not the answer, so an element left unwritten shows.
UNWRITTEN = 123

# These only choose among their inputs, so any difference is a mistake.
_EXACT = ("min", "max", "argmin", "argmax", "max_pool", "pad")
# Elements compared at a time, so that the temporaries stay in cache.
_CHUNK = 1 << 16


class NoAnswerError(Exception):
    """A contestant gave no right answer."""


def require_right(contestant: str, fault: str | None) -> None:
    if fault:
        raise NoAnswerError(f"wrong answer from {contestant}: {fault}")


class Answer:
    """The expected result of `operations` on `x`."""

    def __init__(self, operations: Sequence[Operation], x: Array) -> None:
        *earlier, self._last = operations
        self._last_input = chain([operation.reference_kernel() for operation in earlier])(x)
        results = list(outputs(self._last.reference_kernel()(self._last_input)))
        self._shapes = [result.shape for result in results]
        self._indices = results.pop() if self._last.returns_indices else None
        # Held in float32 where that is ample, which halves the memory and time of each check.
        self._values = results[0].astype(np.promote_types(x.dtype, "f4")) if results else None

        rounding = [operation for operation in operations if operation.op not in _EXACT]
        self._tolerance = sum(map(_arithmetic_error, rounding))
        # Each such step rounds once to the storage type. In a chain, that error is carried on.
        storage = [np.finfo(_result_type(operation)) for operation in rounding]
        rounding_error = sum(float(limits.eps) for limits in storage)
        self._tolerance += rounding_error if earlier else 0.0
        self._last_rounding = 0.0 if earlier else rounding_error
        self._subnormal = sum(float(limits.smallest_subnormal) for limits in storage)

    def fault(self, result: Any, *, peer: bool = False) -> str | None:
        """What is wrong with a result, or None if it is right."""
        arrays = [np.asarray(array) for array in outputs(result)]
        shapes = [array.shape for array in arrays]
        if shapes != self._shapes:
            return f"shapes {shapes}, expected {self._shapes}"
        if self._values is not None and (fault := self._compare(arrays[0], self._values, peer)):
            return fault
        if self._indices is None or np.array_equal(arrays[-1], self._indices):
            return None
        if not peer and not self._tolerance:
            return f"{np.count_nonzero(arrays[-1] != self._indices)} indices differ"
        # A peer may break ties its own way, and an earlier step's rounding may reorder near ties.
        fault = self._compare(self._chosen(arrays[-1]), self._chosen(self._indices), peer)
        return fault and f"an index chooses {fault}"

    def _compare(self, actual: Array, expected: Array, peer: bool) -> str | None:
        actual, expected = actual.reshape(-1), expected.reshape(-1)
        relative = self._tolerance + self._last_rounding
        of_typical = self._tolerance
        if peer:
            relative = of_typical = self._tolerance * PEER_SLACK + self._last_rounding * 2
        absolute = of_typical * _typical_size(expected) + self._subnormal

        for start in range(0, expected.size, _CHUNK):
            want = expected[start : start + _CHUNK]
            got = actual[start : start + _CHUNK].astype(want.dtype, copy=False)
            with np.errstate(invalid="ignore"):
                if (np.abs(got - want) < relative * np.abs(want) + absolute).all():
                    continue
                if np.array_equal(got, want):
                    continue
            # The slow test also settles NaN, and values too large for the result's type.
            right = np.isclose(got, want, relative, absolute, equal_nan=True)
            with np.errstate(all="ignore"):
                right |= np.isinf(got) & (got == want.astype(actual.dtype))
            if not right.all():
                i = int(right.argmin())
                return f"{got[i]:.7g} at element {start + i}, expected {want[i]:.7g}"
        return None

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


def _result_type(operation: Operation) -> np.dtype[Any]:
    """The float type that an operation rounds to."""
    dtype: np.dtype[Any] = np.dtype(operation.arguments.get("dtype") or operation.dtype)
    return dtype if dtype.kind == "f" else np.dtype(np.float32)


def _arithmetic_error(operation: Operation) -> float:
    if operation.op == "prod":
        # No order of multiplying avoids a rounding per factor; they add up as a random walk.
        return TOLERANCE + 4 * math.sqrt(operation.length) * float(np.finfo(np.float32).eps)
    return TOLERANCE


def _typical_size(values: Array) -> float:
    """The mean magnitude of a sample of the finite values."""
    sample = values[:: values.size // _CHUNK + 1]
    finite = sample[np.isfinite(sample)]
    return float(np.abs(finite).mean(dtype=np.float64)) if finite.size else 0.0
