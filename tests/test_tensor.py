"""Tensors: moving data to a device and back, and calling operators where it lives."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from arrays import ARRANGEMENTS, in_order, is_poison, normal, poisoned
from calls import Call, as_tuple, batch_norm_call, bits, blank_like, every_operator, like

import lanewise as lw

SHAPE = (2, 3, 6, 7)
CHANNELS_LAST = (0, 2, 3, 1)


@pytest.fixture(params=["cpu", "gpu"])
def device(request, gpu_id):
    return gpu_id if request.param == "gpu" else "cpu"


def fetched(results):
    return like(results, lw.Tensor.numpy)


def blank_on(device, results):
    return like(results, lambda result: lw.to_device(blank_like(result), device))


def order_of(x):
    return np.argsort(np.abs(x.strides)).tolist()


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_any_array_makes_the_round_trip_and_keeps_its_order_of_axes(device, rng, arrangement):
    x = ARRANGEMENTS[arrangement](normal(rng, SHAPE))
    tensor = lw.to_device(x, device)
    assert (tensor.device, tensor.shape, tensor.dtype) == (device, x.shape, x.dtype)
    assert (tensor.ndim, tensor.nbytes) == (x.ndim, x.nbytes)
    assert bits(tensor.numpy()) == bits(x)
    assert tensor.strides == tensor.numpy().strides == x.copy("K").strides


@pytest.mark.parametrize("code", [*"?bBhHiIqQefd", ">f4", ">i2"])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (5, 7)], ids=str)
def test_every_type_and_rank_makes_the_round_trip(device, rng, code, shape):
    x = np.asarray(rng.integers(0, 100, shape)).astype(code)
    back = lw.to_device(x, device).numpy()
    assert isinstance(back, np.ndarray)
    assert bits(back) == bits(x.astype(x.dtype.newbyteorder("=")))


def test_broadcasts_lists_and_scalars_are_taken(device):
    for x in (np.broadcast_to(np.arange(3.0), (4, 3)), [[1, 2], [3, 4]], np.float16(2), 2.5):
        assert bits(lw.to_device(x, device).numpy()) == bits(np.asarray(x))


def test_a_numpy_scalar_on_the_left_keeps_a_tensor_on_its_device(device):
    tensor = lw.to_device(np.float32([1, 2]), device)
    for result, expected in (np.float32(2) * tensor, [2, 4]), (np.int8(1) < tensor, [False, True]):
        assert (result.device, result.numpy().tolist()) == (tensor.device, expected)
    assert type(np.ones(2) + tensor) is np.ndarray


@pytest.mark.parametrize("size", [5, 1 << 18])
def test_a_tensor_shares_nothing_with_its_source_or_its_copies(device, size):
    x = np.ones(size, np.float32)
    tensor = lw.to_device(x, device)
    x[:] = 2
    tensor.numpy()[:] = 3
    np.array(tensor)[:] = 4
    assert (tensor.numpy() == 1).all()


def test_tensors_move_between_devices(gpu_id, rng):
    x = in_order(normal(rng, SHAPE), CHANNELS_LAST)
    there = lw.to_device(lw.to_device(x, "cpu"), gpu_id)
    back = lw.to_device(there, "cpu")
    assert (there.device, back.device, back.strides) == (gpu_id, "cpu", x.strides)
    assert bits(back.numpy()) == bits(x)
    assert lw.to_device(there, gpu_id.partition(":")[0]) is there
    assert lw.to_device(back, "cpu") is back


def test_a_listed_device_serves_as_its_name(gpu_id):
    cpu, *others = lw.devices()
    best = next(each for each in others if each.id.startswith(gpu_id.partition(":")[0]))
    assert (cpu.id, best.id) == ("cpu", gpu_id)
    for each in (cpu, best):
        assert lw.to_device([1.0], each).device == each.id
        assert lw.configure(lw.sum, np.ones(9, np.float32), device=each).device == each.id
        assert lw.synchronize(each) is None
        assert each.name and 0 < each.max_allocation <= each.memory


def test_a_tensor_is_pickled_with_its_device(device, rng):
    x = normal(rng, SHAPE).T
    copy = pickle.loads(pickle.dumps(lw.to_device(x, device)))
    assert (copy.device, copy.strides) == (device, x.strides)
    assert bits(copy.numpy()) == bits(x)


def test_a_tensor_converts_like_an_array(device):
    pair, half = lw.to_device(np.float32([0, 1.5]), device), lw.to_device(2.5, device)
    assert bits(np.asarray(pair)) == bits(np.float32([0, 1.5]))
    assert bits(np.asarray(pair, np.float64)) == bits(np.float64([0, 1.5]))
    assert (float(half), int(half), bool(half)) == (2.5, 2, True)
    assert not lw.to_device(0.0, device)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(pair)
    with pytest.raises(TypeError):
        float(pair)
    assert repr(pair) == f"Tensor((2,), 'float32', device='{device}')"


def test_a_gpu_tensor_cannot_be_viewed_as_an_array(gpu_id):
    with pytest.raises(ValueError, match="without a copy"):
        lw.to_device([1.0], gpu_id).__array__(copy=False)


@pytest.mark.parametrize(
    "x", [[1j], ["text"], [None], np.ma.array([1.0], mask=[True])], ids=lambda x: repr(x[0])
)
def test_only_plain_real_numbers_are_moved(device, x):
    with pytest.raises(TypeError, match="to_device"):
        lw.to_device(x, device)


@pytest.mark.parametrize("name", ["cuda", "opencl:99", "opencl:", "opencl:-1", "", None, 0])
def test_an_unknown_device_is_refused(gpu_id, name):
    error = ValueError if isinstance(name, str) else TypeError
    with pytest.raises(error, match=r"to_device: .*opencl"):
        lw.to_device([1.0], name)
    with pytest.raises(error, match=r"synchronize: .*opencl"):
        lw.synchronize(name)


def test_every_operator_runs_where_its_input_lives(device, rng):
    for call in every_operator(rng, SHAPE):
        x = call.sample(rng, SHAPE)
        tensor = lw.to_device(x, device)
        results = call(tensor)
        assert {each.device for each in as_tuple(results)} == {device}, call
        call.verify(x, fetched(results))

        out = blank_on(device, results)
        assert call(tensor, out=out) is out
        assert bits(fetched(out)) == bits(fetched(results)), call
        assert bits(tensor.numpy()) == bits(x), call


def test_full_reductions_and_empty_results_are_tensors_too(device):
    total = lw.sum(lw.to_device(np.ones(9, np.float32), device))
    assert (total.device, total.shape, float(total)) == (device, (), 9)
    empty = lw.to_device(np.ones((0, 9), np.float32), device)
    assert lw.activate(empty, "relu").numpy().shape == (0, 9)
    assert lw.activate(empty, "relu", out=empty) is empty
    assert lw.sum(empty, 0).numpy().tolist() == [0] * 9


def test_a_result_keeps_the_order_of_its_inputs_axes(device, rng):
    x = in_order(normal(rng, SHAPE), CHANNELS_LAST)
    for call in (Call("activate", activation="silu"), Call("max_pool", 3, 2, 1)):
        result = call(lw.to_device(x, device)).numpy()
        call.verify(x, result)
        assert order_of(result) == order_of(x)


@pytest.mark.parametrize(
    "call",
    [Call("activate", activation="silu"), Call("l2_normalize"), Call("avg_pool", 3, 1, "same")],
    ids=repr,
)
def test_out_may_be_the_input(device, rng, call):
    x = normal(rng, (2, 3, 70, 67))
    tensor = lw.to_device(x, device)
    assert call(tensor, out=tensor) is tensor
    call.verify(x, tensor.numpy())


def test_out_may_have_another_order_of_axes(device, rng):
    x = normal(rng, SHAPE)
    for call in (Call("activate", activation="silu"), Call("max_pool", 2, return_indices=True)):
        out = like(call(x), lambda y: lw.to_device(in_order(blank_like(y), CHANNELS_LAST), device))
        call(lw.to_device(x, device), out=out)
        call.verify(x, fetched(out))


def test_a_wrong_out_is_refused_and_left_untouched(device, gpu_id, rng):
    x = normal(rng, (4, 5))
    elsewhere = gpu_id if device == "cpu" else "cpu"
    tensor = lw.to_device(x, device)
    for source, out, error, message in [
        (tensor, poisoned((4, 5)), TypeError, f"must be a Tensor on {device}"),
        (x, blank_on(device, x), TypeError, "must be a NumPy array.*to_device"),
        (tensor, blank_on(elsewhere, x), ValueError, f"is on {elsewhere}"),
        (tensor, blank_on(device, x.T), ValueError, "has shape"),
        (tensor, blank_on(device, x.astype("float16")), TypeError, "has dtype"),
    ]:
        with pytest.raises(error, match=f"activate: out {message}"):
            lw.activate(source, "silu", out=out)
        assert is_poison(np.asarray(out))


def test_side_arguments_are_read_afresh_and_may_change_at_once(device, rng):
    x = normal(rng, (2, 3, 200, 200))
    tensor, call = lw.to_device(x, device), batch_norm_call(rng, 3, activation="relu")
    mean, means, results = call.args[0], normal(rng, (12, 3)), []
    for mean[:] in means:  # More than the ring of transfers holds, and with no wait between.
        results.append(call(tensor))
    for mean[:], result in zip(means, results, strict=True):
        call.verify(x, result.numpy())


@pytest.mark.parametrize("moved", ["x", "the other", "both"])
def test_a_second_input_may_lie_in_another_order_or_on_the_host(device, rng, moved):
    x = normal(rng, SHAPE)
    squares = in_order(np.sum(x * x, -1, keepdims=True), (2, 1, 0, 3))
    indices = in_order(rng.integers(84, size=SHAPE), CHANNELS_LAST)
    first = x if moved == "the other" else lw.to_device(x, device)
    for call, name, other in [
        (Call("l2_normalize", sum_squares=squares), "sum_squares", squares),
        (Call("max_unpool", indices=indices, shape=(12, 7)), "indices", indices),
    ]:
        result = call(first, **{name: other if moved == "x" else lw.to_device(other, device)})
        assert result.device == device
        call.verify(x, result.numpy())


def test_inputs_on_two_devices_are_refused(gpu_id):
    x = np.ones(1, np.float32)
    with pytest.raises(ValueError, match=f"l2_normalize: .*on cpu and {gpu_id}.*to_device"):
        lw.l2_normalize(lw.to_device(x, gpu_id), sum_squares=lw.to_device(x, "cpu"))


@pytest.mark.parametrize(
    ("index_type", "outside"),
    [
        ("int32", [-1, -6, 6, 7, 2**31 - 1, -(2**31)]),
        ("int64", [-1, 6, 2**32, 2**32 + 1, 1 - 2**32, -(2**63)]),
    ],
)
def test_unpooling_on_a_gpu_ignores_indices_outside_the_plane(gpu_id, index_type, outside):
    # A stray write would land in a neighbouring plane, or on cell 0 or 1 by wrapping around.
    indices = np.tile(np.array([4, *outside], index_type), (1, 3, 1))
    x = np.arange(1, 22, dtype=np.float32).reshape(indices.shape)
    expected = np.zeros((1, 3, 6), np.float32)
    expected[..., 4] = x[..., 0]
    out = blank_on(gpu_id, expected)
    lw.max_unpool(lw.to_device(x, gpu_id), indices, (6,), layout="NCW", out=out)
    assert bits(out.numpy()) == bits(expected)


def test_several_threads_share_a_device(gpu_id):
    def totals(n):
        # The same kernels with other arguments in each thread, and transfers of either size.
        x = np.full(1000 * n + 1, n, np.float32)
        return {float(lw.sum(lw.activate(lw.to_device(x, gpu_id), "relu"))) for _ in range(40)}

    totals(1)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(totals, range(8))) == [{(1000 * n + 1) * n} for n in range(8)]


@pytest.mark.parametrize("is_resident", [False, True])
def test_a_direct_batch_norm_sees_its_statistics_change(gpu_id, is_resident):
    x = lw.to_device(np.full((2, 3), 9, np.float32), gpu_id)
    mean, var = np.full(3, 3, np.float32), np.full(3, 4, np.float32)
    if is_resident:
        mean, var = lw.to_device(mean, gpu_id), lw.to_device(var, gpu_id)

    def value(epsilon=0, **others):
        return lw.batch_norm(x, mean, var, epsilon=epsilon, **others).numpy()[0, 0]

    assert [value(), value(), value(5), value(gamma=var), value(beta=var)] == [3, 3, 2, 12, 7]
    lw.activate(var, "square", out=var)
    assert value() == 1.5
    lw.configure(lambda v: lw.activate(v, "square"), mean).run(mean, out=mean)
    assert value() == 0
