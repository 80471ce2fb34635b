"""Counting instructions, with a stand-in for qemu's plugin, and finding hot loops in the counts."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

import lanewise as lw
from lanewise.bench import instructions
from lanewise.bench.answer import Answer
from lanewise.bench.cases import shipped_cases
from lanewise.bench.instructions import ACL_COUNTS, Block, acl_count
from lanewise.cli import main

HOT_LOOPS = runpy.run_path(str(Path(__file__).parent.parent / "tools" / "hot_loops.py"))
NOP = "1f2003d5"
CASE = "embedding batch"
ELEMENTS = 64 * 1024


@pytest.fixture
def count(monkeypatch, tmp_path):
    """Runs the command, with a plugin that reports so many runs of a two-instruction block."""
    path, threads = tmp_path / "blocks", lw.get_num_threads()
    monkeypatch.setenv(instructions.COUNTS_VARIABLE, str(path))

    def run(runs, *options):
        with monkeypatch.context() as patch:
            patch.setattr("os.getppid", lambda: path.write_text(f"64 {runs} 64 {2 * NOP}\n"))
            return main(["bench", "--instructions", "--acl", "--name", CASE, *options])

    yield run
    lw.set_num_threads(threads)


def test_a_count_is_per_element_and_beside_acls(count, capsys, tmp_path):
    assert count(ELEMENTS // 2, "--json", str(tmp_path / "counts.json")) == 0
    assert capsys.readouterr().out.split()[-4:] == ["65,536", "1.000", "6.02", "16.6%"]
    document = json.loads((tmp_path / "counts.json").read_text())
    (result,) = document["results"]
    assert (result["per_element"], result["acl_per_element"]) == (1, 6.02)
    assert document["machine"]["threads"] == 1


def test_a_count_over_budget_fails(count, capsys):
    assert count(ELEMENTS) == 1
    assert f"OVER 25% of ACL's count:\n  {CASE}" in capsys.readouterr().out


def test_a_wrong_answer_is_not_counted(count, capsys, monkeypatch):
    monkeypatch.setattr(Answer, "fault", lambda *_: "planted")
    assert count(1) == 1
    output = capsys.readouterr().out
    assert "planted" in output
    assert "Per element" not in output


@pytest.mark.parametrize("options", [["--threads", "2"], ["--device", "opencl"], ["--tune"]])
def test_options_of_a_race_are_refused(count, capsys, options):
    assert count(1, *options) == 2
    assert "one CPU thread" in capsys.readouterr().err


def test_without_the_plugin_it_says_what_to_run(monkeypatch, tmp_path, capsys):
    stale = tmp_path / "blocks"
    stale.write_text(f"64 1 64 {NOP}\n")
    monkeypatch.setenv(instructions.COUNTS_VARIABLE, str(stale))
    assert main(["bench", "--instructions"]) == 2
    assert "make count-arm" in capsys.readouterr().err


def test_acls_counts_belong_to_shipped_cases_and_not_to_their_names():
    counted = [*filter(acl_count, shipped_cases())]
    assert [case.name for case in counted] == [*ACL_COUNTS]
    assert acl_count(replace(counted[0], shape=(3, 5))) is None


def test_a_loop_leaves_out_the_blocks_that_lead_to_it():
    successors = {0: 4, 4: 12, 12: 4, 8: 8, 16: 20}
    blocks = [Block(address, 1, after, NOP) for address, after in successors.items()]
    cycles = HOT_LOOPS["cycles_among"](blocks)
    assert [[block.address for block in cycle] for cycle in cycles] == [[4, 12], [8]]


@pytest.mark.parametrize(
    ("assembly", "chain"),
    [
        (["fadd v0.4s, v0.4s, v1.4s", "fadd v0.4s, v0.4s, v2.4s"], 8),
        (["fmla v0.4s, v2.4s, v2.4s", "fmla v1.4s, v3.4s, v3.4s"], 4),
        (["ldr q0, [x0]", "fmla v0.4s, v1.4s, v1.4s", "str q0, [x1]"], 0),
    ],
)
def test_a_chain_is_what_one_iteration_hands_to_the_next(assembly, chain):
    assert HOT_LOOPS["longest_chain"](assembly, [4] * len(assembly)) == chain


def test_only_the_stack_counts_as_a_spill():
    loop = HOT_LOOPS["Loop"](1, ["ldr q0, [x2]", "str q0, [sp, #16]", "ldr x2, [x29]"])
    assert loop.spills == 2
