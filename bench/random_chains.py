"""Random short chains: those that models have, with their parts and shapes varied."""

from random import Random

from .cases import Step
from .operators import NORMS, SOFTMAXES
from .random_shapes import Draw, Family, attention, feature_maps, image, tokens, vectors

_ACTIVATIONS = ("relu", "relu", "relu6", "silu", "hard_swish", "sigmoid")
# What a masked score becomes. Its exponential is zero, and float16 holds it.
_MASKED_SCORE = -10000


def _activation(rng: Random) -> Step:
    return {"op": "activate", "activation": rng.choice(_ACTIVATIONS)}


def block_end(rng: Random, elements: int) -> Draw:
    """A convolution's batch norm, and then a residual, a pool or a head."""
    kind, shape, layout = feature_maps(rng, elements)
    norm: Step = {"op": "batch_norm", "layout": layout}
    activated = {**norm, "activation": rng.choice(_ACTIVATIONS)}
    mean = {"op": "mean", "axis": [layout.index("H"), layout.index("W")]}
    choices: list[list[Step]] = [
        [norm, {"op": "add", "other": list(shape)}, _activation(rng)],
        [activated, {"op": "max_pool", "size": 3, "stride": 2, "padding": 1, "layout": layout}],
        [activated, {"op": "avg_pool", "size": 2, "layout": layout}],
        [activated, mean],
        [activated, mean, {"op": "l2_normalize"}],
    ]
    return kind, shape, rng.choice(choices)


def on_tokens(rng: Random, elements: int) -> Draw:
    """What lies between a transformer's matrix products, or after the last."""
    shape = tokens(rng, elements)
    residual, bias = ({"op": "add", "other": list(each)} for each in (shape, shape[-1:]))
    norm = {"op": rng.choice(NORMS)}
    choices: list[list[Step]] = [
        [residual, norm],
        [bias, residual, norm],
        [bias, {"op": "activate", "activation": "gelu"}],
        [{"op": "activate", "activation": "silu"}, {"op": "multiply", "other": list(shape)}],
        [{"op": "mean", "axis": 1, "where": [*shape[:2], 1]}, {"op": "l2_normalize"}],
    ]
    return "tokens", shape, rng.choice(choices)


def attention_weights(rng: Random, elements: int) -> Draw:
    batch, *_, keys = shape = attention(rng, elements)
    mask = {"op": "where", "condition": [batch, 1, 1, keys], "other": _MASKED_SCORE}
    bias = {"op": "add", "other": list(shape[1:])}
    between: list[list[Step]] = [[], [mask], [mask], [bias]]
    scale = {"op": "multiply", "other": 0.125}
    return "attention", shape, [scale, *rng.choice(between), {"op": "softmax"}]


def choice(rng: Random, elements: int) -> Draw:
    """The best class and its score."""
    kind, shape, axis = vectors(rng, elements, ("scores", "channels"))
    before: list[list[Step]] = [[], [], [{"op": rng.choice(SOFTMAXES), "axis": axis}]]
    return kind, shape, [*rng.choice(before), {"op": "max", "axis": axis, "return_indices": True}]


def expression(rng: Random, elements: int) -> Draw:
    """A few elementwise steps, and perhaps a reduction of them."""
    kind, shape, axis = vectors(rng, elements)
    other = rng.choice((list(shape), list(shape[-1:]), 2))
    first = {"op": rng.choice(("add", "subtract", "multiply")), "other": other}
    maps: list[Step] = [{"op": "abs"}, {"op": "tanh"}, {"op": "maximum", "other": 0}]
    steps = [first, *rng.sample([*maps, _activation(rng)], rng.randint(1, 2))]
    if rng.random() < 0.5:
        steps.append({"op": rng.choice(("mean", "max")), "axis": axis})
    return kind, shape, steps


def channel_shuffle(rng: Random, elements: int) -> Draw:
    kind, shape, layout = feature_maps(rng, elements)
    axis, groups = layout.index("C"), rng.choice((2, 4))
    split = [-1, *shape[1:axis], groups, shape[axis] // groups, *shape[axis + 1 :]]
    swapped = [*range(axis), axis + 1, axis, *range(axis + 2, len(split))]
    steps: list[Step] = [
        {"op": "reshape", "shape": split},
        {"op": "transpose", "axes": swapped},
        {"op": "reshape", "shape": [-1, *shape[1:]]},
    ]
    return kind, shape, steps


def frame(rng: Random, elements: int) -> Draw:
    """Pixels made ready for a network."""
    kind, shape, layout = image(rng, elements)
    if layout == "NCHW":
        shape = (shape[0], *shape[2:], shape[1])
    swap = [{"op": "slice", "index": "..., ::-1"}] if shape[-1] == 3 and rng.random() < 0.5 else []
    scalings: list[list[Step]] = [
        [{"op": "divide", "other": 255}],
        [{"op": op, "other": [shape[-1]]} for op in ("subtract", "divide")],
    ]
    to_floats = {"op": "astype", "dtype": "float32"}
    to_planes = {"op": "transpose", "axes": [0, 3, 1, 2]}
    return kind, shape, [*swap, to_floats, *rng.choice(scalings), to_planes]


# The chains of floats, weighted beside the single operators.
FAMILIES: dict[Family, int] = {
    block_end: 4,
    on_tokens: 4,
    attention_weights: 2,
    choice: 2,
    expression: 3,
    channel_shuffle: 1,
}
