"""A run's results as text for the terminal and as a JSON document."""

import os
import platform
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import lanewise as lw

from .peers import Peer
from .results import FLOOR, Result, by_family, by_length, modes_for, summarize


def describe_setup(peers: Mapping[str, Peer]) -> dict[str, Any]:
    """The machine and the versions: what a reader needs to compare two runs."""
    return {
        "machine": {
            "cpu": _cpu_name(),
            "logical_cpus": os.cpu_count(),
            "platform": platform.platform(),
            "cpu_target": lw.cpu_target(),
            "threads": lw.get_num_threads(),
        },
        "versions": {
            "lanewise": lw.__version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            **{name: peer.VERSION for name, peer in peers.items()},
        },
    }


def format_setup(setup: Mapping[str, Any]) -> str:
    machine = "{cpu}; target: {cpu_target}; threads: {threads}".format(**setup["machine"])
    versions = ", ".join(f"{name} {version}" for name, version in setup["versions"].items())
    return f"{machine}\n{versions}"


def format_results(results: Sequence[Result]) -> str:
    """The table of times, what was left out of it and why, and the summary."""
    modes = modes_for(result.case for result in results)
    titles = [mode.title() for mode in modes]
    header = ["Case", "Best peer", "Peer us", *(f"{t} us" for t in titles), *titles, "Floor us"]
    rows = [_row(result, modes) for result in results if result.status == "timed"]
    sections = [
        format_table([header, *rows], text_columns=2) if rows else "",
        *omissions(results),
        section("The best peer's time over lanewise's", summary_lines(results)),
        section("The floor's time over lanewise's", summary_lines(results, FLOOR)),
        *group_sections(results),
    ]
    return "\n\n".join(filter(None, sections))


def omissions(results: Sequence[Result]) -> list[str]:
    """Sections, some perhaps empty, on what was not timed and why."""
    return [
        section("Peers left out", _left_out(results)),
        section("Skipped", _reasons(results, "skipped")),
        section("FAILED", _reasons(results, "failed")),
    ]


def group_sections(results: Sequence[Result]) -> list[str]:
    """Single operators and chains apart: the summary for each family of types, and for all."""
    titles = {"single": "Single operators", "chains": "Chains"}
    return [
        section(f"{titles[name]}, against the best peer and the floor", _family_table(members))
        for name, members in by_length(results).items()
    ]


def _family_table(results: Sequence[Result]) -> list[str]:
    families, modes = by_family(results), modes_for(result.case for result in results)
    if len(families) > 1:
        families["all"] = list(results)
    columns = [column for mode in modes for column in (mode.title(), "worst", "of floor")]
    rows = [_family_row(family, members, modes) for family, members in families.items()]
    table = format_table([["Family", "Cases", *columns], *rows], text_columns=1)
    return [f"  {line}" for line in table.splitlines()]


def _family_row(family: str, results: Sequence[Result], modes: Sequence[str]) -> list[str]:
    peers, floor = summarize(results), summarize(results, FLOOR)
    row = [family, str(len(results))]
    for mode in modes:
        row.append(f"{peers[mode].geometric_mean:.2f}x" if peers else "-")
        row.append(f"{peers[mode].worst_ratio:.2f}x" if peers else "-")
        row.append(f"{floor[mode].geometric_mean:.0%}")
    return row


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.1f}"


def format_overheads(overheads: Mapping[str, float]) -> str:
    rows = [(name, f"{seconds * 1e6:,.2f} us") for name, seconds in overheads.items()]
    return format_table(rows, text_columns=1)


def format_table(rows: Collection[Sequence[str]], *, text_columns: int) -> str:
    """Aligned columns: the leading ones hold text, and the rest numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )


def results_document(results: Sequence[Result]) -> dict[str, Any]:
    return {
        "results": [
            {**result.record(), "best_peer": result.best_peer, "ratios": result.ratios}
            for result in results
        ],
        **_with_families(results),
        **{name: _with_families(members) for name, members in by_length(results).items()},
    }


def _with_families(results: Sequence[Result]) -> dict[str, Any]:
    families = {family: _summaries(members) for family, members in by_family(results).items()}
    return {**_summaries(results), "families": families}


def summary_document(results: Sequence[Result], baseline: str | None = None) -> dict[str, Any]:
    return {mode: asdict(summary) for mode, summary in summarize(results, baseline).items()}


def _summaries(results: Sequence[Result]) -> dict[str, Any]:
    return {"summary": summary_document(results), "floor_share": summary_document(results, FLOOR)}


def _row(result: Result, modes: Sequence[str]) -> list[str]:
    best = result.best_peer
    return [
        result.case.name,
        best or "none",
        microseconds(result.peers[best].seconds) if best else "-",
        *(microseconds(result.seconds[mode]) if mode in result.seconds else "-" for mode in modes),
        *(f"{result.ratios[mode]:.2f}x" if mode in result.ratios else "-" for mode in modes),
        microseconds(result.seconds["floor"]),
    ]


def section(title: str, lines: Sequence[str]) -> str:
    return "\n".join([f"{title}:", *lines]) if lines else ""


def _left_out(results: Sequence[Result]) -> list[str]:
    """A line for each peer and reason, which names the case or counts them."""
    cases = defaultdict(list)
    for result in results:
        for peer, reason in result.left_out.items():
            cases[peer, reason].append(result.case.name)
    return [
        f"  {peer} ({names[0] if len(names) == 1 else f'{len(names)} cases'}): {reason}"
        for (peer, reason), names in sorted(cases.items())
    ]


def _reasons(results: Sequence[Result], status: str) -> list[str]:
    return [f"  {r.case.name}: {r.reason}" for r in results if r.status == status]


def summary_lines(results: Sequence[Result], baseline: str | None = None) -> list[str]:
    return [
        f"  {mode}: geometric mean {summary.geometric_mean:.2f}x over {summary.cases} cases; "
        f"worst {summary.worst_ratio:.2f}x ({summary.worst_case})"
        for mode, summary in summarize(results, baseline).items()
    ]


def _cpu_name() -> str:
    # On Linux, `platform` gives only the architecture.
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        if line.startswith(("model name", "Model")):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
