"""Bad arguments raise NumPy's exception types at once, naming the operator and the argument."""

import re
import sys

import ml_dtypes
import numpy as np
import pytest
from arrays import is_poison, normal, poisoned
from calls import POOLS, REDUCTIONS, Call, every_operator
from numpy.exceptions import AxisError
from typed import every_typed_operator

import lanewise as lw

SHAPE = (2, 3, 6, 8)
ONES = np.ones(3, np.float32)
INDICES = np.zeros(SHAPE, np.int64)

# A call on a float32 input of SHAPE, its exception, and a pattern for the argument at fault.
REFUSED = [
    *((Call(name, 4), AxisError, "axis") for name in (*REDUCTIONS, "l2_normalize")),
    (Call("sum", -5), AxisError, "axis"),
    (Call("sum", (0, 4)), AxisError, "axis"),
    (Call("sum", (1, -3)), ValueError, "axis"),
    (Call("sum", 1.0), TypeError, "axis"),
    (Call("sum", "1"), TypeError, "axis"),
    (Call("sum", dtype="int32"), TypeError, "dtype"),
    *((Call("mean", dtype=bad), TypeError, "dtype") for bad in ("complex64", ">f4", "real", 3)),
    *((Call("astype", bad), TypeError, "dtype") for bad in ("complex64", ">f4", "real", None)),
    (Call("var", ddof="1"), TypeError, "ddof"),
    (Call("l2_normalize", epsilon=-1e-9), ValueError, "epsilon"),
    (Call("l2_normalize", epsilon=np.nan), ValueError, "epsilon"),
    (Call("l2_normalize", sum_squares=np.ones(SHAPE[:3], "float32")), ValueError, "sum_squares"),
    (Call("l2_normalize", sum_squares=np.ones((2, 3, 6, 1), complex)), TypeError, "sum_squares"),
    (Call("batch_norm", ONES[:2], ONES), ValueError, "mean"),
    (Call("batch_norm", ONES, ONES[:1]), ValueError, "var"),
    (Call("batch_norm", ONES, ONES, gamma=np.ones((3, 3))), ValueError, "gamma"),
    (Call("batch_norm", ONES, ONES, beta=[0.0] * 4), ValueError, "beta"),
    (Call("batch_norm", ONES.astype(complex), ONES), TypeError, "mean"),
    (Call("batch_norm", np.ma.array(ONES), ONES), TypeError, "mask"),
    (Call("batch_norm", ONES, ONES, epsilon=-1), ValueError, "epsilon"),
    (Call("batch_norm", ONES, ONES, layout="NDHW"), ValueError, "layout"),
    (Call("batch_norm", ONES, ONES, activation="rleu"), ValueError, "activation"),
    (Call("activate", "rleu"), ValueError, "activation"),
    (Call("activate", 3), TypeError, "activation"),
    *((Call(name, size), ValueError, "size") for name in POOLS for size in (0, -2, 7)),
    (Call("max_pool", (2, 2, 2)), ValueError, "size"),
    (Call("max_pool", "all"), ValueError, "size"),
    (Call("max_pool", 2.5), TypeError, "size"),
    (Call("max_pool", 2, 0), ValueError, "stride"),
    (Call("max_pool", 2, (1, -1)), ValueError, "stride"),
    (Call("max_pool", 2, 2, -1), ValueError, "padding"),
    (Call("max_pool", 2, 2, "full"), ValueError, "padding"),
    (Call("max_pool", 2, 2, (1, 1, 1)), ValueError, "padding"),
    *((Call(name, 2, 2, 2), ValueError, "padding") for name in POOLS),
    (Call("max_pool", 2, dilation=0), ValueError, "dilation"),
    (Call("max_pool", 3, dilation=3), ValueError, "size|dilation"),
    *((Call("max_pool", 2, layout=bad), ValueError, "layout") for bad in ("HWC", "NCHH", "NCHX")),
    (Call("max_pool", 2, return_indices=True, index_dtype="int16"), TypeError, "index_dtype"),
    (Call("max_unpool", INDICES[:1], (12, 16)), ValueError, "indices"),
    (Call("max_unpool", INDICES.astype("float32"), (12, 16)), TypeError, "indices"),
    (Call("max_unpool", INDICES, (12, 16, 2)), ValueError, "shape"),
    (Call("max_unpool", INDICES, (12, -16)), ValueError, "shape"),
    (Call("pad", -1), ValueError, "width"),
    (Call("pad", 1.5), TypeError, "width"),
    (Call("pad", ((1, 1), (1, 1))), ValueError, "width"),
    (Call("pad", 1, "mirror"), ValueError, "mode"),
]


