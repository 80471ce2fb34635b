"""Folds an array that a kernel cannot reach all of, a box at a time.

Boxes that cut no line are folds of their own. Otherwise each leaves its States, and one more fold
joins those.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from lanewise.arguments import Shape
from lanewise.backends.gpu import slices
from lanewise.backends.gpu.builder import Builder
from lanewise.backends.gpu.gather import move
from lanewise.backends.gpu.line_kernel import Job
from lanewise.backends.gpu.lines import Folder, Stage
from lanewise.backends.gpu.slices import Box
from lanewise.backends.gpu.stages import stages_of, weight_of
from lanewise.backends.gpu.teams import MIN_CUT_STEPS, Lines
from lanewise.backends.views import View, ceil_div, dense_strides


def _on(job: Job, x: View, y: View, extremes: View | None = None) -> Job:
    arithmetic = job.arithmetic._replace(x=x, y=x if job.fold.startswith("ARG") else y)
    return job._replace(arithmetic=arithmetic, y=y, extremes=extremes)


def _unused(view: View, states: View) -> View:
    """Stands for an array that a launch does not touch."""
    return View((*states.operand[:2], view.dtype), (), (), view.coding)


class SlicedFold:
    def __init__(self, builder: Builder, job: Job) -> None:
        self._builder, self._job = builder, job
        self._results = [job.y, job.extremes] if job.extremes else [job.y]
        self._loaded = slices.loaded_for(job.x)
        self._stored = [view for y in self._results for view in slices.stored_for(y)]
        self._order = job.x.order()
        self._kept = [axis for axis in self._order if axis not in job.axes]
        self._folded = [axis for axis in self._order if axis in job.axes]

    def is_needed(self) -> bool:
        views, scratch = self._loaded + self._stored, self._scratch(self._job.x.shape)
        return not slices.is_within_reach(self._builder, views, scratch)

    def _lines(self, shape: Shape) -> int:
        return math.prod([shape[axis] for axis in self._kept])

    def _scratch(self, shape: Shape) -> int:
        """At least the bytes of any States, or of a table."""
        x = View(self._job.x.operand, shape, self._job.x.strides)
        first, *later = stages_of(x, self._job)[0]
        outer, length, inner = first.lines
        return outer * inner * max(length // MIN_CUT_STEPS, bool(later)) * self._job.state.itemsize

    def _in_results(self, box: Box) -> Box:
        job = self._job
        if job.normalizes:
            return box
        parts = [range(1) if axis in job.axes else cells for axis, cells in enumerate(box)]
        keeps_axes = len(job.y.shape) == len(box)
        return tuple(
            [cells for axis, cells in enumerate(parts) if keeps_axes or axis not in job.axes]
        )

    def _cost(self, shape: Shape) -> int:
        y_shape = tuple(map(len, self._in_results(tuple(map(range, shape)))))
        arrays = slices.bytes_in(self._loaded, shape) + slices.bytes_in(self._stored, y_shape)
        return max(arrays, self._scratch(shape))

    def _counts(self, box: Shape) -> list[int]:
        """Of the boxes along each folded axis."""
        return [ceil_div(self._job.x.shape[axis], box[axis] or 1) or 1 for axis in self._folded]

    def _box_shape(self) -> Shape:
        """Boxes in the order of memory need no packing, but may leave too many States."""
        builder, shape = self._builder, self._job.x.shape
        if self._job.x.nbytes:
            box = slices.box_shape(builder, shape, self._order, self._cost)
            parts = math.prod(self._counts(box))
            # A table has up to four rows, and those of a State that is one Lane are padded.
            states = (parts * self._lines(box) + MIN_CUT_STEPS) * self._job.state.itemsize
            if parts == 1 or states <= slices.room_in(builder):
                return box
        return slices.box_shape(builder, shape, self._kept + self._folded, self._cost)

    def run(self, fold: Callable[[Job], None], **arguments: Any) -> View | None:
        """`fold` does a job that is within reach. Lines to normalize that are cut give a table."""
        builder, job, box = self._builder, self._job, self._box_shape()
        if math.prod(self._counts(box)) == 1:
            for x_box in slices.boxes_of(job.x.shape, box):
                y_box = self._in_results(x_box)
                with slices.sliced(builder, job.x, x_box, self._results, y_box) as views:
                    fold(_on(job, *views))
            return None

        table = None
        shape = tuple([1 if axis in job.axes else n for axis, n in enumerate(job.x.shape)])
        if job.normalizes:
            table = builder.table(job.factors, math.prod(shape), job.arithmetic.lane)
        for lines in slices.boxes_of(shape, box):
            with builder.scope():
                self._fold_parts(lines, box, shape, table, arguments)
        return table

    def _fold_parts(
        self, lines: Box, box: Shape, shape: Shape, table: View | None, arguments: dict[str, Any]
    ) -> None:
        """For some `lines`, of all that make up `shape`."""
        builder, job, counts = self._builder, self._job, self._counts(box)
        inner = math.prod(map(len, lines))
        states = builder.temporary((math.prod(counts), inner), job.state)
        ranges = [slices.ranges_of(job.x.shape[axis], box[axis]) for axis in self._folded]
        for i, parts in enumerate(product(*ranges)):
            cells = dict(enumerate(lines)) | dict(zip(self._folded, parts, strict=True))
            row = range(i, i + 1), range(inner)
            with builder.scope(), slices.stored(builder, states, row) as into:
                x = slices.sliced_input(builder, job.x, tuple(cells.values()))
                stages, typical = stages_of(x, job)
                part = _on(job, x, _unused(job.y, into))._replace(typical=typical, is_sliced=True)
                Folder(builder, part, **arguments).fold(stages, into=into)

        stages = [
            Stage(
                Lines(math.prod(counts[:i]), counts[i], inner),
                box[axis] * weight_of(job.x, job.axes, axis),
            )
            for i, axis in reversed(list(enumerate(self._folded)))
            if counts[i] > 1
        ]
        job = job._replace(typical=[stage.lines for stage in stages], is_sliced=True)
        x = _unused(job.x, states)
        if table is None:
            with slices.sliced(builder, x, (), self._results, self._in_results(lines)) as views:
                Folder(builder, _on(job, *views), **arguments).fold(stages, states)
            return
        folder = Folder(builder, _on(job, x, _unused(job.y, states)), **arguments)
        factors = folder.fold(stages, states)
        assert factors is not None
        place = slices.cut(self._by_axes(table, shape), (range(job.factors), *lines))
        move(builder, self._by_axes(factors, place.shape[1:]), place)

    def _by_axes(self, table: View, shape: Shape) -> View:
        strides = dense_strides(shape, table.dtype, self._order)
        return View(table.operand, (table.shape[0], *shape), (table.strides[0], *strides))
