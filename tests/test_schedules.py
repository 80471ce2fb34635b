"""Each way that the scheduler can choose is reached, and is right."""

import itertools

import numpy as np
import pytest
from arrays import ARRANGEMENTS, is_poison, normal, poisoned
from calls import Call, assert_within, batch_norm_call, bits
from typed import Typed

import lanewise as lw
from lanewise.backends.cpu.loops import STREAMING_BYTES

pytestmark = [pytest.mark.usefixtures("target", "four_threads"), pytest.mark.cpu_only]


def check_by(kernel, call, x):
    assert kernel in lw.configure(call, x).explain(), f"{call} on {x.shape}"
    call.check_guarded(x)


def with_ties_and_holes(rng, shape, dtype):
    x = rng.integers(3, size=shape).astype(dtype)
    x[rng.random(shape) < 0.3] = -np.inf
    x[..., :3, :3] = -np.inf
    x[rng.random(shape) < 0.01] = np.nan
    return x


@pytest.mark.parametrize(("size", "stride"), [(2, 1), (2, 2), (3, 1), (3, 2), (5, 1), (7, 1)])
def test_strips_at_every_edge(rng, target, dtype, size, stride):
    way = "window" if (target, dtype) == ("portable", np.float16) else "in registers"
    for width in (8, 9, 15, 16, 17, 18, 31, 33, 34, 35, 50, 67):
        padding = rng.integers(size, size=(2, 2)).tolist()
        ceil_mode, exclude_padding = (rng.random(2) < 0.5).tolist()
        window = {"size": size, "stride": stride, "padding": padding, "ceil_mode": ceil_mode}
        x = normal(rng, (1, 2, 9, width), dtype)
        check_by(way, Call("max_pool", **window), x)
        check_by(way, Call("avg_pool", **window, exclude_padding=exclude_padding), x)
        if (size, stride) in ((2, 2), (3, 1), (3, 2)):
            check_by(way, Call("l2_pool", **window), x)
            indexed = Call("max_pool", **window, return_indices=True)
            check_by(way, indexed, with_ties_and_holes(rng, x.shape, dtype))


@pytest.mark.parametrize("how", ["C order", "cropped", "first axis reversed"])
def test_strips_narrower_than_a_vector_write_only_their_own_cells(rng, dtype, how):
    for width, (size, stride) in itertools.product((4, 5, 7, 11, 13), ((3, 1), (3, 2), (2, 2))):
        call, x = Call("max_pool", size, stride, 1), normal(rng, (2, 3, 6, width), dtype)
        call.check_guarded(x)
        out = ARRANGEMENTS[how](poisoned(call(x).shape, dtype))
        call.verify(x, call(x, out=out))
        out[...] = poisoned(out.shape, dtype)
        assert out.base is None or is_poison(out.base), (call, width)


def test_strips_in_bands_and_column_tiles(rng):
    for shape in ((150, 131), (70, 512), (4, 17_000)):
        x = normal(rng, shape)
        check_by("in registers", Call("avg_pool", 3, 1, 1, exclude_padding=True), x)
        check_by("in registers", Call("max_pool", 3, 2, 1, return_indices=True), x)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "float16"])
def test_strips_of_narrow_types_that_are_many_vectors_wide(rng, dtype):
    x = rng.integers(0, 128, (9, 301)).astype(dtype)
    for size, stride in ((2, 2), (3, 1), (3, 2), (5, 1)):
        Typed("max_pool", size, stride, 1).check(x)
        if dtype != "float16":
            Typed("avg_pool", size, stride, 1).check(lw.quantized(x, 0.1, 3))


