"""Averages that are integers again: of images, and of quantized tensors."""

from lanewise.arguments import Shape
from lanewise.dtypes import native
from lanewise.graph.forms import Reduce, Window
from lanewise.graph.node import Node, Value, quantization_in
from lanewise.ops import channels
from lanewise.quantization import Coding

# Up to here, a quotient of 16-bit totals in float64 cannot be mistaken for a tie.
MAX_ROUNDED_COUNT = 1 << 36


def rounded(
    form: Reduce | Window, x: Value, shape: Shape, count: int, axis: int | None = None
) -> Node:
    """Each result is the mean of at most `count` values. `axis` is where x's channels move to."""
    if count > MAX_ROUNDED_COUNT:
        raise ValueError(f"a rounded average may take 2**36 values, not {count}; astype x first")
    quantization = quantization_in(x)
    if quantization and channels.has_channels(x):
        node = rounded(form, channels.centred(x), shape, count)
        moved = quantization if axis is None else quantization.along(axis)
        return channels.uncentred(node, moved, x.dtype)
    coding = Coding(quantization.zero_point if quantization else 0)  # The scale cancels.
    inputs = (x, None) if isinstance(form, Reduce) else (x,)
    node = Node(form, inputs, (shape, native(x.dtype)), reads=coding, writes=coding)
    return node.standing_for(quantization)
