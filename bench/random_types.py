"""Random cases of every type: each family has data and operators of its own."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import count
from random import Random
from typing import Any

import numpy as np

from lanewise.dtypes import CODES, limits

from . import random_cases as draws
from . import random_chains as chains
from .cases import FAMILIES, INTEGER, QUANTIZED, WHOLE_TYPES, Case, Step
from .operators import CLAMPS
from .random_shapes import Draw, Family, feature_maps, vectors

_DEFAULT_FAMILIES = {"float32", "float16"}
_CODE_TYPES = {"uint8": 10, "int8": 8, "int16": 1, "uint16": 1}
_PIXEL_TYPES = {"uint8": 12, "uint16": 4, "int16": 1}
_LABEL_TYPES = dict.fromkeys(WHOLE_TYPES, 1) | {"bool": 6, "int16": 4, "int32": 8, "int64": 6}
_QUANTIZED_ACTIVATIONS = ("relu", "relu6", "sigmoid", "tanh", "leaky_relu", "hard_swish", "silu")
# The real range that the codes of a result cover, where it is not the input's.
_RANGES = {"sigmoid": (0.0, 1.0), "tanh": (-1.0, 1.0), "l2_normalize": (-1.0, 1.0)}


def random_cases_of(types: Collection[str], seed: int, *, gpu: bool = False) -> Iterator[Case]:
    """An endless stream from the families that have these types, the same for the same seed."""
    wanted = {family for name in types for family in _families_with(name)}
    if wanted <= _DEFAULT_FAMILIES:
        return draws.random_cases(seed, gpu=gpu)
    rng, families = Random(seed), [family for family in FAMILIES if family in wanted]
    return (_draw_case(rng, rng.choice(families), number, gpu) for number in count(1))


def _families_with(name: str) -> list[str]:
    if name in FAMILIES:
        return [name]
    return [INTEGER, QUANTIZED] if np.dtype(name) in CODES else [INTEGER]


def _draw_case(rng: Random, family: str, number: int, gpu: bool) -> Case:
    dtype, operators = _type_and_operators(rng, family)
    # Narrow types come in the shapes that float32 does: they are there to save memory.
    itemsize = 8 if dtype.endswith("64") else 4
    case = draws.draw(rng, operators, dtype, itemsize, gpu=gpu)
    if family == QUANTIZED:
        return _quantized(rng, replace(case, name=f"{number}: {case.name}, quantized {dtype}"))
    return replace(case, name=f"{number}: {case.name}, {dtype}")


def _type_and_operators(rng: Random, family: str) -> tuple[str, dict[Family, int]]:
    if family == QUANTIZED:
        return draws.weighted(rng, _CODE_TYPES), _ON_CODES
    if family == INTEGER:
        types, operators = rng.choices(
            ((_PIXEL_TYPES, _ON_PIXELS), (_LABEL_TYPES, _ON_LABELS)), (3, 2)
        )[0]
        return draws.weighted(rng, types), operators
    return family, {"bfloat16": _ON_TOKENS, "float64": _ON_TABLES}.get(family, draws.FAMILIES)


def _quantized(rng: Random, case: Case) -> Case:
    """Gives a case of codes its scale and, if it is a layer of an 8-bit model, its result's."""
    (step,) = case.steps
    high = rng.choice((2.0, 4.0, 6.0, 10.0))
    # Symmetric, lopsided, or as after a ReLU.
    low = -high * rng.choice((1, 1, 0.5, 0))
    coding = _covering(low, high, case.dtype)
    if step["op"] == "quantize":
        return replace(case, dtype="float32", steps=({**step, **coding, "dtype": case.dtype},))
    layer = step["activation"] if step["op"] == "activate" else step["op"]
    if step["op"] in ("activate", "batch_norm", "l2_normalize") and layer not in CLAMPS:
        result = _covering(*_RANGES.get(layer, (-high, high)), case.dtype)
        case = replace(case, steps=(step, {"op": "quantize", **result, "dtype": case.dtype}))
    return replace(case, **coding)


