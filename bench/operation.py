"""A case's steps bound to the shapes that they meet, in the terms that every contestant needs."""

import inspect
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import lanewise as lw
from lanewise.dtypes import DType, is_whole
from lanewise.quantization import Coding

from . import reference, typed_reference
from .cases import per_axis
from .operators import (
    ARG_REDUCTIONS,
    CHOICES,
    CLAMPS,
    COMPARISONS,
    CONVERSIONS,
    NORMALIZATIONS,
    POOLS,
    REDUCTIONS,
    TOTALS,
)

type Array = NDArray[Any]
# The input and any operands in, one array or a tuple out, in some library's own array type.
type Kernel = Callable[..., Any]
Windows = reference._Windows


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
    # The further arrays that it is given at run time. Its kernels take them after the input.
    operands: dict[str, Value] = field(default_factory=dict)
    # Whether the input is a temporary that nothing else will read.
    owns_input: bool = False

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
        return lanewise_kernel(self.op, self.arguments, self.operands)

    @property
    def in_place(self) -> bool:
        """Whether a peer may write the result over the input."""
        return self.owns_input and self.input == self.result and bool(self.shape)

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
        """Whether each result is an input, a constant or a bool, so that nothing is rounded."""
        selects = self.op in ("minimum", "maximum", "where", *COMPARISONS) and not self.coding
        return self.op in CHOICES or selects or (self.is_clamp and is_whole(self.result.dtype))

    @property
    def rounds_average(self) -> bool:
        """Whether it averages integers or codes into more of the same."""
        is_average = self.op in ("mean", "avg_pool")
        return is_average and is_whole(self.result.dtype) and self.result.coding == self.coding

    @property
    def works_along_axes(self) -> bool:
        return self.op in (*REDUCTIONS, *POOLS, *NORMALIZATIONS)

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
    def ranges(self) -> list[range]:
        """The places that a slice takes along each axis."""
        index = per_axis(self["index"], len(self.shape))
        return [range(n)[item] for n, item in zip(self.shape, index, strict=True)]

    @property
    def sliced_axes(self) -> list[int]:
        return [axis for axis, cells in enumerate(self.ranges) if cells != range(self.shape[axis])]

    @property
    def order(self) -> tuple[int, ...]:
        """A transposition's axes, counted from the front."""
        rank = len(self.shape)
        return tuple(int(axis) % rank for axis in np.ravel(self["axes"] or range(rank)[::-1]))

    def weight(self, name: str) -> Array:
        """A norm's gamma or beta in the input's type, shaped to broadcast."""
        shape = [n if axis in self.axes else 1 for axis, n in enumerate(self.shape)]
        weight: Array = self[name].astype(self.dtype)
        return weight.reshape(shape[self.axes[0] :])

    def aligned(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of an array that broadcasts against the input, with as many axes."""
        return (1,) * (len(self.shape) - len(shape)) + shape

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


def chain(kernels: Sequence[Kernel], operand_counts: Sequence[int] = ()) -> Kernel:
    """The kernels, one after another. Each takes its count of the operands, in order."""
    if len(kernels) == 1:
        return kernels[0]
    shares = [slice(*ends) for ends in pairwise(accumulate(operand_counts, initial=0))]

    def chained(x: Any) -> Any:
        for kernel in kernels:
            x = kernel(x)
        return x

    def with_operands(x: Any, *operands: Any) -> Any:
        for kernel, share in steps:
            x = kernel(x, *operands[share])
        return x

    if not any(operand_counts):
        return chained
    steps = list(zip(kernels, shares, strict=True))
    return with_operands


def operand_counts(operations: Sequence[Operation]) -> list[int]:
    return [len(o.operands) for o in operations]


def lanewise_function(operations: Sequence[Operation]) -> Kernel:
    """The direct calls of a whole case, from its input and its operands."""
    kernels = [o.lanewise_kernel() for o in operations]
    if (last := operations[-1]).op == "slice":
        # Indexing gives a view, and every contestant has to write its result.
        kernels[-1] = chain([kernels[-1], partial(lw.reshape, shape=last.result.shape)])
    return chain(kernels, operand_counts(operations))


def outputs(result: Any) -> tuple[Any, ...]:
    """A kernel's result as a tuple, however many arrays it has."""
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def coding_of(x: Any) -> Coding | None:
    """That of a quantized tensor or placeholder. Anything else has none."""
    quantization = getattr(x, "quantization", None)
    return quantization.coding if quantization else None


def lanewise_kernel(op: str, arguments: dict[str, Any], operands: Collection[str]) -> Kernel:
    """A step as lanewise's own calls."""
    arguments = dict(arguments)
    if isinstance(arguments.get("activation"), tuple):
        name, parameters = arguments["activation"]
        arguments["activation"] = lw.Activation(name, **parameters)
    if op == "slice":
        return itemgetter(arguments["index"])
    if op == "where":
        return partial(lambda x, condition, other: lw.where(condition, x, other), **arguments)
    if "other" in arguments:
        return partial(getattr(lw, op), b=arguments["other"])
    if op in ("min", "max") and arguments.pop("return_indices", False):
        values, indices = (partial(getattr(lw, each), **arguments) for each in (op, f"arg{op}"))
        return lambda x: (values(x), indices(x))
    call = partial(getattr(lw, op), **arguments)
    return (lambda x, mask: call(x, where=mask)) if "where" in operands else call
