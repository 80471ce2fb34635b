"""From a case's steps to operations: their weights are drawn, and lanewise traces their shapes."""

import math
from typing import Any

import numpy as np

import lanewise as lw
from lanewise.dtypes import BOOL, FLOAT32, arithmetic_type, is_whole

from . import reference
from .cases import Case, Step, parse_index
from .data import draw_other
from .operation import Array, Operation, Value, coding_of, lanewise_kernel, outputs
from .operators import MASKS, NORMS, OPERANDS, WEIGHTS

# An `other` that broadcasts and is no larger than this is a weight, like gamma: a constant.
LARGEST_WEIGHT = 4096


class RefusedError(Exception):
    """`lanewise.validate` refused the case."""


def bind_steps(case: Case, rng: np.random.Generator, device: str = "cpu") -> list[Operation]:
    """Trace a case with lanewise to learn each step's input, before any large array is made."""
    operations = []
    try:
        source = view.result if (view := bind_view(case)) else _whole(case)
        for step in case.steps:
            operations.append(_bind(step, source, rng, device))
            source = operations[-1].result
    except (IndexError, TypeError, ValueError) as error:
        raise RefusedError(str(error)) from None
    return operations


def bind_view(case: Case) -> Operation | None:
    """The slice that takes a case's input from the larger array, if it is a view of one."""
    if case.view is None:
        return None
    return _traced("slice", {"index": parse_index(case.view)}, _whole(case), {}, "cpu")


def _whole(case: Case) -> Value:
    info = lw.TensorInfo(case.shape, case.dtype, scale=case.scale, zero_point=case.zero_point)
    return _describe(info)


def _bind(step: Step, source: Value, rng: np.random.Generator, device: str) -> Operation:
    op = step["op"]
    arguments = {name: _tuples(value) for name, value in step.items() if name != "op"}
    if isinstance(arguments.get("activation"), dict):
        parameters = dict(arguments["activation"])
        arguments["activation"] = (parameters.pop("name"), parameters)
    if op == "slice":
        arguments["index"] = parse_index(arguments["index"])
    if op in WEIGHTS:
        arguments |= _weights(op, arguments, source, rng)

    dtype = FLOAT32 if source.coding else source.dtype
    operands = {
        name: Value(arguments.pop(name), BOOL if name in MASKS else dtype)
        for name in OPERANDS
        if isinstance(arguments.get(name), tuple)
    }
    if "other" in operands:
        size = math.prod(operands["other"].shape)
        if size <= LARGEST_WEIGHT and size < math.prod(source.shape):
            arguments["other"] = draw_other(op, operands.pop("other"), rng)
    return _traced(op, arguments, source, operands, device)


def _traced(
    op: str, arguments: dict[str, Any], source: Value, operands: dict[str, Value], device: str
) -> Operation:
    results = []

    def trace(*inputs: Any) -> Any:
        results.append(lanewise_kernel(op, arguments, operands)(*inputs))
        return results[0]

    status = lw.validate(trace, *map(_info, (source, *operands.values())), device=device)
    if not status:
        raise RefusedError(status.message)
    result = _describe(outputs(results[0])[0])
    if 0 in result.shape:
        raise RefusedError(f"{op} leaves no elements: its result has shape {result.shape}")
    return Operation(op, arguments, source, result, operands)


def _weights(
    op: str, arguments: dict[str, Any], source: Value, rng: np.random.Generator
) -> dict[str, Array]:
    dtype = arithmetic_type(source.dtype)
    if op in NORMS:
        axes = reference._axes(np.broadcast_to(0, source.shape), arguments.get("axis", -1))
        shape = [source.shape[axis] for axis in axes]
        # Models keep these in the type of their activations, and peers take no other.
        dtype = dtype if is_whole(source.dtype) else source.dtype
    else:
        # A layout that does not fit the shape is left for lanewise to refuse in its own words.
        layout = str(arguments.get("layout") or "NC").upper()
        shape = [dict(zip(layout, source.shape, strict=False)).get("C", 1)]
    mean, beta = rng.uniform(-1, 1, (2, *shape)).astype(dtype)
    var, gamma = rng.uniform(0.5, 2, (2, *shape)).astype(dtype)
    drawn = {"mean": mean, "var": var, "gamma": gamma, "beta": beta}
    return {name: drawn[name] for name in WEIGHTS[op]}


def _describe(x: Any) -> Value:
    return Value(tuple(x.shape), np.dtype(x.dtype), coding_of(x))


def _info(value: Value) -> lw.TensorInfo:
    zero_point, scale = value.coding or (None, None)
    return lw.TensorInfo(value.shape, value.dtype, scale=scale, zero_point=zero_point)


def _tuples(value: Any) -> Any:
    """JSON's lists as the tuples that a caller would write."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
