"""PyTorch: no gradients, channels-last views, and activations in place.

Constants are made with `torch.as_tensor`, so forms built under `with torch.device(...)` run there.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import lanewise as lw

from ..cases import ARG_REDUCTIONS, POOLS, STATISTICS
from ..operation import Array, Kernel, Operation
from ..timing import Run
from . import Forms, FormTable
from .geometry import channels_first, reach, reciprocal_divisor

VERSION = str(torch.__version__)

_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "sum": torch.sum,
    "mean": torch.mean,
    "min": torch.amin,
    "max": torch.amax,
    "var": torch.var,
    "std": torch.std,
}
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


def prepare(kernel: Kernel, x: Array) -> Run:
    torch.set_num_threads(lw.get_num_threads())
    torch.set_grad_enabled(False)
    return partial(kernel, torch.from_numpy(x))


def _reduction(o: Operation) -> Forms:
    options = {"correction": o["ddof"]} if o.op in ("var", "std") else {}
    return {o.op: partial(_REDUCTIONS[o.op], dim=o.axes, keepdim=o["keepdims"], **options)}


def _one_axis_reduction(o: Operation) -> Forms:
    """Reductions that PyTorch takes along one axis only."""
    kernels: dict[str, Callable[..., Tensor]] = {o.op: getattr(torch, o.op)}
    if o.op in ARG_REDUCTIONS:
        extreme = getattr(torch, o.op.removeprefix("arg"))
        kernels["values and indices"] = lambda x, dim, keepdim: extreme(x, dim, keepdim).indices
    if len(o.axes) == 1:
        return {n: partial(k, dim=o.axes[0], keepdim=o["keepdims"]) for n, k in kernels.items()}

    axes, ends, shape = o.axes, tuple(range(-len(o.axes), 0)), o.reduced_shape

    def flattened(kernel: Callable[..., Tensor], x: Tensor) -> Tensor:
        return kernel(x.movedim(axes, ends).flatten(ends[0]), -1, False).view(shape)

    return {name: partial(flattened, kernel) for name, kernel in kernels.items()}


def _sum_squares(o: Operation) -> Forms:
    axes, keep = o.axes, o["keepdims"]
    return {
        "vector_norm": lambda x: torch.linalg.vector_norm(x, 2, axes, keep).square_(),
        "square and sum": lambda x: (x * x).sum(axes, keep),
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
    scale, shift = (torch.as_tensor(vector.astype(o.dtype)) for vector in o.folded())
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
        return lambda x: pool(functional.pad(x, border, value=-math.inf))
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

    def through_view(x: Tensor) -> Any:
        x = x.permute(order)
        result = kernel(x[(None,) * missing] if missing else x)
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


FORMS: FormTable = {
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys(("prod", *ARG_REDUCTIONS), _one_axis_reduction),
    **dict.fromkeys(POOLS, _pool),
    "sum_squares": _sum_squares,
    "l2_normalize": _l2_normalize,
    "batch_norm": _batch_norm,
    "activate": lambda o: {o.activation()[0]: _activation(o, inplace=False)},
    "pad": _pad,
}
