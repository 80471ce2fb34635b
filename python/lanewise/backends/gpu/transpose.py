"""Schedules element-wise work whose operands lie across its result, a tile at a time."""

import math

from lanewise.backends.gpu.axes import size_of
from lanewise.backends.gpu.builder import Builder, scaled
from lanewise.backends.gpu.device import ceil_power_of_two, floor_power_of_two
from lanewise.backends.gpu.listing import Listing
from lanewise.backends.gpu.splices import Access, Splices
from lanewise.backends.gpu.terms import Spliced, Term, reads_in
from lanewise.backends.gpu.walks import Walk
from lanewise.backends.views import View, ceil_div

# With a shorter side than this, the loads of a map's neighbours already share their cache lines.
MIN_SIDE = 8
MIN_WIDE_ROWS = 3  # For elements of a word or more.
DEPTH = 8  # Elements that an item takes.
_WORD_BYTES = 4


def crossing(term: Term) -> tuple[Walk, int] | None:
    """If most operands are dense along a leg other than the first: such a walk, and that leg."""
    found, others = [], 0
    for read in reads_in(term):
        if (walk := Walk.of(read)).is_broadcast:
            continue
        # A map would load such an operand again for each row.
        least_rows = MIN_WIDE_ROWS if read.view.itemsize >= _WORD_BYTES else MIN_SIDE
        legs = [
            i
            for i, leg in enumerate(walk.legs)
            if abs(leg.stride) == 1 and leg.extent >= least_rows and leg.below >= MIN_SIDE
        ]
        found += [(walk, i) for i in legs[:1]]
        others += not legs
    return found[0] if found and len(found) >= others else None


def _sides(walk: Walk, i: int) -> tuple[int, int]:
    """The rows and the columns."""
    return walk.legs[i].extent, walk.legs[i].below


def transpose(builder: Builder, term: Term, y: View, walk: Walk, i: int, note: str) -> None:
    listing, depth = Listing(term), scaled(DEPTH, builder.tuning.depth)
    # Half as much again is for the padding of the tile's rows.
    # Small groups fill each other's gaps, between their loads and their stores.
    room = builder.group_sharing(depth * max(y.itemsize, _WORD_BYTES) * 3 // 2)
    group = floor_power_of_two(min(room, max(builder.group // 2, 1)))
    rows, columns = map(ceil_power_of_two, _sides(walk, i))
    # As square as the sides allow.
    side = floor_power_of_two(math.isqrt(group * depth))
    most_rows = min(rows, max(side, group * depth // columns))
    builder.reach(size_of(y) + walk.legs[i].below * most_rows)
    program = builder.kernel(
        "transpose",
        None,
        None,
        group,
        splices=Splices(Spliced(y, term), y, Access(1)),
        in_place=True,
        USES_DOUBLE=listing.uses_double,
        Y_BYTES=y.itemsize,
        DEPTH=depth,
        MOST_ROWS=most_rows,
    )
    cells = program.group * depth
    tile_rows = min(most_rows, cells)
    rows, columns = _sides(walk, i)
    down, across = ceil_div(rows, tile_rows), ceil_div(columns, cells // tile_rows)
    builder.launch(
        program,
        size_of(y) // (rows * columns) * down * across,
        "transpose: " + note,
        x=None,
        y=y,
        rows=rows,
        columns=columns,
        across=across,
        down=down,
    )
