"""Calls that between them reach every path of every GPU kernel, on inputs that can be simulated."""

from functools import partial, reduce
from itertools import cycle

import numpy as np
from arrays import normal, small_integers, with_special_values
from calls import POOLS, REDUCTIONS, Call, batch_norm_call, is_quantized, like
from exact import codes_for
from typed import Typed, quantized_sample

import lanewise as lw
from lanewise.backends.device import find_gpu
from lanewise.bench import reference

# Shape and axis. Dense rows with and without edges, and cut into segments; lines side by side and
# apart, long, cut and short; rows of pixels; packed and staged rows; and several axes.
LINES = [
    ((5, 48), 1),
    ((9, 51), 1),
    ((2, 9001), 1),
    ((37, 12), 0),
    ((2, 23, 70), 1),
    ((8501, 3), 0),
    ((3, 523, 2), 1),
    ((1301, 5), 0),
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


def _on_host(tensor):
    return lw.to_device(tensor, "cpu") if is_quantized(tensor) else tensor.numpy()


def check_on(device, call, x, in_place=False):
    tensor = lw.to_device(x, device)
    results = call(tensor, out=tensor) if in_place else call(tensor)
    call.verify(x, like(results, _on_host))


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


class Quantizing(Typed):
    """A call with `quantize` fused onto it, which may miss by one code."""

    CODING = 1 / 100, 3, "int8"

    def __call__(self, x):
        call = super().__call__
        return lw.configure(lambda x: lw.quantize(call(x), *self.CODING), x).run(x)

    def verify(self, x, results, note=""):
        right = codes_for(self.expected(x)[0].values, *self.CODING)
        assert abs(results.codes.astype(int) - right).max() <= 1, f"{self} on {x!r} {note}"


class Resident(Typed):
    """A call whose other arrays are on x's device too, so that a kernel makes its table."""

    def __call__(self, x):
        return Call(self.name, *[lw.to_device(each, x.device) for each in self.args])(x)


def _typed_calls(rng):
    """Each shape meets elements of 1 and of 8 bytes, and x and y of unlike sizes. The other choices
    take turns, since each pairing is another kernel to build. A type after "q" is quantized, and
    one after "c" has a scale for each place along the axis that is folded."""
    bytewise = cycle(
        [("sum", "int8"), ("mean", "quint8"), ("argmax", "bool"), ("sum_squares", "qint8"),
         ("prod", "uint8"), ("min", "int8"), ("std", "quint8")]
    )  # fmt: skip
    wider = cycle(
        [("var", "float64"), ("argmin", "uint64"), ("sum", "int64"), ("prod", "float64"),
         ("max", "int64"), ("mean", "int32"), ("argmax", "float64")]
    )  # fmt: skip
    norms = cycle([(Typed, "uint8"), (Quantizing, "qint8"), (Quantizing, "float32")])
    for shape, axis in LINES:
        for name, dtype in next(bytewise), next(wider):
            yield Typed(name, axis), shape, dtype
        for kind, dtype in next(norms), (Typed, "float64"):
            yield kind("l2_normalize", axis), shape, dtype
    for name, (shape, axis) in zip(cycle(["sum", "argmax", "max", "std"]), LINES):
        yield Typed(name, axis), shape, "cint8"
    yield Typed("sum", (0, 2), dtype="int16"), (3, 4, 35), "uint16"
    yield Typed("max", 1), (9, 51), "uint32"
    yield Typed("mean", 1), (9, 51), "bfloat16"

    pools = [("avg_pool", {"exclude_padding": True}), ("max_pool", {"return_indices": True})]
    bytewise = cycle([*zip(pools, ("quint8", "int8"), strict=True), (("l2_pool", {}), "qint8")])
    wider = cycle([*zip(pools, ("float64", "int64"), strict=True)])
    for shape, layout, window in WINDOWS:
        for (name, options), dtype in next(bytewise), next(wider):
            yield Typed(name, *window, layout=layout, **options), shape, dtype
    for shape, layout, window in WINDOWS[-2:]:  # These leave totals to be divided.
        yield Typed("avg_pool", *window, layout=layout, exclude_padding=True), shape, "qint16"

    for source, result in [
        ("uint8", "float64"),
        ("float64", "bool"),
        ("int8", "bfloat16"),
        ("float16", "uint8"),
        ("float32", "int32"),
        ("int16", "int64"),
        ("uint64", "int8"),
        ("qint8", "float32"),
    ]:
        yield Typed("astype", result), (7, 151), source
    for dtype in ("quint8", "int64", "float64"):
        yield Typed("activate", activation="relu6"), (7, 151), dtype
        yield Typed("pad", ((1, 2), (9, 0)), value=1), (70, 5), dtype
        yield Typed("max_unpool", rng.integers(12, size=(3, 7)), (3, 4)), (3, 7), dtype
        for shape in [(5, 3, 8), (301, 4), (3, 5, 7)]:
            yield Resident("batch_norm", *batch_norm_call(rng, shape[1]).args), shape, dtype
            scales = rng.uniform(0.01, 0.1, shape[1])
            yield Typed("quantize", scales, 7, axis=1), shape, dtype
    for dtype, squares in ("int8", "uint8"), ("float64", "int16"):
        totals = rng.integers(1, 100, (3, 1, 7), squares)
        yield Typed("l2_normalize", 1, sum_squares=totals), (3, 5, 7), dtype


def _has_64_bits(call, _shape, dtype):
    is_exact_mean = (call.name, dtype) == ("mean", "int32")
    return is_exact_mean or "64" in dtype or repr(call) == "astype(x, 'float64')"


def check_typed_tour(device):
    """As `check_tour`, for the types other than float32 and float16."""
    rng = np.random.default_rng(0)
    stops = list(_typed_calls(rng))
    if not find_gpu("tests", device).properties.has_float64:
        stops = [stop for stop in stops if not _has_64_bits(*stop)]
    for call, shape, dtype in stops:
        if dtype.startswith("q"):
            x = quantized_sample(rng, shape, dtype[1:])
        elif dtype.startswith("c"):
            x = quantized_sample(rng, shape, dtype[1:], call.args[0])
        else:
            x = call.sample(rng, shape, dtype)
        keeps_type = call.name == "activate" or (call.name, dtype) == ("l2_normalize", "float64")
        check_on(device, call, x, in_place=keeps_type)
    return len(stops)


def _along_axes(rng, x):
    """An operand for each axis, so that some are steady and some are not, however x is folded."""
    extents = [[n if i == axis else 1 for i, n in enumerate(x.shape)] for axis in range(x.ndim)]
    return [small_integers(rng, shape) for shape in extents]


def _around(rng, host, x):
    """`host` with work on its loads and its stores. The work would make padding win."""
    before, after = _along_axes(rng, x), _along_axes(rng, host(x))

    def function(x, other):
        x = reduce(lw.add, before, x[::-1]) - other - 50
        return reduce(lw.subtract, after, host(x)) * 2

    return function, (x, small_integers(rng, x.shape))


def _every_function(x, n):
    reals = lw.erf(x), lw.exp(x), lw.log(abs(x) + 1), lw.sin(x), lw.cos(x), lw.floor(x / 2)
    reals += lw.ceil(x / 2), lw.rint(x / 2), lw.minimum(x, 1), lw.maximum(x * 3, -1)
    return reduce(lw.add, reals), lw.where((n * n - 3 <= n) | (x == 1), lw.maximum(n, 2), n + n)


def _fused_functions(rng):
    """Each shape of line meets a reduction and a normalizer, and each window a pool."""
    folds = cycle([lw.sum, lw.max, lw.std])
    normalizers = cycle([lw.softmax, lw.layer_norm, lw.rms_norm, lw.log_softmax, lw.l2_normalize])
    for shape, axis in LINES:
        x = small_integers(rng, shape)
        yield _around(rng, partial(next(folds), axis=axis), x)
        yield _around(rng, partial(next(normalizers), axis=axis), x)
        yield partial(_extremes, axis=axis), (x.astype("float16"),)
    pools = cycle([lw.max_pool, lw.avg_pool])
    for shape, layout, (size, stride, padding) in WINDOWS:
        pool = partial(next(pools), size=size, stride=stride, padding=padding, layout=layout)
        yield _around(rng, pool, small_integers(rng, shape))

    x, scales = small_integers(rng, (3, 5, 7, 7)), small_integers(rng, (5, 1, 1))
    yield lambda x: lw.mean(x * scales, (2, 3)), (x.astype("float16"),)
    yield _every_function, (x, x.astype("int8"))
    for pixels in (4, 6, 3), (5, 7, 3):
        frame = rng.integers(0, 256, pixels, np.uint8)
        yield lambda x: (x[..., ::-1] / np.float32([2, 4, 8])).transpose(2, 0, 1), (frame,)
    for dtype, shape in ("float32", (2, 37, 45)), ("int64", (1, 9, 70)), ("uint8", (2, 70, 9)):
        yield lambda x: x.transpose(0, 2, 1)[:, ::-1], (rng.integers(0, 99, shape).astype(dtype),)
    yield lambda x, y: x + y.transpose() * 2, tuple(small_integers(rng, (2, 19, 19)))
    yield lambda x: lw.pad(x[1:, ::-2], 1), (x,)


def _extremes(x, axis):
    return lw.max(x, axis), lw.argmax(x, axis)


def check_fused_tour(device, choose=list):
    """Compares plans with their steps on the CPU. `choose` may pick some of them."""
    stops = choose(_fused_functions(np.random.default_rng(0)))
    for function, inputs in stops:
        plan = lw.configure(function, *inputs, device=device)
        results = plan.run(*[lw.to_device(x, device) for x in inputs])
        pairs = results, function(*inputs)
        pairs = [each if isinstance(each, tuple) else (each,) for each in pairs]
        for result, expected in zip(*pairs, strict=True):
            np.testing.assert_allclose(result.numpy(), expected, 1e-4, 1e-4, err_msg=plan.explain())
    return len(stops)
