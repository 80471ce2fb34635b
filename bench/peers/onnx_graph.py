"""Operations as ONNX graphs, for onnxruntime and OpenVINO. A form here adds nodes to a graph."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from lanewise.dtypes import FLOAT32, INT32

from ..cases import ARG_REDUCTIONS, POOLS
from ..operation import Array, Kernel, Operation, Value, outputs
from . import Forms, FormTable
from .geometry import channels_first
from .recipes import LOOK_UP

INPUT = "x"
MICROSOFT = "com.microsoft"

# The first opset with Gelu, and the file format of its time.
_OPSET = 20
_IR_VERSION = 9

_REDUCTIONS = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "prod": "ReduceProd",
    "sum_squares": "ReduceSumSquare",
    "min": "ReduceMin",
    "max": "ReduceMax",
}
_GLOBAL_POOLS = {"mean": "GlobalAveragePool", "max": "GlobalMaxPool"}


@dataclass(frozen=True)
class Constant:
    """An operand that keeps its own type."""

    array: Array


@dataclass(frozen=True)
class Symbol:
    """A tensor in a graph under construction. Calling it applies an ONNX operator to it."""

    name: str
    nodes: list[NodeProto]
    # Its type, which plain numbers take when they become its operands.
    dtype: np.dtype[Any]

    def __call__(self, op: str, *operands: Any, **attributes: Any) -> Symbol:
        inputs = [self.name, *map(self._name_of, operands)]
        return self._add(op, inputs, attributes)

    def typed(self, dtype: np.dtype[Any]) -> Symbol:
        """The same tensor, from an operator that changes the type."""
        return replace(self, dtype=dtype)

    def cast(self, dtype: np.dtype[Any]) -> Symbol:
        if dtype == self.dtype:
            return self
        return self("Cast", to=helper.np_dtype_to_tensor_dtype(dtype)).typed(dtype)

    def constant(self, array: Array) -> Symbol:
        return self._add("Constant", [], {"value": numpy_helper.from_array(array)}).typed(
            array.dtype
        )

    def second_output(self) -> Symbol:
        """Ask the node just added for its optional second output."""
        self.nodes[-1].output.append(f"{self.name}_second")
        return Symbol(self.nodes[-1].output[-1], self.nodes, self.dtype)

    def _name_of(self, operand: Any) -> str:
        if isinstance(operand, Symbol):
            return operand.name
        if isinstance(operand, Constant):
            return self.constant(operand.array).name
        # Lists and tuples are axes, shapes and widths.
        dtype = np.int64 if isinstance(operand, list | tuple) else self.dtype
        return self.constant(np.asarray(operand, dtype)).name

    def _add(self, op: str, inputs: list[str], attributes: dict[str, Any]) -> Symbol:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return Symbol(name, self.nodes, self.dtype)


def build_model(kernel: Kernel, x: Array) -> bytes:
    """The serialized model that applies `kernel` to an input like `x`."""
    nodes: list[NodeProto] = []
    results = outputs(kernel(Symbol(INPUT, nodes, x.dtype)))
    graph = helper.make_graph(
        nodes,
        "case",
        [helper.make_tensor_value_info(INPUT, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info(result.name) for result in results],
    )
    opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(MICROSOFT, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    return bytes(model.SerializeToString())


_ACTIVATIONS: dict[str, Callable[..., Symbol]] = {
    "identity": lambda x: x("Identity"),
    "relu": lambda x: x("Relu"),
    "relu6": lambda x, max: x("Clip", 0, max),
    "clip": lambda x, min, max: x("Clip", min, max),
    "leaky_relu": lambda x, slope: x("LeakyRelu", alpha=float(slope)),
    "softplus": lambda x: x("Softplus"),
    "elu": lambda x, alpha: x("Elu", alpha=float(alpha)),
    "sigmoid": lambda x: x("Sigmoid"),
    "tanh": lambda x, scale, gain: _times(_times(x, gain)("Tanh"), scale),
    "abs": lambda x: x("Abs"),
    "square": lambda x: x("Mul", x),
    "sqrt": lambda x: x("Sqrt"),
    "linear": lambda x, scale, offset: x("Mul", scale)("Add", offset),
    "hard_swish": lambda x: x("HardSwish"),
    "silu": lambda x, beta: x("Mul", _times(x, beta)("Sigmoid")),
    "gelu": lambda x: x("Gelu"),
}


def _times(x: Symbol, factor: float) -> Symbol:
    return x if factor == 1 else x("Mul", factor)


def _activate(o: Operation, x: Symbol) -> Symbol:
    name, parameters = o.activation()
    return _ACTIVATIONS[name](x, **parameters)


def _reduction(o: Operation) -> Forms:
    op, keep = _REDUCTIONS[o.op], int(o["keepdims"])
    forms: Forms = {op: lambda x: x(op, o.axes, keepdims=keep)}
    if o.op == "sum_squares":
        forms["Mul, ReduceSum"] = lambda x: x("Mul", x)("ReduceSum", o.axes, keepdims=keep)
    if o.op in _GLOBAL_POOLS and o.axes and o.axes == tuple(range(2, len(o.shape))):
        pool = _GLOBAL_POOLS[o.op]
        forms[pool] = lambda x: x(pool)("Reshape", o.result.shape)
    return forms


def _arg_reduction(o: Operation) -> Forms:
    op = "ArgMax" if o.op == "argmax" else "ArgMin"
    if len(o.axes) == 1:
        return {op: lambda x: x(op, axis=o.axes[0], keepdims=int(o["keepdims"]))}
    if o.blocks is None:
        return {}
    return {op: lambda x: x("Reshape", o.blocks)(op, axis=1)("Reshape", o.result.shape)}


def _variance(o: Operation) -> Forms:
    def two_passes(x: Symbol) -> Symbol:
        deviations = x("Sub", x("ReduceMean", o.axes))
        mean = deviations("Mul", deviations)("ReduceMean", o.axes, keepdims=int(o["keepdims"]))
        variance = _times(mean, o.length / (o.length - o["ddof"]))
        return variance("Sqrt") if o.op == "std" else variance

    return {"two passes": two_passes}


def _l2_normalize(o: Operation) -> Forms:
    # OpenVINO fuses this pattern into one operator.
    def spelled_out(x: Symbol) -> Symbol:
        return x("Div", x("Pow", 2)("ReduceSum", o.axes)("Max", o["epsilon"])("Sqrt"))

    forms: Forms = {"ReduceL2": lambda x: x("Div", x("ReduceL2", o.axes)), "Pow": spelled_out}
    if len(o.axes) == 1:
        forms["LpNormalization"] = lambda x: x("LpNormalization", axis=o.axes[0], p=2)
    return forms


def _batch_norm(o: Operation) -> Forms:
    def native(x: Symbol) -> Symbol:
        statistics = (o[name] for name in ("gamma", "beta", "mean", "var"))
        return x("BatchNormalization", *statistics, epsilon=float(o["epsilon"]))

    def activated(kernel: Kernel) -> Kernel:
        return (lambda x: _activate(o, kernel(x))) if o["activation"] else kernel

    scale, shift = o.folded()
    forms: Forms = {"Mul, Add": activated(lambda x: x("Mul", scale)("Add", shift))}
    if o.channel_axis == 1:
        forms["BatchNormalization"] = activated(native)
    return forms


def pool_geometry(o: Operation) -> dict[str, Any]:
    windows = o.windows
    return {
        "kernel_shape": [w.size for w in windows],
        "strides": [w.stride for w in windows],
        "pads": [*(w.before for w in windows), *(w.after for w in windows)],
        "ceil_mode": int(o["ceil_mode"]),
    }


def _pool(o: Operation) -> Forms:
    windows, geometry = o.windows, pool_geometry(o)

    def maximum(x: Symbol) -> Any:
        y = x("MaxPool", dilations=[w.dilation for w in windows], **geometry)
        return (y, y.second_output()) if o.returns_indices else y

    def average(x: Symbol) -> Symbol:
        return x("AveragePool", count_include_pad=int(not o["exclude_padding"]), **geometry)

    forms: Forms = {"MaxPool": maximum} if o.op == "max_pool" else {"AveragePool": average}
    if o.op == "l2_pool":
        forms = {"Mul, AveragePool": lambda x: average(x("Mul", x))("Sqrt")}
        if not o["exclude_padding"] and not o["ceil_mode"]:
            scale = 1 / math.sqrt(math.prod(w.size for w in windows))
            forms["LpPool"] = lambda x: x("LpPool", p=2, **geometry)("Mul", scale)
    return {name: in_layout(o, pool) for name, pool in forms.items()}


def in_layout(o: Operation, pool: Kernel) -> Kernel:
    """ONNX pools channels first. Both runtimes fold these transposes into layouts of their own."""
    order, inverse, missing = channels_first(o)
    transposed, added = order != sorted(order), list(range(missing))

    def restore(y: Symbol) -> Symbol:
        y = y("Squeeze", added) if added else y
        return y("Transpose", perm=inverse) if transposed else y

    def kernel(x: Symbol) -> Any:
        x = x("Transpose", perm=order) if transposed else x
        result = pool(x("Unsqueeze", added) if added else x)
        return tuple(map(restore, result)) if isinstance(result, tuple) else restore(result)

    return kernel


def _pad(o: Operation) -> Forms:
    if o["mode"] == "symmetric":
        return {}
    before, after = zip(*o.widths, strict=True)
    return {"Pad": lambda x: x("Pad", before + after, o["value"], mode=o["mode"])}


def coding_operands(value: Value) -> tuple[Constant, Constant]:
    """The scale and the zero point."""
    assert value.coding
    zero_point, scale = value.coding
    return Constant(np.array(scale, np.float32)), Constant(np.array(zero_point, value.dtype))


def _linear(op: str, codes: Value, x: Symbol) -> Symbol:
    # This opset has 8-bit codes only.
    domain = MICROSOFT if codes.dtype.itemsize > 1 else None
    return x(op, *coding_operands(codes), domain=domain)


def _quantize(o: Operation) -> Forms:
    op = "QuantizeLinear"
    return {op: lambda x: _linear(op, o.result, x.cast(FLOAT32)).typed(o.result.dtype)}


def _dequantize(o: Operation) -> Forms:
    op = "DequantizeLinear"
    return {op: lambda x: _linear(op, o.input, x).typed(FLOAT32)}


def _look_up(o: Operation) -> Forms:
    return {"Gather": lambda x: x.constant(o.arguments["table"])("Gather", x.cast(INT32))}


FORMS: FormTable = {
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys(ARG_REDUCTIONS, _arg_reduction),
    **dict.fromkeys(("var", "std"), _variance),
    **dict.fromkeys(POOLS, _pool),
    "l2_normalize": _l2_normalize,
    "batch_norm": _batch_norm,
    "activate": lambda o: {o.activation()[0]: lambda x: _activate(o, x)},
    "pad": _pad,
    "astype": lambda o: {f"Cast to {o.result.dtype}": lambda x: x.cast(o.result.dtype)},
    "quantize": _quantize,
    "dequantize": _dequantize,
    LOOK_UP: _look_up,
}
