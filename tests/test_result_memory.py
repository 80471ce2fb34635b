"""The memory of large results is recycled, and they stay ordinary arrays."""

import numpy as np
import pytest

import lanewise as lw

pytestmark = pytest.mark.large

COUNT = 10_000_000


def filled(value, count=COUNT):
    return lw.astype(np.broadcast_to(np.uint8(value), count), "float32")


def test_a_freed_result_serves_the_next_and_a_live_one_does_not():
    first, second = filled(1), filled(2)
    address = first.ctypes.data
    del first
    other = np.ones(COUNT, np.float32)  # NumPy's own arrays are left alone.
    third, fourth = filled(3), filled(4)
    assert third.ctypes.data == address
    for value, array in enumerate([other, second, third, fourth], 1):
        assert array.min() == array.max() == value


def test_a_result_owns_its_data_and_can_grow():
    y = filled(7)
    assert y.flags.owndata and y.base is None
    y.resize(COUNT + 5, refcheck=False)
    assert (y[:COUNT] == 7).all() and not y[COUNT:].any()


@pytest.mark.process
def test_sizes_that_never_repeat_leave_memory_flat(run_python):
    code = f"""
        import numpy as np, lanewise as lw
        def pages():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[0])
        for extra in range(30):
            lw.astype(np.broadcast_to(np.uint8(1), {COUNT} + extra), "float32")
            if extra == 2:
                before = pages()
        print(pages() - before < 1000)
    """
    assert run_python(code) == "True"
