"""bfloat16 is computed in float32 and rounded once. float64 has an accuracy of its own."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from arrays import floats, pick, small_integers, with_special_values
from calls import POOLS, REDUCTIONS, assert_within, bits
from typed import BFLOAT16, FLOAT64_ERROR, FLOATS, Typed, every_typed_operator

import lanewise as lw
from lanewise.graph.activation import DEFAULTS


def assert_close(actual, expected, case=""):
    expected = np.broadcast_to(expected, np.shape(actual))
    assert actual.dtype == np.float64
    assert_within(actual, expected, FLOAT64_ERROR * abs(expected), case)


def as_lines(values):
    """Along axis 0: as a row, interleaved, and as columns."""
    row = np.array(values, np.float64)
    return [row, *(np.repeat(row[:, None], width, 1) for width in (3, 19))]


@pytest.mark.usefixtures("target")
def test_a_bfloat16_total_does_not_stick_at_256():
    ones = np.ones(1000, BFLOAT16)
    assert bits(lw.sum(ones)) == bits(BFLOAT16.type(1000))
    assert bits(lw.mean(ones)) == bits(BFLOAT16.type(1))
    assert (lw.sum(np.ones((1000, 19), BFLOAT16), 0) == 1000).all()
    assert lw.avg_pool(np.ones((32, 32), BFLOAT16), 31) == 1


def test_every_activation_of_bfloat16(sweep):
    x = np.arange(0, 2**16, 37, dtype=np.uint16).view(BFLOAT16)
    x = x[x.view(np.uint16) & 0x7F80 != 0]  # A GPU may flush subnormals.
    for name in sweep(DEFAULTS):
        with np.errstate(invalid="ignore"):
            Typed("activate", activation=name).check(x)


def test_a_reduction_may_give_any_float(rng, sweep):
    names = ["sum", "mean", "prod", "sum_squares", "var", "std"]
    for name, source, result in sweep(product(names, FLOATS, FLOATS), 3):
        call = Typed(name, pick(rng, [0, 1]), dtype=result)
        call.check(call.sample(rng, (19, 67), source))


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_a_wider_product_of_short_floats_does_not_drift(kind):
    x = np.tile([1 + 1 / 128, 1 - 1 / 128], 200_000).astype(kind)
    assert lw.prod(x, dtype="float32") == pytest.approx((1 - 2.0**-14) ** 200_000, rel=1e-5)


@pytest.mark.usefixtures("target")
def test_asking_for_float64_widens_the_arithmetic():
    assert lw.sum(floats([2**30, 1, -(2**30), 2**-10] * 99), dtype="float64") == 99 + 99 / 1024
    assert lw.sum_squares(floats([2.0**100] * 4), dtype="float64") == 2.0**202


def test_nan_infinities_and_ties(rng, sweep):
    calls = [Typed(name, axis) for name in (*REDUCTIONS, "l2_normalize") for axis in (0, 1)]
    calls += [Typed(name, *window) for name in POOLS for window in [(2,), (3, 2, 1)]]
    calls.append(Typed("max_pool", 3, 1, 1, return_indices=True))
    for call, dtype in sweep(product(calls, ["bfloat16", "float64"]), 3):
        x = with_special_values(rng, small_integers(rng, (21, 37), "float64"), 0.02).astype(dtype)
        call.check(x)


def test_nan_wins_wherever_it_is(sweep):
    for dtype in sweep(["bfloat16", "float64"]):
        x = np.where(np.eye(67), np.nan, np.arange(67)).astype(dtype)
        for axis in (0, 1):
            assert np.isnan(lw.max(x, axis)).all()
            assert lw.argmin(x, axis).tolist() == list(range(67))


def test_nothing_but_minus_infinity(sweep):
    for dtype in sweep(["bfloat16", "float64"]):
        x = np.full((2, 4), -np.inf, dtype)
        values, indices = lw.max_pool(x, 2, return_indices=True)
        assert (values.tolist(), indices.tolist()) == ([[-np.inf] * 2], [[0, 2]])


def test_float64_values_that_float32_cannot_tell_apart(rng, sweep):
    shape = (2, 3, 5, 19)
    for call in sweep(every_typed_operator(rng, shape), 2):
        call.check(1 + small_integers(rng, shape, "float64") * 2.0**-36)


def test_a_float64_sum_does_not_drift(sweep):
    for x in sweep(as_lines([0.1] * 50_000)):
        assert_close(lw.sum(x, 0), math.fsum([0.1] * 50_000))
        assert_close(lw.mean(x, 0), 0.1)


def test_float64_activations(rng, sweep):
    magnitudes = [
        0,
        1e-300,
        1e-17,
        1e-8,
        36,
        37,
        88,
        89,
        709,
        710,
        746,
        1e10,
        1e150,
        np.inf,
        np.nan,
    ]
    x = np.hstack([rng.uniform(-10, 10, 2000), rng.uniform(-40, 40, 500), magnitudes])
    # None of these parameters is a float32.
    activations = [
        *DEFAULTS,
        ("clip", {"min": -0.1, "max": 1e100}),
        ("relu6", {"max": 0.7}),
        ("leaky_relu", {"slope": 0.3}),
        ("elu", {"alpha": 1.1}),
        ("tanh", {"scale": 1.7159, "gain": 2 / 3}),
        ("silu", {"beta": 1.702}),
        ("linear", {"scale": 0.1, "offset": 0.3}),
    ]
    for activation in sweep(activations, 4):
        Typed("activate", activation=activation).check(np.hstack([x, -x]))


def test_a_float64_product_overflows_only_if_its_result_does(sweep):
    factors = [1e200] * 40 + [-1e300] + [1e-200] * 40 + [3e-10]
    exact = float(math.prod(map(Fraction, factors)))
    for x in sweep(as_lines(factors)):
        assert_close(lw.prod(x, 0), exact)
        assert_close(lw.prod(x[::-1], 0), exact)
        assert (lw.prod(x[:41], 0) == -np.inf).all()


@pytest.mark.parametrize("size", [1e-200, 1e200, 1e300])
def test_float64_squares_may_leave_the_range(sweep, size):
    for x in sweep(as_lines([3 * size, -3 * size, 4 * size, -4 * size] * 2)):
        assert_close(lw.std(x, 0), size * math.sqrt(12.5))
        assert_close(lw.l2_normalize(x, 0, epsilon=0), x / size / 10)


def test_a_float64_variance_overflows_only_if_its_result_does(sweep):
    for x in sweep(as_lines([1e154, -1e154] * 50)):
        assert_close(lw.var(x, 0), 1e308)
        assert (lw.var(10 * x, 0) == np.inf).all()


def test_a_float64_variance_is_not_lost_in_a_large_mean(sweep):
    for x in sweep(as_lines([2**27 + i for i in range(4)] * 250)):
        assert_close(lw.var(x, 0), 1.25)


@pytest.mark.usefixtures("target")
def test_float64_batch_norm_subtracts_a_large_mean_first():
    mean = 1e15 + 0.125
    x = mean + np.arange(67.0)[:, None]
    y = lw.batch_norm(x, [mean], [0.3], gamma=[0.7], beta=[0.1], epsilon=0.01)
    assert_close(y, np.arange(67)[:, None] * 0.7 / math.sqrt(0.31) + 0.1)


@pytest.mark.usefixtures("target")
def test_float64_parameters_keep_their_digits_and_range():
    assert lw.pad(np.array([1e300]), 1, value=0.1).tolist() == [0.1, 1e300, 0.1]
    assert_close(lw.l2_normalize(np.array([3e-80, 4e-80]), epsilon=1e-100), [3e-30, 4e-30])
    assert_close(lw.l2_normalize(np.array([1.0, 2.0]), sum_squares=[1e200]), [1e-100, 2e-100])


@pytest.mark.peers
def test_a_pytorch_bfloat16_tensor_is_read_as_it_lies(rng):
    torch = pytest.importorskip("torch")
    x = rng.standard_normal((2, 3, 5, 19)).astype(BFLOAT16)
    tensor = torch.from_numpy(x.astype(np.float32)).bfloat16()
    for call in every_typed_operator(rng, x.shape):
        call.verify(x, call(tensor))
    assert bits(lw.max(tensor.permute(3, 2, 1, 0)[::2], 0)) == bits(lw.max(x.T[::2], 0))
    assert bits(lw.configure(lw.sum, tensor).run(tensor)) == bits(lw.sum(x))
    assert bits(lw.to_device(tensor, "cpu").numpy()) == bits(x)


@pytest.mark.process
def test_ml_dtypes_is_imported_only_for_bfloat16(run_python):
    code = """
        import sys
        import numpy as np
        import lanewise as lw

        for code in "?bBhHiIqQefd":
            lw.mean(lw.astype(np.ones(3, code), code))
        lw.dequantize(lw.quantize([1.0], 0.5))
        lw.validate(lw.sum, np.ones(3, complex))
        print("ml_dtypes" in sys.modules, lw.astype([1.0], "bfloat16").dtype)
    """
    assert run_python(code) == "False bfloat16"


def test_a_bfloat16_scalar_serves_as_a_parameter():
    x = np.array([1, 2, 3], "bfloat16")
    assert lw.activate(x, lw.Activation("clip", max=lw.mean(x))).tolist() == [1, 2, 2]
