"""Devices that lack float64 or 64-bit integers refuse what needs them, and do all the rest."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
from calls import Call
from kernel_tour import Resident, check_on
from mock_driver import mocked
from typed import Typed

import lanewise as lw
from lanewise.backends.device import find_gpu

pytest_plugins = ["mock_driver"]
pytestmark = pytest.mark.process

SHAPE = (3, 4)
MEAN, VAR = np.linspace(-1, 1, 4), np.linspace(1, 2, 4)
INDICES = np.arange(12).reshape(SHAPE)


def assert_refused(call, dtype, words):
    x = np.ones(SHAPE, dtype)
    assert re.search(words, lw.validate(call, x, device="opencl").message), call
    with pytest.raises(TypeError, match=words):
        lw.configure(call, x, device="opencl")
    with pytest.raises(TypeError, match=words):
        call(lw.to_device(x, "opencl"))


def assert_right(call, dtype):
    check_on("opencl", call, call.sample(np.random.default_rng(0), SHAPE, dtype))


@contextmanager
def forbidding(*types):
    """The real driver has every type, so kernels are made to fail if they name one of these."""
    gpu = find_gpu("tests", "opencl")
    build = gpu._load_or_compile
    poison = "".join([f"#define {name} forbidden\n" for name in types])
    gpu._load_or_compile = lambda source: build(poison + source)
    yield
    del gpu._load_or_compile


@mocked
def test_float64_arithmetic_is_refused_without_it(driver):
    driver.describe(extensions="cl_khr_fp16")
    for call, dtype in [
        (Call("sum"), "float64"),
        (Call("max"), "float64"),
        (Call("activate", activation="relu"), "float64"),
        (Call("l2_normalize"), "float64"),
        (Call("astype", "float32"), "float64"),
        (Call("astype", "float64"), "uint8"),
        (Call("sum", dtype="float64"), "float32"),
        (Call("mean"), "uint8"),
        (Call("avg_pool", 2), "int32"),
        (Call("l2_pool", 2), "uint64"),
        (Call("add", 1), "float64"),
        (Call("divide", 3), "uint8"),
        (Call("softmax"), "float64"),
    ]:
        assert_refused(call, dtype, f'{call.name}: .*float64.*opencl:0.*dtype="float32".*astype')

    def batch_norm(x):
        return lw.batch_norm(x, MEAN, VAR)

    assert_refused(batch_norm, "int32", "batch_norm: .*float64")


@mocked
def test_all_else_works_without_float64(driver):
    driver.describe(extensions="")
    with forbidding("double", "double2", "double4"):
        for call, dtype in [
            (Typed("pad", 1, value=0.1), "float64"),
            (Typed("astype", "float64"), "float64"),
            (Typed("max_unpool", INDICES, (4, 4)), "float64"),
            (Resident("batch_norm", MEAN, VAR), "float32"),
            (Typed("batch_norm", MEAN, VAR), "int16"),
            (Typed("l2_normalize", sum_squares=VAR[:3, None]), "int64"),
            (Typed("mean", dtype="float32"), "int32"),
            (Typed("mean", dtype="float32"), "uint64"),
            (Typed("std", dtype="float32"), "int32"),
            (Typed("avg_pool", 2), "uint16"),
        ]:
            assert_right(call, dtype)


@mocked
def test_an_embedded_device_may_lack_64_bit_integers(driver):
    driver.describe(profile="EMBEDDED_PROFILE", extensions="")
    for call, dtype in [
        (Call("max"), "int64"),
        (Call("sum"), "uint64"),
    ]:
        assert_refused(call, dtype, f"{call.name}: .*64-bit integers.*opencl:0")
    with forbidding("long", "long4", "ulong", "ulong2", "ulong4"):
        for call, dtype in [
            (Typed("sum"), "int8"),
            (Typed("sum"), "int32"),
            (Typed("prod"), "uint8"),
            (Typed("astype", "int64"), "float32"),
            (Typed("argmax"), "float32"),
            (Typed("avg_pool", 2), "uint8"),
            (Typed("pad", 1), "int64"),
            (Typed("astype", "bool"), "int64"),
        ]:
            assert_right(call, dtype)


@mocked
def test_an_embedded_device_may_have_64_bit_integers(driver):
    driver.describe(profile="EMBEDDED_PROFILE", extensions="cles_khr_int64")
    assert_right(Typed("max"), "int64")
