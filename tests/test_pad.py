"""`pad` is `numpy.pad`."""

import numpy as np
import pytest
from arrays import ARRANGEMENTS, TAIL_LENGTHS, floats, normal, pick
from calls import Call

import lanewise as lw

pytestmark = pytest.mark.usefixtures("target")
every_mode = pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])


@every_mode
def test_every_tail_length(rng, mode):
    for length in TAIL_LENGTHS:
        x = normal(rng, (2, length), pick(rng, ["float32", "float16"]))
        Call("pad", ((1, 0), (2, 3)), mode).check_guarded(x)


@every_mode
def test_random_widths_and_strides(rng, mode, dtype):
    for _ in range(25):
        shape = rng.integers(1, 7, rng.integers(1, 5))
        width = rng.integers(0, shape[:, None], (len(shape), 2)).tolist()
        Call("pad", width, mode).check(pick(rng, ARRANGEMENTS.values())(normal(rng, shape, dtype)))


@pytest.mark.parametrize(
    ("mode", "period"),
    [("reflect", [1, 2, 3, 2]), ("symmetric", [1, 2, 3, 3, 2, 1]), ("wrap", [1, 2, 3])],
)
def test_padding_wider_than_the_axis_repeats_its_period(mode, period):
    x = floats([1, 2, 3])
    for before, after in [(0, 20), (20, 0), (1, 7), (11, 4)]:
        expected = np.take(period, range(-before, 3 + after), mode="wrap").tolist()
        assert lw.pad(x, (before, after), mode).tolist() == expected
        assert lw.pad(x[:, None], ((before, after), (0, 0)), mode)[:, 0].tolist() == expected


@every_mode
def test_an_axis_of_one_element(mode):
    Call("pad", 5, mode).check_guarded(floats([[7]]))


def test_widths_are_spelled_as_in_numpy(rng):
    x = normal(rng, (3, 4))
    for width in [0, 2, (2,), (1, 2), ((1, 2),), ((1,), (2,)), [[0, 1], [2, 3]], np.array([1, 2])]:
        Call("pad", width).check(x)


def test_the_constant_may_be_any_float(rng, dtype):
    for value in (7, -0.1, np.inf, np.nan, np.float32(2.5)):
        Call("pad", 2, value=value).check(normal(rng, (3, 4), dtype))


def test_the_constant_may_not_be_a_time():
    with pytest.raises(TypeError, match="value must be a real number"):
        lw.pad(floats([1]), 1, value=np.timedelta64(5, "ns"))


def test_a_constant_can_pad_an_empty_axis():
    assert lw.pad(np.zeros((0, 1), np.float32), 1, value=7).tolist() == [[7] * 3] * 2


@every_mode
@pytest.mark.usefixtures("four_threads")
def test_work_that_is_split_into_tiles(rng, mode):
    for shape, width in [
        ((40_001,), (5000, 4099)),
        ((101, 113, 3), ((2, 3), (4, 1), (0, 0))),
        ((2, 19, 31, 33), ((0, 0), (0, 0), (1, 1), (1, 1))),
    ]:
        Call("pad", width, mode).check_guarded(normal(rng, shape))
