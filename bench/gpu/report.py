"""A GPU run's results as text for the terminal, a row at a time, and as a JSON document."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import lanewise as lw

from .. import report
from ..cases import Case
from ..peers import COMPILED, EAGER, GPU_PEERS
from ..results import FLOOR, Result, by_family, by_length, modes_for
from .arena import Arena
from .floor import Floor

NOT_A_GPU = "These are not GPU timings: this device is the CPU."

# What lanewise is compared with: each one's column, and the title of its summary.
_BASELINES = {
    FLOOR: ("floor", "Share of the floor (the floor's time over lanewise's)"),
    EAGER: ("eager", "Speed-up over PyTorch eager"),
    COMPILED: ("comp.", "Speed-up over torch.compile"),
}
_TIME_WIDTH = 10
_RATIO_WIDTH = 8


def describe_setup(arena: Arena) -> dict[str, Any]:
    setup = report.describe_setup({})
    if arena.torch:
        setup["versions"]["torch"] = arena.torch.version
    return {
        **setup,
        "device": arena.device._asdict(),
        "tune": arena.tune,
        "torch_device": arena.torch.name if arena.torch else None,
        "peers_absent": arena.absence,
    }


def title(setup: Mapping[str, Any]) -> str:
    device = setup["device"]
    units = "{compute_units} compute units; " if device["compute_units"] else ""
    text = ("{id}: {name}; " + units + "driver {driver}").format(**device)
    text += "; tuned" if setup["tune"] else ""
    return f"{text}\n{NOT_A_GPU}" if device["kind"] == "cpu" else text


def format_setup(setup: Mapping[str, Any]) -> str:
    if (name := setup["torch_device"]) is None:
        peers = f"No peers: {setup['peers_absent']}"
    elif name == setup["device"]["name"]:
        peers = "PyTorch runs on the same device"
    else:
        peers = f"PyTorch runs on {name}; if that is another device, ratios and floor mislead"
    return f"{title(setup)}\nHost: {report.format_setup(setup)}\n{peers}"


def format_floor(floor: Floor) -> str:
    rates = [f"{name} {_gigabytes(rate)}" for name, rate in floor.copy_rates.items()]
    launches = [f"{n} {report.microseconds(s)} us" for n, s in floor.launch_seconds.items()]
    return f"Copy rate: {', '.join(rates)}\nOne launch: {', '.join(launches)}"


def format_rates(rates: Mapping[str, float]) -> str:
    rows = [(name, _gigabytes(rate)) for name, rate in rates.items()]
    return report.format_table(rows, text_columns=1)


class Table:
    """The table of times. Its widths are fixed beforehand, so that rows can print as they come."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._name_width = max(len("Case"), *(len(case.name) for case in cases))
        self._modes = modes_for(cases)

    def header(self) -> str:
        columns = [column for column, _ in _BASELINES.values()]
        times = ["Floor", *(mode.title() for mode in self._modes), "Eager", "Compiled"]
        groups = [
            mode if column == columns[0] else "" for mode in self._modes for column in columns
        ]
        upper = self._line("", times, [group and f"{group.title()} vs" for group in groups])
        lower = self._line("Case", ["us"] * len(times), columns * len(self._modes))
        return f"{upper.rstrip()}\n{lower}"

    def row(self, result: Result) -> str:
        if result.status != "timed":
            return f"{result.case.name:{self._name_width}}  {result.status}: {result.reason}"
        seconds = result.seconds | {name: peer.seconds for name, peer in result.peers.items()}
        times = [
            report.microseconds(seconds[name]) if name in seconds else "-"
            for name in (FLOOR, *self._modes, *GPU_PEERS)
        ]
        ratios = [
            f"{each[mode]:.2f}x" if mode in each else "-"
            for mode in self._modes
            for each in map(result.ratios_to, _BASELINES)
        ]
        return self._line(result.case.name, times, ratios)

    def _line(self, name: str, times: Sequence[str], ratios: Sequence[str]) -> str:
        cells = [cell.rjust(_TIME_WIDTH) for cell in times]
        cells += [cell.rjust(_RATIO_WIDTH) for cell in ratios]
        return " ".join([name.ljust(self._name_width), *cells])


def format_summary(results: Sequence[Result], device: lw.Device) -> str:
    """What was left out and why, then the means and the worst cases."""
    sections = report.omissions(results)
    for baseline, (_, heading) in _BASELINES.items():
        sections.append(report.section(heading, report.summary_lines(results, baseline)))
    sections += report.group_sections(results)
    if device.kind == "cpu":
        sections.append(NOT_A_GPU)
    return "\n\n".join(filter(None, sections))


def results_document(results: Sequence[Result], floor: Floor) -> dict[str, Any]:
    return {
        "floor": asdict(floor),
        "results": [
            {**result.record(), "ratios": {name: result.ratios_to(name) for name in _BASELINES}}
            for result in results
        ],
        **_with_families(results),
        **{name: _with_families(members) for name, members in by_length(results).items()},
    }


def _with_families(results: Sequence[Result]) -> dict[str, Any]:
    families = {family: _summary(members) for family, members in by_family(results).items()}
    return {"summary": _summary(results), "families": families}


def _summary(results: Sequence[Result]) -> dict[str, Any]:
    return {name: report.summary_document(results, name) for name in _BASELINES}


def _gigabytes(rate: float) -> str:
    return f"{rate / 1e9:,.1f} GB/s"
