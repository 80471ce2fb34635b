"""Random cases with the shapes of real workloads, to show that speed is not tuned to a list."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from random import Random

import numpy as np

from . import random_chains
from .cases import Case, Step, parse_index, per_axis
from .operators import (
    ARG_REDUCTIONS,
    ARITHMETIC,
    COMPARISONS,
    NORMS,
    POOLS,
    REDUCTIONS,
    SOFTMAXES,
    UNARY,
)
from .random_shapes import (
    Draw,
    Family,
    attention,
    batched,
    feature_maps,
    spatial_data,
    tokens,
    vectors,
)

# Ranges of input bytes, with their weights: from call overhead, through the caches, to memory.
_SIZES = {(8, 1e3): 2, (1e3, 2e5): 6, (2e5, 3e7): 29, (3e7, 2**28): 3}
# A GPU's: a few bound by the launch, some that fit its cache, and most bound by its memory.
_GPU_SIZES = {(6.4e4, 1e6): 2, (1e6, 3e7): 4, (3e7, 5e8): 14}
# A GPU is fed batches of ordinary items, none with more elements than a 1080p colour frame.
_GPU_BATCHES = (8, 16, 32, 64)
_LARGEST_ITEM = 1080 * 1920 * 3
_HALF_SHARE = 0.15
_VIEW_SHARE = 0.1
# In elements. A view at most doubles what is drawn, and this keeps that within the sizes above.
_LARGEST_VIEWED = 1 << 25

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

_COMMON_MATHS = ("exp", "exp", "log", "rsqrt")
_EXPONENTS = (2, 3, 1.5, -1)
# Blocks of a large array, every other row or column, and the last axis cut short or reversed.
_VIEWS = ("1:-1, ..., 1:-1", "..., 1:-1, :", "..., ::2, :", "..., ::2", "..., :-1", "..., ::-1")


def random_cases(seed: int, *, gpu: bool = False) -> Iterator[Case]:
    """Endless float32 and float16 cases, the same for the same seed."""
    rng = Random(seed)
    for number in count(1):
        dtype = "float16" if rng.random() < _HALF_SHARE else "float32"
        case = draw(rng, FAMILIES, dtype, np.dtype(dtype).itemsize, gpu=gpu)
        yield replace(case, name=f"{number}: {case.name}{', half' if dtype == 'float16' else ''}")


def draw(
    rng: Random, families: Mapping[Family, int], dtype: str, itemsize: int, *, gpu: bool
) -> Case:
    """A size, and a case of that size from one of the families."""
    low, high = weighted(rng, _GPU_SIZES if gpu else _SIZES)
    elements = int(low * (high / low) ** rng.random()) // itemsize
    # A GPU's case is a smaller draw, grown along its first axis.
    item = min(elements // rng.choice(_GPU_BATCHES), _LARGEST_ITEM) if gpu else elements
    kind, shape, steps = weighted(rng, families)(rng, item)
    case = Case("", dtype, shape, tuple(steps))
    if gpu:
        case = case.with_batch(batched(elements, *shape[1:])[0])
        kind = "images" if kind == "an image" else kind
    name = f"{', '.join(step['op'] for step in steps)} of {kind} {'x'.join(map(str, case.shape))}"
    case = replace(case, name=name)
    return _as_view(rng, case) if rng.random() < _VIEW_SHARE else case


def weighted[T](rng: Random, weights: Mapping[T, int]) -> T:
    return rng.choices(list(weights), list(weights.values()))[0]


def _as_view(rng: Random, case: Case) -> Case:
    """The same input, as a view of an array that is just large enough."""
    index = per_axis(parse_index(view := rng.choice(_VIEWS)), len(case.shape))
    if len(index) > len(case.shape):
        return case
    shape = tuple(
        n * abs(item.step or 1) + (item.start or 0) - (item.stop or 0)
        for n, item in zip(case.shape, index, strict=True)
    )
    if math.prod(shape) > _LARGEST_VIEWED:
        return case
    return replace(case, name=f"{case.name}, a view", shape=shape, view=view)


def reduction(rng: Random, elements: int) -> Draw:
    op = rng.choice(REDUCTIONS)
    along = rng.choices(("one axis", "planes", "everything"), (7, 2, 1))[0]
    if along == "everything":
        return "a vector", (elements,), [{"op": op, "axis": None}]
    if along == "planes" and op not in ARG_REDUCTIONS:
        kind, shape, layout = spatial_data(rng, elements)
        kept = rng.choice(("NC", "C"))
        axes = [axis for axis, letter in enumerate(layout) if letter not in kept]
        return kind, shape, [{"op": op, "axis": axes}]
    kind, shape, axis = vectors(rng, elements)
    return kind, shape, [{"op": op, "axis": axis}]


def l2_normalize(rng: Random, elements: int) -> Draw:
    kind, shape, axis = vectors(rng, elements)
    return kind, shape, [{"op": "l2_normalize", "axis": axis}]


def batch_norm(rng: Random, elements: int) -> Draw:
    kind, shape, layout = spatial_data(rng, elements)
    activation = rng.choice(_FUSED_ACTIVATIONS)
    return kind, shape, [{"op": "batch_norm", "layout": layout, "activation": activation}]


def activate(rng: Random, elements: int) -> Draw:
    kind, shape, _ = vectors(rng, elements)
    return kind, shape, [{"op": "activate", "activation": rng.choice(_ACTIVATIONS)}]


def pool(rng: Random, elements: int) -> Draw:
    kind, shape, layout = spatial_data(rng, elements)
    op = rng.choices(POOLS, (5, 3, 1))[0]
    if rng.random() < 0.1:
        return kind, shape, [{"op": op, "size": "global", "layout": layout}]

    size, stride, padding = rng.choice(_SMALL_WINDOWS if "D" in layout else _WINDOWS)
    step: Step = {"op": op, "size": size, "stride": stride, "padding": padding, "layout": layout}
    if stride > 1 and padding != "same" and rng.random() < 0.15:
        step["ceil_mode"] = True
    if op == "max_pool":
        if rng.random() < 0.15:
            step["return_indices"] = True
        if size <= 3 and "D" not in layout and rng.random() < 0.05:
            step["dilation"] = 2
    elif padding and rng.random() < 0.4:
        step["exclude_padding"] = True
    return kind, shape, [step]


def pad(rng: Random, elements: int) -> Draw:
    kind, shape, layout = spatial_data(rng, elements)
    border = rng.choice(((1, 1), (1, 1), (0, 1), (2, 2), (3, 3)))
    width = [[0, 0] if letter in "NC" else list(border) for letter in layout]
    mode = rng.choices(("constant", "edge", "reflect", "symmetric", "wrap"), (4, 2, 2, 1, 1))[0]
    return kind, shape, [{"op": "pad", "width": width, "mode": mode}]


def masked_reduction(rng: Random, elements: int) -> Draw:
    shape = tokens(rng, elements)
    step = {"op": rng.choice(("mean", "mean", "sum")), "axis": 1, "where": [*shape[:2], 1]}
    return "tokens", shape, [step]


def softmax(rng: Random, elements: int) -> Draw:
    op = rng.choices(SOFTMAXES, (3, 1))[0]
    if rng.random() < 0.3:
        return "attention", attention(rng, elements), [{"op": op, "axis": -1}]
    kind, shape, axis = vectors(rng, elements, ("scores", "scores", "channels", "points"))
    return kind, shape, [{"op": op, "axis": axis}]


def norm(rng: Random, elements: int) -> Draw:
    op = rng.choice(NORMS)
    if rng.random() < 0.2:
        kind, shape, layout = feature_maps(rng, elements)
        return kind, shape, [{"op": op, "axis": layout.index("C")}]
    return "tokens", tokens(rng, elements), [{"op": op, "axis": -1}]


def binary(rng: Random, elements: int) -> Draw:
    """With a number, an array of the same shape, one along an axis, or one that lacks that axis."""
    kind, shape, axis = vectors(rng, elements)
    along = [n if each == axis % len(shape) else 1 for each, n in enumerate(shape)]
    across = [n // extent for n, extent in zip(shape, along, strict=True)]
    other = rng.choice((2, list(shape), list(shape), along, across))
    op = rng.choice(rng.choices((ARITHMETIC, COMPARISONS, ("where",)), (6, 2, 2))[0])
    step: Step = {"op": op, "other": other}
    if op == "where":
        step["condition"] = list(shape)
    return kind, shape, [step]


def unary(rng: Random, elements: int) -> Draw:
    kind, shape, _ = vectors(rng, elements)
    step: Step = {"op": rng.choice((*UNARY, *_COMMON_MATHS))}
    if step["op"] == "power":
        step["exponent"] = rng.choice(_EXPONENTS)
    return kind, shape, [step]


def transpose(rng: Random, elements: int) -> Draw:
    """Matrices, or a change of layout."""
    if rng.random() < 0.5:
        kind, shape, _ = vectors(rng, elements, ("embeddings", "a table", "points", "tokens"))
        axes = [1, 0] if len(shape) == 2 else [0, 2, 1]
    else:
        kind, shape, layout = spatial_data(rng, elements)
        last = len(shape) - 1
        axes = [0, *range(2, last + 1), 1] if layout[1] == "C" else [0, last, *range(1, last)]
    return kind, shape, [{"op": "transpose", "axes": axes}]


def crop(rng: Random, elements: int) -> Draw:
    """A slice: a border cut off, every other place, or a reversal."""
    kind, shape, layout = spatial_data(rng, elements)
    letters, item = rng.choice((("DHW", "1:-1"), ("DHW", "::2"), ("W", "::-1"), ("C", "::-1")))
    index = ", ".join(item if letter in letters else ":" for letter in layout)
    return kind, shape, [{"op": "slice", "index": index}]


# Weighted much as the shipped cases are.
FAMILIES: dict[Family, int] = {
    reduction: 14,
    masked_reduction: 1,
    l2_normalize: 5,
    softmax: 4,
    norm: 3,
    batch_norm: 4,
    activate: 3,
    pool: 11,
    pad: 2,
    binary: 4,
    unary: 2,
    transpose: 2,
    crop: 1,
    **random_chains.FAMILIES,
}
