"""Finding OpenCL drivers, and living with their limits and their failures."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import normal
from calls import Call, batch_norm_call
from mock_driver import FUNCTIONS, Driver, mocked

import lanewise as lw
from lanewise.backends.device import find_gpu
from lanewise.backends.gpu.vendors import find_vendor

pytest_plugins = ["mock_driver"]
pytestmark = pytest.mark.process

MIB = 1 << 20
either_memory = pytest.mark.parametrize("shared", [True, False], ids=["shared", "discrete"])


def assert_usable(device="opencl"):
    assert float(lw.sum(lw.to_device(np.ones(1009, np.float32), device))) == 1009


def names():
    return [device.name for device in lw.devices()[1:]]


def test_import_and_cpu_calls_load_no_driver(run_python, opencl):
    code = """
        from pathlib import Path
        import numpy as np
        import lanewise as lw

        def is_loaded():
            return "libOpenCL" in Path("/proc/self/maps").read_text()

        x = np.ones(8, np.float32)
        lw.sum(x), lw.sum(lw.to_device(x, "cpu")), lw.configure(lw.sum, x, device="cpu").run(x)
        lw.synchronize("cpu")
        print(is_loaded())
        lw.devices()
        print(is_loaded())
    """
    assert run_python(code).split() == ["False", "True"]


@mocked
def test_listing_devices_opens_none_of_them(driver):
    assert lw.validate(lw.sum, lw.TensorInfo((8,), "float32"), device=lw.devices()[1])
    lw.synchronize("opencl")
    assert driver["clCreateContext"] == 0
    assert_usable()
    assert driver["clCreateContext"] == 1


@pytest.mark.parametrize(
    ("library", "reason"),
    [("", "no OpenCL"), ("libabsent.so", "libabsent.so"), ("libm.so.6", "has no clGetPlatformIDs")],
    ids=["no vendor", "missing library", "another kind of library"],
)
def test_with_no_driver_the_cpu_works_and_the_error_says_what_to_install(
    run_python, tmp_path, library, reason
):
    code = """
        import os
        os.environ.pop("OCL_ICD_FILENAMES", None)
        import numpy as np
        import lanewise as lw
        x = np.ones(8, np.float32)
        print(*[device.id for device in lw.devices() if device.id != "gles"], lw.sum(x))
        print(bool(lw.validate(lw.sum, x, device="opencl")))
        try:
            lw.to_device(x, "opencl")
        except RuntimeError as error:
            print(error)
    """
    output = run_python(code, OCL_ICD_VENDORS=f"{tmp_path}/", LANEWISE_OPENCL_LIBRARY=library)
    on_cpu, is_valid, message = output.splitlines()
    assert (on_cpu, is_valid) == ("cpu 8.0", "False")
    for words in ("to_device", reason, "Install", "pocl-opencl-icd", "LANEWISE_OPENCL_LIBRARY"):
        assert words in message


def search_a_board(driver, loader_has_a_cpu):
    del os.environ["LANEWISE_OPENCL_LIBRARY"]
    driver.describe(type="gpu", name="Mali-G610 r0p0")
    loader = Driver("libOpenCL.so.1")
    loader.set_platforms(*[1] * loader_has_a_cpu)
    loader.describe(type="cpu")
    assert_usable()
    return names()


@pytest.mark.parametrize("loader_has_a_cpu", [False, True])
def test_a_vendors_library_is_found_when_the_loader_has_no_gpu(
    run_mocked, mock_library, tmp_path, loader_has_a_cpu
):
    (tmp_path / "libmali.so").symlink_to(mock_library)
    shutil.copy(mock_library, tmp_path / "libOpenCL.so.1")  # A copy has controls of its own.
    (tmp_path / "libOpenCL.so").symlink_to("libOpenCL.so.1")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    assert run_mocked(search_a_board, loader_has_a_cpu, LD_LIBRARY_PATH=path) == ["Mali-G610 r0p0"]


def offer_unusable_devices(driver, more=0):
    driver.set_platforms(0, 2, 1 + more)
    driver.describe(0, name="Old", version="OpenCL 1.1 Mesa")
    driver.describe(1, name="Busy", available=False)
    driver.describe(2, name="Embedded", compiler_available=False)


@mocked
def test_empty_platforms_and_unusable_devices_are_passed_over(driver):
    offer_unusable_devices(driver, more=1)
    driver.describe(3, name="Padded  ", version="OpenCL 1.2 ")
    assert names() == ["Padded"]
    assert_usable()


@mocked
def test_the_error_says_why_each_device_was_passed_over(driver):
    offer_unusable_devices(driver)
    reasons = "has no device.*Old has OpenCL 1.1.*Busy is not available.*Embedded has no compiler"
    with pytest.raises(RuntimeError, match=reasons):
        lw.synchronize("opencl")


@mocked
def test_gpus_come_first_and_devices_are_kept_apart(driver):
    driver.set_platforms(1, 2)
    driver.describe(0, name="Processor", type="cpu")
    driver.describe(1, name="Integrated", type="gpu", host_unified_memory=True)
    driver.describe(2, name="Card", type="gpu", host_unified_memory=False)
    assert [(each.id, each.name, each.kind) for each in lw.devices()[1:]] == [
        ("opencl:0", "Card", "gpu"),
        ("opencl:1", "Integrated", "gpu"),
        ("opencl:2", "Processor", "cpu"),
    ]
    first = lw.to_device(np.arange(4, dtype=np.float32), "opencl")
    second = lw.to_device(first, "opencl:1")
    sums = [lw.sum(each) for each in (first, second)]
    assert [(each.device, float(each)) for each in sums] == [("opencl:0", 6), ("opencl:1", 6)]
    with pytest.raises(ValueError, match="on opencl:0 and opencl:1"):
        lw.l2_normalize(first, sum_squares=lw.to_device(np.ones(1, np.float32), "opencl:1"))
    with pytest.raises(ValueError, match="out is on opencl:1"):
        lw.activate(first, "relu", out=second)
    with pytest.raises(ValueError, match="the plan is for opencl:0"):
        lw.configure(lw.sum, first).run(second)


DISCOVERY = ("clGetPlatformIDs", "clGetPlatformInfo", "clGetDeviceIDs", "clGetDeviceInfo")


@pytest.mark.parametrize("function", DISCOVERY)
@mocked
def test_a_failure_while_searching_is_named(driver, function):
    with driver.failing(function, "INVALID_VALUE"):
        assert names() == []
    with pytest.raises(RuntimeError, match=f"{function} failed with CL_INVALID_VALUE"):
        lw.synchronize("opencl")


@mocked
def test_a_broken_platform_hides_no_other(driver):
    driver.set_platforms(1, 1)
    driver.describe(1, name="Sound")
    with driver.failing("clGetDeviceIDs", "OUT_OF_HOST_MEMORY", times=1):
        assert names() == ["Sound"]


def build_and_reload():
    native = find_gpu("test", "opencl").native
    source = "kernel void run(global int* y) { *y = 1; }"
    native.load(native.compile(source, "").binary(), "")
    native.finish()


def compute_in_place():
    x = np.ones((520, 520), np.float32)  # Too large for the pool of a small device to keep.
    tensor = lw.to_device(x, "opencl")
    lw.max_pool(tensor, 3, 1, 1, out=tensor)
    assert np.array_equal(tensor.numpy(), x)
    del tensor
    lw.synchronize("opencl")


@either_memory
@mocked
def test_any_failure_is_named_and_leaves_the_device_usable(driver, shared):
    driver.describe(host_unified_memory=shared, global_mem_size=8 * MIB, version="OpenCL 1.2 ")

    def assert_named(function, work=compute_in_place):
        message = f"{function} failed with CL_INVALID_OPERATION"
        with (
            driver.failing(function, "INVALID_OPERATION", times=1),
            pytest.raises(RuntimeError, match=message),
        ):
            work()

    opening = ["clCreateContext", "clCreateCommandQueue"]
    for function in opening:
        assert_named(function)
    assert driver["clReleaseContext"] == 1
    if not shared:
        assert_named("clEnqueueMapBuffer")  # Of the ring, which is mapped once.
    compute_in_place()
    covered = set(opening)
    for work in (compute_in_place, build_and_reload) if shared else (compute_in_place,):
        with driver.counting() as calls:
            work()
        for function in calls:
            assert_named(function, work)
            compute_in_place()
        covered.update(calls)

    # No function escapes by not being called.
    staging = {"clEnqueueWriteBuffer", "clEnqueueReadBuffer", "clEnqueueMigrateMemObjects"}
    staging |= {"clWaitForEvents", "clReleaseEvent"}
    others = {*DISCOVERY, "clGetProgramBuildInfo", "clReleaseContext", "clReleaseCommandQueue"}
    assert covered >= (set(FUNCTIONS) - staging - others if shared else staging)


@mocked
def test_a_failed_build_shows_its_log_and_an_unknown_code_its_number(driver):
    native = find_gpu("test", "opencl").native
    with pytest.raises(RuntimeError, match=r"(?s)CL_BUILD_PROGRAM_FAILURE.*misspelt"):
        native.compile("kernel void run() { misspelt; }", "")
    with (
        driver.failing("clGetProgramBuildInfo", -9999),
        pytest.raises(RuntimeError, match=r"(?s)clBuildProgram.*BuildInfo failed with error -9999"),
    ):
        native.compile("kernel void run() { misspelt; }", "")
    assert driver["clReleaseProgram"] == 2


@pytest.mark.parametrize(("limit", "group"), [(1, 1), (64, 64), (224, 128)])
@pytest.mark.parametrize("owner", ["device", "kernel"])
@mocked
def test_groups_keep_to_a_limit(driver, owner, limit, group):
    driver.describe(type="gpu", vendor="AMD", name="Radeon")  # Which prefers 256.
    driver["launch limit"] = limit
    if owner == "device":
        driver.describe(max_work_group_size=limit)
    else:
        driver["kernel limit"] = limit
    assert float(lw.sum(lw.to_device(np.arange(1, 1001, dtype=np.float32), "opencl"))) == 500500
    assert_usable()
    rng = np.random.default_rng(0)
    x = normal(rng, (2, 3, 5, 301))
    tensor = lw.to_device(x, "opencl")
    for call in (Call("l2_normalize"), Call("max_pool", 3, 2, 1), batch_norm_call(rng, 3)):
        call.verify(x, call(tensor).numpy())
    assert driver["largest group"] == group


def send_and_fetch(nbytes):
    x = np.frombuffer(np.random.default_rng(nbytes).bytes(nbytes), np.uint8)
    assert np.array_equal(lw.to_device(x, "opencl").numpy(), x)


@mocked
def test_shared_memory_is_mapped(driver):
    driver.describe(host_unified_memory=True)
    with driver.counting() as calls:
        send_and_fetch(5 * MIB + 3)
    assert calls["clEnqueueMapBuffer"] == calls["clEnqueueUnmapMemObject"] == 2
    assert calls["clEnqueueWriteBuffer"] == calls["clEnqueueReadBuffer"] == 0
    for nbytes in (1, 7, 16383, 16384, 16385):
        send_and_fetch(nbytes)


@mocked
def test_discrete_memory_is_staged_through_a_pinned_ring(driver):
    driver.describe(host_unified_memory=False)
    for nbytes in (1, 7, 4 * MIB - 1, 4 * MIB, 4 * MIB + 1, 70 * MIB + 3, 5):
        send_and_fetch(nbytes)
    assert driver["clEnqueueWriteBuffer"] == driver["clEnqueueReadBuffer"] > 7
    assert driver["clEnqueueMapBuffer"] == 1
    assert driver["unpinned transfers"] == driver["blocking transfers"] == 0


@either_memory
@mocked
def test_calls_on_tensors_start_their_work_and_do_not_wait(driver, shared):
    driver.describe(host_unified_memory=shared, type="gpu", vendor="ARM", name="Mali-G52")
    tensor = lw.to_device(np.ones((4, 4096), np.float32), "opencl")
    plan = lw.configure(lambda x: lw.sum(lw.activate(x, "relu")), tensor)
    plan.run(tensor), lw.sum(tensor)
    with driver.counting() as calls:
        results = [plan.run(tensor), lw.sum(tensor)]
    waits = ("clFinish", "clWaitForEvents", "clEnqueueMapBuffer", "clEnqueueReadBuffer")
    assert not any(calls[function] for function in waits)
    assert calls["clEnqueueNDRangeKernel"] >= 3
    assert calls["clFlush"] == 2
    lw.synchronize("opencl")
    assert driver["clFinish"] == 1
    assert [float(each) for each in results] == [16384, 16384]


@mocked
def test_a_plan_sets_its_buffers_again_only_if_they_may_have_changed(driver):
    driver.describe(global_mem_size=8 * MIB)
    x, y = (lw.to_device(np.full(4, value, np.float32), "opencl") for value in (-1, -2))
    plan = lw.configure(lambda x: lw.activate(x, "abs"), x)
    out = plan.run(x)

    def arguments_set(tensor):
        with driver.counting() as calls:
            plan.run(tensor, out=out)
        return calls["clSetKernelArg"] > 0, out.numpy()[0]

    assert [arguments_set(each) for each in (x, y, y)] == [(False, 1), (True, 2), (False, 2)]
    lw.to_device(np.ones(MIB // 2, np.float32), "opencl")  # Freed, so its handle may come back.
    assert arguments_set(y) == (True, 2)


@either_memory
@mocked
def test_threads_call_the_driver_one_at_a_time(driver, shared):
    driver.describe(host_unified_memory=shared)

    def total(n):
        return float(lw.sum(lw.to_device(np.ones(n, np.float32), "opencl")))

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(total, range(5000, 5300))) == list(range(5000, 5300))
    assert driver["calls at once"] == 0


@mocked
def test_destructors_do_not_wait_for_a_thread_that_waits_for_the_device(driver):
    driver.describe(global_mem_size=8 * MIB)
    tensor = lw.to_device(np.ones(MIB // 2, np.float32), "opencl")  # Too large for the pool.
    plan = lw.configure(lambda x: lw.activate(x, "abs"), tensor)
    driver.hold_finish(True)
    with driver.counting() as calls, ThreadPoolExecutor(1) as thread:
        thread.submit(lw.synchronize, "opencl")
        while not driver["clFinish"]:
            time.sleep(0.001)
        del tensor, plan
        driver.hold_finish(False)
    assert calls["clReleaseKernel"] == calls["clReleaseMemObject"] == 1


START = """
        import os, signal, threading, time
        import numpy as np
        import lanewise as lw
        x = np.ones(2**20, np.float32)
