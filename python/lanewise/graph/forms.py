"""The work that a node can stand for. Layout names, defaults and negative axes are gone by now.

A form says nothing of types. It works on the values of its first input, which the node may read
through a `Coding`. Its result is converted to the node's type, or else written through a `Coding`.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from lanewise.arguments import Shape
from lanewise.graph.activation import Activation

Fold = Literal["sum", "sum_squares", "product", "min", "max", "arg_min", "arg_max", "deviations"]


class Copy(NamedTuple):
    """The input: bit for bit, unless the type or the coding changes."""


class Clip(NamedTuple):
    """Integers, clamped to bounds that their type holds."""

    low: int
    high: int


class Quantize(NamedTuple):
    """The codes for the zero points and scales in the first two rows of the second input."""

    channel_axis: int


class Activate(NamedTuple):
    activation: Activation


class Statistics(NamedTuple):
    """From mean, variance, gamma and beta to the rows of mean, scale and offset of an Affine."""

    epsilon: float


class Affine(NamedTuple):
    """activation((x - mean) * scale + offset), with the second input's column for each channel.

    It is computed in that table's type.
    """

    channel_axis: int
    activation: Activation


class DivideByNorm(NamedTuple):
    """x / max(sqrt(squares), least_norm), where the second input broadcasts along the axis."""

    axis: int
    least_norm: float


class Normalize(NamedTuple):
    """As DivideByNorm, with the squares summed from x."""

    axis: int
    least_norm: float


class Reduce(NamedTuple):
    """A fold, divided and then perhaps rooted. "deviations" sums squares about the mean.

    Integers are summed exactly, and so is a mean rounded that reads and writes at a scale of one.
    The second input is None, or else the table of an Affine that dequantizes the first along
    `channel_axis`. The fold is then computed in that table's type.
    """

    fold: Fold
    axes: Shape
    keepdims: bool
    divisor: float = 1.0
    root: bool = False
    channel_axis: int | None = None


def span(size: int, dilation: int) -> int:
    """The cells from a window's first tap to its last."""
    return (size - 1) * dilation + 1


class WindowAxis(NamedTuple):
    axis: int
    size: int
    step: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return span(self.size, self.dilation)

    def covers(self, extent: int) -> bool:
        """Whether the only window is the whole axis."""
        return self.size == extent and self.dilation == 1 and self.before == self.after == 0


class Window(NamedTuple):
    """Pooling: a maximum, a mean ("sum") or a root mean square. A second result holds indices.

    A mean of integers that writes codes has the same coding on both sides, and is exact.
    """

    fold: Fold
    axes: tuple[WindowAxis, ...]  # In logical order.
    exclude_padding: bool


class Pad(NamedTuple):
    before: Shape
    mode: str
    value: bytes  # One element.


class Unpool(NamedTuple):
    axes: Shape
    zero: bytes  # One element, for the cells that no index names.


Form = (
    Copy
    | Clip
    | Quantize
    | Activate
    | Statistics
    | Affine
    | DivideByNorm
    | Normalize
    | Reduce
    | Window
    | Pad
    | Unpool
)
