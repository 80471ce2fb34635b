"""Quantizing, and operators on quantized tensors, against integer and rational arithmetic."""

from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest
from arrays import floats, normal, pick
from calls import POOLS, REDUCTIONS, batch_norm_call, bits, blank_like, like, with_storage
from exact import codes_for, limits
from typed import (
    CODES,
    FLOATS,
    LENGTHS,
    WHOLE,
    Typed,
    every_typed_operator,
    quantized_sample,
    random_pool,
    random_reduction,
    rearranged,
)

import lanewise as lw
from lanewise.graph.activation import DEFAULTS

pytestmark = pytest.mark.usefixtures("target")

SHAPE = (2, 3, 9, 19)
# The axis of the channels, and whether they share a zero point.
SCALINGS = [(None, True), *product(range(4), [False, True])]


def any_scaling(rng, shape, dtype):
    axis = pick(rng, [None, int(rng.integers(len(shape)))])
    return quantized_sample(rng, shape, dtype, axis, pick(rng, [False, True]))


def test_quantizing_rounds_to_even_before_the_zero_point_is_added():
    x = floats([-2.7, 1.6, 0.5, 1.5])
    assert lw.quantize(x, 1, dtype="int8").codes.tolist() == [-3, 2, 0, 2]
    assert lw.quantize(x, 1, 3, "int8").codes.tolist() == [0, 5, 3, 5]


def test_values_beside_a_tie_go_where_a_float32_division_sends_them(rng, sweep):
    """Multiplying by the reciprocal of the scale sends some of these the other way."""
    scales = floats([0.1, 1 / 3, 1 / 255, 0.007874016, 7, 49, 2**-7, 1e-30, 3e30])
    for dtype in sweep(CODES):
        low, high = limits(dtype)
        zero_point = (low + high) // 2 | 1
        halves = np.array(sorted({*rng.integers(low, high, 400)})) - zero_point + 0.5
        ties = np.outer(scales, halves).astype(np.float32)
        x = np.hstack([ties, *(np.nextafter(ties, floats(end)) for end in (-np.inf, np.inf))])
        for scale, row in zip(scales, x, strict=True):
            Typed("quantize", scale, zero_point, dtype).check(row)
        Typed("quantize", scales, zero_point, dtype, axis=0).check(x)
        Typed("quantize", scales, zero_point, dtype, axis=1).check(x.T.copy())


def test_quantizing_saturates_and_nan_gives_the_zero_point(sweep):
    x = floats([np.nan, np.inf, -np.inf, 3e38, -3e38, 2**31, -(2**31), 2**32, 70_000, -0.0] * 7)
    for dtype, axis in sweep(product(CODES, [None, 0]), 2):
        low, high = limits(dtype)
        for zero_point in (low, 7, high):
            t = lw.quantize(x[None], [0.5], zero_point, dtype, axis=axis)
            expected = [zero_point, high, low, high, low, high, low, high, high, zero_point]
            assert t.codes.tolist() == [expected * 7], (dtype, axis, zero_point)


def test_float64_is_rounded_to_float32_before_it_is_divided():
    x = np.array([0.5 + 1e-12, 1.5 - 1e-12, 1e300])
    assert lw.quantize(x, 1).codes.tolist() == [0, 2, 255]
    assert lw.quantize(x[None], [1], axis=0).codes.tolist() == [[0, 2, 255]]


def test_quantizing_any_type_along_any_axis(rng, sweep):
    for source, dtype, axis in sweep(product(WHOLE + FLOATS, CODES, [None, 0, 1, 2]), 3):
        shape = (2, pick(rng, LENGTHS), pick(rng, [1, 3, 17]))
        model = quantized_sample(rng, shape, dtype, axis)
        x = Typed("quantize").sample(rng, shape, source)
        scale = model.scale * max(abs(x.astype(float)).max() / 4, 1)
        call = Typed("quantize", scale, model.zero_point, dtype, axis=axis)
        call.check_guarded(x)
        call.check(rearranged(rng, x))


def test_requantizing_goes_by_way_of_the_float32_values(rng, sweep):
    for source, dtype, old, new in sweep(product(CODES, CODES, [None, 1], [None, 1, 3]), 2):
        t, model = (
            quantized_sample(rng, SHAPE, source, old),
            quantized_sample(rng, SHAPE, dtype, new),
        )
        Typed("quantize", model.scale, model.zero_point, dtype, axis=new).check(t)


