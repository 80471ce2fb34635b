"""Timing of work that is queued: by the wall clock, over several launches and one wait."""

import math
import timeit
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from ..forms import describe_error
from ..timing import SLOW_SECONDS, Run, best_turns, median_call

LAUNCHES = 20


class Queued(NamedTuple):
    """A contestant: how to start its work, and how to wait for all that was started."""

    launch: Run
    wait: Run

    def batch(self, launches: int) -> None:
        launch = self.launch
        for _ in range(launches):
            launch()
        self.wait()

    def turn(self) -> float:
        """Warm up, and return the seconds per launch of the median batch."""
        # A launch this slow hides its own overhead, and a batch of them would take seconds.
        if (alone := timeit.timeit(partial(self.batch, 1), number=1)) > SLOW_SECONDS:
            return alone
        return median_call(partial(self.batch, LAUNCHES)) / LAUNCHES


def time_queued(
    contestants: Mapping[str, Queued], rounds: int
) -> tuple[dict[str, float], dict[str, str]]:
    """The best turn of each contestant that finished, and the error of each that did not."""
    errors: dict[str, str] = {}

    def turn(name: str) -> float:
        if name not in errors:
            try:
                return contestants[name].turn()
            except Exception as error:
                errors[name] = describe_error(error)
        return math.inf

    seconds = best_turns({name: partial(turn, name) for name in contestants}, rounds)
    return {name: best for name, best in seconds.items() if name not in errors}, errors
