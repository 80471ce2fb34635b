"""Quantized tensors as objects: in plans, on devices and in the cache of calls."""

import copy
import pickle
import re
import tracemalloc

import numpy as np
import pytest
from arrays import ARRANGEMENTS, floats
from calls import REDUCTIONS, Call, as_tuple, bits, blank_like, is_quantized, like, with_storage
from typed import Typed, every_typed_operator, quantized_sample

import lanewise as lw
from lanewise.dispatch import CACHE

CODES = np.uint8([[10, 20, 30], [40, 50, 60]])
SCALES, ZERO_POINTS = floats([0.5, 2, 4]), np.array([10, 11, 12])

either_scaling = pytest.mark.parametrize(
    "t",
    [lw.quantized(CODES, 0.5, 10), lw.quantized(CODES, SCALES, ZERO_POINTS, axis=1)],
    ids=["one scale", "per channel"],
)


def contents(t):
    return bits(t), np.asarray(t.scale).tolist(), np.asarray(t.zero_point).tolist(), t.axis


def test_quantized_wraps_codes_of_any_strides_without_a_copy():
    for how, arrange in ARRANGEMENTS.items():
        codes = arrange(CODES.astype(np.int16))
        t = lw.quantized(codes, 0.5, 10)
        assert (t.shape, t.dtype, t.device, t.strides) == ((2, 3), np.int16, "cpu", codes.strides)
        codes[1, 2] = 12
        t.codes[0, 0] = 14
        assert codes[0, 0] == 14, how
        assert lw.dequantize(t).tolist() == [[2, 5, 10], [15, 20, 1]], how


@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning")
def test_reshaping_the_codes_in_place_leaves_the_tensor_alone():
    codes = CODES.copy()
    t = lw.quantized(codes, 1)
    codes.shape = t.codes.shape = (6,)
    assert bits(t) == bits(CODES)


def test_the_scale_is_a_float32_and_single_values_spread_over_channels():
    assert contents(lw.quantized(CODES, 0.1))[1:] == (float(np.float32(0.1)), 0, None)
    assert contents(lw.quantized(CODES, [2], [3]))[1:] == (2, 3, None)
    assert contents(lw.quantized(CODES, 2, [1, 2, 3], axis=-1))[1:] == ([2] * 3, [1, 2, 3], 1)
    assert contents(lw.quantized(CODES, [2, 4], 1, axis=0))[1:] == ([2, 4], [1, 1], 0)


def test_scales_are_copied_and_cannot_be_changed():
    scales, zero_points = SCALES.copy(), ZERO_POINTS.astype(np.int32)
    t = lw.quantized(CODES, scales, zero_points, axis=1)
    scales[0] = zero_points[0] = 99
    for tensor in (t, pickle.loads(pickle.dumps(t))):
        assert (tensor.scale[0], tensor.zero_point[0]) == (0.5, 10)
        for name in ("scale", "zero_point"):
            with pytest.raises(ValueError, match="read-only"):
                getattr(tensor, name)[0] = 1
            with pytest.raises(AttributeError):
                setattr(tensor, name, 1)


@either_scaling
def test_it_is_not_an_array_and_names_both_ways_out(t):
    for convert in (np.asarray, lw.Tensor.numpy, float, bool):
        with pytest.raises(TypeError, match=r"\.codes.*dequantize"):
            convert(t)


def test_its_repr_shows_the_scale():
    text = repr(lw.quantized(CODES, 0.5, 10))
    assert text == "Tensor((2, 3), 'uint8', scale=0.5, zero_point=10, device='cpu')"


@either_scaling
def test_pickling_and_copying(t):
    for twin in (pickle.loads(pickle.dumps(t)), copy.deepcopy(t)):
        assert contents(twin) == contents(t)
        assert not np.shares_memory(twin.codes, t.codes)
    info = lw.TensorInfo.of(t)
    assert pickle.loads(pickle.dumps(info)) == info


@either_scaling
def test_results_that_are_not_quantized_are_arrays(t):
    assert type(lw.sum(t, 0)) is type(t.astype("float16")) is np.ndarray
    assert type(lw.sum(t)) is np.float32
    assert type(lw.max(t, 0)) is lw.Tensor


def test_a_full_reduction_gives_a_tensor_with_no_axes():
    t = lw.max(lw.quantized(CODES, 0.5, 10))
    assert (t.shape, t.codes.tolist(), lw.dequantize(t)) == ((), 60, 25)


