"""Random cases with the shapes of real workloads, to show that speed is not tuned to a list."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from random import Random
from typing import Any, TypeVar

import numpy as np

from .cases import ARG_REDUCTIONS, POOLS, REDUCTIONS, Case

# Ranges of input bytes, with their weights: from call overhead, through the caches, to memory.
_SIZES = {(1e3, 2e5): 3, (2e5, 3e7): 16, (3e7, 1e8): 1}
# A GPU's: a few bound by the launch, some that fit its cache, and most bound by its memory.
_GPU_SIZES = {(6.4e4, 1e6): 2, (1e6, 3e7): 4, (3e7, 5e8): 14}
# A GPU is fed batches of ordinary items, none with more elements than a 1080p colour frame.
_GPU_BATCHES = (8, 16, 32, 64)
_LARGEST_ITEM = 1080 * 1920 * 3
_HALF_SHARE = 0.15

_WIDTHS = (64, 96, 100, 128, 256, 300, 384, 512, 768, 1000, 1024, 1536, 4096)
_CHANNELS = (16, 24, 32, 40, 64, 96, 128, 192, 256, 512, 960, 2048)
_PLANES = (7, 7, 13, 14, 17, 20, 28, 35, 38, 56, 75, 112, 150, 224)
_CLASSES = (2, 10, 19, 21, 80, 91, 1000, 32000, 50257)
_ACTIVATIONS = (
    *("relu", "relu6", "leaky_relu", "softplus", "elu", "sigmoid", "tanh"),
    *("abs", "square", "sqrt", "hard_swish", "silu", "gelu"),
)
_FUSED_ACTIVATIONS = (None, None, "relu", "relu", "relu", "relu6", "silu", "hard_swish")
# Size, stride and padding.
_WINDOWS = (
    *((2, 2, 0), (2, 2, 0), (3, 2, 1), (3, 2, 1), (3, 2, 0), (3, 1, 1), (3, 2, "same")),
    *((2, 1, 0), (3, 3, 0), (4, 4, 0), (5, 1, 2), (5, 3, 0), (7, 1, 3), (9, 1, 4)),
)
_SMALL_WINDOWS = _WINDOWS[:7]

_Shape = tuple[int, ...]
# The kind of data, its shape, and the step taken on it.
Draw = tuple[str, _Shape, dict[str, Any]]
# Draws one kind of operator, on about so many elements.
Family = Callable[[Random, int], Draw]
_T = TypeVar("_T")


def random_cases(seed: int, *, gpu: bool = False) -> Iterator[Case]:
    """Endless float32 and float16 cases of a single operator, the same for the same seed."""
    rng = Random(seed)
    for number in count(1):
        dtype = "float16" if rng.random() < _HALF_SHARE else "float32"
        kind, shape, step = draw(rng, FAMILIES, np.dtype(dtype).itemsize, gpu=gpu)
        name = name_of(number, kind, shape, step)
        yield Case(name if dtype == "float32" else f"{name}, half", dtype, shape, (step,))


def draw(rng: Random, families: Mapping[Family, int], itemsize: int, *, gpu: bool) -> Draw:
    """A size, and a draw of that size from one of the families."""
    low, high = weighted(rng, _GPU_SIZES if gpu else _SIZES)
    elements = int(low * (high / low) ** rng.random()) // itemsize
    family = weighted(rng, families)
    return _in_batches(family, rng, elements) if gpu else family(rng, elements)


def name_of(number: int, kind: str, shape: _Shape, step: dict[str, Any]) -> str:
    return f"{number}: {step['op']} of {kind} {'x'.join(map(str, shape))}"


def weighted(rng: Random, weights: Mapping[_T, int]) -> _T:
    return rng.choices(list(weights), list(weights.values()))[0]


def _in_batches(family: Family, rng: Random, elements: int) -> Draw:
    """A smaller draw from a family, grown to `elements` along its first axis."""
    kind, shape, step = family(rng, min(elements // rng.choice(_GPU_BATCHES), _LARGEST_ITEM))
    return "images" if kind == "an image" else kind, _batched(elements, *shape[1:]), step


def _fitting(rng: Random, extents: Sequence[int], limit: float) -> int:
    """One of the ascending `extents` that is within `limit`, or else the smallest."""
    return rng.choice([n for n in extents if n <= limit] or extents[:1])


def _batched(elements: int, *item: int) -> _Shape:
    return (max(1, elements // math.prod(item)), *item)


def _in_layout(rng: Random, shape: _Shape) -> tuple[_Shape, str]:
    """A channels-first shape with its layout, turned channels-last some of the time."""
    batch, channels, *spatial = shape
    letters = "DHW"[-len(spatial) :]
    if rng.random() < 0.4:
        return (batch, *spatial, channels), f"N{letters}C"
    return shape, f"NC{letters}"


def feature_maps(rng: Random, elements: int) -> tuple[str, _Shape, str]:
    # Large inputs have large planes or many channels, not a batch of thousands.
    smallest = math.sqrt(elements / (32 * _CHANNELS[-1]))
    planes = [n for n in _PLANES if n >= smallest]
    height = _fitting(rng, planes, math.sqrt(elements / _CHANNELS[0]))
    width = rng.choice((height, height, height * 4 // 3))
    limit = elements / (height * width)
    channels = _fitting(rng, [n for n in _CHANNELS if n >= limit / 64], limit)
    return "feature maps", *_in_layout(rng, _batched(elements, channels, height, width))


def _image(rng: Random, elements: int) -> tuple[str, _Shape, str]:
    channels = rng.choice((1, 3, 3, 3, 4))
    height = max(9, math.isqrt(elements * 3 // (4 * channels)))
    return "an image", *_in_layout(rng, (1, channels, height, height * 4 // 3))


def _signals(rng: Random, elements: int) -> tuple[str, _Shape, str]:
    length = _fitting(rng, (50, 187, 400, 1500, 3000, 16000), elements / _CHANNELS[0])
    channels = _fitting(rng, _CHANNELS, elements / length)
    return "signals", *_in_layout(rng, _batched(elements, channels, length))


def _volumes(rng: Random, elements: int) -> tuple[str, _Shape, str]:
    depth = _fitting(rng, (4, 8, 16, 31), elements ** (1 / 4))
    side = _fitting(rng, _PLANES, math.sqrt(elements / (depth * _CHANNELS[0])))
    channels = _fitting(rng, (1, 4, *_CHANNELS), elements / (depth * side * side))
    return "volumes", *_in_layout(rng, _batched(elements, channels, depth, side, side))


def _spatial_data(rng: Random, elements: int) -> tuple[str, _Shape, str]:
    return rng.choices((feature_maps, _image, _signals, _volumes), (7, 2, 1, 1))[0](rng, elements)


def vectors(rng: Random, elements: int) -> tuple[str, _Shape, int]:
    """Data with one axis that is worked along."""
    kind = rng.choice(("embeddings", "a table", "points", "scores", "tokens", "channels"))
    width = _fitting(rng, _WIDTHS, elements)
    match kind:
        case "embeddings":
            return kind, _batched(elements, width), -1
        case "a table":
            columns = rng.choice((_fitting(rng, _WIDTHS, elements / 8), rng.randint(3, 60)))
            return kind, _batched(elements, columns), 0
        case "points":
            return kind, _batched(elements, rng.choice((2, 3, 3, 4, 6, 8, 16))), -1
        case "scores":
            return kind, _batched(elements, _fitting(rng, _CLASSES, elements)), -1
        case "tokens":
            tokens = _fitting(rng, (8, 50, 77, 128, 197, 512), elements / width)
            return kind, _batched(elements, tokens, width), rng.choice((1, -1))
        case _:
            kind, shape, layout = _spatial_data(rng, elements)
            return kind, shape, layout.index("C" if shape[layout.index("C")] > 1 else "W")


def reduction(rng: Random, elements: int) -> Draw:
    op = rng.choice(REDUCTIONS)
    along = rng.choices(("one axis", "planes", "everything"), (7, 2, 1))[0]
    if along == "everything":
        return "a vector", (elements,), {"op": op, "axis": None}
    if along == "planes" and op not in ARG_REDUCTIONS:
        kind, shape, layout = _spatial_data(rng, elements)
        kept = rng.choice(("NC", "C"))
        axes = [axis for axis, letter in enumerate(layout) if letter not in kept]
        return kind, shape, {"op": op, "axis": axes}
    kind, shape, axis = vectors(rng, elements)
    return kind, shape, {"op": op, "axis": axis}


def l2_normalize(rng: Random, elements: int) -> Draw:
    kind, shape, axis = vectors(rng, elements)
    return kind, shape, {"op": "l2_normalize", "axis": axis}


def batch_norm(rng: Random, elements: int) -> Draw:
    kind, shape, layout = _spatial_data(rng, elements)
    activation = rng.choice(_FUSED_ACTIVATIONS)
    return kind, shape, {"op": "batch_norm", "layout": layout, "activation": activation}


def activate(rng: Random, elements: int) -> Draw:
    kind, shape, _ = vectors(rng, elements)
    return kind, shape, {"op": "activate", "activation": rng.choice(_ACTIVATIONS)}


def pool(rng: Random, elements: int) -> Draw:
    kind, shape, layout = _spatial_data(rng, elements)
    op = rng.choices(POOLS, (5, 3, 1))[0]
    if rng.random() < 0.1:
        return kind, shape, {"op": op, "size": "global", "layout": layout}

    size, stride, padding = rng.choice(_SMALL_WINDOWS if "D" in layout else _WINDOWS)
    step = {"op": op, "size": size, "stride": stride, "padding": padding, "layout": layout}
    if stride > 1 and padding != "same" and rng.random() < 0.15:
        step["ceil_mode"] = True
    if op == "max_pool":
        if rng.random() < 0.15:
            step["return_indices"] = True
        if size <= 3 and "D" not in layout and rng.random() < 0.05:
            step["dilation"] = 2
    elif padding and rng.random() < 0.4:
        step["exclude_padding"] = True
    return kind, shape, step


def pad(rng: Random, elements: int) -> Draw:
    kind, shape, layout = _spatial_data(rng, elements)
    border = rng.choice(((1, 1), (1, 1), (0, 1), (2, 2), (3, 3)))
    width = [[0, 0] if letter in "NC" else list(border) for letter in layout]
    mode = rng.choices(("constant", "edge", "reflect", "symmetric", "wrap"), (4, 2, 2, 1, 1))[0]
    return kind, shape, {"op": "pad", "width": width, "mode": mode}


# Weighted much as the shipped cases are.
FAMILIES: dict[Family, int] = {
    reduction: 7,
    l2_normalize: 3,
    batch_norm: 2,
    activate: 2,
    pool: 6,
    pad: 1,
}
