"""Schedules reductions and normalizers, as folds of lines."""

import math
from typing import Any

import numpy as np

from lanewise.backends.gpu import map
from lanewise.backends.gpu.axes import size_of
from lanewise.backends.gpu.builder import Builder
from lanewise.backends.gpu.line_kernel import Job
from lanewise.backends.gpu.lines import Folder
from lanewise.backends.gpu.sliced_folds import SlicedFold
from lanewise.backends.gpu.sources import signature_of
from lanewise.backends.gpu.stages import stages_of
from lanewise.backends.gpu.terms import Term
from lanewise.backends.views import View
from lanewise.dtypes import FLOAT32
from lanewise.graph import forms

# Beside a larger epsilon, squares that underflow are nothing.
FAINT_EPSILON = 2.0**-60


def _rescaling(job: Job, table: View) -> tuple[Term, View]:
    return map.rescaling(job.normalizer, job.x, job.y, table, job.axes[0])


def _fold(builder: Builder, job: Job, **arguments: Any) -> None:
    def fold_whole(job: Job) -> None:
        stages, typical = stages_of(job.x, job)
        folder = Folder(builder, job._replace(typical=typical), **arguments)
        if table := folder.fold(stages):
            map.compute(builder, *_rescaling(job, table), "scale")
        elif job.normalizes and folder.may_give_factors():
            # So that a new batch size finds it built.
            lines = size_of(job.x) // job.x.shape[job.axes[0]]
            table = builder.table(job.factors, lines, job.arithmetic.lane)
            map.map_kernel(builder, *_rescaling(job, table))

    if builder.gpu.max_binding == math.inf or not (sliced := SlicedFold(builder, job)).is_needed():
        fold_whole(job)
    elif table := sliced.run(fold_whole, **arguments):
        map.compute(builder, *_rescaling(job, table), "scale")


def reduce(
    builder: Builder, form: forms.Reduce, x: View, y: View, extremes: View | None = None
) -> None:
    arithmetic = builder.arithmetic(form, x, y)
    job = Job("reduce", form.fold.upper(), arithmetic, y, (), False, form.axes, extremes)
    _fold(builder, job, divisor=form.divisor, takes_root=form.root)


def normalize(
    builder: Builder, form: forms.Normalize | forms.Standardize | forms.Softmax, x: View, y: View
) -> None:
    arithmetic = builder.arithmetic(form, x, y)
    reach = np.finfo(arithmetic.real).maxexp // np.finfo(FLOAT32).maxexp  # RANGE in reals.cl.
    scale = 2.0 ** (signature_of("normalize").constants["FLOAT_RESCALE"] * reach)
    job = Job("normalize", "NORM", arithmetic, y, (), axes=(form.axis,))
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

    _fold(builder, job, limits=limits, divisor=x.shape[form.axis])
