"""The least time that any case can take on a device: to move its bytes, or to launch once."""

from dataclasses import dataclass
from functools import partial

import numpy as np

import lanewise as lw

from ..operation import Array
from .arena import Arena
from .timing import Queued, time_queued


@dataclass(frozen=True)
class Floor:
    """What each way of copying achieved. The best of them makes the floor."""

    # Bytes read and written per second.
    copy_rates: dict[str, float]
    launch_seconds: dict[str, float]

    def seconds(self, bytes_moved: int) -> float:
        return max(bytes_moved / max(self.copy_rates.values()), min(self.launch_seconds.values()))


def measure_floor(arena: Arena, rounds: int) -> Floor:
    large = arena.large_array()
    copies = _time_copies(arena, large, rounds)
    rates = {name: 2 * large.nbytes / seconds for name, seconds in copies.items()}
    return Floor(rates, _time_copies(arena, np.ones(1, np.float32), rounds))


def _time_copies(arena: Arena, x: Array, rounds: int) -> dict[str, float]:
    identity = partial(lw.activate, activation="identity")
    ours, our_out = arena.upload(x), arena.upload(x)
    plan = lw.configure(identity, lw.TensorInfo(x.shape, x.dtype), device=arena.device.id)
    copies = {"lanewise": Queued(lambda: plan.run(ours, out=our_out), arena.wait)}
    if torch := arena.torch:
        theirs, their_out = torch.upload(x), torch.upload(x)
        copies["torch copy"] = Queued(partial(their_out.copy_, theirs), torch.wait)
        copies["torch abs"] = Queued(partial(torch.absolute, theirs, out=their_out), torch.wait)

    # A first launch may build its kernel, so there is one round more.
    seconds, errors = time_queued(copies, rounds + 1)
    if not seconds:
        raise RuntimeError(f"cannot copy on {arena.device.id}: {errors['lanewise']}")
    return seconds
