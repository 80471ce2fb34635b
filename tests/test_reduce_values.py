"""Reductions on the values that break naive ones: drift, overflow, ties and NaN."""

import itertools

import numpy as np
import pytest
from arrays import ARRANGEMENTS, floats, normal, small_integers
from calls import EXTREMES, SUM_ERROR, Call, assert_within
from conftest import GPUS

import lanewise as lw

pytestmark = pytest.mark.usefixtures("target")


def test_a_mean_over_an_outer_axis_does_not_drift():
    x = np.full((2**20, 2), 0.1, np.float32)
    assert_within(lw.mean(x, 0), [0.1, 0.1], 0.1 * SUM_ERROR)


def test_a_flat_sum_does_not_drift():
    assert_within(lw.sum(np.full(2**20, 0.1, np.float32)), 104857.6, 104857.6 * SUM_ERROR)


@pytest.mark.large
def test_sums_do_not_drift_along_any_axes_or_strides():
    shapes = [((2**16, 33), 0), ((2**16, 3, 5), (0, 2)), ((2, 2**17, 3), 1), ((2**20,), 0)]
    for (shape, axis), arrange in itertools.product(shapes, ARRANGEMENTS.values()):
        x = arrange(np.full(shape, 0.1, np.float32))
        mean = lw.mean(x, axis)
        assert_within(mean, np.full(mean.shape, 0.1), 0.1 * SUM_ERROR, (shape, x.strides))


@pytest.mark.large
def test_a_sum_grows_past_the_last_float32_that_can_count():
    assert lw.sum(np.broadcast_to(np.float32(1), 2**26)) == 2**26


def test_a_float16_total_keeps_growing():
    assert lw.sum(np.full((5000, 2), 0.5, np.float16), 0).tolist() == [2500, 2500]


def test_float16_totals_may_pass_the_range_of_float16_on_the_way():
    assert lw.mean(np.full(1000, 60_000, np.float16)) == 60_000
    assert lw.std(floats([300, -300] * 8, "float16")) == 300


def test_every_float16_survives_the_trip_through_float32():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    Call("max", ()).check(x[~np.isnan(x)])


def test_float16_results_round_to_nearest_even():
    x = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    halfway = np.append((x[:-1] + x[1:]) / 2, floats([65520]))
    for values in (halfway, np.nextafter(halfway, 0), -np.nextafter(halfway, np.inf)):
        assert_within(lw.sum(values[:, None], 1, dtype="float16"), values)


def test_an_empty_axis_gives_the_identity(dtype):
    x = np.zeros((2, 0), dtype)
    identities = {"sum": 0, "sum_squares": 0, "prod": 1, "mean": np.nan, "var": np.nan}
    for name, value in identities.items():
        assert_within(Call(name, 1)(x), [value, value], case=name)
    assert np.isnan(lw.std(x))


def test_an_empty_tuple_of_axes_reduces_nothing_but_still_squares():
    assert lw.sum_squares(floats([2, -3]), ()).tolist() == [4, 9]


@pytest.mark.usefixtures("four_threads")
@pytest.mark.parametrize("name", ["var", "std"])
def test_spread_stays_accurate_under_a_large_mean(rng, name):
    for shape, axis in [((50_001,), 0), ((301, 67), 0), ((301, 67), 1), ((9001, 3), 0)]:
        Call(name, axis).check(normal(rng, shape) + np.float32(10_000))


def test_variance_stays_accurate_when_the_first_element_is_an_outlier(rng):
    x = normal(rng, (20_001, 2))
    x[0] = 1000
    Call("var", 0).check(x)
    Call("var", 1).check(x.T.copy())


