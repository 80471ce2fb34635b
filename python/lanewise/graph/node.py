"""Nodes, and the placeholders that flow between them."""

import itertools
import math
from collections.abc import Collection, Hashable, Sequence
from typing import Any, NoReturn

from numpy.typing import DTypeLike

from lanewise.arguments import Array, Shape, integer, is_sequence, named
from lanewise.dtypes import DType, parse, require_supported
from lanewise.graph.methods import MaybeQuantized, Methods
from lanewise.quantization import Coding, Quantization, quantization_of

# All that a 47-bit address space could hold.
MAX_RESULT_BYTES = 1 << 47
# NumPy's own limits.
MAX_RANK = 64
MAX_SIZE = (1 << 63) - 1


class TensorInfo(MaybeQuantized):
    """The shape and type of an array: all that `validate` and `configure` need to know of it.

    With `scale`, it describes a quantized tensor, and the last three are those of `quantized`.
    """

    __slots__ = ("dtype", "quantization", "shape")
    shape: Shape
    dtype: DType

    def __init__(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = "float32",
        *,
        scale: Any = None,
        zero_point: Any = None,
        axis: int | None = None,
    ) -> None:
        extents: Any = shape if is_sequence(shape) else (shape,)
        self.quantization = None
        try:
            self.shape = tuple([integer("each extent of shape", n, 0) for n in extents])
            self.dtype = parse("dtype", dtype)
            size = math.prod(filter(None, self.shape)) * self.dtype.itemsize
            if self.ndim > MAX_RANK or size > MAX_SIZE:
                raise ValueError(f"shape {self.shape} is too large for any array")
            if scale is not None:
                zero_point = 0 if zero_point is None else zero_point
                self.quantization = quantization_of(self.shape, self.dtype, scale, zero_point, axis)
            elif zero_point is not None or axis is not None:
                raise TypeError("zero_point and axis need a scale")
        except (TypeError, ValueError) as error:
            raise named("TensorInfo", error) from None

    @classmethod
    def of(cls, value: Any) -> TensorInfo:
        info = cls(value.shape, value.dtype)
        info.quantization = quantization_in(value)
        return info

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def _fields(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.quantization

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorInfo):
            return NotImplemented
        return self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(self._fields())

    def __repr__(self) -> str:
        return f"TensorInfo({self.shape}, '{self.dtype}'{self._describe_quantization()})"


class Placeholder(Methods):
    """Stands for an array while a function is traced. It has a shape and a type, and no values.

    Graphs hold only plain ones. One that is quantized is another view of its `codes`.
    """

    __slots__ = ("_codes", "dtype", "index", "node", "quantization", "shape")
    __array_priority__ = 100  # So that NumPy leaves `array + self` to this class.

    def __init__(
        self, shape: Shape, dtype: DType, node: Node | None = None, index: int = 0
    ) -> None:
        self.shape = shape
        self.dtype = dtype
        self.node = node  # None for an input.
        self.index = index  # Among the node's results.
        self.quantization = None
        self._codes: Placeholder | None = None

    @classmethod
    def of(cls, value: Any) -> Placeholder:
        """A new input."""
        return cls(value.shape, value.dtype).standing_for(quantization_in(value))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def codes(self) -> Placeholder:
        """The elements as they are stored."""
        return self if self._codes is None else self._codes

    @property
    def key(self) -> Hashable:
        """The same for all placeholders of one value. `==` would compare their elements."""
        return id(self.codes) if self.node is None else (self.node, self.index)

    def standing_for(self, quantization: Quantization | None) -> Placeholder:
        if quantization is None:
            return self.codes
        view = Placeholder(self.shape, self.dtype, self.node, self.index)
        view.quantization, view._codes = quantization, self.codes
        return view

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "a placeholder has no values: configure and validate call your function before there "
            "is any data, so it may use only lanewise operators, Python's own, .shape and "
            ".dtype on its inputs"
        )

    __bool__ = __array__ = __float__ = _refuse

    def __repr__(self) -> str:
        return f"Placeholder({self.shape}, '{self.dtype}'{self._describe_quantization()})"


# An array among a node's inputs is a constant.
type Value = Placeholder | Array

_serial_numbers = itertools.count()


def quantization_in(value: object) -> Quantization | None:
    return value.quantization if isinstance(value, MaybeQuantized) else None


def node_of(value: Value | None) -> Node | None:
    return value.node if isinstance(value, Placeholder) else None


def codes_of(value: Value) -> Value:
    return value.codes if isinstance(value, Placeholder) else value


def require_real(name: str, value: Value | None, *, may_be_quantized: bool = True) -> None:
    if value is None:
        raise TypeError(f"{name} must be an array, not None")
    require_supported(name, value.dtype)
    if not may_be_quantized and quantization_in(value):
        raise TypeError(f"{name} cannot be quantized; dequantize it first")


class Node:
    """One form, applied to inputs. A node knows its inputs and not its users, so a graph is
    whatever its results can reach, and has no cycles to wait for the garbage collector."""

    __slots__ = (
        "form",
        "inputs",
        "may_fuse",
        "name",
        "orders",
        "overwrites",
        "quantization",
        "reads",
        "results",
        "serial",
        "writes",
    )

    def __init__(
        self,
        form: Any,
        inputs: tuple[Value | None, ...],
        *results: tuple[Shape, DType],
        reads: Coding | None = None,
        writes: Coding | None = None,
    ) -> None:
        """The form is one of forms.py, or a back end's own. The codings are those of the first
        input and result. A quantized input has its own."""
        for shape, dtype in results:
            if math.prod(filter(None, shape)) * dtype.itemsize > MAX_RESULT_BYTES:
                raise ValueError(f"a result of shape {shape} is too large to hold")
        if isinstance(x := inputs[0], Placeholder) and x.quantization:
            inputs, reads = (x.codes, *inputs[1:]), reads or x.quantization.coding
        self.name = ""  # Until an operator claims it.
        self.form = form
        self.inputs = inputs
        self.results = results
        self.reads, self.writes = reads, writes
        self.quantization: Quantization | None = None
        self.may_fuse = True  # Unless later nodes need the very bits of its result.
        # Unless these two are set, the form decides. For each result, its axes in memory:
        self.orders: Sequence[Sequence[int]] | None = None
        # The numbers of an input and of a result that may be the same array:
        self.overwrites: Collection[tuple[int, int]] | None = None
        self.serial = next(_serial_numbers)  # Every node is younger than its inputs.

    def like(
        self, form: Any, inputs: Sequence[Value | None], *results: tuple[Shape, DType]
    ) -> Node:
        """The same work on other values."""
        node = Node(form, tuple(inputs), *results, reads=self.reads, writes=self.writes)
        node.name, node.may_fuse, node.orders = self.name, self.may_fuse, self.orders
        return node

    def standing_for(self, quantization: Quantization | None) -> Node:
        """Says what the first result means to later operators. It changes no computation."""
        self.quantization = quantization
        return self

    def claim(self, name: str) -> Node:
        """Names the node, and any others that its operator made for it."""
        self.name = name
        for value in self.inputs:
            if isinstance(value, Placeholder) and value.node and not value.node.name:
                value.node.claim(name)
        return self

    def result(self, index: int = 0) -> Placeholder:
        plain = Placeholder(*self.results[index], self, index)
        return plain.standing_for(None if index else self.quantization)
