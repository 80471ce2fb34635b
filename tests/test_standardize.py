"""Softmax, layer norm and RMS norm, against their definitions in float64."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from arrays import ARRANGEMENTS, EDGE_LENGTHS, guarded, normal, pick
from conftest import GPUS
from numpy.testing import assert_allclose, assert_array_equal

import lanewise as lw

pytestmark = [
    pytest.mark.usefixtures("target"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def log_softmax(x, axis):
    x = x - x.max(axis, keepdims=True)
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def rms_norm(x, axis, epsilon=1e-6):
    return x / np.sqrt((x * x).mean(axis, keepdims=True) + epsilon)


def layer_norm(x, axis, epsilon=1e-5):
    return rms_norm(x - x.mean(axis, keepdims=True), axis, epsilon)


REFERENCES = {
    "softmax": lambda x, axis: np.exp(log_softmax(x, axis)),
    "log_softmax": log_softmax,
    "rms_norm": rms_norm,
    "layer_norm": layer_norm,
}
NORMS = ("layer_norm", "rms_norm")
TOLERANCES = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "float64": 1e-13}


def assert_close(result, expected, name=""):
    tolerance = TOLERANCES[result.dtype.name]
    atol = tolerance / 1e4 if name == "softmax" else min(tolerance, 1e-5)
    assert_allclose(result.astype(np.float64), expected, tolerance, atol)


def check(name, x, axis=-1, out=None, **options):
    expected = REFERENCES[name](x.astype(np.float64), axis, **options)
    assert_close(getattr(lw, name)(x, axis, out=out, **options), expected, name)


@pytest.mark.parametrize("name", REFERENCES)
def test_every_length_along_and_across(rng, sweep, name):
    for n, axis in sweep(itertools.product((*EDGE_LENGTHS, 130, 1000), (0, 1)), 2):
        x = normal(rng, (n, 37) if axis == 0 else (37, n)) * 3
        check(name, guarded(x, "end"), axis)


@pytest.mark.parametrize("name", REFERENCES)
def test_any_axes_strides_and_type(rng, sweep, name):
    types = ["float16", ml_dtypes.bfloat16, "float32", "float64", "int8", "int64"]
    for axis, dtype in sweep(itertools.product([0, 1, (1, 2), (0, 2), None], types), 2):
        check(
            name,
            pick(rng, ARRANGEMENTS.values())((normal(rng, (5, 19, 6)) * 3).astype(dtype)),
            axis,
        )


@pytest.mark.parametrize("name", REFERENCES)
def test_arrays_that_go_in_tiles_and_in_place(rng, sweep, four_threads, name):
    cases = [((301, 203), 1), ((2, 21, 3001), 1), ((3, 70001), 1), ((9001, 7), 0), ((90001,), 0)]
    for shape, axis in sweep(cases):
        x = normal(rng, shape) + 2
        check(name, x, axis)
        check(name, x, axis, out=x)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_large_and_masked_scores(name):
    inf = np.inf
    x = np.float32(
        [[1e4, 1e4 - 1, 0], [-3e38, 3e38, 3e38], [-inf, 0, 1], [-inf] * 3, [np.nan, 0, 0]]
    )
    expected = REFERENCES[name](x.astype(np.float64), -1).astype(np.float32)
    assert_close(getattr(lw, name)(x), expected, name)
    assert lw.softmax(x)[2, 0] == 0


@pytest.mark.parametrize("length", [3, 100, 768, 20000])
def test_a_large_mean_costs_layer_norm_nothing(rng, length):
    check("layer_norm", normal(rng, (5, length)) + 1e6)
    assert_array_equal(lw.layer_norm(np.full((3, length), 1000.1, np.float32)), 0)


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("length", [5, 300, 20000])
def test_squares_that_leave_the_range(rng, target, name, length):
    sizes = np.float32([1, 1e25, 1e37] + [1e-25] * (target not in GPUS))
    x = normal(rng, (len(sizes), length)) * sizes[:, None]
    check(name, x, epsilon=0)
    check(name, x, out=x)
    assert_array_equal(getattr(lw, name)(np.zeros((2, length), np.float32), epsilon=0), 0)


@pytest.mark.parametrize("name", NORMS)
def test_nan_spoils_its_own_line_and_no_other(name):
    x = np.float32([[0, 0, np.nan], [1, 2, 3]])
    check(name, x)


def test_gamma_and_beta(rng, sweep, dtype):
    for shape, axis in sweep([((70, 300), (1,)), ((3, 5, 49), (1,)), ((4, 5, 6), (1, 2))]):
        x = normal(rng, shape, dtype)
        gamma, beta = rng.uniform(0.5, 2, (2, *[shape[each] for each in axis]))
        spread = [n if each in axis else 1 for each, n in enumerate(shape)]
        wide, scale, shift = x.astype(np.float64), gamma.reshape(spread), beta.reshape(spread)
        y = lw.layer_norm(x, axis, gamma=gamma, beta=beta)
        assert y.dtype == dtype
        assert_close(y, layer_norm(wide, axis) * scale + shift)
        assert_close(lw.layer_norm(x, axis, beta=beta), layer_norm(wide, axis) + shift)
        assert_close(lw.rms_norm(x, axis, gamma=gamma), rms_norm(wide, axis) * scale)


@pytest.mark.parametrize("name", REFERENCES)
def test_nothing(name):
    for shape in (0, 3), (3, 0):
        assert getattr(lw, name)(np.ones(shape, np.float32)).shape == shape


def test_errors():
    x = np.ones((2, 3), np.float32)
    with pytest.raises(ValueError, match=r"layer_norm: gamma has shape \(2,\), and must be \(3,\)"):
        lw.layer_norm(x, gamma=x[:, 0])
    with pytest.raises(ValueError, match="rms_norm: epsilon must be finite and at least 0"):
        lw.rms_norm(x, epsilon=-1)
    with pytest.raises(np.exceptions.AxisError, match="softmax"):
        lw.softmax(x, 2)