# Plans.


@either_scaling
@pytest.mark.usefixtures("target")
def test_a_plan_gives_what_direct_calls_give(t):
    def network(t):
        padded = lw.pad(t, ((1, 0), (0, 0)))
        return lw.max(padded, 0), lw.sum(padded, 0), t

    info = lw.TensorInfo(t.shape, t.dtype, scale=t.scale, zero_point=t.zero_point, axis=t.axis)
    plan, expected = lw.configure(network, info), network(t)
    assert plan.inputs == (info,)
    assert plan.outputs == tuple(map(lw.TensorInfo.of, expected))
    results = plan.run(with_storage(t, np.asfortranarray))
    assert bits(results) == bits(expected)
    assert contents(results[0]) == contents(expected[0])
    assert not np.shares_memory(results[2].codes, t.codes)
    out = like(results, blank_like)
    assert plan.run(t, out=out) is out
    assert bits(out) == bits(expected)


def test_a_plan_refuses_other_scales():
    t = lw.quantized(CODES, SCALES, 10, axis=1)
    others = [CODES, lw.quantized(CODES, 0.5, 10), lw.quantized(CODES, 0.5, 11), t]
    others += [lw.quantized(CODES, 0.25, 10), lw.quantized(CODES, SCALES[::-1], 10, axis=1)]
    for configured in others:
        plan = lw.configure(lw.max, configured)
        assert bits(plan.run(configured)) == bits(lw.max(configured))
        for other in others:
            if other is not configured:
                with pytest.raises(TypeError, match=r"scale=.*configure another plan"):
                    plan.run(other)


@either_scaling
def test_a_quantized_constant_is_copied_at_configure(t):
    constant = copy.deepcopy(t)
    plan = lw.configure(
        lambda x: (lw.l2_normalize(constant, 0, sum_squares=x), constant), floats([[1, 1, 1]])
    )
    constant.codes[...] = 0
    values, same = plan.run(floats([[1, 1, 1]]))
    assert bits(values) == bits(lw.dequantize(t))
    assert contents(same) == contents(t)


@pytest.mark.usefixtures("target")
def test_a_traced_function_may_wrap_and_unwrap_codes():
    def network(codes):
        t = lw.quantized(codes, 0.5, 10)
        assert (t.scale, t.zero_point, t.axis, codes.scale) == (0.5, 10, None, None)
        top = lw.max(t, 0)
        return top.codes, top.astype("float32"), lw.quantized(top.codes, 2)

    codes, values, rewrapped = lw.configure(network, CODES).run(CODES)
    assert bits((codes, values)) == bits((CODES[1], floats([15, 20, 25])))
    assert contents(rewrapped) == contents(lw.quantized(CODES[1], 2))


@pytest.mark.usefixtures("target")
def test_a_result_that_is_also_returned_is_not_fused_away():
    def network(x):
        y = lw.activate(x, "square")
        return y, lw.quantize(y, 2)

    y, t = lw.configure(network, SCALES).run(SCALES)
    assert (y.tolist(), t.codes.tolist()) == ([0.25, 4, 16], [0, 2, 8])


@pytest.mark.usefixtures("target")
def test_fusing_keeps_the_rounding_of_an_earlier_quantize():
    def network(x):
        return lw.quantize(lw.dequantize(lw.quantize(x, 4)), 1)

    x = floats([1, 3, 9, 5000])
    assert lw.configure(network, x).run(x).codes.tolist() == [0, 4, 8, 255]


def workspace_of(call, info):
    found = re.search(r"([\d,]+) of workspace", lw.configure(call, info).explain())
    return int(found[1].replace(",", ""))


@pytest.mark.parametrize("axis", [None, 1])
def test_sums_averages_and_extremes_make_no_copy_of_the_input(axis):
    scale = 0.5 if axis is None else np.arange(1, 9)
    info = lw.TensorInfo((1, 8, 512, 512), "uint8", scale=scale, zero_point=3, axis=axis)
    calls = [Call(name, axes) for name in ("sum", "mean", "max") for axes in (None, (2, 3))]
    for call in [*calls, Call("argmax", 3), Call("avg_pool", 3, 2, 1), Call("max_pool", 2)]:
        assert workspace_of(call, info) < 2**20, call


