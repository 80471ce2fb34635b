"""The tuner finds, shows and remembers a shape of work groups. No test depends on a timing."""

import re

import numpy as np
import pytest
from arrays import normal
from calls import Call, batch_norm_call, bits

import lanewise as lw
from lanewise.backends.gpu import tune
from lanewise.backends.gpu.builder import Builder

SILU = Call("activate", activation="silu")
INFO = lw.TensorInfo((3, 5000), "float32")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def half_groups_win(monkeypatch):
    monkeypatch.setattr(tune._Trial, "seconds", lambda _, tuning: 1 if tuning.group == -1 else 2)


def group_of(plan):
    return int(re.search(r"of (\d+) item", plan.explain())[1])


def test_a_tuned_plan_is_right_and_the_users_data_untouched(opencl, rng, monkeypatch):
    # Each further group or depth is another kernel to build.
    monkeypatch.setattr(tune, "CANDIDATES", {"group": (-1,), "team": (-1, 1)})
    x, norm = normal(rng, (2, 3, 9, 300)), batch_norm_call(rng, 3, activation="relu")
    tensor, total = lw.to_device(x, opencl), Call("sum", -1)
    results = lw.configure(lambda x: (norm(x), total(x)), tensor, tune=True).run(tensor)
    assert bits(tensor.numpy()) == bits(x)
    for call, result in zip((norm, total), results, strict=True):
        call.verify(x, result.numpy())


def test_progress_is_shown_on_stderr_only_while_there_is_something_to_time(opencl, capsys):
    lw.configure(SILU, INFO, device=opencl, tune=True)
    output, progress = capsys.readouterr()
    assert output == ""
    assert re.search(f"Tuning for {opencl}: 100%.*activate", progress)
    lw.configure(SILU, INFO, device=opencl, tune=True)
    lw.configure(SILU, lw.TensorInfo((0, 5), "float32"), device=opencl, tune=True)
    assert capsys.readouterr() == ("", "")


def test_a_later_plan_of_the_same_shape_uses_the_winner(opencl, half_groups_win, rng):
    usual = group_of(lw.configure(SILU, INFO, device=opencl))
    assert group_of(lw.configure(SILU, INFO, device=opencl, tune=True)) == usual // 2
    later, x = lw.configure(SILU, INFO, device=opencl), normal(rng, INFO.shape)
    assert group_of(later) == usual // 2
    SILU.verify(x, later.run(x))
    assert group_of(lw.configure(SILU, x[1:], device=opencl)) == usual


def test_a_winner_serves_any_scale_but_not_plain_integers(opencl, half_groups_win):
    plain, first, second = (lw.TensorInfo(INFO.shape, "uint8", scale=s) for s in (None, 0.1, 3))
    tuned = group_of(lw.configure(SILU, first, device=opencl, tune=True))
    assert group_of(lw.configure(SILU, second, device=opencl)) == tuned
    assert group_of(lw.configure(SILU, plain, device=opencl)) == 2 * tuned


def test_a_fused_group_is_timed_and_its_winner_serves_other_constants(opencl, rng, monkeypatch):
    def chain(bias):
        return lambda x: lw.sum(x[:, ::2] + bias, 1) * 2

    monkeypatch.setattr(tune, "CANDIDATES", {"group": (-1,)})
    monkeypatch.setattr(tune, "MARGIN", np.inf)
    x, (first, second) = normal(rng, INFO.shape), normal(rng, (2, 2500))
    usual = group_of(lw.configure(chain(first), x, device=opencl))
    lw.configure(chain(first), x, device=opencl, tune=True)
    later = lw.configure(chain(second), x, device=opencl)
    assert group_of(later) == usual // 2
    np.testing.assert_allclose(later.run(x), chain(second)(x), atol=1e-3)


def test_other_types_can_be_timed(opencl, monkeypatch):
    monkeypatch.setattr(tune, "CANDIDATES", {"team": (1,)})
    t = lw.quantized(np.uint8([[1, 2], [4, 7]]), 0.5, 1)

    def means(t):
        return lw.mean(t, 1), lw.mean(t.astype("bfloat16"), 1)

    rounded, real = lw.configure(means, t, device=opencl, tune=True).run(t)
    assert (rounded.codes.tolist(), real.tolist()) == ([1, 5], [0.25, 2.25])


def test_a_direct_call_that_came_before_uses_the_winner(opencl, half_groups_win, monkeypatch):
    tensor, groups = lw.to_device(np.ones(INFO.shape, INFO.dtype), opencl), []
    SILU(tensor)
    tuned = group_of(lw.configure(SILU, tensor, tune=True))
    launch = Builder.launch

    def record(builder, program, *arguments, **values):
        groups.append(program.group)
        launch(builder, program, *arguments, **values)

    monkeypatch.setattr(Builder, "launch", record)
    SILU(tensor)
    assert groups == [tuned]


@pytest.mark.process
def test_another_process_remembers_the_winner(opencl, half_groups_win, run_python):
    tuned = lw.configure(SILU, INFO, device=opencl, tune=True)
    code = f"""
        import contextlib, sys
        import lanewise as lw
        silu, info = lambda x: lw.activate(x, "silu"), lw.TensorInfo({INFO.shape}, "float32")
        with contextlib.redirect_stderr(sys.stdout):
            for tune in (False, True):
                print(lw.configure(silu, info, device="opencl", tune=tune).explain())
    """
    assert run_python(code) == "\n".join([tuned.explain()] * 2)


def test_a_damaged_record_is_ignored_and_then_replaced(opencl, half_groups_win, folder):
    tuned = group_of(lw.configure(SILU, INFO, device=opencl, tune=True))
    (record,) = folder.glob("*.tuning")
    sound = record.read_bytes()
    record.write_bytes(sound[:-1] + b"x")
    assert group_of(lw.configure(SILU, INFO, device=opencl)) == 2 * tuned
    lw.configure(SILU, INFO, device=opencl, tune=True)
    assert record.read_bytes() == sound


def test_a_plan_keeps_a_winner_that_cannot_be_saved(opencl, half_groups_win, folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setenv("LANEWISE_CACHE_DIR", str(folder / "file"))
    tuned = group_of(lw.configure(SILU, INFO, device=opencl, tune=True))
    assert group_of(lw.configure(SILU, INFO, device=opencl)) == 2 * tuned


def test_tuning_does_nothing_on_the_cpu(folder, capsys):
    assert lw.configure(SILU, INFO, tune=True).explain() == lw.configure(SILU, INFO).explain()
    assert capsys.readouterr() == ("", "")
    assert not list(folder.iterdir())


def test_tune_is_a_flag():
    with pytest.raises(TypeError, match="configure: tune"):
        lw.configure(SILU, np.ones(3, np.float32), tune="yes")
