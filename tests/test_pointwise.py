"""Arithmetic, comparisons and the functions of one array, against NumPy."""

import itertools
import math
import operator

import ml_dtypes
import numpy as np
import pytest
from arrays import ARRANGEMENTS, TAIL_LENGTHS, guarded, normal, pick, poisoned, with_special_values
from conftest import GPUS
from numpy.testing import assert_allclose, assert_array_equal
from typed import INTEGERS, WHOLE, integers, quantized_sample

import lanewise as lw

pytestmark = [
    pytest.mark.usefixtures("target"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

ARITHMETIC = ("add", "subtract", "multiply", "divide", "minimum", "maximum")
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
BINARY = (*ARITHMETIC, *COMPARISONS, "logical_and", "logical_or")
TYPES = (*WHOLE, "float16", "float32", "float64")
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "sqrt", "tanh")},
    "erf": np.vectorize(math.erf, otypes="d"),
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def sample(rng, shape, dtype):
    if dtype in WHOLE:
        x = integers(rng, shape, dtype)
    else:
        x = with_special_values(rng, normal(rng, shape, dtype))
    return np.where(rng.random(shape) < 0.3, np.ones((), dtype), x)  # So that some are equal.


def assert_same(result, expected, name=""):
    """To the bit, except for a GPU's division."""
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape), name
    if name == "divide":
        assert_allclose(result, expected, rtol=2.5 * np.finfo(expected.dtype).eps, atol=1e-7)
    else:
        assert_array_equal(result, expected, name)


def check(name, *operands):
    try:
        expected = getattr(np, name)(*operands)
    except (TypeError, OverflowError) as error:
        with pytest.raises(
            TypeError if isinstance(error, TypeError) else OverflowError, match=name
        ):
            getattr(lw, name)(*operands)
    else:
        assert_same(getattr(lw, name)(*operands), expected, name)


@pytest.mark.parametrize("name", BINARY)
def test_every_pair_of_types(rng, sweep, name):
    for a, b in sweep(itertools.product(TYPES, TYPES), 2):
        check(name, sample(rng, 131, a), sample(rng, 131, b))


@pytest.mark.parametrize("name", BINARY)
def test_a_python_number_takes_the_type_beside_it(rng, sweep, name):
    for dtype, number in sweep(itertools.product(TYPES, (True, 1, -3, 300, 0.5)), 2):
        x = sample(rng, 37, dtype)
        check(name, x, number)
        check(name, number, x)


def test_comparisons_of_integers_are_exact():
    top = np.array([2**63 - 1, 2**63, 2**64 - 1, 0], np.uint64)
    signed = np.array([2**63 - 2, 2**63 - 1, -1, 0])
    assert lw.greater(top, signed).tolist() == [True, True, True, False]
    assert lw.equal(signed, top).tolist() == [False, False, False, True]
    assert lw.less(signed, 2**63).all()
    assert lw.greater(top, -1).all()
    assert lw.less(top, 10**400).all()


def test_a_number_beside_float16_is_not_rounded_to_it():
    assert lw.divide(np.float16([32768]), 65536) == 0.5
    assert lw.equal(np.float16([0.1]), 0.1)


def test_bfloat16(rng):
    a, b = normal(rng, (2, 70), ml_dtypes.bfloat16)
    assert_same(lw.multiply(a, b), a * b)
    assert lw.add(a, 1.5).dtype == lw.add(a, np.uint8(1)).dtype == a.dtype
    assert lw.add(a, np.float16(1)).dtype == lw.add(a, np.int16(1)).dtype == np.float32


def test_any_byte_but_zero_is_true():
    mask = np.uint8([255, 2, 0, 1] * 20).view(bool)
    plain = mask.view(np.uint8) != 0
    assert lw.equal(mask, plain).all()
    assert lw.logical_and(mask, mask).view(np.uint8).max() == 1
    assert_array_equal(lw.where(mask, 1.0, 0.0), plain)
    assert_array_equal(lw.add(mask, np.int8(0)), plain)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_every_tail_stays_inside_its_arrays(rng, dtype):
    for n, side in itertools.product(TAIL_LENGTHS, ("start", "end")):
        mask, a, b = [guarded(sample(rng, n, each), side) for each in ("bool", dtype, dtype)]
        out = guarded(poisoned(n, dtype), side)
        assert_same(lw.where(mask, a, b, out=out), np.where(mask, a, b))
        assert_same(lw.less(a, b, out=mask), a < b)


