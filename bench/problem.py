"""A case made ready to run: its operations and their arrays."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .binding import bind_steps, bind_view
from .cases import Case
from .data import make_input, make_input_in_parallel, make_operands
from .operation import Array, Operation
from .operators import MOVES
from .tensors import operand

# Surrounds a view. It is unlike the data, so an element read from outside the view shows.
_OUTSIDE = 111


@dataclass(frozen=True)
class Problem:
    operations: list[Operation]
    # The input or, with a `view`, the larger array from which that slice takes it.
    whole: Array
    operands: list[Array]
    view: Operation | None = None

    @property
    def inputs(self) -> list[Array]:
        """What a kernel for the whole case takes. A quantized input is given as its codes."""
        return self.loaded(lambda array: array)

    def loaded(self, load: Callable[[Array], Any]) -> list[Any]:
        """The inputs in some library's type. The view is taken there, so that it stays one."""
        x = load(self.whole)
        return [x[self.view["index"]] if self.view else x, *map(load, self.operands)]

    def for_lanewise(self, upload: Callable[[Any], Any] = lambda x: x) -> list[Any]:
        coding = self.operations[0].coding
        return self.loaded(lambda x: upload(operand(x, coding if x is self.whole else None)))

    def without_view(self) -> Problem:
        """For a peer that cannot take the view: it gets the larger array, and slices that."""
        if not self.view:
            return self
        return replace(self, operations=[self.view, *self.operations], view=None)

    @property
    def must_be_dense(self) -> bool:
        """Whether the result must be in C order and in memory of its own, or no one need move."""
        return any(o.op in MOVES for o in self.operations)

    @property
    def bytes_read(self) -> int:
        first = self.operations[0]
        read = first.result if first.op == "slice" else first.input
        return math.prod(read.shape) * read.dtype.itemsize + sum(x.nbytes for x in self.operands)


def pose(case: Case, rng: np.random.Generator, device: str = "cpu") -> Problem:
    """Bind a case and draw its arrays. Raises `RefusedError` if lanewise refuses it."""
    operations, view = bind_steps(case, rng, device), bind_view(case)
    whole = x = (make_input if device == "cpu" else make_input_in_parallel)(operations[0], rng)
    if view:
        whole = np.full(view.shape, _OUTSIDE, x.dtype)
        whole[view["index"]] = x
    operands = [array for o in operations for array in make_operands(o, rng)]
    return Problem(operations, whole, operands, view)
