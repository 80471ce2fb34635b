"""Launches the kernels that fold lines, again and again until each line has one State."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import FLOAT16, FLOAT32, INT64
from lanewise.backends.gpu.axes import QUAD_BYTES, element_types
from lanewise.backends.gpu.builder import Builder, scaled
from lanewise.backends.gpu.teams import MAX_STEPS, Appetite, Lines, Teams, share_out
from lanewise.backends.views import View, ceil_div

# Loads that an item has in flight: 64 bytes, which covers the memory's latency.
DEPTH = 4
# Rounds of DEPTH loads that an item of a reduction makes along a row. More would spread a team's
# loads thinly, and fewer would not repay its tree.
ROW_ROUNDS = 2
# Across rows, items side by side read at least this much in one piece.
RUN_BYTES = 256
# Normalizing reads a line twice unless it is held, so it gives up some of that for a larger team.
NORMALIZE_RUN_BYTES = 128
# States are few and in the cache, so the time to fold them is all latency: short chains win.
STATE_STEPS = 2

_FLOAT_STATES = ("SUM", "SUM_SQUARES", "MIN", "MAX")
_LARGEST_STATE_BYTES = 20  # In local memory.


class Stage(NamedTuple):
    """Some joined axes that are folded. `weight` is their step in an index."""

    lines: Lines
    weight: int = 0


class Folder:
    """One kernel, and the arguments that all of its launches for a node have in common."""

    def __init__(
        self,
        builder: Builder,
        name: str,
        fold: str,
        x: View,
        y: View,
        along_rows: bool,
        **arguments: Any,
    ) -> None:
        self._builder, self._x, self._y = builder, x, y
        self._normalizes = name == "normalize"
        self._has_windows = "windows" in arguments
        self._lanes = 1 if along_rows else 4
        # Across rows a load is of four elements, and they are folded four loads at a time.
        depth = DEPTH if along_rows else DEPTH * FLOAT32.itemsize // x.itemsize
        self._depth = max(scaled(depth, builder.tuning.depth), self._lanes)
        is_float = fold in _FLOAT_STATES or (fold == "NORM" and x.dtype == FLOAT16)
        self._state = FLOAT32 if is_float else np.dtype((np.void, QUAD_BYTES))
        self._kernel = builder.kernel(
            name,
            self._lanes * (FLOAT32.itemsize if is_float else _LARGEST_STATE_BYTES),
            FOLD=fold,
            LANES=self._lanes,
            DEPTH=self._depth,
            WINDOWS=self._has_windows,
            **element_types(x, y),
            **({"MAY_RUN_IN_PLACE": 1} if self._normalizes else {}),
        )
        self._note = f"{name}: {fold.lower()} {'along' if along_rows else 'across'} rows"
        unused = {"windows": 1, "window": (), "counted": (), "floors": ()}
        self._arguments = {**unused, "divisor": 1, "takes_root": False, **arguments}

    def _appetite(self, of_states: bool) -> Appetite:
        lanes, depth = self._lanes, self._depth
        if of_states:
            return Appetite(lanes, 1, STATE_STEPS, MAX_STEPS, STATE_STEPS)
        if self._normalizes:
            most, run_bytes = depth, NORMALIZE_RUN_BYTES
        else:
            most, run_bytes = ROW_ROUNDS * depth if lanes == 1 else MAX_STEPS, RUN_BYTES
        team = self._builder.tuning.team
        most = min(scaled(most, -team), MAX_STEPS)
        run = scaled(run_bytes // (4 * self._x.itemsize), -team)
        step = QUAD_BYTES // self._x.itemsize if lanes == 1 else 1
        return Appetite(lanes, step, min(depth, most), most, run, stays_in_row=self._has_windows)

    def _share_out(self, lines: Lines, of_states: bool) -> Teams:
        capacity = scaled(self._builder.gpu.capacity, self._builder.tuning.team)
        return share_out(lines, self._appetite(of_states), self._kernel.group, capacity)

    def _launch(
        self, source: str, stage: Stage, teams: Teams, earlier: View | None, kept: View | None
    ) -> None:
        notes = {"ELEMENTS": "", "STATES": ", of partial results", "TOTALS": ", by the totals"}
        self._builder.launch(
            self._kernel,
            teams.tiles * teams.segments,
            self._note + notes[source],
            x=self._x,
            earlier=earlier,
            y=kept or self._y,
            source=source,
            keeps_states=kept is not None,
            are_adjacent=self._lanes == 4 and stage.lines.inner % 4 == 0,
            weight=stage.weight,
            has_long_indices=self._y.dtype == INT64,
            **stage.lines._asdict(),
            **teams._asdict(),
            **self._arguments,
        )

    def fold(self, stages: Sequence[Stage]) -> None:
        """The first stage reads x, and each other reads what the last has left."""
        pending, states = list(stages), None
        while pending:
            stage = pending.pop(0)
            outer, _, inner = stage.lines
            teams = self._share_out(stage.lines, states is not None)
            if teams.segments > 1:
                pending.insert(0, Stage(Lines(outer, teams.segments, inner)))
            kept = None
            if pending or (self._normalizes and states):
                kept = self._builder.temporary((outer, teams.segments, inner), self._state)
            self._launch("STATES" if states else "ELEMENTS", stage, teams, states, kept)
            states = kept
        if states:  # Lines too long for one group to normalize: now each item takes one round.
            teams = self._share_out(stages[0].lines, False)
            length = teams.slices * self._depth * self._appetite(False).step
            segments = ceil_div(stages[0].lines.length, length)
            teams = teams._replace(segments=segments, segment_length=length)
            self._launch("TOTALS", stages[0], teams, states, None)
