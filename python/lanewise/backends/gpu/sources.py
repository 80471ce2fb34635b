"""Assembles a program's text from the files in opencl/, and packs arguments as it declares them."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FOLDER = Path(__file__).parents[2] / "opencl"

# The files of each kernel, after the prelude and common.cl.
KERNELS = {
    "map": ("elements", "activations", "map"),
    "coefficients": ("coefficients",),
    "reduce": ("elements", "folds", "lines", "reduce"),
    "normalize": ("elements", "folds", "lines", "normalize"),
    "window": ("elements", "folds", "window"),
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


def divisor(value: int, is_long: bool, last: int = 0) -> tuple[int, int, int, int]:
    """The lanes of a Divisor, by the method of Granlund and Montgomery. Zero is taken as one."""
    value, bits = max(value, 1), 64 if is_long else 32
    shift = (value - 1).bit_length()
    multiplier = (((1 << shift) - value) << bits) // value + 1
    return value, multiplier - (multiplier >> (bits - 1) << bits), shift, last  # Lanes are signed.


def _lanes(kind: str, value: Any, is_long: bool) -> list[Any]:
    """A vector's missing lanes are zero."""
    if kind == "Divisor":
        return list(divisor(value, is_long))
    return [*value, 0, 0, 0, 0][:4] if kind.endswith("4") else [value]


def pack(kind: str, value: Any, is_long: bool) -> bytes:
    if isinstance(value, bytes):
        return value
    lanes = _lanes(kind, value, is_long)
    if kind.startswith("float"):
        with np.errstate(all="ignore"):  # Too large a number is meant to become infinity.
            return np.array(lanes, np.float32).tobytes()
    return struct.pack(f"={len(lanes)}{'q' if is_long and kind != 'int' else 'i'}", *lanes)


def pin(kernel: str, pinned: Mapping[str, Any], is_long: bool) -> str:
    """Declares integer values as constants."""
    declarations = []
    for kind, name in signature_of(kernel).values:
        if name in pinned:
            lanes = [
                n if isinstance(n, str) else int(n) for n in _lanes(kind, pinned[name], is_long)
            ]
            text = ", ".join(map(str, lanes))
            value = text if len(lanes) == 1 else f"make_index4({text})"
            declarations.append(f"const {kind} {name} = {value};")
    return " ".join(declarations)
