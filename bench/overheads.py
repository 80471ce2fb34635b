"""Costs that do not grow with the data: a small call, a new shape, and the import."""

import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lanewise as lw

from .timing import Run, time_rounds

_CHANNELS = 4
# New shapes per family. The median also hides the one-off cost of a family's first call.
_NEW_SHAPES = 101

_IMPORT_SCRIPT = """
import time, numpy
start = time.perf_counter()
import lanewise
print(time.perf_counter() - start)
"""


def measure_overheads(rounds: int) -> dict[str, float]:
    """Seconds for each overhead, by name."""
    x = np.ones(256, np.float32)
    ones = np.ones(_CHANNELS, np.float32)
    families: dict[str, Callable[[NDArray[Any]], object]] = {
        "sum": lambda x: lw.sum(x, axis=-1),
        "l2_normalize": lw.l2_normalize,
        "batch_norm": lambda x: lw.batch_norm(x, ones, ones, activation="relu"),
        "activate": lambda x: lw.activate(x, "relu"),
        "max_pool": lambda x: lw.max_pool(x, 3, stride=2, padding=1),
        "pad": lambda x: lw.pad(x, 1),
    }
    small_sums: dict[str, Run] = {
        "lw.sum of 256 floats": partial(lw.sum, x),
        "ndarray.sum of 256 floats": x.sum,
    }
    return {
        **time_rounds(small_sums, rounds),
        **{f"new shape, extra: {name}": _new_shape_cost(call) for name, call in families.items()},
        "import lanewise, after NumPy": min(_import_time() for _ in range(rounds)),
    }


def _new_shape_cost(call: Callable[[NDArray[Any]], object]) -> float:
    """How much longer the first call with a shape takes than the second."""
    extras = []
    for width in range(8, 8 + _NEW_SHAPES):
        x = np.ones((1, _CHANNELS, 5, width), np.float32)
        first, second = timeit.repeat(partial(call, x), number=1, repeat=2)
        extras.append(first - second)
    return statistics.median(extras)


def _import_time() -> float:
    return float(subprocess.check_output([sys.executable, "-c", _IMPORT_SCRIPT]))
