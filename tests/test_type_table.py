"""The table of result types is current, and each of its cells holds when it is run."""

from pathlib import Path

import numpy as np
import pytest
from calls import as_tuple, is_quantized
from typed import Typed, integers

import lanewise as lw
from lanewise import type_table
from lanewise.cli import main

MANUAL = Path(__file__).parent.parent / "docs" / "types.md"
LABELS = [operator.label.replace("`", "") for operator in type_table.OPERATORS]
TESTED_APART = ("softmax", "log_softmax", "layer_norm", "rms_norm")
STALE = "replace the table in docs/types.md with what `lanewise types` prints"


@pytest.fixture(scope="module")
def columns():
    return type_table.columns(["cpu"])


def test_the_manual_has_the_table_of_the_cpu():
    assert f"\n\n{type_table.markdown(['cpu'])}\n\n" in MANUAL.read_text(), STALE


def test_the_manual_has_the_table_of_opencl(opencl):
    if not lw.validate(lw.sum, np.ones(3), device=opencl):
        pytest.skip("the manual's table is for a device with float64")
    assert f"\n\n{type_table.markdown(['cpu', opencl])}\n\n" in MANUAL.read_text(), STALE


def test_the_command_prints_it_for_every_device(capsys):
    assert main(["types"]) == 0
    devices = [device.id for device in lw.devices()]
    table, note = capsys.readouterr().out.split("\n\n")
    assert table == type_table.markdown(devices)
    assert ", ".join(devices) in note


def test_it_has_every_operator():
    # The rest have NumPy's types.
    modules = ("reduce", "pool", "border", "normalize", "standardize", "activate", "convert")
    operators = {name for name in lw.__all__ if getattr(lw, name).__module__.endswith(modules)} - {
        "quantized"
    }
    assert {operator.name for operator in type_table.OPERATORS} == operators


def test_a_cell_names_a_device_that_refuses_it(monkeypatch):
    validate = lw.validate

    def without_float64(function, info, device):
        is_refused = device != "cpu" and info.dtype == "float64"
        return lw.Status(TypeError("no float64")) if is_refused else validate(function, info)

    monkeypatch.setattr(lw, "validate", without_float64)
    table = {column.heading: column.cells for column in type_table.columns(["cpu", "opencl:1"])}
    assert table["float16, bfloat16, float32"][0] == "same"
    assert table["float64"][0] == "same (not on opencl:1)"


def test_bfloat16_is_left_out_without_ml_dtypes(monkeypatch):
    monkeypatch.setattr(type_table, "find_spec", lambda name: None)
    assert "| float16, float32, float64 |" in type_table.markdown(["cpu"])


def wordings_of(result, x):
    kind = "quantized" if is_quantized(result) else result.dtype.name
    scales = [getattr(each, "scale", None) for each in (result, x)]
    return [kind, *["same"] * (result.dtype == x.dtype and np.array_equal(*scales))]


@pytest.mark.parametrize("row", range(len(LABELS)), ids=LABELS)
def test_every_cell(rng, sweep, columns, row):
    operator = type_table.OPERATORS[row]
    call = Typed(operator.name, **operator.options)
    for column in columns:
        value_type, *index_type = column.cells[row].split(", ")
        for info in sweep(column.inputs):
            if is_quantized(info):
                codes = integers(rng, info.shape, info.dtype)
                x = lw.quantized(codes, info.scale, info.zero_point, axis=info.axis)
            else:
                x = call.sample(rng, info.shape, info.dtype)
            if value_type == type_table.REFUSED:
                with pytest.raises(TypeError, match=operator.name):
                    call(x)
            else:
                values, *indices = as_tuple(
                    call(x) if operator.name in TESTED_APART else call.check(x)
                )
                assert value_type in wordings_of(values, x), info
                assert [each.dtype.name for each in indices] == index_type, info
