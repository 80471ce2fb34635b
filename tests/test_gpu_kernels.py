"""The GPU kernels are free of races, keep to their dialect, and are built once for any batch."""

import math
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from arrays import normal, pick, small_integers, with_special_values
from calls import POOLS, Call, batch_norm_call
from kernel_tour import check_fused_tour, check_on, check_tour, check_typed_tour
from typed import FLOATS, WHOLE, Typed, quantized_sample

import lanewise as lw
from lanewise.backends.device import find_gpu
from lanewise.backends.gpu import builder, lines, sources, window_pass
from lanewise.dispatch import CACHE

TESTS = Path(__file__).parent
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
# One of each kind of State, and every other kernel.
SOME_OPERATORS = ("sum", "argmax", "l2_normalize", "batch_norm", "max_pool", "pad", "max_unpool")


@pytest.fixture
def gpu(gpu_id):
    """The device, with no call remembered from before the test or kept after it."""
    CACHE.clear()
    yield find_gpu("tests", gpu_id)
    CACHE.clear()


@pytest.fixture(params=[False, True], ids=["two launches", "joined"])
def either_fence(request, gpu, monkeypatch):
    monkeypatch.setattr(gpu, "vendor", gpu.vendor._replace(has_device_fence=request.param))


@pytest.fixture
def programs(gpu, monkeypatch):
    """The text of every program that the test asks for, by its kernel's name and defines."""
    asked, program = {}, gpu._program

    def record(name, defines):
        asked[name, tuple(defines.items())] = name, defines
        return program(name, defines)

    monkeypatch.setattr(gpu, "_program", record)
    return asked


@pytest.fixture
def under_oclgrind(run_python, tmp_path):
    """Runs code on the simulator, and gives its output and what the simulator found."""
    if not OCLGRIND.exists():
        pytest.skip("apt-get install oclgrind")

    def run(code):
        log = tmp_path / "oclgrind.log"
        output = run_python(
            code,
            PYTHONPATH=os.pathsep.join([str(TESTS), *sys.path]),
            LANEWISE_CACHE_DIR=str(tmp_path),  # Reports on a cached binary have no source lines.
            LANEWISE_OPENCL_LIBRARY="libOpenCL.so.1",
            OCL_ICD_VENDORS=str(OCLGRIND),
            OCLGRIND_CHECK_API="1",
            OCLGRIND_DATA_RACES="1",
            OCLGRIND_UNIFORM_WRITES="1",
            OCLGRIND_MAX_ERRORS="1000000",
            OCLGRIND_LOG=str(log),
        )
        return output, log.read_text()

    return run


def tour_code(dtype, has_device_fence, names=None):
    return f"""
        import lanewise as lw
        from lanewise.backends.device import find_gpu
        from kernel_tour import check_tour
        gpu = find_gpu("tests", "opencl")
        gpu.vendor = gpu.vendor._replace(has_device_fence={has_device_fence})
        gpu.capacity = 4096  # The simulator is too small for any line to be cut.
        print(gpu.properties.name, check_tour("opencl", "{dtype}", {names}) > 30)
    """


@pytest.mark.kernel_tools
@pytest.mark.process
@pytest.mark.usefixtures("opencl")
def test_oclgrind_finds_no_race_and_no_stray_access(under_oclgrind, dtype):
    assert under_oclgrind(tour_code(dtype, False)) == ("Oclgrind Simulator True", "")


@pytest.mark.kernel_tools
@pytest.mark.process
@pytest.mark.usefixtures("opencl")
def test_oclgrind_finds_nothing_in_elements_of_other_sizes(under_oclgrind):
    code = """
        from kernel_tour import check_typed_tour
        print(check_typed_tour("opencl") > 30)
    """
    assert under_oclgrind(code) == ("True", "")


@pytest.mark.kernel_tools
@pytest.mark.process
@pytest.mark.usefixtures("opencl")
def test_oclgrind_finds_nothing_in_spliced_work(under_oclgrind):
    code = """
        from lanewise.backends.device import find_gpu
        from kernel_tour import check_fused_tour
        find_gpu("tests", "opencl").capacity = 4096
        print(check_fused_tour("opencl") > 30)
    """
    assert under_oclgrind(code) == ("True", "")


