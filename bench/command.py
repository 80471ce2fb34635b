"""The `lanewise bench` command line.

Every `lanewise` command imports this module, so whatever is slow to load waits until it is used.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lanewise as lw
from lanewise.backends.device import find_device

from . import report
from .cases import (
    FAMILIES,
    WHOLE_TYPES,
    Case,
    CaseError,
    read_cases,
    select_cases,
    shipped_cases,
)
from .operators import OPERATORS
from .peers import COMPILED, EAGER, GPU_PEERS, PEERS, installed_peers, load_peer
from .random_types import random_cases_of
from .results import FLOOR, Result

if TYPE_CHECKING:
    from .gpu.arena import Arena

DEFAULT_ROUNDS = 4

_INSTALL_HINT = 'install it with: pip install "lanewise[bench]"'
# How many random cases may be drawn for each one wanted, before the filters are given up on.
_DRAWS_PER_CASE = 2000


class _UsageError(Exception):
    """The options cannot be honoured. Raised before anything is timed."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    source = parser.add_argument_group("what to run (default: the shipped cases)")
    add = source.add_mutually_exclusive_group().add_argument
    add("--cases", type=Path, metavar="FILE", help="your own cases, as JSON Lines")
    add("--random", type=_positive, metavar="N", help="N random cases with realistic shapes")
    add("--acl", action="store_true", help="the shipped cases that have a count for ACL")
    add("--overheads", action="store_true", help="the costs of a small call, a new shape, import")
    source.add_argument("--seed", type=int, default=0, help="seed for --random (default: 0)")

    add = parser.add_argument_group("filters").add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--name", **several, metavar="TEXT", help="cases whose name contains any TEXT")
    add("--op", **several, choices=OPERATORS, metavar="OP", help="cases that use: %(choices)s")
    add(
        "--dtype",
        **several,
        choices=[*FAMILIES, *WHOLE_TYPES],
        metavar="TYPE",
        help="cases of these types or families: %(choices)s",
    )
    add("--single", action="store_true", help="only cases of a single operator")
    add("--chains", action="store_true", help="only cases of several operators")
    add("--first", type=_positive, metavar="N", help="only the first N cases, before other filters")

    add = parser.add_argument_group("the race").add_argument
    add("--device", default="cpu", metavar="ID", help="cpu (the default), opencl, opencl:1 or gles")
    add("--scaling", action="store_true", help="no race: time two threads, and ten times the input")
    add("--tune", action="store_true", help="on a GPU, configure plans with tune=True")
    add(
        "--peers",
        **several,
        choices=[*PEERS, COMPILED],
        metavar="PEER",
        help=f"{', '.join(PEERS)}; on a GPU, {', '.join(GPU_PEERS)} (default: installed)",
    )
    add("--threads", type=_positive, metavar="N", help="for everyone (default: lanewise's count)")
    add(
        "--rounds",
        type=_positive,
        default=DEFAULT_ROUNDS,
        metavar="N",
        help="turns that each contestant gets (default: %(default)s)",
    )
    add(
        "--instructions",
        action="store_true",
        help="in place of a race, count NEON instructions under qemu; see `make count-arm`",
    )

    add = parser.add_argument_group("output").add_argument
    add("--list", action="store_true", help="print the cases as a case file, and time nothing")
    add("--json", type=Path, metavar="FILE", help="write every time, the machine and the versions")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios (.png, .svg or .pdf)")


def run(args: argparse.Namespace) -> int:
    """Run the command. Returns 0, 1 if lanewise failed a case or ran none, or 2 for misuse."""
    try:
        _check_outputs(args)
        if args.threads:
            lw.set_num_threads(args.threads)
        if args.list:
            return _list_cases(args)
        if args.instructions:
            return _count_instructions(args)
        if args.scaling:
            return _report_scaling(args)
        if _on_gpu(args):
            return _report_gpu_overheads(args) if args.overheads else _race_gpu_cases(args)
        if args.tune:
            raise _UsageError("--tune is for a GPU; add --device opencl")
        return _report_overheads(args) if args.overheads else _race_cases(args)
    except (_UsageError, CaseError) as error:
        print(f"lanewise bench: {error}", file=sys.stderr)
        return 2


