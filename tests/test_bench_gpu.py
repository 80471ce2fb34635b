"""The benchmark runner on an OpenCL device. Cases are tiny and few, since each builds kernels."""

import json
import math
import sys
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import test_bench
from test_bench import NEEDS_EXTRA, POOL, ROW_SUMS, case_of

import lanewise as lw
from lanewise.backends.device import find_device
from lanewise.bench import data
from lanewise.bench.binding import bind_steps
from lanewise.bench.cases import Case, select_cases, shipped_cases
from lanewise.bench.gpu import arena, report, sample
from lanewise.bench.gpu.floor import Floor
from lanewise.bench.gpu.race import race
from lanewise.bench.gpu.timing import LAUNCHES, Queued, time_queued
from lanewise.bench.operation import outputs
from lanewise.bench.peers import COMPILED, EAGER, GPU_PEERS
from lanewise.bench.problem import pose
from lanewise.bench.random_cases import random_cases
from lanewise.bench.results import PeerTime, Result

# The fixtures of the CPU's tests serve here too.
bench, case_file, no_waiting = test_bench.bench, test_bench.case_file, test_bench.no_waiting

FLOOR = Floor({"slow": 1e8, "fast": 1e9}, {"slow": 1e-5, "fast": 1e-6})
NORM = {"op": "batch_norm", "layout": "NHWC", "activation": "relu"}


@pytest.fixture(autouse=True)
def small_copies(monkeypatch):
    monkeypatch.setattr(arena, "LARGE_BYTES", 4096)


def test_the_shipped_cases_have_a_target_set():
    cases = shipped_cases(gpu=True)
    assert len(cases) == 45
    assert len(list(select_cases(cases[:21], dtypes=["float32", "float16"], single=True))) == 18


def test_random_cases_are_valid_and_mostly_large(rng):
    cases = list(islice(random_cases(1, gpu=True), 500))
    sizes = np.array([math.prod(case.shape) * np.dtype(case.dtype).itemsize for case in cases])
    assert all(bind_steps(case, rng) for case in cases)
    assert sizes.min() < 1e6 < 3e7 < np.median(sizes) < sizes.max() <= 5e8


def test_data_drawn_in_parallel_repeats_between_runs_but_not_between_chunks(monkeypatch, rng):
    monkeypatch.setattr(data, "_CHUNK", 50)
    (first,) = bind_steps(case_of((7, 25), {"op": "sum"}), rng)
    x, again = (data.make_input_in_parallel(first, np.random.default_rng(0)) for _ in range(2))
    assert x.shape == first.shape
    assert np.array_equal(x, again)
    assert np.unique(x).size == x.size


@pytest.mark.parametrize(
    "case",
    [
        case_of((90, 7), {"op": "sum"}),
        case_of((7, 90), {"op": "sum", "axis": 0}),
        case_of((5, 30, 40), {"op": "max", "axis": 0, "keepdims": True}),
        case_of((20, 9, 30), {"op": "l2_normalize", "axis": 1}),
        case_of((30, 40), {"op": "activate", "activation": "tanh"}),
        case_of((9, 8, 10, 40), NORM),
        case_of((9, 8, 10, 12), {"op": "max_pool", **POOL, "return_indices": True}),
        case_of((9, 30, 8), {"op": "pad", "width": [[0, 0], [1, 2], [0, 0]], "mode": "edge"}),
        case_of((4, 9, 30, 5), NORM, {"op": "mean", "axis": 0}, {"op": "var", "axis": 0}),
        case_of((30, 9, 20), {"op": "mean", "axis": 1, "where": [30, 9, 1]}),
        case_of((30, 9, 20), {"op": "add", "other": [30, 9, 20]}, {"op": "layer_norm"}),
        case_of((30, 9, 20), {"op": "where", "condition": [9, 20], "other": [20]}),
        case_of((30, 9, 3), {"op": "slice", "index": "..., ::-1"}, {"op": "transpose"}),
        case_of((30, 18), {"op": "reshape", "shape": [-1, 2, 9]}, {"op": "softmax"}),
        case_of((30, 18), {"op": "max", "axis": 1, "return_indices": True}),
    ],
    ids=lambda case: case.name,
)
def test_a_sample_notices_a_wrong_end_or_shape(case, monkeypatch, rng):
    monkeypatch.setattr(sample, "SAMPLE_ELEMENTS", 200)
    problem = pose(case, rng)
    answer = sample.SampledAnswer(problem.operations, problem.inputs, rng)
    right, *operands = problem.inputs
    for o in problem.operations:
        right = o.reference_kernel()(right, *[operands.pop(0) for _ in o.operands])
    right = [y.astype(np.float32) if y.dtype == np.float64 else y for y in outputs(right)]
    values, *indices = outputs(right)

    assert answer.fault(right) is None
    assert "shape" in answer.fault([np.stack([values, values]), *indices])
    for end in (0, -1):
        wrong = np.array(values)
        wrong.flat[end] += 5
        assert "expected" in answer.fault([wrong, *indices])


def test_the_floor_is_the_best_copy_or_the_best_launch():
    assert FLOOR.seconds(4) == 1e-6
    assert FLOOR.seconds(10**6) == 1e-3


def test_launches_share_a_wait_and_an_error_stops_only_its_contestant():
    log = []
    logged = Queued(lambda: log.append("l"), lambda: log.append("w"))
    seconds, errors = time_queued({"broken": Queued(lambda: 1 / 0, list), "logged": logged}, 2)
    assert list(seconds) == ["logged"]
    assert "ZeroDivisionError" in errors["broken"]
    assert "".join(log).endswith("w" + "l" * LAUNCHES + "w")


