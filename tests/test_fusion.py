"""A fused function gives what its steps give, in fewer passes over memory."""

import gc
import itertools
import re
import tracemalloc
import weakref

import numpy as np
import pytest
from arrays import ARRANGEMENTS, normal, pick, poisoned, small_integers, with_special_values
from conftest import GPUS
from graphs import RandomGraph
from numpy.testing import assert_allclose, assert_array_equal
from typed import FLOATS, WHOLE, Typed

import lanewise as lw
from lanewise import fused
from lanewise.backends.cpu import cuts


def traffic(plan):
    """The bytes that a plan moves, and those of its workspace."""
    found = re.search(r"Moves ([\d,]+) bytes, with ([\d,]+) of workspace", plan.explain())
    return [int(each.replace(",", "")) for each in found.groups()]


@pytest.fixture
def tiny_tiles(monkeypatch):
    """So that small arrays are cut in every way that large ones are."""
    monkeypatch.setattr(cuts, "TILE_BYTES", 256)
    monkeypatch.setattr(cuts, "COSTLY_TILE_BYTES", 256)
    monkeypatch.setattr(cuts, "MIN_RUN_BYTES", 8)
    monkeypatch.setattr(cuts, "MIN_SHARE", 2)


@pytest.mark.usefixtures("tiny_tiles", "four_threads")
@pytest.mark.parametrize("part", range(3))
def test_random_graphs(rng, sweep, target, part):
    grouped = 0
    for _ in sweep(range(50), 2):
        shape = [pick(rng, [1, 2, 3, 8, 13, 30]) for _ in range(rng.integers(0, 3))]
        shape.insert(rng.integers(len(shape) + 1), int(rng.integers(20, 90)))
        inputs = [small_integers(rng, shape) for _ in range(rng.integers(1, 3))]
        graph = RandomGraph(rng, inputs, rng.integers(2, 9))
        plan = lw.configure(graph, *inputs)
        grouped += "together" in plan.explain()
        graph.verify(plan.run(*inputs))

        inputs = [pick(rng, ARRANGEMENTS.values())(x) for x in inputs]
        out = [poisoned(y.shape, y.dtype) for y, _ in graph.expected]
        out = [pick(rng, ARRANGEMENTS.values())(y) if y.ndim else y for y in out]
        if out[-1].shape == inputs[0].shape:
            out[-1] = inputs[0]
        graph.verify(plan.run(*inputs, out=tuple(out)))
    assert grouped > 20 or target in GPUS


@pytest.mark.usefixtures("tiny_tiles", "target")
def test_pools_that_are_cut_along_their_windows(rng, sweep):
    cases = itertools.product([1, 2, 3, 5], [1, 2, 3], [0, 1, 4], [False, True])
    for size, stride, padding, ceil_mode in sweep(cases):
        options = {"padding": min(padding, size - 1), "ceil_mode": ceil_mode, "layout": "HWC"}

        def pools(x, size=size, stride=stride, options=options):
            return lw.avg_pool(
                lw.max_pool(lw.negative(x), 3, 1, 1, layout="HWC"), size, stride, **options
            )

        x = small_integers(rng, (int(rng.integers(60, 90)), 41, 2))
        assert_allclose(lw.configure(pools, x).run(x), pools(x), 1e-6)


@pytest.mark.usefixtures("tiny_tiles")
def test_a_pool_that_is_longer_than_its_input_is_not_cut_along_it(rng):
    def function(x):
        return lw.max_pool(lw.sum(lw.negative(x), 0, keepdims=True), 2, 1, 1)

    x = small_integers(rng, (50, 20))
    assert_array_equal(lw.configure(function, x).run(x), function(x))


@pytest.mark.usefixtures("target")
def test_a_sum_skips_the_rows_that_are_masked(rng, sweep, four_threads, dtype):
    cases = [
        ((5, 9, 130), 1, (5, 9, 1)),
        ((3, 700, 129), 1, (1, 700, 1)),
        ((4, 9, 140), 1, (4, 1, 1)),
    ]
    cases += [((7, 300, 128), (0, 1), (7, 300, 1)), ((6, 5, 2100), 0, (6, 5, 1))]
    for (shape, axis, rows), arrange in sweep(itertools.product(cases, ARRANGEMENTS.values())):
        x, mask = small_integers(rng, shape, dtype), rng.random(rows) < pick(rng, [0.1, 0.9])
        expected = x.sum(axis, np.float64, where=mask)
        x = arrange(np.where(mask, x, np.nan).astype(dtype))
        assert_array_equal(lw.sum(x, axis, where=arrange(mask)), expected)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_runs_of_arithmetic_with_constants(rng, sweep, target, dtype):
    x = rng.integers(0, 256, (5, 40, 3)).astype(dtype)
    constants = [255, -0.5, 0, 1e30, rng.uniform(1, 99, 3), rng.uniform(1, 99, (40, 1))]
    for _ in sweep(range(60)):
        names = rng.choice(["add", "subtract", "multiply", "divide"], 3)
        steps = [(name, np.float32(pick(rng, constants)), pick(rng, [1, 1, -1])) for name in names]

        def function(x, library=lw, steps=steps):
            x = x.astype("float32")
            for name, constant, order in steps:
                x = getattr(library, name)(*[x, constant][::order])
            return x

        with np.errstate(all="ignore"):
            expected = function(x, np)
        result = lw.configure(function, x).run(x)
        if target in GPUS:  # Its division is not exact, and it may fuse a product with a sum.
            size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            assert_allclose(result, expected, 1e-6, 1e-6 * size)
        else:
            assert_array_equal(result, expected)


