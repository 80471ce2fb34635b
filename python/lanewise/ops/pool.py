"""Pooling and unpooling over one to three spatial axes.

`size`, `stride` and `dilation` are an integer or one for each spatial axis; `stride` defaults to
`size`, and `size="global"` pools the whole plane. `padding` is an integer, an integer or
`(before, after)` for each spatial axis, "valid" or "same".
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lanewise.arguments import Shape, flag
from lanewise.dispatch import Operation, call
from lanewise.dtypes import (
    CODES,
    INDICES,
    INT32,
    INT64,
    DType,
    mean_type,
    native,
    real_type,
    result_type,
)
from lanewise.graph.forms import Copy, Fold, Unpool, Window, WindowAxis
from lanewise.graph.node import Node, Value, codes_of, quantization_in, require_real
from lanewise.ops import averages, channels
from lanewise.ops.layout import spatial_axes
from lanewise.ops.windows import Padding, PerAxis, lay_windows, per_axis

# Kernels count positions from a window's corner in 32-bit lanes, with room to spare for padding.
MAX_INDEXED_REACH = 1 << 30


def _check_indices(shape: Shape, windows: tuple[WindowAxis, ...], dtype: DType) -> None:
    cells, reach = 1, 0
    for window in reversed(windows):
        reach += (window.span - 1) * cells
        cells *= shape[window.axis]
    if dtype == INT32 and cells > 1 << 31:
        raise ValueError(f"index_dtype int32 cannot count a plane of {cells} elements; use int64")
    if reach >= MAX_INDEXED_REACH and not all(w.covers(shape[w.axis]) for w in windows):
        raise ValueError(
            f"with return_indices, a window may reach over 2**30 elements of its plane, not "
            f"{reach}; use a smaller size or size='global'"
        )


def _pool(
    fold: Fold,
    x: Value,
    size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    layout: str | None,
    exclude_padding: bool,
    dilation: Any = 1,
    return_indices: bool = False,
    index_dtype: Any = "int64",
) -> Node:
    require_real("x", x)
    axes, ceil_mode = spatial_axes(layout, x.ndim), flag("ceil_mode", ceil_mode)
    windows, shape = lay_windows(x.shape, axes, size, stride, padding, dilation, ceil_mode)
    form = Window(fold, windows, flag("exclude_padding", exclude_padding))
    index_dtype = result_type("index_dtype", index_dtype, INDICES)
    if fold == "sum_squares" or not channels.keeps_channels(x, axes):
        x = channels.with_one_scale(x)
    dtype = native(x.dtype)
    if fold == "sum_squares":
        return Node(form, (x,), (shape, real_type(dtype)))
    if fold == "sum" and dtype in CODES:
        return averages.rounded(form, x, shape, math.prod([window.size for window in windows]))
    if fold == "sum":
        return Node(form, (x,), (shape, mean_type(dtype)))
    results = [(shape, dtype)]
    if flag("return_indices", return_indices):
        _check_indices(x.shape, windows, index_dtype)
        results.append((shape, index_dtype))
    return Node(form, (codes_of(x),), *results).standing_for(quantization_in(x))


def _max_unpool(x: Value, indices: Value, plane: Any, layout: str | None) -> Node:
    require_real("x", x)
    require_real("indices", indices, may_be_quantized=False)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices has dtype {indices.dtype}, and must be integers, such as int64")
    if indices.shape != x.shape:
        raise ValueError(f"indices has shape {indices.shape}, and must have x's, {x.shape}")
    if indices.dtype not in INDICES:
        indices = Node(Copy(), (indices,), (x.shape, INT64)).result()
    axes, shape = spatial_axes(layout, x.ndim), list(x.shape)
    for axis, extent in zip(axes, per_axis("shape", plane, len(axes)), strict=True):
        shape[axis] = extent
    if not channels.keeps_channels(x, axes):
        x = channels.with_one_scale(x)
    elif x.quantization and x.quantization.shared_zero_point is None:
        return channels.through_floats(x, lambda v: _max_unpool(v, indices, plane, layout))
    dtype, quantization = native(x.dtype), quantization_in(x)
    zero = np.array(quantization.shared_zero_point if quantization else 0, dtype).tobytes()
    node = Node(Unpool(axes, zero), (codes_of(x), indices), (tuple(shape), dtype))
    return node.standing_for(quantization)


_MAX_POOL = Operation("max_pool", partial(_pool, "max"))
_AVG_POOL = Operation("avg_pool", partial(_pool, "sum"))
_L2_POOL = Operation("l2_pool", partial(_pool, "sum_squares"))
_MAX_UNPOOL = Operation("max_unpool", _max_unpool)


def max_pool(
    x: Any,
    size: PerAxis | str,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    layout: str | None = None,
    return_indices: bool = False,
    index_dtype: DTypeLike = "int64",
    out: Any = None,
) -> Any:
    """The greatest real element of each window. NaN wins, and padding is ignored.

    `return_indices` gives `(values, indices)`, with each index flat within its spatial plane.
    """
    window = size, stride, padding, ceil_mode, layout, False, dilation, return_indices, index_dtype
    return call(_MAX_POOL, out, (x,), window)


def avg_pool(
    x: Any,
    size: PerAxis | str,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    exclude_padding: bool = False,
    layout: str | None = None,
    out: Any = None,
) -> Any:
    """The mean of each window. Padding counts as zeros, unless it is excluded.

    8- and 16-bit integers keep their type, and are rounded with ties to even.
    """
    return call(_AVG_POOL, out, (x,), (size, stride, padding, ceil_mode, layout, exclude_padding))


def l2_pool(
    x: Any,
    size: PerAxis | str,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    exclude_padding: bool = False,
    layout: str | None = None,
    out: Any = None,
) -> Any:
    """The root mean square of each window, with `avg_pool`'s divisor."""
    return call(_L2_POOL, out, (x,), (size, stride, padding, ceil_mode, layout, exclude_padding))


def max_unpool(
    x: Any, indices: Any, shape: PerAxis, *, layout: str | None = None, out: Any = None
) -> Any:
    """Puts each value at its index in a plane of zeros, whose spatial extents are `shape`."""
    return call(_MAX_UNPOOL, out, (x, indices), (shape, layout))
