"""The rules that all operators share hold for integers, bool, bfloat16 and float64."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from arrays import ARRANGEMENTS, pick
from calls import POOLS, REDUCTIONS, batch_norm_call, bits, blank_like, like
from typed import (
    LENGTHS,
    OTHER_TYPES,
    Typed,
    every_typed_operator,
    random_pool,
    random_reduction,
    rearranged,
)

import lanewise as lw

SHAPE = (2, 3, 9, 19)
WIDER_THAN_A_BYTE = [
    *(name for name in OTHER_TYPES if np.dtype(name).itemsize > 1 and name != "bfloat16"),
    "float16",
    "float32",
]


def swapped(x):
    return x.astype(x.dtype.newbyteorder()) if isinstance(x, np.ndarray) else x


@pytest.mark.parametrize("name", REDUCTIONS)
def test_random_reductions(rng, sweep, name):
    for dtype in sweep(OTHER_TYPES * 6):
        call, shape = random_reduction(rng, name)
        call.check(rearranged(rng, call.sample(rng, shape, dtype)))


@pytest.mark.parametrize("name", POOLS)
def test_random_pools(rng, sweep, name):
    for dtype in sweep(OTHER_TYPES * 8, 2):
        call, shape = random_pool(rng, name)
        call.check(rearranged(rng, call.sample(rng, shape, dtype)))


@pytest.mark.parametrize("name", [*REDUCTIONS, "l2_normalize"])
def test_every_tail_along_across_and_between_rows(rng, sweep, name):
    for dtype, length in sweep(product(OTHER_TYPES, LENGTHS)):
        short = pick(rng, [2, 3, 4, 5])
        call = Typed(name, pick(rng, [0, 1]))
        shape = pick(rng, [(short, length), (length, short)])
        call.check_guarded(call.sample(rng, shape, dtype))


@pytest.mark.parametrize("window", [(2, 2, 0), (3, 2, 1), (3, 1, 1)], ids=str)
def test_every_tail_of_the_common_windows(rng, sweep, window):
    pools = [partial(Typed, name) for name in POOLS]
    pools.append(partial(Typed, "max_pool", return_indices=True))
    for dtype, length in sweep(product(OTHER_TYPES, LENGTHS[:-1])):
        planar, interleaved = (1, 4, length + 1), (3, length + 1, pick(rng, [2, 3, 4]))
        shape, layout = pick(rng, [(planar, "CHW"), (interleaved, "HWC"), ((3, 4, length), "HWC")])
        call = pick(rng, pools)(*window, layout=layout)
        call.check_guarded(call.sample(rng, shape, dtype))


def test_every_tail_of_maps_and_borders(rng, sweep):
    for dtype, length in sweep(product(OTHER_TYPES, LENGTHS), 4):
        shape, axis = pick(rng, [(3, length), (length, 3)]), pick(rng, [0, 1])
        norm = batch_norm_call(rng, shape[axis], layout=("CW", "WC")[axis], activation="relu")
        mode = pick(rng, ["constant", "edge", "reflect", "symmetric", "wrap"])
        calls = [
            Typed("batch_norm", *norm.args, **norm.options),
            Typed("activate", activation=pick(rng, ["relu6", "tanh", "abs"])),
            Typed("pad", ((1, 2), (4, 3)), mode, value=1),
        ]
        call = pick(rng, calls)
        call.check_guarded(call.sample(rng, shape, dtype))


def test_out_may_have_any_strides(rng, sweep):
    for dtype, call in sweep(product(OTHER_TYPES, every_typed_operator(rng, SHAPE)), 3):
        x = call.sample(rng, SHAPE, dtype)
        out = like(like(call(x), blank_like), partial(rearranged, rng))
        assert call(x, out=out) is out
        call.verify(x, out)


def test_out_may_be_the_input(rng, sweep):
    calls = [
        Typed("activate", activation="relu6"),
        Typed("max_pool", 3, 1, 1),
        Typed("pad", 0),
        Typed("max", ()),
    ]
    cases = [*product(calls, OTHER_TYPES)]
    cases += product([Typed("avg_pool", 3, 1, 1)], ["uint8", "int16", "float64"])
    cases += product([Typed("l2_normalize"), Typed("l2_normalize", 1)], ["bfloat16", "float64"])
    for call, dtype in sweep(cases, 2):
        x = call.sample(rng, SHAPE, dtype)
        y = rearranged(rng, x)
        call.verify(x, call(y, out=y))


def test_out_may_be_the_input_seen_as_another_type(rng, sweep):
    for source, result in sweep([("int32", "float32"), ("uint8", "float32"), ("float64", "int8")]):
        call = Typed("astype", result)
        x, memory = call.sample(rng, 5000, source), np.empty(40_000, np.uint8)
        y, out = (memory.view(dtype)[: x.size] for dtype in (source, result))
        y[...] = x
        call.verify(x, call(y, out=out))


@pytest.mark.usefixtures("four_threads")
def test_work_that_is_split_among_threads_keeps_its_bits(rng, sweep):
    shape = (2, 5, 67, 131)
    calls = [*every_typed_operator(rng, shape), *(Typed(name) for name in REDUCTIONS)]
    for call in sweep(calls, 2):
        x = call.sample(rng, shape, pick(rng, OTHER_TYPES))
        x = ARRANGEMENTS[pick(rng, ["C order", "F order"])](x)
        lw.set_num_threads(4)
        results = call.check(x)
        lw.set_num_threads(1)
        assert bits(call(x)) == bits(results), f"{call} on {x.dtype}"


def test_a_broadcast_input(rng, sweep):
    for call in sweep(every_typed_operator(rng, SHAPE)):
        row = call.sample(rng, pick(rng, [(3, 1, 1), (19,)]), pick(rng, OTHER_TYPES))
        call.check(np.broadcast_to(row, SHAPE))


def test_empty_inputs(sweep):
    for dtype in sweep(OTHER_TYPES):
        x = np.zeros((2, 0), dtype)
        assert lw.sum(x, 1).tolist() == [0, 0]
        assert lw.prod(x, 1).tolist() == [1, 1]
        assert np.isnan(lw.mean(x, 1)).all()
        assert lw.pad(x, ((0, 0), (1, 0)), value=1).tolist() == [[1], [1]]


def test_a_full_reduction_gives_a_scalar_of_its_type(sweep):
    for dtype in sweep(OTHER_TYPES):
        assert type(lw.max(np.ones(3, dtype))) is np.dtype(dtype).type


def test_swapped_bytes_in_the_input_and_in_every_operand(rng, sweep):
    calls = every_typed_operator(rng, SHAPE)
    calls.append(Typed("l2_normalize", sum_squares=rng.uniform(1, 2, (*SHAPE[:3], 1))))
    for dtype, call in sweep(product(WIDER_THAN_A_BYTE, calls), 4):
        options = {key: swapped(value) for key, value in call.options.items()}
        x = call.sample(rng, SHAPE, dtype)
        results = Typed(call.name, *map(swapped, call.args), **options)(rearranged(rng, swapped(x)))
        call.verify(x, results, "swapped")


@pytest.mark.usefixtures("target")
def test_swapped_bytes_are_not_taken_for_native_ones():
    x = np.ones(4, np.float32)
    assert lw.sum(x) == lw.sum(swapped(x)) == lw.sum(x) == 4


@pytest.mark.usefixtures("target")
def test_a_plan_may_hold_swapped_constants():
    mean, var, table = np.array([1, 2], ">f8"), np.array([4, 16], ">f4"), np.array([1, 258], ">i2")
    x = np.array([[3, 10]], ">u2")
    plan = lw.configure(lambda x: (lw.batch_norm(x, mean, var, epsilon=0), table, x), x)
    assert bits(plan.run(x)) == bits((np.float32([[1, 2]]), np.int16([1, 258]), np.uint16(x)))


def test_types_that_differ_only_in_name_are_alike(rng, sweep):
    for code in sweep("lLqQ"):
        Typed("max", 0).check(np.arange(12, dtype=code).reshape(3, 4))


def test_python_lists_have_the_types_that_numpy_gives_them():
    assert bits(lw.sum([1, 2, 3])) == bits(np.int64(6))
    assert bits(lw.mean([0.1, 0.1])) == bits(np.float64(0.1))
    assert bits(lw.max([False, True])) == bits(np.True_)
