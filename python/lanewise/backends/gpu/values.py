"""The values of a kernel's signature: pinned ones become text, and the others one struct."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.backends.gpu.arithmetic import Arithmetic
from lanewise.backends.gpu.sources import signature_of
from lanewise.dtypes import FLOAT32, INT32, INT64, UINT32, DType


def divisor(value: int, is_long: bool, last: int = 0) -> tuple[int, int, int, int]:
    """The lanes of a Divisor, by the method of Granlund and Montgomery. Zero is taken as one."""
    value, bits = max(value, 1), 64 if is_long else 32
    shift = (value - 1).bit_length()
    multiplier = (((1 << shift) - value) << bits) // value + 1
    return value, multiplier - (multiplier >> (bits - 1) << bits), shift, last  # Lanes are signed.


def _width(kind: str) -> int:
    return 4 if kind == "Divisor" else int(kind[-1]) if kind[-1].isdigit() else 1


class Values:
    """A value is a number or the name of a constant of the kernel, or a sequence of those."""

    def __init__(
        self,
        kernel: str,
        pinned: Mapping[str, Any],
        is_long: bool,
        arithmetic: Arithmetic | None,
        spliced: Sequence[tuple[str, str, Any]] = (),
    ) -> None:
        """Only whole numbers can be pinned. `arithmetic` gives the value of `codings`, and
        `spliced` has the types, names and values of some more."""
        _, declared, self._constants = signature_of(kernel)
        self._declared = [*declared, *[(kind, name) for kind, name, _ in spliced]]
        self._is_long = is_long
        index = INT64 if is_long else INT32
        self._types = dict(Index=index, Divisor=index, float=FLOAT32, int=INT32, uint=UINT32)
        self._given = {name: value for _, name, value in spliced}
        if arithmetic:
            lane, real = arithmetic.lane, arithmetic.real
            self._types |= {
                "Lane": lane,
                "Real": real,
                "Count": lane if arithmetic.rounds else real,
            }
            self._given["codings"] = arithmetic.codings
            if not (arithmetic.x.coding or arithmetic.y.coding):
                pinned = {**pinned, "codings": arithmetic.codings}
        self._pinned = pinned
        # A vector is aligned to its size, so with the largest first there are no gaps.
        fields = [(kind, name) for kind, name in self._declared if name not in pinned]
        self._fields = sorted(fields, key=lambda field: -self._size(field[0]))

    def _lane_type(self, kind: str) -> DType:
        return self._types[kind.rstrip("24")]

    def _size(self, kind: str) -> int:
        return self._lane_type(kind).itemsize * _width(kind)

    def _lanes(self, kind: str, value: Any) -> list[Any]:
        """A vector's missing lanes are zero."""
        if kind == "Divisor":
            return list(divisor(value, self._is_long))
        lanes = [*value, 0, 0, 0, 0][:width] if (width := _width(kind)) > 1 else [value]
        return [self._constants[each] if isinstance(each, str) else each for each in lanes]

    def _declaration(self, kind: str, name: str) -> str:
        if name not in self._pinned:
            return f"{kind} {name} = values.given_{name};"
        suffix = {"uint4": "u", "float4": ".0f"}.get(kind, "")
        lanes = [f"{int(each)}{suffix}" for each in self._lanes(kind, self._pinned[name])]
        make = f"make_{kind}" if suffix else "make_index4"
        value = lanes[0] if len(lanes) == 1 else f"{make}({', '.join(lanes)})"
        return f"const {kind} {name} = {value};"

    def defines(self) -> dict[str, str]:
        return {
            "VALUE_FIELDS": " ".join([f"{kind} given_{name};" for kind, name in self._fields]),
            "VALUE_NAMES": " ".join([self._declaration(*each) for each in self._declared]),
        }

    def pack(self, values: Mapping[str, Any]) -> bytes:
        assert values.keys() == {name for _, name in self._declared} - self._given.keys()
        values = {**values, **self._given}
        with np.errstate(over="ignore"):  # Too large a float is meant to become infinity.
            data = b"".join(
                np.array(self._lanes(kind, values[name]), self._lane_type(kind)).tobytes()
                for kind, name in self._fields
            )
        return data + bytes(-len(data) % self._size(self._fields[0][0]))
