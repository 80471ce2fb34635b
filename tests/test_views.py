"""Slicing, reshaping and transposing, against NumPy."""

import itertools

import numpy as np
import pytest
from arrays import ARRANGEMENTS, guarded, normal, pick, poisoned
from graphs import random_view
from numpy.testing import assert_array_equal
from typed import integers, quantized_sample

import lanewise as lw

SIZES = ("uint8", "int16", "int32", "int64")


@pytest.fixture
def device(target):
    return "opencl" if target == "opencl" else "cpu"


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", SIZES)
def test_transposes_stay_inside_their_arrays(rng, sweep, dtype):
    extents = (1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 33, 100)
    for shape, side in sweep(
        itertools.product(itertools.product(extents, extents), ("start", "end"))
    ):
        x = guarded(integers(rng, shape, dtype), side)
        for view in (x, x[:, ::-1], x[::-1], x[:, :3], x[:, -1:]):
            out = guarded(poisoned(view.shape[::-1], dtype), side)
            assert_array_equal(lw.transpose(view, out=out), view.T)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", SIZES)
def test_many_small_planes_are_transposed_at_once(rng, sweep, dtype):
    planes = ((2, 96), (96, 2), (3, 5), (6, 40), (40, 6), (9, 9))
    for plane, axes in sweep(itertools.product(planes, ((0, 2, 1), (2, 1, 0), (2, 0, 1)))):
        x = guarded(integers(rng, (21, *plane), dtype), "end")
        for view in (x, x[::2], x[::-1, :, ::-1]):
            out = guarded(poisoned(view.transpose(axes).shape, dtype), "end")
            assert_array_equal(lw.transpose(view, axes, out=out), view.transpose(axes))


@pytest.mark.usefixtures("target")
def test_a_transposed_result_is_in_c_order(rng):
    x = normal(rng, (2, 30, 40, 3))
    for function in (
        lambda x: x.transpose(0, 3, 1, 2),
        lambda x: (x + 1).transpose(0, 3, 1, 2),
        lambda x: x.transpose(0, 3, 1, 2) + 1,
        lambda x: (x + x * 2).T[None] * 2,
    ):
        y = lw.configure(function, x).run(x)
        assert y.flags.c_contiguous
        assert_array_equal(y, function(x))


def test_random_views_in_plans_and_of_tensors(rng, sweep, device):
    for _ in sweep(range(200), 10):
        shape = [pick(rng, [1, 2, 3, 4, 6, 20]) for _ in range(rng.integers(1, 5))]
        x = pick(rng, ARRANGEMENTS.values())(integers(rng, shape, pick(rng, SIZES)))
        views, expected = [], x
        for _ in range(3):
            views.append(random_view(rng, expected.shape))
            expected = views[-1](expected)

        def function(x, views=views):
            for view in views:
                x = view(x)
            return x

        assert_array_equal(lw.configure(function, x).run(x), expected, strict=True)
        assert_array_equal(function(lw.to_device(x, device)).numpy(), expected, strict=True)


def test_a_view_in_a_plan_moves_nothing(rng):
    x = normal(rng, (6, 8))
    plan = lw.configure(lambda x: lw.sum(x.reshape(3, 2, 8).transpose(2, 0, 1)[::2], 1), x)
    assert "Moves 128 bytes, with 0 of workspace" in plan.explain()


@pytest.mark.usefixtures("target")
def test_out_may_be_an_input_that_is_read_through_a_view(rng):
    for n, function in itertools.product(
        (9, 300), (lambda x: x + x.T, lambda x: x[::-1] * 2, lambda x: x * 2 + x[:1])
    ):
        x = normal(rng, (n, n))
        expected = function(x)
        assert_array_equal(lw.configure(function, x).run(x, out=x), expected)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", [">i2", ">f4"])
def test_a_reshape_that_copies_the_other_byte_order(dtype):
    def function(x):
        return x.T.reshape(-1) + 1

    for n in (4, 9000):
        x = (np.arange(6 * n) % 999).reshape(2, 3, n).astype(dtype)
        assert_array_equal(lw.fuse(function)(x), function(x))


def test_a_write_through_a_slice_arrives_or_is_refused(device):
    t = lw.to_device(np.zeros(4, np.float32), device)
    if device == "cpu":
        lw.add(t[1:3], 1, out=t[1:3])
        assert t.numpy().tolist() == [0, 1, 1, 0]
    else:
        lw.add(t[1:3], 1, out=lw.add(t[1:3], 0))  # The same signature, but for the slice.
        with pytest.raises(ValueError, match="out is a slice of a tensor"):
            lw.add(t[1:3], 1, out=t[1:3].reshape(2))


def test_an_array_still_accumulates_a_tensor_in_place(device):
    total = alias = np.zeros(3, np.float32)
    alias += lw.to_device(np.ones(3, np.float32), device)
    assert total.tolist() == [1, 1, 1]


def test_a_reshaped_tensor_shares_its_memory(device):
    t = lw.to_device(np.ones((2, 3), np.float32), device)
    lw.add(t.T, 1, out=t.reshape(3, 2))
    assert t.numpy().tolist() == [[2] * 3] * 2
    assert [row.shape for row in t] == [(3,), (3,)]


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("axis", [None, 1])
def test_scales_follow_their_channels(rng, axis):
    t = quantized_sample(rng, (4, 6, 10), "int8", axis)
    for view in (
        lambda x: x[1:, ::-2],
        lambda x: x[:, 2],
        lambda x: x.T,
        lambda x: x.reshape(2, 2, 6, 10),
    ):
        expected = view(lw.dequantize(t))
        assert_array_equal(lw.dequantize(view(t)), expected)
        assert_array_equal(lw.dequantize(lw.configure(view, t).run(t)), expected)


@pytest.mark.parametrize(
    ("error", "message", "function"),
    [
        (IndexError, "index 2 is outside axis 0", lambda x: x[2]),
        (IndexError, "x has 2 axes, and the index is for 3", lambda x: x[0, 0, 0]),
        (IndexError, "only one ellipsis", lambda x: x[..., ...]),
        (TypeError, "made of integers, slices", lambda x: x[[1, 0]]),
        (TypeError, "made of integers, slices", lambda x: x[x > 0]),
        (ValueError, "step cannot be zero", lambda x: x[::0]),
        (ValueError, "reshape: .* has 6 elements", lambda x: x.reshape(4, -1)),
        (ValueError, "reshape: .* has 6 elements", lambda x: x.reshape(-1, -1)),
        (ValueError, "transpose: axes must name each", lambda x: x.transpose(0, 0)),
        (
            ValueError,
            "does not keep that axis",
            lambda x: lw.quantize(x, [1, 2], axis=0).reshape(6),
        ),
    ],
)
def test_errors(error, message, function):
    with pytest.raises(error, match=message):
        lw.configure(function, lw.TensorInfo((2, 3)))
