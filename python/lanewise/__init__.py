"""Fast reductions, normalization and pooling for NumPy arrays, on NEON, x86 and GPUs."""

from lanewise.backends.cpu.target import cpu_target
from lanewise.backends.cpu.threads import get_num_threads, set_num_threads
from lanewise.backends.device import Device, devices, synchronize
from lanewise.fused import fuse
from lanewise.graph.activation import Activation
from lanewise.graph.node import Placeholder, TensorInfo
from lanewise.ops.activate import activate
from lanewise.ops.arithmetic import add, divide, maximum, minimum, multiply, subtract
from lanewise.ops.border import pad
from lanewise.ops.compare import (
    equal,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
    where,
)
from lanewise.ops.convert import astype, dequantize, quantize, quantized
from lanewise.ops.maths import (
    abs,
    ceil,
    cos,
    erf,
    exp,
    floor,
    log,
    negative,
    power,
    reciprocal,
    rint,
    rsqrt,
    sin,
    sqrt,
    square,
    tanh,
)
from lanewise.ops.normalize import batch_norm, l2_normalize
from lanewise.ops.pool import avg_pool, l2_pool, max_pool, max_unpool
from lanewise.ops.reduce import argmax, argmin, max, mean, min, prod, std, sum, sum_squares, var
from lanewise.ops.shape import reshape, transpose
from lanewise.ops.standardize import layer_norm, log_softmax, rms_norm, softmax
from lanewise.plan import Plan, Status, configure, validate
from lanewise.tensor import Tensor, to_device

__version__ = "0.1.0"

__all__ = [
    "Activation",
    "Device",
    "Placeholder",
    "Plan",
    "Status",
    "Tensor",
    "TensorInfo",
    "abs",
    "activate",
    "add",
    "argmax",
    "argmin",
    "astype",
    "avg_pool",
    "batch_norm",
    "ceil",
    "configure",
    "cos",
    "cpu_target",
    "dequantize",
    "devices",
    "divide",
    "equal",
    "erf",
    "exp",
    "floor",
    "fuse",
    "get_num_threads",
    "greater",
    "greater_equal",
    "l2_normalize",
    "l2_pool",
    "layer_norm",
    "less",
    "less_equal",
    "log",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "max",
    "max_pool",
    "max_unpool",
    "maximum",
    "mean",
    "min",
    "minimum",
    "multiply",
    "negative",
    "not_equal",
    "pad",
    "power",
    "prod",
    "quantize",
    "quantized",
    "reciprocal",
    "reshape",
    "rint",
    "rms_norm",
    "rsqrt",
    "set_num_threads",
    "sin",
    "softmax",
    "sqrt",
    "square",
    "std",
    "subtract",
    "sum",
    "sum_squares",
    "synchronize",
    "tanh",
    "to_device",
    "transpose",
    "validate",
    "var",
    "where",
]
