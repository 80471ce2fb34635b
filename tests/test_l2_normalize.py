"""`l2_normalize` is `x / sqrt(max(sum(x²), epsilon))` over the whole range of float32."""

import itertools

import numpy as np
import pytest
from arrays import (
    ARRANGEMENTS,
    EDGE_LENGTHS,
    TAIL_LENGTHS,
    floats,
    normal,
    pick,
    poisoned,
    with_special_values,
)
from calls import Call, assert_within

import lanewise as lw
from lanewise.bench import reference

pytestmark = pytest.mark.usefixtures("target")

# One shape for each way through the kernel: interleaved, short rows, long rows and columns.
PATHS = [((37, 2), 1), ((37, 3), 1), ((37, 4), 1), ((21, 13), 1), ((9, 131), 1), ((7, 67), 0)]


def check_in_place(call, x):
    y = x.copy()
    call.verify(x, call(y, out=y), "in place")


def test_every_tail_length_along_and_across_rows(rng, dtype):
    for length, axis in itertools.product(TAIL_LENGTHS, (0, 1)):
        Call("l2_normalize", axis).check_guarded(normal(rng, (5, length), dtype))


def test_narrow_rows_in_any_number(rng, dtype):
    for rows, width, axis in itertools.product(EDGE_LENGTHS, (2, 3, 4, 7), (0, 1)):
        Call("l2_normalize", axis).check_guarded(normal(rng, (rows, width), dtype))


def test_random_shapes_axes_and_strides(rng, dtype):
    for _ in range(40):
        rank = int(rng.integers(1, 6))
        x = normal(rng, rng.integers(1, 2 + 3000 ** (1 / rank), rank), dtype)
        call = Call("l2_normalize", int(rng.integers(-rank, rank)))
        call.check(pick(rng, ARRANGEMENTS.values())(x))


def test_the_default_axis_is_the_last():
    assert_within(lw.l2_normalize(floats([[3, 4], [0, 2]])), [[0.6, 0.8], [0, 1]], 1e-6)


@pytest.mark.parametrize("options", [{}, {"epsilon": 0}], ids=str)
def test_a_zero_vector_gives_zeros(dtype, options):
    for shape, axis in [((3,), 0), *PATHS]:
        out = lw.l2_normalize(np.zeros(shape, dtype), axis, out=poisoned(shape, dtype), **options)
        assert_within(out, np.zeros(shape), case=shape)


def test_epsilon_is_a_floor_on_the_sum_of_squares():
    assert_within(lw.l2_normalize(floats([3e-8, 4e-8])), [0.03, 0.04], 1e-7)
    assert_within(lw.l2_normalize(floats([3, 4]), epsilon=100), [0.3, 0.4], 1e-6)
    assert_within(lw.l2_normalize(floats([3, 4]), epsilon=24), [0.6, 0.8], 1e-6)


def test_squares_may_overflow_or_underflow():
    expected = [5 / 13, 12 / 13]
    assert_within(lw.l2_normalize(floats([5e20, 12e20])), expected, 1e-6)
    assert_within(lw.l2_normalize(floats([5e-25, 12e-25]), epsilon=0), expected, 1e-6)
    assert_within(lw.l2_normalize(floats([5e3, 12e3], "float16")), expected, 1e-6)


@pytest.mark.parametrize("epsilon", [1e-12, 0, 1e-60])
def test_rescued_vectors_leave_their_neighbours_alone(rng, epsilon, flushed):
    for shape, axis in PATHS:
        scales = rng.choice([1, 1, 1, 0, 1e-41, 1e-25, 1e-21, 1e20, 3e38], shape[1 - axis])
        x = flushed(floats(rng.uniform(-1, 1, shape) * np.expand_dims(scales, axis)))
        call = Call("l2_normalize", axis, epsilon=epsilon)
        call.check_guarded(x)
        call.check(ARRANGEMENTS["every other column"](x))
        check_in_place(call, x)


def test_nan_and_infinity_follow_the_formula(rng, dtype):
    for shape, axis in PATHS:
        x = with_special_values(rng, normal(rng, shape, dtype), share=0.3 / shape[axis])
        Call("l2_normalize", axis).check(x)


@pytest.mark.usefixtures("four_threads")
@pytest.mark.parametrize("size", [40_000, pytest.param(600_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("scale", [1, 1e25, 1e-25])
def test_few_long_vectors_and_many_short_ones(rng, size, scale):
    for short, axis in [(1, 1), (2, 1), (3, 0), (67, 0), (67, 1)]:
        x = normal(rng, (short, size // short + 1)) * np.float32(scale)
        Call("l2_normalize", axis, epsilon=0).check_guarded(x)
        check_in_place(Call("l2_normalize", 1 - axis, epsilon=0), x.T)


@pytest.mark.parametrize("total_type", ["float16", "float32", "float64"])
def test_a_given_sum_of_squares_is_used_as_it_is(rng, dtype, total_type):
    for shape, axis in [*PATHS, ((3, 5, 19), 1), ((5001,), 0)]:
        x = normal(rng, shape, dtype)
        totals = rng.uniform(0, 4, x.sum(axis, keepdims=True).shape).astype(total_type)
        totals = pick(rng, ARRANGEMENTS.values())(totals)
        Call("l2_normalize", axis, epsilon=1, sum_squares=totals).check_guarded(x)


def test_a_given_sum_of_squares_is_never_redone():
    assert lw.l2_normalize(floats([5e20, 12e20]), sum_squares=floats([np.inf])).tolist() == [0, 0]


def test_a_given_zero_sum_of_squares_leaves_a_zero_vector_zero():
    assert lw.l2_normalize(floats([0, 0]), epsilon=0, sum_squares=floats([0])).tolist() == [0, 0]


def test_sum_squares_feeds_l2_normalize(rng):
    x = normal(rng, (9, 37))
    y = lw.l2_normalize(x, 0, sum_squares=lw.sum_squares(x, 0, keepdims=True))
    assert_within(y, reference.l2_normalize(x, 0), 1e-6)


def test_empty_inputs_give_empty_results():
    for shape in [(0, 3), (3, 0)]:
        assert lw.l2_normalize(np.zeros(shape, np.float32)).shape == shape