def _covering(low: float, high: float, dtype: str) -> dict[str, Any]:
    least, greatest = limits(np.dtype(dtype))
    scale = (high - low) / (greatest - least + 1)
    return {"scale": scale, "zero_point": least + round(-low / scale)}


def _only(family: Family, accept: Callable[[str, str], bool]) -> Family:
    """The family's draws whose kind of data and operator pass a test."""

    def draw(rng: Random, elements: int) -> Draw:
        while True:
            kind, shape, steps = family(rng, elements)
            if accept(kind, steps[0]["op"]):
                return kind, shape, steps

    return draw


def _of_kinds(family: Family, *kinds: str) -> Family:
    return _only(family, lambda kind, op: kind in kinds)


def _of_images(family: Family) -> Family:
    return _only(family, lambda kind, op: kind == "an image" and op not in ("prod", "l2_pool"))


def _elementwise(*steps: Step) -> Family:
    def draw(rng: Random, elements: int) -> Draw:
        kind, shape, _ = vectors(rng, elements)
        return kind, shape, [rng.choice(steps)]

    return draw


def _global_mean(rng: Random, elements: int) -> Draw:
    kind, shape, layout = feature_maps(rng, elements)
    return kind, shape, [{"op": "mean", "axis": [layout.index("H"), layout.index("W")]}]


_TO_FLOAT32 = _elementwise({"op": "astype", "dtype": "float32"})
_CLIP = _elementwise({"op": "activate", "activation": {"name": "clip", "min": 16, "max": 100}})

_ON_CODES = {
    _only(draws.pool, lambda kind, op: op != "l2_pool"): 6,
    _only(draws.reduction, lambda kind, op: op not in ("prod", "var", "std")): 3,
    _global_mean: 2,
    _elementwise(*({"op": "activate", "activation": name} for name in _QUANTIZED_ACTIVATIONS)): 3,
    _elementwise({"op": "quantize"}, {"op": "dequantize"}): 3,
    _of_kinds(draws.l2_normalize, "embeddings", "tokens"): 1,
    draws.batch_norm: 1,
    draws.pad: 1,
}
_ON_PIXELS = {
    _of_images(draws.reduction): 6,
    _of_images(draws.pool): 6,
    _of_images(draws.batch_norm): 2,
    _of_images(draws.pad): 2,
    _of_images(_TO_FLOAT32): 1,
    _of_images(_CLIP): 1,
    _of_images(draws.binary): 2,
    _of_images(draws.transpose): 1,
    _of_images(draws.crop): 1,
    chains.frame: 4,
}
# Label maps, masks, counts and samples.
_ON_LABELS = {
    _only(draws.reduction, lambda kind, op: op != "prod"): 8,
    _only(draws.pool, lambda kind, op: kind == "an image" and op == "max_pool"): 1,
    _of_images(draws.pad): 1,
    _TO_FLOAT32: 1,
}
_ON_TOKENS = {
    _of_kinds(draws.reduction, "tokens", "embeddings", "scores", "feature maps"): 7,
    _of_kinds(draws.l2_normalize, "tokens", "embeddings"): 3,
    _of_kinds(draws.activate, "tokens", "feature maps"): 3,
    _of_kinds(draws.batch_norm, "feature maps"): 2,
    _of_kinds(draws.pool, "feature maps"): 2,
    _TO_FLOAT32: 1,
    draws.softmax: 2,
    draws.norm: 2,
    draws.binary: 2,
    draws.transpose: 1,
    chains.on_tokens: 3,
    chains.attention_weights: 2,
}
_ON_TABLES = {
    _of_kinds(draws.reduction, "a table", "points", "embeddings", "a vector"): 10,
    _of_kinds(draws.l2_normalize, "a table", "points", "embeddings"): 3,
    _of_kinds(draws.activate, "a table", "scores"): 2,
    _of_kinds(draws.pool, "an image", "signals", "volumes"): 2,
    draws.batch_norm: 1,
    draws.pad: 1,
    _TO_FLOAT32: 1,
    draws.softmax: 1,
    draws.binary: 2,
    draws.unary: 2,
    draws.transpose: 1,
    chains.expression: 3,
}