@pytest.mark.parametrize("length", [127, 128, 700, 20_001])
def test_variance_stays_accurate_when_the_first_values_are_unlike_the_rest(rng, length):
    x = normal(rng, (length, 70)) + 10_000
    x[: max(length // 16, 32), ::2] += 300
    Call("var", 0).check(x)
    Call("var", 1).check(x.T.copy())


def test_a_constant_has_no_spread():
    for length, value in itertools.product([41, 47, 49, 107, 701], [0.1, 1e20 / 7]):
        assert lw.std(np.full(length, value, np.float32)) == 0
        assert lw.std(np.full(length, value)) == 0


def test_a_product_with_a_zero_is_zero_however_large_the_rest():
    x = np.arange(100, dtype=np.float32)
    assert lw.prod(x) == 0
    assert lw.prod(x[::-1]) == 0


@pytest.mark.parametrize(("shape", "axis"), [((2**20,), 0), ((2**18, 4), 0), ((2**18, 5), 0)])
def test_a_product_of_many_factors_near_one_does_not_drift(rng, shape, axis):
    x = 1 + normal(rng, shape) * np.float32(1e-4)
    np.testing.assert_allclose(lw.prod(x, axis), np.prod(x, axis, np.float64), rtol=1e-5)


def test_a_long_product_keeps_its_zero_or_its_infinity():
    x = np.full((4, 40001), 1.0001, np.float32)
    x[:, 777] = [0, -0.0, -np.inf, np.nan]
    assert [*map(str, lw.prod(x, 1))] == ["0.0", "-0.0", "-inf", "nan"]


@pytest.mark.usefixtures("four_threads")
def test_a_product_never_leaves_the_range_on_the_way():
    extremes = floats([1e30, 1e-30])
    for pairs, repeat in itertools.product((2, 50, 8001), (np.tile, np.repeat)):
        factors = repeat(extremes, pairs)
        assert_within(lw.prod(factors), 1.0, 1e-2, pairs)
        for width in (3, 9):
            columns = np.tile(factors[:, None], width)
            Call("prod", 0).check(columns)
            Call("prod", 1).check(columns.T.copy())


def test_a_product_may_hold_subnormal_factors_or_end_out_of_range(flushed):
    rows = [[1e-42, 1e38, 1e4], [3e38, 3e38, 1e-40], [1e30, -1e30, 1], [1e-30, 1e-30, 1]]
    Call("prod", 1).check(flushed(floats([*rows, [0, np.inf, 1]])))


def test_nan_wins_in_any_position(dtype):
    for length in (2, 3, 4, 17, 131):
        x = np.tile(np.arange(length, dtype=dtype), (length, 1))
        np.fill_diagonal(x, np.nan)
        for axis in (0, 1):
            assert np.isnan([lw.min(x, axis), lw.max(x, axis)]).all(), (length, axis)
            assert lw.argmin(x, axis).tolist() == list(range(length))
            assert lw.argmax(x, axis).tolist() == list(range(length))


@pytest.mark.parametrize("position", [1, 8, 16])
def test_nan_wins_in_a_lone_vector(position, dtype):
    x = np.arange(17, dtype=dtype)
    x[position] = np.nan
    assert np.isnan(lw.max(x))
    assert lw.argmax(x) == position


def test_the_starting_value_never_leaks_out(dtype):
    x = np.full(9, -np.inf, dtype)
    assert (lw.max(x), lw.argmax(x)) == (-np.inf, 0)
    assert (lw.min(-x), lw.argmin(-x)) == (np.inf, 0)


def test_the_first_tie_wins(dtype):
    x = np.zeros(67, dtype)
    x[[5, 18, 66]] = 7
    assert lw.argmax(x) == lw.argmin(-x) == 5


def test_zeros_of_either_sign_tie(dtype):
    x = floats([-0.0, 0.0] * 20, dtype)
    assert lw.argmax(x) == lw.argmin(-x) == 0


@pytest.mark.parametrize("name", ["argmin", "argmax"])
def test_ties_go_by_logical_order_not_by_memory_order(rng, name):
    x = small_integers(rng, (5, 19, 3))
    for arrange, axis in itertools.product(ARRANGEMENTS.values(), (None, 1, 2, (2, 0))):
        Call(name, axis).check(arrange(x))


@pytest.mark.usefixtures("four_threads")
@pytest.mark.parametrize("rival", [9, -9, np.nan])
@pytest.mark.parametrize("scale", [1, pytest.param(8, marks=pytest.mark.large)])
def test_the_first_tie_or_nan_wins_across_threads(rng, rival, scale):
    for shape, axis in [((251 * scale, 241), None), ((20_001 * scale, 3), 0)]:
        x = normal(rng, shape)
        x.flat[rng.integers(x.size // 4, x.size, 24)] = rival
        for name in EXTREMES:
            call = Call(name, axis)
            expected = call.reference(x)
            for how in ("C order", "F order", "reversed"):
                assert_within(call(ARRANGEMENTS[how](x)), expected, case=(call, how))


@pytest.mark.large
def test_an_index_is_exact_beyond_the_integers_of_float32():
    x = np.zeros(2**24 + 9, np.float16)
    x[-2] = 1
    assert lw.argmax(x) == 2**24 + 7


@pytest.mark.large
@pytest.mark.vast
def test_counts_offsets_and_strides_pass_32_bits():
    # Zero pages that are only read take no memory.
    x = np.zeros(2**31 + 9, np.float16)
    x[-1] = 3
    assert (lw.max(x), lw.sum(x), lw.argmax(x)) == (3, 3, 2_147_483_656)
    ends = x[:: 2**31 + 8]
    assert lw.argmax(ends) == 1
    assert lw.activate(ends, "square").tolist() == [0, 9]
    assert lw.l2_normalize(ends).tolist() == [0, 1]
    assert lw.max_pool(ends, 2).tolist() == [3]
    assert lw.pad(ends, 1, "edge").tolist() == [0, 0, 3, 3]


@pytest.mark.parametrize("shape", [(1000,), (40_000,), (3000, 3), (5, 70)], ids=str)
def test_variance_survives_squares_that_overflow(shape):
    for value in (1.3e27, 9.97e36):
        x = np.full(shape, value, np.float32)
        assert not lw.var(x, 0).any()
        x[::2] *= -1
        np.testing.assert_allclose(lw.std(x, 0), x.astype(np.float64).std(0), rtol=1e-6)


@pytest.mark.parametrize("shape", [(6, 3), (300, 40), (70_001,)])
def test_a_standard_deviation_survives_squares_that_underflow(rng, target, shape):
    x = rng.standard_normal(shape)
    np.testing.assert_allclose(lw.std(x * 1e-200, 0), x.std(0) * 1e-200, rtol=1e-13)
    signs = np.sign(x[:1]).repeat(4096, 0)
    signs[::2] *= -1
    np.testing.assert_allclose(lw.std(signs * 1e-200, 0), 1e-200, rtol=1e-13)
    if target not in GPUS:
        np.testing.assert_allclose(lw.std(floats(x * 1e-25), 0), x.std(0) * 1e-25, rtol=1e-5)


@pytest.mark.cpu_only
def test_a_faint_spread_is_kept_although_no_square_is_inexact():
    assert lw.std(floats([2**-74, -(2**-74)] + [0] * 126)) == 2**-77
    assert lw.std(np.array([2**-537, -(2**-537)] + [0] * 6)) == 2**-538
    steps = np.repeat([0, 1, -1], 4096)
    np.testing.assert_allclose(lw.std(steps * 1e-200), steps.std() * 1e-200, rtol=1e-13)


@pytest.mark.cpu_only
def test_an_earlier_underflow_changes_no_variance(rng):
    for _ in range(30):
        x, results = normal(rng, (2, 16)) * floats([[1e30], [1e-16]]), []
        for factor in 1.0, 1e-200:
            np.ones(3) + 1  # NumPy clears the CPU's flags.
            factor *= factor
            results.append(lw.std(x, 1).tobytes())
        assert results[0] == results[1]


@pytest.mark.parametrize("tiny", [2e-22, 2e-19, 1e-18])
def test_squares_that_underflow_in_one_part_leave_the_variance_of_the_rest(tiny):
    x = np.float32([*[0, tiny, tiny, tiny] * 2**15, *[1, -1] * 2**16])
    assert lw.var(x) == pytest.approx(0.5, rel=1e-5)
