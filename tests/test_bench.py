"""The benchmark runner: its cases, its judging of answers, its peers and its reports."""

import argparse
import json
import math
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest

import lanewise as lw
from lanewise.bench import command, reference, timing
from lanewise.bench.answer import Answer
from lanewise.bench.binding import bind_steps
from lanewise.bench.cases import Case, CaseError, read_cases, select_cases, shipped_cases
from lanewise.bench.data import make_input
from lanewise.bench.operators import CONVERSIONS, OPERATORS
from lanewise.bench.peers import PEERS, load_peer, numpy_peer
from lanewise.bench.race import race
from lanewise.bench.random_cases import random_cases
from lanewise.bench.results import PeerTime, Result, summarize

NEEDS_EXTRA = 'needs the benchmark extra: pip install ".[bench]"'
ROW_SUMS = {
    "name": "rows",
    "dtype": "float32",
    "shape": [9, 33],
    "steps": [{"op": "sum", "axis": 1}],
}


def case_of(shape, *steps, dtype="float32"):
    return Case(" ".join(step["op"] for step in steps), dtype, shape, steps)


def answer_to(case):
    rng = np.random.default_rng(0)
    operations = bind_steps(case, rng)
    x = make_input(operations[0], rng)
    return x, Answer(operations, x)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(timing, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(timing, "TURN_SECONDS", 0)


@pytest.fixture
def case_file(tmp_path):
    def write(*records):
        path = tmp_path / "cases.jsonl"
        lines = [record if isinstance(record, str) else json.dumps(record) for record in records]
        path.write_text("\n".join(lines))
        return path

    return write


@pytest.fixture
def bench(capsys):
    """Runs the command, and returns its status and all that it printed."""

    def run(*arguments):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        status = command.run(parser.parse_args(["--rounds", "1", *map(str, arguments)]))
        return status, "".join(capsys.readouterr())

    threads = lw.get_num_threads()
    yield run
    lw.set_num_threads(threads)


def test_filters_combine():
    def names(**filters):
        return [case.name for case in select_cases(shipped_cases(), **filters)]

    assert len(names()) == 96
    assert len(names(dtypes=["float32", "float16"], single=True)) == 49
    assert len(names(chains=True)) == 9
    assert names(names=["vgg", "YOLO"]) == ["VGG pool", "YOLO SPPF pool"]
    assert names(operators=["max_pool"], dtypes=["float16"]) == ["half pool"]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ('{"name": "rows",', "not JSON"),
        ("[1, 2]", "a case is an object"),
        ({"name": "rows"}, "'dtype' is missing"),
        ({**ROW_SUMS, "size": 3}, "unknown field 'size'"),
        ({**ROW_SUMS, "dtype": "f32"}, "'f32'"),
        ({**ROW_SUMS, "shape": [4, 0]}, "positive integers"),
        ({**ROW_SUMS, "shape": [4, True]}, "positive integers"),
        ({**ROW_SUMS, "steps": []}, "steps must be a list"),
        ({**ROW_SUMS, "steps": [{"op": "total"}]}, "unknown op 'total'"),
        ({**ROW_SUMS, "steps": [{"op": "sum", "axes": 1}]}, "'axes'"),
        ({**ROW_SUMS, "steps": [{"op": "max_pool"}]}, "'size'"),
        ({**ROW_SUMS, "steps": [{"op": "batch_norm", "mean": [0]}]}, "leave out 'mean'"),
        ({**ROW_SUMS, "steps": [{"op": "activate", "activation": {"min": 0}}]}, '"name"'),
        ({**ROW_SUMS, "steps": [{"op": "add"}]}, "'other'"),
        ({**ROW_SUMS, "steps": [{"op": "add", "other": [0.5]}]}, "a number or a shape"),
        ({**ROW_SUMS, "steps": [{"op": "mean", "where": True}]}, "where must be a shape"),
        ({**ROW_SUMS, "steps": [{"op": "layer_norm", "gamma": [33]}]}, "leave out 'gamma'"),
        ({**ROW_SUMS, "steps": [{"op": "slice", "index": "::0"}]}, "an index is slices"),
        ({**ROW_SUMS, "view": [1, 2]}, "an index is slices"),
    ],
)
def test_a_bad_case_is_named_by_file_line_and_cause(case_file, record, cause):
    path = case_file(ROW_SUMS, "", record)
    with pytest.raises(CaseError) as error:
        read_cases(path)
    assert str(error.value).startswith(f"{path}:3: ")
    assert cause in str(error.value)


def test_a_case_file_saved_on_windows_is_read(tmp_path):
    path = tmp_path / "cases.jsonl"
    path.write_text(f"{json.dumps(ROW_SUMS)}\r\n\r\n", encoding="utf-8-sig")
    assert read_cases(path) == [Case("rows", "float32", (9, 33), ({"op": "sum", "axis": 1},))]


