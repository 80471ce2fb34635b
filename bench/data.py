"""Input data on which an operator's answer is finite and a mistake shows."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lanewise.dtypes import INT64, is_whole, limits

from .operation import Array, Operation, Value
from .operators import MASKS, SOFTMAXES

# Off zero, so that totals do not cancel and a variance has a mean to remove.
_MEAN = 0.5
# Wide enough to reach the bends of every activation, relu6's included.
_ACTIVATION_SPREAD = 3.0
# The largest total aimed for, well inside float16's range.
_HALF_TOTAL = 1e4
# Past any 32-bit type, and yet held exactly by the float64 in which most answers are worked out.
_LARGEST_INTEGER = 1 << 40
# How many factors of an integer product are not one, on average.
_FACTORS = 6
# Standard deviations between the middle of an integer type and its ends, for a cast to it.
_CAST_MARGIN = 8
# These are given positive inputs, which stay this far from the pole at zero.
_POSITIVE_ONLY = ("sqrt", "rsqrt", "log", "reciprocal", "power")
_LEAST_POSITIVE = 0.1
# The shortest sequence under a padding mask, as a share of the longest.
_SHORTEST_SEQUENCE = 0.25
# Elements that one thread draws at a time.
_CHUNK = 1 << 20


def make_input(first: Operation, rng: np.random.Generator) -> Array:
    """An input for a case, suited to its first operation."""
    return _draw(first, first.shape, rng)


def make_input_in_parallel(first: Operation, rng: np.random.Generator) -> Array:
    """Like `make_input`, for GPU sizes. The values do not depend on the number of threads."""
    x = np.empty(math.prod(first.shape), first.dtype)
    chunks = [x[start : start + _CHUNK] for start in range(0, x.size, _CHUNK)]

    def fill(chunk: Array, stream: np.random.Generator) -> None:
        chunk[:] = _draw(first, chunk.shape, stream)

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, chunks, rng.spawn(len(chunks))))
    return x.reshape(first.shape)


def make_operands(o: Operation, rng: np.random.Generator) -> list[Array]:
    """The further arrays that an operation is given at run time."""
    return [
        _draw_mask(value.shape, o.shape, rng) if name in MASKS else draw_other(o.op, value, rng)
        for name, value in o.operands.items()
    ]


def draw_other(op: str, other: Value, rng: np.random.Generator) -> Array:
    """The second array of an elementwise operator. A divisor keeps away from zero."""
    shape, dtype, _ = other
    if is_whole(dtype):
        low, high = limits(dtype)
        low = 1 if op == "divide" else max(low, -_LARGEST_INTEGER)
        return np.asarray(rng.integers(low, min(high, _LARGEST_INTEGER), shape, dtype, True))
    least = 0.5 if op == "divide" else -1
    x = rng.random(shape, np.float64 if dtype == np.float64 else np.float32)
    x *= 2 - least
    x += least
    return x.astype(dtype, copy=False)


def _draw_mask(shape: tuple[int, ...], masked: tuple[int, ...], rng: np.random.Generator) -> Array:
    """A mask that broadcasts is one of padding, along its last long axis. Any other is noise."""
    if math.prod(shape) == math.prod(masked):
        return np.asarray(rng.integers(0, 2, shape, bool))
    length = next((n for n in reversed(shape) if n > 1), 1)
    shortest = math.ceil(length * _SHORTEST_SEQUENCE)
    kept = rng.integers(shortest, length, (math.prod(shape) // length, 1), endpoint=True)
    return np.asarray(np.arange(length) < kept).reshape(shape)


def _draw(first: Operation, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    if is_whole(first.dtype):
        return _draw_whole(first, shape, rng)

    mean, spread = _distribution(first)
    x = rng.standard_normal(shape, np.float64 if first.dtype == np.float64 else np.float32)
    x *= spread
    x += mean
    if first.op == "activate" and first.activation()[0] == "sqrt":
        np.abs(x, out=x)
    if first.op in _POSITIVE_ONLY:
        np.add(np.abs(x, out=x), _LEAST_POSITIVE, out=x)
    return x.astype(first.dtype, copy=False)


def _draw_whole(first: Operation, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Integers or codes over their whole range, so that a narrow total overflows."""

    def rare(per_result: int) -> Array:
        return rng.random(shape, np.float32) < min(0.5, per_result / first.length)

    # Even odds would settle nearly every one of these at its first few elements.
    if first.dtype == bool and first.op in ("max", "argmax"):
        return rare(1)
    if first.dtype == bool and first.op in ("min", "argmin", "prod"):
        return ~rare(1)
    if first.op == "prod" and not first.coding:
        return np.asarray(np.where(rare(_FACTORS), 3, 1), first.dtype)
    low, high = limits(first.dtype)
    largest = _LARGEST_INTEGER
    if first.op == "sum_squares":
        # The true total fits in 64 bits, or only those who wrap as lanewise does would be right.
        largest = math.isqrt(limits(INT64)[1] // first.length)
    low, high = max(low, -largest), min(high, largest)
    return np.asarray(rng.integers(low, high, shape, first.dtype, endpoint=True))


def _distribution(first: Operation) -> tuple[float, float]:
    """The mean and the standard deviation."""
    if first.op == "prod":
        # Factors so close to one that the whole product stays near it.
        return 1.0, 0.3 / math.sqrt(first.length)
    if first.op in ("activate", *SOFTMAXES):
        return _MEAN, _ACTIVATION_SPREAD
    if first.op == "astype" and first.result.dtype.kind in "iu":
        # Outside the type's range, every library has a rule of its own.
        low, high = limits(first.result.dtype)
        return (low + high) / 2, (high - low) / 2 / _CAST_MARGIN
    if first.op in ("sum", "sum_squares") and first.result.dtype == np.float16:
        share = min(1.0, _HALF_TOTAL / first.length)
        spread = share if first.op == "sum" else math.sqrt(share)
        return _MEAN * spread, spread
    return _MEAN, 1.0
