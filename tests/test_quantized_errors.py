"""Bad scales are refused, and so is whatever would take codes for values."""

import numpy as np
import pytest
from arrays import floats, is_poison, poisoned
from calls import Call
from numpy.exceptions import AxisError

import lanewise as lw

CODES = np.uint8([[10, 20, 30], [40, 50, 60]])
SCALES, ZERO_POINTS = floats([0.5, 2, 4]), np.array([10, 11, 12])
T = lw.quantized(CODES, 0.5, 10)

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
