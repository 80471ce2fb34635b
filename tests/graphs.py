"""Random functions of several operators."""

import math
from functools import partial
from operator import itemgetter, methodcaller
from typing import NamedTuple

import numpy as np
from arrays import pick, small_integers

import lanewise as lw

# Whole numbers up to this have exact sums, in any order, over the arrays that tests use.
MAX_EXACT = 200


def random_view(rng, shape):
    kind = pick(rng, ["slice", "transpose", "reshape"])
    if kind == "transpose":
        return methodcaller("transpose", rng.permutation(len(shape)).tolist())
    if kind == "reshape":
        kept = shape[: rng.integers(len(shape) + 1)]
        rest = math.prod(shape[len(kept) :])
        factor = math.gcd(rest, pick(rng, [1, 2, 3]))
        return methodcaller("reshape", (*kept, *[factor] * (factor > 1), rest // factor))
    index = []
    for n in shape:
        whole, start = slice(None), int(rng.integers(n))
        choices = [whole] * 4 + [slice(None, None, -1), slice(start, None, 2), start - n]
        index += [None] * (rng.random() < 0.1) + [pick(rng, choices)]
    return itemgetter((*index, ...))


class Value(NamedTuple):
    """What the direct calls gave. An exact value is the same in any order of arithmetic."""

    array: np.ndarray
    is_exact: bool


def _axes(rng, x):
    return tuple([axis for axis in range(x.ndim) if rng.random() < 0.4] or [x.ndim - 1])


def _pool(rng, x):
    layout = pick(rng, {2: ["HW", "CW"], 3: ["CHW", "HWC"], 4: ["NCHW", "NHWC"]}[x.ndim])
    size, stride = rng.integers(1, 4, 2).tolist()
    options = {"stride": stride, "layout": layout, "ceil_mode": pick(rng, [False, True])}
    options |= {"size": size, "padding": int(rng.integers(size))}
    if rng.random() < 0.5:
        return partial(lw.max_pool, dilation=pick(rng, [1, 1, 2]), **options), True
    return partial(lw.avg_pool, exclude_padding=pick(rng, [False, True]), **options), False


def _unary(rng, x, is_exact):
    """A function, and whether it keeps exact values exact. None of them magnifies an error."""
    axis, keepdims = int(rng.integers(x.ndim)), pick(rng, [True, True, False])
    constant = small_integers(rng, [n if rng.random() < 0.4 else 1 for n in x.shape])
    mean, var = small_integers(rng, x.shape[axis]), np.full(x.shape[axis], 4, np.float32)
    layout = "NHWD"[:axis] + "C" + "NHWD"[axis : x.ndim - 1]
    fold = pick(rng, [lw.sum, lw.max, lw.min, lw.sum_squares] if is_exact else [lw.max, lw.min])
    choices = [
        (random_view(rng, x.shape), True),
        (partial(lw.activate, activation="relu"), True),
        (lambda x: constant - x, True),
        (lambda x: x * -1.0, True),
        (lambda x: lw.batch_norm(x, mean, var, epsilon=0, layout=layout) * 2, False),
        (partial(fold, axis=_axes(rng, x), keepdims=keepdims), True),
        (partial(lw.mean, axis=_axes(rng, x), keepdims=keepdims), False),
        (partial(lw.pad, width=[(int(i == axis), 0) for i in range(x.ndim)], mode="edge"), True),
        (lw.tanh, False),
        (partial(lw.softmax, axis=axis), False),
        *[_pool(rng, x) for _ in range(2) if 2 <= x.ndim <= 4],
    ]
    if is_exact:
        choices += [
            (lambda x: lw.where(x > constant, x, 1), True),
            (lambda x: (x.astype("int16").astype("int8") * 50).astype("float32"), True),
            (lambda x: lw.dequantize(lw.quantize(x, 2, 0, "int8")), True),
            (lambda x: lw.max(x, axis) - lw.argmax(x, axis).astype("float32"), True),
            (lambda x: lw.sum(x, axis, where=constant > 0, keepdims=True), True),
            (partial(pick(rng, [lw.l2_normalize, lw.layer_norm, lw.rms_norm]), axis=axis), False),
            (partial(lw.std, axis=axis, keepdims=True), False),
        ]
    return pick(rng, choices)


class RandomGraph:
    """A function of `inputs`. `expected` is what its steps give as direct calls."""

    def __init__(self, rng, inputs, length):
        values, self._steps = [Value(x, True) for x in inputs], []
        while len(self._steps) < length:
            sources = [max(len(values) - int(rng.geometric(0.7)), 0)]
            if not values[sources[0]].array.ndim:
                sources = [0]
            if rng.random() < 0.3:
                sources.insert(rng.integers(2), int(rng.integers(len(values))))
                function, keeps = pick(rng, [lw.add, lw.subtract, lw.maximum]), True
            else:
                function, keeps = _unary(rng, *values[sources[0]])
            arrays = [values[i].array for i in sources]
            try:
                if math.prod(np.broadcast_shapes(*[x.shape for x in arrays])) > 4 * inputs[0].size:
                    continue
                y = np.asarray(function(*arrays))
            except ValueError:  # Shapes that do not fit.
                continue
            if np.abs(y).max() <= MAX_EXACT:
                values.append(Value(y, keeps and all([values[i].is_exact for i in sources])))
                self._steps.append((function, sources))
        self._results = [*rng.integers(len(values), size=rng.integers(3)), len(values) - 1]
        self.expected = [values[i] for i in self._results]

    def __call__(self, *inputs):
        values = list(inputs)
        for function, sources in self._steps:
            values.append(function(*[values[i] for i in sources]))
        return tuple([values[i] for i in self._results])

    def verify(self, results):
        for result, (expected, is_exact) in zip(results, self.expected, strict=True):
            assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
            tolerance = 0 if is_exact else 1e-4
            np.testing.assert_allclose(result, expected, tolerance, tolerance)
