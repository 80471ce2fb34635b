"""Data of every type, and a call that is judged by the rules of docs/types.md.

Integers are checked in integers, and floats in `longdouble` where float64 would not do.
"""

import math
from typing import NamedTuple

import ml_dtypes
import numpy as np
from arrays import ARRANGEMENTS, pick
from calls import (
    ACTIVATION_ERROR,
    EXACT_ACTIVATIONS,
    ROUNDING,
    SUM_ERROR,
    Call,
    as_tuple,
    assert_within,
    every_operator,
    is_quantized,
    stored,
    with_storage,
)
from exact import (
    along,
    codes_for,
    converted,
    is_whole,
    limits,
    rounded_quotient,
    spatial_axes,
    values_of,
    window_totals,
    zero_points,
)

import lanewise as lw

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
CODES = ("uint8", "int8", "uint16", "int16")
INTEGERS = (*CODES, "uint32", "int32", "uint64", "int64")
WHOLE = ("bool", *INTEGERS)
FLOATS = ("float16", "bfloat16", "float32", "float64")
# Those that the tests of each operator leave out.
OTHER_TYPES = (*WHOLE, "bfloat16", "float64")

# Either side of each vector width, up to 64 lanes unrolled by 4.
LENGTHS = (1, 2, 3, 4, 5, *(n + d for n in (8, 16, 32, 64, 128, 256) for d in (-1, 0, 1)), 1031)

FLOAT64_ERROR = 1e-13
CLAMPS = {"identity": {}, "relu": {"min": 0}, "relu6": {"min": 0, "max": 6}, "clip": {}}


