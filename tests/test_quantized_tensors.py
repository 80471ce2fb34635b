"""Quantized tensors as objects: in plans, on devices, in the cache of calls and in errors."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from arrays import ARRANGEMENTS, floats, is_poison, poisoned
from calls import Call, as_tuple, bits, blank_like, is_quantized, like, restored
from numpy.exceptions import AxisError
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
    results = plan.run(restored(t, np.asfortranarray))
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


# Devices.


@either_scaling
def test_moving_to_a_device_and_back(opencl, t):
    there = lw.to_device(t, opencl)
    assert there.device == opencl
    for twin in (there, lw.to_device(there, "cpu"), pickle.loads(pickle.dumps(there))):
        assert contents(twin) == contents(t)
    wrapped = lw.quantized(lw.to_device(CODES, opencl), t.scale, t.zero_point, axis=t.axis)
    assert (wrapped.device, contents(wrapped)) == (opencl, contents(t))
    with pytest.raises(TypeError, match=r"\.codes.*dequantize"):
        there.numpy()


@pytest.mark.parametrize("axis", [None, 1])
def test_operators_run_where_the_tensor_lives(rng, opencl, axis):
    t = quantized_sample(rng, (2, 3, 4, 6), "uint8", axis)
    calls = [Typed("avg_pool", 2), Typed("max_pool", 2, return_indices=True), Typed("dequantize")]
    for call in calls:
        results = call(lw.to_device(t, opencl))
        assert {result.device for result in as_tuple(results)} == {opencl}
        out = like(results, lambda y: lw.to_device(blank_like(y), opencl))
        lw.configure(call, t, device=opencl).run(lw.to_device(t, opencl), out=out)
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
    """Dynamic quantization finds new scales for each batch. These would come to 200 MB."""
    x = np.ones((1, 8192), np.float32)
    tracemalloc.start()
    try:
        for _ in range(1500):
            lw.dequantize(lw.quantize(x, 1 + rng.random(x.size, np.float32), axis=1))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 128 * 2**20


# Errors.

BAD_PARAMETERS = [
    *(({"scale": bad}, ValueError, "scale must be above 0") for bad in (0, -1, np.nan, np.inf)),
    *(({"scale": bad}, ValueError, "scale.*in float32") for bad in (1e-60, 1e60)),
    *(({"scale": bad}, TypeError, "scale must be a real") for bad in ("1", 1j, True)),
    ({"scale": [1, 0, 1], "axis": 1}, ValueError, "scale must be above 0"),
    ({"scale": SCALES}, ValueError, "scale.*give the `axis`"),
    ({"scale": SCALES, "axis": 0}, ValueError, r"scale has shape \(3,\).*\(2,\)"),
    ({"scale": [SCALES], "axis": 1}, ValueError, "scale has shape"),
    *(({"zero_point": bad}, ValueError, "zero_point.*0 to 255") for bad in (-1, 256, 2**70)),
    *(({"zero_point": bad}, TypeError, "zero_point must be an integer") for bad in (1.0, True)),
    ({"zero_point": [0, 0, 300], "axis": 1}, ValueError, "zero_point.*not 300"),
    ({"zero_point": ZERO_POINTS}, ValueError, "zero_point.*give the `axis`"),
    ({"zero_point": [1, 2], "axis": 1}, ValueError, "zero_point has shape"),
    ({"axis": 2}, AxisError, "axis"),
    ({"axis": 1.0}, TypeError, "axis"),
]


@pytest.mark.parametrize(
    ("bad", "error", "words"), BAD_PARAMETERS, ids=[str(b[0]) for b in BAD_PARAMETERS]
)
def test_bad_parameters_are_refused_alike_everywhere(bad, error, words):
    lw.quantize(CODES, 1, 1, axis=1)  # In the cache, and equal to some of the bad ones.
    for function, inputs in [
        (lw.quantize, [CODES]),
        (lw.quantized, [CODES]),
        (lw.TensorInfo, [CODES.shape, CODES.dtype]),
    ]:
        with pytest.raises(error, match=f"{function.__name__}: .*{words}"):
            function(*inputs, **{"scale": 1, "zero_point": 1} | bad)


T = lw.quantized(CODES, 0.5, 10)


@pytest.mark.parametrize(
    ("x", "call", "words"),
    [
        (CODES, Call("quantize", 1, dtype="int32"), "dtype must be uint8, int8, uint16 or int16"),
        (CODES, Call("quantize", None), "scale"),
        (CODES.astype("int32"), Call("quantized", 1), "codes must be uint8.*not int32"),
        (T, Call("quantized", 1), "quantized already"),
        (CODES, Call("dequantize"), "must be a quantized tensor"),
        (T, Call("astype", "uint8"), r"float type.*\.codes"),
        (T, Call("sum", dtype="int64"), "dtype must be a float"),
        (CODES, Call("max_unpool", T, 70), "indices cannot be quantized"),
        (CODES, Call("batch_norm", lw.quantized(CODES[0], 1), SCALES), "mean cannot be quantized"),
        (CODES, Call("l2_normalize", sum_squares=T), "sum_squares cannot be quantized"),
    ],
    ids=lambda value: value.name if isinstance(value, Call) else "",
)
def test_codes_and_values_are_not_confused(x, call, words):
    with pytest.raises(TypeError, match=f"{call.name}: .*{words}") as direct:
        call(x)
    assert lw.validate(call, x).message == str(direct.value)


def test_a_zero_point_needs_a_scale():
    with pytest.raises(TypeError, match="TensorInfo: zero_point and axis need a scale"):
        lw.TensorInfo(3, "uint8", zero_point=1)


def test_out_must_have_the_scale_of_the_result():
    codes = poisoned(3, "uint8")
    lw.max(T, 0, out=lw.quantized(codes.copy(), 0.5, 10))  # In the cache, as is the next.
    lw.max(CODES, 0, out=codes.copy())
    for x, out, words in [
        (T, codes, "must be a quantized tensor.*wrap its codes"),
        (T, lw.quantized(codes, 0.25, 10), "has dtype.*scale=0.25.*must be.*scale=0.5"),
        (T, lw.quantized(codes, 0.5, 11), "has dtype.*zero_point=11.*must be.*zero_point=10"),
        (CODES, lw.quantized(codes, 1), "has dtype.*scale=1.*must be uint8"),
    ]:
        with pytest.raises(TypeError, match=f"max: out {words}"):
            lw.max(x, 0, out=out)
    codes.flags.writeable = False
    with pytest.raises(ValueError, match="out"):
        lw.max(T, 0, out=lw.quantized(codes, 0.5, 10))
    assert is_poison(codes)
