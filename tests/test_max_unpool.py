"""`max_unpool` assigns into zeros, and never outside the plane."""

import numpy as np
import pytest
from arrays import ARRANGEMENTS, floats, is_poison, normal, pick, poisoned
from calls import Call

import lanewise as lw

pytestmark = pytest.mark.usefixtures("target")
every_index_type = pytest.mark.parametrize("index_dtype", ["int32", "int64"])


@every_index_type
def test_it_puts_maxima_back_where_they_came_from(index_dtype):
    x = floats([[1, 9, -2, -1], [2, 3, -4, -3]])
    values, indices = lw.max_pool(x, 2, return_indices=True, index_dtype=index_dtype)
    assert lw.max_unpool(values, indices, x.shape).tolist() == [[0, 9, 0, -1], [0, 0, 0, 0]]


@every_index_type
def test_any_layout_and_strides(rng, dtype, index_dtype):
    for layout in ["W", "NCW", "HW", "WH", "HWC", "NCHW", "nhwc", "NHCW", "NCDHW", "NDHWC"]:
        x = normal(rng, rng.integers(1, 7, len(layout)), dtype)
        shape = tuple(int(rng.integers(1, 9)) for letter in layout.upper() if letter in "DHW")
        indices = rng.integers(np.prod(shape), size=x.shape, dtype=index_dtype)
        call = Call("max_unpool", pick(rng, ARRANGEMENTS.values())(indices), shape, layout=layout)
        call.check_guarded(x)
        call.check(pick(rng, ARRANGEMENTS.values())(x))


def test_of_duplicate_indices_the_last_in_c_order_wins():
    x, indices = floats([[1, 2], [3, 4]]), np.array([[0, 1], [1, 0]])
    for how, arrange in ARRANGEMENTS.items():
        assert lw.max_unpool(arrange(x), arrange(indices), (1, 3)).tolist() == [[4, 3, 0]], how


@pytest.mark.usefixtures("four_threads")
def test_duplicates_resolve_alike_across_threads(rng):
    for shape, layout in [((201, 203), "HW"), ((67, 25, 27), "CHW"), ((25, 27, 67), "HWC")]:
        indices = rng.integers(40 * 50, size=shape)
        Call("max_unpool", indices, (40, 50), layout=layout).check_guarded(normal(rng, shape))


@pytest.mark.usefixtures("four_threads")
@pytest.mark.parametrize(
    ("bad", "index_dtype"),
    [(-1, "int32"), (12, "int32"), (-1, "int64"), (12, "int64"), (2**32, "int64")],
)
@pytest.mark.cpu_only
def test_an_index_outside_the_plane_is_refused_before_anything_is_written(bad, index_dtype):
    for batch in (1, 5000):
        indices = np.zeros((batch, 2, 2, 2), index_dtype)
        indices.flat[-1] = bad
        out = poisoned((batch, 2, 3, 4))
        with pytest.raises(ValueError, match="max_unpool"):
            lw.max_unpool(np.ones(indices.shape, np.float32), indices, (3, 4), out=out)
        assert is_poison(out)


@pytest.mark.cpu_only
def test_a_bad_index_leaves_the_earlier_outputs_of_a_plan_untouched():
    def both(x, indices):
        return lw.activate(x, "relu"), lw.max_unpool(x, indices, (4,))

    x, out = floats([1, 2]), (poisoned(2), poisoned(4))
    plan = lw.configure(both, x, np.array([0, 3]))
    with pytest.raises(ValueError, match="max_unpool"):
        plan.run(x, np.array([0, 4]), out=out)
    assert all(map(is_poison, out))
    assert plan.run(x, np.array([0, 3]), out=out)[1].tolist() == [1, 0, 0, 2]
