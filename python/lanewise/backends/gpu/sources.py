"""Assembles a program's text from the files in opencl/, and reads what they declare."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[2] / "opencl"

_NUMBERS = ("reals", "conversions")
# Only spliced work calls these.
_FUNCTIONS = ("activations", "functions")
_SPLICES = (*_NUMBERS, *_FUNCTIONS, "rescale", "runs", "splices")
_ELEMENTS = (*_SPLICES, "lanes", "elements")
# The files of each kernel, after the prelude and common.cl.
KERNELS = {
    "map": (*_SPLICES, "map"),
    "transpose": (*_SPLICES, "transpose"),
    "coefficients": (*_NUMBERS, "runs", "lanes", "coefficients"),
    "reduce": (*_ELEMENTS, "folds", "lines", "reduce"),
    "normalize": (*_ELEMENTS, "folds", "norms", "lines", "normalize"),
    "window": (*_ELEMENTS, "folds", "window"),
    "average": (*_ELEMENTS, "average"),
    "gather": ("units", "gather"),
    "scatter": ("units", "scatter"),
}

type Defines = Mapping[str, int | str]


@cache
def _read(name: str) -> str:
    return (FOLDER / f"{name}.cl").read_text(encoding="utf-8")


def _body(kernel: str, is_spliced: bool = False) -> str:
    names = [name for name in KERNELS[kernel] if is_spliced or name not in _FUNCTIONS]
    return "".join(map(_read, ("common", *names)))


def program_text(kernel: str, defines: Defines, prelude: str | None = None) -> str:
    lines = [
        f"#define {name} {value if isinstance(value, str) else int(value)}\n"
        for name, value in sorted(defines.items())
    ]
    is_spliced = bool(defines.get("SPLICES_LOADS") or defines.get("SPLICES_STORES"))
    return "".join([*lines, prelude or _read("prelude"), _body(kernel, is_spliced), "}\n"])


class Signature(NamedTuple):
    buffers: tuple[tuple[str, str], ...]  # INPUT or OUTPUT, and names.
    values: tuple[tuple[str, str], ...]  # Types and names.
    constants: dict[str, int]  # The integers that the files define, so that Python repeats none.


@cache
def signature_of(kernel: str) -> Signature:
    body = _body(kernel)
    constants = re.findall(r"^#define (\w+) (\d+)\b", body, re.MULTILINE)
    return Signature(
        tuple(re.findall(r"\b(INPUT|OUTPUT)\((\w+)\)", body)),
        tuple(re.findall(r"\bVALUE\((\w+), (\w+)\)", body)),
        {name: int(value) for name, value in constants},
    )
