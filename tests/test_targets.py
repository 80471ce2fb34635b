"""The CPU target is chosen at run time, and can be forced."""

import numpy as np
import pytest

import lanewise as lw
from lanewise import _native
from lanewise.dispatch import CACHE, select_target

pytestmark = pytest.mark.cpu_only


def test_targets_are_listed_best_first_down_to_the_portable_one():
    listed = list(_native.cpu_targets())
    assert listed in (
        ["avx512", "avx2", "portable"],
        ["avx2", "portable"],
        ["neon", "portable"],
        ["portable"],
    )


def test_selecting_a_target_drops_direct_calls_but_leaves_plans_theirs(target):
    x = np.ones(5, np.float32)
    plan = lw.configure(lw.sum, x)
    lw.sum(x)
    assert lw.cpu_target() == target

    select_target("portable")
    assert lw.cpu_target() == "portable"
    assert len(CACHE) == 0
    assert target in plan.explain()
    assert plan.run(x) == 5


def test_selecting_an_unknown_target_changes_nothing(target):
    with pytest.raises(ValueError, match="abacus"):
        select_target("abacus")
    assert lw.cpu_target() == target


@pytest.mark.process
def test_the_best_target_is_the_default(run_python):
    code = """
        import os
        os.environ.pop("LANEWISE_CPU_TARGET", None)
        import lanewise
        print(lanewise.cpu_target())
    """
    assert run_python(code) == next(iter(_native.cpu_targets()))


@pytest.mark.process
def test_the_environment_forces_a_target(run_python, target):
    code = "import lanewise; print(lanewise.cpu_target())"
    assert run_python(code, LANEWISE_CPU_TARGET=target) == target
