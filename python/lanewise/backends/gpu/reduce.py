"""Schedules reductions and L2 normalization, as folds of lines."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lanewise.arguments import Shape
from lanewise.backends.gpu import map
from lanewise.backends.gpu.axes import around, size_of, typical_shape
from lanewise.backends.gpu.builder import Builder
from lanewise.backends.gpu.line_kernel import Job
from lanewise.backends.gpu.lines import Folder, Stage
from lanewise.backends.gpu.sources import signature_of
from lanewise.backends.gpu.teams import Lines
from lanewise.backends.views import View
from lanewise.dtypes import FLOAT32
from lanewise.graph import forms

# A first stage this long leaves too few States for the later ones to matter.
LONG_STAGE = 32


def _runs(shape: Shape, order: Sequence[int], axes: Shape, has_indices: bool) -> list[list[int]]:
    """Joins axes that are neighbours in memory, and are all folded or all kept."""
    runs: list[list[int]] = []
    counted = [axis for axis in axes if shape[axis] > 1]
    for axis in [axis for axis in order if shape[axis] > 1]:
        joins = bool(runs) and (runs[-1][-1] in axes) == (axis in axes)
        if joins and has_indices and axis in axes:  # An index counts in logical order.
            joins = counted.index(axis) == counted.index(runs[-1][-1]) + 1
        if joins:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def _stages(x: View, axes: Shape, has_indices: bool = False) -> tuple[list[Stage], list[Lines]]:
    """A stage for each folded run, and its lines in the typical shape of x."""
    typical = typical_shape(x)
    runs = _runs(typical, x.order(), axes, has_indices)
    folded = [i for i in reversed(range(len(runs))) if runs[i][0] in axes]
    folded.sort(key=lambda i: math.prod([typical[axis] for axis in runs[i]]) < LONG_STAGE)

    def stages_for(shape: Shape) -> list[Stage]:
        extents, stages = [math.prod([shape[axis] for axis in run]) for run in runs], []
        for i in folded:
            lines = Lines(math.prod(extents[:i]), extents[i], math.prod(extents[i + 1 :]))
            weight = math.prod([shape[axis] for axis in axes if axis > runs[i][-1]])
            stages.append(Stage(lines, weight))
            extents[i] = 1
        return stages or [Stage(Lines(math.prod(extents), 1, 1))]

    return stages_for(x.shape), [stage.lines for stage in stages_for(typical)]


def reduce(builder: Builder, form: forms.Reduce, x: View, table: View | None, y: View) -> None:
    if x.nbytes:
        stages, typical = _stages(x, form.axes, form.fold.startswith("arg"))
    else:
        typical = [Lines(size_of(y), 0, 1)]
        stages = [Stage(typical[0])]
    arithmetic = builder.arithmetic(form, x, y, table)
    job = Job("reduce", form.fold.upper(), arithmetic, y, typical, channels=table)
    channels = {}
    if (axis := form.channel_axis) is not None:
        channels = {
            "channel_step": around(x.shape, x.order(), [axis])[1],
            "channels": x.shape[axis],
        }
    Folder(builder, job, divisor=form.divisor, takes_root=form.root, **channels).fold(stages)


def normalize(builder: Builder, form: forms.Normalize, x: View, y: View) -> None:
    stages, typical = _stages(x, (form.axis,))
    arithmetic = builder.arithmetic(form, x, y)
    reach = np.finfo(arithmetic.real).maxexp // np.finfo(FLOAT32).maxexp  # RANGE in reals.cl.
    scale = 2.0 ** (signature_of("normalize").constants["FLOAT_RESCALE"] * reach)
    ceiling = 1 / form.least_norm if form.least_norm else math.inf
    ceilings = ceiling, ceiling * scale, ceiling / scale
    folder = Folder(builder, Job("normalize", "NORM", arithmetic, y, typical), ceilings=ceilings)
    factors = 1 if arithmetic.is_modest else 2  # As in norms.cl.
    if table := folder.fold(stages, factors):
        map.scale(builder, arithmetic, table, form.axis)
    elif folder.may_give_factors():  # So that a new batch size finds it built.
        map.scaling_kernel(builder, arithmetic, form.axis, factors)
