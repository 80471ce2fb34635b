"""The table of result types, found by asking `validate` about every operator, type and device."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw

SHAPE = (2, 3, 4, 6)  # NCHW. The operators below work along H, or along H and W.
_ONES = np.ones(SHAPE[1], np.float32)
_INDICES = np.broadcast_to(np.arange(0, 48, 2).reshape(SHAPE[2:]), SHAPE)

SAME, REFUSED = "same", "refused"


class Operator(NamedTuple):
    """An operator with all of its arguments but the input."""

    name: str
    options: dict[str, Any]
    remark: str = ""

    @property
    def label(self) -> str:
        return f"`{self.name}` {self.remark}".strip()

    def __call__(self, x: Any) -> Any:
        return getattr(lw, self.name)(x, **self.options)


OPERATORS = [
    *[Operator(name, {"axis": 2}) for name in ("sum", "prod", "sum_squares", "mean", "var", "std")],
    *[Operator(name, {"axis": 2}) for name in ("min", "max", "argmin", "argmax")],
    Operator("max_pool", {"size": 2}),
    Operator("max_unpool", {"indices": _INDICES, "shape": (8, 6)}),
    Operator("pad", {"width": ((0, 0), (0, 0), (1, 2), (2, 1))}),
    Operator("max_pool", {"size": 2, "return_indices": True}, "with indices"),
    Operator("avg_pool", {"size": 2}),
    Operator("l2_pool", {"size": 2}),
    Operator("l2_normalize", {"axis": 2}),
    Operator("batch_norm", {"mean": _ONES, "var": _ONES}),
    Operator("activate", {"activation": "sigmoid"}, "with no clamp"),
    Operator("activate", {"activation": "relu"}, "with a clamp"),
    *[Operator(name, {"axis": 2}) for name in ("softmax", "log_softmax", "layer_norm", "rms_norm")],
    Operator("astype", {"dtype": "float32"}, "to float32"),
    Operator("quantize", {"scale": 0.5, "zero_point": 3}),
    Operator("dequantize", {}),
]


def inputs() -> list[lw.TensorInfo]:
    plain = ["bool", *[f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]]
    plain += ["float16", *["bfloat16"] * bool(find_spec("ml_dtypes")), "float32", "float64"]
    return [lw.TensorInfo(SHAPE, name) for name in plain] + [
        lw.TensorInfo(SHAPE, name, scale=scale, zero_point=3, axis=axis)
        for axis in (None, 1, 2)
        for scale in [0.03 if axis is None else np.linspace(0.02, 0.05, SHAPE[axis])]
        for name in ("uint8", "int8", "uint16", "int16")
    ]


def heading_of(info: lw.TensorInfo) -> str:
    if info.scale is None:
        return info.dtype.name
    return {None: "quantized", 1: "per channel", 2: "across channels"}[info.axis]


def _wordings(operator: Operator, info: lw.TensorInfo, devices: Sequence[str]) -> list[str]:
    """Each true way to word a cell, the best first."""
    traced: list[Any] = []

    def trace(x: Any) -> Any:
        traced.append(operator(x))
        return traced[-1]

    refusing = [device for device in devices if not lw.validate(trace, info, device=device)]
    if len(refusing) == len(devices):
        return [REFUSED]
    result, *indices = traced[0] if isinstance(traced[0], tuple) else traced[:1]
    names = [SAME] * (result.dtype == info.dtype and np.array_equal(result.scale, info.scale))
    names.append(result.dtype.name if result.scale is None else "quantized")
    rest = "".join([f", {each.dtype.name}" for each in indices])
    note = f" (not on {', '.join(refusing)})" if refusing else ""
    return [name + rest + note for name in names]


class Column(NamedTuple):
    inputs: list[lw.TensorInfo]
    wordings: list[list[str]]  # For each operator, those that are true of all the inputs.

    @property
    def heading(self) -> str:
        return ", ".join(dict.fromkeys(map(heading_of, self.inputs)))

    @property
    def cells(self) -> list[str]:
        return [wordings[0] for wordings in self.wordings]


def columns(devices: Sequence[str]) -> list[Column]:
    """Neighbouring types share a column if one wording serves them in every row."""
    found: list[Column] = []
    for info in inputs():
        column = Column([info], [_wordings(operator, info, devices) for operator in OPERATORS])
        if found:
            pairs = zip(found[-1].wordings, column.wordings, strict=True)
            shared = [[each for each in old if each in new] for old, new in pairs]
            if all(shared):
                column = Column([*found.pop().inputs, info], shared)
        found.append(column)
    return found


def markdown(devices: Sequence[str]) -> str:
    """Operators that agree share a row."""
    table = columns(devices)
    rows: dict[tuple[str, ...], list[str]] = {}
    for i, operator in enumerate(OPERATORS):
        rows.setdefault(tuple([column.cells[i] for column in table]), []).append(operator.label)
    header, *body = [
        f"| {' | '.join(cells)} |"
        for cells in [
            ["Operator", *[column.heading for column in table]],
            *[[", ".join(labels), *cells] for cells, labels in rows.items()],
        ]
    ]
    return "\n".join([header, "|---" * (len(table) + 1) + "|", *body])
