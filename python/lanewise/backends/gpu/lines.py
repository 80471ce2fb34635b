"""Launches the kernels that fold lines, again and again until each line has one State."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.backends.gpu.axes import CACHE_LINE_BYTES, QUAD_BYTES
from lanewise.backends.gpu.builder import Builder, scaled
from lanewise.backends.gpu.line_kernel import STAGED_ELEMENTS, Job, line_kernel
from lanewise.backends.gpu.teams import (
    MAX_STEPS,
    Appetite,
    Lines,
    Room,
    Teams,
    is_worth_cutting,
    share_out,
    share_out_staged,
)
from lanewise.backends.gpu.terms import Spliced
from lanewise.backends.views import View
from lanewise.dtypes import INT64

# An item of a reduction takes up to this many chunks of a row, to repay its set-up and its tree.
ROW_STEPS = 20
# Yet a row has enough items to read whole cache lines, while each keeps this many steps.
# Normalizing insists more, since it stores too. A dear set-up takes twice the steps to repay.
ROW_TEAM = CACHE_LINE_BYTES // QUAD_BYTES
TEAM_STEPS = 3
NORMALIZE_TEAM_STEPS = 2
# Lines are shared until there are items for this much of the device. Registers keep it from holding
# many more, and every doubling of a team adds a level to its tree.
FILL = 1 / 2
FILL_ACROSS = 2
# A State of several lanes takes so many registers that the device holds only this share.
WIDE_STATE_FILL = 3 / 4
# Lines that are cut may fill this little of it.
LEAST_FILL = 1 / 2
LEAST_FILL_ACROSS = 1 / 4
# Normalizing across rows reads and writes narrow pieces. With lines longer than this, in an array
# too large for the cache, it is quicker to find only their factors and leave the rest to a map.
MAX_SCALED_LENGTH = {"APART": 512, "ADJACENT": 1024}
MIN_FACTORED_BYTES = 16 << 20
# States are few and in the cache, so the time to fold them is all latency: short chains win.
STATE_STEPS = 2


class Stage(NamedTuple):
    """Some joined axes that are folded. `weight` is their step in an index."""

    lines: Lines
    weight: int = 0


class Folder:
    """One kernel, and the arguments that all of its launches for a node have in common."""

    def __init__(self, builder: Builder, job: Job, **arguments: Any) -> None:
        self._builder, self._job = builder, job
        self._kernel = line_kernel(builder, job)
        is_large = job.x.nbytes >= MIN_FACTORED_BYTES
        self._scales = job.normalizes and not (is_large and self._is_tall(job.typical[0]))
        unused: dict[str, Any] = dict.fromkeys(("windows", "divisor"), 1)
        unused |= dict.fromkeys(("window", "counted", "limits"), ())
        self._arguments = {**unused, "takes_root": False, **arguments}

    def _is_tall(self, lines: Lines) -> bool:
        growth = max(self._kernel.program.group // self._builder.group, 1)
        return lines.length > MAX_SCALED_LENGTH.get(self._kernel.shape.name, lines.length) * growth

    def _appetite(self, lines: Lines, of_states: bool) -> Appetite:
        job, (_, shape, depth, _) = self._job, self._kernel
        capacity, team = self._builder.gpu.capacity, self._builder.tuning.team
        if of_states:
            return Appetite(shape.lanes, 1, STATE_STEPS, MAX_STEPS, STATE_STEPS, capacity)
        if shape.is_short:
            return Appetite(shape.lanes, 1, depth, depth, 1, capacity)
        is_row = shape.name == "ROW"
        most = depth if self._scales else ROW_STEPS if is_row else MAX_STEPS
        most = min(scaled(most, -team), MAX_STEPS)
        # Where merging is dear, teams are half as large.
        thrift = 1 if job.normalizes or job.state_is_lane else 2
        # Items side by side read a cache line, or two if rows do not start at one. Normalizing
        # reads a line twice unless it is held, so it keeps to one and has the larger team.
        is_aligned = lines.inner * job.itemsize % CACHE_LINE_BYTES == 0
        run_bytes = CACHE_LINE_BYTES * (1 if is_aligned or self._scales else 2)
        has_edges = lines.length % 4 > 0
        has_long_merge = job.normalizes and job.fold != "NORM"
        is_dear = has_edges or has_long_merge or isinstance(job.x, Spliced)
        return Appetite(
            shape.lanes,
            shape.step,
            least_steps=min(depth, most),
            most_steps=most,
            run=scaled(run_bytes // (4 * job.itemsize), -team),
            items=scaled(int(capacity * (FILL if is_row else FILL_ACROSS)) // thrift, team),
            least_fill=LEAST_FILL if is_row else LEAST_FILL_ACROSS,
            team=scaled(ROW_TEAM // thrift, team),
            team_steps=(NORMALIZE_TEAM_STEPS if self._scales else TEAM_STEPS)
            * (2 if is_dear else 1),
            stays_in_row=job.has_windows,
        )

    def _share_out(self, lines: Lines, of_states: bool, is_last: bool, copies: int = 1) -> Teams:
        program, shape, _, may_join = self._kernel
        if shape.name == "STAGED":
            return share_out_staged(lines, program.group, program.group * STAGED_ELEMENTS)
        may_join = may_join and is_last and not of_states
        capacity = self._builder.gpu.capacity
        if not self._job.state_is_lane:
            capacity = int(capacity * WIDE_STATE_FILL)
        room = Room(program.group, capacity, may_join)
        return share_out(lines, self._appetite(lines, of_states), room, copies)

    def _states_of(self, lines: Lines, teams: Teams) -> View:
        return self._builder.temporary((lines.outer, teams.segments, lines.inner), self._job.state)

    def _launch(
        self,
        stage: Stage,
        teams: Teams,
        earlier: View | None,
        kept: View | None,
        table: View | None,
    ) -> None:
        parts, arrivals = earlier, None
        if teams.joins:
            parts, arrivals = self._states_of(stage.lines, teams), self._builder.counters()
        job = self._job
        note = (
            f"{job.name}: {job.normalizer or job.fold} of {self._kernel.shape.name} lines".lower()
        )
        self._builder.launch(
            self._kernel.program,
            teams.tiles * teams.segments,
            note + (", from partial results" if earlier else ""),
            x=self._job.x,
            y=kept or table or self._job.y,
            extremes=self._job.extremes,
            parts=parts,
            arrivals=arrivals,
            source="STATES" if earlier else "ELEMENTS",
            keeps_states=kept is not None,
            keeps_factors=table is not None,
            table_pitch=table.strides[0] // table.itemsize if table else 0,
            weight=stage.weight,
            has_long_indices=self._job.y.dtype == INT64,
            by_length=stage.lines.length,
            **stage.lines._asdict(),
            **teams._asdict(),
            **self._arguments,
        )

    def _folds_at_once(self, first: Lines, second: Lines) -> bool:
        """Launches both stages as one, if the second is the outermost axis and is short enough."""
        copies = second.length
        if second.outer > 1 or first.outer % copies or self._job.fold.startswith("ARG"):
            return False
        lines = first._replace(outer=first.outer // copies)
        teams = self._share_out(lines, False, True, copies)
        if is_enough := teams.joins or teams.segments == 1:
            self._launch(Stage(lines), teams, None, None, None)
        return is_enough

    def may_give_factors(self) -> bool:
        """Whether `fold` does at some batch size."""
        lines = self._job.typical[0]
        slices = self._share_out(lines, False, True).slices
        appetite = self._appetite(lines, False)
        is_cut = not self._kernel.shape.is_whole and is_worth_cutting(lines, appetite, slices)
        return is_cut or self._is_tall(lines)

    def fold(
        self, stages: Sequence[Stage], states: View | None = None, into: View | None = None
    ) -> View | None:
        """The first stage reads x or else `states`, and each other reads what the last has left.
        With `into`, the last leaves its States there.

        For lines that it does not normalize itself, it gives a table with a row for each factor.
        """
        may_join = len(stages) == 2 and not self._job.is_sliced
        if may_join and self._folds_at_once(stages[0].lines, stages[1].lines):
            return None
        pending, table = list(stages), None
        factors = self._job.factors * (self._job.normalizes and not into)
        while pending:
            stage = pending.pop(0)
            outer, _, inner = stage.lines
            teams = self._share_out(stage.lines, states is not None, not (pending or into))
            if factors and not table and (teams.segments > 1 or states or not self._scales):
                table = self._builder.table(factors, outer * inner, self._job.arithmetic.lane)
            if teams.segments > 1 and not teams.joins:
                pending.insert(0, Stage(Lines(outer, teams.segments, inner)))
            kept = self._states_of(stage.lines, teams) if pending else into
            self._launch(stage, teams, states, kept, table)
            states = kept
        return table
