"""OpenCV, for the operations that an image library has. It has no float16 arithmetic."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np

import lanewise as lw
from lanewise.dtypes import INT32, is_float, is_whole

from .. import typed_reference
from ..cases import INTEGER, QUANTIZED
from ..operation import Array, Kernel, Operation
from ..operators import ARG_REDUCTIONS, ARITHMETIC
from ..timing import Run
from . import Forms, FormTable, for_family
from .array_forms import form_name
from .geometry import reciprocal_divisor
from .recipes import LOOK_UP
from .rewrites import BLOB

VERSION = cv2.__version__
to_numpy = np.asarray

_DEPTHS: dict[str, int] = {
    "uint8": cv2.CV_8U,
    "int8": cv2.CV_8S,
    "uint16": cv2.CV_16U,
    "int16": cv2.CV_16S,
    "int32": cv2.CV_32S,
    "float32": cv2.CV_32F,
    "float64": cv2.CV_64F,
}
_REDUCTIONS = {
    "sum": cv2.REDUCE_SUM,
    "mean": cv2.REDUCE_AVG,
    "sum_squares": cv2.REDUCE_SUM2,
    "min": cv2.REDUCE_MIN,
    "max": cv2.REDUCE_MAX,
}
_BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "edge": cv2.BORDER_REPLICATE,
    "reflect": cv2.BORDER_REFLECT_101,
    "symmetric": cv2.BORDER_REFLECT,
    "wrap": cv2.BORDER_WRAP,
}
# The most channels that its whole-image statistics take.
_SCALAR_CHANNELS = 4
_STATISTICS: dict[str, Callable[[Array], Any]] = {
    "sum": cv2.sumElems,
    "mean": cv2.mean,
    "std": lambda image: cv2.meanStdDev(image)[1],
    "var": lambda image: cv2.meanStdDev(image)[1] ** 2,
}
# Those that take all channels together.
_PLANE_STATISTICS: dict[str, Callable[[Array], Any]] = {
    "min": lambda image: cv2.minMaxLoc(image)[:1],
    "max": lambda image: cv2.minMaxLoc(image)[1:2],
    "sum_squares": lambda image: [cv2.norm(image, cv2.NORM_L2SQR)],
}
_EXPONENTS = {"square": 2, "sqrt": 0.5, "rsqrt": -0.5, "reciprocal": -1}
# With more images than this, a call for each cannot win.
_MOST_IMAGES = 64


def prepare(kernel: Kernel, inputs: Sequence[Array]) -> Run:
    cv2.setNumThreads(lw.get_num_threads())
    return partial(kernel, *(x.view(np.uint8) if x.dtype == bool else x for x in inputs))


def _reduction(o: Operation) -> Forms:
    if o.blocks is None:
        return {}
    (outer, length, inner), shape = o.blocks, o.result.shape
    forms: Forms = {}
    if outer == 1 or inner == 1:
        matrix, axis = ((outer, length), 1) if inner == 1 else ((length, inner), 0)
        if o.op in _REDUCTIONS:
            kind, depth = _REDUCTIONS[o.op], _total_depth(o)
            forms[form_name(o, "reduce")] = lambda x: cv2.reduce(
                x.reshape(matrix), axis, kind, dtype=depth
            ).reshape(shape)
        if o.op in ARG_REDUCTIONS:
            find = cv2.reduceArgMax if o.op == "argmax" else cv2.reduceArgMin
            forms["reduceArg"] = lambda x: find(x.reshape(matrix), axis).reshape(shape)
    statistic = (_STATISTICS | _PLANE_STATISTICS if inner == 1 else _STATISTICS).get(o.op)
    if o.op == "sum" and o.dtype == bool and inner == 1:
        statistic = _count
    if statistic and outer <= _MOST_IMAGES and inner <= _SCALAR_CHANNELS:
        images = (outer, 1, length, inner)
        forms["per channel"] = lambda x: np.reshape(
            [statistic(image)[:inner] for image in x.reshape(images)], shape
        )
    return forms


def _count(mask: Array) -> list[int]:
    return [cv2.countNonZero(mask)]


def _total_depth(o: Operation) -> int:
    """The type that `reduce` adds in; -1 is the input's."""
    if o.only_chooses or (o.result.dtype == o.dtype and is_float(o.dtype)):
        return -1
    is_narrow = o.result.dtype.itemsize <= INT32.itemsize and o.dtype.itemsize == 1
    return _DEPTHS["int32" if is_narrow and is_whole(o.result.dtype) else "float64"]


def _per_image(
    shape: tuple[int, ...], row_axis: int, size: tuple[int, int], function: Callable[..., Any]
) -> Kernel:
    """Apply `function(image, dst=...)` to each image, whose rows lie along `row_axis`."""
    leading, image, channels = shape[:row_axis], shape[row_axis:], shape[row_axis + 2 :]

    def kernel(x: Array) -> Array:
        y = np.empty((*leading, *size, *channels), x.dtype)
        targets = y.reshape(-1, *size, *channels)
        for source, target in zip(x.reshape(-1, *image), targets, strict=True):
            function(source, dst=target)
        return y

    return kernel