def _race_cases(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from .race import race

    cases = _chosen_cases(args)
    peers = {name: load_peer(name, lw.get_num_threads()) for name in _chosen_peers(args)}
    setup = report.describe_setup(peers)
    print(report.format_setup(setup), end="\n\n", flush=True)

    results = []
    with tqdm(cases, unit="case", leave=False) as progress:
        for case in progress:
            progress.set_postfix_str(case.name)
            results.append(race(case, peers, args.rounds))

    print(report.format_results(results))
    _save_json(args, {**setup, **report.results_document(results)})
    return _finish(args, results, title=report.format_setup(setup).splitlines()[0])


def _race_gpu_cases(args: argparse.Namespace) -> int:
    from .gpu import report as gpu_report
    from .gpu.floor import measure_floor
    from .gpu.race import race

    cases = _chosen_cases(args)
    arena = _open_arena(args)
    setup = gpu_report.describe_setup(arena)
    print(gpu_report.format_setup(setup), flush=True)
    floor = measure_floor(arena, args.rounds)
    table = gpu_report.Table(cases)
    print(gpu_report.format_floor(floor), table.header(), sep="\n\n", flush=True)

    results = []
    for case in cases:
        results.append(race(case, arena, floor, args.rounds))
        # Written as they come, since a driver's fault can take the process with it.
        print(table.row(results[-1]), flush=True)
        _save_json(args, {**setup, **gpu_report.results_document(results, floor)})

    print(f"\n{gpu_report.format_summary(results, arena.device)}", flush=True)
    baseline = None if any(result.peers for result in results) else FLOOR
    return _finish(args, results, title=gpu_report.title(setup), baseline=baseline)


def _count_instructions(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from . import instructions

    racing = args.overheads or args.tune or args.peers or args.chart or _on_gpu(args)
    if racing or args.threads not in (None, 1):
        raise _UsageError(
            "--instructions counts one CPU thread; it takes cases, filters and --json"
        )
    cases = _chosen_cases(args)
    try:
        instructions.trace(lambda: None)
    except instructions.NoCounterError:
        raise _UsageError(
            "--instructions needs qemu and a counting plugin; from a checkout, run: make count-arm"
        ) from None
    lw.set_num_threads(1)
    setup = report.describe_setup({})
    # qemu shows the host's name for the CPU.
    setup["machine"]["cpu"] = "Instructions under qemu-aarch64, not times"
    print(report.format_setup(setup), end="\n\n", flush=True)

    counts = [instructions.count(case) for case in tqdm(cases, unit="case", leave=False)]
    print(instructions.format_counts(counts))
    _save_json(args, {**setup, "rounds": 1, "results": [count.record() for count in counts]})
    failed = any(count.status == "failed" or count.is_over_budget for count in counts)
    return 1 if failed or all(count.status == "skipped" for count in counts) else 0


def _finish(
    args: argparse.Namespace, results: Sequence[Result], title: str, baseline: str | None = None
) -> int:
    """Draw the chart, if one is wanted, and return the exit status."""
    if args.chart:
        from .chart import save_chart

        save_chart(results, args.chart, title=title, baseline=baseline)
    statuses = {result.status for result in results}
    return 0 if "timed" in statuses and "failed" not in statuses else 1


def _list_cases(args: argparse.Namespace) -> int:
    try:
        for case in _chosen_cases(args):
            print(json.dumps(case.record()), flush=True)
    except BrokenPipeError:
        # The reader has had enough. Python flushes once more at exit, which must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _report_overheads(args: argparse.Namespace) -> int:
    from .overheads import measure_overheads

    setup = report.describe_setup({})
    overheads = measure_overheads(args.rounds)
    print(report.format_setup(setup), report.format_overheads(overheads), sep="\n\n")
    _save_json(args, {**setup, "overheads": overheads})
    return 0


def _report_scaling(args: argparse.Namespace) -> int:
    from .scaling import format_scaling, measure_scaling, scaling_document

    if _on_gpu(args) or args.overheads or args.chart or args.tune or args.peers:
        raise _UsageError("--scaling takes no --device, --tune, --peers, --overheads or --chart")
    setup = report.describe_setup({})
    measured, skipped = measure_scaling(_chosen_cases(args), args.rounds)
    print(report.format_setup(setup), format_scaling(measured, skipped), sep="\n\n")
    _save_json(args, {**setup, **scaling_document(measured, skipped)})
    return 0 if measured else 1


def _report_gpu_overheads(args: argparse.Namespace) -> int:
    from .gpu import report as gpu_report
    from .gpu.overheads import measure_overheads, measure_transfer_rates

    arena = _open_arena(args)
    setup = gpu_report.describe_setup(arena)
    overheads = measure_overheads(arena, args.rounds)
    print(gpu_report.format_setup(setup), report.format_overheads(overheads), sep="\n\n")
    rates = measure_transfer_rates(arena, args.rounds)
    print(f"\n{gpu_report.format_rates(rates)}")
    _save_json(args, {**setup, "overheads": overheads, "transfer_rates": rates})
    return 0


def _on_gpu(args: argparse.Namespace) -> bool:
    return bool(args.device != "cpu")


def _open_arena(args: argparse.Namespace) -> Arena:
    from .gpu.arena import open_arena

    if others := [name for name in args.peers if name not in GPU_PEERS]:
        raise _UsageError(f"on a GPU the peers are {' and '.join(GPU_PEERS)}, not {others[0]}")
    if args.peers:
        _require_installed([EAGER])
    try:
        device = find_device(args.device)
    except (ValueError, RuntimeError) as error:
        raise _UsageError(str(error)) from None
    return open_arena(device, args.peers or GPU_PEERS, tune=args.tune)


def _chosen_cases(args: argparse.Namespace) -> list[Case]:
    source: Iterable[Case]
    if args.random:
        endless = random_cases_of(args.dtype, args.seed, gpu=_on_gpu(args))
        source = islice(endless, args.random * _DRAWS_PER_CASE)
    elif args.acl:
        from .instructions import acl_count

        source = filter(acl_count, shipped_cases())
    else:
        source = read_cases(args.cases) if args.cases else shipped_cases(gpu=_on_gpu(args))
    matching = select_cases(
        islice(source, args.first),
        names=args.name,
        operators=args.op,
        dtypes=args.dtype,
        single=args.single,
        chains=args.chains,
    )
    if cases := list(islice(matching, args.random)):
        return cases
    raise _UsageError("no case passes the filters; --list without them shows every case")


def _chosen_peers(args: argparse.Namespace) -> list[str]:
    if COMPILED in args.peers:
        raise _UsageError(f"{COMPILED} races only on a GPU; add --device opencl")
    _require_installed(args.peers)
    return args.peers or installed_peers()


def _require_installed(peers: Iterable[str]) -> None:
    installed = installed_peers()
    if missing := [name for name in peers if name not in installed]:
        raise _UsageError(f"the peer {missing[0]} is not installed; {_INSTALL_HINT}")


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail after minutes of timing."""
    if args.list and (args.overheads or args.json or args.chart):
        raise _UsageError("--list times nothing, so it takes no --overheads, --json or --chart")
    for path in filter(None, (args.json, args.chart)):
        if path.is_dir() or not path.parent.is_dir():
            raise _UsageError(f"cannot write {path}: name a file in a folder that exists")
    if not args.chart:
        return
    if args.overheads:
        raise _UsageError("--overheads has no chart")
    if find_spec("matplotlib") is None:
        raise _UsageError(f"--chart needs matplotlib; {_INSTALL_HINT}")

    from .chart import SUFFIXES

    if args.chart.suffix.lower() not in SUFFIXES:
        raise _UsageError(f"cannot draw {args.chart}: end its name with .png, .svg or .pdf")


def _save_json(args: argparse.Namespace, document: dict[str, Any]) -> None:
    if args.json:
        settings = {"rounds": args.rounds, "seed": args.seed if args.random else None}
        args.json.write_text(json.dumps({**settings, **document}, indent=2) + "\n")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)
