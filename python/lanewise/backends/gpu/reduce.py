"""Schedules reductions and L2 normalization, as folds of lines."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from lanewise.backends.gpu.axes import around, size_of
from lanewise.backends.gpu.builder import Builder
from lanewise.backends.gpu.lines import Folder, Stage
from lanewise.backends.gpu.sources import signature_of
from lanewise.backends.gpu.teams import Lines
from lanewise.backends.views import View
from lanewise.graph import forms

# Shorter rows than this hold few whole quads, so an item takes several rows, element by element.
TINY_ROW = 8
# A first stage this long leaves too few States for the later ones to matter.
LONG_STAGE = 32


class _Run(NamedTuple):
    """Axes that are neighbours in memory, and are all folded or all kept."""

    extent: int
    is_folded: bool
    weight: int
    # A choice of kernel never looks at the first axis's extent, so that a new batch size finds its
    # kernels built. A run that holds that axis counts as long.
    has_batch: bool

    def is_at_least(self, extent: int) -> bool:
        return self.has_batch or self.extent >= extent


def _runs(x: View, axes: Sequence[int], has_indices: bool) -> list[_Run]:
    """From the outermost in memory."""
    runs: list[_Run] = []
    for axis in x.order():
        extent, is_folded = x.shape[axis], axis in axes
        if extent == 1 and axis > 0:
            continue
        counts = has_indices and is_folded
        weight = math.prod([x.shape[later] for later in axes if later > axis]) if counts else 0
        run = _Run(extent, is_folded, weight, axis == 0)
        if runs and runs[-1].is_folded == is_folded and runs[-1].weight == extent * weight:
            outer = runs.pop()
            run = _Run(outer.extent * extent, is_folded, weight, outer.has_batch or axis == 0)
        runs.append(run)
    return runs


def _stages(runs: list[_Run]) -> tuple[list[Stage], bool]:
    """The stages of a fold, and whether the first goes along dense rows."""
    folded = [i for i in reversed(range(len(runs))) if runs[i].is_folded]
    folded.sort(key=lambda i: not runs[i].is_at_least(LONG_STAGE))
    extents, stages = [run.extent for run in runs], []
    for i in folded:
        lines = Lines(math.prod(extents[:i]), extents[i], math.prod(extents[i + 1 :]))
        stages.append(Stage(lines, runs[i].weight))
        extents[i] = 1
    if not stages:
        return [Stage(Lines(1, 1, math.prod(extents)))], False
    return stages, folded[0] == len(runs) - 1 and runs[-1].is_at_least(TINY_ROW)


def reduce(builder: Builder, form: forms.Reduce, x: View, y: View) -> None:
    stages, along_rows = _stages(_runs(x, form.axes, form.fold.startswith("arg")))
    if not x.nbytes:
        stages = [Stage(Lines(size_of(y), 0, 1))]
    fold = form.fold.upper()
    ending = {"divisor": form.divisor, "takes_root": form.root}
    Folder(builder, "reduce", fold, x, y, along_rows, **ending).fold(stages)


def normalize(builder: Builder, form: forms.Normalize, x: View, y: View) -> None:
    _, along_rows = _stages(_runs(x, [form.axis], False))
    outer, inner = around(x.shape, x.order(), [form.axis])
    scale = 2.0 ** signature_of("normalize").constants["RESCALE"]
    floors = form.least_norm, form.least_norm / scale, form.least_norm * scale
    folder = Folder(builder, "normalize", "NORM", x, y, along_rows, floors=floors)
    folder.fold([Stage(Lines(outer, x.shape[form.axis], inner))])
