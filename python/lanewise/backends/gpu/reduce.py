"""Schedules reductions and L2 normalization, as folds of lines."""

import math
from collections.abc import Sequence

import numpy as np

from lanewise.arguments import Shape
from lanewise.backends.gpu import map
from lanewise.backends.gpu.axes import size_of, typical_shape
from lanewise.backends.gpu.builder import Builder
from lanewise.backends.gpu.line_kernel import Job
from lanewise.backends.gpu.lines import Folder, Stage
from lanewise.backends.gpu.sources import signature_of
from lanewise.backends.gpu.teams import Lines
from lanewise.backends.views import View
from lanewise.dtypes import FLOAT32
from lanewise.graph import forms

# A first stage this long leaves too few States for the later ones to matter.
LONG_STAGE = 128
# Beside a larger epsilon, squares that underflow are nothing.
FAINT_EPSILON = 2.0**-60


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


def reduce(
    builder: Builder, form: forms.Reduce, x: View, y: View, extremes: View | None = None
) -> None:
    if x.nbytes:
        stages, typical = _stages(x, form.axes, form.fold.startswith("arg"))
    else:
        typical = [Lines(size_of(y), 0, 1)]
        stages = [Stage(typical[0])]
    arithmetic = builder.arithmetic(form, x, y)
    job = Job("reduce", form.fold.upper(), arithmetic, y, typical, False, form.axes, extremes)
    Folder(builder, job, divisor=form.divisor, takes_root=form.root).fold(stages)


def normalize(
    builder: Builder, form: forms.Normalize | forms.Standardize | forms.Softmax, x: View, y: View
) -> None:
    stages, typical = _stages(x, (form.axis,))
    arithmetic = builder.arithmetic(form, x, y)
    reach = np.finfo(arithmetic.real).maxexp // np.finfo(FLOAT32).maxexp  # RANGE in reals.cl.
    scale = 2.0 ** (signature_of("normalize").constants["FLOAT_RESCALE"] * reach)
    job = Job("normalize", "NORM", arithmetic, y, typical, axes=(form.axis,))
    limits: tuple[float, ...] = ()
    match form:
        case forms.Normalize(_, least_norm):
            job = job._replace(normalizer="L2_NORM")
            ceiling = 1 / least_norm if least_norm else math.inf
            limits = ceiling, ceiling * scale, ceiling / scale
        case forms.Standardize(_, epsilon, centres):
            job = job._replace(normalizer="RMS_NORM")
            limits = epsilon, epsilon / scale / scale, epsilon * scale * scale
            if centres:
                minds_faint = epsilon < FAINT_EPSILON
                job = job._replace(
                    fold="DEVIATIONS", normalizer="LAYER_NORM", minds_faint=minds_faint
                )
        case forms.Softmax(_, takes_log):
            job = job._replace(
                fold="EXPONENTIALS", normalizer="LOG_SOFTMAX" if takes_log else "SOFTMAX"
            )

    folder = Folder(builder, job, limits=limits, divisor=x.shape[form.axis])
    if table := folder.fold(stages):
        map.compute(builder, *map.rescaling(job.normalizer, x, y, table, form.axis), "scale")
    elif folder.may_give_factors():  # So that a new batch size finds it built.
        table = builder.table(job.factors, size_of(x) // x.shape[form.axis], arithmetic.lane)
        map.map_kernel(builder, *map.rescaling(job.normalizer, x, y, table, form.axis))