def _pool(o: Operation) -> Forms:
    if len(o.axes) != 2 or o.blocks is None or o.returns_indices or o["size"] == "global":
        return {}
    rows, columns = o.windows
    if any(w.dilation > 1 or w.before >= w.size for w in o.windows):
        return {}
    forms: Forms = {}
    tiled = all(w.size == w.stride and w.length == w.size * len(w.starts) for w in o.windows)
    if o.op == "avg_pool" and tiled and not rows.before and not columns.before:
        # No window crosses from one image to the next, so they can be resized as one tall image.
        outer, _, inner = o.blocks
        tall, size = (-1, columns.length, inner), (len(columns.starts), outer * len(rows.starts))
        shape = (*o.shape[: rows.axis], len(rows.starts), size[0], *o.shape[columns.axis + 1 :])
        forms["area resize"] = lambda x: cv2.resize(
            x.reshape(tall), size, interpolation=cv2.INTER_AREA
        ).reshape(shape)
    elif all((len(w.starts) - 1) * w.stride < w.length for w in o.windows):
        forms |= _filtered(o)
    return forms


def _filtered(o: Operation) -> Forms:
    """A pool as a filter at every pixel, of which the strides then keep some."""
    rows, columns = o.windows
    anchor, size = (columns.before, rows.before), (rows.length, columns.length)
    strided = [slice(0, len(w.starts) * w.stride, w.stride) for w in o.windows]
    kept = (*[slice(None)] * rows.axis, *strided)
    if o.op == "max_pool":
        window = np.ones((rows.size, columns.size), np.uint8)
        dilate = _per_image(
            o.shape, rows.axis, size, partial(cv2.dilate, kernel=window, anchor=anchor)
        )
        return {"dilate": lambda x: np.ascontiguousarray(dilate(x)[kept])}

    box = partial(
        cv2.boxFilter,
        ksize=(columns.size, rows.size),
        anchor=anchor,
        borderType=cv2.BORDER_CONSTANT,
    )
    if is_whole(o.dtype):
        if np.any(o.divisor != rows.size * columns.size):
            return {}
        blur = _per_image(o.shape, rows.axis, size, partial(box, ddepth=-1))
        return {"blur": lambda x: np.ascontiguousarray(blur(x)[kept])}
    total = _per_image(o.shape, rows.axis, size, partial(box, ddepth=-1, normalize=False))
    scale = reciprocal_divisor(o)
    return {"boxFilter": lambda x: total(x)[kept] * scale}


def _pad(o: Operation) -> Forms:
    padded = [axis for axis, width in enumerate(o.widths) if any(width)]
    if len(padded) != 2 or padded[1] != padded[0] + 1:
        return {}
    (top, bottom), (left, right) = (o.widths[axis] for axis in padded)
    size = (top + o.shape[padded[0]] + bottom, left + o.shape[padded[1]] + right)
    kind, value = _BORDERS[o["mode"]], (o["value"],) * _SCALAR_CHANNELS

    def border(image: Array, dst: Array) -> None:
        cv2.copyMakeBorder(image, top, bottom, left, right, kind, dst, value)

    return {"copyMakeBorder": _per_image(o.shape, padded[0], size, border)}


def _on_rows(o: Operation, function: Kernel) -> Kernel:
    """An elementwise function, given each of its arrays as one plane."""
    shape = o.shape
    rows = (shape[0], -1) if len(shape) > 1 and shape[0] <= math.prod(shape[1:]) else (1, -1)
    if o.operands:
        return lambda x, other: function(x.reshape(rows), other.reshape(rows)).reshape(shape)
    return lambda x: function(x.reshape(rows)).reshape(shape)


def _convert(o: Operation, scale: float = 1, offset: float = 0) -> Forms:
    """`convertTo`, which Python reaches only through arithmetic. It rounds and saturates."""
    if (depth := _DEPTHS.get(o.result.dtype.name)) is None:
        return {}
    weigh = _on_rows(o, lambda x: cv2.addWeighted(x, scale, x, 0, offset, dtype=depth))
    return {f"addWeighted to {o.result.dtype}": weigh}


def _quantize(o: Operation) -> Forms:
    assert o.result.coding
    return _convert(o, 1 / o.result.coding.scale, o.result.coding.zero_point)


def _dequantize(o: Operation) -> Forms:
    assert o.coding
    return _convert(o, o.coding.scale, -o.coding.zero_point * o.coding.scale)


def _activate(o: Operation) -> Forms:
    name, parameters = o.activation()
    return _convert(o, **parameters) if name == "linear" else {}


def _look_up(o: Operation) -> Forms:
    if o.dtype.itemsize > 1:
        return {}
    table = o.arguments["table"]
    return {"LUT": _on_rows(o, lambda x: cv2.LUT(x.view(np.uint8), table))}


