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

# Bytes that an item has in flight, which cover the memory's latency.
HELD_BYTES = 64
# Lines this short are compiled in and need no team. Across rows that is worth a kernel only if
# there are WIDE_ROW lines side by side, as in the planes of an image.
SHORT_LINE = 8
WIDE_ROW = 64
# An item of a reduction takes up to this many quads of a row, to repay its set-up and its tree. Yet
# a row has ROW_TEAM items if it can, since fewer would use only a part of each cache line.
ROW_STEPS = 20
ROW_TEAM = 4
# Across rows, items side by side read at least this much in one piece.
RUN_BYTES = 256
# Normalizing reads a line twice unless it is held, so it gives up some of that for a larger team.
NORMALIZE_RUN_BYTES = 128
# Across rows an item may take a whole line. There are then enough to fill the device this many
# times, so that the last of them leave it idle only briefly.
WAVES_ACROSS = 2
# States are few and in the cache, so the time to fold them is all latency: short chains win.
STATE_STEPS = 2

_FLOAT_STATES = ("SUM", "SUM_SQUARES", "MIN", "MAX")
_LARGEST_STATE_BYTES = 20  # In local memory.


class Stage(NamedTuple):
    """Some joined axes that are folded. `weight` is their step in an index."""

    lines: Lines
    weight: int = 0


def _choose_shape(stages: Sequence[Stage], has_windows: bool) -> tuple[str, bool]:
    """The SHAPE and IS_SHORT of lines.cl."""
    _, length, inner = stages[0].lines
    is_short = len(stages) == 1 and 0 < length <= SHORT_LINE and not has_windows
    if inner == 1 and is_short and length < SHORT_LINE:
        return "PACKED", True
    if inner == 1 and (length >= SHORT_LINE or has_windows):
        return "ROW", False
    are_adjacent = all(stage.lines.inner % 4 == 0 for stage in stages)
    return "ADJACENT" if are_adjacent else "APART", is_short and inner >= WIDE_ROW


class Folder:
    """One kernel, and the arguments that all of its launches for a node have in common."""

    def __init__(
        self,
        builder: Builder,
        name: str,
        fold: str,
        x: View,
        y: View,
        typical: Sequence[Stage],
        **arguments: Any,
    ) -> None:
        """The kernel is chosen for the `typical` stages, which are the same at any batch size."""
        self._builder, self._x, self._y = builder, x, y
        self._normalizes = name == "normalize"
        self._has_windows = "windows" in arguments
        shape, self._is_short = _choose_shape(typical, self._has_windows)
        self._lanes = 1 if shape == "ROW" else 4
        self._step = QUAD_BYTES // x.itemsize if shape == "ROW" else 1
        unused = {"windows": 1, "window": (), "counted": (), "ceilings": (), "divisor": 1}
        self._arguments = {**unused, "takes_root": False, **arguments}

        pinned: dict[str, Any] = {}
        depth = HELD_BYTES // (4 * x.itemsize if shape == "ADJACENT" else QUAD_BYTES)
        if self._normalizes and shape == "ADJACENT":
            depth *= 2  # Its team is only as tall as the group is narrow, and must hold the line.
        depth = scaled(depth, builder.tuning.depth)
        if self._is_short:
            depth = length = typical[0].lines.length
            pinned = {"length": length, "slices": 1, "slices_are_adjacent": True, "fastest": 1}
            pinned |= {"source": "ELEMENTS", "keeps_states": False}
            pinned |= {"inner": 1, "pitch": 1} if shape == "PACKED" else {}
        # Four lines are folded four steps at a time.
        self._depth = ceil_div(depth, self._lanes) * self._lanes

        is_float = fold in _FLOAT_STATES or (fold == "NORM" and x.dtype == FLOAT16)
        self._state = FLOAT32 if is_float else np.dtype((np.void, QUAD_BYTES))
        self._kernel = builder.kernel(
            name,
            pinned,
            self._lanes * (FLOAT32.itemsize if is_float else _LARGEST_STATE_BYTES),
            FOLD=fold,
            SHAPE=shape,
            DEPTH=self._depth,
            IS_SHORT=self._is_short,
            WINDOWS=self._has_windows,
            MAY_RUN_IN_PLACE=self._normalizes,
            **element_types(x, y),
        )
        self._note = f"{name}: {fold.lower()} of {shape.lower()} lines"

    def _appetite(self, of_states: bool) -> Appetite:
        lanes, depth, team = self._lanes, self._depth, self._builder.tuning.team
        capacity = self._builder.gpu.capacity
        if of_states:
            return Appetite(lanes, 1, STATE_STEPS, MAX_STEPS, STATE_STEPS, capacity)
        if self._is_short:
            return Appetite(lanes, 1, depth, depth, 1, capacity)
        if self._normalizes:
            most, run_bytes = depth, NORMALIZE_RUN_BYTES
        else:
            most, run_bytes = ROW_STEPS if lanes == 1 else MAX_STEPS, RUN_BYTES
        most = min(scaled(most, -team), MAX_STEPS)
        return Appetite(
            lanes,
            self._step,
            min(depth, most),
            most,
            scaled(run_bytes // (4 * self._x.itemsize), -team),
            scaled(capacity * (1 if lanes == 1 else WAVES_ACROSS), team),
            scaled(ROW_TEAM, team),
            self._has_windows,
        )

    def _share_out(self, lines: Lines, of_states: bool) -> Teams:
        capacity = self._builder.gpu.capacity
        return share_out(lines, self._appetite(of_states), self._kernel.group, capacity)

    def _launch(
        self, source: str, stage: Stage, teams: Teams, earlier: View | None, kept: View | None
    ) -> None:
        notes = {"ELEMENTS": "", "STATES": ", from partial results", "TOTALS": ", by their totals"}
        self._builder.launch(
            self._kernel,
            teams.tiles * teams.segments,
            self._note + notes[source],
            x=self._x,
            earlier=earlier,
            y=kept or self._y,
            source=source,
            keeps_states=kept is not None,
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
            length = teams.slices * self._depth * self._step
            segments = ceil_div(stages[0].lines.length, length)
            teams = teams._replace(segments=segments, segment_length=length)
            self._launch("TOTALS", stages[0], teams, states, None)