@pytest.mark.parametrize("name", REDUCTIONS)
def test_no_reduction_copies_channels_whose_scales_it_mixes(target, name):
    info = lw.TensorInfo((2048, 512), "int8", scale=np.arange(1, 2049), zero_point=3, axis=0)
    for axis in (0, None):
        assert workspace_of(Call(name, axis), info) < 2**20  # Floats would take four times that.


def test_normalizing_and_activating_channels_makes_no_copy(target):
    info = lw.TensorInfo((2048, 512), "int8", scale=np.arange(1, 2049), axis=0)
    for call in Call("l2_normalize"), Call("activate", activation="gelu"):
        assert workspace_of(call, info) == 0


# Devices.


@either_scaling
def test_moving_to_a_device_and_back(gpu_id, t):
    there = lw.to_device(t, gpu_id)
    assert there.device == gpu_id
    for twin in (there, lw.to_device(there, "cpu"), pickle.loads(pickle.dumps(there))):
        assert contents(twin) == contents(t)
    wrapped = lw.quantized(lw.to_device(CODES, gpu_id), t.scale, t.zero_point, axis=t.axis)
    assert (wrapped.device, contents(wrapped)) == (gpu_id, contents(t))
    with pytest.raises(TypeError, match=r"\.codes.*dequantize"):
        there.numpy()


@pytest.mark.parametrize("axis", [None, 1])
def test_operators_run_where_the_tensor_lives(rng, gpu_id, axis):
    t = quantized_sample(rng, (2, 3, 4, 6), "uint8", axis)
    calls = [Typed("avg_pool", 2), Typed("max_pool", 2, return_indices=True), Typed("dequantize")]
    for call in calls:
        results = call(lw.to_device(t, gpu_id))
        assert {result.device for result in as_tuple(results)} == {gpu_id}
        out = like(results, lambda y: lw.to_device(blank_like(y), gpu_id))
        lw.configure(call, t, device=gpu_id).run(lw.to_device(t, gpu_id), out=out)
        for each in (results, out):
            call.verify(t, like(each, lambda y: y if is_quantized(y) else y.numpy()))


# The cache of calls.


def test_the_cache_tells_scales_apart():
    square = CODES[:, :2]
    for _ in range(2):
        for scale, zero_point, axis in [
            (1, 0, None),
            (2, 0, None),
            (2, 1, None),
            ([1, 2], 0, 0),
            ([1, 2], 0, 1),
            ([2, 1], 0, 1),
            ([2, 1], [0, 1], 1),
        ]:
            Typed("sum", 0).check(square)
            Typed("sum", 0).check(lw.quantized(square, scale, zero_point, axis=axis))
            Typed("max", 0).check(lw.quantized(square, scale, zero_point, axis=axis))
            Typed("quantize", floats(scale), np.array(zero_point), axis=axis).check(square)


@pytest.mark.parametrize("channels", [3, 20_000])
def test_scales_that_change_between_calls_are_read_again(channels):
    x, scales = np.full(channels, 8, np.float32), np.ones(channels, np.float32)
    for scales[-1], code in (1, 8), (2, 4):
        t = lw.quantize(x, scales, axis=0)
        assert (t.codes[-1], lw.dequantize(t)[-1]) == (code, 8)


def test_equal_scales_share_a_plan(rng):
    shape = (2, 3, 4, 6)
    t, calls = quantized_sample(rng, shape, "int8", 1), every_typed_operator(rng, shape)
    CACHE.clear()
    sizes = []
    for _ in range(2):
        for call in calls:
            call(copy.deepcopy(t))
        sizes.append(len(CACHE))
    assert sizes[0] == sizes[1] > 0


@pytest.mark.large
def test_ever_new_scales_do_not_fill_memory(rng):
    """Dynamic quantization finds new scales for each batch. Their tables come to 100 MB."""
    x = np.ones((1, 8192), np.float32)
    tracemalloc.start()
    try:
        for _ in range(1000):
            lw.dequantize(lw.quantize(x, 1 + rng.random(x.size, np.float32), axis=1))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 64 * 2**20


def test_quantizing_by_the_same_vector_of_scales_is_scheduled_once():
    CACHE.clear()
    for _ in range(2):
        t = lw.quantize(np.float32([[1, 1]]), np.float32([0.5, 0.25]), axis=1)
    assert t.codes.tolist() == [[2, 4]] and len(CACHE) == 1
