"""OpenGL ES finds its device, leaves its host alone, and fails clearly."""

import ctypes
import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from strict_egl import DEFAULT_DISPLAY, SURFACELESS, strictly

import lanewise as lw
from lanewise.backends.device import find_device, find_gpu

pytest_plugins = ["mock_driver", "strict_egl"]
pytestmark = pytest.mark.process


def total(size=999):
    return float(lw.sum(lw.to_device(np.ones(size, np.float32), "gles")))


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({"devices": 3, "hardware": 2}, 2),
        ({"devices": 2, "hardware": 2, "broken": 1}, 2),
        ({"hardware": SURFACELESS}, SURFACELESS),
        ({"hardware": DEFAULT_DISPLAY}, DEFAULT_DISPLAY),
        ({"has platforms": 0, "has surfaceless contexts": 0}, DEFAULT_DISPLAY),
        ({"broken": 1}, SURFACELESS),
        ({}, 1),
    ],
    ids=str,
)
@strictly
def test_hardware_comes_first_and_then_what_needs_no_window(numbers, changes, place):
    for name, value in changes.items():
        numbers[name] = value
    assert total() == 999
    assert (numbers["place"], numbers["live contexts"]) == (place, 1)


def test_a_missing_driver_is_a_clear_error(run_python, tmp_path):
    code = """
        import lanewise as lw
        from lanewise.cli import main
        print("gles" in [device.id for device in lw.devices()], lw.sum([1, 2]))
        print(lw.validate(lw.sum, lw.TensorInfo((3,)), device="gles").message)
        main(["info"])
    """
    for variables, cause in [
        ({"LANEWISE_EGL_LIBRARY": str(tmp_path / "libEGL.so")}, "No such file"),
        ({"LANEWISE_EGL_LIBRARY": "libm.so.6"}, "libm.so.6 has no eglGetProcAddress"),
    ]:
        first, message, *info = run_python(code, **variables).splitlines()
        assert first == "False 3"
        assert "no OpenGL ES device was found" in message
        assert cause in message
        assert "libegl-mesa0" in message
        assert any(cause in line for line in info)


def refusal(numbers):
    with pytest.raises(RuntimeError, match="no OpenGL ES device") as caught:
        total()
    assert numbers["live contexts"] == 0
    return str(caught.value)


def test_a_driver_without_compute_shaders_is_named(run_strictly):
    if "Mesa" in find_device("gles").driver:
        assert "3.0 Mesa" in run_strictly(refusal, MESA_GLES_VERSION_OVERRIDE="3.0")
    nowhere = {"__EGL_VENDOR_LIBRARY_FILENAMES": os.devnull}
    assert "the default display: it has no driver" in run_strictly(refusal, **nowhere)


@pytest.mark.usefixtures("gles")
def test_egl_is_loaded_only_when_it_is_asked_for(run_python):
    code = """
        import numpy as np, lanewise as lw
        def is_loaded():
            return "libEGL" in open("/proc/self/maps").read()
        print(lw.sum(np.ones(3)), is_loaded(), lw.to_device([1.0], "gles").device, is_loaded())
    """
    assert run_python(code) == "3.0 False gles True"


def host_application(_numbers):
    """Has a desktop context current, with an error that it has not yet read."""
    egl, pointer = ctypes.CDLL("libEGL.so.1"), ctypes.c_void_p
    egl.eglGetProcAddress.restype = pointer

    def call(name, result, *arguments):
        return ctypes.CFUNCTYPE(result)(egl.eglGetProcAddress(name.encode()))(*arguments)

    opengl, surfaceless, invalid_enum = 0x30A2, 0x31DD, 0x0500
    display = pointer(call("eglGetPlatformDisplayEXT", pointer, surfaceless, None, None))
    assert egl.eglInitialize(display, None, None)
    assert egl.eglBindAPI(opengl)
    context = pointer(call("eglCreateContext", pointer, display, None, None, None))
    assert egl.eglMakeCurrent(display, None, None, context)
    call("glEnable", None, 1)

    tensor = lw.to_device(np.ones(999, np.float32), "gles")
    assert float(lw.sum(tensor)) == 999
    assert call("eglGetCurrentContext", pointer) == context.value
    assert egl.eglQueryAPI() == opengl
    assert call("glGetError", ctypes.c_uint) == invalid_enum
    # The display is the same one, but a context that is current outlives this.
    assert egl.eglTerminate(display)
    assert float(lw.sum(tensor * 2)) == 1998


