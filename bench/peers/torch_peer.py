"""PyTorch: no gradients, channels-last views, and activations in place.

Constants are made with `torch.as_tensor`, so forms built under `with torch.device(...)` run there.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import lanewise as lw
from lanewise.dtypes import DType, bfloat16, is_bfloat16, limits

from ..cases import INTEGER
from ..operation import Array, Kernel, Operation
from ..operators import (
    ARG_REDUCTIONS,
    BINARY,
    MOVES,
    NORMS,
    POOLS,
    SOFTMAXES,
    STATISTICS,
    UNARY,
    WEIGHTS,
)
from ..timing import Run
from . import INDEXED, MASKED, Forms, FormTable, Loaded, for_family, torch_quantized, with_other
from .array_forms import form_name, result_option
from .geometry import (
    channels_first,
    lowest,
    mask_geometry,
    matrix_product,
    reach,
    reciprocal_divisor,
)
from .recipes import LOOK_UP

VERSION = str(torch.__version__)

_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "sum": torch.sum,
    "mean": torch.mean,
    "min": torch.amin,
    "max": torch.amax,
    "var": torch.var,
    "std": torch.std,
}
# The methods whose names are not NumPy's.
_METHODS = {"equal": "eq", "rint": "round", "power": "pow"}
_PAD_MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}


def _tanh(x: Tensor, inplace: bool, scale: float, gain: float) -> Tensor:
    if scale == gain == 1:
        return x.tanh_() if inplace else x.tanh()
    return (x * gain).tanh_().mul_(scale)


def _silu(x: Tensor, inplace: bool, beta: float) -> Tensor:
    return functional.silu(x, inplace) if beta == 1 else (x * beta).sigmoid_().mul_(x)


_ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "identity": lambda x, inplace: x if inplace else x.clone(),
    "relu": functional.relu,
    "relu6": lambda x, inplace, max: functional.hardtanh(x, 0, max, inplace),
    "clip": lambda x, inplace, min, max: functional.hardtanh(x, min, max, inplace),
    "leaky_relu": lambda x, inplace, slope: functional.leaky_relu(x, slope, inplace),
    "softplus": lambda x, inplace: functional.softplus(x),
    "elu": functional.elu,
    "sigmoid": lambda x, inplace: x.sigmoid_() if inplace else x.sigmoid(),
    "tanh": _tanh,
    "abs": lambda x, inplace: x.abs_() if inplace else x.abs(),
    "square": lambda x, inplace: x.square_() if inplace else x.square(),
    "sqrt": lambda x, inplace: x.sqrt_() if inplace else x.sqrt(),
    "linear": lambda x, inplace, scale, offset: (x * scale).add_(offset),
    "hard_swish": functional.hardswish,
    "silu": _silu,
    "gelu": lambda x, inplace: functional.gelu(x),
}


def prepare(kernel: Kernel, inputs: Sequence[Array]) -> Run:
    torch.set_num_threads(lw.get_num_threads())
    torch.set_grad_enabled(False)
    x, *operands = map(to_tensor, inputs)
    if isinstance(kernel, Loaded):
        return partial(kernel.kernel, kernel.load(x), *operands)
    return partial(kernel, x, *operands)


def to_tensor(x: Array) -> Tensor:
    # NumPy and PyTorch do not know each other's bfloat16.
    if is_bfloat16(x.dtype):
        return torch.as_tensor(x.view(np.int16)).view(torch.bfloat16)
    return torch.as_tensor(x)


def to_numpy(result: Tensor) -> Array:
    if result.dtype == torch.bfloat16:
        return np.asarray(result.view(torch.int16)).view(bfloat16())
    return np.asarray(result.int_repr() if result.is_quantized else result)


def _torch_type(dtype: DType) -> Any:
    return getattr(torch, dtype.name)


def _result_option(o: Operation) -> dict[str, Any]:
    return {name: _torch_type(dtype) for name, dtype in result_option(o).items()}


def _reduction(o: Operation) -> Forms:
    options = {"correction": o["ddof"]} if o.op in ("var", "std") else _result_option(o)
    kernel = partial(_REDUCTIONS[o.op], dim=o.axes, keepdim=o["keepdims"], **options)
    forms: Forms = {form_name(o, o.op): kernel}
    if o.op == "sum" and o.dtype == bool and not o.result.shape:
        forms["count_nonzero"] = torch.count_nonzero
    return forms


def _one_axis_reduction(o: Operation) -> Forms:
    """Reductions that PyTorch takes along one axis only."""
    kernels: dict[str, Callable[..., Tensor]] = {o.op: getattr(torch, o.op)}
    if o.op in ARG_REDUCTIONS:
        extreme = getattr(torch, o.op.removeprefix("arg"))
        kernels["values and indices"] = lambda x, dim, keepdim: extreme(x, dim, keepdim).indices
    if len(o.axes) == 1:
        return {n: partial(k, dim=o.axes[0], keepdim=o["keepdims"]) for n, k in kernels.items()}

    axes, ends, shape = o.axes, tuple(range(-len(o.axes), 0)), o.result.shape

    def flattened(kernel: Callable[..., Tensor], x: Tensor) -> Tensor:
        return kernel(x.movedim(axes, ends).flatten(ends[0]), -1, False).view(shape)

    return {name: partial(flattened, kernel) for name, kernel in kernels.items()}


def _sum_squares(o: Operation) -> Forms:
    axes, keep = o.axes, o["keepdims"]
    options = _result_option(o)
    return {
        "vector_norm": lambda x: torch.linalg.vector_norm(x, 2, axes, keep, **options).square_(),
        "square and sum": lambda x: (x * x).sum(axes, keep, **options),
    }


def _l2_normalize(o: Operation) -> Forms:
    axes, epsilon, least = o.axes, o["epsilon"], math.sqrt(o["epsilon"])
    return {
        "vector_norm": lambda x: x / torch.linalg.vector_norm(x, 2, axes, True).clamp_min_(least),
        "rsqrt": lambda x: torch.mul(
            x, (y := x * x).sum(axes, True).clamp_min_(epsilon).rsqrt_(), out=y
        ),
    }


def _activation(o: Operation, *, inplace: bool) -> Kernel:
    name, parameters = o.activation()
    return partial(_ACTIVATIONS[name], inplace=inplace, **parameters)


def _batch_norm(o: Operation) -> Forms:
    activate = _activation(o, inplace=True)
    mean, var, gamma, beta = (torch.as_tensor(o[name]) for name in STATISTICS)
    scale, shift = (to_tensor(vector.astype(o.dtype)) for vector in o.folded())
    axis, epsilon = o.channel_axis, o["epsilon"]

    def native(x: Tensor) -> Any:
        return activate(torch.batch_norm(x, gamma, beta, mean, var, False, 0.0, epsilon, True))

    return {
        "batch_norm": native
        if axis == 1
        else lambda x: native(x.movedim(axis, 1)).movedim(1, axis),
        "addcmul": lambda x: activate(torch.addcmul(shift, x, scale)),
    }


def _channels_first_pool(o: Operation) -> Kernel:
    windows = o.windows
    is_max = o.op == "max_pool"
    function = getattr(functional, f"{'max' if is_max else 'avg'}_pool{len(windows)}d")
    pool = partial(
        function, kernel_size=[w.size for w in windows], stride=[w.stride for w in windows]
    )
    if is_max:
        dilation = [w.dilation for w in windows]
        pool = partial(pool, dilation=dilation, return_indices=o.returns_indices)
    else:
        pool = partial(pool, count_include_pad=not o["exclude_padding"])

    before = [w.before for w in windows]
    if all(w.before == w.after <= w.size // 2 for w in windows):
        return partial(pool, padding=before, ceil_mode=o["ceil_mode"])
    # PyTorch pads both sides alike. Where padding is not counted, ceil mode's overhang can stand
    # in for a longer border after the data.
    if (is_max or o["exclude_padding"]) and all(
        w.before <= w.size // 2
        and len(w._replace(after=w.before, ceil_mode=True).starts) == len(w.starts)
        for w in windows
    ):
        return partial(pool, padding=before, ceil_mode=True)

    border = [side for w in reversed(windows) for side in (w.before, reach(w))]
    if is_max:
        return lambda x: pool(functional.pad(x, border, value=lowest(o)))
    scale = torch.as_tensor(reciprocal_divisor(o)) * math.prod(w.size for w in windows)
    if scale.ndim:
        scale = scale.permute(channels_first(o).order)
    return lambda x: pool(functional.pad(x, border)).mul_(scale)


def _pool(o: Operation) -> Forms:
    pool = _channels_first_pool(o)
    kernel: Kernel = (lambda x: pool(x * x).sqrt_()) if o.op == "l2_pool" else pool
    order, inverse, missing = channels_first(o)
    if order == sorted(order) and not missing:
        return {o.op: kernel}

    def restore(y: Tensor) -> Tensor:
        return (y[(0,) * missing] if missing else y).permute(inverse)

    # Added before the axes move, a batch axis gets the stride that marks a tensor channels-last.
    added, moved = (None,) * missing, [*range(missing), *(axis + missing for axis in order)]

    def through_view(x: Tensor) -> Any:
        result = kernel((x[added] if missing else x).permute(moved))
        return tuple(map(restore, result)) if isinstance(result, tuple) else restore(result)

    return {o.op: through_view}


def _pad(o: Operation) -> Forms:
    mode = _PAD_MODES.get(o["mode"])
    padded = [axis for axis, width in enumerate(o.widths) if any(width)]
    if mode is None or not padded:
        return {}
    if mode == "constant":
        border = [side for width in reversed(o.widths) for side in width]
        return {"pad": partial(functional.pad, pad=border, value=o["value"])}
    # The other modes pad trailing axes only.
    border = [side for axis in reversed(padded) for side in o.widths[axis]]
    ends = list(range(-len(padded), 0))
    return {
        "pad": lambda x: functional.pad(x.movedim(padded, ends), border, mode).movedim(ends, padded)
    }


def _method(o: Operation, name: str) -> Callable[..., Tensor]:
    """A method of tensors, in its in-place version where that is allowed."""
    name = _METHODS.get(name, name)
    method: Callable[..., Tensor] = getattr(Tensor, f"{name}_" if o.in_place else name)
    return method


def _binary(o: Operation) -> Forms:
    # Unlike `minimum` and `maximum`, the clamps take numbers and work in place.
    name = {"minimum": "clamp_max", "maximum": "clamp_min"}.get(o.op, o.op)
    forms: Forms = {name: with_other(o, _method(o, name), to_tensor)}
    if name != o.op and "other" in o.operands:
        forms[o.op] = getattr(torch, o.op)
    return forms


def _unary(o: Operation) -> Forms:
    method, arguments = _method(o, o.op), tuple(o.arguments.values())
    return {o.op: lambda x: method(x, *arguments)}


def _where(o: Operation) -> Forms:
    forms: Forms = {"where": with_other(o, Tensor.where, to_tensor)}
    if isinstance(o.arguments.get("other"), int | float):
        fill = _method(o, "masked_fill")
        forms["masked_fill"] = with_other(o, lambda x, mask, other: fill(x, ~mask, other))
    return forms


def _masked_reduction(o: Operation) -> Forms:
    axes, keep, shape, (mask_shape, repeats) = (
        o.axes,
        o["keepdims"],
        o.result.shape,
        mask_geometry(o),
    )

    def finished(total: Kernel) -> Kernel:
        def mean(x: Tensor, mask: Tensor) -> Any:
            count = mask.view(mask_shape).sum(axes, keep)
            return total(x, mask).div_(count if repeats == 1 else count * repeats)

        return mean if o.op == "mean" else total

    forms: Forms = {"multiply": lambda x, mask: (x * mask).sum(axes, keep)}
    if product := matrix_product(o):
        rows, matrices = product
        forms["bmm"] = lambda x, mask: (
            mask.view(rows).to(x.dtype).bmm(x.reshape(matrices)).view(shape)
        )
    return {name: finished(total) for name, total in forms.items()}


def _indexed_extreme(o: Operation) -> Forms:
    if o.blocks is None:
        return {}
    extreme, blocks, shape = getattr(torch, o.op), o.blocks, o.result.shape
    if len(o.axes) == 1:
        return {f"{o.op} with indices": partial(extreme, dim=o.axes[0], keepdim=o["keepdims"])}
    return {
        f"{o.op} with indices": lambda x: [y.view(shape) for y in extreme(x.reshape(blocks), 1)]
    }


def _softmax(o: Operation) -> Forms:
    function, blocks, shape = getattr(torch, o.op), o.blocks, o.shape
    if len(o.axes) == 1:
        return {o.op: partial(function, dim=o.axes[0])}
    return {o.op: lambda x: function(x.reshape(blocks), 1).view(shape)} if blocks else {}


def _norm(o: Operation) -> Forms:
    axes, ends, epsilon = o.axes, tuple(range(-len(o.axes), 0)), o["epsilon"]
    names = WEIGHTS[o.op]
    weights = [to_tensor(o[name].astype(o.dtype)) for name in names]
    function, extents = getattr(functional, o.op), o["gamma"].shape
    gamma, *beta = (to_tensor(o.weight(name)) for name in names)
    multiply, length = _method(o, "mul"), o.length

    def native(x: Tensor) -> Any:
        return function(x, extents, *weights, eps=epsilon)

    def by_norm(x: Tensor) -> Tensor:
        squares = torch.linalg.vector_norm(x, 2, axes, True).square_()
        return multiply(x, squares.div_(length).add_(epsilon).rsqrt_()).mul_(gamma)

    def by_moments(x: Tensor) -> Tensor:
        y = x - x.mean(axes, True)
        y *= y.square().mean(axes, True).add_(epsilon).rsqrt_()
        return y.mul_(gamma).add_(*beta)

    forms: Forms = {} if beta else {"vector_norm": by_norm}
    if axes[0] + len(axes) == len(o.shape):
        return {o.op: native, **forms}
    forms[o.op] = lambda x: native(x.movedim(axes, ends)).movedim(ends, axes)
    return forms | ({"moments": by_moments} if beta else {})


def _move(o: Operation) -> Forms:
    view = _slice(o) if o.op == "slice" else _rearrangement(o)
    return {
        o.op: view,
        f"{o.op}, copy": lambda x: view(x).clone(memory_format=torch.contiguous_format),
    }


def _rearrangement(o: Operation) -> Kernel:
    if o.op == "transpose":
        return partial(torch.permute, dims=o.order)
    return partial(torch.reshape, shape=o.result.shape)


def _slice(o: Operation) -> Kernel:
    """PyTorch has no negative strides, so it takes the places in ascending order and flips them."""
    ascending = [cells if cells.step > 0 else cells[::-1] for cells in o.ranges]
    index = tuple(slice(cells.start, cells.stop, cells.step) for cells in ascending)
    flipped = [axis for axis, cells in enumerate(o.ranges) if cells.step < 0]
    return (lambda x: x[index].flip(flipped)) if flipped else lambda x: x[index]


def _astype(o: Operation) -> Forms:
    dtype = _torch_type(o.result.dtype)
    return {f"to {o.result.dtype}": lambda x: x.to(dtype, copy=True)}


def _quantize(o: Operation) -> Forms:
    assert o.result.coding
    (zero_point, scale), bounds = o.result.coding, limits(o.result.dtype)
    dtype = _torch_type(o.result.dtype)
    return {
        "div, round": lambda x: (
            (x.float() / scale).round_().add_(zero_point).clamp_(*bounds).to(dtype)
        )
    }


def _dequantize(o: Operation) -> Forms:
    assert o.coding
    zero_point, scale = o.coding
    if zero_point:
        return {"sub, mul": lambda x: x.float().sub_(zero_point).mul_(scale)}
    return {"mul": lambda x: x.float().mul_(scale)}


def _look_up(o: Operation) -> Forms:
    table = to_tensor(o.arguments["table"])
    return {"index": lambda x: table[x.int()]}


# These run on any device.
PLAIN_FORMS: FormTable = {
    **for_family(INTEGER, dict.fromkeys(("sum", "mean"), _reduction)),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys(("prod", *ARG_REDUCTIONS), _one_axis_reduction),
    **dict.fromkeys(POOLS, _pool),
    **dict.fromkeys(MASKED, _masked_reduction),
    **dict.fromkeys(INDEXED, _indexed_extreme),
    **dict.fromkeys(BINARY, _binary),
    **dict.fromkeys(UNARY, _unary),
    **dict.fromkeys(SOFTMAXES, _softmax),
    **dict.fromkeys(NORMS, _norm),
    **dict.fromkeys(MOVES, _move),
    "where": _where,
    "sum_squares": _sum_squares,
    "l2_normalize": _l2_normalize,
    "batch_norm": _batch_norm,
    "activate": lambda o: {o.activation()[0]: _activation(o, inplace=o.in_place)},
    "pad": _pad,
    "astype": _astype,
    "quantize": _quantize,
    "dequantize": _dequantize,
    LOOK_UP: _look_up,
}
FORMS: FormTable = {**PLAIN_FORMS, **torch_quantized.forms_beside(PLAIN_FORMS)}
