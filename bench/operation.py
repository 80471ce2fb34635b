"""A case's steps bound to the shapes that they meet, in the terms that every contestant needs."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.dtypes import DType, arithmetic_type, is_whole
from lanewise.quantization import Coding

from . import reference, typed_reference
from .cases import ARG_REDUCTIONS, CHOICES, CLAMPS, CONVERSIONS, POOLS, REDUCTIONS, TOTALS, Case

Array = NDArray[Any]
# One array in, one array or a tuple of them out, in some library's own array type.
Kernel = Callable[[Any], Any]
Windows = reference._Windows


class RefusedError(Exception):
    """`lanewise.validate` refused the case."""


class Value(NamedTuple):
    """Describes an array or, with a coding, a quantized tensor."""

    shape: tuple[int, ...]
    dtype: DType
    coding: Coding | None = None


@dataclass(frozen=True)
class Operation:
    """One operator, with its arguments as the reference takes them, and what goes in and out."""

    op: str
    arguments: dict[str, Any]
    input: Value
    # The first, if it gives indices as well.
    result: Value

    def __getitem__(self, name: str) -> Any:
        """An argument, or its default."""
        default = inspect.signature(typed_reference.function(self.op)).parameters[name].default
        return self.arguments.get(name, default)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.input.shape

    @property
    def dtype(self) -> DType:
        return self.input.dtype

    @property
    def coding(self) -> Coding | None:
        return self.input.coding

    def between(self, input: Value, result: Value) -> Operation:
        return replace(self, input=input, result=result)

    def reference_kernel(self) -> Kernel:
        return partial(typed_reference.evaluate, self)

    def lanewise_kernel(self) -> Kernel:
        return _lanewise_kernel(self.op, self.arguments)

    @property
    def is_conversion(self) -> bool:
        return self.op in CONVERSIONS

    @property
    def is_total(self) -> bool:
        return self.op in TOTALS

    @property
    def is_clamp(self) -> bool:
        return self.op == "activate" and self.activation()[0] in CLAMPS

    @property
    def only_chooses(self) -> bool:
        """Whether each result is one of the inputs or a constant, so that nothing is rounded."""
        return self.op in CHOICES or (self.is_clamp and is_whole(self.result.dtype))

    @property
    def rounds_average(self) -> bool:
        """Whether it averages integers or codes into more of the same."""
        is_average = self.op in ("mean", "avg_pool")
        return is_average and is_whole(self.result.dtype) and self.result.coding == self.coding

    @property
    def works_along_axes(self) -> bool:
        return self.op in (*REDUCTIONS, *POOLS, "l2_normalize")

    @cached_property
    def axes(self) -> tuple[int, ...]:
        """The axes that a reduction, a normalization or a pool works along, ascending."""
        if self.op in POOLS:
            return tuple(window.axis for window in self.windows)
        return reference._axes(np.broadcast_to(0, self.shape), self["axis"])

    @property
    def length(self) -> int:
        """How many elements `axes` span."""
        return math.prod(self.shape[axis] for axis in self.axes)

    @property
    def kept_shape(self) -> tuple[int, ...]:
        """The input's shape with `axes` cut to one."""
        return tuple(1 if axis in self.axes else n for axis, n in enumerate(self.shape))

    @property
    def blocks(self) -> tuple[int, int, int] | None:
        """The input seen as (before `axes`, along them, after them), if they are adjacent."""
        if not self.axes or self.axes[-1] - self.axes[0] >= len(self.axes):
            return None
        before, after = self.shape[: self.axes[0]], self.shape[self.axes[-1] + 1 :]
        return math.prod(before), self.length, math.prod(after)

    @cached_property
    def windows(self) -> list[Windows]:
        """A pool's geometry along each spatial axis."""
        dilation = self.arguments.get("dilation", 1)
        geometry = (self["size"], self["stride"], self["padding"], dilation, self["ceil_mode"])
        return reference._windows(self.shape, *geometry, self["layout"])

    @property
    def divisor(self) -> Array:
        """What an average pool divides each window's total by, shaped to broadcast."""
        divisor = np.ones((), np.int64)
        for w in self.windows:
            counts = w.counts(self["exclude_padding"])
            divisor = divisor * (w.along(counts, len(self.shape)) if np.ptp(counts) else counts[0])
        return np.asarray(divisor)

    @property
    def channel_axis(self) -> int:
        layout: str = self["layout"] or "NC"
        return layout.upper().find("C")

    @property
    def widths(self) -> list[list[int]]:
        """A pad's (before, after) for each axis."""
        widths: list[list[int]] = np.broadcast_to(self["width"], (len(self.shape), 2)).tolist()
        return widths

    @property
    def returns_indices(self) -> bool:
        return self.op in ARG_REDUCTIONS or bool(self.arguments.get("return_indices"))

    def activation(self) -> tuple[str, dict[str, float]]:
        """The activation's name and all of its parameters, defaults included."""
        activation: reference.Activation = self["activation"] or "identity"
        name, given = (activation, {}) if isinstance(activation, str) else activation
        function = reference.ACTIVATIONS[name]
        if isinstance(function, np.ufunc):
            return name, {}
        _, *parameters = inspect.signature(function).parameters.values()
        return name, {p.name: given.get(p.name, p.default) for p in parameters}

    def folded(self) -> tuple[Array, Array]:
        """A batch norm as `x * scale + shift`, each shaped to broadcast."""
        scale = self["gamma"] / np.sqrt(self["var"] + self["epsilon"])
        shift = self["beta"] - self["mean"] * scale
        shape = [-1 if axis == self.channel_axis else 1 for axis in range(len(self.shape))]
        return scale.reshape(shape), shift.reshape(shape)

    def as_reduction(self) -> Operation | None:
        """The reduction that gives the same answer as this global pool, if there is one."""
        op = {"max_pool": "max", "avg_pool": "mean"}.get(self.op)
        if op is None or self["size"] != "global" or self.returns_indices:
            return None
        return replace(self, op=op, arguments={"axis": self.axes, "keepdims": True})


