"""Integers and bool are exact: at the ends of their ranges, and in the longest totals."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from calls import EXTREMES, REDUCTIONS, assert_within, bits
from exact import limits
from typed import CODES, FLOATS, INTEGERS, WHOLE, Typed, every_typed_operator, integers

import lanewise as lw

pytestmark = pytest.mark.usefixtures("target")


def ends_of(dtypes):
    return [(dtype, value) for dtype in dtypes for value in limits(dtype) if value]


def test_neighbours_that_a_float_or_a_signed_comparison_would_confuse(rng, sweep):
    calls = [Typed(name, axis) for name in EXTREMES for axis in (0, 1)]
    calls += [Typed("max_pool", 2), Typed("max_pool", 3, 2, 1, return_indices=True)]
    for dtype, call in sweep(product(INTEGERS, calls), 4):
        low, high = limits(dtype)
        for least in (low, (low + high) // 2 - 1, min(2**53, high // 4), high - 3):
            call.check(rng.integers(least, least + 3, (5, 67), dtype, endpoint=True))


def test_the_starting_value_never_leaks_out(sweep):
    calls = [Typed(name, axis) for name in EXTREMES for axis in (0, 1)]
    calls.append(Typed("max_pool", 3, 2, 1, return_indices=True))
    for dtype, call in sweep(product(WHOLE, calls), 2):
        for value in limits(dtype):
            call.check(np.full((5, 67), value, dtype))


def test_windows_of_the_least_value_have_indices():
    values, indices = lw.max_pool(np.full((2, 4), -128, np.int8), 2, return_indices=True)
    assert (values.tolist(), indices.tolist()) == ([[-128, -128]], [[0, 2]])


def test_an_index_outgrows_the_lanes_of_its_values(sweep):
    for dtype, shape in sweep(product(["bool", *CODES], [(70_001,), (70_001, 3), (300, 70)])):
        for place in (255, 256, shape[0] - 2):
            x = np.zeros(shape, dtype)
            x[place] = x[-1] = 1
            assert (lw.argmax(x, 0) == place).all(), (dtype, shape)
    image = np.zeros((260, 260), np.uint8)
    image[258, 257] = 1
    assert lw.max_pool(image, 259, 1, return_indices=True)[1].tolist() == [[67_337] * 2] * 2


def test_totals_of_the_largest_terms(sweep):
    """16-bit lanes overflow after 257 bytes, and 32-bit lanes after 65,537 squares of them."""
    shapes = [((70_001,), 0), ((70_001, 3), 0), ((600, 70), 0), ((70, 600), 1)]
    for (dtype, value), (shape, axis) in sweep(product(ends_of(WHOLE), shapes)):
        x, count = np.full(shape, value, dtype), shape[axis]
        for result, total in (lw.sum(x, axis), value), (lw.sum_squares(x, axis), value**2):
            assert {each % 2**64 for each in np.ravel(result).tolist()} == {total * count % 2**64}
        np.testing.assert_allclose(lw.mean(x, axis), float(value), rtol=1e-13)


@pytest.mark.large
def test_totals_that_outgrow_32_bits_in_every_lane(sweep):
    shapes = [((2**25 + 5,), 0), ((66_000, 70), 0)]
    for (dtype, value), (shape, axis) in sweep(product(ends_of(CODES), shapes)):
        x = np.full(shape, value, dtype)
        assert (lw.sum(x, axis) == value * shape[axis]).all(), (dtype, shape)
        assert (lw.sum_squares(x, axis) == value**2 * shape[axis]).all(), (dtype, shape)


@pytest.mark.large
@pytest.mark.vast
def test_counts_and_offsets_pass_32_bits():
    # Zero pages that are only read take no memory.
    x = np.zeros(2**31 + 9, np.uint8)
    x[-1] = 3
    assert (lw.max(x), lw.sum(x), lw.argmax(x)) == (3, 3, 2_147_483_656)


def test_totals_wrap_as_numpy_does_but_means_do_not():
    x = np.full(3, 2**63 - 1)
    assert lw.sum(x) == 2**63 - 3
    assert lw.prod(np.int8([-128] * 9 + [3])) == -(2**63)
    np.testing.assert_allclose([lw.mean(x), lw.sum(x, dtype="float64") / 3], 2.0**63, rtol=1e-13)


def test_a_total_may_have_any_type(rng, sweep):
    cases = [*product(["sum", "prod", "sum_squares"], WHOLE, INTEGERS + FLOATS)]
    cases += product(["mean", "var", "std"], WHOLE, FLOATS)
    for name, dtype, result in sweep(cases, 4):
        call = Typed(name, int(rng.integers(2)), dtype=result)
        call.check(call.sample(rng, (3, 7), dtype))


def test_a_variance_is_not_lost_in_a_large_mean(sweep):
    for dtype in sweep(INTEGERS):
        x = np.array([0, 1, 2, 3] * 50, dtype) + np.array(min(limits(dtype)[1], 2**40) - 3, dtype)
        assert_within(lw.var(x), 1.25, 1e-7, dtype)


def test_any_byte_but_zero_is_true(rng, sweep):
    shape = (2, 3, 5, 67)
    x = rng.choice(np.uint8([0, 1, 2, 128, 255]), shape).view(bool)
    calls = [*every_typed_operator(rng, shape), *map(Typed, REDUCTIONS), Typed("astype", "uint8")]
    for call in sweep(calls, 3):
        call.check(x)
    assert lw.sum(np.full(300, 255, np.uint8).view(bool)) == 300


def test_averages_round_every_total_to_the_nearest_and_ties_to_even(sweep):
    for dtype, count in sweep(product(CODES, [2, 3, 4, 6, 7, 9, 10, 14, 25, 49, 98]), 2):
        low, high = limits(dtype)
        floors = [*range(low, low + 3), *range(high // 2 - 2, high // 2 + 2), high - 2, high - 1]
        totals = [floor * count + more for floor in floors for more in range(count + 1)]
        windows = np.array(
            [[(total + i) // count for i in range(count)] for total in totals], dtype
        )
        expected = [round(Fraction(total, count)) for total in totals]
        assert lw.avg_pool(windows.ravel(), count).tolist() == expected, (dtype, count)
        assert lw.avg_pool(windows.T.copy(), count, layout="WC").tolist() == [expected]


def test_ties_at_the_borders(rng, sweep):
    windows = [(2, 2, 1), (3, 2, 1), (3, 1, 1), (4, 3, 2)]
    flags = [False, True]
    for dtype, window, exclude, ceil in sweep(product(CODES, windows, flags, flags), 2):
        for layout, shape in ("CHW", (3, 6, 37)), ("HWC", (6, 7, 19)):
            call = Typed(
                "avg_pool", *window, exclude_padding=exclude, ceil_mode=ceil, layout=layout
            )
            call.check(integers(rng, shape, dtype))


def test_large_windows_of_the_largest_values(rng, sweep):
    windows = [(12, 30), (17, 35), (200, 203), (260, 261), ("global", 261)]
    for (dtype, value), (size, side) in sweep(product(ends_of(CODES), windows), 2):
        for layout, shape in ("HW", (side, side)), ("HWC", (side, side, 2)):
            x = np.full(shape, value, dtype)
            assert (lw.avg_pool(x, size, 1, layout=layout) == value).all(), (dtype, size, layout)
        x = np.full((side, side), value, dtype) ^ rng.integers(2, size=(side, side), dtype=dtype)
        Typed("avg_pool", size, 1).check(x)
        assert_within(lw.l2_pool(np.full_like(x, value), size).item(0), abs(value), 1e-5 * 2**16)


def test_a_large_window_tells_a_tie_from_its_neighbours(sweep):
    for dtype, more in sweep(product(CODES, [-1, 0, 1])):
        x = np.full(200 * 200, limits(dtype)[1] - 1, dtype)
        x[: x.size // 2 + more] += 1
        assert lw.avg_pool(x.reshape(200, 200), 200) == limits(dtype)[1] - 1 + (more > 0)


def test_clamps_keep_the_type_if_it_holds_their_bounds(rng, sweep):
    bounds = [(-3, 100), (0, 1), (-1e30, 1e30), (0.5, 7), (-0.5, 7), (300, 400), (-9, -2)]
    bounds += [(2**53, 2**62), (2**63, 2**64 - 2048), (-(2**63), 2**63), (-(2**31), 2**31)]
    for dtype, (low, high) in sweep(product(WHOLE, bounds), 3):
        near = [int(b) + d for b in (low, high, *limits(dtype)) for d in (-1, 0, 1)]
        x = np.array([v for v in near if limits(dtype)[0] <= v <= limits(dtype)[1]] * 9, dtype)
        Typed("activate", activation=("clip", {"min": low, "max": high})).check(x)


def test_a_border_may_be_any_value_of_the_type(sweep):
    for dtype, value in sweep([*ends_of(WHOLE), ("int64", 2**53 + 1), ("uint64", 2**63 + 1)], 2):
        x = np.array([value, 0], dtype)
        assert bits(lw.pad(x, 1, value=value)) == bits(np.array([value, value, 0, value], dtype))


def test_indices_may_be_any_integers(sweep):
    for dtype in sweep(INTEGERS):
        assert lw.max_unpool(np.int8([-5, 7]), np.array([2, 0], dtype), 3).tolist() == [7, 0, -5]


def test_batch_norm_of_timestamps_subtracts_before_it_rounds(sweep):
    for dtype, start in sweep(
        [("int32", 2**31 - 99), ("uint32", 2**32 - 99), ("int64", 17 * 10**14)]
    ):
        x = np.array([[start + i] for i in range(67)], dtype)
        y = lw.batch_norm(x, [start + 1.0], [4.0], epsilon=0)
        assert bits(y) == bits(np.float32([[(i - 1) / 2] for i in range(67)])), dtype


def test_statistics_may_be_integers():
    y = lw.batch_norm(np.uint8([[10, 200]]), [20, 100], np.uint16([4, 256]), epsilon=0)
    assert bits(y) == bits(np.float32([[-5, 6.25]]))


def test_a_bound_keeps_digits_that_a_float_would_drop():
    clip = lw.Activation("clip", min=2**53 + 1)
    assert lw.activate(np.int64([0, 2**53 + 3]), clip).tolist() == [2**53 + 1, 2**53 + 3]
