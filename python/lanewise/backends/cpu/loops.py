"""Loops, tiles and tasks: what every form's scheduler makes of its shapes.

These are plain tuples, because a call with a new shape waits for its schedule.
"""

from collections.abc import Iterable
from typing import NamedTuple

from lanewise import _native
from lanewise.backends.views import View, ceil_div

# An extent, and byte strides through the input, the output and up to two more of the form's choice.
type Loop = tuple[int, ...]
EXTENT, X, Y, EXTRA = 0, 1, 2, 3
UNIT: Loop = (1, 0, 0, 0)

# A loop with the length of its tiles after its extent.
type TiledLoop = tuple[int, ...]
# Tiled loops from the outside in, and how many tiles a thread takes at a time.
type Nest = tuple[list[TiledLoop], int]

# Work is counted in bytes moved. Handing work to a spinning thread takes about half a microsecond,
# in which one core moves 50 KB within its cache; so less than this stays on the calling thread.
PARALLEL_WORK = 128 << 10
# A task costs a few hundred nanoseconds to take and to start fetching. Small work is cut into small
# tasks so that threads finish together; past FEW_TASKS they grow to a size that hides that cost,
# and past ENOUGH_TASKS, which feed a large machine, they grow again.
SMALL_TASK_WORK = 64 << 10
GOOD_TASK_WORK = 256 << 10
FEW_TASKS = 16
ENOUGH_TASKS = 128
# If input and result come to more than this, the result would be out of the last-level cache before
# anyone read it.
STREAMING_BYTES = 40 << 20
# Tiles end on whole cache lines and whole vectors of any target: this many elements, or more of
# narrow ones.
ALIGNMENT = 16
CACHE_LINE = 64


class Step(NamedTuple):
    native: _native.Step
    kernel: str  # For `Plan.explain`.
    nest: Nest
    splits: int = 1  # Into how many tasks each tile is cut.


def alignment(size: int) -> int:
    return max(ALIGNMENT, CACHE_LINE // size)


def streams(x: View, y: View) -> bool:
    return y.streams or x.nbytes + y.nbytes > STREAMING_BYTES


def collapse(loops: Iterable[Loop]) -> list[Loop]:
    """Drops loops of extent 1, and joins each loop to an outer one that continues it."""
    joined: list[Loop] = []
    for loop in loops:
        if (n := loop[EXTENT]) == 1:
            continue
        if joined and joined[-1][1:] == tuple([n * stride for stride in loop[1:]]):
            loop = (joined.pop()[EXTENT] * n, *loop[1:])
        joined.append(loop)
    return joined


def pop(loops: list[Loop]) -> Loop:
    return loops.pop() if loops else UNIT


def tile_length(extent: int, limit: int, multiple: int = 1) -> int:
    """The length of nearly equal tiles of at most `limit`, in multiples where `limit` allows."""
    if extent <= limit:
        return extent
    if limit < multiple:
        multiple = 1
    units, most = -(-extent // multiple), limit // multiple or 1
    return ceil_div(units, -(-units // most)) * multiple


def task_work(work: int) -> int:
    """How much of a step's work a thread takes at a time."""
    if work < PARALLEL_WORK:
        return PARALLEL_WORK
    return max(SMALL_TASK_WORK, min(work // FEW_TASKS, GOOD_TASK_WORK), work // ENOUGH_TASKS)


def count_tiles(loops: Iterable[TiledLoop]) -> int:
    tiles = 1
    for loop in loops:
        tiles *= -(-loop[0] // loop[1])
    return tiles


def tiled(outer: Iterable[Loop], *inner: tuple[Loop, int]) -> list[TiledLoop]:
    """Loops that go one step at a time, around loops that come with their tile lengths."""
    loops = [(loop[EXTENT], 1, *loop[1:]) for loop in outer]
    return loops + [(loop[EXTENT], tile, *loop[1:]) for loop, tile in inner]


def shared(loops: list[TiledLoop], work: int) -> Nest:
    """Deals tiles into tasks."""
    return loops, max(1, count_tiles(loops) * task_work(work) // max(work, 1))
