"""Assembles a program's text from the files in opencl/, and reads what they declare."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[2] / "opencl"

_NUMBERS = ("reals", "words", "conversions")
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


class Dialect(NamedTuple):
    version: str  # The first line.
    prelude: str
    maths: tuple[str, ...]  # Files with functions that the language lacks, for spliced work.
    options: str
    # Of all of an item's loops together. llvmpipe silently ends them after 65,535.
    max_loop_steps: float


# Some compilers print their warnings on the process's standard error.
OPENCL_C = Dialect("", "prelude.cl", (), "-cl-std=CL1.2 -w", math.inf)
GLSL_ES = Dialect("#version 310 es\n", "prelude.glsl", ("maths.glsl",), "", 1 << 15)


@cache
def _read(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")


def _body(kernel: str, is_spliced: bool = False, maths: Sequence[str] = ()) -> str:
    files = ["common.cl"]
    for name in KERNELS[kernel]:
        if is_spliced or name not in _FUNCTIONS:
            files += [*maths, f"{name}.cl"] if name == _FUNCTIONS[0] else [f"{name}.cl"]
    return "".join(map(_read, files))


def program_text(kernel: str, defines: Defines, dialect: Dialect) -> str:
    lines = [
        f"#define {name} {value if isinstance(value, str) else int(value)}\n"
        for name, value in sorted(defines.items())
    ]
    is_spliced = bool(defines.get("SPLICES_LOADS") or defines.get("SPLICES_STORES"))
    body = _body(kernel, is_spliced, dialect.maths)
    return "".join([dialect.version, *lines, _read(dialect.prelude), body, "}\n"])


class Signature(NamedTuple):
    buffers: tuple[tuple[str, str], ...]  # INPUT, OUTPUT or EXCHANGE, and names.
    values: tuple[tuple[str, str], ...]  # Types and names.
    constants: dict[str, int]  # The integers that the files define, so that Python repeats none.


@cache
def signature_of(kernel: str) -> Signature:
    body = _body(kernel)
    constants = re.findall(r"^#define (\w+) (\d+)\b", body, re.MULTILINE)
    return Signature(
        tuple(re.findall(r"\b(INPUT|OUTPUT|EXCHANGE)\((\w+)\)", body)),
        tuple(re.findall(r"\bVALUE\((\w+), (\w+)\)", body)),
        {name: int(value) for name, value in constants},
    )
