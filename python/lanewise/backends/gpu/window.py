"""Schedules pooling: as a reduction, as one pass over all the axes, or as a pass for each."""

import math
from collections.abc import Sequence

from lanewise.backends.gpu.arithmetic import Arithmetic
from lanewise.backends.gpu.axes import are_adjacent, around, size_of
from lanewise.backends.gpu.builder import Builder
from lanewise.backends.gpu.gather import arranged, planar_order, written
from lanewise.backends.gpu.line_kernel import Job
from lanewise.backends.gpu.lines import Folder, Stage
from lanewise.backends.gpu.map import in_memory
from lanewise.backends.gpu.reduce import reduce
from lanewise.backends.gpu.splices import Access, Splices
from lanewise.backends.gpu.teams import MIN_CUT_STEPS, Lines
from lanewise.backends.gpu.values import divisor
from lanewise.backends.gpu.window_axes import Axis, axes_of, is_global, parts_of
from lanewise.backends.gpu.window_pass import MAX_SPAN, STATE, one_pass
from lanewise.backends.views import View, ceil_div, dense_strides
from lanewise.dtypes import INT32, INT64
from lanewise.graph import forms
from lanewise.graph.forms import WindowAxis

# With more taps than this, a pass for each axis does less work than one for all.
MAX_TAPS = 128


def _long_windows(
    builder: Builder,
    form: forms.Window,
    takes_root: bool,
    order: Sequence[int],
    x: View,
    y: View,
) -> None:
    """Along one axis, as the lines of a reduction."""
    place, axes = form.axes[0].axis, axes_of(form, x, y)
    scratch_bytes = min(axes[0].size, axes[0].extent) // MIN_CUT_STEPS * STATE.itemsize
    for (axis,), (source, target) in parts_of(builder, form, axes, x, [y], scratch_bytes):
        outer, inner = around(source.shape, order, [place])
        lines = Lines(outer * axis.outputs, min(axis.size, axis.extent), inner)
        arithmetic = builder.arithmetic(form, source, target)
        folder = Folder(
            builder,
            Job("reduce", form.fold.upper(), arithmetic, target, [lines], True, (place,)),
            windows=axis.outputs,
            window=(axis.size, axis.step, axis.before, axis.extent),
            counted=(axis.low, axis.high),
            takes_root=takes_root,
        )
        folder.fold([Stage(lines)])


def _average(builder: Builder, form: forms.Window, axes: list[Axis], totals: View, y: View) -> None:
    """Divides the integer totals of windows."""
    table = []
    for window, axis in zip(reversed(form.axes), axes, strict=True):
        table += [
            divisor(y.strides[window.axis] // y.itemsize, builder.is_long, axis.low),
            divisor(axis.outputs, builder.is_long, axis.high),
            (axis.size, axis.step, axis.before, 0),
        ]
    in_words = totals.dtype == INT64 and not builder.gpu.properties.has_int64
    lane = INT32 if in_words else totals.dtype
    arithmetic = Arithmetic(totals, y, lane, lane, in_words)
    kernel = builder.kernel("average", arithmetic, splices=Splices(totals, y, Access(4)))
    fours = ceil_div(size_of(y), 4)
    builder.launch(
        kernel,
        ceil_div(fours, kernel.group),
        "average: rounded",
        x=totals,
        axes=builder.indices(table),
        y=y,
        fours=fours,
        rank=len(form.axes),
    )


def _axis_by_axis(builder: Builder, form: forms.Window, x: View, y: View) -> None:
    """A divisor is a product over the axes, so a mean of means is the mean. But a mean that is
    rounded must be divided only once, so its passes leave integer totals."""
    order, arithmetic = x.order(), builder.arithmetic(form, x, y)
    windows: list[WindowAxis] = sorted(form.axes, key=lambda window: order.index(window.axis))
    keeps_totals = arithmetic.rounds and len(windows) > 1
    between = x.dtype if form.fold == "max" else arithmetic.result
    source, fold = x, form.fold
    for window in windows:
        is_last, target = window is windows[-1], y
        if keeps_totals or not is_last:
            shape = [y.shape[i] if i == window.axis else n for i, n in enumerate(source.shape)]
            is_wide = is_last and arithmetic.has_wide_totals
            target = builder.temporary(tuple(shape), INT64 if is_wide else between, order)
        single = form._replace(fold=fold, axes=(window,))
        takes_root = is_last and form.fold == "sum_squares"
        if window.size > MAX_SPAN and window.dilation == 1:
            _long_windows(builder, single, takes_root, order, source, target)
        else:
            one_pass(builder, single, takes_root, order, source, target)
        source, fold = target, "sum" if fold == "sum_squares" else fold
    if keeps_totals:
        parts = parts_of(builder, form, axes_of(form, x, y), source, [y], is_pooled=True)
        for axes, (totals, means) in parts:
            _average(builder, form, axes, totals, means)


def window(
    builder: Builder, form: forms.Window, x: View, y: View, indices: View | None = None
) -> None:
    axes = tuple([window.axis for window in form.axes])
    taps = math.prod([window.size for window in form.axes])
    takes_root = form.fold == "sum_squares"
    if is_global(form, x):
        if indices:
            reduce(builder, forms.Reduce("arg_max", axes, True), x, indices, y)
        else:
            reduce(builder, forms.Reduce(form.fold, axes, True, taps, takes_root), x, y)
        return

    for each in form.axes:
        builder.reach(x.shape[each.axis] + each.before + each.span + each.step)
    if indices:
        order = planar_order(x, y, axes)
        if not x.lies_like(dense_strides(x.shape, x.dtype, order)):
            x = arranged(builder, in_memory(builder, x), order)
        with written(builder, [y, indices], order) as results:
            one_pass(builder, form, False, order, x, *results)
    elif (
        taps <= MAX_TAPS
        and all(window.size <= MAX_SPAN for window in form.axes)
        and are_adjacent(tuple(map(max, x.shape, y.shape, strict=True)), x.order(), axes)
    ):
        one_pass(builder, form, takes_root, planar_order(x, y, axes), x, y)
    else:
        _axis_by_axis(builder, form, x, y)
