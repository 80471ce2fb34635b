"""The values of a kernel's signature: pinned ones become text, and the others one struct."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from lanewise.backends.gpu.sources import signature_of


def divisor(value: int, is_long: bool, last: int = 0) -> tuple[int, int, int, int]:
    """The lanes of a Divisor, by the method of Granlund and Montgomery. Zero is taken as one."""
    value, bits = max(value, 1), 64 if is_long else 32
    shift = (value - 1).bit_length()
    multiplier = (((1 << shift) - value) << bits) // value + 1
    return value, multiplier - (multiplier >> (bits - 1) << bits), shift, last  # Lanes are signed.


class Values:
    """A value is a number or the name of a constant of the kernel, or a sequence of those."""

    def __init__(self, kernel: str, pinned: Mapping[str, Any], is_long: bool) -> None:
        """Only integers can be pinned."""
        _, self._declared, self._constants = signature_of(kernel)
        self._pinned, self._is_long = pinned, is_long
        # A vector is aligned to its size, so with the largest first there are no gaps.
        fields = [(kind, name) for kind, name in self._declared if name not in pinned]
        self._fields = sorted(fields, key=lambda field: -self._size(field[0]))

    def _lane_format(self, kind: str) -> str:
        if kind in ("Index", "Index4", "Divisor"):
            return "q" if self._is_long else "i"
        return {"float": "f", "int": "i", "uint": "I"}[kind.removesuffix("4")]

    def _size(self, kind: str) -> int:
        is_vector = kind == "Divisor" or kind.endswith("4")
        return struct.calcsize(self._lane_format(kind)) * (4 if is_vector else 1)

    def _lanes(self, kind: str, value: Any) -> list[Any]:
        """A vector's missing lanes are zero."""
        if kind == "Divisor":
            return list(divisor(value, self._is_long))
        lanes = [*value, 0, 0, 0, 0][:4] if kind.endswith("4") else [value]
        return [self._constants[each] if isinstance(each, str) else each for each in lanes]

    def _declaration(self, kind: str, name: str) -> str:
        if name not in self._pinned:
            return f"{kind} {name} = values.given_{name};"
        lanes = [str(int(each)) for each in self._lanes(kind, self._pinned[name])]
        value = lanes[0] if len(lanes) == 1 else f"make_index4({', '.join(lanes)})"
        return f"const {kind} {name} = {value};"

    def defines(self) -> dict[str, str]:
        return {
            "VALUE_FIELDS": " ".join([f"{kind} given_{name};" for kind, name in self._fields]),
            "VALUE_NAMES": " ".join([self._declaration(*each) for each in self._declared]),
        }

    def pack(self, values: Mapping[str, Any]) -> bytes:
        assert values.keys() == {name for _, name in self._declared}
        with np.errstate(over="ignore"):  # Too large a float is meant to become infinity.
            data = b"".join(
                np.array(self._lanes(kind, values[name]), self._lane_format(kind)).tobytes()
                for kind, name in self._fields
            )
        return data + bytes(-len(data) % self._size(self._fields[0][0]))
