"""Finds the hot loops in a file of instruction counts, and runs llvm-mca on them.

    tools/count --acl --json counts.json
    python tools/hot_loops.py counts.json [--assembly]

The exit status is 1 if a loop touches the stack or waits on a chain. See docs/neon.md.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lanewise.bench.instructions import Block
from lanewise.bench.report import format_table

# LLVM 14 has no model of the Neoverse N1, and silently takes the Cortex-A57's for it.
LLVM = 22
CPUS = ("cortex-a55", "neoverse-n1")
# A loop is hot if it executes this share of its case's instructions.
HOT_SHARE = 0.10
# A chain limits a loop if it takes this much longer than the core's units need.
CHAIN_SLACK = 1.1
# Enough that filling the pipeline does not show.
ITERATIONS = 500

VECTOR_REGISTER = re.compile(r"\b[vqdshb](\d+)\b")
# Instructions whose first operand is also an input, and those for which it is only that.
ACCUMULATES = re.compile(r"(f?ml[as]|[su]ml[as]l2?|[su]adalp|bsl|bit|bif|tbx)\s|\S+\s+v[\w.]+\[")
ONLY_READS = re.compile(r"st|fcmp")


class Loop(NamedTuple):
    share: float
    assembly: list[str]

    @property
    def spills(self) -> int:
        return sum(bool(re.search(r"\[(sp|x29)\b", line)) for line in self.assembly)


class Cycles(NamedTuple):
    """For one iteration."""

    taken: float
    least: float  # If no instruction waited for another's result.
    chain: float  # If each waited only for results: the longest chain between iterations.

    @property
    def is_chained(self) -> bool:
        # The chain overstates a fused multiply-add, which takes its total late.
        return min(self.chain, self.taken) > CHAIN_SLACK * self.least

    def __str__(self) -> str:
        return f"{self.taken:.0f} / {self.least:.0f} / {self.chain:.0f}"


def llvm(tool: str, *options: str, text: str) -> str:
    command = [f"{tool}-{LLVM}", *options]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def disassemble(code: str) -> list[str]:
    text = " ".join(map(hex, bytes.fromhex(code)))
    listing = llvm("llvm-mc", "--disassemble", "--triple=aarch64", text=text)
    return [line.strip().expandtabs() for line in listing.splitlines() if ".text" not in line]


def longest_chain(assembly: Sequence[str], latencies: Sequence[int]) -> float:
    """The cycles per iteration that vector registers would force on a core with endless units."""
    ready: defaultdict[str, int] = defaultdict(int)
    ends = []
    for _ in range(ITERATIONS):
        for line, latency in zip(assembly, latencies, strict=True):
            registers = VECTOR_REGISTER.findall(line)
            if line.startswith("ld"):
                ready.update(dict.fromkeys(registers, latency))
            elif VECTOR_REGISTER.search(line.partition(",")[0]) and not ONLY_READS.match(line):
                inputs = registers if ACCUMULATES.match(line) else registers[1:]
                ready[registers[0]] = max((ready[r] for r in inputs), default=0) + latency
        ends.append(max(ready.values(), default=0))
    half = ITERATIONS // 2
    return (ends[-1] - ends[-1 - half]) / half


def simulate(loop: Loop, cpu: str) -> Cycles:
    options = ("-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}", "-json")
    (region,) = json.loads(llvm("llvm-mca", *options, text="\n".join(loop.assembly)))["CodeRegions"]
    summary = region["SummaryView"]
    latencies = [each["Latency"] for each in region["InstructionInfoView"]["InstructionList"]]
    chain = longest_chain(loop.assembly, latencies)
    return Cycles(summary["TotalCycles"] / ITERATIONS, summary["BlockRThroughput"], chain)


def cycles_among(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """The paths that return to their start, when each block goes where it usually went."""
    unvisited = {block.address: block for block in blocks}
    while unvisited:
        path, address = [], min(unvisited)
        while block := unvisited.pop(address, None):
            path.append(block)
            address = block.successor
        addresses = [block.address for block in path]
        if address in addresses:
            yield path[addresses.index(address) :]


def hot_loops(result: dict[str, Any]) -> list[Loop]:
    loops = []
    for cycle in cycles_among([Block(**block) for block in result.get("blocks", ())]):
        share = sum(block.instructions for block in cycle) / result["instructions"]
        if share >= HOT_SHARE:
            loops.append(Loop(share, disassemble("".join(block.code for block in cycle))))
    return sorted(loops, reverse=True)


def main() -> int:
    parser = argparse.ArgumentParser(description="Run llvm-mca on the hot loops of counted cases.")
    parser.add_argument("counts", type=Path, help="from lanewise bench --instructions --json")
    parser.add_argument("--assembly", action="store_true", help="print each loop too")
    args = parser.parse_args()
    if not shutil.which(f"llvm-mca-{LLVM}"):
        parser.error(f"llvm-mca-{LLVM} is missing. On Debian: apt-get install llvm-{LLVM}")

    rows = [["Case", "Share", "Instructions", "Spills", *CPUS, "Chained"]]
    all_clean = True
    for result in json.loads(args.counts.read_text())["results"]:
        name = result["case"]["name"]
        for loop in hot_loops(result):
            cycles = [simulate(loop, cpu) for cpu in CPUS]
            waits = any(each.is_chained for each in cycles)
            all_clean &= not (waits or loop.spills)
            figures = (f"{loop.share:.0%}", len(loop.assembly), loop.spills, *cycles)
            rows.append([name, *map(str, figures), "yes" if waits else "no"])
            if args.assembly:
                print(f"{name}, {loop.share:.0%}:", *loop.assembly, sep="\n    ", end="\n\n")
    print(format_table(rows, text_columns=1))
    print("\nCycles per iteration: as simulated / the least that the units allow / the chain.")
    return 0 if all_clean else 1


if __name__ == "__main__":
    sys.exit(main())