def test_the_hosts_context_is_left_as_it_was(run_strictly):
    run_strictly(host_application)


@strictly
def test_any_thread_may_be_the_first_and_all_may_work_at_once(numbers):
    with ThreadPoolExecutor(8) as threads:
        sizes = list(range(990, 1190))
        assert list(threads.map(total, sizes)) == sizes
    assert (total(), numbers["live contexts"]) == (999, 1)


@pytest.mark.usefixtures("gles")
def test_a_forked_child_gets_an_error_and_a_busy_process_exits(run_python):
    code = """
        import os, sys, threading, numpy as np, lanewise as lw
        tensor = lw.to_device(np.ones(1 << 16, np.float32), "gles")
        lw.sum(tensor)
        if os.fork() == 0:
            for use in (lambda: lw.sum(tensor), tensor.numpy, lambda: lw.synchronize("gles")):
                try:
                    use()
                except RuntimeError as error:
                    print("spawn" in str(error))
            del tensor
            sys.exit(3)
        print(os.waitstatus_to_exitcode(os.wait()[1]), float(lw.sum(tensor)))
        results = [lw.sum(tensor) for _ in range(500)]
    """
    assert run_python(code).split() == ["True"] * 3 + ["3", "65536.0"]


@strictly
def test_running_out_of_memory_is_survived(numbers):
    assert total() == 999
    numbers["glBufferData failures"] = 2  # The pool asks again, once it has freed all that it can.
    with pytest.raises(MemoryError, match="glBufferData"):
        total(1 << 20)
    assert total(1 << 20) == 1 << 20


@strictly
def test_no_result_is_given_after_a_launch_has_failed(numbers):
    tensor = lw.to_device(np.ones(9, np.float32), "gles")
    numbers["glDispatchCompute failures"] = 1
    result = tensor + 1
    for _ in range(2):
        with pytest.raises(
            RuntimeError, match="glDispatchCompute failed with GL_INVALID_OPERATION"
        ):
            result.numpy()


@strictly
def test_a_compilers_complaint_is_passed_on(numbers):
    source = "#version 310 es\nlayout(local_size_x = 1) in; void main() { nonsense(); }"
    with pytest.raises(RuntimeError, match=r"(?s)glCompileShader failed.*nonsense"):
        find_gpu("tests", "gles").native.compile(source, "")
    for binary in (b"", b"not a binary at all"):
        with pytest.raises(RuntimeError, match="OpenGL ES"):
            find_gpu("tests", "gles").native.load(binary, "")
    assert total() == 999


def count_compiles(numbers):
    assert total() == 999
    return numbers["compiled"]


def test_a_second_process_compiles_nothing(run_strictly, tmp_path):
    counts = [run_strictly(count_compiles, LANEWISE_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert counts == [1, 0]


@strictly
def test_plans_and_tensors_leave_no_buffer_behind(numbers):
    gc.disable()
    x, counts = np.ones((2, 3, 40, 40), np.float32), []
    for _ in range(30):
        plan = lw.configure(lambda x: lw.sum(lw.pad(x, 1)), x, device="gles")
        assert plan.run(x) == float(plan.run(lw.to_device(x, "gles"))) == x.size
        del plan
        lw.synchronize("gles")
        lw.synchronize("gles")  # The first may have been given before a job that left a release.
        counts.append(numbers["live buffers"])
    assert len(set(counts[5:])) == 1


@strictly
def test_groups_that_one_axis_cannot_hold_go_in_rows(numbers):
    numbers["groups"] = 7
    x = np.arange(50_003, dtype=np.int32)
    tensor = lw.to_device(x, "gles")
    assert (lw.add(tensor, 1, out=tensor).numpy() == x + 1).all()
    assert int(lw.sum(tensor)) == (x + 1).sum()


@pytest.mark.parametrize("limit", ["group", "shared", "buffers", "groups", "binding", "barriers"])
@strictly
def test_the_strict_device_would_notice(numbers, limit):
    x = lw.to_device(np.ones((999, 999), np.float32), "gles")
    gpu = find_gpu("tests", "gles")
    gpu._load_or_compile = lambda source: gpu.native.compile(source, "")
    numbers[limit], numbers["drops barriers"] = 1, limit == "barriers"
    with pytest.raises(RuntimeError, match="OpenGL ES: "):
        lw.sum(x, 1).numpy()