def bind_steps(case: Case, rng: np.random.Generator, device: str = "cpu") -> list[Operation]:
    """Trace a case with lanewise to learn each step's input, before any large array is made."""
    operations = []

    def trace(x: Any) -> Any:
        for step in case.steps:
            op, source = step["op"], _describe(x)
            arguments = _arguments(step, source, rng)
            x = _lanewise_kernel(op, arguments)(x)
            operations.append(Operation(op, arguments, source, _describe(outputs(x)[0])))
        return x

    try:
        info = lw.TensorInfo(case.shape, case.dtype, scale=case.scale, zero_point=case.zero_point)
    except (TypeError, ValueError) as error:
        raise RefusedError(str(error)) from None
    status = lw.validate(trace, info, device=device)
    if not status:
        raise RefusedError(status.message)
    return operations


def chain(kernels: Sequence[Kernel]) -> Kernel:
    """The kernels, one after another."""
    if len(kernels) == 1:
        return kernels[0]

    def chained(x: Any) -> Any:
        for kernel in kernels:
            x = kernel(x)
        return x

    return chained


def outputs(result: Any) -> tuple[Any, ...]:
    """A kernel's result as a tuple, however many arrays it has."""
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def coding_of(x: Any) -> Coding | None:
    """That of a quantized tensor or placeholder. Anything else has none."""
    quantization = getattr(x, "quantization", None)
    return quantization.coding if quantization else None


def _describe(x: Any) -> Value:
    return Value(tuple(x.shape), np.dtype(x.dtype), coding_of(x))


def _lanewise_kernel(op: str, arguments: dict[str, Any]) -> Kernel:
    if isinstance(arguments.get("activation"), tuple):
        name, parameters = arguments["activation"]
        arguments = {**arguments, "activation": lw.Activation(name, **parameters)}
    return partial(getattr(lw, op), **arguments)


def _arguments(step: dict[str, Any], source: Value, rng: np.random.Generator) -> dict[str, Any]:
    arguments = {name: _tuples(value) for name, value in step.items() if name != "op"}
    if isinstance(arguments.get("activation"), dict):
        parameters = dict(arguments["activation"])
        arguments["activation"] = (parameters.pop("name"), parameters)
    if step["op"] == "batch_norm":
        # A layout that does not fit the shape is left for lanewise to refuse in its own words.
        layout = str(arguments.get("layout") or "NC").upper()
        channels = dict(zip(layout, source.shape, strict=False)).get("C", 1)
        dtype = arithmetic_type(source.dtype)
        mean, beta = rng.uniform(-1, 1, (2, channels)).astype(dtype)
        var, gamma = rng.uniform(0.5, 2, (2, channels)).astype(dtype)
        arguments.update(mean=mean, var=var, gamma=gamma, beta=beta)
    return arguments


def _tuples(value: Any) -> Any:
    """JSON's lists as the tuples that a caller would write."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