def test_random_broadcasts_and_strides(rng, sweep, four_threads):
    for _ in sweep(range(400), 8):
        shape = [pick(rng, [1, 2, 3, 4, 7, 9, 33, 70]) for _ in range(rng.integers(1, 4))]
        shape[rng.integers(len(shape))] *= pick(rng, [1, 1, 9])
        dtype = pick(rng, ["float32", "float32", "float16", "uint8", "uint32", "float64"])

        def operand(dtype, shape=shape):
            own = [n if rng.random() < 0.7 else 1 for n in shape][pick(rng, [0, 0, 1]) :] or [1]
            return ARRANGEMENTS[pick(rng, ["C order"] * 6 + [*ARRANGEMENTS])](
                sample(rng, own, dtype)
            )

        name = pick(rng, ["where", "where", "subtract", "multiply", "maximum", "less"])
        operands = [operand("bool")] * (name == "where") + [operand(dtype), operand(dtype)]
        expected = getattr(np, name)(*operands)
        out = pick(rng, ARRANGEMENTS.values())(poisoned(expected.shape, expected.dtype))
        assert_same(getattr(lw, name)(*operands, out=pick(rng, [None, out])), expected)


def test_out_may_be_either_operand_or_overlap_one(rng):
    a, b = normal(rng, (2, 300, 70))
    expected = a - b
    for i in range(2):
        operands = a.copy(), b.copy()
        assert_same(lw.subtract(*operands, out=operands[i]), expected)
    expected = a - a[0]
    assert_same(lw.subtract(a, a[0], out=a), expected)


def test_a_result_keeps_the_order_of_the_largest_operand(rng):
    assert lw.multiply(normal(rng, 5), normal(rng, (4, 5)).copy("F")).flags.f_contiguous


def test_nothing_and_single_values():
    assert lw.add(np.ones((0, 3)), np.ones(3)).shape == (0, 3)
    assert lw.add(np.float32(1), 2) == np.float32(3)
    assert lw.where(True, 2, 3.5) == 2
    assert lw.maximum([1, 5], [[2], [7]]).tolist() == [[2, 5], [7, 7]]


@pytest.mark.parametrize("axis", [None, 1])
def test_a_quantized_tensor_takes_part_as_its_values(rng, axis):
    t = quantized_sample(rng, (5, 7), "int8", axis)
    assert_same(lw.maximum(t, 0.5), np.maximum(lw.dequantize(t), np.float32(0.5)))


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_over_the_whole_range(rng, target, name, dtype):
    info = np.finfo(dtype)
    least = info.minexp + 3 if target in GPUS else info.minexp - info.nmant
    sizes = 2.0 ** rng.uniform(least, info.maxexp - 3, 3000)
    edges = [0, np.inf, np.nan, 1, 8192, *np.log([info.max, info.tiny]) * 0.9999]
    x = np.concatenate([sizes, edges, rng.uniform(0, 5, 3000), rng.uniform(0, 800, 3000)])
    x = np.concatenate([x, -x]).astype(dtype)
    expected = FUNCTIONS[name](x.astype(np.float64)).astype(dtype)
    rtol = (2e-5 if name == "tanh" else 1e-6) if dtype == "float32" else 1e-14
    atol = rtol if name in ("sin", "cos") and target in GPUS else info.tiny
    assert_allclose(getattr(lw, name)(x), expected, rtol=rtol, atol=atol)


@pytest.mark.cpu_only
def test_exp_reaches_subnormal_results():
    assert_allclose(lw.exp(np.float32([-100, -103.5])), np.exp([-100, -103.5]), atol=1.5e-45)


@pytest.mark.parametrize("name", ["floor", "ceil", "rint", "negative", "abs", "square"])
def test_exact_functions(rng, sweep, name):
    for dtype in sweep(["float16", "float32", "float64"]):
        edges = [0, 0.25, 0.5, 1.5, 2.5, 2**23 - 0.5, 2**23 + 1, 2**52 - 0.5, 1e30, np.inf, np.nan]
        x = np.array([*edges, *rng.uniform(0, 9, 99)]).astype(dtype)
        x = np.concatenate([x, -x])
        result, expected = getattr(lw, name)(x), getattr(np, name)(x)
        assert_same(result, expected)
        assert_array_equal(np.signbit(result[x == x]), np.signbit(expected[x == x]))
    for dtype in sweep(INTEGERS):
        x = integers(rng, 70, dtype)
        if name in ("floor", "ceil"):
            assert_same(getattr(lw, name)(x), x)
        else:
            check(name, x)