def test_every_code_survives_a_round_trip(sweep):
    for dtype in sweep(CODES):
        low, high = limits(dtype)
        t = lw.quantized(np.arange(low, high + 1, dtype=dtype), 0.1, low + 3)
        values = Typed("dequantize").check(t)
        assert bits(lw.quantize(values, t.scale, t.zero_point, dtype)) == bits(t)


def test_dequantizing_to_any_float(rng, sweep):
    for dtype, result, length in sweep(product(CODES, FLOATS, LENGTHS[::2]), 2):
        shape = pick(rng, [(3, length), (length, 3)])
        Typed("astype", result).check_guarded(any_scaling(rng, shape, dtype))


def test_padding_is_averaged_as_real_zero():
    t = lw.quantized(np.uint8([130, 160]), 0.1, 100)
    assert lw.avg_pool(t, 3, 1, 1).codes.tolist() == [130, 130]


def test_halves_round_to_even_before_the_zero_point_is_added():
    t = lw.quantized(np.uint8([2, 3, 3, 4]), 1, 1)
    assert lw.avg_pool(t, 2).codes.tolist() == [3, 3]


def test_averages_of_every_remainder_are_the_rational_ones(sweep):
    for dtype, count in sweep(product(CODES, [2, 3, 4, 6, 9, 10, 49, 98])):
        low, high = limits(dtype)
        totals = [
            f * count + more for f in (low, low + 1, high - 2, high - 1) for more in range(count)
        ]
        codes = np.array([[(total + i) // count for i in range(count)] for total in totals], dtype)
        for zero_point in (low, low + 1, 100, 101, high):
            t = lw.quantized(codes, 0.3, zero_point)
            expected = [round(Fraction(total, count) - zero_point) + zero_point for total in totals]
            case = dtype, count, zero_point
            assert lw.mean(t, 1).codes.tolist() == expected, case
            assert lw.mean(with_storage(t, np.asfortranarray), 1).codes.tolist() == expected, case
            assert lw.avg_pool(t, (1, count)).codes[:, 0].tolist() == expected, case


def test_the_mean_of_nothing_is_the_zero_point():
    t = lw.quantized(np.zeros((2, 0), np.uint8), 0.5, 7)
    assert lw.mean(t, 1).codes.tolist() == [7, 7]
    assert lw.sum(t, 1).tolist() == [0, 0]


def test_long_totals_at_the_far_end_from_the_zero_point(sweep):
    calls = [Typed(name, 0) for name in ("sum", "mean", "sum_squares")]
    cases = [*product(calls, [(70_001,), (600, 70)])]
    cases += [(Typed("avg_pool", size, 1, 1), (261, 261)) for size in (17, 260)]
    for dtype, (call, shape) in sweep(product(CODES, cases), 2):
        for code, zero_point in (limits(dtype), limits(dtype)[::-1]):
            call.check(lw.quantized(np.full(shape, code, dtype), 0.01, zero_point))


def test_a_sum_is_exact_before_it_is_scaled(sweep):
    for dtype in sweep(["uint16", "int16"]):
        zero_point = sum(limits(dtype)) // 2
        steps = np.array([32_767] * 3000 + [1] + [-32_767] * 3000)
        assert lw.sum(lw.quantized((steps + zero_point).astype(dtype), 0.25, zero_point)) == 0.25


def test_every_operator_with_every_scaling(rng, sweep):
    for call, scaling in sweep(product(every_typed_operator(rng, SHAPE), SCALINGS), 5):
        t = rearranged(rng, quantized_sample(rng, SHAPE, pick(rng, CODES), *scaling))
        results = call.check(t)
        out = like(like(results, blank_like), partial(rearranged, rng))
        assert call(t, out=out) is out
        call.verify(t, out, "into out")


@pytest.mark.parametrize("name", REDUCTIONS)
def test_random_reductions(rng, sweep, name):
    for dtype in sweep(CODES * 10):
        call, shape = random_reduction(rng, name)
        call.check_guarded(any_scaling(rng, shape, dtype))


@pytest.mark.usefixtures("four_threads")
@pytest.mark.parametrize("name", [name for name in REDUCTIONS if name != "prod"])
def test_folds_that_mix_the_scales_of_channels(rng, sweep, name):
    shapes = [(9001, 3), (3, 9001), (301, 260), (40, 7, 133), (5, 0, 3)]
    cases = [(shape, axis) for shape in shapes for axis in np.flatnonzero(shape).tolist()]
    for shape, axis in sweep(cases):
        t = quantized_sample(rng, shape, pick(rng, CODES), axis)
        call = Typed(name, tuple({axis, pick(rng, np.flatnonzero(shape).tolist())}))
        call.check_guarded(t)
        call.check(rearranged(rng, t))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_spread_across_channels_survives_squares_that_overflow(rng, axis):
    t = quantized_sample(rng, (150, 140), "uint8", axis)
    Typed("std", axis).check(lw.quantized(t.codes, t.scale * 1e30, t.zero_point, axis=axis))


def test_the_floor_of_a_norm_holds_for_a_channel_with_a_small_scale():
    t = lw.quantized(np.int8([[3, 4], [3, 4], [0, 0]]), [1e-8, 1, 1], axis=0)
    np.testing.assert_allclose(lw.l2_normalize(t), [[0.03, 0.04], [0.6, 0.8], [0, 0]], rtol=1e-6)
    np.testing.assert_allclose(lw.l2_normalize(t, epsilon=0), [[0.6, 0.8]] * 2 + [[0, 0]], 1e-6)


@pytest.mark.parametrize("name", POOLS)
def test_random_pools(rng, sweep, name):
    for dtype in sweep(CODES * 12):
        call, shape = random_pool(rng, name)
        call.check_guarded(any_scaling(rng, shape, dtype))


@pytest.mark.parametrize("window", [(2, 2, 0), (3, 2, 1), (3, 1, 1), ("global",)], ids=str)
def test_every_tail_of_the_common_averages(rng, sweep, window):
    for dtype, length in sweep(product(CODES, LENGTHS[:-1])):
        planar, interleaved = (2, 4, length + 1), (3, length + 1, pick(rng, [2, 3, 4]))
        shape, layout = pick(rng, [(planar, "CHW"), (interleaved, "HWC"), ((3, 4, length), "HWC")])
        call = Typed("avg_pool", *window, layout=layout, exclude_padding=pick(rng, [False, True]))
        call.check_guarded(quantized_sample(rng, shape, dtype))


@pytest.mark.parametrize("axis", [None, 0], ids=["one scale", "per channel"])
def test_reductions_to_any_float(rng, sweep, axis):
    names = ["sum", "mean", "prod", "sum_squares", "var"]
    for name, result, folded in sweep(product(names, FLOATS, [0, 1, None])):
        t = quantized_sample(rng, (3, 5), pick(rng, CODES), axis)
        Typed(name, folded, dtype=result).check(t)


def test_every_activation_of_every_byte(rng, sweep):
    for name, dtype in sweep(product(DEFAULTS, ["uint8", "int8"]), 2):
        t = lw.quantized(np.arange(256).astype(dtype), 0.07, 101)
        Typed("activate", activation=name).check(t)


def test_bounds_and_borders_are_real_values_and_are_quantized(rng, sweep):
    calls = [
        Typed("pad", ((0, 0), (0, 0), (1, 1), (2, 0)), value=v) for v in (0, -0.7, 1e9, np.nan)
    ]
    bounds = [(-0.33, 1.27), (0, np.inf), (-np.inf, 0), (100, 200), (-1e30, 1e30)]
    calls += [Typed("activate", activation=("clip", {"min": a, "max": b})) for a, b in bounds]
    for call, dtype, scaling in sweep(product(calls, CODES, SCALINGS[:5]), 2):
        call.check(quantized_sample(rng, (2, 3, 2, 19), dtype, *scaling))


def test_swapped_codes(rng, sweep):
    for call in sweep(every_typed_operator(rng, SHAPE)):
        t = any_scaling(rng, SHAPE, pick(rng, ["uint16", "int16"]))
        call.check(with_storage(t, lambda codes: codes.astype(codes.dtype.newbyteorder())))


def test_out_may_be_the_input(rng, sweep):
    calls = [Typed("activate", activation="relu6"), *(Typed(name, 3, 1, 1) for name in POOLS[:2])]
    for call, scaling in sweep(product(calls, SCALINGS[:5])):
        t = quantized_sample(rng, SHAPE, pick(rng, CODES), *scaling)
        copy = rearranged(rng, t)
        call.verify(t, call(copy, out=copy))


@pytest.mark.usefixtures("four_threads")
def test_work_that_is_split_among_threads(rng, sweep):
    shape = (2, 5, 67, 131)
    for call in sweep([*every_typed_operator(rng, shape), Typed("mean"), Typed("sum")]):
        call.check(any_scaling(rng, shape, pick(rng, CODES)))


def float_valued_calls(rng):
    norm = batch_norm_call(rng, SHAPE[1], activation="relu")
    return [
        *(Typed(name, axis) for name in ("sum", "sum_squares", "var", "std") for axis in (1, 3)),
        Typed("prod", 0),
        Typed("mean", (2, 3), dtype="float32"),
        Typed("l2_normalize"),
        Typed("l2_normalize", 1),
        Typed("l2_pool", 3, 2, 1),
        Typed("batch_norm", *norm.args, **norm.options),
        Typed("activate", activation="sigmoid"),
        Typed("activate", activation="hard_swish"),
        Typed("dequantize"),
    ]


def test_quantizing_a_result_takes_the_same_pass_and_is_within_one_code(rng, sweep):
    for call, source, dtype in sweep(product(float_valued_calls(rng), CODES, CODES), 4):
        t = quantized_sample(rng, SHAPE, source)
        (expected,) = call.expected(t)
        # Some of the values saturate.
        scale = max(float(abs(expected.values).max()), 1) / min(limits(dtype)[1], 5000) / 1.1
        plan = lw.configure(lambda t: lw.quantize(call(t), scale, 3, dtype), t)  # noqa: B023
        assert plan.explain().count(" -> ") == 1, plan.explain()
        assert f"{call.name} + quantize:" in plan.explain()
        errors = plan.run(t).codes.astype(int) - codes_for(expected.values, scale, 3, dtype)
        assert abs(errors).max() <= 1, f"{call} from {source} to {dtype}"


def test_quantizing_a_float_result(rng, sweep):
    calls = [
        *float_valued_calls(rng)[:-1],
        Typed("max_pool", 2),
        Typed("avg_pool", 2),
        Typed("max", 1),
    ]
    for call in sweep(calls, 2):
        x = normal(rng, SHAPE)
        x[0, 0, 0, 0] = np.nan
        plan = lw.configure(lambda x: lw.quantize(call(x), 0.02, 9, "int8"), x)  # noqa: B023
        expected = codes_for(call.expected(x)[0].values, 0.02, 9, "int8")
        errors = plan.run(x).codes.astype(int) - expected
        assert abs(errors).max() <= 1, call
        assert np.count_nonzero(errors) <= 1 + errors.size // 100, f"{call} does not round"


def test_requantizing_channels_is_as_exact_as_requantizing_one_scale():
    t = lw.quantized(np.uint8([[13, 21, 57]]), [0.1], axis=0)
    assert lw.quantize(t, 0.2).codes.tolist() == [[7, 11, 29]]
    plan = lw.configure(lambda t: lw.quantize(lw.dequantize(t), 0.2), t)
    assert plan.run(t).codes.tolist() == [[7, 11, 29]]


@pytest.mark.parametrize("scale", [0.1, 1e-12, [0.1, 3.0]])
def test_a_large_mean_costs_the_variance_of_codes_nothing(scale):
    t = lw.quantized(np.uint16([[60000] * 2, [60001] * 2]), scale, axis=1)
    spread = np.full(2, np.float64(t.scale) / 2)
    np.testing.assert_allclose(lw.std(t, 0), spread, rtol=1e-6)
    np.testing.assert_allclose(lw.var(t, 0), spread**2, rtol=1e-6)


@pytest.mark.parametrize("scale", [1e6, 1e-42])
def test_a_fused_batch_norm_keeps_its_mean_at_any_scale(scale):
    t = lw.quantized(np.full((2, 1), 128, np.uint8), scale, 128)
    plan = lw.configure(lambda t: lw.quantize(lw.batch_norm(t, [1.0], [1.0]), 1 / 32, 128), t)
    assert plan.run(t).codes.tolist() == [[96], [96]]
