"""An operator call as a value, judged by its reference to the accuracy that the rules promise."""

from functools import partial

import numpy as np
from arrays import guarded, normal, poisoned

import lanewise as lw
from lanewise.bench import reference

SUMS = ("sum", "mean", "sum_squares")
EXTREMES = ("min", "max", "argmin", "argmax")
REDUCTIONS = (*SUMS, "prod", *EXTREMES, "var", "std")
POOLS = ("max_pool", "avg_pool", "l2_pool")
EXACT_ACTIVATIONS = ("identity", "relu", "relu6", "clip", "abs")

SUM_ERROR = 1e-5  # of the sum of magnitudes
ACTIVATION_ERROR = 2e-5  # absolute up to 1, relative above
ROUNDING = 2.0**-24  # of one float32 operation


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def like(results, make):
    """`make` applied to a result, or to each of a tuple of results."""
    return tuple(map(make, results)) if isinstance(results, tuple) else make(results)


def is_quantized(x):
    return getattr(x, "scale", None) is not None


def stored(x):
    """The array that holds `x`."""
    return x.codes if is_quantized(x) else x


def with_storage(x, make):
    """`x` with `make` applied to the array that holds it."""
    if is_quantized(x):
        return lw.quantized(make(x.codes), x.scale, x.zero_point, axis=x.axis)
    return make(x)


def blank_like(result):
    return with_storage(result, lambda array: poisoned(array.shape, array.dtype))


def bits(results):
    """What must agree exactly between two runs. Which NaN a result is does not count."""
    plain = [
        np.where(r != r, r.dtype.type(np.nan), r) if r.dtype.kind in "fV" else r  # V is bfloat16.
        for r in map(stored, as_tuple(results))
    ]
    return [(r.dtype, r.shape, r.tobytes()) for r in plain]


def assert_within(actual, expected, allowed=0.0, case=""):
    """`actual` is some value within `allowed` of `expected`, rounded once to its own type."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, case
    with np.errstate(all="ignore"):
        allowed = np.where(np.isfinite(expected + allowed), allowed, 0)
        low = (expected - allowed).astype(actual.dtype)
        high = (expected + allowed).astype(actual.dtype)
        good = np.where(np.isnan(expected), np.isnan(actual), (low <= actual) & (actual <= high))
    if not good.all():
        at = tuple(np.argwhere(~good)[0].tolist())
        raise AssertionError(
            f"{case}: {np.count_nonzero(~good)} of {good.size} wrong; "
            f"at {at}, {actual[at]} is not within {allowed[at]:.3g} of {expected[at]}"
        )


def _activation_error(activation, expected):
    name = activation if isinstance(activation, str) else activation[0]
    return 0.0 if name in EXACT_ACTIVATIONS else ACTIVATION_ERROR * np.maximum(abs(expected), 1)


class Call:
    """An operator with all of its arguments but the input."""

    def __init__(self, name, *args, **options):
        self.name, self.args, self.options = name, args, options

    def __repr__(self):
        def show(value):
            return f"{value.dtype}{value.shape}" if isinstance(value, np.ndarray) else repr(value)

        options = (f"{key}={show(value)}" for key, value in self.options.items())
        return f"{self.name}({', '.join(['x', *map(show, self.args), *options])})"

    def __call__(self, x, **more):
        options = self.options | more
        if isinstance(options.get("activation"), tuple):
            name, parameters = options["activation"]
            options["activation"] = lw.Activation(name, **parameters)
        return getattr(lw, self.name)(x, *self.args, **options)

    def reference(self, x, **more):
        return getattr(reference, self.name)(x, *self.args, **self.options | more)

    def sample(self, rng, shape, dtype="float32"):
        """A random input on which the result is finite and depends on every element."""
        x = normal(rng, shape)
        if self.name == "prod":
            x = rng.choice([-1, 1], shape) * np.exp2(x / np.sqrt(max(x.size, 1)))
        return np.asarray(x, dtype)

    def check(self, x, note=""):
        """Run on `x`, compare with the reference, and return the result."""
        results = self(x)
        self.verify(x, results, note)
        return results

    def check_guarded(self, x):
        """As `check`, then with the input and outputs against a guard page at either end."""
        results = self.check(x)
        for side in ("start", "end"):
            guard = partial(with_storage, make=partial(guarded, side=side))
            out = like(like(results, blank_like), guard)
            self(guard(x), out=out)
            assert bits(out) == bits(results), f"{self} on {x.shape}, guarded at the {side}"

    def verify(self, x, results, note=""):
        """Compare results that were computed from `x` with the reference."""
        case = f"{self} on {x.dtype}{x.shape}, strides {x.strides} {note}"
        expected = as_tuple(self.reference(x))
        with np.errstate(all="ignore"):
            allowed = self._allowed_error(x, expected[0])
        for result, right in zip(as_tuple(results), expected, strict=True):
            is_index = right.dtype.kind == "i"
            dtype = right.dtype if is_index else self.options.get("dtype", x.dtype)
            assert result.dtype == dtype, case
            assert_within(result, right, allowed, case)

    def _allowed_error(self, x, expected):
        match self.name:
            case "sum" | "mean" | "avg_pool":
                return SUM_ERROR * self.reference(abs(x))
            case "sum_squares" | "l2_normalize" | "l2_pool":
                return SUM_ERROR * abs(expected)
            case "prod":
                factors = x.size // max(expected.size, 1)
                return (factors + 1) * ROUNDING * abs(expected)
            case "var" | "std":
                # The mean that is subtracted can be no better than a float32.
                mean_error = 2 * ROUNDING * float(abs(x).max(initial=0, where=np.isfinite(x)))
                return SUM_ERROR * expected + mean_error ** (2 if self.name == "var" else 1)
            case "activate":
                return _activation_error(self.options["activation"], expected)
            case "batch_norm":
                return self._batch_norm_error(x, expected)
            case _:
                return 0.0

    def _batch_norm_error(self, x, expected):
        """A few roundings of the scaled value and of the shift, carried through the activation."""
        shifted = self.reference(x, activation=None)
        error = 8 * ROUNDING * (abs(self.reference(x, activation=None, beta=None)) + abs(shifted))
        activation = self.options.get("activation")
        if activation is None:
            return error
        low, high = (reference.activate(shifted + e, activation) for e in (-error, error))
        carried = np.fmax(abs(low - expected), abs(high - expected))
        return carried + _activation_error(activation, expected)


def batch_norm_call(rng, channels, **options):
    mean, gamma, beta = normal(rng, (3, channels))
    var = rng.uniform(0.25, 4, channels).astype(np.float32)
    return Call("batch_norm", mean, var, **{"gamma": gamma, "beta": beta} | options)


def every_operator(rng, shape):
    """Calls for an NCHW input, on which to test the rules that all operators share."""
    height, width = shape[2:]
    return [
        *(Call(name, axis, keepdims=True) for name in REDUCTIONS for axis in (-1, (0, 2))),
        Call("l2_normalize"),
        Call("l2_normalize", 1),
        batch_norm_call(rng, shape[1], activation="relu"),
        Call("activate", activation="silu"),
        *(Call(name, 3, 2, 1) for name in POOLS),
        Call("avg_pool", 3, 1, "same"),
        Call("max_pool", 2, return_indices=True),
        Call("max_unpool", rng.integers(2 * height * width, size=shape), (2 * height, width)),
        Call("pad", ((0, 0), (0, 1), (1, 2), (3, 1)), "reflect"),
    ]
