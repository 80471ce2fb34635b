"""The shapes of real data, drawn at random to about a given number of elements."""

import math
from collections.abc import Callable, Sequence
from random import Random

from .cases import Step

type Shape = tuple[int, ...]
# The kind of data, its shape, and the steps taken on it.
type Draw = tuple[str, Shape, list[Step]]
# Draws one kind of case, on about so many elements.
type Family = Callable[[Random, int], Draw]

_WIDTHS = (64, 96, 100, 128, 201, 256, 300, 384, 512, 513, 768, 1000, 1024, 1536, 4096)
_CHANNELS = (16, 24, 32, 40, 64, 96, 128, 192, 256, 512, 960, 2048)
_PLANES = (7, 7, 13, 14, 17, 20, 28, 35, 38, 56, 75, 112, 150, 224)
_CLASSES = (2, 10, 19, 21, 80, 91, 1000, 32000, 50257)
_SEQUENCES = (8, 49, 77, 128, 197, 512)
_HEADS = (3, 8, 12, 16)
_VECTOR_KINDS = ("embeddings", "a table", "points", "scores", "tokens", "channels")


def fitting(rng: Random, extents: Sequence[int], limit: float) -> int:
    """One of the ascending `extents` that is within `limit`, or else the smallest."""
    return rng.choice([n for n in extents if n <= limit] or extents[:1])


def batched(elements: int, *item: int) -> Shape:
    return (max(1, elements // math.prod(item)), *item)


def _in_layout(rng: Random, shape: Shape) -> tuple[Shape, str]:
    """A channels-first shape with its layout, turned channels-last some of the time."""
    batch, channels, *spatial = shape
    letters = "DHW"[-len(spatial) :]
    if rng.random() < 0.4:
        return (batch, *spatial, channels), f"N{letters}C"
    return shape, f"NC{letters}"


def feature_maps(rng: Random, elements: int) -> tuple[str, Shape, str]:
    # Large inputs have large planes or many channels, not a batch of thousands.
    smallest = math.sqrt(elements / (32 * _CHANNELS[-1]))
    planes = [n for n in _PLANES if n >= smallest]
    height = fitting(rng, planes, math.sqrt(elements / _CHANNELS[0]))
    width = rng.choice((height, height, height * 4 // 3))
    limit = elements / (height * width)
    channels = fitting(rng, [n for n in _CHANNELS if n >= limit / 64], limit)
    return "feature maps", *_in_layout(rng, batched(elements, channels, height, width))


def image(rng: Random, elements: int) -> tuple[str, Shape, str]:
    channels = rng.choice((1, 3, 3, 3, 4))
    height = max(9, math.isqrt(elements * 3 // (4 * channels)))
    return "an image", *_in_layout(rng, (1, channels, height, height * 4 // 3))


def _signals(rng: Random, elements: int) -> tuple[str, Shape, str]:
    length = fitting(rng, (50, 187, 400, 1500, 3000, 16000), elements / _CHANNELS[0])
    channels = fitting(rng, _CHANNELS, elements / length)
    return "signals", *_in_layout(rng, batched(elements, channels, length))


def _volumes(rng: Random, elements: int) -> tuple[str, Shape, str]:
    depth = fitting(rng, (4, 8, 16, 31), elements ** (1 / 4))
    side = fitting(rng, _PLANES, math.sqrt(elements / (depth * _CHANNELS[0])))
    channels = fitting(rng, (1, 4, *_CHANNELS), elements / (depth * side * side))
    return "volumes", *_in_layout(rng, batched(elements, channels, depth, side, side))


def spatial_data(rng: Random, elements: int) -> tuple[str, Shape, str]:
    return rng.choices((feature_maps, image, _signals, _volumes), (7, 2, 1, 1))[0](rng, elements)


def tokens(rng: Random, elements: int) -> Shape:
    """Batch, sequence and width."""
    width = fitting(rng, _WIDTHS, elements / _SEQUENCES[0])
    return batched(elements, fitting(rng, _SEQUENCES, elements / width), width)


def attention(rng: Random, elements: int) -> Shape:
    """Batch, heads, queries and keys."""
    length = fitting(rng, _SEQUENCES, math.sqrt(elements / _HEADS[0]))
    return batched(elements, fitting(rng, _HEADS, elements / length**2), length, length)


def vectors(
    rng: Random, elements: int, kinds: Sequence[str] = _VECTOR_KINDS
) -> tuple[str, Shape, int]:
    """Data with one axis that is worked along."""
    kind = rng.choice(kinds)
    match kind:
        case "embeddings":
            return kind, batched(elements, fitting(rng, _WIDTHS, elements)), -1
        case "a table":
            columns = rng.choice((fitting(rng, _WIDTHS, elements / 8), rng.randint(3, 60)))
            return kind, batched(elements, columns), 0
        case "points":
            return kind, batched(elements, rng.choice((2, 3, 3, 4, 6, 8, 16))), -1
        case "scores":
            return kind, batched(elements, fitting(rng, _CLASSES, elements)), -1
        case "tokens":
            return kind, tokens(rng, elements), rng.choice((1, -1))
        case _:
            kind, shape, layout = spatial_data(rng, elements)
            return kind, shape, layout.index("C" if shape[layout.index("C")] > 1 else "W")
