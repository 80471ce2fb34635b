"""OpenVINO: one request that shares its input and output memory, in float32, with no pinning."""

from collections.abc import Sequence

import numpy as np
import openvino

import lanewise as lw
from lanewise.dtypes import bfloat16, is_bfloat16

from ..operation import Array, Kernel
from ..timing import Run
from . import onnx_graph

VERSION = openvino.__version__.partition("-")[0]
FORMS = onnx_graph.FORMS
to_numpy = np.asarray

_CORE = openvino.Core()


def prepare(kernel: Kernel, inputs: Sequence[Array]) -> Run:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": lw.get_num_threads(),
        # Left off, it would use fewer threads than the others on cores that run two each.
        "ENABLE_HYPER_THREADING": True,
        # Pinning would also confine the calling thread, and with it every other contestant.
        "ENABLE_CPU_PINNING": False,
    }
    model = _CORE.read_model(onnx_graph.build_model(kernel, inputs))
    request = _CORE.compile_model(model, "CPU", settings).create_infer_request()
    for index, x in enumerate(inputs):
        request.set_input_tensor(index, _shared_tensor(x))

    def run() -> tuple[Array, ...]:
        results: tuple[Array, ...] = request.infer(share_inputs=True, share_outputs=True).to_tuple()
        return results

    if model.output(0).get_element_type() != openvino.Type.bf16:
        return run
    # It hands bfloat16 back in an array of another 16-bit type.
    dtype = bfloat16()
    return lambda: ((results := run())[0].view(dtype), *results[1:])


def _shared_tensor(x: Array) -> openvino.Tensor:
    if is_bfloat16(x.dtype):
        return openvino.Tensor(x.view(np.float16), openvino.Shape(x.shape), openvino.Type.bf16)
    return openvino.Tensor(x, shared_memory=True)
