"""The benchmark runner on quantized, integer, bfloat16 and float64 cases."""

import json
import math
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import test_bench
from test_bench import NEEDS_EXTRA, POOL, ROW_SUMS, answer_to, case_of

from lanewise.bench import report, typed_reference
from lanewise.bench.answer import Answer
from lanewise.bench.binding import bind_steps
from lanewise.bench.cases import (
    FAMILIES,
    WHOLE_TYPES,
    CaseError,
    read_cases,
    select_cases,
    shipped_cases,
)
from lanewise.bench.forms import every_form, right_forms
from lanewise.bench.operation import outputs
from lanewise.bench.peers import PEERS, installed_peers, load_peer
from lanewise.bench.race import race
from lanewise.bench.random_cases import random_cases
from lanewise.bench.random_types import random_cases_of
from lanewise.bench.results import PeerTime, Result

bench, case_file, no_waiting = test_bench.bench, test_bench.case_file, test_bench.no_waiting

NEW_FAMILIES = ["bfloat16", "float64", "integer", "quantized"]
SIGMOID = {"op": "activate", "activation": "sigmoid"}
QUANTIZE = {"op": "quantize", "scale": 1 / 256}
MAPS = (2, 8, 10, 3)


def quantized_case(shape, *steps, dtype="uint8", zero_point=101):
    return replace(case_of(shape, *steps, dtype=dtype), scale=0.05, zero_point=zero_point)


def steps_of(case):
    return bind_steps(case, np.random.default_rng(0))


def test_each_family_has_shipped_cases_that_lanewise_accepts():
    counts = Counter(case.family for case in shipped_cases())
    assert all(counts[family] >= 8 for family in NEW_FAMILIES)
    assert all(map(steps_of, shipped_cases() + shipped_cases(gpu=True)))


def test_a_float_type_does_not_select_a_quantized_case():
    cases = [
        case_of((4,), QUANTIZE),
        quantized_case((4,), SIGMOID),
        case_of((4,), SIGMOID, dtype="uint8"),
    ]
    for name, chosen in [
        ("float32", []),
        ("quantized", cases[:2]),
        ("uint8", cases[1:]),
        ("integer", cases[2:]),
    ]:
        assert list(select_cases(cases, dtypes=[name])) == chosen


def test_from_codes_to_floats_and_back_is_a_single_operator():
    assert quantized_case((4,), SIGMOID, QUANTIZE).is_single
    assert not quantized_case((4,), {"op": "max"}, QUANTIZE).is_single
    assert not case_of((4,), SIGMOID, QUANTIZE).is_single


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"scale": [1, 2]}, "scale must be one number"),
        ({"scale": 0}, "above 0"),
        ({"scale": 1, "zero_point": 0.5}, "one integer"),
        ({"zero_point": 3}, "needs a scale"),
        ({"steps": [{"op": "quantize"}]}, "'scale'"),
    ],
)
def test_a_bad_quantization_is_refused(case_file, fields, cause):
    with pytest.raises(CaseError, match=cause):
        read_cases(case_file({**ROW_SUMS, **fields}))


def test_codes_that_lanewise_refuses_are_skipped():
    result = race(quantized_case((4,), SIGMOID, dtype="float32"), {}, rounds=1)
    assert result.status == "skipped"
    assert "codes must be" in result.reason


def test_a_seed_draws_the_same_floats_unless_another_type_is_named():
    for types in [], ["float32", "float16"]:
        assert list(islice(random_cases_of(types, 7), 50)) == list(islice(random_cases(7), 50))


@pytest.mark.parametrize("gpu", [False, True])
def test_random_cases_of_every_type_are_valid(gpu):
    cases = list(islice(random_cases_of(FAMILIES, 1, gpu=gpu), 400))
    assert {case.family for case in cases} == set(FAMILIES)
    assert all(map(steps_of, cases))


@pytest.mark.parametrize("name", [*NEW_FAMILIES, *WHOLE_TYPES])
def test_listed_cases_of_a_type_can_be_read_back(bench, case_file, name):
    cases = read_cases(case_file(bench("--random", 3, "--dtype", name, "--list")[1]))
    assert cases == list(islice(select_cases(random_cases_of([name], 0), dtypes=[name]), 3))


def test_the_reference_rounds_before_it_adds_the_zero_point():
    assert typed_reference.quantize([0.5, 1.5, np.nan, 1e9], 1, 1).tolist() == [1, 3, 1, 255]
    assert typed_reference.astype([-1.9, 1e30, np.nan], "int64").tolist() == [-1, 2**63 - 1, 0]


def test_only_a_peer_may_be_one_code_off():
    x = np.uint8([[101, 102], [102, 103]])
    answer = Answer(steps_of(quantized_case(x.shape, {"op": "mean", "axis": 1})), x)
    assert answer.fault(np.uint8([101, 103])) is None
    assert answer.fault(np.uint8([102, 102])) is not None
    assert answer.fault(np.uint8([102, 102]), peer=True) is None
    assert answer.fault(np.uint8([103, 103]), peer=True) is not None


def test_a_fused_quantize_may_be_one_code_off_and_a_plain_one_may_not():
    fused = Answer(steps_of(quantized_case((1,), SIGMOID, QUANTIZE)), np.uint8([101]))
    plain = Answer(steps_of(case_of((1,), QUANTIZE)), np.float32([0.5]))
    assert [fused.fault(np.uint8([n])) is None for n in (128, 129, 130)] == [True, True, False]
    assert [plain.fault(np.uint8([n])) is None for n in (128, 129)] == [True, False]


