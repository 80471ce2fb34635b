"""What the kernels do for GLSL, which has no 64-bit numbers, long loops or exact arithmetic."""

import itertools

import numpy as np
import pytest
from arrays import small_integers
from calls import Call
from kernel_tour import check_on
from numpy.testing import assert_array_equal
from typed import Typed, integers, quantized_sample

import lanewise as lw
from lanewise.backends.device import find_gpu


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_a_window_with_more_taps_than_a_loop_may_have(rng, gles, layout):
    x = small_integers(rng, (4, 310, 305))
    x[1], x[2, 300, 299], x[3, 250:, 7] = -np.inf, 99, np.nan
    x = x if layout == "CHW" else x.transpose(1, 2, 0).copy()
    check_on(gles, Call("max_pool", 300, 5, 2, layout=layout, return_indices=True), x)


def test_a_dilated_window_with_more_taps_than_a_loop_may_have(gles):
    x = np.arange(150_000, dtype=np.float32)
    result = lw.fuse(lambda x: lw.max_pool(x, 70_000, 5000, dilation=2) + 1)(lw.to_device(x, gles))
    assert result.numpy().tolist() == [139_999, 144_999, 149_999]


def test_large_unrolled_windows(rng, gles):
    call = Call("max_pool", (32, 16, 16), 2, layout="DHW", return_indices=True)
    check_on(gles, call, np.arange(34 * 20 * 20, dtype=np.float32).reshape(34, 20, 20))
    check_on(gles, Call("avg_pool", (16, 8), (7, 32)), small_integers(rng, (99, 128)))


def test_groups_may_take_their_places_in_any_order(rng, gles, monkeypatch):
    gpu = find_gpu("tests", gles)
    monkeypatch.setattr(gpu, "vendor", gpu.vendor._replace(streams=7, has_device_fence=True))
    x = small_integers(rng, (3, 20_011))
    plan = lw.configure(lambda x: (x + 1, lw.sum(x, 1)), x, device=gles)
    for result, expected in zip(plan.run(x), (x + 1, x.sum(1)), strict=True):
        assert_array_equal(result, expected)


def test_totals_that_pass_32_bits(rng, gles):
    for name, dtype in [
        ("sum", "int32"),
        ("sum", "uint32"),
        ("sum_squares", "uint8"),
        ("sum_squares", "int16"),
        ("prod", "int8"),
    ]:
        call = Typed(name, 0)
        check_on(gles, call, call.sample(rng, (120_001, 2), dtype))
    x = np.full(9_000_001, 255, np.uint8)
    check_on(gles, Typed("mean", dtype="float32"), x)
    check_on(gles, Typed("l2_pool", 3, 1), integers(rng, (30, 31), "int16"))


def test_a_rounded_mean_of_a_total_past_32_bits_keeps_its_ties(rng, gles):
    codes = np.int16([[32766, -32767, 32000, 7], [32767, -32766, 32001, 8]]).repeat(50_000, 0)
    codes[0, 2:] += np.int16([1, -1])
    means = lw.mean(lw.to_device(lw.quantized(codes, 0.5), gles), 0)
    assert lw.to_device(means, "cpu").codes.tolist() == [32766, -32766, 32001, 7]
    check_on(gles, Typed("avg_pool", "global"), quantized_sample(rng, (300, 300), "int16"))
    high = lw.quantized(rng.integers(30_000, 32_768, (230, 250), np.int16), 0.5, -32_000)
    check_on(gles, Typed("avg_pool", 200, 20, 5, exclude_padding=True), high)


def test_what_would_count_past_31_bits_is_refused(gles):
    far = 1 << 29
    for call, shape in [
        (Call("max_pool", (1, 3), 1, [(0, 0), (far, far)], dilation=(1, far)), (8, 8)),
        (Call("pad", 1, "reflect"), (900_000_000,)),
    ]:
        status = lw.validate(call, lw.TensorInfo(shape, "uint8"), device=gles)
        assert "no 64-bit integers" in status.message


@pytest.mark.large
def test_a_border_around_a_very_long_axis(gles):
    x = np.zeros(360_000_001, np.uint8)
    x[[0, 1, 200_000_000, -2, -1]] = 1, 2, 3, 4, 5
    y = lw.pad(lw.to_device(x, gles), (1, 2), "wrap").numpy()
    assert (y[:3].tolist(), y[-4:].tolist()) == ([5, 1, 2], [4, 5, 1, 2])
    assert (y[200_000_001], np.count_nonzero(y)) == (3, 8)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_64_bit_integers_as_two_words(rng, gpu_id, dtype):
    edges = [0, 1, 2**31, 2**32 - 1, 2**32, 2**40 + 2**16, 2**40 + 2**16 + 1, 2**63 - 1, 2**63]
    values = np.concatenate([np.uint64(edges), -np.uint64(edges)]).view(dtype)
    a, b = np.array(list(itertools.product([*values, *integers(rng, 20, dtype)], repeat=2))).T

    def function(a, b, library=lw):
        ends = library.minimum(a, b) - library.maximum(a, b)
        return a * b + ends, library.where(a <= b, a == b, a != 1), a.astype("float32")

    results = lw.configure(function, a, b, device=gpu_id).run(a, b)
    for result, expected in zip(results, function(a, b, np), strict=True):
        assert_array_equal(result, expected, strict=True)
    reals = np.float32([*results[2], -0.9, 3.7, -3e9, 1e30, -np.inf, np.nan])
    check_on(gpu_id, Typed("astype", dtype), reals)


def test_the_largest_divisors(gpu_id):
    x = np.float32([3e38, -1.5e38, 1e38, 1e30])
    result = lw.to_device(x, gpu_id) / np.float32(3e38)
    np.testing.assert_array_max_ulp(result.numpy(), x / np.float32(3e38), 2)