@pytest.mark.parametrize(("call", "error", "argument"), REFUSED, ids=[repr(r[0]) for r in REFUSED])
def test_a_bad_argument_is_refused_alike_by_a_call_configure_and_validate(call, error, argument):
    info, out = lw.TensorInfo(SHAPE, "float32"), poisoned(SHAPE)
    with pytest.raises(error, match=argument) as direct:
        call(np.ones(SHAPE, np.float32), out=out)
    assert call.name in str(direct.value)
    assert is_poison(out)

    with pytest.raises(error, match=argument) as configured:
        lw.configure(call, info)
    status = lw.validate(call, info)
    assert not status
    assert status.message == str(configured.value)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("complex64", "complex numbers"),
        ("object", "Python objects"),
        ("U3", "strings"),
        ("S4", "strings"),
        ("datetime64[s]", "times"),
        ("timedelta64[s]", "times"),
        ("f4,i4", "must be"),
        ("V2", "must be"),
        ("longdouble", "must be"),
        (ml_dtypes.float8_e5m2, "must be"),
        (ml_dtypes.int4, "must be"),
    ],
)
def test_an_unsupported_type_is_named(rng, name, words):
    x = np.zeros(SHAPE, name)
    for call in every_typed_operator(rng, SHAPE):
        for supported in ("bfloat16", "int64"):  # Of the same sizes, and in the cache.
            call(np.zeros(SHAPE, supported))
        with pytest.raises(TypeError, match=f"{call.name}.*{re.escape(str(x.dtype))}.*{words}"):
            call(x)


@pytest.mark.parametrize(
    ("name", "call", "error", "words"),
    [
        ("uint8", Call("pad", 1, value=256), ValueError, "value.*from 0 to 255"),
        ("uint64", Call("pad", 1, value=-1), ValueError, "value.*from 0 to"),
        ("int64", Call("pad", 1, value=2**63), ValueError, "value.*to 9223372036854775807"),
        ("int64", Call("pad", 1, value=2.0**63), ValueError, "value.*to 9223372036854775807"),
        ("int32", Call("pad", 1, value=0.5), ValueError, "value.*whole"),
        ("int32", Call("pad", 1, value=np.nan), ValueError, "value.*whole"),
        ("bool", Call("pad", 1, value=2), ValueError, "value.*from 0 to 1"),
        ("bfloat16", Call("pad", 1, value=1e39), ValueError, "value.*too large"),
        ("uint8", Call("sum", dtype="bool"), TypeError, "dtype.*an integer or a float"),
        ("uint8", Call("mean", dtype="uint8"), TypeError, "dtype must be a float"),
        ("int64", Call("var", dtype="int64"), TypeError, "dtype must be a float"),
        ("uint8", Call("max_unpool", INDICES > 0, 9), TypeError, "indices"),
    ],
    ids=lambda value: repr(value) if isinstance(value, Call) else None,
)
def test_an_argument_that_does_not_suit_the_type(name, call, error, words):
    with pytest.raises(error, match=f"{call.name}: .*{words}"):
        call(np.ones(SHAPE, name))


def test_a_rounded_average_has_a_limit():
    call = Call("avg_pool", "global")
    assert lw.validate(call, lw.TensorInfo((2**18, 2**18), "uint8"))
    assert "2**36" in lw.validate(call, lw.TensorInfo((2**18, 2**18 + 1), "uint8")).message


def test_bfloat16_without_ml_dtypes_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(TypeError, match=r"pip install .lanewise\[bfloat16\]"):
        lw.TensorInfo(3, "bfloat16")


def test_a_masked_array_is_refused(rng):
    x = normal(rng, SHAPE)
    for call in every_operator(rng, SHAPE):
        call(x)  # so that a plan of the same signature is in the cache
        with pytest.raises(TypeError, match=f"(?si){call.name}.*mask"):
            call(np.ma.masked_less(x, 0))


@pytest.mark.parametrize("name", POOLS)
def test_rank_three_needs_a_layout(name):
    with pytest.raises(ValueError, match=f"(?s){name}.*layout"):
        Call(name, 2)(np.ones((4, 4, 4), np.float32))


def test_a_pool_needs_a_spatial_axis_with_elements():
    with pytest.raises(ValueError, match="layout"):
        lw.max_pool(np.ones((4, 4), np.float32), 2, layout="NC")
    for size in (1, "global"):
        with pytest.raises(ValueError, match="avg_pool"):
            lw.avg_pool(np.ones((4, 0), np.float32), size)


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
def test_an_empty_axis_has_nothing_to_pad_with(mode):
    with pytest.raises(ValueError, match="pad"):
        lw.pad(np.ones((0, 3), np.float32), 1, mode)


def test_int32_indices_are_refused_for_a_plane_that_outgrows_them():
    call = Call("max_pool", 2, return_indices=True, index_dtype="int32")
    status = lw.validate(call, lw.TensorInfo((2**16, 2**16), "float16"))
    assert not status
    assert "index_dtype" in status.message


@pytest.mark.parametrize(
    "call",
    [
        Call("pad", 2**40),
        Call("pad", 2**62),
        Call("pad", 2**70, "wrap"),
        Call("max_pool", 2**40, 1, 2**40 - 1),
        Call("max_unpool", INDICES, (2**32, 2**32)),
    ],
    ids=repr,
)
def test_a_result_too_large_to_hold_is_refused(call):
    with pytest.raises((ValueError, MemoryError)):
        call(np.ones(SHAPE, np.float32))


def test_an_activation_refuses_what_it_does_not_know():
    with pytest.raises(ValueError, match="relu6"):  # the mend: the names that exist
        lw.Activation("rleu")
    with pytest.raises((TypeError, ValueError), match="slope"):
        lw.Activation("elu", slope=1)
    with pytest.raises(ValueError, match="min"):
        lw.Activation("clip", min=1, max=-1)
