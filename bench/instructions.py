"""Counts the instructions that a plan executes, from inside qemu with tools/count_blocks.c loaded.

A count stands in for speed where there is no Arm machine to time. It knows nothing of caches or
of what each instruction costs.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

import lanewise as lw

from .answer import Answer, NoAnswerError, require_right
from .binding import RefusedError, bind_steps
from .cases import Case, shipped_cases
from .data import make_input
from .operation import chain
from .report import format_table, section
from .tensors import operand, stored, unwritten_like
from .timing import Run

# The Arm Compute Library's instructions per input element on these shipped cases: Debian's release
# build of 20.08, on NEON and one thread, counted under qemu. Newer releases were not counted.
ACL_VERSION = "20.08"
ACL_COUNTS = {
    "row sums, in cache": 6.18,
    "token mean pooling": 5.89,
    "detector class scores": 6.17,
    "greedy token choice": 5.02,
    "embedding batch": 6.02,
    "dense descriptors": 9.19,
    "stem norm": 6.56,
    "stem norm, channels last": 11.11,
    "ResNet stem pool": 7.73,
    "ResNet stem pool, channels last": 33.17,
    "Inception average": 45.81,
    "8-bit pool, channels last": 9.79,
}
# The share of those that lanewise allows itself.
BUDGET = 0.25

COUNTS_VARIABLE = "LANEWISE_BLOCK_COUNTS"
_INSTRUCTION_BYTES = 4
# Blocks with a smaller share of a case's instructions are left out of its record.
_LEAST_RECORDED_SHARE = 1e-4


class NoCounterError(Exception):
    """Nothing is counting this process's instructions."""


class Block(NamedTuple):
    """Instructions that run one after another, as far as a branch."""

    address: int
    runs: int
    successor: int  # The address that usually came next.
    code: str  # In hexadecimal, as it lies in memory.

    @property
    def instructions(self) -> int:
        """Over all its runs."""
        return self.runs * (len(bytes.fromhex(self.code)) // _INSTRUCTION_BYTES)


@dataclass(frozen=True)
class Count:
    """One case's outcome. Only a counted case has blocks; the others have a reason."""

    case: Case
    status: Literal["counted", "skipped", "failed"]
    reason: str | None = None
    blocks: Sequence[Block] = ()

    @property
    def instructions(self) -> int:
        return sum(block.instructions for block in self.blocks)

    @property
    def per_element(self) -> float:
        return self.instructions / math.prod(self.case.shape)

    @property
    def share_of_acl(self) -> float | None:
        theirs = acl_count(self.case)
        return self.per_element / theirs if theirs and self.blocks else None

    @property
    def is_over_budget(self) -> bool:
        return (self.share_of_acl or 0) > BUDGET

    def record(self) -> dict[str, Any]:
        outcome = {"case": self.case.record(), "status": self.status, "reason": self.reason}
        if self.status != "counted":
            return outcome
        least = _LEAST_RECORDED_SHARE * self.instructions
        return {
            **outcome,
            "instructions": self.instructions,
            "per_element": self.per_element,
            "acl_per_element": acl_count(self.case),
            "share_of_acl": self.share_of_acl,
            "blocks": [block._asdict() for block in self.blocks if block.instructions >= least],
        }


def acl_count(case: Case) -> float | None:
    """ACL's instructions per element. Sharing a name with a counted case is not enough."""
    return ACL_COUNTS[case.name] if case in _acl_cases() else None


@cache
def _acl_cases() -> list[Case]:
    return [case for case in shipped_cases() if case.name in ACL_COUNTS]


def trace(run: Run) -> list[Block]:
    """The blocks that the calling thread executes in `run`."""
    if not (name := os.environ.get(COUNTS_VARIABLE)):
        raise NoCounterError
    path = Path(name)
    path.unlink(missing_ok=True)
    os.getppid()  # The plugin's signal to start, and then to stop.
    run()
    os.getppid()
    if not path.exists():
        raise NoCounterError
    lines = map(str.split, path.read_text().splitlines())
    return [Block(int(at), int(runs), int(after), code) for at, runs, after, code in lines]


def count(case: Case) -> Count:
    """Check a plan's answer, and then count one `plan.run(x, out=y)`."""
    rng = np.random.default_rng(0)
    try:
        operations = bind_steps(case, rng)
        x = make_input(operations[0], rng)
        answer = Answer(operations, x)
    except RefusedError as refusal:
        return Count(case, "skipped", str(refusal))
    except MemoryError:
        return Count(case, "skipped", "too large for this machine's memory")

    source = operand(x, operations[0].coding)
    plan = lw.configure(chain([operation.lanewise_kernel() for operation in operations]), source)
    result = plan.run(source)
    buffers = unwritten_like(result)
    out: Any = buffers if isinstance(result, tuple) else buffers[0]
    plan.run(source, out=out)
    try:
        require_right("the plan", answer.fault(stored(out)))
    except NoAnswerError as error:
        return Count(case, "failed", str(error))
    return Count(case, "counted", blocks=trace(lambda: plan.run(source, out=out)))


def format_counts(counts: Sequence[Count]) -> str:
    """The table of counts, and what is wrong with any."""

    def reasons(status: str) -> list[str]:
        return [f"  {c.case.name}: {c.reason}" for c in counts if c.status == status]

    header = ("Case", "Instructions", "Per element", f"ACL {ACL_VERSION}", "Share")
    rows = [_row(c) for c in counts if c.status == "counted"]
    over = [f"  {c.case.name}" for c in counts if c.is_over_budget]
    sections = [
        format_table([header, *rows], text_columns=1) if rows else "",
        section("Skipped", reasons("skipped")),
        section("FAILED", reasons("failed")),
        section(f"OVER {BUDGET:.0%} of ACL's count", over),
    ]
    return "\n\n".join(filter(None, sections))


def _row(count: Count) -> list[str]:
    theirs, share = acl_count(count.case), count.share_of_acl
    return [
        count.case.name,
        f"{count.instructions:,}",
        f"{count.per_element:.3f}",
        f"{theirs:.2f}" if theirs else "-",
        f"{share:.1%}" if share else "-",
    ]
