"""Arrays that are larger than a binding. Small bindings cut small arrays in every way."""

import re

import numpy as np
import pytest
from arrays import ARRANGEMENTS, normal, pick, small_integers, with_special_values
from calls import POOLS, Call, batch_norm_call
from graphs import RandomGraph
from kernel_tour import Resident, check_on
from numpy.testing import assert_allclose, assert_array_equal
from strict_egl import strictly
from typed import Typed, quantized_sample

import lanewise as lw

pytest_plugins = ["mock_driver", "strict_egl"]
pytestmark = pytest.mark.process

SMALL_BINDING = 8192


def shape_for(rng, rank, size=6000):
    """With its size spread unevenly over its axes."""
    shares = rng.dirichlet([0.6] * rank)
    return tuple(np.rint(rng.uniform(size, 3 * size) ** shares).astype(int).tolist())


def permuted(rng, x):
    order = rng.permutation(x.ndim)
    return np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))


def folds(rng):
    shape = shape_for(rng, int(rng.integers(1, 4)))
    axes = tuple(sorted(rng.permutation(len(shape))[: rng.integers(len(shape)) + 1].tolist()))
    name = pick(rng, ["sum", "mean", "var", "argmax", "argmin", "max", "prod"])
    call = Call(name, axes, keepdims=pick(rng, [False, True]))
    x = small_integers(rng, shape) if "arg" in name else call.sample(rng, shape)
    check_on("gles", call, permuted(rng, with_special_values(rng, x, 0.3 / x.size)))


def integer_folds(rng):
    shape, axis = shape_for(rng, 2, 20_000), pick(rng, [0, 1, None])
    call = Typed(pick(rng, ["sum", "mean", "argmax"]), axis)
    check_on("gles", call, quantized_sample(rng, shape, "int8", pick(rng, [None, None, 1])))


def normalizers(rng):
    shape = shape_for(rng, int(rng.integers(1, 4)))
    name, axis = pick(rng, ["l2_normalize", "softmax", "layer_norm"]), int(rng.integers(len(shape)))
    x, other = permuted(rng, normal(rng, shape)), normal(rng, shape[-1])

    def function(x):
        return getattr(lw, name)(x + other, axis) * other

    tensor = lw.to_device(x, "gles")
    lw.configure(function, tensor).run(tensor, out=tensor)
    assert_allclose(tensor.numpy(), function(x), 1e-4, 1e-5)


def statistics(rng):
    shape = shape_for(rng, 3)
    x = normal(rng, shape, pick(rng, ["float32", "float16"]))
    check_on("gles", Resident("batch_norm", *batch_norm_call(rng, shape[1]).args), x)
    totals = rng.uniform(1, 2, (shape[0], 1, shape[2]))
    check_on("gles", Call("l2_normalize", 1, sum_squares=totals), permuted(rng, x))


def pools(rng):
    layout = pick(rng, ["NCHW", "NHWC", "HW", "NCW", "NCDHW"])
    shape, rank = shape_for(rng, len(layout)), len(set(layout) & set("DHW"))
    size, stride = rng.integers(1, [[5], [4]], (2, rank)).tolist()
    size[-1] = pick(rng, [size[-1], size[-1], 40])
    name, options = pick(rng, [*POOLS, "max_pool"]), {"layout": layout}
    options["return_indices" if name == "max_pool" else "exclude_padding"] = pick(
        rng, [False, True]
    )
    call = Typed(name, tuple(size), tuple(stride), "same", **options)
    is_quantized = name == "avg_pool" and pick(rng, [False, True])
    x = quantized_sample(rng, shape, "uint8") if is_quantized else small_integers(rng, shape)
    check_on("gles", call, x if is_quantized else permuted(rng, x))


def borders(rng):
    shape = shape_for(rng, int(rng.integers(1, 4)))
    widths = [rng.integers(0, pick(rng, [1, 3, n + 9]), 2).tolist() for n in shape]
    call = Typed("pad", widths, pick(rng, ["constant", "edge", "reflect", "symmetric", "wrap"]))
    check_on("gles", call, permuted(rng, call.sample(rng, shape, pick(rng, ["uint8", "float32"]))))


