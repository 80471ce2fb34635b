"""What tensors and placeholders have in common."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lanewise.arguments import Shape
from lanewise.dtypes import BOOL, DType
from lanewise.quantization import Quantization

# The operators that are methods too. They are defined further up, and enter themselves here.
OPERATORS: dict[str, Callable[..., Any]] = {}


class MaybeQuantized:
    """Each property is None unless the elements are quantized."""

    __slots__ = ()
    quantization: Quantization | None

    @property
    def scale(self) -> Any:
        return self.quantization and self.quantization.scale

    @property
    def zero_point(self) -> Any:
        return self.quantization and self.quantization.zero_point

    @property
    def axis(self) -> int | None:
        """The axis of the channels, if each has its own scale."""
        return self.quantization.axis if self.quantization else None

    def _describe_quantization(self) -> str:
        return f", {self.quantization}" if self.quantization else ""


def _binary(name: str, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not (isinstance(other, int | float | list | tuple) or hasattr(other, "__array__")):
            return NotImplemented
        if name.startswith("logical"):
            _require_bools(self, other)
        return OPERATORS[name](other, self) if is_reflected else OPERATORS[name](self, other)

    return method


def _require_bools(*values: Any) -> None:
    """On integers NumPy's operators work bit by bit, which a logical one would get wrong."""
    for value in values:
        if (
            dtype := value.dtype if isinstance(value, Methods) else np.asarray(value).dtype
        ) != BOOL:
            raise TypeError(f"&, | and ~ take bools, not {dtype}; compare the values with 0 first")


class Methods(MaybeQuantized):
    """Python's operators, and the methods that NumPy's arrays have under the same names."""

    __slots__ = ()
    shape: Shape
    dtype: DType
    __hash__ = object.__hash__

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", True)
    __and__ = __rand__ = _binary("logical_and")
    __or__ = __ror__ = _binary("logical_or")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")

    def __neg__(self) -> Any:
        return OPERATORS["negative"](self)

    def __abs__(self) -> Any:
        return OPERATORS["abs"](self)

    def __pow__(self, exponent: float) -> Any:
        return OPERATORS["power"](self, exponent)

    def __invert__(self) -> Any:
        _require_bools(self)
        return OPERATORS["logical_not"](self)

    def __getitem__(self, index: Any) -> Any:
        return OPERATORS["index"](self, index)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a value with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def astype(self, dtype: DTypeLike) -> Any:
        """As `lanewise.astype`."""
        return OPERATORS["astype"](self, dtype)

    def reshape(self, *shape: Any) -> Any:
        """The extents come as one sequence, or one by one."""
        return OPERATORS["reshape"](self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        """The axes come as one sequence, or one by one. With none, they are reversed."""
        return OPERATORS["transpose"](self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> Any:
        return self.transpose()
