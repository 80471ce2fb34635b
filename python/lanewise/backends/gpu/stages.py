"""Turns the axes of a fold into stages, each of which folds lines."""

import math
from collections.abc import Sequence

from lanewise.arguments import Shape
from lanewise.backends.gpu.axes import typical_shape
from lanewise.backends.gpu.line_kernel import Job
from lanewise.backends.gpu.lines import Stage
from lanewise.backends.gpu.teams import Lines
from lanewise.backends.views import View

# A first stage this long leaves too few States for the later ones to matter.
LONG_STAGE = 128


def _runs(
    shape: Shape, order: Sequence[int], axes: Shape, counted: Sequence[int]
) -> list[list[int]]:
    """Joins axes that are neighbours in memory, and are all folded or all kept."""
    runs: list[list[int]] = []
    for axis in [axis for axis in order if shape[axis] > 1]:
        joins = bool(runs) and (runs[-1][-1] in axes) == (axis in axes)
        if joins and counted and axis in axes:  # An index counts in logical order.
            joins = counted.index(axis) == counted.index(runs[-1][-1]) + 1
        if joins:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def weight_of(whole: View, axes: Shape, axis: int) -> int:
    """The step of an index along an axis."""
    return math.prod([whole.shape[later] for later in axes if later > axis])


def stages_of(x: View, job: Job) -> tuple[list[Stage], list[Lines]]:
    """A stage for each folded run, and its lines in the typical shape. x is the job's, or a box."""
    axes, whole = job.axes, job.x
    if not x.nbytes:
        lines = Lines(math.prod([n for axis, n in enumerate(x.shape) if axis not in axes]), 0, 1)
        return [Stage(lines)], [lines]
    counted = [axis for axis in axes if typical_shape(whole)[axis] > 1]
    typical = typical_shape(x)
    runs = _runs(typical, x.order(), axes, counted if job.fold.startswith("ARG") else [])
    folded = [i for i in reversed(range(len(runs))) if runs[i][0] in axes]
    folded.sort(key=lambda i: math.prod([typical[axis] for axis in runs[i]]) < LONG_STAGE)

    def stages_for(shape: Shape) -> list[Stage]:
        extents, stages = [math.prod([shape[axis] for axis in run]) for run in runs], []
        for i in folded:
            lines = Lines(math.prod(extents[:i]), extents[i], math.prod(extents[i + 1 :]))
            stages.append(Stage(lines, weight_of(whole, axes, runs[i][-1])))
            extents[i] = 1
        return stages or [Stage(Lines(math.prod(extents), 1, 1))]

    return stages_for(x.shape), [stage.lines for stage in stages_for(typical)]
