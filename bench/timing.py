"""Timing of several contestants, so that none disturbs or is favoured over another."""

import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from functools import partial

type Run = Callable[[], object]
# Times one contestant once, and returns its seconds per call.
type Turn = Callable[[], float]

# Thread pools spin for a while after their last job; the next contestant waits that out.
PAUSE_SECONDS = 0.030
# One turn. Long enough for sleeping threads to wake and for a median to settle.
TURN_SECONDS = 0.015
# Short calls are timed in batches of this length, which hides the cost of reading the clock.
BATCH_SECONDS = 0.0002
# A call this long gains nothing from a warm start, so its first run is its time.
SLOW_SECONDS = 0.1
# One turn is too noisy to choose between forms this close, so they get a second.
CLOSE_RATIO = 1.5


def time_turn(run: Run) -> float:
    """One turn on the CPU, which starts with a pause."""
    time.sleep(PAUSE_SECONDS)
    return median_call(run)


def median_call(run: Run) -> float:
    """Warm up, and return the median seconds per call over one turn."""
    timer = timeit.Timer(run)
    warm_up = timer.timeit(1)
    if warm_up > SLOW_SECONDS:
        return warm_up

    calls = 1
    samples: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while not samples or time.perf_counter() < deadline:
        samples.append(timer.timeit(calls) / calls)
        if samples[-1] * calls < BATCH_SECONDS:
            calls *= 2
    return statistics.median(samples)


def best_turns(contestants: Mapping[str, Turn], rounds: int) -> dict[str, float]:
    """Each contestant's best turn. Turns interleave, so a drifting machine slows all alike."""
    turns = [{name: turn() for name, turn in contestants.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in contestants}


def time_rounds(contestants: Mapping[str, Run], rounds: int) -> dict[str, float]:
    """Each contestant's best turn on the CPU."""
    return best_turns({name: partial(time_turn, run) for name, run in contestants.items()}, rounds)


def fastest(runs: Mapping[str, Run]) -> str:
    """The name of the fastest of several ways to do one job."""
    if len(runs) == 1:
        return next(iter(runs))
    first = time_rounds(runs, 1)
    close = [name for name in runs if first[name] <= CLOSE_RATIO * min(first.values())]
    if len(close) == 1:
        return close[0]
    return min(close, key=lambda name: min(first[name], time_turn(runs[name])))
