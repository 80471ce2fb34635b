"""The `lanewise` command."""

import argparse
import platform
from collections.abc import Sequence

import lanewise as lw
from lanewise import _native, type_table
from lanewise.backends.gpu import cache
from lanewise.backends.gpu.apis import APIS
from lanewise.bench import command as bench


def _info(_arguments: argparse.Namespace) -> int:
    print(f"lanewise {lw.__version__} on {platform.system()} {platform.machine()}")
    print(f"CPU target: {lw.cpu_target()} (available: {', '.join(_native.cpu_targets())})")
    print(f"Threads:    {lw.get_num_threads()}")
    print("Devices:")
    cpu, *others = lw.devices()
    print(f"  {cpu.id} ({cpu.name})")
    for device in others:
        units = f"{device.compute_units} compute units, " if device.compute_units else ""
        print(
            f"  {device.id} ({device.name}): {device.kind}, {units}"
            f"{device.memory / 2**30:.1f} GiB, driver {device.driver}"
        )
    for api in APIS.values():
        if not api.gpus():
            print(f"  {api.why_none()}")
    if others:
        print(f"Kernel cache: {cache.folder()}")
    return 0


def _types(_arguments: argparse.Namespace) -> int:
    devices = [device.id for device in lw.devices()]
    print(type_table.markdown(devices))
    print(f"\nDevices asked: {', '.join(devices)}")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="lanewise", description=lw.__doc__)
    parser.add_argument("--version", action="version", version=f"lanewise {lw.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    info = commands.add_parser("info", help="print the CPU target, threads and devices")
    info.set_defaults(run=_info)
    types = commands.add_parser("types", help="print each operator's result types, as Markdown")
    types.set_defaults(run=_types)
    race = commands.add_parser("bench", help="race lanewise against the installed peers")
    bench.add_arguments(race)
    race.set_defaults(run=bench.run)
    arguments = parser.parse_args(argv)
    status: int = arguments.run(arguments)
    return status