def unpools(rng):
    shape = shape_for(rng, 3, 2000)
    cells = int(rng.integers(1, 3 * shape[2] + 1))
    call = Call("max_unpool", rng.integers(cells, size=shape), (cells,), layout="NCW")
    check_on("gles", call, permuted(rng, normal(rng, shape, pick(rng, ["float32", "float16"]))))


def graphs(rng):
    shape = shape_for(rng, int(rng.integers(1, 4)), 3000)
    inputs = [permuted(rng, small_integers(rng, shape)) for _ in range(2)]
    graph = RandomGraph(rng, inputs, rng.integers(2, 8))
    inputs = [pick(rng, ARRANGEMENTS.values())(x) for x in inputs]
    graph.verify(lw.configure(graph, *inputs, device="gles").run(*inputs))


KINDS = folds, integer_folds, normalizers, statistics, pools, borders, unpools, graphs


def check_random_cases(numbers, name, seeds):
    numbers["binding"] = SMALL_BINDING
    for seed in seeds:
        globals()[name](np.random.default_rng(seed))


@pytest.mark.parametrize("name", [kind.__name__ for kind in KINDS])
def test_random_cases(run_strictly, request, name):
    for start in range(0, 100 if request.config.getoption("full_sweeps") else 1, 8):
        run_strictly(check_random_cases, name, list(range(start, start + 8)))


@strictly
def test_operands_far_apart_in_one_buffer_take_one_binding(numbers):
    numbers["binding"] = SMALL_BINDING

    def function(x, y, z):
        return lw.where(x[:5000] > x[5001:], y[::-1], z) + x[1::2]

    x, y, z = (small_integers(np.random.default_rng(n), n) for n in (10_001, 5000, 5000))
    assert_array_equal(
        lw.configure(function, x, y, z, device="gles").run(x, y, z), function(x, y, z)
    )


@strictly
def test_extremes_beside_their_indices(numbers):
    numbers["binding"] = SMALL_BINDING
    x = normal(np.random.default_rng(0), (3, 5000))
    for axis in (0, 1):
        both = lw.fuse(lambda x, axis: (lw.max(x, axis), lw.argmax(x, axis)))
        extremes, indices = both(lw.to_device(x, "gles"), axis)
        assert_array_equal(extremes.numpy(), x.max(axis))
        assert_array_equal(indices.numpy(), x.argmax(axis))


@strictly
def test_padding_an_empty_array_with_long_rows(numbers):
    numbers["binding"] = SMALL_BINDING
    check_on("gles", Call("pad", ((0, 1), (0, 0)), value=7), np.zeros((0, 9000), np.float32))


@strictly
def test_a_window_that_no_binding_holds_is_refused(numbers):
    numbers["binding"] = SMALL_BINDING
    call = Call("max_pool", 60, return_indices=True)
    status = lw.validate(call, lw.TensorInfo((99, 99)), device="gles")
    assert re.match("max_pool: .* 14,[0-9]+ bytes, .* use smaller windows", status.message)


@pytest.mark.large
def test_reductions_of_a_hundred_million_elements(gles):
    x = np.ones(100_000_000, np.uint8)
    x[[5, 99_999_990, 99_999_991]] = 0, 255, 255
    codes, total = lw.to_device(x, gles), x.size + 507
    assert (int(lw.sum(codes)), int(lw.sum(codes * 255))) == (total, 255 * (x.size - 3) + 2)
    reals = codes.astype("float32")
    assert float(lw.sum(reals)) == pytest.approx(total, 1e-6)
    assert (int(lw.argmax(reals)), int(lw.argmin(reals))) == (99_999_990, 5)


@pytest.mark.large
def test_a_tensor_of_300_megabytes(rng, gles):
    x = np.resize(normal(rng, 1_000_003), (1, 3, 5000, 5001))
    tensor = lw.to_device(x, gles)
    mean, var = np.float32([[1, 2, 3], [4, 5, 6]])
    for function in (
        lambda x: lw.max_pool(lw.batch_norm(x, mean, var, activation="relu"), 3, 2, 1),
        lambda x: lw.mean(x, 1),
    ):
        assert_allclose(lw.fuse(function)(tensor).numpy(), function(x), 1e-5, 1e-6)
    assert_allclose(lw.l2_normalize(tensor, out=tensor).numpy(), lw.l2_normalize(x), 1e-5)
