"""The CPU's special ways with narrow types, each at the sizes where it starts and ends."""

from itertools import product

import numpy as np
import pytest
from arrays import guarded, pick
from calls import batch_norm_call
from exact import codes_for
from typed import Typed, quantized_sample

import lanewise as lw

pytestmark = [pytest.mark.usefixtures("target", "four_threads"), pytest.mark.cpu_only]


@pytest.mark.parametrize("kind", ["uint8", "int8", "uint16", "float16", "float32", "float64"])
@pytest.mark.parametrize("channels", [2, 3, 4, 5, 7, 16])
def test_pixels_picked_at_a_step(rng, kind, channels):
    windows = (9, 2, 2), (46, 3, 2), (131, 2, 2), (200, 3, 3), (263, 4, 5)
    for (width, size, stride), is_padded in product(windows, [False, True]):
        window = {"size": size, "stride": stride, "padding": size // 2 * is_padded, "layout": "HWC"}
        for call in Typed("max_pool", **window), Typed("avg_pool", **window, exclude_padding=True):
            call.check_guarded(call.sample(rng, (9, width, channels), kind))


@pytest.mark.parametrize("kind", ["uint8", "int16", "float32", "int64"])
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_borders_that_are_shuffled(rng, kind, mode):
    for width, channels in product([1, 2, 7, 15, 33, 70, 300], [1, 3, 9]):
        shape = (pick(rng, [1, 11]), pick(rng, [1, 5, 19]), width, channels)
        widths = rng.integers(0, [[1], [4], [pick(rng, [3, 40])], [pick(rng, [1, 1, 2])]], (4, 2))
        call = Typed("pad", widths.tolist(), mode)
        call.check_guarded(call.sample(rng, shape, kind))


def test_bfloat16_rounds_alike_beside_subnormals_and_nan(rng):
    x = rng.integers(0x3F00_0000, 0x4100_0000, 4096, np.uint32) & 0xFFFF_8000  # Half are ties.
    x[[100, 900, 1700, 2500]] = 0x0000_8001, 0x807F_8000, 0x7F80_0001, 0x7F7F_8000
    with np.errstate(invalid="ignore"):
        expected = x.view(np.float32).astype("bfloat16").astype(np.float32)
    rounded = lw.astype(x.view(np.float32), "bfloat16")
    np.testing.assert_array_equal(rounded.astype(np.float32), expected)


@pytest.mark.parametrize("kind", ["uint8", "int8"])
def test_a_table_gives_every_byte_its_own_answer(kind):
    codes = np.tile(np.arange(256, dtype=np.uint8), 3)[:-5].view(kind)
    t = lw.quantized(codes, 0.04, 100)
    plan = lw.configure(lambda t: lw.quantize(lw.activate(t, "gelu"), 0.02, -9, "int8"), t)
    expected = codes_for(lw.activate(t, "gelu"), 0.02, -9, "int8")
    assert np.array_equal(plan.run(t).codes, expected)


@pytest.mark.parametrize("shape", [(8, 64), (19, 65), (700, 48), (23, 1100)])
def test_rows_that_share_their_coefficients(rng, shape):
    call = batch_norm_call(rng, shape[1], activation="relu6")
    t = quantized_sample(rng, shape, "uint8")
    plan = lw.configure(lambda t: lw.quantize(call(t), 0.03, 7), t)
    codes = plan.run(t).codes
    assert abs(codes.astype(int) - codes_for(call(t), 0.03, 7)).max() <= 1

    halves = rng.standard_normal(shape).astype("bfloat16")
    expected = call(halves.astype("float32")).astype("bfloat16")
    assert np.array_equal(call(halves), expected)
    assert np.array_equal(call(halves, out=halves), expected)


@pytest.mark.parametrize("length", [1, 7, 8, 16, 17, 80, 271, 272, 600, 40_000])
def test_a_search_finds_the_first_bool_wherever_it_is(rng, length):
    places = sorted({*range(min(length, 90)), *rng.integers(length, size=20), length - 1})
    first = np.arange(length) == np.append(places, length)[:, None]  # The last row has none.
    later = (np.cumsum(first, 1) > 0) & (rng.random(first.shape) < 0.01)
    x = ((first | later) * rng.integers(1, 256, first.shape)).astype(np.uint8).view(bool)
    assert lw.argmax(guarded(x, "end"), 1).tolist() == [*places, 0]
    assert lw.argmin(guarded(~x, "end"), 1).tolist() == [*places, 0]
    assert lw.argmax(x[-2]) == length - 1


def test_quantizing_without_a_division_gives_the_codes_of_one(rng):
    ties = rng.integers(-32768, 32767, 400) + 0.5
    all_ones = np.nextafter(np.float32(2), np.float32(0))  # The hardest divisor to invert.
    for scale in [all_ones, 1e-30, 1e30, *np.exp2(rng.uniform(-66, 66, 60))]:
        near = (ties * np.float32(scale)).astype(np.float32).view(np.int32)
        x = (near[:, None] + np.arange(-2, 3, dtype=np.int32)).view(np.float32)
        assert np.array_equal(
            lw.quantize(x, scale, 0, "int16").codes, codes_for(x, scale, 0, "int16")
        )
