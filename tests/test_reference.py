"""The references, which judge everything else, agree with PyTorch."""

import itertools

import numpy as np
import pytest

from lanewise.bench import reference

pytestmark = pytest.mark.peers


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason='needs PyTorch: pip install ".[bench]"')


@pytest.fixture
def functional(torch):
    return torch.nn.functional


def agree(ours, theirs, case=""):
    np.testing.assert_allclose(
        ours, theirs.numpy(), rtol=1e-12, atol=1e-13, err_msg=str(case), strict=True
    )


def pool_cases(rng, rank):
    """Inputs and geometries within PyTorch's limit of half a window of padding."""
    for _ in range(60):
        size = rng.integers(1, 5, rank)
        window = size.tolist(), rng.integers(1, 4, rank).tolist()
        padding = rng.integers(0, size // 2 + 1).tolist()
        x = rng.standard_normal((2, 3, *rng.integers(7, 11, rank)))
        yield x, (*window, padding), {"ceil_mode": bool(rng.integers(2))}


def test_reductions(torch, rng):
    x = rng.standard_normal((3, 4, 5))
    t = torch.from_numpy(x)
    for axis, keep in itertools.product([0, 1, -1], [False, True]):
        for name, theirs in {
            "sum": t.sum(axis, keep),
            "mean": t.mean(axis, keep),
            "prod": t.prod(axis, keep),
            "sum_squares": t.square().sum(axis, keep),
            "min": t.amin(axis, keep),
            "max": t.amax(axis, keep),
            "argmin": t.argmin(axis, keep),
            "argmax": t.argmax(axis, keep),
            "var": t.var(axis, correction=0, keepdim=keep),
            "std": t.std(axis, correction=0, keepdim=keep),
        }.items():
            agree(getattr(reference, name)(x, axis, keepdims=keep), theirs, (name, axis))
    agree(reference.var(x, (2, 0), ddof=1), t.var((0, 2), correction=1))
    agree(reference.argmax(x, (2, 0)), t.permute(1, 0, 2).flatten(1).argmax(1))


def test_activations(torch, functional):
    x = np.linspace(-15, 15, 601)
    t = torch.from_numpy(x)
    cases = [
        ("identity", t),
        ("relu", t.relu()),
        ("relu6", functional.relu6(t)),
        (("clip", {"min": -1, "max": 2}), t.clamp(-1, 2)),
        ("leaky_relu", functional.leaky_relu(t)),
        ("softplus", functional.softplus(t)),
        (("elu", {"alpha": 0.5}), functional.elu(t, 0.5)),
        ("sigmoid", t.sigmoid()),
        (("tanh", {"scale": 2, "gain": 3}), 2 * (3 * t).tanh()),
        ("abs", t.abs()),
        ("square", t.square()),
        ("sqrt", t.sqrt()),
        (("linear", {"scale": 2, "offset": 3}), 2 * t + 3),
        ("hard_swish", functional.hardswish(t)),
        ("silu", functional.silu(t)),
        ("gelu", functional.gelu(t)),
    ]
    assert len(cases) == len(reference.ACTIVATIONS)
    for activation, theirs in cases:
        agree(reference.activate(x, activation), theirs, activation)


def test_l2_normalize(torch, functional, rng):
    x = rng.standard_normal((6, 5, 4)) * np.logspace(-8, 1, 4)
    for axis in range(3):
        theirs = functional.normalize(torch.from_numpy(x), dim=axis, eps=1e-6)
        agree(reference.l2_normalize(x, axis, epsilon=1e-12), theirs, axis)


def test_batch_norm(torch, functional, rng):
    x = rng.standard_normal((2, 3, 4, 5))
    mean, var, gamma, beta = rng.uniform(0.5, 2, (4, 3))
    theirs = functional.batch_norm(*map(torch.from_numpy, (x, mean, var, gamma, beta))).relu()
    options = {"gamma": gamma, "beta": beta, "activation": "relu"}
    agree(reference.batch_norm(x, mean, var, **options), theirs)
    ours = reference.batch_norm(np.moveaxis(x, 1, -1), mean, var, layout="NHWC", **options)
    agree(ours, theirs.movedim(1, -1))


@pytest.mark.parametrize("spatial", ["W", "HW", "DHW"])
def test_max_pool_and_unpool(torch, functional, rng, spatial):
    pool = getattr(functional, f"max_pool{len(spatial)}d")
    for x, window, options in pool_cases(rng, len(spatial)):
        x = np.where(x < 0, -np.inf, x.round())  # ties, among themselves and with the padding
        options.update(dilation=int(rng.integers(1, 3)), return_indices=True)
        values, indices = pool(torch.from_numpy(x), *window, **options)
        plane = torch.zeros(x.shape, dtype=values.dtype).flatten(2)
        unpooled = plane.scatter(2, indices.flatten(2), values.flatten(2)).reshape(x.shape)
        for axis, layout in [(1, f"NC{spatial}"), (-1, f"N{spatial}C")]:
            ours = reference.max_pool(np.moveaxis(x, 1, axis), *window, layout=layout, **options)
            agree(ours[0], values.movedim(1, axis), (window, options))
            agree(ours[1], indices.movedim(1, axis), (window, options))
            restored = reference.max_unpool(*ours, x.shape[2:], layout=layout)
            agree(restored, unpooled.movedim(1, axis), (window, options))


@pytest.mark.parametrize("spatial", ["W", "HW", "DHW"])
@pytest.mark.parametrize("exclude", [False, True])
def test_avg_and_l2_pool(torch, functional, rng, spatial, exclude):
    pool = getattr(functional, f"avg_pool{len(spatial)}d")
    for x, window, options in pool_cases(rng, len(spatial)):
        theirs = {"count_include_pad": not exclude, **options}
        ours = {"exclude_padding": exclude, "layout": f"NC{spatial}", **options}
        t = torch.from_numpy(x)
        agree(reference.avg_pool(x, *window, **ours), pool(t, *window, **theirs), window)
        agree(reference.l2_pool(x, *window, **ours), pool(t * t, *window, **theirs).sqrt(), window)


def test_pad(torch, functional, rng):
    x = rng.standard_normal((2, 4, 5))
    t, width = torch.from_numpy(x), [(0, 0), (3, 0), (1, 2)]
    agree(reference.pad(x, width, value=7), functional.pad(t, (1, 2, 3, 0), value=7))
    for ours, theirs in {"edge": "replicate", "reflect": "reflect", "wrap": "circular"}.items():
        agree(reference.pad(x, width, ours), functional.pad(t, (1, 2, 3, 0), theirs), ours)


@pytest.mark.parametrize("op", ["softmax", "log_softmax"])
def test_softmax(torch, rng, op):
    x = rng.normal(0, 400, (4, 5, 6))
    agree(getattr(reference, op)(x, 1), getattr(torch, op)(torch.tensor(x), 1))


def test_layer_norm_and_rms_norm(torch, functional, rng):
    x, (gamma, beta) = rng.normal(3, 2, (4, 5, 6)), rng.normal(size=(2, 5, 6))
    t, weight, bias = map(torch.tensor, (x, gamma, beta))
    ours = reference.layer_norm(x, (1, 2), gamma=gamma, beta=beta)
    agree(ours, functional.layer_norm(t, (5, 6), weight, bias))
    agree(reference.rms_norm(x, (1, 2), gamma=gamma), functional.rms_norm(t, (5, 6), weight, 1e-6))


def test_maths(torch, rng):
    x = rng.uniform(0.1, 4, (4, 5))
    for name, function in reference.MATHS.items():
        agree(function(x), getattr(torch, {"rint": "round"}.get(name, name))(torch.tensor(x)), name)


def test_masked_mean(torch, rng):
    x, mask = rng.normal(size=(4, 5, 6)), rng.random((4, 5, 1)) < 0.6
    theirs = torch.tensor(np.where(mask, x, np.nan)).nanmean((1, 2))
    agree(reference.mean(x, (1, 2), where=mask), theirs)