@pytest.mark.usefixtures("target")
def test_white_is_exactly_one():
    white = np.full(3, 255, np.uint8)
    assert_array_equal(lw.fuse(lambda x: lw.sqrt(1 - x.astype("float32") / 255))(white), 0)


def normalized(x, layout="NCHW"):
    channels = np.linspace(1, 2, x.shape[layout.index("C")], dtype=np.float32)
    return lw.batch_norm(x, channels - 1.5, channels, layout=layout)


def stem(x, layout="NCHW"):
    return lw.max_pool(lw.activate(normalized(x, layout), "relu"), 3, 2, 1, layout=layout)


def retrieval_head(x):
    return lw.l2_normalize(lw.mean(lw.activate(normalized(x), "relu"), (2, 3)))


def sentence_head(x, mask):
    return lw.quantize(lw.l2_normalize(lw.mean(x, 1, where=mask[..., None])), 1 / 127, 0, "int8")


def frame(x):
    mean, std = np.float32([124, 116, 104]), np.float32([58, 57, 59])
    return ((x[..., ::-1].astype("float32") - mean) / std).transpose(2, 0, 1)[None]


def best(x, axis=None):
    return lw.max(x, axis), lw.argmax(x, axis)


CHAINS = {
    "stem": (stem, ((1, 16, 90, 91), "float32")),
    "stem, channels last": (lambda x: stem(x, "NHWC"), ((1, 150, 61, 16), "float32")),
    "retrieval head": (retrieval_head, ((2, 500, 14, 14), "float32")),
    "sentence head": (sentence_head, ((9, 100, 192), "float32"), ((9, 100), "int64")),
    "one long text": (sentence_head, ((1, 900, 192), "float32"), ((1, 900), "int64")),
    "frame": (frame, ((241, 333, 3), "uint8")),
    "best of all": (best, ((300, 500), "float32")),
    "best of rows": (lambda x: best(x, 1), ((300, 500), "float32")),
    "distance": (lambda a, b: lw.sum_squares(lw.subtract(a, b)), *[((300, 500), "float32")] * 2),
}


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_one_pass(rng, name):
    function, *infos = CHAINS[name]
    inputs = [
        normal(rng, shape) if dtype == "float32" else rng.integers(0, 4, shape, dtype)
        for shape, dtype in infos
    ]
    plan = lw.configure(function, *inputs)
    results, expected = plan.run(*inputs), function(*inputs)
    if function is sentence_head:
        assert_allclose(results.codes, expected.codes, atol=1)
    else:
        assert_allclose(results, expected, 1e-5, 1e-6)
    least = sum([x.nbytes for x in inputs])
    least += sum([np.prod(y.shape) * y.dtype.itemsize for y in plan.outputs])
    moved, workspace = traffic(plan)
    assert moved < 1.05 * least
    assert workspace < inputs[0].nbytes / 20


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", [*WHOLE, *FLOATS])
def test_extremes_with_their_indices(rng, sweep, four_threads, dtype):
    cases = [((9, 4), 1), ((70, 33), 0), ((3, 40001), 1), ((9001, 3), 0), ((5, 6, 7), (0, 2))]
    for (shape, axis), name in sweep(itertools.product(cases, ("min", "max"))):
        x = Typed(name).sample(rng, shape, dtype)
        x = pick(rng, ARRANGEMENTS.values())(
            with_special_values(rng, x, 0.001) if dtype in FLOATS else x
        )

        def both(x, name=name, axis=axis):
            return getattr(lw, "arg" + name)(x, axis), getattr(lw, name)(x, axis)

        plan, expected = lw.configure(both, x), both(x)
        out = tuple(
            [pick(rng, ARRANGEMENTS.values())(poisoned(y.shape, y.dtype)) for y in expected]
        )
        for result, each in zip(plan.run(x, out=out), expected, strict=True):
            assert_array_equal(result.astype(np.float64), each.astype(np.float64))


@pytest.mark.cpu_only
@pytest.mark.usefixtures("target", "four_threads")
def test_the_bits_do_not_depend_on_the_threads(rng):
    x = normal(rng, (3, 70001))
    plan = lw.configure(lambda x: (lw.softmax(x), lw.mean(lw.exp(x))), x)
    results = set()
    for threads in (1, 2, 3, 4):
        lw.set_num_threads(threads)
        results.add(b"".join([y.tobytes() for y in plan.run(x)]))
    assert len(results) == 1


