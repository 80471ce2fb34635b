"""Calls that between them reach every path of every GPU kernel, on inputs that can be simulated."""

import numpy as np
from arrays import normal, with_special_values
from calls import POOLS, REDUCTIONS, Call, batch_norm_call, like

import lanewise as lw
from lanewise.bench import reference

# Shape and axis. Dense rows with and without edges, and cut into segments; lines side by side and
# apart, long, cut and short; packed and staged rows; and several axes.
LINES = [
    ((5, 48), 1),
    ((9, 51), 1),
    ((2, 9001), 1),
    ((37, 12), 0),
    ((2, 23, 70), 1),
    ((2301, 3), 0),
    ((1101, 8), 0),
    ((2, 3, 68), 1),
    ((2, 5, 67), 1),
    ((67, 3), 1),
    ((131, 19), 1),
    ((9, 131), 1),
]
# Shape, layout and window: columns by fours, ones and twos, fours of channels, interleaved
# channels, signals, volumes, an image too small for a kernel of its own, and long windows.
WINDOWS = [
    ((2, 3, 13, 24), "NCHW", (3, 2, 1)),
    ((2, 3, 13, 17), "NCHW", (3, 1, 1)),
    ((2, 3, 13, 14), "NCHW", (3, 2, 1)),
    ((1, 9, 9, 8), "NHWC", (2, 2, 0)),
    ((1, 6, 7, 16), "NHWC", (7, 1, 3)),
    ((13, 14, 3), "HWC", (3, 2, "same")),
    ((13, 14, 3), "HWC", (4, 1, 1)),
    ((2, 5, 104), "NCW", (5, 1, 2)),
    ((1, 2, 5, 7, 9), "NCDHW", (3, 2, 1)),
    ((5, 6, 4), "HWC", (3, 2, 1)),
    ((5, 3, 7), "HCW", (2, 1, 1)),
    ((41, 75), "HW", (35, 20, 3)),
]


def _calls(rng):
    for name in REDUCTIONS:
        for shape, axis in [*LINES, ((3, 4, 35), (0, 2)), ((2, 0), 1)]:
            if 0 not in shape or name == "sum":
                yield Call(name, axis), shape
    for shape, axis in LINES:
        yield Call("l2_normalize", axis), shape
    for shape, axis in [((5, 8), 1), ((5, 8), 0), ((3, 5, 7), 1)]:
        totals = rng.uniform(1, 2, np.ones(shape).sum(axis, keepdims=True).shape)
        yield Call("l2_normalize", axis, sum_squares=totals), shape
    for name in reference.ACTIVATIONS:
        yield Call("activate", activation=name), (7, 151)
    for shape in [(5, 3, 8), (300, 8), (3, 5, 7)]:
        yield batch_norm_call(rng, shape[1], activation="relu"), shape
    for shape, layout, window in WINDOWS:
        yield from ((Call(name, *window, layout=layout), shape) for name in POOLS)
        yield Call("max_pool", *window, layout=layout, return_indices=True), shape
    for mode in ("constant", "edge", "reflect", "symmetric", "wrap"):
        yield Call("pad", ((1, 2), (9, 0)), mode), (70, 5)
    for channels in (2, 4, 8):
        yield Call("pad", ((1, 2), (0, 0)), "edge"), (9, channels)
    for index_dtype in ("int32", "int64"):
        yield Call("max_unpool", rng.integers(12, size=(3, 7), dtype=index_dtype), (3, 4)), (3, 7)


def tour(rng, dtype):
    """Pairs of a call and its input."""
    for call, shape in _calls(rng):
        x = call.sample(rng, shape, dtype)
        yield call, with_special_values(rng, x, 1 / max(x.size, 1))


def check_on(device, call, x, in_place=False):
    tensor = lw.to_device(x, device)
    results = call(tensor, out=tensor) if in_place else call(tensor)
    call.verify(x, like(results, lw.Tensor.numpy))


def check_tour(device, dtype, names=None):
    """Gives the number of calls."""
    stops = tour(np.random.default_rng(0), dtype)
    stops = [(call, x) for call, x in stops if names is None or call.name in names]
    for call, x in stops:
        check_on(device, call, x, call.name in ("l2_normalize", "activate", "batch_norm"))
    # Statistics that live on the device have a kernel of their own.
    x, mean, var = normal(np.random.default_rng(1), (3, 5, 5), dtype)
    call = Call("batch_norm", lw.to_device(mean[0], device), lw.to_device(abs(var[0]), device))
    Call("batch_norm", mean[0], abs(var[0])).verify(x, call(lw.to_device(x, device)).numpy())
    return len(stops)
