"""The benchmark runner on chains, on steps with further arrays, and on views."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import test_bench
from test_bench import NEEDS_EXTRA, ROW_SUMS, case_of

import lanewise as lw
from lanewise.bench import race, report, scaling, timing
from lanewise.bench.answer import Answer, layout_fault
from lanewise.bench.cases import read_cases, shipped_cases
from lanewise.bench.operators import BINARY, UNARY
from lanewise.bench.peers import PEERS, as_posed_to, installed_peers, load_peer
from lanewise.bench.problem import pose
from lanewise.bench.results import PeerTime, Result

bench, case_file, no_waiting = test_bench.bench, test_bench.case_file, test_bench.no_waiting

TOKENS = (4, 9, 20)
RESIDUAL = {"op": "add", "other": list(TOKENS)}
MASKED_MEAN = {"op": "mean", "axis": 1, "where": [4, 9, 1]}
FRAME = case_of(
    (1, 8, 10, 3),
    {"op": "slice", "index": "..., ::-1"},
    {"op": "astype", "dtype": "float32"},
    {"op": "subtract", "other": [3]},
    {"op": "divide", "other": [3]},
    {"op": "transpose", "axes": [0, 3, 1, 2]},
    dtype="uint8",
)
ROW_MAXIMA = case_of((9, 40), {"op": "max", "axis": 1})

EVERYONE = dict.fromkeys(PEERS, "")
ALL_BUT_OPENCV = {name: "" for name in PEERS if name != "opencv"}
# Each case, with the peers that must be right on it, and a part of a right form's name.
PEER_CASES = [
    (FRAME, EVERYONE | {"opencv": "blobFromImages", "numpy": "transpose, copy + to float32"}),
    (
        case_of(
            TOKENS,
            MASKED_MEAN,
            {"op": "l2_normalize"},
            {"op": "quantize", "scale": 0.005, "dtype": "int8"},
        ),
        ALL_BUT_OPENCV | {"numpy": "matmul", "torch": "bmm", "onnxruntime": "MatMul"},
    ),
    (case_of(TOKENS, {"op": "sum", "axis": [0, 2], "where": [20]}), ALL_BUT_OPENCV),
    (
        case_of((9, 40), {"op": "max", "axis": 1, "return_indices": True}),
        EVERYONE | {"torch": "max with indices", "onnxruntime": "TopK", "numpy": "take"},
    ),
    (
        case_of(TOKENS, RESIDUAL, {"op": "layer_norm"}),
        ALL_BUT_OPENCV | {"torch": "layer_norm", "openvino": "LayerNormalization"},
    ),
    (
        case_of(
            TOKENS,
            {"op": "multiply", "other": 0.125},
            {"op": "where", "condition": [4, 1, 20], "other": -10000},
            {"op": "softmax"},
        ),
        ALL_BUT_OPENCV | {"torch": "masked_fill", "numpy": "copyto"},
    ),
    (case_of(TOKENS, {"op": "log_softmax", "axis": [0, 1]}), ALL_BUT_OPENCV),
    (case_of(TOKENS, {"op": "layer_norm", "axis": 1}), ALL_BUT_OPENCV),
    (case_of(TOKENS, {"op": "rms_norm"}), ALL_BUT_OPENCV | {"onnxruntime": "Simplified"}),
    (case_of(TOKENS, RESIDUAL, dtype="float16"), ALL_BUT_OPENCV),
    (case_of(TOKENS, RESIDUAL, {"op": "exp"}), EVERYONE),
    (case_of(TOKENS, {"op": "transpose", "axes": [0, 2, 1]}), EVERYONE),
    (case_of(TOKENS, {"op": "reshape", "shape": [-1, 20]}), ALL_BUT_OPENCV),
    (case_of(TOKENS, {"op": "slice", "index": "1:, ::-2"}), ALL_BUT_OPENCV),
    (replace(ROW_MAXIMA, view="1:-1, ::2"), EVERYONE),
    (replace(ROW_MAXIMA, view="::-1"), EVERYONE),
    *((case_of((9, 7), {"op": op, "other": [7]}), ALL_BUT_OPENCV) for op in BINARY),
    *((case_of((9, 7), {"op": op}), ALL_BUT_OPENCV) for op in UNARY if op not in ("erf", "power")),
    (case_of((9, 7), {"op": "erf"}), {"torch": "", "onnxruntime": "", "jax": ""}),
    (case_of((9, 7), {"op": "power", "exponent": 1.5}), EVERYONE),
]


def posed(case):
    return pose(case, np.random.default_rng(0))


def check_forms(name):
    peer = load_peer(name, 1)
    for case, expected in PEER_CASES:
        if name in expected:
            problem = posed(case)
            before = [x.copy() for x in problem.inputs]
            answer = Answer(problem.operations, *problem.inputs)
            names = list(race._right_forms(peer, as_posed_to(name, problem), answer))
            assert any(expected[name] in each for each in names), (case, names)
            assert all(map(np.array_equal, before, problem.inputs, strict=True)), case


def test_numpy_has_right_forms():
    check_forms("numpy")


@pytest.mark.peers
@pytest.mark.parametrize("name", [name for name in PEERS if name != "numpy"])
def test_a_peer_has_right_forms(name):
    if name not in installed_peers():
        pytest.skip(NEEDS_EXTRA)
    # In a process of its own: a peer's threads and fork hooks would outlive this test.
    script = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r});"
        f"import test_bench_chains as test; test.check_forms({name!r})"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("case", [case for case, _ in PEER_CASES], ids=lambda case: case.name)
def test_lanewise_is_right_and_is_fused_on_chains_only(case):
    result = race.race(case, {}, rounds=1)
    assert result.status == "timed", result
    assert ("fused" in result.seconds) == (not case.is_single)


def test_masks_and_large_arrays_are_inputs_and_weights_are_constants():
    problem = posed(case_of(TOKENS, {"op": "add", "other": [20]}, RESIDUAL, MASKED_MEAN))
    x, residual, mask = problem.inputs
    assert problem.operations[0]["other"].shape == (20,)
    assert (residual.shape, mask.dtype) == (TOKENS, bool)
    assert problem.bytes_read == 2 * x.nbytes + mask.size


def test_a_mask_that_broadcasts_is_one_of_padding():
    _, mask = posed(case_of(TOKENS, MASKED_MEAN)).inputs
    assert mask[:, 0].all()
    assert not mask.all()
    assert (mask[:, 1:] <= mask[:, :-1]).all()


def test_an_ignored_mask_is_noticed():
    problem = posed(case_of(TOKENS, MASKED_MEAN))
    (x, mask), answer = problem.inputs, Answer(problem.operations, *problem.inputs)
    assert answer.fault(x.mean(1, where=mask)) is None
    assert answer.fault(x.mean(1), peer=True) is not None


def test_a_moved_result_must_be_a_copy_in_c_order():
    x = np.ones((3, 4))
    assert layout_fault([x.T.copy()], x) is None
    assert layout_fault([x.T + 1], x) == "not in C order"
    assert layout_fault([x.reshape(-1)], x) == "a view of the input"


def test_a_view_goes_to_the_peers_that_can_take_it():
    def takers(view):
        problem = posed(replace(ROW_MAXIMA, view=view))
        assert not problem.inputs[0].flags.c_contiguous
        assert problem.bytes_read == problem.inputs[0].nbytes
        return [name for name in PEERS if as_posed_to(name, problem).view]

    assert takers(":, ::2") == ["numpy", "torch", "opencv"]
    assert takers(":, ::-2") == ["numpy", "opencv"]


@pytest.mark.parametrize(
    "case",
    [
        case_of(TOKENS, {"op": "add", "other": [7]}),
        case_of(TOKENS, {"op": "layer_norm", "axis": 5}),
        replace(ROW_MAXIMA, view=":, :, :"),
        replace(ROW_MAXIMA, view="5:2"),
    ],
)
def test_a_case_that_does_not_fit_is_skipped(case):
    assert race.race(case, {}, rounds=1).status == "skipped"


def test_single_operators_and_chains_are_summarized_apart():
    peers, seconds = {"numpy": PeerTime(8, "")}, {"plan": 2, "call": 4, "floor": 1}
    single = Result(ROW_MAXIMA, "timed", None, seconds, peers)
    chain = Result(FRAME, "timed", None, {**seconds, "plan": 1, "fused": 2}, peers)
    document = report.results_document([single, chain])
    rows = [line.split() for line in report.format_results([single, chain]).splitlines()]

    assert list(document["single"]["summary"]) == ["plan", "call"]
    assert document["chains"]["floor_share"]["fused"]["geometric_mean"] == pytest.approx(0.5)
    assert [document["summary"][mode]["cases"] for mode in ("plan", "fused")] == [2, 1]
    assert ["float32", "1", "4.00x", "4.00x", "50%", "2.00x", "2.00x", "25%"] in rows
    assert rows[-1][-3:] == ["4.00x", "4.00x", "50%"]


def test_the_first_cases_or_only_chains_can_be_listed(bench, case_file):
    def listed(*arguments):
        return read_cases(case_file(bench("--list", *arguments)[1]))

    assert listed("--first", 40) == shipped_cases()[:40]
    assert listed("--first", 40, "--chains") == shipped_cases()[37:40]
    assert [case.is_single for case in listed("--random", 9, "--chains")] == [False] * 9


@pytest.mark.parametrize(
    "case", [case_of(TOKENS, RESIDUAL, MASKED_MEAN), replace(ROW_MAXIMA, view="1:-1:2")]
)
def test_a_case_grows_tenfold_with_its_arrays(case):
    small, large = (posed(each).bytes_read for each in scaling.tenfold(case))
    assert (small, large) == (posed(case).bytes_read, 10 * small)


def test_a_view_that_cannot_grow_is_skipped():
    measured, skipped = scaling.measure_scaling([replace(ROW_MAXIMA, view="2:6")], rounds=1)
    assert not measured
    assert "fixes the first extent" in skipped["max"]


def test_a_large_case_is_compared_with_its_tenth(monkeypatch):
    monkeypatch.setattr(scaling, "LARGEST_ELEMENTS", 100)
    assert [each.shape for each in scaling.tenfold(case_of((32,), {"op": "sum"}))] == [(3,), (30,)]


def test_scaling_is_reported(bench, case_file, tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "time_turn", lambda run: run().size / lw.get_num_threads())
    fixed = {**ROW_SUMS, "name": "fixed", "steps": [{"op": "reshape", "shape": [33, 9]}]}
    path = tmp_path / "scaling.json"
    run = partial(bench, "--scaling", "--threads", 3, "--cases", case_file(ROW_SUMS, fixed))
    status, output = run("--json", path)
    document = json.loads(path.read_text())

    assert (status, lw.get_num_threads()) == (0, 3)
    assert document["scaling"][0]["ratios"] == pytest.approx({"threads": 0.5, "size": 10})
    assert list(document["skipped"]) == ["fixed"]
    assert "two threads over one: geometric mean 0.50x" in output
    assert run("--device", "opencl")[0] == 2
