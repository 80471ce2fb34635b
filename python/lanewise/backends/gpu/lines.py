"""Launches the kernels that fold lines, again and again until each line has one State."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.arguments import FLOAT16, FLOAT32, INT64
from lanewise.backends.gpu.axes import QUAD_BYTES, element_types
from lanewise.backends.gpu.builder import Builder, Program, scaled
from lanewise.backends.gpu.device import floor_power_of_two
from lanewise.backends.gpu.teams import (
    MAX_STEPS,
    Appetite,
    Lines,
    Room,
    Teams,
    is_long,
    share_out,
    share_out_staged,
)
from lanewise.backends.views import View, ceil_div

# Bytes that an item has in flight, which cover the memory's latency.
HELD_BYTES = 64
# Lines this short are compiled in and need no team. Across rows that is worth a kernel only if
# there are WIDE_ROW lines side by side, as in the planes of an image.
SHORT_LINE = 8
WIDE_ROW = 64
# Rows that do not start at whole fours go through local memory, STAGED_FOURS for each item, if a
# tile then has STAGED_ROWS of them. Longer rows repay the loading of their ends one by one.
STAGED_FOURS = 4
STAGED_ROWS = 32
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
# Lines that are cut may fill this little of the device. Items with four lines take more registers,
# so that fewer of them run at once anyway.
LEAST_FILL = 1 / 2
LEAST_FILL_ACROSS = 1 / 4
# States are few and in the cache, so the time to fold them is all latency: short chains win.
STATE_STEPS = 2

_FLOAT_STATES = ("SUM", "SUM_SQUARES", "MIN", "MAX")
_LARGEST_STATE_BYTES = 20  # In local memory.


class Stage(NamedTuple):
    """Some joined axes that are folded. `weight` is their step in an index."""

    lines: Lines
    weight: int = 0


def _choose_shape(stages: Sequence[Stage], has_windows: bool, group: int) -> tuple[str, bool]:
    """The SHAPE and IS_SHORT of lines.cl."""
    _, length, inner = stages[0].lines
    is_short = len(stages) == 1 and 0 < length <= SHORT_LINE and not has_windows
    if inner == 1 and is_short and length < SHORT_LINE:
        return "PACKED", True
    is_ragged = inner == 1 and length % 4 and len(stages) == 1 and not has_windows
    if is_ragged and length * STAGED_ROWS <= group * STAGED_FOURS * 4:
        return "STAGED", False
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
        unused = {"windows": 1, "window": (), "counted": (), "ceilings": (), "divisor": 1}
        self._arguments = {**unused, "takes_root": False, **arguments}
        self._fold, self._typical = fold, typical[0].lines
        is_float = fold in _FLOAT_STATES or (fold == "NORM" and x.dtype == FLOAT16)
        self._state = FLOAT32 if is_float else np.dtype((np.void, QUAD_BYTES))

        # The shape depends on the size of a group, which a kernel may turn out not to allow.
        group, choice = builder.group, None
        while choice != (better := _choose_shape(typical, self._has_windows, group)):
            choice = self._shape, self._is_short = better
            self._kernel = self._build(name)
            group = min(group, self._kernel.group)
        self._note = f"{name}: {fold.lower()} of {self._shape.lower()} lines"

    @property
    def _lanes(self) -> int:
        return 1 if self._shape in ("ROW", "STAGED") else 4

    @property
    def _step(self) -> int:
        return QUAD_BYTES // self._x.itemsize if self._shape == "ROW" else 1

    @property
    def _depth(self) -> int:
        if self._shape == "STAGED":
            return STAGED_FOURS
        depth = HELD_BYTES // (4 * self._x.itemsize if self._shape == "ADJACENT" else QUAD_BYTES)
        if self._normalizes and self._shape == "ADJACENT":
            depth *= 2  # Its team is only as tall as the group is narrow, and must hold the line.
        elif self._normalizes and self._shape == "ROW":
            # A team is a power of two, and this depth leaves the fewest of its items idle.
            steps = self._typical.length // self._step
            team = min(floor_power_of_two(steps // depth), self._builder.group)
            depth = min(max(ceil_div(steps, team), depth), 2 * depth)
        depth = (
            self._typical.length if self._is_short else scaled(depth, self._builder.tuning.depth)
        )
        return ceil_div(depth, self._lanes) * self._lanes  # Four lines take four steps at a time.

    @property
    def _may_join(self) -> bool:
        is_whole = self._is_short or self._shape == "STAGED"
        return self._builder.gpu.vendor.has_device_fence and not is_whole

    def _wanted_group(self) -> int:
        builder, shape = self._builder, self._shape
        shared = self._lanes * (
            FLOAT32.itemsize if self._state == FLOAT32 else _LARGEST_STATE_BYTES
        )
        group = builder.group_sharing(shared + (shape == "STAGED") * STAGED_FOURS * QUAD_BYTES)
        # Between its loads and its stores a group that normalizes leaves memory idle. Smaller ones
        # fill each other's gaps, so it is halved if that still holds its lines.
        if self._normalizes and shape in ("ROW", "ADJACENT") and not self._is_short:
            columns = 1 if shape == "ROW" else NORMALIZE_RUN_BYTES // (4 * self._x.itemsize)
            if self._typical.length * columns <= group // 2 * self._depth * self._step:
                return group // 2
        return group

    def _build(self, name: str) -> Program:
        pinned: dict[str, Any] = {} if self._may_join else {"joins": False}
        if self._is_short or self._shape == "STAGED":
            pinned |= {"source": "ELEMENTS", "keeps_states": False, "pieces": 1}
        if self._is_short:
            pinned |= {"length": self._typical.length, "by_length": self._typical.length}
            pinned |= {"slices": 1, "slices_are_adjacent": True, "fastest": 1}
        if self._shape in ("PACKED", "STAGED"):
            pinned |= {"inner": 1, "pitch": 1}
        return self._builder.kernel(
            name,
            pinned,
            self._wanted_group(),
            FOLD=self._fold,
            SHAPE=self._shape,
            DEPTH=self._depth,
            IS_SHORT=self._is_short,
            JOINS=self._may_join,
            WINDOWS=self._has_windows,
            MAY_RUN_IN_PLACE=self._normalizes,
            **element_types(self._x, self._y),
        )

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
            LEAST_FILL if lanes == 1 else LEAST_FILL_ACROSS,
            scaled(ROW_TEAM, team),
            self._has_windows,
        )

    def _share_out(self, lines: Lines, of_states: bool, is_last: bool, copies: int = 1) -> Teams:
        group = self._kernel.group
        if self._shape == "STAGED":
            return share_out_staged(lines, group, group * STAGED_FOURS * 4)
        room = Room(group, self._builder.gpu.capacity, self._may_join and is_last and not of_states)
        return share_out(lines, self._appetite(of_states), room, copies)

    def _states_of(self, lines: Lines, teams: Teams) -> View:
        return self._builder.temporary((lines.outer, teams.segments, lines.inner), self._state)

    def _launch(
        self, stage: Stage, teams: Teams, earlier: View | None, y: View, keeps_states: bool
    ) -> None:
        parts, arrivals = earlier, None
        if teams.joins:
            parts = self._states_of(stage.lines, teams)
            arrivals = self._builder.indices([[0] * teams.tiles])
        self._builder.launch(
            self._kernel,
            teams.tiles * teams.segments,
            self._note + (", from partial results" if earlier else ""),
            x=self._x,
            y=y,
            parts=parts,
            arrivals=arrivals,
            source="STATES" if earlier else "ELEMENTS",
            keeps_states=keeps_states,
            weight=stage.weight,
            has_long_indices=self._y.dtype == INT64,
            by_length=stage.lines.length,
            **stage.lines._asdict(),
            **teams._asdict(),
            **self._arguments,
        )

    def _folds_at_once(self, first: Lines, second: Lines) -> bool:
        """Launches both stages as one, if the second is the outermost axis and is short enough."""
        copies = second.length
        if second.outer > 1 or first.outer % copies or self._fold.startswith("ARG"):
            return False
        lines = first._replace(outer=first.outer // copies)
        teams = self._share_out(lines, False, True, copies)
        if teams.joins:
            self._launch(Stage(lines), teams, None, self._y, False)
        return teams.joins

    def may_cut(self) -> bool:
        """Whether lines are cut at some batch size."""
        slices = self._share_out(self._typical, False, True).slices
        return self._shape != "STAGED" and is_long(self._typical, self._appetite(False), slices)

    def fold(self, stages: Sequence[Stage], factors: int = 0) -> View | None:
        """The first stage reads x, and each other reads what the last has left.

        Lines that are cut cannot be normalized here: it gives a table of `factors` rows for them.
        """
        if len(stages) == 2 and self._folds_at_once(stages[0].lines, stages[1].lines):
            return None
        pending, states, table = list(stages), None, None
        while pending:
            stage = pending.pop(0)
            outer, _, inner = stage.lines
            teams = self._share_out(stage.lines, states is not None, not pending)
            if factors and teams.segments > 1 and not table:
                table = self._builder.temporary((factors, outer * inner), FLOAT32)
            if teams.segments > 1 and not teams.joins:
                pending.insert(0, Stage(Lines(outer, teams.segments, inner)))
            kept = self._states_of(stage.lines, teams) if pending else None
            self._launch(stage, teams, states, kept or table or self._y, kept is not None)
            states = kept
        return table
