"""Writes the macros of opencl/splices.cl, and collects the buffers and values that they name."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from lanewise.backends.gpu.listing import Listing
from lanewise.backends.gpu.terms import Number, Read, Term, term_of
from lanewise.backends.gpu.walks import Walk
from lanewise.backends.views import View

# An operand that is fetched element by element has at least a word for each.
_WORD_BYTES = 4


class Access(NamedTuple):
    """How a kernel goes through x and y."""

    run: int  # The elements that it moves at once, where it moves several.
    steady_run: int = 1  # Those that it fetches steady operands for.
    # Whether an operand is the same for all of an item's loads.
    is_steady: Callable[[Walk], bool] = lambda walk: not walk.moving


class Buffer(NamedTuple):
    name: str
    may_be_result: bool


class _Fetches(NamedTuple):
    """The statements that fill a struct of Runs: for one element, and for a run of them."""

    one: list[str]
    run: list[str]


def _block(position: str, statements: list[str]) -> str:
    return " \\\n  ".join([f"{{ Index fetched = {position};", *statements, "}"])


class Splices:
    """Sizes, strides and numbers are all arguments, so they never call for another kernel."""

    def __init__(self, x: View, y: View, access: Access) -> None:
        load, store = term_of(x), term_of(y)
        self.defines: dict[str, int | str] = {
            "RUN": access.run,
            "SPLICES_LOADS": load is not None,
            "SPLICES_STORES": store is not None,
        }
        self.buffers: dict[int, Buffer] = {}  # By their slots, and beside the kernel's own.
        self.values: list[tuple[str, str, Any]] = []  # Types, names and values.
        self._own = {} if load else {x.operand[0]: "x"}
        self._access = access
        self._names: dict[Hashable, str] = {}
        if load:
            self._splice_load(Listing(load))
        if store:
            self._splice_store(Listing(store))
            self.defines["STORED_BYTES"] = store.dtype.itemsize

    def _value(self, kind: str, value: Any, *meaning: Hashable) -> str:
        """Values with one meaning have one name, so that the compiler sees what they share."""
        if (key := (kind, value, *meaning)) not in self._names:
            self._names[key] = f"spliced{len(self.values)}"
            self.values.append((kind, self._names[key], value))
        return self._names[key]

    def _number(self, number: Number) -> str:
        words = np.frombuffer(number.value.tobytes().ljust(8, b"\0"), np.uint32)
        return self._value("uint2", tuple(words.tolist()), number)

    def _buffer(self, read: Read, walk: Walk) -> str:
        if (slot := read.view.operand[0]) in self._own:
            return self._own[slot]
        name, may_be_result = self.buffers.get(slot, (f"operand{len(self.buffers)}", False))
        self.buffers[slot] = Buffer(name, may_be_result or walk.is_whole)
        return name

    def _index(self, read: Read, walk: Walk, position: str) -> str:
        parts = [self._value("Index", walk.start, read)] if walk.start else []
        for leg in walk.moving:
            part = position
            if leg is not walk.legs[0]:
                part = f"divide({part}, {self._value('Divisor', leg.below, 'below', leg.axes)})"
            if leg is not walk.legs[-1]:
                part = f"modulo({part}, {self._value('Divisor', leg.extent, leg.axes)})"
            if leg.stride != 1:
                part += " * " + self._value("Index", leg.stride, leg.axes)
            parts.append(part)
        return " + ".join(parts) or "0"

    def _fetch(self, read: Read, struct: str, fetches: _Fetches, run: int) -> str:
        """Adds a Run to the struct, and gives the expression for element e in it."""
        walk, size = Walk.of(read), read.view.itemsize
        into, buffer = f"{struct}.runs[{len(fetches.one)}]", self._buffer(read, walk)
        first, spread = self._index(read, walk, "fetched"), walk.spread(run)
        fetches.one.append(f"{into} = load_run({buffer}, {size}, {first});")
        if spread == "same":
            fetches.run.append(fetches.one[-1])
            return f"element({into}, {size}, 0)"
        if spread == "dense":
            unit = f"({first}) >> {run.bit_length() - 1}"
            fetches.run.append(f"{into} = load_run({buffer}, {run * size}, {unit});")
            return f"element({into}, {size}, e)"
        if spread == "strided":
            leg = walk.legs[0]
            index = f"{first} + e * {self._value('Index', leg.stride, leg.axes)}"
        else:  # The last run may reach past the end.
            last = self._value("Index", math.prod(read.view.shape) - 1, "last")
            index = self._index(read, walk, f"least(fetched + e, {last})")
        fetches.run.append(f"FETCH_APART({into}, {buffer}, {size}, {index})")
        return f"element({into}, {max(size, _WORD_BYTES)}, e)"

    def _function(self, name: str, listing: Listing, argument: Callable[[Term], str]) -> str:
        """Defines the function, and gives its call."""
        parameters = ", ".join([f"uint2 {each}" for each in listing.parameters.values()])
        lines = [f"uint2 on_{name}({parameters}) {{", *listing.statements, "}"]
        self.defines[f"{name.upper()}_FUNCTION"] = " \\\n  ".join(lines)
        arguments = [
            self._number(term) if isinstance(term, Number) else argument(term)
            for term in listing.parameters
        ]
        return f"on_{name}({', '.join(arguments)})"

    def _splice_load(self, listing: Listing) -> None:
        held, steady, access = _Fetches([], []), _Fetches([], []), self._access

        def argument(read: Term) -> str:
            assert isinstance(read, Read)
            if access.is_steady(Walk.of(read)):
                return self._fetch(read, "steady", steady, access.steady_run)
            return self._fetch(read, "held", held, access.run)

        self.defines["ON_LOAD(held, e, steady)"] = self._function("load", listing, argument)
        self.defines |= {
            "HELD_RUNS": max(len(held.one), 1),
            "STEADY_RUNS": max(len(steady.one), 1),
            "FETCH_ONE(held, at)": _block("at", held.one),
            "FETCH_RUN(held, i)": _block("(i) * RUN", held.run),
            "FETCH_STEADY(steady, at)": _block("at", steady.run),
        }

    def _splice_store(self, listing: Listing) -> None:
        fetches = _Fetches([], [])

        def argument(term: Term) -> str:
            if isinstance(term, Read):
                return self._fetch(term, "with", fetches, self._access.run)
            return "bits"

        self.defines["ON_STORE(bits, with, e)"] = self._function("store", listing, argument)
        self.defines |= {
            "STORE_RUNS": max(len(fetches.one), 1),
            "FETCH_ONE_TO_STORE(with, at)": _block("at", fetches.one),
            "FETCH_RUN_TO_STORE(with, i)": _block("(i) * RUN", fetches.run),
        }