def _batch_norm(o: Operation) -> Forms:
    """Of 8-bit pixels, with a table for each channel."""
    shape, channels = o.shape, o.shape[o.channel_axis]
    if o.dtype.itemsize > 1 or o.channel_axis != len(shape) - 1 or channels > _SCALAR_CHANNELS:
        return {}
    patterns = np.arange(256).astype(o.dtype).repeat(channels).reshape(1, -1, channels)
    on_patterns = replace(o, arguments={**o.arguments, "layout": "HWC"})
    table = typed_reference.evaluate(on_patterns, patterns).astype(o.result.dtype)
    image = (-1, *shape[-2:])
    return {"LUT": lambda x: cv2.LUT(x.view(np.uint8).reshape(image), table).reshape(shape)}


def _arithmetic(o: Operation) -> Forms:
    """With an array of the same shape, a number, or a number for each of a few channels."""
    function, shape = getattr(cv2, o.op.removesuffix("imum")), o.shape
    if o.operands:
        return {o.op: _on_rows(o, function)} if o.operands["other"].shape == shape else {}
    if np.ndim(other := o["other"]) == 0:
        return {o.op: _on_rows(o, lambda x: function(x, other))}
    if other.shape != shape[-1:] or other.size > _SCALAR_CHANNELS:
        return {}
    scalar, image = tuple(np.resize(other, _SCALAR_CHANNELS).tolist()), (-1, *shape[-2:])
    return {o.op: lambda x: function(x.reshape(image), scalar).reshape(shape)}


def _power(o: Operation) -> Forms:
    exponent = _EXPONENTS.get(o.op) or o["exponent"]
    return {"pow": _on_rows(o, lambda x: cv2.pow(x, exponent))}


def _transpose(o: Operation) -> Forms:
    order, shape = o.order, o.result.shape
    # Unless told, it takes the last of three axes for channels.
    forms: Forms = {
        "transposeND": lambda x: cv2.transposeND(cv2.Mat(x, wrap_channels=False), order)
    }
    # Most transpositions swap two runs of axes, and so are those of some matrices.
    first = next((axis for axis, source in enumerate(order) if axis != source), 0)
    cut, count = order[first], math.prod(o.shape[:first])
    if order[first:] == (*range(cut, len(order)), *range(first, cut)) and count <= _MOST_IMAGES:
        rows, columns = math.prod(o.shape[first:cut]), math.prod(o.shape[cut:])
        each = _per_image((count, rows, columns), 1, (columns, rows), cv2.transpose)
        forms["transpose"] = lambda x: each(x).reshape(shape)
    return forms


def _slice(o: Operation) -> Forms:
    index, shape = o["index"], o.shape
    forms: Forms = {"slice": lambda x: x[index]}
    if o.sliced_axes == [len(shape) - 1] and o.ranges[-1] == range(3)[::-1] and shape[-1] == 3:
        image = (-1, *shape[-2:])
        forms["cvtColor"] = lambda x: cv2.cvtColor(x.reshape(image), cv2.COLOR_BGR2RGB).reshape(
            shape
        )
    return forms


def _blob(o: Operation) -> Forms:
    """`blobFromImage`, in the version that takes a scale for each channel."""
    parameters = cv2.dnn.Image2BlobParams()
    parameters.swapRB = o.arguments["swaps"]
    parameters.mean = tuple(o.arguments["mean"].tolist())
    parameters.scalefactor = tuple(o.arguments["scale"].tolist())
    images, shape = (-1, *o.shape[-3:]), o.result.shape
    blob = cv2.dnn.blobFromImagesWithParams
    return {"blobFromImages": lambda x: blob(list(x.reshape(images)), parameters).reshape(shape)}


def _if_typed(make: Callable[[Operation], Forms], o: Operation) -> Forms:
    return make(o) if o.dtype.name in _DEPTHS or o.dtype == bool else {}


_ANY_TYPE: FormTable = {
    **dict.fromkeys((*_REDUCTIONS, *_STATISTICS, *ARG_REDUCTIONS), _reduction),
    **dict.fromkeys(("max_pool", "avg_pool"), _pool),
}
_ARITHMETIC: FormTable = {
    **_ANY_TYPE,
    **for_family(INTEGER, {**_ANY_TYPE, "batch_norm": _batch_norm}),
    **for_family(QUANTIZED, {"batch_norm": _batch_norm}),
    **dict.fromkeys(ARITHMETIC, _arithmetic),
    **dict.fromkeys(("exp", "log"), lambda o: {o.op: _on_rows(o, getattr(cv2, o.op))}),
    **dict.fromkeys((*_EXPONENTS, "power"), _power),
    "transpose": _transpose,
    "slice": _slice,
    BLOB: _blob,
    "activate": _activate,
    "astype": _convert,
    "quantize": _quantize,
    "dequantize": _dequantize,
    LOOK_UP: _look_up,
}
# Padding only copies, so it may take more types than arithmetic does.
FORMS: FormTable = {
    **{key: partial(_if_typed, make) for key, make in _ARITHMETIC.items()},
    "pad": _pad,
}
