"""lanewise is a good guest in a process. Each test runs in an interpreter of its own."""

import sys

import pytest

from lanewise import _native

pytestmark = pytest.mark.process
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or sets affinity")


def test_the_environment_sets_the_thread_count(run_python):
    code = "import lanewise; print(lanewise.get_num_threads())"
    assert run_python(code, LANEWISE_NUM_THREADS="5") == "5"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("LANEWISE_NUM_THREADS", "0"),
        ("LANEWISE_NUM_THREADS", "-2"),
        ("LANEWISE_NUM_THREADS", "many"),
        ("LANEWISE_CPU_TARGET", "abacus"),
        ("LANEWISE_CPU_TARGET", "avx2" if "neon" in _native.cpu_targets() else "neon"),
    ],
)
def test_a_bad_variable_is_named_at_import(run_python, variable, value):
    code = """
        try:
            import lanewise
        except ValueError as error:
            print(error)
    """
    assert variable in run_python(code, **{variable: value})


@needs_linux
def test_one_allowed_core_means_one_thread(run_python):
    code = """
        import os
        os.environ.pop("LANEWISE_NUM_THREADS", None)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import lanewise
        print(lanewise.get_num_threads())
    """
    assert run_python(code) == "1"


@needs_linux
def test_workers_start_only_when_work_is_large(run_python):
    code = """
        import os
        import numpy as np
        before = len(os.listdir("/proc/self/task"))
        import lanewise as lw
        for size in (1000, 2**22):
            lw.sum(np.ones(size, np.float32))
            print(len(os.listdir("/proc/self/task")) - before)
    """
    after_small, after_large = map(int, run_python(code, LANEWISE_NUM_THREADS="4").split())
    assert after_small == 0
    assert 1 <= after_large <= 3


def test_idle_workers_sleep(run_python):
    code = """
        import time
        import numpy as np
        import lanewise as lw
        lw.sum(np.ones(2**22, np.float32))
        start = time.process_time()
        time.sleep(1)
        print(time.process_time() - start)
    """
    # OpenBLAS's own workers spin for a while after NumPy is imported.
    assert float(run_python(code, LANEWISE_NUM_THREADS="4", OPENBLAS_NUM_THREADS="1")) < 0.05


@pytest.mark.parametrize("busy", [False, True], ids=["idle pool", "busy pool"])
def test_a_forked_child_and_its_parent_both_carry_on(run_python, busy):
    code = f"""
        import os, signal, threading
        import numpy as np
        import lanewise as lw

        x = np.ones(2**22, np.float32)
        plan = lw.configure(lw.sum, x)
        plan.run(x)
        done = threading.Event()

        def keep_busy():
            while not done.is_set():
                plan.run(x)

        if {busy}:
            threading.Thread(target=keep_busy).start()
        statuses = set()
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(10)
                os._exit(0 if lw.sum(x) == plan.run(x) == 4194304 else 1)
            statuses.add(os.waitpid(child, 0)[1])
        done.set()
        print(statuses, int(lw.sum(x)))
    """
    assert run_python(code, LANEWISE_NUM_THREADS="4") == "{0} 4194304"


def test_a_forked_child_exits_without_waiting_for_workers_that_it_lacks(run_python):
    code = """
        import os, signal
        import numpy as np
        import lanewise as lw
        lw.sum(np.ones(2**22, np.float32))
        if os.fork() == 0:
            signal.alarm(10)
        else:
            print(os.wait()[1])
    """
    assert run_python(code, LANEWISE_NUM_THREADS="4") == "0"


@needs_linux
def test_a_call_is_answered_when_threads_cannot_be_created(run_python):
    code = """
        import os, resource
        import numpy as np
        import lanewise as lw

        x = np.ones(2**24, np.float32)
        lw.sum(x[:8])
        before = len(os.listdir("/proc/self/task"))
        # No address space for a thread's stack; a limit on threads would not bind root.
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**21,) * 2)
        print(int(lw.sum(x)), int(lw.sum(x)), len(os.listdir("/proc/self/task")) - before)
    """
    first, second, workers = map(int, run_python(code, LANEWISE_NUM_THREADS="64").split())
    assert first == second == 2**24
    assert workers < 16


def test_import_loads_no_optional_package_and_leaves_subnormals_alone(run_python):
    code = """
        import sys
        import numpy as np
        before = set(sys.modules)
        import lanewise as lw
        lw.sum(np.ones(2**20, np.float32))
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*loaded - sys.stdlib_module_names - {"numpy", "lanewise"})
        assert "lanewise.backends.gpu.compile" not in sys.modules
        print(float(np.float32(1e-40) + np.float32(1e-40)))
    """
    assert float(run_python(code)) == pytest.approx(2e-40, rel=1e-4, abs=0)


