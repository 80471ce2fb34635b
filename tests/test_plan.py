"""`configure`, `validate` and `Plan`: functions of several operators, traced once."""

import numpy as np
import pytest
from arrays import ARRANGEMENTS, floats, is_poison, normal, poisoned
from calls import assert_within, bits, blank_like, every_operator, like

import lanewise as lw
from lanewise.bench import reference

SHAPE = (2, 3, 9, 19)
INFO = lw.TensorInfo(SHAPE, "float32")
MEAN, VAR = floats([0.5, -1, 0]), floats([1, 2, 3])


def stem(x, ops=lw):
    x = ops.batch_norm(x, MEAN, VAR, activation="relu")
    return ops.max_pool(x, 3, stride=2, padding=1)


def assert_close(actual, expected, case=""):
    assert_within(actual, expected, 1e-5 * np.maximum(abs(expected), 1), case)


def test_a_plan_of_one_operator_gives_the_bits_of_a_direct_call(rng, target, dtype):
    for call in every_operator(rng, SHAPE):
        x = call.sample(rng, SHAPE, dtype)
        assert bits(lw.configure(call, lw.TensorInfo(SHAPE, dtype)).run(x)) == bits(call(x)), call


def test_a_plan_runs_again_on_new_data_and_any_strides(rng, target):
    plan = lw.configure(stem, INFO)
    for how, arrange in ARRANGEMENTS.items():
        x = normal(rng, SHAPE)
        expected = stem(x, reference)
        assert_close(plan.run(arrange(x)), expected, how)
        out = arrange(poisoned(expected.shape))
        assert plan.run(x, out=out) is out
        assert_close(out, expected, how)


def test_an_example_array_serves_as_a_tensor_info(rng):
    x = normal(rng, SHAPE)
    for how, arrange in ARRANGEMENTS.items():
        assert_close(lw.configure(stem, arrange(x)).run(x), stem(x, reference), how)


def test_a_long_chain_with_branches_keeps_its_intermediates_apart(rng, target):
    def network(x, ops=lw):
        early = ops.pad(stem(x, ops), ((0, 0), (0, 0), (1, 1), (2, 2)), "edge")
        late = ops.activate(ops.avg_pool(ops.activate(early, "tanh"), 3, 1, 1), "sigmoid")
        scaled = ops.l2_normalize(early, 1, sum_squares=ops.sum_squares(late, 1, keepdims=True))
        return ops.mean(scaled, (2, 3)), late, ops.max(early)

    x = normal(rng, SHAPE)
    plan = lw.configure(network, x)
    results = plan.run(x)
    assert isinstance(results, tuple)
    assert isinstance(results[2], np.float32)
    for result, expected in zip(results, network(x, reference), strict=True):
        assert_within(result, expected, 1e-4)
    out = like(results, blank_like)
    plan.run(x, out=out)
    assert bits(out) == bits(results)


def test_a_plan_takes_several_inputs(rng):
    def normalize(x, mean, var, ops=lw):
        return ops.batch_norm(x, mean, var)

    inputs = normal(rng, SHAPE), MEAN.astype(np.float16), VAR
    assert_close(lw.configure(normalize, *inputs).run(*inputs), normalize(*inputs, reference))


def test_one_operator_may_compute_the_operands_of_another(rng):
    def standardize_and_thin(x, ops=lw):
        x = ops.batch_norm(x, ops.mean(x, (0, 2, 3)), ops.var(x, (0, 2, 3)))
        return ops.max_unpool(*ops.max_pool(x, 2, return_indices=True), x.shape[2:])

    x = normal(rng, SHAPE)
    assert_close(lw.configure(standardize_and_thin, x).run(x), standardize_and_thin(x, reference))


def test_a_function_may_return_its_input_or_one_result_twice():
    def repeat(x):
        y = lw.activate(x, "abs")
        return x, y, y

    x, out = floats([-1, 2]), (poisoned(2), poisoned(2), poisoned(2))
    lw.configure(repeat, x).run(x, out=out)
    assert [y.tolist() for y in out] == [[-1, 2], [1, 2], [1, 2]]


