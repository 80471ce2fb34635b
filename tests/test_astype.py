"""`astype` converts as NumPy does, and saturates where NumPy is undefined."""

from itertools import product

import numpy as np
import pytest
from arrays import floats, pick
from calls import bits
from exact import is_whole, limits
from typed import BFLOAT16, FLOATS, INTEGERS, LENGTHS, WHOLE, Typed, rearranged

import lanewise as lw

pytestmark = pytest.mark.usefixtures("target")

POWERS = [sign * 2**n for sign in (1, -1) for n in (0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)]


def awkward_values(dtype):
    """Those at and beside the limits of every type."""
    if is_whole(dtype):
        low, high = limits(dtype)
        near = [power + step for power in POWERS for step in (-1, 0, 1, 3)]
        return np.array([value for value in near if low <= value <= high], dtype)
    near = [power + step for power in POWERS for step in (-1, -0.5, 0, 0.5, 1)]
    near += [power * (1 - 2.0**-digits) for power in POWERS for digits in (8, 11, 24, 53)]
    near += [-0.0, 65_519, 65_520, 1e300, np.inf, -np.inf, np.nan]
    with np.errstate(over="ignore"):
        return np.array(near, np.float64).astype(dtype)


def test_every_pair_of_types(rng, sweep):
    for source, result in sweep(product(WHOLE + FLOATS, repeat=2), 6):
        call = Typed("astype", result)
        call.check(awkward_values(source))
        x = call.sample(rng, (3, pick(rng, LENGTHS)), source)
        call.check_guarded(x)
        call.check(rearranged(rng, x))


def test_floats_are_truncated_and_saturate_and_nan_gives_zero(sweep):
    for source, result in sweep(product(FLOATS, INTEGERS), 2):
        low, high = limits(result)
        x = floats([1.75, -1.75, np.inf, -np.inf, np.nan], source)
        assert lw.astype(x, result).tolist() == [1, max(low, -1), high, low, 0], (source, result)


def test_only_zero_is_false(sweep):
    for x in sweep(
        [
            floats([0, -0.0, 0.25, np.nan]),
            np.array([0, 0, 256, 2**32]),
            np.array([0, -0.0, 1e-300, -2]),
        ]
    ):
        assert bits(lw.astype(x, bool)) == bits(np.array([False, False, True, True]))


def test_float64_is_rounded_once_on_its_way_to_float16():
    """By way of float32, a value just past a tie would become the tie."""
    halves = np.arange(0x7BFF, dtype=np.uint16).view(np.float16)
    above = np.nextafter(halves, np.float16(np.inf))
    ties = (halves.astype(np.float64) + above) / 2
    assert bits(lw.astype(np.nextafter(ties, np.inf), "float16")) == bits(above)
    assert bits(lw.astype(-np.nextafter(ties, 0), "float16")) == bits(-halves)
    Typed("astype", "float16").check(ties)


def test_wide_integers_are_rounded_once_on_their_way_to_float32(sweep):
    for dtype, power in sweep([("int64", 62), ("uint64", 63)]):
        tie = 2**power + 2 ** (power - 24)
        y = lw.astype(np.array([tie - 1, tie, tie + 1] * 9, dtype), "float32")
        assert y.tolist() == [2**power, 2**power, 2**power + 2 ** (power - 23)] * 9


def test_bfloat16_ties_round_to_even():
    upper = np.arange(0x80, 0x7F80, dtype=np.uint32)  # Every positive normal number.
    for lower, carry in (0x7FFF, 0), (0x8000, upper & 1), (0x8001, 1):
        for sign in (0, 0x8000):
            y = lw.astype(((sign | upper) << 16 | lower).view(np.float32), "bfloat16")
            assert (y.view(np.uint16) == sign | upper + carry).all()


def test_nan_stays_nan_whichever_bits_it_has(sweep):
    x = np.uint32([0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFF, 0x7FFF8000] * 9).view(np.float32)
    for dtype in sweep(["bfloat16", "float16", "float64"], 2):
        with np.errstate(invalid="ignore"):
            assert np.isnan(lw.astype(x, dtype)).all(), dtype


def test_every_bfloat16_widens_exactly():
    patterns = np.arange(2**16, dtype=np.uint32)
    y = lw.astype(patterns.astype(np.uint16).view(BFLOAT16), "float32")
    assert bits(y) == bits((patterns << 16).view(np.float32))


def test_the_same_type_gives_a_copy():
    x = np.array([2**63 - 1, -5])
    y = lw.astype(x, x.dtype)
    assert bits(y) == bits(x)
    assert not np.shares_memory(x, y)


def test_it_is_a_method_of_tensors_and_placeholders():
    x = floats([-1.9, 300, np.nan])
    assert lw.to_device(x, "cpu").astype("int8").numpy().tolist() == [-1, 127, 0]
    assert lw.configure(lambda x: x.astype(np.int8).astype("float32"), x).run(x).tolist() == [
        -1,
        127,
        0,
    ]
