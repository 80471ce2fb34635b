"""Shares lines out among items and groups. opencl/lines.cl explains the terms."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.backends.views import ceil_div

# An item adds no more steps than this in a row, which bounds the rounding error.
MAX_STEPS = 128
# A second launch costs about as much as this many steps in a row, so shorter lines are not cut.
UNCUT_STEPS = 32
# Once lines are cut, there are enough groups to fill the device, if each item keeps this many steps
# to repay its tree.
MIN_CUT_STEPS = 8
# A team is not enlarged to leave an item fewer steps than this.
MIN_TEAM_STEPS = 3
# With fewer lines than this side by side, it is the steps of a line that lie close together.
NARROW = 8


class Lines(NamedTuple):
    outer: int
    length: int
    inner: int


class Appetite(NamedTuple):
    """How a kernel likes its lines."""

    lanes: int  # Lines for each item.
    step: int  # Elements of a line in one load.
    least_steps: int  # For each item, when items would otherwise be idle.
    most_steps: int  # For each item, before more items share the line.
    run: int  # Items side by side, below which a load wastes part of what it fetches.
    items: int  # To have in all, if the lines are long enough to share.
    team: int = 1  # Items for each narrow line, likewise.
    stays_in_row: bool = False  # An item's lines must have the same outer index.


class Teams(NamedTuple):
    """The arguments of lines.cl that have these names."""

    pitch: int
    tiles: int
    segments: int
    segment_length: int
    columns: int
    slices: int
    first_span: int
    fastest: int
    slices_are_adjacent: bool


def _ceil_power_of_two(n: int) -> int:
    return 1 << max(n - 1, 0).bit_length()


def share_out(lines: Lines, appetite: Appetite, group: int, capacity: int) -> Teams:
    """`capacity` is how many items fill the device."""
    outer, length, inner = lines
    lanes = appetite.lanes
    steps = max(length // appetite.step, 1)
    row_items = ceil_div(inner, lanes)

    for_the_device = ceil_div(appetite.items, ceil_div(outer * inner, lanes))
    wanted = min(for_the_device, ceil_div(steps, appetite.least_steps))
    wanted = max(wanted, ceil_div(steps, appetite.most_steps))
    if inner < NARROW:
        wanted = max(wanted, min(appetite.team, steps // MIN_TEAM_STEPS))
    columns = max(group // _ceil_power_of_two(wanted), min(row_items, appetite.run, group))
    # A narrow row goes to one group whole; two groups would each fetch all of it.
    is_whole = wanted > 1 and row_items <= min(group, 2 * appetite.run) and columns <= row_items
    if is_whole or (appetite.stays_in_row and inner % lanes):
        columns = min(row_items, group)
        pitch = ceil_div(row_items, columns) * columns * lanes
    else:
        pitch = inner
    slices = group // columns
    tiles = ceil_div(outer * pitch, columns * lanes)

    item_steps = ceil_div(steps, slices)
    segments = 1
    if item_steps > UNCUT_STEPS:
        to_fill = min(ceil_div(capacity, tiles * group), item_steps // MIN_CUT_STEPS)
        segments = max(to_fill, ceil_div(item_steps, MAX_STEPS))
    round_length = slices * appetite.step * appetite.least_steps
    segment_length = ceil_div(max(length, 1), segments * round_length) * round_length

    slices_are_adjacent = inner < NARROW and slices > 1 and slices * columns == group
    return Teams(
        pitch,
        tiles,
        ceil_div(length, segment_length) or 1,
        segment_length,
        columns,
        slices,
        _ceil_power_of_two(slices) // 2,
        slices if slices_are_adjacent else columns,
        slices_are_adjacent,
    )
