"""Operations as ONNX graphs, for onnxruntime and OpenVINO. A form here adds nodes to a graph."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from lanewise.dtypes import BOOL, FLOAT32, INT32

from ..operation import Array, Kernel, Operation, Value, outputs
from ..operators import ARG_REDUCTIONS, BINARY, NORMS, POOLS, SOFTMAXES, UNARY
from . import INDEXED, MASKED, Forms, FormTable, with_other
from .geometry import channels_first, mask_geometry, matrix_product
from .recipes import LOOK_UP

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
# The operators whose names are not ours in title case.
_NAMES = {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "minimum": "Min",
    "maximum": "Max",
    "less_equal": "LessOrEqual",
    "greater_equal": "GreaterOrEqual",
    "not_equal": "Equal",
    "negative": "Neg",
    "rint": "Round",
    "power": "Pow",
    "log_softmax": "LogSoftmax",
}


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


def build_model(kernel: Kernel, inputs: Sequence[Array]) -> bytes:
    """The serialized model that applies `kernel` to inputs like these."""
    nodes: list[NodeProto] = []
    symbols = [Symbol(f"x{i}", nodes, x.dtype) for i, x in enumerate(inputs)]
    results = outputs(kernel(*symbols))
    graph = helper.make_graph(
        nodes,
        "case",
        [
            helper.make_tensor_value_info(s.name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for s, x in zip(symbols, inputs, strict=True)
        ],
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

    forms: Forms = {}
    if o.op == "max_pool":
        forms["MaxPool"] = maximum
    elif o.op == "avg_pool":
        forms["AveragePool"] = average
    else:
        forms["Mul, AveragePool"] = lambda x: average(x("Mul", x))("Sqrt")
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


def _name(o: Operation) -> str:
    return _NAMES.get(o.op, o.op.title())


def _like(x: Symbol, other: Any) -> Symbol:
    """A tensor, a weight or a number in the type of `x`: ONNX promotes nothing."""
    if isinstance(other, Symbol):
        return other.cast(x.dtype)
    return x.constant(np.asarray(other).astype(x.dtype))


def _binary(o: Operation) -> Forms:
    def kernel(x: Symbol, other: Any) -> Symbol:
        y = x(_name(o), _like(x, other))
        y = y.typed(BOOL) if o.result.dtype == BOOL else y
        return y("Not") if o.op == "not_equal" else y

    return {_name(o): with_other(o, kernel)}


def _unary(o: Operation) -> Forms:
    spelled_out = {"square": _ACTIVATIONS["square"], "rsqrt": lambda x: x("Sqrt")("Reciprocal")}
    return {_name(o): spelled_out.get(o.op, lambda x: x(_name(o), *o.arguments.values()))}


def _choose(x: Symbol, mask: Symbol, other: Any) -> Symbol:
    return mask("Where", x, _like(x, other)).typed(x.dtype)


def _masked_reduction(o: Operation) -> Forms:
    (mask_shape, repeats), keep = mask_geometry(o), int(o["keepdims"])

    def finished(total: Kernel) -> Kernel:
        def kernel(x: Symbol, mask: Symbol) -> Any:
            y = total(x, weights := mask.cast(x.dtype))
            if o.op == "sum":
                return y
            count = weights("Reshape", mask_shape)("ReduceSum", o.axes, keepdims=keep)
            return y("Div", _times(count, repeats))

        return kernel

    forms: Forms = {"Mul": lambda x, mask: x("Mul", mask)("ReduceSum", o.axes, keepdims=keep)}
    if product := matrix_product(o):
        rows, matrices = product
        forms["MatMul"] = lambda x, mask: mask("Reshape", rows)("MatMul", x("Reshape", matrices))(
            "Reshape", o.result.shape
        )
    return {name: finished(total) for name, total in forms.items()}


def _indexed_extreme(o: Operation) -> Forms:
    def top(x: Symbol) -> tuple[Symbol, Symbol]:
        values = x("TopK", [1], axis=1, largest=int(o.op == "max"))
        return values, values.second_output()

    def gathered(x: Symbol) -> tuple[Symbol, Symbol]:
        indices = x(f"Arg{o.op.title()}", axis=1)
        return x("GatherElements", indices, axis=1), indices

    def in_blocks(pair: Kernel) -> Kernel:
        return lambda x: tuple(y("Reshape", o.result.shape) for y in pair(x("Reshape", o.blocks)))

    return {"TopK": in_blocks(top), "GatherElements": in_blocks(gathered)} if o.blocks else {}


def _softmax(o: Operation) -> Forms:
    op = _name(o)
    if len(o.axes) == 1:
        return {op: lambda x: x(op, axis=o.axes[0])}
    return (
        {op: lambda x: x("Reshape", o.blocks)(op, axis=1)("Reshape", o.shape)} if o.blocks else {}
    )


def _norm(o: Operation) -> Forms:
    gamma, epsilon, centres = o.weight("gamma"), float(o["epsilon"]), o.op == "layer_norm"
    beta = [o.weight("beta")] if centres else []

    # As PyTorch exports it, which both runtimes fuse into one operator.
    def spelled_out(x: Symbol) -> Symbol:
        x = x("Sub", x("ReduceMean", o.axes)) if centres else x
        y = x("Div", x("Pow", 2)("ReduceMean", o.axes)("Add", epsilon)("Sqrt"))("Mul", gamma)
        return y("Add", *beta) if centres else y

    forms: Forms = {"spelled out": spelled_out}
    if o.axes[0] + len(o.axes) == len(o.shape):
        op = "LayerNormalization" if centres else "SimplifiedLayerNormalization"
        forms[op] = lambda x: x(op, gamma, *beta, axis=-len(o.axes), epsilon=epsilon)
    return forms


def _slice(o: Operation) -> Forms:
    ranges, axes = o.ranges, list(range(len(o.shape)))
    starts, steps = [cells.start for cells in ranges], [cells.step for cells in ranges]
    # ONNX would count a stop of -1 from the end.
    stops = [cells.stop if cells.stop >= 0 else -max(o.shape) - 1 for cells in ranges]
    forms: Forms = {"Slice": lambda x: x("Slice", starts, stops, axes, steps)}
    if len(o.sliced_axes) == 1:
        (axis,) = o.sliced_axes
        forms["Gather"] = lambda x: x("Gather", list(ranges[axis]), axis=axis)
    return forms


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
    **dict.fromkeys(MASKED, _masked_reduction),
    **dict.fromkeys(INDEXED, _indexed_extreme),
    **dict.fromkeys(BINARY, _binary),
    **dict.fromkeys(UNARY, _unary),
    **dict.fromkeys(SOFTMAXES, _softmax),
    **dict.fromkeys(NORMS, _norm),
    "where": lambda o: {"Where": with_other(o, _choose)},
    "slice": _slice,
    "transpose": lambda o: {"Transpose": lambda x: x("Transpose", perm=o.order)},
    "reshape": lambda o: {"Reshape": lambda x: x("Reshape", o.result.shape)},
    "l2_normalize": _l2_normalize,
    "batch_norm": _batch_norm,
    "activate": lambda o: {o.activation()[0]: lambda x: _activate(o, x)},
    "pad": _pad,
    "astype": lambda o: {f"Cast to {o.result.dtype}": lambda x: x.cast(o.result.dtype)},
    "quantize": _quantize,
    "dequantize": _dequantize,
    LOOK_UP: _look_up,
}