def test_out_may_be_an_input_that_a_later_step_reads():
    x = floats([-1, 2, -3])
    plan = lw.configure(lambda x: (lw.activate(x, "relu"), lw.sum(x)), x)
    _, total = plan.run(x, out=(x, poisoned(())))
    assert (x.tolist(), total) == ([0, 2, 0], -2)


def test_the_function_is_traced_only_at_configure(rng):
    traces = []
    plan = lw.configure(lambda x: traces.append(x) or stem(x), INFO)
    traces.clear()
    plan.run(normal(rng, SHAPE))
    assert not traces


def test_constants_are_copied_at_configure():
    x, mean, totals, indices = floats([[4, 8]]), floats([2, 2]), floats([[4]]), np.array([[1, 0]])

    def chain(x):
        x = lw.batch_norm(x, mean, [1.0, 1.0], epsilon=0)
        return lw.max_unpool(lw.l2_normalize(x, sum_squares=totals), indices, (1, 2))

    plan = lw.configure(chain, x)
    for constant in (mean, totals, indices):
        constant[...] = 0
    assert_within(plan.run(x), [[3, 1]], 1e-6)


@pytest.mark.parametrize(
    ("x", "error"),
    [
        pytest.param(np.ones((2, 3, 19, 9), "float32"), ValueError, id="another shape"),
        pytest.param(np.ones((1, *SHAPE), "float32"), ValueError, id="another rank"),
        pytest.param(np.ones(SHAPE, "float16"), TypeError, id="another float"),
        pytest.param(np.ones(SHAPE, "int32"), TypeError, id="another type of the same size"),
        pytest.param(np.ma.ones(SHAPE, "float32"), TypeError, id="masked"),
    ],
)
def test_a_plan_refuses_other_inputs(x, error):
    out = poisoned((2, 3, 5, 10))
    with pytest.raises(error):
        lw.configure(stem, INFO).run(x, out=out)
    assert is_poison(out)


def test_a_plan_refuses_another_number_of_inputs(rng):
    plan, x = lw.configure(stem, INFO), normal(rng, SHAPE)
    for inputs in [(), (x, x)]:
        with pytest.raises(TypeError):
            plan.run(*inputs)


def test_explain_names_each_step_in_order_and_the_target(target):
    text = lw.configure(stem, INFO).explain()
    assert text.index("batch_norm") < text.index("max_pool")
    assert target in text


def test_validate_needs_no_data():
    assert lw.validate(stem, lw.TensorInfo((2**20, 3, 2**10, 2**10), "float32"))


def test_validate_reports_the_step_at_fault():
    status = lw.validate(lambda x: lw.avg_pool(stem(x), 6), INFO)
    assert not status
    assert "avg_pool" in status.message


def test_validate_reports_an_unsupported_type():
    status = lw.validate(lw.sum, np.ones(3, np.complex64))
    assert not status
    assert "complex64" in status.message


def test_a_placeholder_describes_its_result():
    seen = []

    def record(x):
        y = lw.argmax(stem(x), 1)
        seen.append([(p.shape, p.ndim, p.dtype) for p in (x, y)])
        return y

    lw.configure(record, INFO)
    assert seen == [[(SHAPE, 4, np.float32), ((2, 5, 10), 3, np.int64)]]


@pytest.mark.parametrize("peek", [bool, np.asarray])
def test_a_placeholder_has_no_values(peek):
    with pytest.raises(TypeError, match=r"(?i)placeholder"):
        lw.configure(lambda x: (peek(x), x)[1], INFO)


def test_a_tensor_info_refuses_a_negative_extent():
    with pytest.raises(ValueError, match="shape"):
        lw.TensorInfo((2, -1), "float32")


def test_the_cpu_can_be_named(rng):
    x = normal(rng, SHAPE)
    assert_close(lw.configure(stem, INFO, device="cpu").run(x), stem(x, reference))


def test_another_device_is_an_error_not_a_trip_through_the_cpu():
    with pytest.raises(ValueError, match="abacus"):
        lw.configure(stem, INFO, device="abacus")
    status = lw.validate(stem, INFO, device="abacus")
    assert not status
    assert "abacus" in status.message
