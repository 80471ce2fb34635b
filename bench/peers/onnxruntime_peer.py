"""onnxruntime: a ready session, with all of its graph optimizations."""

import ctypes
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import lanewise as lw
from lanewise.dtypes import is_bfloat16

from ..operation import Array, Kernel
from ..timing import Run
from . import onnx_graph, onnx_quantized

VERSION = onnxruntime.__version__
FORMS = {**onnx_graph.FORMS, **onnx_quantized.FORMS}

# Its errors also arrive as exceptions, which the report shows; logged, they break the progress bar.
_LOG_FATAL_ONLY = 4

onnxruntime.disable_telemetry_events()


def prepare(kernel: Kernel, inputs: Sequence[Array]) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = lw.get_num_threads()
    options.log_severity_level = _LOG_FATAL_ONLY
    session = onnxruntime.InferenceSession(
        onnx_graph.build_model(kernel, inputs), options, ["CPUExecutionProvider"]
    )
    names = [output.name for output in session.get_outputs()]
    feed = {each.name: x for each, x in zip(session.get_inputs(), inputs, strict=True)}
    types = [each.type for each in (*session.get_inputs(), *session.get_outputs())]
    if "tensor(bfloat16)" not in types:
        return partial(session.run, names, feed)
    return partial(session.run_with_ort_values, names, {n: _ort_value(x) for n, x in feed.items()})


def _ort_value(x: Array) -> Any:
    """bfloat16 goes in and out only as onnxruntime's own values."""
    if is_bfloat16(x.dtype):
        bits = x.view(np.uint16)
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, TensorProto.BFLOAT16)
    return onnxruntime.OrtValue.ortvalue_from_numpy(x)


def to_numpy(result: Any) -> Array:
    if not isinstance(result, onnxruntime.OrtValue):
        return np.asarray(result)
    memory = ctypes.string_at(result.data_ptr(), result.tensor_size_in_bytes())
    dtype = helper.tensor_dtype_to_np_dtype(result.element_type())
    return np.frombuffer(memory, dtype).reshape(result.shape())