@pytest.mark.kernel_tools
@pytest.mark.process
@pytest.mark.usefixtures("opencl")
def test_groups_that_join_share_nothing_but_what_their_fence_orders(under_oclgrind):
    """Oclgrind knows no fence between groups, so it must report those loads, and nothing else."""
    output, log = under_oclgrind(tour_code("float32", True, ("sum", "argmax", "l2_normalize")))
    assert output == "Oclgrind Simulator True"
    assert set(re.findall(r"^\w[\w -]+?(?= at |$)", log, re.MULTILINE)) == {"Read-write data race"}
    # Only FOLD_STATES reads what this stores, though its loads may be put down to a callee's line.
    assert log.count("STORE_SEGMENT(parts)") == log.count("Read-write data race")
    assert "FOLD_STATES" in log


@pytest.mark.kernel_tools
@pytest.mark.process
@pytest.mark.usefixtures("opencl")
def test_oclgrind_would_find_a_missing_barrier(under_oclgrind):
    _, log = under_oclgrind("""
        import numpy as np, lanewise as lw
        from lanewise.backends.gpu import sources
        read = sources._read
        sources._read = lambda name: read(name).replace("sync();", "")
        lw.sum(lw.to_device(np.ones(999, np.float32), "opencl")).numpy()
    """)
    assert "data race" in log


@pytest.mark.kernel_tools
@pytest.mark.only_on("gles")
def test_the_tours_reach_every_kernel_and_are_right_as_glsl(gpu, programs, monkeypatch, dtype):
    # As a GPU that would like larger groups than the minimum, and has a fence or not.
    greedy = gpu.vendor._replace(group=256, growth=4, has_device_fence=dtype == "float32")
    monkeypatch.setattr(gpu, "vendor", greedy)
    check_tour(gpu.id, dtype)
    check_fused_tour(gpu.id) if dtype == "float32" else check_typed_tour(gpu.id)
    others = {"average" if dtype == "float32" else "transpose"}
    assert {name for name, _ in programs.values()} == set(sources.KERNELS) - others


@pytest.mark.usefixtures("either_fence")
def test_lines_that_are_cut_into_segments(rng, gpu, dtype):
    cases = [((70001,), 0), ((3, 40001), 1), ((9001, 7), 0), ((5, 3, 9001), (0, 2))]
    for shape, axis in cases:
        for name in ("sum", "prod", "var", *["argmin", "l2_normalize"] * isinstance(axis, int)):
            call = Call(name, axis)
            for _ in range(2):  # The first must leave the counters as it found them.
                check_on(gpu.id, call, call.sample(rng, shape, dtype))


@pytest.mark.usefixtures("either_fence")
@pytest.mark.only_on("opencl")
def test_lines_of_wide_lanes_that_are_cut_into_segments(rng, gpu):
    for name, dtype in ("sum", "uint8"), ("argmin", "int64"), ("prod", "float64"):
        call = Typed(name, 0)
        check_on(gpu.id, call, call.sample(rng, (9001, 7), dtype))
    for size in (1e-200, 1, 1e200):  # The squares are kept at another scale for each.
        check_on(gpu.id, Typed("std"), rng.standard_normal(70001) * size)


def test_long_lines_across_rows_are_scaled_by_a_map(rng, gpu, monkeypatch, dtype):
    monkeypatch.setattr(lines, "MIN_FACTORED_BYTES", 0)
    monkeypatch.setattr(gpu, "vendor", gpu.vendor._replace(growth=1))
    call = Call("l2_normalize", 1)
    for shape in [(3, 600, 7), (2, 1100, 12)]:
        x = normal(rng, shape, dtype)
        assert "map: scale" in lw.configure(call, x, device=gpu.id).explain()
        check_on(gpu.id, call, with_special_values(rng, x, 0.001), in_place=True)


