"""Fixtures: targets, thread counts, seeded data and child interpreters."""

import os
import subprocess
import sys
import textwrap
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
import strict_egl

import lanewise as lw
from lanewise import _native, dispatch
from lanewise.backends.cpu.target import current as current_cpu_target
from lanewise.backends.device import find_gpu
from lanewise.backends.gpu.apis import APIS
from lanewise.backends.gpu.compile import Compiler, for_arrays
from lanewise.backends.gpu.support import require_support
from lanewise.dispatch import CACHE, select_target
from lanewise.dtypes import FLOAT64
from lanewise.graph.forms import Pointwise
from lanewise.plan import _trace

pytest.register_assert_rewrite("arrays", "calls", "typed")

OPENCL, GLES = GPUS = "opencl", "gles"
# The tests build hundreds of kernels and run each briefly. PoCL and llvmpipe take seconds to
# optimize one, and PoCL would build it again for its group size.
QUICK_BUILDS = {
    "POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable",
    "POCL_WORK_GROUP_SPECIALIZATION": "0",
    "GALLIVM_PERF": "nopt",
    "LP_NATIVE_VECTOR_WIDTH": "128",
}

HOW_TO_TEST = {
    "neon": "apt-get install g++-aarch64-linux-gnu qemu-user, then make test-arm",
    "avx2": "apt-get install g++-x86-64-linux-gnu qemu-user, then make test-x86",
    "avx512": "it needs a CPU with AVX-512, which qemu does not emulate",
}


def pytest_addoption(parser):
    parser.addoption(
        "--targets",
        default=os.environ.get("LANEWISE_CPU_TARGET") or ",".join([*_native.cpu_targets(), *GPUS]),
        type=lambda names: names.split(","),
        help="CPU targets, opencl or gles; a named CPU target that is missing fails (default: all)",
    )
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")
    parser.addoption("--full-sweeps", action="store_true", help="let a GPU run all of each sweep")
    parser.addoption(
        "--gles-minimums", action="store_true", help="give OpenGL ES only what 3.1 promises"
    )
    parser.addoption("--glslang", action="store_true", help="check each GLSL kernel with glslang")
    parser.addoption("--every", type=int, default=1, metavar="N", help="run only one test in N")
    parser.addoption(
        "--opencl-every", type=int, default=1, metavar="N", help="the same for the opencl target"
    )


def pytest_configure(config):
    for name, value in QUICK_BUILDS.items():
        os.environ.setdefault(name, value)
    # Kept from run to run, and apart from the user's own kernels and tunings.
    os.environ["LANEWISE_CACHE_DIR"] = str(config.rootpath / "build" / "test-cache")
    if config.getoption("gles_minimums") and not hasattr(config, "workerinput"):
        (folder := config.rootpath / "build" / "strict").mkdir(parents=True, exist_ok=True)
        os.environ |= strict_egl.build(folder)


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        metafunc.parametrize("target", metafunc.config.getoption("targets"), indirect=True)
    elif "gpu_id" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("only_on")
        metafunc.parametrize("gpu_id", only.args if only else GPUS, indirect=True)


def _api_of(item):
    """The GPU's API that a test runs on, if any."""
    given = item.callspec.params if hasattr(item, "callspec") else {}
    names = [given.get("target"), given.get("gpu_id"), *item.fixturenames]
    return next((name for name in names if name in GPUS), None)


@pytest.hookimpl(tryfirst=True)  # So that -m sees the mark.
def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if not (api := _api_of(item)):
            return True
        if item.get_closest_marker("vast"):  # OpenGL ES cannot count that far.
            is_asked = api == OPENCL and api in config.getoption("targets")
            return is_asked and any(gpu.properties.kind == "gpu" for gpu in APIS[api].gpus())
        if "target" in item.fixturenames:
            every = config.getoption("opencl_every") if api == OPENCL else 1
            if item.get_closest_marker("cpu_only") or zlib.crc32(item.name.encode()) % every:
                return False
        return api in config.getoption("targets")

    items[:] = list(filter(is_wanted, items))[:: config.getoption("every")]
    for item in filter(_api_of, items):
        item.add_marker("gpu")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("no_skips"):
        report.outcome = "failed"
    return report


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(f"Targets tested: {', '.join(config.getoption('targets'))}")
    for name, mend in HOW_TO_TEST.items():
        if name not in _native.cpu_targets():
            terminalreporter.write_line(f"This CPU cannot run the {name} target: {mend}")


