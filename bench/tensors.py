"""Between the runner's arrays, where codes stand alone, and what lanewise takes and gives."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.quantization import Coding

from .operation import Array, coding_of, outputs
from .timing import Run

# Fills a plan's `out`: it is not the answer, so an element left unwritten shows.
_UNWRITTEN = 123


def operand(x: Array, coding: Coding | None) -> Any:
    return lw.quantized(x, coding.scale, coding.zero_point) if coding else x


def stored(result: Any) -> list[Array]:
    """The elements of each of a result's arrays or tensors, on the host."""
    return [np.asarray(y.codes if isinstance(y, lw.Tensor) else y) for y in outputs(result)]


def unwritten_like(result: Any) -> tuple[Any, ...]:
    """An `out` on the host for each of a result's arrays or tensors."""
    return tuple(
        operand(np.full_like(array, _UNWRITTEN), coding_of(y))
        for y, array in zip(outputs(result), stored(result), strict=True)
    )


def plan_run(plan: lw.Plan, inputs: Sequence[Any], out: Any) -> Run:
    """`plan.run` as a caller writes it. `partial` would add a dictionary to the smallest calls."""
    x, *operands = inputs
    return partial(plan.run, *inputs, out=out) if operands else lambda: plan.run(x, out=out)
