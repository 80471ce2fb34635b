"""What tensors and placeholders have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lanewise.quantization import Quantization

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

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


class Methods(MaybeQuantized):
    __slots__ = ()

    def astype(self, dtype: DTypeLike) -> Any:
        """As `lanewise.astype`."""
        return OPERATORS["astype"](self, dtype)
