"""Shares lines out among items and groups. opencl/lines.cl explains the terms."""

from typing import NamedTuple

from lanewise.backends.gpu.device import COUNTERS, ceil_power_of_two, floor_power_of_two
from lanewise.backends.views import ceil_div

# An item adds no more steps than this in a row, which bounds the rounding error.
MAX_STEPS = 128
# A second launch costs about as much as this many steps in a row, so shorter lines are not cut.
UNCUT_STEPS = 32
# Once lines are cut, there are enough groups to fill the device, if each item keeps AMPLE_STEPS to
# repay its set-up and its tree. Otherwise it is filled by half or less, down to `least_fill` and
# then to MIN_CUT_STEPS. Only whole fractions will do: other counts leave a last wave mostly idle.
AMPLE_STEPS = 40
MIN_CUT_STEPS = 8
# The last group of a tile folds the States of its segments if each item has no more than this many.
# An item with four lines has them for half as many steps.
JOIN_STEPS = 32
# With fewer lines than this side by side, it is the steps of a line that lie close together.
NARROW = 8


class Lines(NamedTuple):
    outer: int
    length: int
    inner: int


class Room(NamedTuple):
    """What the device offers a kernel."""

    group: int
    capacity: int  # Items that fill it.
    may_join: bool


class Appetite(NamedTuple):
    """How a kernel likes its lines."""

    lanes: int  # Lines for each item.
    step: int  # Elements of a line in one load.
    least_steps: int  # For each item, when items would otherwise be idle.
    most_steps: int  # For each item, before more items share the line.
    run: int  # Items side by side, below which a load wastes part of what it fetches.
    items: int  # To have in all, if the lines are long enough to share.
    least_fill: float = 1  # Of the device, when lines are cut.
    team: int = 1  # Items for each narrow line, likewise.
    team_steps: int = 1  # That such a team leaves each item, at least.
    stays_in_row: bool = False  # An item's lines must have the same outer index.


class Teams(NamedTuple):
    """The arguments of lines.cl that have these names."""

    pitch: int
    tiles: int
    segments: int
    pieces: int
    segment_length: int
    columns: int
    slices: int
    first_span: int
    fastest: int
    slices_are_adjacent: bool
    joins: bool


def _first_span(slices: int) -> int:
    return ceil_power_of_two(slices) // 2


def is_worth_cutting(lines: Lines, appetite: Appetite, slices: int) -> bool:
    """Whether the lines are cut when they are few."""
    return ceil_div(lines.length // appetite.step, slices) > UNCUT_STEPS


def _count_pieces(steps: int, to_fill: int, least_fill: float) -> int:
    pieces = to_fill
    while steps < pieces * AMPLE_STEPS and pieces // 2 >= max(int(to_fill * least_fill), 1):
        pieces //= 2
    return ceil_div(steps, pieces * MAX_STEPS) * min(pieces, steps // MIN_CUT_STEPS)


def share_out_staged(lines: Lines, group: int, tile_elements: int) -> Teams:
    columns = min(group, tile_elements // lines.length) // 4 * 4
    slices, tiles = group // columns, ceil_div(lines.outer, columns)
    span = _first_span(slices)
    return Teams(1, tiles, 1, 1, lines.length, columns, slices, span, columns, False, False)


def share_out(lines: Lines, appetite: Appetite, room: Room, copies: int = 1) -> Teams:
    """With `copies`, that many sets of such lines follow each other, and are folded together."""
    outer, length, inner = lines
    group = room.group
    lanes = appetite.lanes
    steps = max(length // appetite.step, 1)
    row_items = ceil_div(inner, lanes)

    for_the_device = ceil_div(appetite.items, ceil_div(copies * outer * inner, lanes))
    wanted = min(for_the_device, ceil_div(steps, appetite.least_steps))
    wanted = max(wanted, ceil_div(steps, appetite.most_steps))
    if inner < NARROW:
        wanted = max(wanted, min(appetite.team, floor_power_of_two(steps // appetite.team_steps)))
    columns = max(group // ceil_power_of_two(wanted), min(row_items, appetite.run, group))
    # A narrow row goes to one group whole; two groups would each fetch all of it.
    is_whole = wanted > 1 and row_items <= min(group, 2 * appetite.run) and columns <= row_items
    if is_whole or (appetite.stays_in_row and inner % lanes):
        columns = min(row_items, group)
        pitch = ceil_div(row_items, columns) * columns * lanes
    else:
        pitch = inner
    slices = group // columns
    tiles = ceil_div(outer * pitch, columns * lanes)

    pieces = 1
    if is_worth_cutting(lines, appetite, slices):
        to_fill = ceil_div(room.capacity, copies * tiles * group)
        pieces = _count_pieces(ceil_div(steps, slices), to_fill, appetite.least_fill)
    round_length = slices * appetite.step * appetite.least_steps
    segment_length = ceil_div(max(length, 1), pieces * round_length) * round_length
    pieces = ceil_div(length, segment_length) or 1

    join_steps = JOIN_STEPS if lanes == 1 else JOIN_STEPS // 2
    slices_are_adjacent = inner < NARROW and slices > 1 and slices * columns == group
    return Teams(
        pitch,
        tiles,
        copies * pieces,
        pieces,
        segment_length,
        columns,
        slices,
        _first_span(slices),
        slices if slices_are_adjacent else columns,
        slices_are_adjacent,
        room.may_join and tiles <= COUNTERS and 1 < copies * pieces <= join_steps * slices,
    )
