"""How a plan's time changes with a second thread, and with ten times the input."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw

from . import timing
from .binding import RefusedError, bind_steps
from .cases import Case
from .operation import lanewise_function
from .problem import pose
from .report import format_table, microseconds, section
from .tensors import plan_run, unwritten_like

GROWTH = 10
# A case that would grow past this many elements is compared with a tenth of itself instead.
LARGEST_ELEMENTS = 1 << 27

_HEADER = ("Case", "1 thread us", "2 threads us", "2 / 1", "Small us", "Large us", "Large / small")


@dataclass(frozen=True)
class Scaling:
    """One case's times in seconds. `small` and `large` differ tenfold in their first extent."""

    case: Case
    one_thread: float
    two_threads: float
    small: float
    large: float

    @property
    def ratios(self) -> dict[str, float]:
        return {"threads": self.two_threads / self.one_thread, "size": self.large / self.small}


def measure_scaling(cases: Sequence[Case], rounds: int) -> tuple[list[Scaling], dict[str, str]]:
    """The scaling of each case that can be timed, and by its name the reason for each other."""
    measured, skipped = [], {}
    threads = lw.get_num_threads()
    for case in cases:
        try:
            small, large = tenfold(case)
            turns = {
                "one_thread": _turn(case, 1),
                "two_threads": _turn(case, 2),
                "small": _turn(small, threads),
                "large": _turn(large, threads),
            }
            measured.append(Scaling(case, **timing.best_turns(turns, rounds)))
        except RefusedError as refusal:
            skipped[case.name] = str(refusal)
        except MemoryError:
            skipped[case.name] = "too large for this machine's memory"
        finally:
            lw.set_num_threads(threads)
    return measured, skipped


def tenfold(case: Case) -> tuple[Case, Case]:
    """Two versions of a case, of which the second has ten times the input along the first axis."""
    batch = _batch(case)
    if math.prod(case.shape) * GROWTH > LARGEST_ELEMENTS and batch >= GROWTH:
        batch //= GROWTH
    small, large = case.with_batch(batch), case.with_batch(batch * GROWTH)
    if _batch(large) != GROWTH * _batch(small):
        raise RefusedError("its view fixes the first extent; count the stop from the end")
    return small, large


def _batch(case: Case) -> int:
    return bind_steps(case, np.random.default_rng(0))[0].shape[0]


def _turn(case: Case, threads: int) -> timing.Turn:
    problem = pose(case, np.random.default_rng(0))
    inputs = problem.for_lanewise()
    lw.set_num_threads(threads)
    plan = lw.configure(lanewise_function(problem.operations), *inputs)
    buffers = unwritten_like(result := plan.run(*inputs))
    run = plan_run(plan, inputs, buffers if isinstance(result, tuple) else buffers[0])
    return partial(_time_on, threads, run)


def _time_on(threads: int, run: timing.Run) -> float:
    lw.set_num_threads(threads)
    return timing.time_turn(run)


def format_scaling(measured: Sequence[Scaling], skipped: dict[str, str]) -> str:
    rows = [
        [
            each.case.name,
            *map(microseconds, (each.one_thread, each.two_threads)),
            f"{each.ratios['threads']:.2f}x",
            *map(microseconds, (each.small, each.large)),
            f"{each.ratios['size']:.1f}x",
        ]
        for each in measured
    ]
    titles = {"threads": "two threads over one", "size": "ten times the input"}
    line = "geometric mean {geometric_mean:.2f}x; worst {worst_ratio:.2f}x ({worst_case})"
    summary = [f"  {titles[name]}: {line.format(**s)}" for name, s in _summary(measured).items()]
    sections = [
        format_table([_HEADER, *rows], text_columns=1) if rows else "",
        section("Skipped", [f"  {name}: {reason}" for name, reason in skipped.items()]),
        section("The plan's time (lower is better)", summary),
    ]
    return "\n\n".join(filter(None, sections))


def scaling_document(measured: Sequence[Scaling], skipped: dict[str, str]) -> dict[str, Any]:
    records = [
        {**asdict(each), "case": each.case.record(), "ratios": each.ratios} for each in measured
    ]
    return {"scaling": records, "skipped": skipped, "summary": _summary(measured)}


def _summary(measured: Sequence[Scaling]) -> dict[str, dict[str, Any]]:
    def summary(name: str) -> dict[str, Any]:
        ratios = [each.ratios[name] for each in measured]
        mean, worst = statistics.geometric_mean(ratios), max(ratios)
        worst_case = measured[ratios.index(worst)].case.name
        return {"geometric_mean": mean, "worst_ratio": worst, "worst_case": worst_case}

    return {name: summary(name) for name in ("threads", "size")} if measured else {}