def integers(rng, shape, dtype):
    """From the whole range, or from a few neighbours at its ends or where the top bit flips."""
    low, high = limits(dtype)
    if high > 1 and rng.random() < 0.4:
        low = pick(rng, [low, (low + high) // 2 - 1, high - 3])
        high = low + 3
    return rng.integers(low, high, shape, dtype, endpoint=True)


def quantized_sample(rng, shape, dtype, axis=None, shares_zero_point=False):
    """Its values span about 8, where activations still bend."""
    low, high = limits(dtype)
    channels = () if axis is None else shape[axis]
    scale = rng.uniform(4, 12, channels) / (high - low)
    zero_point = rng.integers(low, high, () if shares_zero_point else channels, endpoint=True)
    return lw.quantized(integers(rng, shape, dtype), scale, zero_point, axis=axis)


def rearranged(rng, x):
    return with_storage(x, pick(rng, ARRANGEMENTS.values()))


class Expected(NamedTuple):
    values: np.ndarray
    dtype: np.dtype
    allowed: float | np.ndarray = 0.0
    quantization: tuple = (None, None, None)  # The scale, the zero point and the axis.


def assert_as_expected(result, expected, case=""):
    assert result.dtype == expected.dtype, case
    for name, right in zip(("scale", "zero_point", "axis"), expected.quantization, strict=True):
        assert np.array_equal(getattr(result, name, None), right), f"{name} of {case}"
    actual = np.asarray(stored(result))
    if is_whole(actual.dtype):
        right = np.asarray(expected.values).astype(actual.dtype)
        assert actual.shape == right.shape, case
        if not np.array_equal(actual, right):
            at = tuple(np.argwhere(actual != right)[0].tolist())
            raise AssertionError(f"{case}: at {at}, {actual[at]} is not {right[at]}")
    else:
        assert_within(actual, expected.values, expected.allowed, case)


class Typed(Call):
    """A call on an input of any type."""

    def sample(self, rng, shape, dtype="float32"):
        if not is_whole(dtype):
            x = super().sample(rng, shape, "float64")
            return (x * rng.uniform(1, 1 + 1e-6, shape)).astype(dtype)  # Fills float64's digits.
        x = integers(rng, shape, dtype)
        if self.name == "prod" and dtype != "bool":
            return x | 1  # Even factors would soon wrap to 0.
        return x

    def verify(self, x, results, note=""):
        case = f"{self} on {x!r}" if is_quantized(x) else f"{self} on {x.dtype}{x.shape}"
        case += f", strides {x.strides} {note}"
        for result, expected in zip(as_tuple(results), self.expected(x), strict=True):
            assert_as_expected(result, expected, case)

    def expected(self, x):
        """A list, with an item for each result."""
        x = with_storage(x, lambda array: array.astype(array.dtype.name))  # In native byte order.
        if x.dtype == bool:
            x = x.view(np.uint8) != 0
        with np.errstate(all="ignore"):
            if self.name in ("astype", "quantize", "dequantize"):
                return [self._conversion(x)]
            if is_quantized(x):
                return self._of_quantized(x) or self._of_reals(values_of(x), "float32", True)
            if not is_whole(x.dtype):
                return self._of_reals(values_of(x), x.dtype, False)
            is_wide = self.name in ("mean", "var", "std", "avg_pool")
            result_type = "float64" if is_wide else "float32"
            return self._of_integers(x) or self._of_reals(values_of(x), result_type, x.itemsize > 2)

    def _argument(self, position, name, default=None):
        given = self.args[position : position + 1]
        return given[0] if given else self.options.get(name, default)

    def _axes(self, x):
        """Those that the operator folds, pools or pads."""
        if self.name in ("activate", "batch_norm"):
            return ()
        if self.name == "pad":
            widths = np.broadcast_to(self._argument(0, "width"), (x.ndim, 2))
            return tuple(np.flatnonzero(widths.any(1)))
        if "pool" in self.name:
            return spatial_axes(x.ndim, self.options.get("layout"))
        axis = self._argument(0, "axis", -1 if self.name == "l2_normalize" else None)
        return tuple(range(x.ndim) if axis is None else [a % x.ndim for a in np.ravel(axis)])

    def _fold(self, ufunc, x):
        return ufunc.reduce(x, self._axes(x), keepdims=self.options.get("keepdims", False))

    def _count(self, x):
        return math.prod(x.shape[axis] for axis in self._axes(x))

    def _activation(self):
        activation = self.options.get("activation") or "identity"
        return (activation, {}) if isinstance(activation, str) else activation

    def _clamp(self):
        name, parameters = self._activation()
        if self.name != "activate" or name not in CLAMPS:
            return None
        bounds = {"min": -math.inf, "max": math.inf} | CLAMPS[name] | parameters
        return bounds["min"], bounds["max"]

    def _conversion(self, x):
        if self.name == "quantize":
            scale, zero_point = self._argument(0, "scale"), self._argument(1, "zero_point", 0)
            dtype, axis = self._argument(2, "dtype", "uint8"), self.options.get("axis")
            real = values_of(x) if is_quantized(x) else x
            codes = codes_for(real, scale, zero_point, dtype, axis)
            if axis is not None:
                scale, zero_point = np.broadcast_arrays(scale, zero_point)
            return Expected(codes, dtype, 0, (np.float32(scale), zero_point, axis))
        dtype = np.dtype(self._argument(0, "dtype", "float32"))
        if is_quantized(x):  # A 16-bit float may come by way of float32.
            return Expected(
                values_of(x), dtype, (dtype.itemsize == 2) * ROUNDING * abs(values_of(x))
            )
        if dtype == BFLOAT16 and x.dtype.itemsize > 2 and x.dtype != "float32":  # Likewise.
            return Expected(values_of(x), dtype, ROUNDING * abs(values_of(x)))
        y = converted(x, dtype)
        return Expected(y if is_whole(dtype) else y.astype(np.float64), dtype)

    def _chosen(self, x, background):
        """For operators that only choose among integers. The references, which work in float64, are
        given small numbers that stand for the elements."""
        if self.name in ("pad", "max_unpool"):
            tags = np.arange(1, x.size + 1).reshape(x.shape)
            tags = self.reference(tags, **{"value": 0} if self.name == "pad" else {}).astype(int)
            return [Expected(np.where(tags, np.insert(x, 0, 0)[tags], background), x.dtype)]
        # Asking for indices makes the sort stable. NumPy's other, on AVX2, can fault under qemu.
        levels, _, ranks = np.unique(x, return_index=True, return_inverse=True)
        if self.name in ("argmin", "argmax"):
            return [Expected(self.reference(ranks.reshape(x.shape)), "int64")]
        if self.name in ("min", "max", "max_pool"):
            best, *indices = as_tuple(self.reference(ranks.reshape(x.shape)))
            values = Expected(levels[best.astype(int)], x.dtype)
            return [values, *(Expected(each, each.dtype) for each in indices)]
        return None

    def _rounded_average(self, x):
        if self.name == "avg_pool":
            return rounded_quotient(*window_totals(x, *self.args, **self.options))
        return rounded_quotient(self._fold(np.add, x), self._count(x))

    def _of_integers(self, x):
        """None if the result is a float."""
        total_type = "uint64" if x.dtype.kind == "u" else "int64"
        dtype = self.options.get("dtype", total_type)
        if self.name in ("sum", "prod", "sum_squares") and is_whole(dtype):
            terms = x.astype(total_type) ** (2 if self.name == "sum_squares" else 1)
            return [
                Expected(self._fold(np.multiply if self.name == "prod" else np.add, terms), dtype)
            ]
        if self.name == "avg_pool" and x.dtype.name in CODES:
            return [Expected(self._rounded_average(x), x.dtype)]
        if bounds := self._clamp():
            clamped_limits = np.clip(np.array(limits(x.dtype), object), *bounds)
            low, high = limits(x.dtype)
            if not all(low <= each <= high and each == int(each) for each in clamped_limits):
                return None
            low, high = np.array([int(each) for each in clamped_limits], x.dtype)
            return [Expected(np.minimum(np.maximum(x, low), high), x.dtype)]
        return self._chosen(x, np.array(self.options.get("value", 0), x.dtype))

    def _of_quantized(self, t):
        """None if the result is a float."""
        axes, axis = self._axes(t), t.axis
        if axis in axes or "dtype" in self.options:
            return None
        if self.name in ("min", "max", "mean") and axis and not self.options.get("keepdims"):
            axis -= sum(each < t.axis for each in axes)

        def code_for(value):
            value = np.full([1] * t.ndim, value)
            return codes_for(value, t.scale, t.zero_point, t.dtype, t.axis)

        if self.name in ("mean", "avg_pool"):
            steps = self._rounded_average(t.codes - zero_points(t))
            results = [Expected(steps + along(t.zero_point, axis, steps.ndim), t.dtype)]
        elif bounds := self._clamp():
            results = [Expected(np.clip(t.codes, *map(code_for, bounds)), t.dtype)]
        else:
            results = self._chosen(t.codes, code_for(self.options.get("value", 0)))
        if results and not self.name.startswith("arg"):
            results[0] = results[0]._replace(quantization=(t.scale, t.zero_point, axis))
        return results

    def _of_reals(self, x, dtype, is_rounded):
        """`is_rounded` says that the input loses digits on its way to the arithmetic's type."""
        result_type = np.dtype(self.options.get("dtype", dtype))
        is_wide = result_type == "float64"
        error, rounding = (FLOAT64_ERROR, 2.0**-53) if is_wide else (SUM_ERROR, ROUNDING)
        long, count = x.astype(np.longdouble), self._count(x)
        match self.name:
            case "sum" | "mean" | "sum_squares":
                terms = long * long if self.name == "sum_squares" else long
                divisor = count if self.name == "mean" else 1
                y, magnitude = (self._fold(np.add, each) / divisor for each in (terms, abs(terms)))
                allowed = error * magnitude
            case "prod":
                fractions, exponents = np.frexp(long)  # Even longdouble could overflow on the way.
                logs = self._fold(np.add, np.log2(abs(fractions)))
                whole = np.where(np.isfinite(logs), np.rint(logs), 0)
                y = np.exp2(logs - whole) * self._fold(np.multiply, np.sign(x))
                y = np.ldexp(y, self._fold(np.add, exponents) + whole.astype(int))
                allowed = (2 * count + 2) * rounding * abs(y)
                allowed += np.finfo("float64" if is_wide else "float32").tiny  # A GPU may flush it.
            case "var" | "std":
                deviations = long - long.mean(self._axes(x), keepdims=True)
                y = self._fold(np.add, deviations**2) / max(count - self.options.get("ddof", 0), 0)
                # The mean that is subtracted can be no better than one float.
                slack = 4 * rounding * abs(long).max(initial=0, where=np.isfinite(x))
                if self.name == "var":
                    allowed = error * y + slack * (slack + is_rounded * np.sqrt(y))
                else:
                    y = np.sqrt(y)
                    allowed = error * y + slack
            case "l2_normalize":
                squares = np.add.reduce(long * long, self._axes(x), keepdims=True)
                squares = np.asarray(self.options.get("sum_squares", squares), np.longdouble)
                norm = np.sqrt(np.maximum(squares, self.options.get("epsilon", 1e-12)))
                y = np.where((x == 0) & (norm == 0), 0, long / norm)
                allowed = error * abs(y)
            case "avg_pool" | "l2_pool":
                y, allowed = self.reference(x), error * self.reference(abs(x))
            case "activate" | "batch_norm":
                y, allowed = self.reference(x), 0
                if self._activation()[0] not in EXACT_ACTIVATIONS:
                    allowed = (FLOAT64_ERROR if is_wide else ACTIVATION_ERROR) * np.fmax(abs(y), 1)
                if self.name == "batch_norm":
                    allowed += 16 * rounding * self._batch_norm_terms(x, is_rounded)
                else:
                    allowed += is_rounded * rounding * abs(y)
            case _:
                y, *indices = as_tuple(self.reference(x.astype(dtype)))
                first = Expected(y, "int64" if self.name.startswith("arg") else result_type)
                return [first, *(Expected(each, each.dtype) for each in indices)]
        return [Expected(y, result_type, allowed)]

    def _batch_norm_terms(self, x, is_rounded):
        """The sizes of what is rounded on the way. No activation that is used magnifies much."""
        scaled, moved = (self.reference(each, activation=None, beta=None) for each in (x, 2 * x))
        return (
            abs(scaled) + abs(self.reference(x, activation=None)) + is_rounded * abs(moved - scaled)
        )


def every_typed_operator(rng, shape):
    """Calls for an NCHW input."""
    return [
        *(Typed(call.name, *call.args, **call.options) for call in every_operator(rng, shape)),
        Typed("max_pool", 2),
        Typed("pad", ((0, 0), (0, 0), (2, 0), (1, 3)), value=1),
        Typed("activate", activation="relu6"),
        Typed("astype", "float32"),
        Typed("quantize", 0.37, 5),
    ]


def random_reduction(rng, name):
    """A call and a shape."""
    shape = [pick(rng, [1, 2, 3, 4, 7, 9]) for _ in range(rng.integers(1, 5))]
    shape[rng.integers(len(shape))] = pick(rng, LENGTHS[:-1])
    axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.5)
    return Typed(name, pick(rng, [axes] * 5 + [None]), keepdims=pick(rng, [False, True])), shape


def random_pool(rng, name):
    """A call, each of whose windows holds an element, and a shape."""
    layout = pick(rng, ["W", "NWC", "HW", "HWC", "CHW", "NCHW", "NHWC", "NHCW", "DHW", "NDHWC"])
    axes = spatial_axes(len(layout), layout)
    size, stride = rng.integers(1, [[6], [4]], (2, len(axes)))
    padding = rng.integers(0, size[:, None], (len(axes), 2))
    shape = np.array([pick(rng, [1, 2, 3, 4, 17]) for _ in layout])
    shape[axes] = size + rng.integers(0, 200 ** (1 / len(axes)), len(axes))
    options = {"layout": layout, "ceil_mode": pick(rng, [False, True])}
    options["return_indices" if name == "max_pool" else "exclude_padding"] = rng.random() < 0.5
    pairs = pick(rng, [tuple(map(tuple, padding.tolist()))] * 3 + ["same"])
    call = Typed(name, tuple(size.tolist()), tuple(stride.tolist()), pairs, **options)
    return call, shape.tolist()