@needs_linux
def test_no_openmp_runtime_is_loaded(run_python):
    code = r"""
        import re
        from pathlib import Path
        import numpy as np

        def runtimes():
            return set(re.findall(r"lib[gi]?omp\S*", Path("/proc/self/maps").read_text()))

        before = runtimes()
        import lanewise as lw
        lw.sum(np.ones(2**20, np.float32))
        print(*runtimes() - before)
    """
    assert run_python(code) == ""


@pytest.mark.peers
@pytest.mark.parametrize("order", ["lanewise, torch", "torch, lanewise"])
def test_it_shares_a_process_with_pytorch(run_python, order):
    pytest.importorskip("torch", reason='needs PyTorch: pip install ".[bench]"')
    code = f"""
        import {order}
        x = torch.ones(2**22)
        print(int(x.sum()), int(lanewise.sum(x.numpy())), int(x.sum()))
    """
    assert run_python(code).split() == ["4194304"] * 3


@needs_linux
@pytest.mark.large
def test_no_temporary_grows_with_a_dense_input(run_python, dtype):
    code = f"""
        import re
        from pathlib import Path
        import numpy as np
        import lanewise as lw

        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

        data = np.ones(2**26, np.uint8).view("{dtype}")
        room = np.ones(2**27, np.uint8)
        image, triples = data.reshape(2, 8, 1024, -1), data[: data.size // 3 * 3].reshape(-1, 3)
        data[...], ones = 1, np.ones(8)
        start = peak()

        def measure(name, x, *args, in_place=False, **options):
            results = []

            def call(x, **out):
                results.append(getattr(lw, name)(x, *args, **options, **out))
                return results[-1]

            assert lw.validate(call, x)
            order = "F" if x.flags.f_contiguous else "C"
            out = np.ndarray(results[0].shape, results[0].dtype, room, order=order)
            call(x, out=x if in_place else out)
            assert peak() - start < 8 * 1024, (name, x.shape, args, peak() - start)

        for name in ("sum", "prod", "argmax", "var"):
            for x, axis in [(data, 0), (triples, 0), (triples, 1), (image, 1), (image.T, (0, 2))]:
                measure(name, x, axis)
        for x, axis in [(data, 0), (triples, 0), (triples, 1), (image, 1)]:
            measure("l2_normalize", x, axis)
            measure("l2_normalize", x, axis, in_place=True)
        for x, layout in [(image, "NCHW"), (image.T, "WHCN")]:
            measure("activate", x, "sigmoid", in_place=True)
            measure("batch_norm", x, ones, ones, layout=layout, activation="tanh")
            measure("max_pool", x, 3, 2, 1, layout=layout)
            measure("l2_pool", x, "global", layout=layout)
            measure("pad", x, [(1, 1) if n > 8 else (0, 0) for n in x.shape], "reflect")
        measure("avg_pool", data, 3, 1, 1)
        measure("pad", data, 5, "wrap")
        print("bounded")
    """
    assert run_python(code, LANEWISE_NUM_THREADS="2") == "bounded"


def test_a_daemon_thread_inside_a_call_does_not_spoil_the_exit(run_python):
    code = """
        import threading, time, numpy as np, lanewise as lw
        x = np.ones(1 << 20, np.float32)
        def work():
            while True:
                lw.sum(x)
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
        print("done")
    """
    assert run_python(code) == "done"


@needs_linux
def test_a_plan_keeps_one_workspace_for_all_strides(run_python):
    code = """
        import resource, numpy as np, lanewise as lw
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        x = np.ones((4096, 4096), np.float32)
        plan = lw.configure(lambda a: lw.sum(lw.activate(a, "relu"), 0), x)
        y = plan.run(x)
        before = peak()
        for view in (x, x[::-1], x.T):
            plan.run(view, out=y[::-1])
        lw.activate(x[:, :2048], "relu", out=x[:, 2048:])  # Nor do disjoint views need a temporary.
        print((peak() - before) / x.nbytes)
    """
    assert float(run_python(code)) < 0.25


@pytest.mark.peers
def test_workers_follow_the_callers_flushing_of_subnormals(run_python):
    pytest.importorskip("torch", reason='needs PyTorch: pip install ".[bench]"')
    code = """
        import numpy as np, torch, lanewise as lw
        x = np.full(1 << 22, 1e-40, np.float32)
        torch.set_flush_denormal(True)
        lw.sum(x)
        torch.set_flush_denormal(False)
        print(sum(np.count_nonzero(lw.activate(x, "linear") != x) for _ in range(20)))
    """
    assert run_python(code, LANEWISE_NUM_THREADS="4") == "0"
