"""What using a GPU costs beside its kernels: launching them, and moving data to it and back."""

import statistics
import timeit
from functools import partial

import numpy as np

import lanewise as lw

from ..timing import Run, Turn, best_turns, median_call
from .arena import Arena
from .timing import Queued

_SMALL_ELEMENTS = 256
# Launches between waits: many, yet too few to fill a driver's queue and block on the device.
_LAUNCHES = 200
_BATCHES = 5


def measure_overheads(arena: Arena, rounds: int) -> dict[str, float]:
    """Seconds for each way of taking the absolute value of a small array, by name."""
    x = np.ones(_SMALL_ELEMENTS, np.float32)
    absolute = partial(lw.activate, activation="abs")
    plan = lw.configure(absolute, lw.TensorInfo(x.shape, x.dtype), device=arena.device.id)
    ours, our_out = arena.upload(x), arena.upload(x)
    launches = {
        "lanewise plan": Queued(lambda: plan.run(ours, out=our_out), arena.wait),
        "lanewise call": Queued(lambda: lw.activate(ours, "abs"), arena.wait),
    }
    trips: dict[str, Run] = {"lanewise plan": lambda: plan.run(x)}
    if torch := arena.torch:
        theirs, their_out = torch.upload(x), torch.upload(x)
        launches["torch, with out"] = Queued(
            lambda: torch.absolute(theirs, out=their_out), torch.wait
        )
        launches["torch call"] = Queued(lambda: torch.absolute(theirs), torch.wait)
        trips["torch"] = lambda: torch.download(torch.absolute(torch.upload(x)))

    turns: dict[str, Turn] = {
        **{f"host time to launch: {n}": partial(_host_time, each) for n, each in launches.items()},
        **{f"NumPy in and out: {n}": partial(median_call, run) for n, run in trips.items()},
    }
    return best_turns(turns, rounds)


def measure_transfer_rates(arena: Arena, rounds: int) -> dict[str, float]:
    """Bytes per second from and to ordinary NumPy arrays, allocation included."""
    x = arena.large_array()
    transfers = {
        "upload: lanewise": Queued(partial(arena.upload, x), arena.wait),
        "download: lanewise": Queued(arena.upload(x).numpy, arena.wait),
    }
    if torch := arena.torch:
        transfers["upload: torch"] = Queued(partial(torch.upload, x), torch.wait)
        transfers["download: torch"] = Queued(partial(torch.download, torch.upload(x)), torch.wait)
    turns = {name: partial(median_call, partial(each.batch, 1)) for name, each in transfers.items()}
    return {name: x.nbytes / seconds for name, seconds in best_turns(turns, rounds).items()}


def _host_time(contestant: Queued) -> float:
    """Seconds per launch. The waits are each batch's set-up, which is not timed."""
    contestant.batch(1)
    batches = timeit.repeat(contestant.launch, contestant.wait, repeat=_BATCHES, number=_LAUNCHES)
    contestant.wait()
    return statistics.median(batches) / _LAUNCHES
