"""Every activation is accurate from one infinity to the other, and passes NaN on."""

import numpy as np
import pytest
from arrays import ARRANGEMENTS, EDGE_LENGTHS, TAIL_LENGTHS, floats, normal
from calls import Call, assert_within, bits

import lanewise as lw
from lanewise.bench import reference

pytestmark = pytest.mark.usefixtures("target")

WITH_PARAMETERS = [
    ("relu6", {"max": 2.5}),
    ("clip", {"min": -1, "max": 1}),
    ("clip", {"min": 0.5}),
    ("clip", {"max": -0.5}),
    ("leaky_relu", {"slope": 3}),
    ("leaky_relu", {"slope": -0.25}),
    ("elu", {"alpha": 1.75}),
    ("tanh", {"scale": 1.75, "gain": -0.625}),
    ("linear", {"scale": -2, "offset": 0.5}),
    ("silu", {"beta": 1.75}),
]
every_activation = pytest.mark.parametrize(
    "activation", [*reference.ACTIVATIONS, *WITH_PARAMETERS], ids=str
)

LIMITS = {
    "identity": (-np.inf, np.inf),
    "relu": (0, np.inf),
    "relu6": (0, 6),
    "clip": (-np.inf, np.inf),
    "leaky_relu": (-np.inf, np.inf),
    "softplus": (0, np.inf),
    "elu": (-1, np.inf),
    "sigmoid": (0, 1),
    "tanh": (-1, 1),
    "abs": (np.inf, np.inf),
    "square": (np.inf, np.inf),
    "sqrt": (np.nan, np.inf),
    "linear": (-np.inf, np.inf),
    "hard_swish": (0, np.inf),
    "silu": (0, np.inf),
    "gelu": (0, np.inf),
}


@every_activation
def test_accurate_over_the_whole_range(activation, flushed):
    magnitudes = np.concatenate(
        [np.linspace(0, 12, 1201), np.linspace(12, 110, 393), np.geomspace(1e-44, 3e38, 400)]
    )
    x = floats([*magnitudes, *-magnitudes, np.inf, -np.inf, np.nan])
    Call("activate", activation=activation).check(flushed(x))


@pytest.mark.large
@every_activation
def test_every_float16_is_rounded_once(activation):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    Call("activate", activation=activation).check(x)


def test_infinities_give_the_limits(dtype):
    for name in reference.ACTIVATIONS:
        y = lw.activate(floats([-np.inf, np.inf], dtype), name)
        assert_within(y, LIMITS[name], case=name)


@pytest.mark.parametrize("name", reference.ACTIVATIONS)
def test_nan_passes_through_in_body_and_tail(rng, name, dtype):
    for length in EDGE_LENGTHS:
        x = normal(rng, length, dtype)
        x[[length // 2, -1]] = np.nan
        Call("activate", activation=name).check_guarded(x)


@pytest.mark.parametrize("name", ["relu", "gelu"])
def test_every_tail_length(rng, name, dtype):
    for length in (*TAIL_LENGTHS, 4095, 4096, 4097):
        Call("activate", activation=name).check_guarded(normal(rng, length, dtype))


@pytest.mark.usefixtures("four_threads")
def test_any_strides_across_tiles(rng, dtype):
    for shape in [(40_001,), (131, 259)]:
        for arrange in ARRANGEMENTS.values():
            Call("activate", activation="abs").check(arrange(normal(rng, shape, dtype)))


def test_a_name_means_the_activation_with_its_defaults(rng):
    x = 4 * normal(rng, 100)
    for name in reference.ACTIVATIONS:
        assert bits(lw.activate(x, name)) == bits(lw.activate(x, lw.Activation(name))), name


def test_gelu_is_the_erf_form():
    # Here the tanh form is furthest from it, at -0.008888.
    assert_within(lw.activate(floats([-2.7]), "gelu"), [-0.009361], 2e-5)


def test_empty_and_zero_dimensional_inputs_keep_their_shape(rng):
    for shape in [(), (0,), (3, 0, 2)]:
        Call("activate", activation="sigmoid").check(normal(rng, shape))