@pytest.mark.only_on("opencl")
def test_kernels_that_count_in_64_bits(gpu, programs, monkeypatch):
    monkeypatch.setattr(builder, "LONG_INDEX_FROM", 0)
    check_tour(gpu.id, "float32", SOME_OPERATORS)
    assert all(defines["LONG_INDEX"] for _, defines in programs.values())


def test_random_windows_that_are_compiled_in(rng, gpu, programs, monkeypatch):
    monkeypatch.setattr(window_pass, "MIN_FIXED_ELEMENTS", 0)
    for _ in range(40):
        layout = pick(rng, ["NCHW", "NCHW", "NHWC", "NCW", "NWC", "NCDHW"])
        rank = len(layout) - 2
        size, stride = rng.integers(1, [[5], [4]], (2, rank)).tolist()
        padding = [rng.integers(0, n, 2).tolist() for n in size]
        options = {"layout": layout, "ceil_mode": pick(rng, [False, True])}
        name = pick(rng, [*POOLS, "max_pool"])
        if name == "max_pool":
            options["dilation"] = rng.integers(1, 3, rank).tolist()
            options["return_indices"] = pick(rng, [False, True])
        else:
            options["exclude_padding"] = pick(rng, [False, True])
        extents = {"N": 2, "C": pick(rng, [1, 3, 4, 5]), "D": 7, "H": pick(rng, [7, 19])}
        shape = [extents.get(letter, pick(rng, [8, 9, 14, 24])) for letter in layout]
        x = small_integers(rng, shape, pick(rng, ["float32", "float16"]))
        call = Call(name, size, stride, pick(rng, [padding, "same"]), **options)
        check_on(gpu.id, call, with_special_values(rng, x, 0.01))
    assert all(defines["IS_FIXED"] for _, defines in programs.values())


def largest_batch(gpu):
    """Slices have kernels of their own."""
    return 100_000 if gpu.max_binding == math.inf else 10_000


def test_a_new_batch_size_needs_no_new_kernel(rng, gpu, programs):
    image, table = (4, 12, 14), (3,)
    axes = [None, 0, 1, (2, 3), (0, 2, 3), (0, 1)]
    cases = [
        *((Call(name, axis), image) for name in ("sum", "argmax") for axis in axes),
        *((Call("sum", axis), table) for axis in (None, 0, 1)),
        *((Call("l2_normalize", axis), shape) for axis in (0, 1) for shape in (image, table)),
        (Call("l2_normalize", 1), (600, 3)),
        (batch_norm_call(rng, 4), image),
        (Call("activate", activation="relu"), table),
        (Call("max_pool", 3, 2, 1, return_indices=True), image),
        (Call("avg_pool", 3, 1, 1, layout="NHWC"), image),
        (Call("avg_pool", 2, layout="NCW"), (4, 200)),
        (Call("avg_pool", "global"), image),
        (Call("pad", ((0, 0), (0, 0), (1, 1), (1, 1))), image),
        (Call("pad", 0), table),
    ]
    for call, shape in cases:
        programs.clear()
        counts = []
        for batch in (1, 2, 3, 4, 7, 64, 1000, largest_batch(gpu)):
            lw.configure(call, lw.TensorInfo((batch, *shape)), device=gpu.id)
            counts.append(len(programs))
        assert counts == counts[:1] * len(counts), call


def test_a_new_batch_size_of_integers_needs_no_new_kernel(gpu, programs):
    for call in Call("sum"), Call("mean", (0, 2)), Call("sum", 1), Call("avg_pool", "global"):
        programs.clear()
        counts = set()
        for batch in (1, 3, 1000, largest_batch(gpu)):
            info = lw.TensorInfo((batch, 4, 12, 14), "uint8", scale=0.1)
            lw.configure(call, info, device=gpu.id)
            counts.add(len(programs))
        assert len(counts) == 1, call


