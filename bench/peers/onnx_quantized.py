"""onnxruntime's own quantized operators, from the com.microsoft domain."""

from typing import Any

from ..cases import QUANTIZED
from ..operation import Operation
from . import Forms, FormTable, for_family
from .onnx_graph import MICROSOFT, Symbol, coding_operands, in_layout, pool_geometry


def _is_8_bit(o: Operation) -> bool:
    return bool(o.result.coding) and o.dtype.itemsize == 1 and o.result.dtype == o.dtype


def _is_channels_last(o: Operation) -> bool:
    return len(o.shape) > 2 and o.axes == tuple(range(1, len(o.shape) - 1))


def _qlinear(o: Operation, x: Symbol, op: str, **attributes: Any) -> Symbol:
    operands = (*coding_operands(o.input), *coding_operands(o.result))
    return x(op, *operands, domain=MICROSOFT, **attributes)


def _activate(o: Operation) -> Forms:
    name, parameters = o.activation()
    op = {"sigmoid": "QLinearSigmoid", "leaky_relu": "QLinearLeakyRelu"}.get(name)
    if op is None or not _is_8_bit(o):
        return {}
    attributes = {"alpha": float(parameters["slope"])} if name == "leaky_relu" else {}
    return {op: lambda x: _qlinear(o, x, op, **attributes)}


def _mean(o: Operation) -> Forms:
    """Any mean over adjacent axes is a global pool. QLinearReduceMean has no CPU kernel."""
    if o.blocks is None or not _is_8_bit(o):
        return {}
    (outer, length, inner), op = o.blocks, "QLinearGlobalAveragePool"
    last = inner > 1
    planes = (outer, length, 1, inner) if last else (1, outer, length, 1)

    def pool(x: Symbol) -> Symbol:
        means = _qlinear(o, x("Reshape", planes), op, channels_last=int(last))
        return means("Reshape", o.result.shape)

    return {op: pool}


def _avg_pool(o: Operation) -> Forms:
    if not _is_8_bit(o):
        return {}
    op = "QLinearAveragePool"
    attributes = pool_geometry(o) | {"count_include_pad": int(not o["exclude_padding"])}
    forms: Forms = {op: in_layout(o, lambda x: _qlinear(o, x, op, **attributes))}
    if _is_channels_last(o):
        forms[f"{op}, channels last"] = lambda x: _qlinear(o, x, op, channels_last=1, **attributes)
    return forms


def _max_pool(o: Operation) -> Forms:
    if not (_is_8_bit(o) and _is_channels_last(o)) or o.returns_indices:
        return {}
    attributes = pool_geometry(o) | {"dilations": [w.dilation for w in o.windows]}
    return {"NhwcMaxPool": lambda x: x("NhwcMaxPool", domain=MICROSOFT, **attributes)}


FORMS: FormTable = for_family(
    QUANTIZED, {"activate": _activate, "mean": _mean, "avg_pool": _avg_pool, "max_pool": _max_pool}
)