def test_random_cases_cover_every_operator_and_awkward_shapes():
    cases = list(islice(random_cases(1), 5000))
    sizes = [math.prod(case.shape) * np.dtype(case.dtype).itemsize for case in cases]
    shapes = [case.shape for case in cases if case.view is None]
    assert {step["op"] for case in cases for step in case.steps} == {*OPERATORS} - {*CONVERSIONS}
    assert {case.dtype for case in cases} == {"float32", "float16"}
    assert min(sizes) <= 8
    assert 2.4e8 < max(sizes) < 1.05 * 2**28
    assert 0.05 < 1 - len(shapes) / len(cases) < 0.15
    assert 0.15 < sum(not case.is_single for case in cases) / len(cases) < 0.3
    assert sum(shape[-1] % 2 for shape in shapes) > len(shapes) / 5
    assert sum(shape[-1] <= 4 for shape in shapes) > len(shapes) / 20
    assert any(shape[-2:] == (7, 7) for shape in shapes)
    assert {shape.index(3) for shape in shapes if len(shape) == 4 and 3 in shape} >= {1, 3}
    assert cases[:20] == list(islice(random_cases(1), 20)) != list(islice(random_cases(2), 20))


def test_lanewise_is_right_on_small_random_cases():
    small = (case for case in random_cases(3) if math.prod(case.shape) < 20_000)
    for case in islice(small, 60):
        result = race(case, {}, rounds=1)
        assert result.status == "timed", result


def test_listed_cases_can_be_read_back(bench, case_file):
    status, output = bench("--random", 5, "--seed", 7, "--op", "pad", "--list")
    expected = islice(select_cases(random_cases(7), operators=["pad"]), 5)
    assert status == 0
    assert read_cases(case_file(output)) == list(expected)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("op", ["sum", "mean", "prod", "sum_squares", "var"])
def test_a_dropped_element_is_noticed(op, dtype):
    x, answer = answer_to(case_of((50, 257), {"op": op, "axis": 1}, dtype=dtype))
    reduce = getattr(reference, op)
    assert answer.fault(reduce(x, 1).astype(dtype)) is None
    assert "expected" in answer.fault(reduce(x[:, :-1], 1).astype(dtype))


def test_one_nan_or_a_wrong_shape_is_noticed():
    x, answer = answer_to(case_of((300, 300), {"op": "activate", "activation": "relu"}))
    y = np.maximum(x, 0)
    assert "shape" in answer.fault(y.ravel())
    y[-1, -1] = np.nan
    assert "nan at element 89999" in answer.fault(y)


def test_only_a_peer_may_break_ties_differently():
    x = np.array([[1, 5, 5, 2]], np.float32)
    case = case_of(x.shape, {"op": "argmax", "axis": 1})
    answer = Answer(bind_steps(case, np.random.default_rng(0)), x)
    assert answer.fault(np.array([1])) is None
    assert answer.fault(np.array([2]), peer=True) is None
    assert answer.fault(np.array([2])) is not None
    assert answer.fault(np.array([3]), peer=True) is not None


POOL = {"size": 3, "stride": 2, "padding": 1}
# Each has a form in every peer but OpenCV.
PEER_CASES = [
    *(
        case_of((5, 6, 7), {"op": op, "axis": 1})
        for op in ("sum", "prod", "sum_squares", "min", "argmax", "std", "l2_normalize")
    ),
    case_of((2, 5, 6, 7), {"op": "batch_norm", "layout": "NHWC", "activation": "relu6"}),
    case_of((9, 9), {"op": "activate", "activation": {"name": "clip", "min": -1, "max": 2}}),
    case_of((1, 3, 8, 9), {"op": "max_pool", **POOL}, dtype="float16"),
    case_of((2, 8, 9, 3), {"op": "max_pool", **POOL, "layout": "NHWC", "return_indices": True}),
    case_of((8, 9, 3), {"op": "avg_pool", **POOL, "padding": "same", "layout": "HWC"}),
    case_of((2, 3, 9), {"op": "l2_pool", **POOL, "layout": "NCW"}),
    case_of((2, 3, 7, 7), {"op": "avg_pool", "size": "global"}, {"op": "l2_normalize", "axis": 1}),
]
IMAGE_CASES = [
    case_of((8, 9, 3), {"op": "mean", "axis": [0, 1]}),
    case_of((1, 2, 8, 9), {"op": "max_pool", **POOL}),
    case_of((1, 8, 6, 3), {"op": "avg_pool", "size": 2, "layout": "NHWC"}),
    case_of((1, 2, 8, 9), {"op": "pad", "width": [[0, 0], [0, 0], [1, 2], [2, 1]], "mode": "edge"}),
]


def race_every_case(name):
    peers = {name: load_peer(name, lw.get_num_threads())}
    for case in IMAGE_CASES if name == "opencv" else PEER_CASES + IMAGE_CASES:
        result = race(case, peers, rounds=1)
        assert result.best_peer == name, result


def test_numpy_gives_right_answers():
    race_every_case("numpy")