def test_each_baseline_has_its_own_ratios_and_summary():
    def result(name, plan, peers):
        seconds = {"plan": plan, "call": 8, "floor": 1}
        times = {peer: PeerTime(time, "") for peer, time in peers.items()}
        return Result(Case(name, "", (), (NORM,)), "timed", None, seconds, times)

    results = [result("a", 1, {EAGER: 8, COMPILED: 2}), result("b", 4, {EAGER: 2})]
    summary = report.results_document(results, FLOOR)["summary"]
    row = report.Table([each.case for each in results]).row(results[1])

    assert summary["floor"]["plan"]["geometric_mean"] == pytest.approx(0.5)
    assert summary[EAGER]["plan"]["geometric_mean"] == pytest.approx(2)
    assert summary[EAGER]["plan"]["worst_case"] == "b"
    assert summary[COMPILED]["call"]["cases"] == 1
    assert row.split()[-6:] == ["0.25x", "0.50x", "-", "0.12x", "0.25x", "-"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--device", "abacus"], "abacus"),
        (["--device", "opencl", "--peers", "numpy"], "not numpy"),
        (["--peers", COMPILED], "only on a GPU"),
        (["--tune"], "add --device"),
    ],
)
def test_misuse_is_refused(bench, arguments, message):
    status, output = bench(*arguments)
    assert status == 2
    assert message in output


@pytest.fixture
def bench_alone(bench, opencl, monkeypatch, tmp_path):
    """Runs the command without PyTorch, and returns its status, its output and its JSON."""
    monkeypatch.setitem(sys.modules, "torch", None)

    def run(*arguments):
        path = tmp_path / "results.json"
        status, output = bench("--device", opencl, "--json", path, *arguments)
        return status, output, json.loads(path.read_text())

    return run


def test_lanewise_is_timed_without_peers(bench_alone, case_file, opencl):
    refused = {**ROW_SUMS, "name": "no such axis", "steps": [{"op": "sum", "axis": 5}]}
    status, output, document = bench_alone("--cases", case_file(ROW_SUMS, refused))
    timed, skipped = document["results"]

    assert (status, skipped["status"]) == (0, "skipped")
    assert timed["ratios"]["floor"]["plan"] == timed["seconds"]["floor"] / timed["seconds"]["plan"]
    assert f"No peers: {document['peers_absent']}" in output
    assert (report.NOT_A_GPU in output) == (find_device(opencl).kind == "cpu")


def test_a_chain_on_a_view_is_also_timed_fused(bench_alone, case_file):
    steps = [{"op": "activate", "activation": "relu"}, *ROW_SUMS["steps"]]
    _, output, document = bench_alone(
        "--cases", case_file({**ROW_SUMS, "view": ":, ::2", "steps": steps})
    )
    assert list(document["chains"]["summary"]["floor"]) == ["plan", "call", "fused"], output
    assert "Fused vs" in output


def test_a_failure_of_lanewise_does_not_end_the_run(bench_alone, case_file, monkeypatch):
    monkeypatch.setattr(lw, "min", lw.sum)
    wrong = {**ROW_SUMS, "steps": [{"op": "min", "axis": 1}]}
    status, output, document = bench_alone("--cases", case_file(wrong, ROW_SUMS))
    assert status == 1
    assert [result["status"] for result in document["results"]] == ["failed", "timed"]
    assert "FAILED:\n  rows: wrong answer" in output


def test_overheads_are_reported(bench_alone):
    status, output, document = bench_alone("--overheads")
    names = [*document["overheads"], *document["transfer_rates"]]
    assert status == 0
    assert {"host time to launch: lanewise plan", "download: lanewise"} < set(names)
    assert all(name in output for name in names)


def race_pytorch_on_its_cpu(device_id):
    import torch

    from lanewise.bench.gpu.floor import measure_floor
    from lanewise.bench.gpu.overheads import measure_overheads, measure_transfer_rates
    from lanewise.bench.gpu.torch_device import TorchDevice

    place = arena.Arena(find_device(device_id), GPU_PEERS, TorchDevice("cpu", "CPU"))
    floor = measure_floor(place, 1)
    assert "torch copy" in floor.copy_rates
    assert "upload: torch" in measure_transfer_rates(place, 1)
    assert "NumPy in and out: torch" in measure_overheads(place, 1)

    case = case_of((9, 4, 5, 3), NORM)
    # Traced as ever, but no code is generated, which would take most of a minute.
    with mock.patch("torch.compile", partial(torch.compile, backend="eager")):
        result = race(case, place, floor, 1)
    assert tuple(result.peers) == GPU_PEERS, result
    # A chain has several of its forms compiled.
    chain = replace(case_of((9, 4, 5, 3), NORM, {"op": "sum", "axis": 1}), view=":, ::2")
    with mock.patch("torch.compile", partial(torch.compile, backend="eager")):
        result = race(chain, place, floor, 1)
    assert tuple(result.peers) == GPU_PEERS, result
    with mock.patch("torch.compile", side_effect=RuntimeError("no compiler")):
        result = race(case, place, floor, 1)
    assert (list(result.peers), result.left_out) == (
        [EAGER],
        {COMPILED: "RuntimeError: no compiler"},
    )


@pytest.mark.peers
def test_pytorch_races_eagerly_and_compiled(opencl, run_python):
    if find_spec("torch") is None:
        pytest.skip(NEEDS_EXTRA)
    # In a process of its own: PyTorch's threads and fork hooks would outlive this test.
    run_python(
        f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        import test_bench_gpu as test
        test.arena.LARGE_BYTES, test.sample.SAMPLE_ELEMENTS = 4096, 200
        test.race_pytorch_on_its_cpu({opencl!r})
        """
    )
