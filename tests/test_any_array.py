"""Every operator takes any array, and leaves it as it was."""

import itertools

import numpy as np
import pytest
from arrays import ARRANGEMENTS, at_offset, floats, in_order, normal, with_special_values
from calls import REDUCTIONS, Call, as_tuple, bits, every_operator

import lanewise as lw

pytestmark = pytest.mark.usefixtures("target")

SHAPE = (2, 3, 7, 19)


@pytest.mark.parametrize("how", ARRANGEMENTS)
def test_any_strides_are_read_and_never_written(rng, how, dtype):
    for call in every_operator(rng, SHAPE):
        x = ARRANGEMENTS[how](call.sample(rng, SHAPE, dtype))
        before = bits(x)
        call.check(x)
        assert bits(x) == before, call


@pytest.mark.large
@pytest.mark.usefixtures("four_threads")
@pytest.mark.parametrize("how", ARRANGEMENTS)
def test_any_strides_across_tiles_and_threads(rng, how):
    shape = (2, 5, 67, 131)
    for call in every_operator(rng, shape):
        call.check(ARRANGEMENTS[how](call.sample(rng, shape)))


def test_broadcast_inputs(rng):
    for call in every_operator(rng, SHAPE):
        for stored in [(1, 1, 1, 1), (1, 3, 1, 19), (2, 1, 7, 1)]:
            call.check(np.broadcast_to(call.sample(rng, stored), SHAPE))


def test_inputs_whose_rows_overlap(rng):
    for call in every_operator(rng, SHAPE):
        call.check(np.lib.stride_tricks.sliding_window_view(call.sample(rng, (2, 3, 25)), 19, 2))


def test_read_only_memory_maps(rng, tmp_path):
    np.save(tmp_path / "x.npy", normal(rng, SHAPE))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    for call in every_operator(rng, SHAPE):
        call.check(x)


def test_results_keep_the_order_of_a_dense_input(rng):
    orders = [(0, 1, 2, 3), (3, 2, 1, 0), (0, 2, 3, 1), (2, 0, 3, 1)]
    for call, order in itertools.product(every_operator(rng, SHAPE), orders):
        for result in as_tuple(call.check(in_order(call.sample(rng, SHAPE), order))):
            assert result.transpose(order).flags.c_contiguous, (call, order)


def test_results_are_new_writeable_arrays(rng):
    x = normal(rng, SHAPE)
    # These could be answered with the input itself.
    trivial = [Call("activate", "identity"), Call("sum", ()), Call("pad", 0), Call("max_pool", 1)]
    for call in every_operator(rng, SHAPE) + trivial:
        for first, second in zip(as_tuple(call(x)), as_tuple(call(x)), strict=True):
            assert first.flags.writeable, call
            assert not np.shares_memory(first, x), call
            assert not np.shares_memory(first, second), call


def test_the_bits_do_not_depend_on_the_address(rng, dtype):
    shape = (2, 3, 5, 131)
    for call in every_operator(rng, shape) + [Call(name) for name in REDUCTIONS]:
        x = call.sample(rng, shape, dtype)
        expected = bits(call(at_offset(x, 0)))
        for offset in (1, x.itemsize, 16, 36):
            assert bits(call(at_offset(x, offset))) == expected, (call, offset)


@pytest.mark.filterwarnings("error")
def test_no_value_raises_a_warning(rng):
    x = with_special_values(rng, 1000 * normal(rng, SHAPE, "float16"))
    with np.errstate(all="warn"):
        for call in every_operator(rng, SHAPE):
            call.check(x)
        assert np.isnan(lw.mean(floats([])))
        assert np.isnan(lw.var(floats([1]), ddof=1))
        assert np.isinf(lw.batch_norm(floats([[1]]), [0.0], [0.0], epsilon=0))
        assert np.isnan(lw.batch_norm(floats([[1]]), [0.0], [-1.0]))


@pytest.mark.usefixtures("four_threads")
def test_subnormals_are_flushed_neither_in_a_call_nor_after_it(target):
    # Compared as integers: with flushing on, any subnormal float would equal zero.
    tiny = np.full((40_000, 2), 70_000, np.uint32).view(np.float32)
    totals = lw.sum(tiny, 1).view(np.uint32)
    # An OpenGL ES driver may flush them in its own arithmetic.
    assert (totals == 140_000).all() or (target == "gles" and not totals.any())
    assert ((tiny + tiny).view(np.uint32) == 140_000).all()
