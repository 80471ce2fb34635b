"""The pool of device memory: it reuses, keeps to its bound, and survives running out."""

import gc

import numpy as np
import pytest
from mock_driver import mocked

import lanewise as lw
from lanewise.backends.device import find_gpu

pytest_plugins = ["mock_driver"]
pytestmark = pytest.mark.process

MIB = 1 << 20


def ones(nbytes):
    return lw.to_device(np.ones(nbytes // 4, np.float32), "opencl")


def usage():
    """Bytes that are live, and bytes that are idle."""
    return find_gpu("test", "opencl").native.usage()[:2]


def shrink(driver):
    driver.describe(global_mem_size=16 * MIB, max_mem_alloc_size=8 * MIB, host_unified_memory=True)


@mocked
def test_a_full_device_raises_and_then_carries_on(driver):
    shrink(driver)
    with pytest.raises(MemoryError, match="smaller batches"):
        lw.to_device(np.broadcast_to(np.float32(1), 1 << 40), "opencl")
    held = [ones(4 * MIB) for _ in range(4)]
    with pytest.raises(MemoryError, match="out of memory"):
        ones(MIB)
    with pytest.raises(MemoryError, match="out of memory"):
        lw.activate(held[0], "relu")
    assert usage() == (16 * MIB, 0)
    del held[1:]
    assert float(lw.sum(lw.activate(held[0], "relu"))) == MIB


@mocked
def test_a_plan_whose_scratch_does_not_fit_keeps_nothing(driver):
    shrink(driver)
    x = np.ones(2 * MIB, np.float32)
    plan = lw.configure(lambda x: lw.sum(lw.pad(x, 0)), x, device="opencl")
    constants, _ = usage()
    with pytest.raises(MemoryError, match="out of memory"):
        plan.run(x)
    assert usage()[0] == constants < MIB
    assert float(lw.sum(ones(8 * MIB))) == 2 * MIB


@mocked
def test_idle_memory_is_given_up_for_a_tensor(driver):
    shrink(driver)
    ones(2 * MIB)
    assert usage() == (0, 2 * MIB)
    held = [ones(8 * MIB), ones(8 * MIB)]
    assert usage() == (16 * MIB, 0)
    assert driver["bytes held"] == sum(each.nbytes for each in held)


@mocked
def test_a_driver_that_runs_out_is_asked_again_and_then_believed(driver):
    driver.describe(host_unified_memory=False)
    ones(MIB)
    ring = driver["bytes held"] - MIB
    for function, error in [
        ("clCreateBuffer", "MEM_OBJECT_ALLOCATION_FAILURE"),
        ("clCreateBuffer", "OUT_OF_HOST_MEMORY"),
        ("clEnqueueMigrateMemObjects", "MEM_OBJECT_ALLOCATION_FAILURE"),
        ("clEnqueueMigrateMemObjects", "OUT_OF_RESOURCES"),
    ]:
        with driver.failing(function, error), pytest.raises(MemoryError, match=function):
            ones(2 * MIB)
        assert usage() == (0, 0)
        assert driver["bytes held"] == ring
        with driver.failing(function, error, times=1):
            assert ones(MIB).numpy().all()


@mocked
def test_buffers_are_reused_for_sizes_that_are_near(driver):
    lw.sum(lw.activate(ones(MIB), "relu"))
    with driver.counting() as calls:
        for less in range(0, 400, 4):
            total = float(lw.sum(lw.activate(ones(MIB - less), "relu")))
            assert total == (MIB - less) // 4
    assert calls["clCreateBuffer"] == calls["clReleaseMemObject"] == 0


@mocked
def test_idle_memory_is_bounded_in_bytes_and_in_blocks(driver):
    shrink(driver)
    for nbytes in np.random.default_rng(0).integers(MIB // 16, 3 * MIB, 60):
        ones(nbytes)
        assert driver["bytes held"] == usage()[1] <= 2 * MIB
    held = [ones(4) for _ in range(1500)]
    del held
    assert usage() == (0, 1024 * 32)


@pytest.mark.parametrize("shared", [True, False], ids=["shared", "discrete"])
@mocked
def test_nothing_leaks_over_many_calls(driver, shared):
    driver.describe(host_unified_memory=shared)
    gc.disable()  # Device memory must not wait for the collector, which cannot see its size.
    x, channels = np.ones((2, 3, 40, 40), np.float32), np.ones(3, np.float32)

    def stem(x):
        return lw.max_pool(lw.batch_norm(x, channels, channels, activation="relu"), 3, 2, 1)

    def work():
        tensor, plan = lw.to_device(x, "opencl"), lw.configure(stem, x, device="opencl")
        plan.run(x), plan.run(tensor).numpy(), stem(tensor)
        lw.max_pool(tensor, 3, 1, 1, out=tensor)
        with pytest.raises(TypeError):
            plan.run(tensor, out=x)

    for _ in range(10):  # Until the pool and the ring of staging buffers are full.
        work()
    before = usage()
    with driver.counting() as calls:
        for _ in range(50):
            work()
    assert usage() == before
    assert calls["clCreateBuffer"] == calls["clBuildProgram"] == 0
    assert calls["clCreateKernel"] == calls["clReleaseKernel"]
    assert calls["clReleaseEvent"] == calls["clEnqueueWriteBuffer"] + calls["clEnqueueReadBuffer"]
    assert calls["clEnqueueMapBuffer"] == calls["clEnqueueUnmapMemObject"]


@mocked
def test_validate_knows_of_scratch_that_is_too_large(driver):
    shrink(driver)
    inputs = lw.TensorInfo((4,), "float16"), lw.TensorInfo((4,), "int64")

    def status(cells):
        return lw.validate(lambda x, i: lw.max_unpool(x, i, (cells,)), *inputs, device="opencl")

    assert status(2 * MIB)
    assert status(3 * MIB).message.startswith("max_unpool: its scratch takes 12,582,912 bytes")