"""


def test_a_forked_child_is_refused_and_its_parent_carries_on(run_python, opencl):
    code = f"""{START}
        tensor, plan = lw.to_device(x, "opencl"), lw.configure(lw.sum, x, device="opencl")
        plan.run(x), plan.run(tensor), lw.sum(tensor)
        if os.fork() == 0:
            signal.alarm(20)
            for use in (
                lambda: lw.to_device(x, "opencl"),
                lambda: lw.sum(tensor),
                lambda: lw.activate(tensor, "relu", out=tensor),
                lambda: plan.run(x),
                lambda: plan.run(tensor),
                lambda: lw.synchronize("opencl"),
                tensor.numpy,
            ):
                try:
                    use()
                except RuntimeError as error:
                    print("after a fork" in str(error) and "spawn" in str(error))
            del tensor, plan
            print(int(lw.sum(x)))
        else:
            print(os.wait()[1], int(lw.sum(tensor)))
    """
    assert run_python(code).split() == [*["True"] * 7, "1048576", "0", "1048576"]


def test_a_child_forked_before_first_use_has_the_device(run_python, opencl):
    code = f"""{START}
        lw.sum(x)
        if os.fork() == 0:
            signal.alarm(60)
        else:
            print(os.wait()[1])
        print(int(lw.sum(lw.to_device(x, "opencl"))))
    """
    assert run_python(code).split() == ["1048576", "0", "1048576"]


@pytest.mark.parametrize(
    "ending",
    [
        "held = [lw.sum(tensor) for _ in range(50)]",
        "threading.Thread(target=work, daemon=True).start(); time.sleep(0.2)",
    ],
    ids=["work pending", "daemon thread at work"],
)
def test_exit_while_holding_a_tensor_is_clean(run_python, opencl, ending):
    code = f"""{START}
        tensor, plan = lw.to_device(x, "opencl"), lw.configure(lw.sum, x, device="opencl")
        plan.run(x)

        def work():
            while True:
                plan.run(x), plan.run(tensor)

        {ending}
        print("done")
    """
    assert run_python(code) == "done"


@pytest.mark.parametrize(
    ("kind", "vendor", "name", "row"),
    [
        ("gpu", "ARM", "Mali-T860", "Mali-T"),
        ("gpu", "ARM", "Mali-G610 r0p0", "Mali|Immortalis"),
        ("gpu", "ARM", "Immortalis-G715 MC11 r1p2", "Mali|Immortalis"),
        ("gpu", "QUALCOMM", "QUALCOMM Adreno(TM) 530", r"Adreno\D*[345]\d\d"),
        ("gpu", "QUALCOMM", "QUALCOMM Adreno(TM) 740", "Adreno|QUALCOMM"),
        ("gpu", "QUALCOMM", "QUALCOMM Adreno(TM)", "Adreno|QUALCOMM"),
        ("cuda", "NVIDIA Corporation", "NVIDIA H100 80GB HBM3", "^cuda "),
        ("gpu", "NVIDIA", "NV167", "NVIDIA"),
        ("gpu", "Advanced Micro Devices, Inc.", "gfx1030", "Advanced Micro Devices|AMD"),
        ("gpu", "AMD", "AMD Radeon RX 580 Series (polaris10)", "Advanced Micro Devices|AMD"),
        ("gpu", "Intel(R) Corporation", "Intel(R) UHD Graphics 620", "Intel"),
        ("cpu", "Intel(R) Corporation", "Intel(R) Xeon(R) Gold 6248", "^cpu "),
        ("cpu", "AuthenticAMD", "pthread-AMD EPYC 7B13", "^cpu "),
        ("gpu", "Imagination Technologies", "PowerVR B-Series BXE-4-32", ""),
    ],
)
def test_a_device_finds_its_row_of_the_vendor_table(kind, vendor, name, row):
    assert find_vendor(kind, vendor, name).pattern == row
