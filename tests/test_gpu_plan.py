"""Plans for a GPU, which take arrays or tensors."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import ARRANGEMENTS, in_order, is_poison, normal, poisoned
from calls import Call, batch_norm_call, bits, blank_like, like

import lanewise as lw
from lanewise.backends.device import find_device

SHAPE = (2, 3, 6, 7)
SILU = Call("activate", activation="silu")
POOL = Call("max_pool", 3, 2, 1)


def branches(x):
    """One intermediate has three readers, and one result is also read."""
    y = SILU(x)
    pooled = POOL(y)
    return lw.sum(y, -1), pooled, SILU(pooled), lw.l2_normalize(SILU(y))


def test_arrays_give_arrays_and_tensors_give_tensors(gpu_id, rng):
    x = normal(rng, SHAPE)
    plan = lw.configure(POOL, lw.TensorInfo(SHAPE, "float32"), device=gpu_id)
    array, tensor = plan.run(x), plan.run(lw.to_device(x, gpu_id))
    assert (type(array), tensor.device, plan.device) == (np.ndarray, gpu_id, gpu_id)
    POOL.verify(x, array)
    POOL.verify(x, tensor.numpy())


def test_a_full_reduction_of_an_array_is_a_scalar(gpu_id):
    x = np.ones(9, np.float32)
    total = lw.configure(lw.sum, x, device=gpu_id).run(x)
    assert (type(total), total) == (np.float32, 9)


def test_the_device_is_that_of_the_examples_unless_one_is_named(gpu_id, rng):
    x = normal(rng, SHAPE)
    there, here = lw.to_device(x, gpu_id), lw.to_device(x, "cpu")
    assert lw.configure(SILU, there).device == gpu_id
    assert lw.configure(SILU, here).run(here).device == "cpu"
    assert lw.configure(SILU, there, device="cpu").device == "cpu"
    assert lw.configure(SILU, here, device=gpu_id).device == gpu_id
    with pytest.raises(ValueError, match=f"configure: the inputs are on cpu and {gpu_id}"):
        lw.configure(lambda a, b: (SILU(a), SILU(b)), there, here)


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_inputs_and_out_may_have_other_strides_than_the_examples(gpu_id, rng, arrangement):
    x, arrange = normal(rng, SHAPE), ARRANGEMENTS[arrangement]
    plan = lw.configure(SILU, x, device=gpu_id)
    expected = plan.run(x)
    for source, out in [(arrange(x), poisoned(SHAPE)), (x, arrange(poisoned(SHAPE)))]:
        tensors = lw.to_device(source, gpu_id), lw.to_device(out, gpu_id)
        for each, each_out in [(source, out), tensors]:
            assert plan.run(each, out=each_out) is each_out
            assert bits(np.asarray(each_out)) == bits(expected)


@pytest.mark.parametrize("place", ["cpu", "gpu"])
def test_constants_are_copied_at_configure(gpu_id, rng, place):
    x, call = normal(rng, SHAPE), batch_norm_call(rng, 3, activation="relu")
    mean, var = call.args
    own_mean, own_var = mean.copy(), lw.to_device(var, gpu_id if place == "gpu" else place)
    plan = lw.configure(Call("batch_norm", own_mean, own_var, **call.options), x, device=gpu_id)
    own_mean[:] = np.nan
    lw.activate(own_var, "silu", out=own_var)
    for each in (x, in_order(x, (0, 2, 3, 1))):  # The second is scheduled only now.
        call.verify(x, plan.run(each))


def test_constants_may_be_big_endian(gpu_id):
    squares, whole = np.array([[4], [16]], ">f8"), np.array([1, 258], ">i2")
    x = np.float32([[2, 6], [4, 8]])
    plan = lw.configure(
        lambda x: (lw.l2_normalize(x, sum_squares=squares), whole), x, device=gpu_id
    )
    assert bits(plan.run(x)) == bits((np.float32([[1, 3], [1, 2]]), np.int16([1, 258])))


def test_a_chain_with_branches_matches_its_steps(gpu_id, rng):
    x = normal(rng, SHAPE)
    tensor = lw.to_device(x, gpu_id)
    plan, expected = lw.configure(branches, tensor), like(branches(tensor), np.asarray)
    assert bits(plan.run(x)) == bits(expected)
    assert bits(like(plan.run(tensor), np.asarray)) == bits(expected)
    out = like(expected, lambda y: lw.to_device(blank_like(y), gpu_id))
    assert plan.run(tensor, out=out) is out
    assert bits(like(out, np.asarray)) == bits(expected)


@pytest.mark.parametrize("as_tensors", [False, True])
def test_results_may_replace_inputs_that_are_still_needed(gpu_id, rng, as_tensors):
    a, b = normal(rng, (2, *SHAPE))
    plan = lw.configure(lambda a, b: (SILU(a), SILU(b)), a, b, device=gpu_id)
    expected = plan.run(a, b)
    if as_tensors:
        a, b = lw.to_device(a, gpu_id), lw.to_device(b, gpu_id)
    plan.run(a, b, out=(b, a))
    assert bits((np.asarray(b), np.asarray(a))) == bits(expected)


def test_an_input_may_be_returned_unused_or_left_on_the_host(gpu_id, rng):
    a, b = normal(rng, (2, *SHAPE))
    plan = lw.configure(lambda a, b: a, a, b, device=gpu_id)
    tensor = lw.to_device(a, gpu_id)
    copy = plan.run(tensor, b)
    SILU(tensor, out=tensor)
    assert bits(copy.numpy()) == bits(plan.run(a, b)) == bits(a)


def test_one_tensor_cannot_take_two_results(gpu_id, rng):
    tensor, out = (lw.to_device(each, gpu_id) for each in (normal(rng, SHAPE), poisoned(SHAPE)))
    plan = lw.configure(lambda x: (SILU(x), SILU(SILU(x))), tensor)
    with pytest.raises(ValueError, match="share memory"):
        plan.run(tensor, out=(out, out))
    assert is_poison(out.numpy())


def test_wrong_inputs_are_refused(gpu_id, rng):
    x = normal(rng, SHAPE)
    there, here = lw.to_device(x, gpu_id), lw.to_device(x, "cpu")
    plan, cpu_plan = lw.configure(SILU, there), lw.configure(SILU, x)
    for run, error, message in [
        (lambda: plan.run(here), ValueError, f"on cpu, but the plan is for {gpu_id}"),
        (lambda: cpu_plan.run(there), ValueError, f"on {gpu_id}, but the plan is for cpu"),
        (lambda: plan.run(lw.to_device(x[1:], gpu_id)), ValueError, "has shape"),
        (lambda: plan.run(lw.to_device(x.astype("float16"), gpu_id)), TypeError, "float16"),
        (lambda: plan.run(there, there), TypeError, "takes 1 input"),
        (lambda: plan.run(there, out=x), TypeError, "out must be a Tensor"),
        (lambda: plan.run(x, out=there), TypeError, "out must be a NumPy array"),
    ]:
        with pytest.raises(error, match=f"Plan.run: .*{message}"):
            run()


def test_explain_names_the_device_the_steps_and_their_groups(gpu_id):
    plan = lw.configure(lambda x: POOL(SILU(x)), lw.TensorInfo(SHAPE, "float32"), device=gpu_id)
    text = plan.explain()
    assert text.startswith(f"Plan for {gpu_id} ({find_device(gpu_id).name})")
    assert re.search(r"activate \+ max_pool: .*\n  window: .* groups? of \d+ items?\n  reads", text)
    assert "Moves 1,296 bytes, with 0 of workspace" in text


def test_validate_refuses_what_configure_does(gpu_id):
    fits = lw.TensorInfo(SHAPE, "float32")
    too_large = lw.TensorInfo((find_device(gpu_id).max_allocation // 4 + 1,), "float32")
    assert lw.validate(SILU, fits, device=gpu_id)
    for function, info, device, error, message in [
        (SILU, fits, "opencl:99", ValueError, "no device"),
        (SILU, fits, "abacus", ValueError, "no device"),
        (lw.sum, too_large, gpu_id, MemoryError, "smaller batches"),
        (
            Call("pad", too_large.shape[0]),
            lw.TensorInfo((1,), "float32"),
            gpu_id,
            MemoryError,
            "pad",
        ),
    ]:
        status = lw.validate(function, info, device=device)
        assert not status
        with pytest.raises(error, match=message) as raised:
            lw.configure(function, info, device=device)
        assert status.message == str(raised.value)


def test_several_threads_run_one_plan(gpu_id, rng):
    inputs = list(normal(rng, (6, *SHAPE)))
    plan = lw.configure(branches, inputs[0], device=gpu_id)
    expected = [[bits(plan.run(x))] * 20 for x in inputs]

    def run(x):
        both = [x, lw.to_device(x, gpu_id)]
        return [bits(like(plan.run(each), np.asarray)) for each in both * 10]

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(run, inputs)) == expected