def test_a_fused_chain_runs_in_place(rng):
    x = normal(rng, (500, 300))
    plan = lw.configure(lambda x: lw.softmax(x * 2) + x, x)
    expected = plan.run(x)
    tracemalloc.start()
    plan.run(x, out=x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert_array_equal(x, expected)


def test_intermediates_share_their_memory():
    def unfusable(x):
        for axis in (0, 1) * 4:
            x = lw.pad(x, 1, "edge")[1:-1, 1:-1] * axis
        return x

    _, workspace = traffic(lw.configure(unfusable, lw.TensorInfo((500, 500))))
    assert workspace < 2.1 * 500 * 500 * 4


class Counted:
    """A function that counts how often it is traced."""

    def __init__(self, function):
        self.function, self.traces = function, 0

    def __call__(self, *arguments, **keywords):
        self.traces += 1
        return self.function(*arguments, **keywords)


@pytest.mark.usefixtures("target")
def test_fuse_configures_each_signature_once(rng):
    counted = Counted(
        lambda x, axis=0, *, shift=None: lw.sum(x if shift is None else x + shift, axis)
    )
    function, x = lw.fuse(counted), small_integers(rng, (4, 5))
    for _ in range(2):
        assert_array_equal(function(x), x.sum(0))
        assert_array_equal(function(x[:2]), x[:2].sum(0))
        assert_array_equal(function(x, 1), x.sum(1))
        assert_array_equal(function(x=x, axis=(0, 1)), x.sum())
        assert_array_equal(function(x, shift=x[0]), (x + x[0]).sum(0))
        assert_array_equal(function(x, shift=x[1]), (x + x[1]).sum(0))
    assert counted.traces == 5
    out = poisoned(5)
    assert function(x, out=out) is out
    assert_array_equal(out, x.sum(0))


def test_fuse_takes_tensors_and_nests(rng, target):
    inner = lw.fuse(lambda x: x * 2)
    outer, x = lw.fuse(lambda x, y: inner(x) + y), small_integers(rng, (4, 5))
    t = lw.to_device(x, target if target in GPUS else "cpu")
    assert_array_equal(outer(t, x).numpy(), x * 3)


def test_a_numpy_scalar_is_an_input_and_a_setting_keeps_its_type():
    counted, x = Counted(lambda x, centre, gains: (x - centre) * gains[0][0]), np.uint8([5])
    function = lw.fuse(counted)
    assert [function(x, np.uint8(i), ((1,),))[0] for i in range(3)] == [5, 4, 3]
    assert counted.traces == 1
    assert function(x, np.uint8(0), ((1.0,),)).dtype == np.float64


def test_numpy_values_as_settings():
    x = np.float32([[-1, 2], [3, -4]])
    assert lw.fuse(lw.activate)(x, np.str_("relu")).tolist() == [[0, 2], [3, 0]]
    scaled = lw.fuse(lambda x, pair: x * pair[0] + pair[1])
    for gain in (2, 3):
        assert_array_equal(scaled(x, (np.float32(gain), np.float32(1))), x * gain + 1)
    with pytest.raises(TypeError, match="pass a setting as a Python number"):
        lw.fuse(lw.sum)(x, np.int64(1))


def test_fuse_serves_a_method():
    class Layer:
        traces = 0

        def __init__(self, gain):
            self.gain = gain

        @lw.fuse
        def apply(self, x):
            Layer.traces += 1
            return x * self.gain

    layers = [Layer(2), Layer(3)] * 2
    assert [layer.apply(np.ones(1))[0] for layer in layers] == [2, 3, 2, 3]
    assert Layer.traces == 2


def test_fuse_keeps_few_plans_and_one_copy_of_their_constants(monkeypatch):
    monkeypatch.setattr(fused, "MAX_PLANS", 8)
    weights = np.ones(100_000, np.float32)
    counted = Counted(lambda x: x * weights[::-1])
    function = lw.fuse(counted)
    tracemalloc.start()
    for batch in range(1, 10):
        function(np.ones((batch, 1), np.float32))
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 2 * weights.nbytes
    function(np.ones((9, 1), np.float32))
    assert counted.traces == 9
    function(np.ones((1, 1), np.float32))
    assert counted.traces == 10


def test_a_fused_method_does_not_keep_its_object_alive():
    class Model:
        def double(self, x):
            return x * 2

    model = Model()
    model.run = lw.fuse(model.double)
    assert model.run(np.ones(1)) == 2
    watcher, model = weakref.ref(model), None
    gc.collect()
    assert watcher() is None


def test_errors_of_fuse():
    with pytest.raises(TypeError, match="fuse: function must be callable"):
        lw.fuse(3)
    with pytest.raises(TypeError, match="must be an array or a hashable setting"):
        lw.fuse(lambda arrays: arrays["x"] * 2)({"x": np.ones(3)})
    with pytest.raises(TypeError, match="must be an array or a hashable setting"):
        lw.fuse(lambda pair: pair[0] + pair[1])((lw.to_device(np.ones(3), "cpu"),) * 2)
    with pytest.raises(TypeError, match="a placeholder has no values"):
        lw.fuse(np.exp)(np.ones(3))