def test_a_peer_may_narrow_a_total_but_not_wrap_it():
    x, answer = answer_to(case_of((3, 900), {"op": "sum", "axis": 1}, dtype="uint8"))
    assert answer.fault(x.sum(1, np.uint64)) is None
    assert "type" in answer.fault(x.sum(1, np.int32))
    assert answer.fault(x.sum(1, np.int32), peer=True) is None
    assert answer.fault(x.sum(1, np.uint16), peer=True) is not None
    assert answer.fault(x.sum(1) + 1, peer=True) is not None


def test_floats_are_judged_by_their_own_precision():
    x, answer = answer_to(case_of((50, 257), {"op": "sum", "axis": 1}, dtype="float64"))
    assert answer.fault(x.sum(1)) is None
    assert answer.fault(x.sum(1, np.float32), peer=True) is not None

    x, answer = answer_to(case_of((50, 257), {"op": "sum", "axis": 1}, dtype="bfloat16"))
    assert answer.fault(x.sum(1, np.float32).astype(x.dtype)) is None
    assert answer.fault((x.sum(1, np.float32) * 1.02).astype(x.dtype)) is not None


def test_the_summary_has_each_family_and_the_share_of_the_floor():
    def result(dtype, plan):
        seconds, peers = {"plan": plan, "call": 4, "floor": 1}, {"numpy": PeerTime(8, "")}
        return Result(case_of((4,), SIGMOID, dtype=dtype), "timed", None, seconds, peers)

    results = [result("bool", 1), result("int32", 4), result("float64", 2)]
    document = json.loads(json.dumps(report.results_document(results)))
    rows = [line.split() for line in report.format_results(results).splitlines()]
    assert list(document["families"]) == ["float64", "integer"]
    assert document["floor_share"]["plan"]["geometric_mean"] == pytest.approx(0.5)
    assert ["integer", "2", "4.00x", "2.00x", "50%", "2.00x", "2.00x", "25%"] in rows


NHWC_POOL = {**POOL, "layout": "NHWC"}
NORM = {"op": "batch_norm", "layout": "NHWC", "activation": "relu"}
EVERYONE = dict.fromkeys(PEERS, "")
# Each case, with the peers that must be right on it, and a part of a right form's name.
PEER_CASES = [
    (case_of(MAPS, QUANTIZE), EVERYONE | {"torch": "quantize_per_tensor"}),
    (quantized_case(MAPS, {"op": "dequantize"}, dtype="int8"), EVERYONE | {"torch": "dequantize"}),
    (
        quantized_case(MAPS, SIGMOID, QUANTIZE),
        EVERYONE | {"torch": "quantized sigmoid", "onnxruntime": "QLinearSigmoid", "opencv": "LUT"},
    ),
    (
        quantized_case(MAPS, {"op": "max_pool", **NHWC_POOL}),
        EVERYONE | {"torch": "quantized max_pool", "onnxruntime": "NhwcMaxPool"},
    ),
    (
        quantized_case(MAPS, {"op": "avg_pool", **NHWC_POOL}),
        EVERYONE | {"torch": "quantized avg_pool", "onnxruntime": "Pool, channels last"},
    ),
    (
        quantized_case(MAPS, {"op": "mean", "axis": [1, 2]}),
        EVERYONE | {"torch": "adaptive", "onnxruntime": "QLinearGlobalAveragePool"},
    ),
    (
        quantized_case(MAPS, NORM, {**QUANTIZE, "scale": 0.04}),
        EVERYONE | {"torch": "quantized batch_norm"},
    ),
    (quantized_case(MAPS, {"op": "pad", "width": [[0, 0], [1, 1], [1, 1], [0, 0]]}), EVERYONE),
    (case_of((9, 40), {"op": "sum", "axis": 1}, dtype="uint8"), EVERYONE | {"numpy": "int16"}),
    (case_of((9, 40), {"op": "sum"}, dtype="bool"), EVERYONE | {"numpy": "count_nonzero"}),
    (
        case_of(MAPS, {"op": "avg_pool", "size": 2, "layout": "NHWC"}, dtype="uint8"),
        EVERYONE | {"opencv": "area resize"},
    ),
    (
        case_of((9, 40), {"op": "sum", "axis": 0}, dtype="float64"),
        {name: "" for name in PEERS if name != "openvino"},
    ),
    (
        case_of((9, 40), {"op": "l2_normalize"}, dtype="bfloat16"),
        {name: "" for name in PEERS if name != "opencv"},
    ),
]


def right_form_names(peer, case):
    x, answer = answer_to(case)

    def fault(result):
        return answer.fault([peer.to_numpy(y) for y in outputs(result)], peer=True)

    forms = every_form(peer.FORMS, steps_of(case))
    return [name for name, _ in right_forms(forms, partial(peer.prepare, inputs=[x]), fault)]


def check_forms(name):
    peer = load_peer(name, 1)
    for case, expected in PEER_CASES:
        if name in expected:
            names = right_form_names(peer, case)
            assert any(expected[name] in each for each in names), (case, names)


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
        f"import test_bench_types as test; test.check_forms({name!r})"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("family", NEW_FAMILIES)
def test_lanewise_is_right_on_small_random_cases(family):
    small = (case for case in random_cases_of([family], 3) if math.prod(case.shape) < 20_000)
    for case in islice(small, 30):
        result = race(case, {}, rounds=1)
        assert result.status == "timed", result


@pytest.mark.process
def test_a_list_ends_quietly_when_its_reader_leaves():
    command = [sys.executable, "-m", "lanewise", "bench", "--list", "--random", "2000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