def test_a_chain_needs_no_new_kernel_for_a_new_batch_size_or_constant(rng, gpu, programs):
    def chains(x, frames, mask):
        bias, gamma, scale = normal(rng, (4, 1, 1)), normal(rng, 14), rng.uniform(1, 2)
        return (
            lw.max_pool(x * scale + bias, 3, 2, 1),
            lw.quantize(lw.l2_normalize(lw.mean(x, 1, where=mask[..., None, None])), scale),
            lw.layer_norm(x + bias, gamma=gamma, epsilon=scale),
            lw.softmax(x[:, 1:] * scale, 1),
            (frames[..., ::-1] / normal(rng, 3)).transpose(0, 3, 1, 2),
        )

    counts = set()
    for batch in (1, 2, 3, 64, 10_001):
        infos = ((batch, 4, 12, 14), "float32"), ((batch, 6, 8, 3), "uint8"), ((batch, 4), "bool")
        lw.configure(chains, *[lw.TensorInfo(*each) for each in infos], device=gpu.id)
        counts.add(len(programs))
    assert len(counts) == 1


def test_a_new_scale_or_zero_point_needs_no_new_kernel(gpu, programs):
    def model(t):
        pooled, indices = lw.max_pool(lw.activate(t, "relu6"), 2, return_indices=True)
        return (
            lw.avg_pool(lw.pad(t, 1), 3, 1, 1),
            lw.max_unpool(pooled, indices, (12, 14)),
            lw.mean(t, 1),
            lw.quantize(lw.l2_normalize(t), t.scale / 2, t.zero_point),
        )

    counts = set()
    for scale, zero_point in (0.1, 0), (1, 255), (2, 7):
        info = lw.TensorInfo((2, 4, 12, 14), "uint8", scale=scale, zero_point=zero_point)
        lw.configure(model, info, device=gpu.id)
        counts.add(len(programs))
    assert len(counts) == 1


@pytest.mark.parametrize("error", ["1.0000004f", "0.9999996f"])
def test_quantizing_is_exact_although_division_is_not(rng, gpu, monkeypatch, error):
    read = sources._read
    assert "clamp(divided(a, b)," in read("conversions.cl")
    monkeypatch.setattr(gpu, "_built", {})
    monkeypatch.setattr(
        sources,
        "_read",
        lambda name: read(name).replace("(divided(a, b),", f"(divided(a, b) * {error},"),
    )
    for scale in np.float32([*rng.uniform(0.01, 3, 8), 1, 1e-37, 1e-42, 1e33]):
        ties = np.arange(-32768, 32768, 0.5, dtype=np.float32) * scale
        x = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
        check_on(gpu.id, Typed("quantize", scale, 0, "int16"), x)


def test_a_result_of_another_type_may_have_another_order(rng, gpu):
    t, call = quantized_sample(rng, (5, 7), "uint8"), Typed("quantize", 0.3, -9, "int16")
    out = lw.to_device(lw.quantized(np.zeros((5, 7), np.int16, "F"), 0.3, -9), gpu.id)
    call.verify(t, lw.to_device(call(lw.to_device(t, gpu.id), out=out), "cpu"))


def test_statistics_of_any_range_are_read_without_float64(gpu):
    x = np.float32([[1e30, 1e-30, 16_777_218, 3, 1]])
    mean = np.array([0, 0, 16_777_216.75, -5, 0])
    var = np.array([1e60, 1e-60, 1, 4, np.inf])
    operands = [lw.to_device(each, gpu.id) for each in (x, mean, var)]
    y = lw.batch_norm(*operands, epsilon=0).numpy()
    np.testing.assert_allclose(y, [[1, 1, 1.25, 4, 0]], rtol=1e-6)


@pytest.mark.parametrize("statistic_type", [*WHOLE, *FLOATS])
def test_statistics_may_have_any_type(rng, gpu, statistic_type):
    call = Typed("astype", statistic_type)
    mean, var = call.sample(rng, (2, 5), statistic_type)
    var = np.where(var > 0, var, var.dtype.type(1))
    for x_type in ["float32"] + ["float64"] * gpu.properties.has_float64:
        x = normal(rng, (3, 5), x_type)
        y = lw.batch_norm(*[lw.to_device(each, gpu.id) for each in (x, mean, var)]).numpy()
        Typed("batch_norm", mean.astype(np.float64), var.astype(np.float64)).verify(x, y)
