"""PyTorch's operators on its quantized tensors, which have 8-bit codes."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lanewise.quantization import Coding

from ..cases import QUANTIZED
from ..operation import Operation
from ..operators import STATISTICS
from . import Forms, FormTable, Loaded, for_family

_TYPES = {np.dtype(np.uint8): torch.quint8, np.dtype(np.int8): torch.qint8}
_OPS = torch.ops.quantized

warnings.filterwarnings("ignore", "torch.quantize_per_tensor.* deprecated")

# Each takes the scale and the zero point wanted. Those that cannot choose race if theirs match.
_ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "relu": lambda x, coding: torch.relu(x),
    "relu6": lambda x, coding, max: functional.hardtanh(x, 0, max),
    "clip": lambda x, coding, min, max: functional.hardtanh(x, min, max),
    "leaky_relu": lambda x, coding, slope: _OPS.leaky_relu(x, slope, False, *coding),
    "elu": lambda x, coding, alpha: _OPS.elu(x, *coding, alpha, 1, 1),
    "sigmoid": lambda x, coding: _OPS.sigmoid(x, *coding),
    "hard_swish": lambda x, coding: _OPS.hardswish(x, *coding),
    "tanh": lambda x, coding, scale, gain: torch.tanh(x),
    "gelu": lambda x, coding: functional.gelu(x),
}


def forms_beside(plain: FormTable) -> FormTable:
    """The quantized forms. Pools and `pad` are the `plain` ones, which take such tensors too."""
    coded: FormTable = {
        **{op: partial(_keeping_codes, plain[op]) for op in ("max_pool", "avg_pool", "pad")},
        "mean": _mean,
        "activate": _activate,
        "batch_norm": _batch_norm,
    }
    return {
        **for_family(QUANTIZED, {op: partial(_loading, make) for op, make in coded.items()}),
        "quantize": lambda o: plain["quantize"](o) | _quantize(o),
        "dequantize": lambda o: plain["dequantize"](o) | _dequantize(o),
    }


def _load(coding: Coding, x: Tensor) -> Tensor:
    if x.is_quantized:
        return x
    return torch._make_per_tensor_quantized_tensor(x, coding.scale, coding.zero_point)


def _loading(make: Callable[[Operation], Forms], o: Operation) -> Forms:
    """Forms from codes to codes of the same type."""
    if not (o.coding and o.result.coding and o.dtype in _TYPES and o.result.dtype == o.dtype):
        return {}
    load = partial(_load, o.coding)
    return {f"quantized {name}": Loaded(load, kernel) for name, kernel in make(o).items()}


def _wanted(o: Operation) -> tuple[float, int]:
    assert o.result.coding
    return o.result.coding.scale, o.result.coding.zero_point


def _quantize(o: Operation) -> Forms:
    if o.result.dtype not in _TYPES:
        return {}
    arguments = (*_wanted(o), _TYPES[o.result.dtype])
    return {"quantize_per_tensor": lambda x: torch.quantize_per_tensor(x.float(), *arguments)}


def _dequantize(o: Operation) -> Forms:
    assert o.coding
    kernel = Loaded(partial(_load, o.coding), torch.dequantize)
    return {"dequantize": kernel} if o.dtype in _TYPES else {}


def _keeping_codes(make: Callable[[Operation], Forms], o: Operation) -> Forms:
    return make(o) if o.result.coding == o.coding else {}


def _mean(o: Operation) -> Forms:
    if o.result.coding != o.coding:
        return {}
    shape, pool = o.result.shape, functional.adaptive_avg_pool2d
    forms: Forms = {"mean": partial(torch.mean, dim=o.axes, keepdim=o["keepdims"])}
    if len(o.shape) == 4 and o.axes == (2, 3):
        forms["adaptive_avg_pool2d"] = lambda x: pool(x, 1).reshape(shape)
    if len(o.shape) == 4 and o.axes == (1, 2):
        forms["adaptive_avg_pool2d"] = lambda x: pool(x.permute(0, 3, 1, 2), 1).reshape(shape)
    return forms


def _activate(o: Operation) -> Forms:
    name, parameters = o.activation()
    if name not in _ACTIVATIONS:
        return {}
    return {name: partial(_ACTIVATIONS[name], coding=_wanted(o), **parameters)}


def _batch_norm(o: Operation) -> Forms:
    name, _ = o.activation()
    if name not in ("identity", "relu", "relu6"):
        return {}
    mean, var, gamma, beta = (torch.as_tensor(o[name]) for name in STATISTICS)
    arguments, axis = (gamma, beta, mean, var, o["epsilon"], *_wanted(o)), o.channel_axis
    # It serves for relu6 too, where the codes end at 6.
    norm = _OPS.batch_norm if name == "identity" else _OPS.batch_norm_relu

    def kernel(x: Tensor) -> Any:
        return norm(x.movedim(axis, 1), *arguments).movedim(1, axis)

    return {"batch_norm": (lambda x: norm(x, *arguments)) if axis == 1 else kernel}