@pytest.mark.peers
@pytest.mark.parametrize("name", [name for name in PEERS if name != "numpy"])
def test_a_peer_gives_right_answers(name):
    if name not in command.installed_peers():
        pytest.skip(NEEDS_EXTRA)
    # In a process of its own: a peer's threads and fork hooks would outlive this test.
    script = (
        "import runpy; from lanewise.bench import timing;"
        "timing.PAUSE_SECONDS = timing.TURN_SECONDS = 0;"
        f"runpy.run_path({__file__!r})['race_every_case']({name!r})"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_wrong_or_failing_peer_is_left_out(monkeypatch):
    forms = {"sum": lambda o: {"wrong": lambda x: x.max(1)}, "max": lambda o: {"fails": int}}
    monkeypatch.setattr(numpy_peer, "FORMS", forms)
    for op, reason in [("sum", "wrong answer"), ("max", "TypeError"), ("min", "not supported")]:
        result = race(case_of((4, 9), {"op": op, "axis": 1}), {"numpy": numpy_peer}, rounds=1)
        assert (result.status, result.ratios) == ("timed", {})
        assert reason in result.left_out["numpy"]


def test_rounds_interleave_and_keep_the_best_turn(monkeypatch):
    turns = iter([3, 20, 1, 30, 2, 10])
    monkeypatch.setattr(timing, "time_turn", lambda run: next(turns))
    assert timing.time_rounds({"a": None, "b": None}, 3) == {"a": 1, "b": 10}


def test_the_summary_compares_with_the_fastest_peer():
    def result(name, plan):
        peers = {"slow": PeerTime(100, ""), "fast": PeerTime(8, "")}
        return Result(Case(name, "", (), ()), "timed", None, {"plan": plan, "call": 4}, peers)

    skipped = Result(Case("c", "", (), ()), "skipped", "a reason")
    summary = summarize([result("a", 1), result("b", 16), skipped])["plan"]
    assert (summary.cases, summary.worst_ratio, summary.worst_case) == (2, 0.5, "b")
    assert summary.geometric_mean == pytest.approx(2)


def test_a_run_prints_a_table_and_writes_json(bench, case_file, tmp_path):
    refused = {**ROW_SUMS, "name": "no such axis", "steps": [{"op": "sum", "axis": 5}]}
    path = tmp_path / "results.json"
    status, output = bench(
        "--cases", case_file(ROW_SUMS, refused), "--peers", "numpy", "--threads", 1, "--json", path
    )
    document = json.loads(path.read_text())
    timed, skipped = document["results"]

    assert status == 0
    assert document["machine"]["threads"] == 1
    assert document["versions"]["lanewise"] == lw.__version__
    assert timed["case"] == ROW_SUMS
    assert set(timed["seconds"]) == {"plan", "call", "floor"}
    assert timed["ratios"]["plan"] == timed["peers"]["numpy"]["seconds"] / timed["seconds"]["plan"]
    assert skipped["status"] == "skipped"
    assert f"no such axis: {skipped['reason']}" in output
    assert f"geometric mean {timed['ratios']['plan']:.2f}x" in output


def test_a_wrong_lanewise_answer_fails_the_run(bench, case_file, monkeypatch):
    monkeypatch.setattr(lw, "sum", lw.mean)
    right = {**ROW_SUMS, "name": "right", "steps": [{"op": "max"}]}
    status, output = bench("--cases", case_file(ROW_SUMS, right), "--peers", "numpy")
    assert status == 1
    assert "FAILED:\n  rows: wrong answer" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--chart", "chart.png"], 'matplotlib; install it with: pip install "lanewise[bench]"'),
        (["--peers", "opencv"], "opencv is not installed"),
        (["--name", "no such name"], "no case passes the filters"),
        (["--cases", "no-such-file.jsonl"], "no-such-file.jsonl: No such file"),
        (["--json", "no-such-folder/results.json"], "cannot write"),
    ],
)
def test_misuse_is_refused_before_any_timing(bench, monkeypatch, arguments, message):
    for package in ("matplotlib", "cv2"):
        monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.setattr(timing, "time_turn", lambda run: pytest.fail("timed something"))
    status, output = bench(*arguments)
    assert status == 2
    assert message in output


@pytest.mark.peers
def test_the_chart_keeps_names_as_plain_text(bench, case_file, tmp_path):
    pytest.importorskip("matplotlib", reason=NEEDS_EXTRA)
    name = r"from $5 \nosuchsymbol to $6"
    chart = tmp_path / "chart.svg"
    path = case_file({**ROW_SUMS, "name": name})
    assert bench("--cases", path, "--peers", "numpy", "--chart", chart)[0] == 0
    assert name in chart.read_text(encoding="utf-8")


@pytest.mark.process
def test_overheads_are_reported(bench, tmp_path):
    path = tmp_path / "overheads.json"
    status, output = bench("--overheads", "--json", path)
    overheads = json.loads(path.read_text())["overheads"]
    assert status == 0
    assert {"lw.sum of 256 floats", "new shape, extra: max_pool"} < set(overheads)
    assert all(name in output for name in overheads)


@pytest.mark.process
def test_importing_the_command_loads_no_peer():
    script = "import sys, lanewise.bench.command; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {package for packages in PEERS.values() for package in packages} - {"numpy"}
    assert not {*heavy, "ml_dtypes", "matplotlib", "tqdm"}.intersection(loaded)