def _id_of(api):
    try:
        return find_gpu("tests", api).id
    except RuntimeError as error:
        pytest.skip(str(error))


@pytest.fixture
def opencl():
    """The id of the best OpenCL device."""
    return _id_of(OPENCL)


@pytest.fixture(scope="session")
def gles():
    return _id_of(GLES)


@pytest.fixture
def gpu_id(request):
    """Run the test on the best device of each API."""
    return _id_of(request.param)


@pytest.fixture(autouse=True)
def _checked_as_gles(request, monkeypatch, tmp_path_factory):
    """With --glslang, each kernel built for OpenGL ES must also pass Khronos's compiler."""
    if _api_of(request.node) != GLES:
        yield
        return
    gpu, sources = find_gpu("tests", _id_of(GLES)), []
    build = gpu._load_or_compile
    monkeypatch.setattr(gpu, "_load_or_compile", lambda text: sources.append(text) or build(text))
    yield
    if sources and request.config.getoption("glslang"):
        folder = tmp_path_factory.mktemp("glsl")
        for i, source in enumerate(sources):
            (folder / f"{i}.comp").write_text(source)
        check = subprocess.run(["glslangValidator", *folder.iterdir()], capture_output=True)
        assert check.returncode == 0, check.stdout.decode()


def _is_beyond(gpu, graph):
    """Whether the device refuses a graph, as it may if that has a type which the device lacks."""
    try:
        require_support(graph, gpu)
    except TypeError:
        values = [value for node in graph.nodes for value in node.inputs if value is not None]
        results = [dtype for node in graph.nodes for _, dtype in node.results]
        has_float64 = FLOAT64 in results or any(
            isinstance(node.form, Pointwise) and node.form.dtype == FLOAT64 for node in graph.nodes
        )
        assert has_float64 or any(value.dtype.itemsize == 8 for value in values)
        return True
    return False


@pytest.fixture
def target(request, monkeypatch):
    """Run the test once on each CPU target, and once on each GPU API.

    There, calls on NumPy arrays make the round trip that a plan for the device makes. Those in a
    type that it lacks go to the CPU, so that the rest of their test still runs.
    """
    previous = lw.cpu_target()
    if request.param in GPUS:
        gpu = find_gpu("tests", _id_of(request.param))
        on_cpu, configure = dispatch.compile_graph, lw.configure

        def compile_graph(graph, strides, out_strides, *others):
            if _is_beyond(gpu, graph):
                return on_cpu(graph, strides, out_strides, *others)
            compiled = Compiler(graph, gpu).compile(strides)
            executable = for_arrays(compiled, strides, out_strides, current_cpu_target())
            return SimpleNamespace(executable=executable)

        def configure_on_gpu(function, *inputs, device=gpu.id, **options):
            if device == gpu.id and not gpu.properties.has_float64:
                device = "cpu" if _is_beyond(gpu, _trace(function, inputs, device)[0]) else device
            return configure(function, *inputs, device=device, **options)

        monkeypatch.setattr(dispatch, "compile_graph", compile_graph)
        monkeypatch.setattr(lw, "configure", configure_on_gpu)
        CACHE.clear()
    else:
        select_target(request.param)
    yield request.param
    select_target(previous)


@pytest.fixture
def flushed(target):
    """Makes zeros of subnormal floats for OpenGL ES, where many GPUs do that themselves."""
    return lambda x: np.where(abs(x) < np.finfo(x.dtype).tiny, 0, x) if target == GLES else x


@pytest.fixture
def four_threads():
    """Split large work even on one core. The test may go on to set any other count."""
    previous = lw.get_num_threads()
    lw.set_num_threads(4)
    yield
    lw.set_num_threads(previous)


@pytest.fixture(params=["float32", "float16"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name, so that a failure repeats when it is run alone."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def sweep(request, target, rng):
    """Gives every case to a CPU target, and a few to a GPU, which compiles a kernel for each."""

    def cases_to_run(cases, on_gpu=1):
        cases = list(cases)
        if target not in GPUS or request.config.getoption("full_sweeps"):
            return cases
        return [cases[i] for i in rng.permutation(len(cases))[:on_gpu]]

    return cases_to_run


@pytest.fixture
def run_python():
    """Run code in a new interpreter, with extra environment variables, and return its output."""

    def run(code, **variables):
        child = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert child.returncode == 0, child.stderr
        return child.stdout.strip()

    return run
