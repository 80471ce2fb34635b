"""Assembles a program's text from the files in opencl/, and reads what they declare."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[2] / "opencl"

_ELEMENTS = ("reals", "lanes", "loads", "stores")
# The files of each kernel, after the prelude and common.cl.
KERNELS = {
    "map": (*_ELEMENTS, "activations", "map"),
    "coefficients": ("reals", "lanes", "coefficients"),
    "reduce": (*_ELEMENTS, "folds", "lines", "reduce"),
    "normalize": (*_ELEMENTS, "folds", "norms", "lines", "normalize"),
    "window": (*_ELEMENTS, "folds", "window"),
    "average": (*_ELEMENTS, "average"),
    "gather": ("units", "gather"),
    "scatter": ("units", "scatter"),
}

Defines = Mapping[str, int | str]


@cache
def _read(name: str) -> str:
    return (FOLDER / f"{name}.cl").read_text(encoding="utf-8")


def _body(kernel: str) -> str:
    return "".join(map(_read, ("common", *KERNELS[kernel])))


def program_text(kernel: str, defines: Defines, prelude: str | None = None) -> str:
    lines = [
        f"#define {name} {value if isinstance(value, str) else int(value)}\n"
        for name, value in sorted(defines.items())
    ]
    return "".join([*lines, prelude or _read("prelude"), _body(kernel), "}\n"])


class Signature(NamedTuple):
    buffers: tuple[str, ...]
    values: tuple[tuple[str, str], ...]  # Types and names.
    constants: dict[str, int]  # The integers that the files define, so that Python repeats none.


@cache
def signature_of(kernel: str) -> Signature:
    body = _body(kernel)
    constants = re.findall(r"^#define (\w+) (\d+)\b", body, re.MULTILINE)
    return Signature(
        tuple(re.findall(r"\b(?:INPUT|OUTPUT)\d\((\w+)\)", body)),
        tuple(re.findall(r"\bVALUE\((\w+), (\w+)\)", body)),
        {name: int(value) for name, value in constants},
    )