@pytest.mark.parametrize("name", ["max_pool", "avg_pool", "l2_pool"])
def test_large_windows_that_share_their_taps(rng, name, dtype):
    for layout, size in ("NCHW", 6), ("NCHW", 9), ("NHWC", 8):
        x = normal(rng, (1, 22, 23, 37), dtype)
        check_by("two passes", Call(name, size, 1, size // 2, layout=layout), x)


def test_long_rows_take_one_pass_and_cut_their_end_windows(rng):
    x = normal(rng, (2, 2, 1100))
    for size, stride, padding in ((3, 1, 1), (4, 2, 3), (5, 3, 2), (5, 4, 4)):
        window = {"size": size, "stride": stride, "padding": padding, "layout": "NCW"}
        check_by("one pass, vectors along rows", Call("max_pool", **window, ceil_mode=True), x)
        check_by(
            "one pass, vectors along rows", Call("avg_pool", **window, exclude_padding=True), x
        )


def test_a_step_over_dilated_or_sparse_taps_reads_only_scratch(rng, dtype):
    for size, stride, dilation in ((3, 2, 2), (2, 3, 1), (1, 2, 1), (2, 4, 3)):
        call = Call("max_pool", size, stride, dilation=dilation, return_indices=True)
        check_by("two passes, vectors along rows", call, with_ties_and_holes(rng, (9, 71), dtype))


@pytest.mark.parametrize("name", ["argmin", "argmax"])
def test_a_searched_row_gives_its_first_extreme_or_nan(rng, dtype, name):
    extreme = 1 if name == "argmax" else -1
    for length in (160, 161, 333, 640, 641, 1000, 2047):
        for mark in (extreme, np.nan):
            x = np.zeros((12, length), dtype)
            first = np.array([0, length - 1, length - 2, *rng.integers(length, size=9)])
            x[np.arange(12), first] = x[np.arange(12), rng.integers(first, length)] = mark
            assert getattr(lw, name)(x, 1).tolist() == first.tolist(), (length, mark)


@pytest.mark.parametrize("activation", [None, "hard_swish", "leaky_relu", "silu", "gelu"])
def test_repeated_coefficients_stay_in_step_with_their_channels(rng, dtype, activation):
    for rows, channels in ((3001, 3), (301, 63), (77, 64), (23, 383), (9, 1024), (5, 1025)):
        call = batch_norm_call(rng, channels, activation=activation)
        call.check(normal(rng, (rows, channels), dtype))


@pytest.mark.large
@pytest.mark.parametrize("width", [397, 400])
def test_streamed_results_match_cached_ones_at_any_alignment(rng, dtype, width):
    rows = STREAMING_BYTES // (width * dtype.itemsize) + 1
    x = normal(rng, (rows, width), dtype)
    x[-1] = 0
    memory = np.empty(x.nbytes + 64, np.uint8)
    for call in (
        Call("l2_normalize", epsilon=0),
        batch_norm_call(rng, width),
        Call("activate", activation="relu"),
    ):
        cached = np.concatenate([call(part) for part in np.array_split(x, 2)])
        for offset in (0, 1, 4, 24):
            out = memory[offset : offset + x.nbytes].view(dtype).reshape(x.shape)
            out[...] = x
            assert bits(call(out, out=out)) == bits(cached), (call, offset)


def test_averages_of_equal_values_are_exact(dtype):
    for size in range(1, 12):
        x = np.full((2, 3, 12, 41), 41, dtype)
        assert_within(lw.avg_pool(x, size, 1, "same", exclude_padding=True), x, case=size)


def test_two_passes_over_split_channels(rng, dtype):
    x = normal(rng, (9, 20, 1000), dtype)
    check_by("two passes", Call("avg_pool", 7, 1, 3, layout="HWC"), x)
    check_by("two passes", Call("max_pool", 7, 1, 3, layout="HWC", return_indices=True), x)


def test_vast_windows_take_one_pass(rng):
    x = with_ties_and_holes(rng, (2, 30_000), "float32")
    for stride in (1, 2):
        window = {"stride": stride, "padding": "same", "dilation": 9000, "layout": "CW"}
        check_by("one pass", Call("max_pool", 3, **window, return_indices=True), x)
    check_by("one pass", Call("avg_pool", 700, layout="WC", stride=1), normal(rng, (703, 16)))


@pytest.mark.large
def test_every_chain_that_streams(rng):
    rows = STREAMING_BYTES // 1200 + 1
    x = normal(rng, (rows, 300))
    Call("l2_normalize", 0).check(x)
    Call("l2_normalize", 0).check(x.reshape(-1, 3))
    Call("l2_normalize", 0).check(x.reshape(20, -1))
    Call("l2_normalize", sum_squares=lw.sum_squares(x, 1, keepdims=True)).check(x)
    batch_norm_call(rng, 300, activation="elu").check(x)
