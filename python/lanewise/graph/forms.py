"""The work that a node can stand for. Layout names, defaults and negative axes are gone by now.

A form says nothing of types. It works on the values of its first input, which the node may read
through a `Coding`. Its result is converted to the node's type, or else written through a `Coding`.
"""

from typing import Any, Literal, NamedTuple

from lanewise.arguments import Shape
from lanewise.dtypes import DType
from lanewise.graph.activation import Activation

type Fold = Literal[
    "sum", "sum_squares", "product", "min", "max", "arg_min", "arg_max", "deviations"
]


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


class Pointwise(NamedTuple):
    """A function of inputs that broadcast as in NumPy, and are converted to `dtype` first.

    Of any type: minimum, maximum, less, less_equal, equal, not_equal, and where, whose first input
    stays a bool. Not of bools: add, subtract and multiply. Only of floats: divide, multiply_add,
    exp, log, erf, sin, cos, floor, ceil and rint. No input has a coding, nor has the result.
    """

    function: str
    dtype: DType


class Slice(NamedTuple):
    """A view. Each of its axes is one of the input's, taken at a step, or else a new one."""

    starts: Shape  # Along each axis of the input.
    axes: tuple[int | None, ...]
    steps: Shape

    @property
    def transposes(self) -> bool:
        kept = [axis for axis in self.axes if axis is not None]
        return kept != sorted(kept)


class Reshape(NamedTuple):
    """The same elements in C order: a view, if the input's strides allow one."""


class Statistics(NamedTuple):
    """From mean, variance, gamma and beta to the rows of mean, scale and offset of an Affine."""

    epsilon: float


class Affine(NamedTuple):
    """activation((x - mean) * scale + offset), with the second input's column for each channel.

    It is computed in that table's type. Only the CPU has one with no axis, and so one column.
    """

    channel_axis: Any
    activation: Activation


class DivideByNorm(NamedTuple):
    """x / max(sqrt(squares), least_norm), where the second input broadcasts along the axis."""

    axis: int
    least_norm: float


class Normalize(NamedTuple):
    """As DivideByNorm, with the squares summed from x."""

    axis: int
    least_norm: float


class Standardize(NamedTuple):
    """d / sqrt(mean(d ** 2) + epsilon) along an axis, or 0 for 0 / 0. `d` is x, less its mean if
    the form `centres`."""

    axis: int
    epsilon: float
    centres: bool


class Softmax(NamedTuple):
    axis: int
    takes_log: bool


class Reduce(NamedTuple):
    """A fold, divided and then perhaps rooted. "deviations" sums squares about the mean.

    Integers are summed exactly, and so is a mean rounded that reads and writes at a scale of one.
    The second input is None, or else the table of an Affine that dequantizes the first along
    `channel_axis`. The fold is then computed in that table's type. An arg-reduction with no table
    may have the extremes themselves as a second result.

    Only the CPU has sums of floats that are masked. Their second input is bools with x's rank,
    which broadcast and choose the terms.
    """

    fold: Fold
    axes: Shape
    keepdims: bool
    divisor: float = 1.0
    root: bool = False
    channel_axis: int | None = None
    is_masked: bool = False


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
    | Pointwise
    | Slice
    | Reshape
    | Statistics
    | Affine
    | DivideByNorm
    | Normalize
    | Standardize
    | Softmax
    | Reduce
    | Window
    | Pad
    | Unpool
)

VIEWS = (Slice, Reshape)
# Each element of the result depends only on the same element of the inputs, or of a table's column.
ELEMENTWISE = (Copy, Clip, Quantize, Activate, Affine, Pointwise)
# The result has the first input's shape, and each line along `axis` depends only on the same line.
LINEWISE = (DivideByNorm, Normalize, Standardize, Softmax)
