"""On a GPU, element-wise work is spliced into other kernels, within the device's limits."""

import re
from functools import reduce

import numpy as np
import pytest
from arrays import normal, pick, small_integers
from graphs import RandomGraph
from kernel_tour import check_fused_tour
from numpy.testing import assert_allclose, assert_array_equal
from test_fusion import best, frame, retrieval_head, sentence_head, stem, traffic

import lanewise as lw
from lanewise.backends.device import find_gpu
from lanewise.backends.gpu import groups

GAMMA = np.linspace(1, 2, 48, dtype=np.float32)
# Functions, their launches, their intermediates' bytes at most, and their inputs.
CHAINS = {
    "stem": (stem, 1, 0, ((2, 8, 16, 16),)),
    "retrieval head": (retrieval_head, 2, 2 * 64 * 4, ((2, 64, 7, 7),)),
    "sentence head": (sentence_head, 3, 4 * 49 * 4, ((4, 20, 48),), ((4, 20), "int64")),
    "frame": (frame, 1, 0, ((6, 8, 3), "uint8")),
    "best": (lambda x: best(x, 1), 1, 0, ((9, 48),)),
    "layer norm": (lambda x: lw.layer_norm(x, gamma=GAMMA, beta=GAMMA), 1, 0, ((9, 48),)),
    "reshaped": (lambda x: lw.softmax(x).reshape(-1), 1, 0, ((9, 48),)),
    "shuffle": (lambda x: x.reshape(9, 4, 12).transpose(0, 2, 1).reshape(9, 48), 1, 0, ((9, 48),)),
    "shared": (lambda x: (lw.sum(y := x * 2, 1), lw.max(y, 1)), 2, 0, ((9, 48),)),
}


@pytest.fixture
def gpu(gpu_id):
    return find_gpu("tests", gpu_id)


@pytest.fixture
def four_buffers(gpu, monkeypatch):
    """All that GLES 3.1 promises. The builder asserts that no kernel binds more."""
    monkeypatch.setattr(gpu, "max_buffers", 4)


@pytest.fixture
def some(request, rng):
    """As `sweep`, for tests that run only on a GPU."""

    def chosen(cases, count):
        cases = list(cases)
        is_full = request.config.getoption("full_sweeps")
        return cases if is_full else [cases[i] for i in rng.permutation(len(cases))[:count]]

    return chosen


def launches(plan):
    return len(re.findall(r"groups? of [\d,]+ item", plan.explain()))


@pytest.mark.usefixtures("four_buffers")
@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_has_few_launches_and_no_large_scratch(gpu, name):
    function, count, workspace, *infos = CHAINS[name]
    plan = lw.configure(function, *[lw.TensorInfo(*each) for each in infos], device=gpu.id)
    assert launches(plan) == count
    assert traffic(plan)[1] <= workspace


def test_work_is_spliced_into_each_kind_of_kernel(gpu, some):
    check_fused_tour(gpu.id, lambda stops: some(stops, 6))


@pytest.mark.usefixtures("four_buffers")
def test_random_graphs_with_four_buffers(rng, gpu, some):
    for _ in some(range(60), 2):
        shape = [pick(rng, [1, 3, 4, 13, 32]) for _ in range(rng.integers(1, 4))]
        inputs = [small_integers(rng, shape) for _ in range(3)]
        graph = RandomGraph(rng, inputs, rng.integers(4, 12))
        graph.verify(lw.configure(graph, *inputs, device=gpu.id).run(*inputs))


def test_a_group_binds_no_more_buffers_than_the_device_allows(rng, gpu, monkeypatch):
    def total(*arrays):
        return reduce(lw.add, arrays)

    inputs = list(small_integers(rng, (5, 9)))
    for limit, count in [(6, 1)] * (gpu.max_buffers >= 6) + [(4, 2)]:
        monkeypatch.setattr(gpu, "max_buffers", limit)
        plan = lw.configure(total, *inputs, device=gpu.id)
        assert launches(plan) == count
        assert_array_equal(plan.run(*inputs), total(*inputs))


def test_a_long_chain_is_cut_into_kernels_of_bounded_size(gpu):
    def count_up(x):
        return reduce(lw.add, [1] * (3 * groups.MAX_STEPS), x)

    x = np.arange(5, dtype=np.int32)
    plan = lw.configure(count_up, x, device=gpu.id)
    assert launches(plan) == 3
    assert_array_equal(plan.run(x), count_up(x))


def test_spliced_steps_round_and_wrap_as_they_would_alone(gpu):
    def chain(x, n):
        return lw.sum((x / 3).astype("float16").astype("float32") + (n * n + n), 1)

    x, n = np.float32([[1], [1000]]), np.int8([[100], [-77]])
    assert_array_equal(lw.configure(chain, x, n, device=gpu.id).run(x, n), chain(x, n))


@pytest.mark.only_on("opencl")
def test_float64_work_is_spliced_into_a_float32_kernel(rng, gpu):
    def chain(x):
        return lw.max((x - 1e9).astype("float32"), 1).astype("float64") + 1e9

    x = small_integers(rng, (3, 40)).astype(np.float64) + 1e9
    plan = lw.configure(chain, x, device=gpu.id)
    assert launches(plan) == 1
    assert_array_equal(plan.run(x), x.max(1))


def test_an_input_that_is_read_out_of_place_is_not_overwritten(rng, gpu):
    x = small_integers(rng, (70, 70))
    for function in (lambda x: x + x.transpose(), lambda x: lw.softmax(x) + x[::-1]):
        tensor = lw.to_device(x, gpu.id)
        lw.configure(function, tensor).run(tensor, out=tensor)
        assert_allclose(tensor.numpy(), function(x), 1e-5, 1e-6)


def test_the_plans_of_a_fused_function_share_one_upload(rng, gpu):
    weights = normal(rng, 1 << 16)
    scale = lw.fuse(lambda x: x * weights)
    tensors = [lw.to_device(np.ones((batch, 1), np.float32), gpu.id) for batch in (1, 2, 3)]
    before, *_ = gpu.native.usage()
    for tensor in tensors:
        scale(tensor)
    assert gpu.native.usage()[0] - before == weights.nbytes
    del scale
    assert gpu.native.usage()[0] == before
