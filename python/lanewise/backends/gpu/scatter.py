"""Schedules unpooling."""

from lanewise.arguments import Shape
from lanewise.backends.gpu import slices
from lanewise.backends.gpu.axes import around, quad_of, size_of
from lanewise.backends.gpu.builder import Builder, scaled
from lanewise.backends.gpu.gather import arranged, planar_order, written
from lanewise.backends.views import View, ceil_div, dense_strides
from lanewise.dtypes import INT32, INT64, is_float
from lanewise.graph import forms

DEPTH = 4  # Elements that an item takes.


def _scatter(
    builder: Builder,
    form: forms.Unpool,
    x: View,
    indices: View,
    y: View,
    first_cell: int = 0,
    overlays: bool = False,
) -> None:
    """The arrays are (outer, plane, inner)."""
    outer, cells, inner = y.shape
    x_plane, y_plane = x.shape[1] * inner, cells * inner
    winners = builder.temporary(y.shape, INT32)
    depth, filler = scaled(DEPTH, builder.tuning.depth), quad_of(form.zero)
    pinned = {"filler": filler} if is_float(x.dtype) else {}  # Integers may have any zero point.
    kernel = builder.kernel("scatter", None, pinned, UNIT_BYTES=x.itemsize, DEPTH=depth)
    for job, planes, other in (
        ("CLEAR", y_plane, x_plane),
        ("CLAIM", x_plane, y_plane),
        ("FILL", y_plane, x_plane),
    ):
        builder.launch(
            kernel,
            ceil_div(outer * planes, kernel.group * depth) or 1,
            "scatter: " + job.lower(),
            x=x,
            indices=indices,
            y=y,
            winners=winners,
            job=job,
            count=outer * planes,
            inner=inner,
            planes=planes,
            other_plane=other,
            cells=cells,
            has_long_indices=indices.dtype == INT64,
            first_cell=first_cell,
            overlays=overlays,
            filler=filler,
        )


def _scatter_in_slices(
    builder: Builder, form: forms.Unpool, x: View, indices: View, y: View
) -> None:
    """An index may name any cell, so each part of y's plane meets each part of x's."""
    (outer, cells, inner), positions = y.shape, x.shape[1]

    def cost(shape: Shape) -> int:
        return slices.bytes_in([max(y, indices, key=lambda view: view.itemsize)], shape)

    box = slices.box_shape(builder, (outer, max(cells, positions), inner), (0, 2, 1), cost)
    for y_box in slices.boxes_of(y.shape, box):
        with builder.scope(), slices.stored(builder, y, y_box) as place:
            for part in slices.ranges_of(positions, box[1]):
                x_box = y_box[0], part, y_box[2]
                with builder.scope():
                    inputs = [slices.loaded(builder, each, x_box) for each in (x, indices)]
                    _scatter(
                        builder, form, inputs[0], inputs[1], place, y_box[1].start, part.start > 0
                    )


def unpool(builder: Builder, form: forms.Unpool, x: View, indices: View, result: View) -> None:
    order = planar_order(x, result, form.axes)
    outer, inner = around(result.shape, order, form.axes)

    def as_planes(view: View) -> View:
        shape = outer, size_of(view) // (outer * inner), inner
        return View(view.operand, shape, dense_strides(shape, view.dtype, range(3)))

    x, indices = [as_planes(arranged(builder, each, order)) for each in (x, indices)]
    with written(builder, [result], order) as (place,):
        y = as_planes(place)
        if slices.is_within_reach(builder, (x, indices, y), size_of(y) * INT32.itemsize):
            _scatter(builder, form, x, indices, y)
        else:
            _scatter_in_slices(builder, form, x, indices, y)