def test_integers_give_the_float_types_of_numpy(sweep):
    for dtype in sweep(WHOLE):
        x = np.ones(3, dtype)
        assert lw.exp(x).dtype == lw.sqrt(x).dtype == lw.rsqrt(x).dtype == np.exp(x).dtype


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 7, 100, -1, -2, 0.5, -0.5, 2.2, -1.3, 3.0])
def test_powers(rng, dtype, exponent):
    x = np.array([*rng.uniform(-1.1, 1.1, 99), 0, np.inf, np.nan], dtype)
    result = lw.power(x, exponent)
    assert result.dtype == dtype
    rtol, atol = max(1e-5, np.finfo(dtype).eps), np.finfo(dtype).tiny
    assert_allclose(result, (x.astype(np.float64) ** exponent).astype(dtype), rtol, atol)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_fractional_powers_of_minus_infinity(dtype):
    x = np.array([-np.inf, -1, 0], dtype)
    assert_same(lw.power(x, 1.5), np.array([np.inf, np.nan, 0], dtype))
    assert_same(lw.power(x, -1.5), np.array([0, np.nan, np.inf], dtype))


def test_powers_of_integers_wrap(rng):
    x = integers(rng, 50, "int16")
    assert_same(lw.power(x, 5), x**5)
    assert_same(lw.power(x, np.int64(2)), x.astype(np.int64) ** 2)


def test_tanh_of_zero_is_not_negative():
    assert not np.signbit(lw.tanh(np.float32(0)))


def test_pythons_operators(rng):
    a, b = normal(rng, (2, 4, 5))
    names = ("add", "sub", "mul", "truediv", "lt", "le", "gt", "ge", "eq", "ne")

    def formulas(x):
        pairs = [(x, b), (b, x), (x, 2), (2, x), (np.float32(2), x)]
        results = [getattr(operator, name)(*pair) for name in names for pair in pairs]
        return *results, -x, abs(x), x**2, ~(x > 0) & (x > b) | (b > 1)

    for result, expected in zip(lw.configure(formulas, a).run(a), formulas(a), strict=True):
        assert result.dtype == expected.dtype
        assert_allclose(result, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("error", "message", "function"),
    [
        (ValueError, r"add: shapes \(2, 3\) and \(2,\) do not", lambda x: x + x[:, 0]),
        (TypeError, "add: b must be an array, not None", lambda x: lw.add(x, None)),
        (TypeError, "add: b has dtype complex", lambda x: lw.add(x, 1j)),
        (OverflowError, "add: 300 is out of bounds for uint8", lambda x: x + 300),
        (TypeError, "take bools, not uint8", lambda x: x & x),
        (TypeError, "negative: bools cannot", lambda x: -(x > 0)),
        (ValueError, "power: an integer has no negative powers", lambda x: x**-1),
        (ValueError, "power: exponent must be within", lambda x: x**1e300),
        (TypeError, "power: exponent must be a real number", lambda x: x**x),
        (TypeError, "sum: where must hold bools", lambda x: lw.sum(x, where=x / 2)),
        (ValueError, r"mean: where has shape \(2,\)", lambda x: lw.mean(x, where=x[:, 0])),
    ],
)
def test_errors(error, message, function):
    with pytest.raises(error, match=message):
        lw.configure(function, lw.TensorInfo((2, 3), "uint8"))


@pytest.mark.parametrize("name", ["sum", "mean"])
def test_reductions_where(rng, sweep, name):
    cases = itertools.product(
        [(5, 40, 1), (40, 33), (5, 1, 33), ()],
        [None, 1, (0, 2), 2],
        ["float32", "float16", "uint8"],
    )
    for shape, axis, dtype in sweep(cases, 3):
        mask = np.asarray(rng.random(shape) < 0.7)
        x = (normal(rng, (5, 40, 33)) + 4).astype(dtype)
        if dtype != "uint8":
            x[~np.broadcast_to(mask, x.shape)] = np.nan
        keepdims = pick(rng, [False, True])
        result = getattr(lw, name)(x, axis, keepdims=keepdims, where=mask.astype(np.int64) * 7)
        expected = getattr(np, name)(x.astype(np.float64), axis, keepdims=keepdims, where=mask)
        assert (result.shape, result.dtype) == (expected.shape, getattr(np, name)(x).dtype)
        assert_allclose(result, expected, rtol=1e-3 if dtype == "float16" else 1e-5)
