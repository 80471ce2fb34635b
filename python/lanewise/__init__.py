"""Fast reductions, normalization and pooling for NumPy arrays, on NEON, x86 and OpenCL."""

from lanewise.backends.cpu.target import cpu_target
from lanewise.backends.cpu.threads import get_num_threads, set_num_threads
from lanewise.backends.device import Device, devices, synchronize
from lanewise.graph.activation import Activation
from lanewise.graph.node import Placeholder, TensorInfo
from lanewise.ops.activate import activate
from lanewise.ops.border import pad
from lanewise.ops.convert import astype, dequantize, quantize, quantized
from lanewise.ops.normalize import batch_norm, l2_normalize
from lanewise.ops.pool import avg_pool, l2_pool, max_pool, max_unpool
from lanewise.ops.reduce import argmax, argmin, max, mean, min, prod, std, sum, sum_squares, var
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
    "activate",
    "argmax",
    "argmin",
    "astype",
    "avg_pool",
    "batch_norm",
    "configure",
    "cpu_target",
    "dequantize",
    "devices",
    "get_num_threads",
    "l2_normalize",
    "l2_pool",
    "max",
    "max_pool",
    "max_unpool",
    "mean",
    "min",
    "pad",
    "prod",
    "quantize",
    "quantized",
    "set_num_threads",
    "std",
    "sum",
    "sum_squares",
    "synchronize",
    "to_device",
    "validate",
    "var",
]
