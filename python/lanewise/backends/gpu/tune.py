"""Finds the best shape of work groups for a node, by timing it on scratch data."""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from lanewise import _native
from lanewise.backends.gpu.axes import size_of
from lanewise.backends.gpu.builder import Builder, Tuning
from lanewise.backends.gpu.device import Gpu
from lanewise.backends.gpu.schedule import remember_tuning, remembered_tuning, schedule_node
from lanewise.backends.placement import Placed
from lanewise.backends.views import View
from lanewise.dtypes import is_float, native

# The powers of two that are tried for each field of a Tuning, one field after another.
CANDIDATES = {"group": (-2, -1, 1), "depth": (-1, 1), "team": (-2, -1, 1, 2)}
# A timing is the best of ROUNDS. Each has launches enough to last about ROUND_SECONDS, which hides
# the cost of waiting; but few, since Mali's driver holds memory for each until the wait.
ROUNDS = 5
ROUND_SECONDS = 0.002
MAX_LAUNCHES = 50
# A candidate must win by more than noise.
MARGIN = 0.98
# Scratch data repeats after this many elements. Zeros would take other branches than real data.
_PATTERN = 4099


class _Trial:
    """One node, apart from its graph, with buffers of its own."""

    def __init__(self, gpu: Gpu, placed: Placed) -> None:
        self._gpu = gpu
        self._buffers: list[_native.Buffer] = []
        inputs = [view and self._stand_in(view, True) for view in placed.inputs]
        results = [self._stand_in(view, False) for view in placed.results]
        self._placed = Placed(placed.node, inputs, results)
        self._seconds: dict[object, float] = {}

    def _stand_in(self, view: View, is_read: bool) -> View:
        if is_read:
            rng = np.random.default_rng(0)
            pattern = (
                rng.uniform(0.5, 1.5, _PATTERN) if is_float(view.dtype) else np.arange(_PATTERN)
            )
            buffer = self._gpu.native.upload(
                np.resize(pattern.astype(native(view.dtype)), size_of(view))
            )
        else:
            buffer = self._gpu.native.allocate(view.nbytes)
        self._buffers.append(buffer)
        return View((len(self._buffers) - 1, 0, view.dtype), view.shape, view.strides, view.coding)

    def _time(self, sequence: _native.Launches, launches: int) -> float:
        start = time.perf_counter()
        for _ in range(launches):
            sequence.run(self._buffers)
        self._gpu.native.finish()
        return (time.perf_counter() - start) / launches

    def seconds(self, tuning: Tuning) -> float:
        builder = Builder(self._gpu, len(self._buffers))
        schedule_node(builder, self._placed, tuning)
        # Limits and small shapes make some candidates alike.
        if (launches := builder.fingerprint()) not in self._seconds:
            sequence = builder.sequence()
            self._time(sequence, 1)  # A driver may finish compiling at the first launch.
            count = min(math.ceil(ROUND_SECONDS / self._time(sequence, 1)), MAX_LAUNCHES)
            self._seconds[launches] = min(self._time(sequence, count) for _ in range(ROUNDS))
        return self._seconds[launches]


def _search(gpu: Gpu, placed: Placed) -> Iterator[Tuning]:
    """Gives the best so far after each candidate."""
    trial, best = _Trial(gpu, placed), Tuning()
    for field, powers in CANDIDATES.items():
        for power in powers:
            candidate = best._replace(**{field: power})
            if trial.seconds(best) * MARGIN > trial.seconds(candidate):
                best = candidate
            yield best


def tune(gpu: Gpu, nodes: Sequence[Placed]) -> list[Tuning]:
    """The winner for each node. Only those with none remembered are timed."""
    from tqdm import tqdm

    winners = [
        remembered_tuning(gpu, each) if each.results[0].nbytes else Tuning() for each in nodes
    ]
    if total := winners.count(None) * sum(map(len, CANDIDATES.values())):
        with tqdm(total=total, desc=f"Tuning for {gpu.id}", unit="shape") as progress:
            for i, placed in enumerate(nodes):
                if winners[i] is None:
                    progress.set_postfix_str(placed.node.name)
                    for winners[i] in _search(gpu, placed):
                        progress.update()
                    remember_tuning(gpu, placed, winners[i] or Tuning())
    return [winner or Tuning() for winner in winners]
