"""Runs a function in a new interpreter whose OpenCL library is mock_driver.cpp.

Tests import this module before pytest loads it as a plugin, so: PYTEST_DONT_REWRITE.
"""

import ast
import ctypes
import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
import traceback
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
CPP = TESTS.parent / "cpp"
FUNCTIONS = [
    "cl" + name
    for name in re.findall(r"X\(([A-Z][a-z]\w+),", (CPP / "gpu/opencl/declarations.h").read_text())
]
_COUNTED = (*FUNCTIONS, "blocking transfers", "unpinned transfers")


class Driver:
    """The mock's controls. It starts with one device, which is described as the real one is."""

    def __init__(self, path=None):
        self.path = path or os.environ["LANEWISE_OPENCL_LIBRARY"]
        self._library = ctypes.CDLL(self.path)
        self._library.mock_number.restype = ctypes.POINTER(ctypes.c_int64)

    def __getitem__(self, name):
        """How often a function was called, or another of the numbers in mock_driver.cpp."""
        return self._library.mock_number(name.encode())[0]

    def __setitem__(self, name, value):
        self._library.mock_number(name.encode())[0] = value

    def _value_of(self, name):
        return ctypes.c_int64.in_dll(self._library, "mock_" + name).value

    def hold_finish(self, is_held):
        """While it is held, clFinish does not return."""
        self._library.mock_hold_finish(is_held)

    def set_platforms(self, *device_counts):
        count = len(device_counts)
        self._library.mock_set_platforms((ctypes.c_int * count)(*device_counts), count)

    def describe(self, device=0, **answers):
        """Changes what a device says of itself: `name` is CL_DEVICE_NAME, and so on."""
        for key, value in answers.items():
            if key == "type":
                value = self._value_of("DEVICE_TYPE_" + value.upper())
            if isinstance(value, str):
                data = value.encode() + b"\0"
            else:
                data = bytes(
                    (ctypes.c_uint32 if isinstance(value, bool) else ctypes.c_uint64)(value)
                )
            name = "DRIVER_VERSION" if key == "driver" else "DEVICE_" + key.upper()
            self._library.mock_set_device_info(device, self._value_of(name), data, len(data))

    @contextmanager
    def failing(self, function, error, times=-1):
        """`error` is a number or a name without its CL_. By default every call fails."""
        code = error if isinstance(error, int) else self._value_of(error)
        self._library.mock_fail(function.encode(), code, times)
        yield
        self._library.mock_fail(function.encode(), 0, 0)

    @contextmanager
    def counting(self):
        """Gives a Counter, which at the end of the block holds the calls that were made in it."""
        calls, before = Counter(), {name: self[name] for name in _COUNTED}
        yield calls
        calls += {name: self[name] - before[name] for name in _COUNTED}


def run_compiler(*arguments):
    """Compiles C++ that may include the project's headers."""
    if not (compiler := shutil.which("g++")):
        pytest.skip("needs a C++ compiler: apt-get install g++")
    command = [compiler, "-std=c++20", "-I", CPP, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="session")
def mock_library(tmp_path_factory):
    try:
        ctypes.CDLL("libOpenCL.so.1")
    except OSError:
        pytest.skip("needs an OpenCL loader: apt-get install ocl-icd-libopencl1")
    # By its whole path, since a test gives the loader's name to another library.
    loader = re.search(r"/.*/libOpenCL\.so.*", Path("/proc/self/maps").read_text())[0]
    library = tmp_path_factory.mktemp("mock") / "libmock.so"
    options = "-shared", "-fPIC", f'-DREAL_LIBRARY="{loader}"', "-o", library
    built = run_compiler(TESTS / "mock_driver.cpp", *options, "-ldl")
    assert built.returncode == 0, built.stderr
    return library


def run_served(run_python, driver, variables, function, *arguments, **more):
    """Gives `function(driver(), *arguments)`. Its arguments and its result are literals."""
    code = f"""
        import sys
        sys.path.insert(0, {str(TESTS)!r})
        from mock_driver import serve
        from {driver.__module__} import {driver.__name__} as Driver
        serve({function.__module__!r}, {function.__name__!r}, {arguments!r}, Driver())
    """
    return ast.literal_eval(run_python(code, **variables | more))


@pytest.fixture
def run_mocked(opencl, mock_library, run_python):
    libraries = {"LANEWISE_OPENCL_LIBRARY": str(mock_library), "LANEWISE_EGL_LIBRARY": os.devnull}
    return partial(run_served, run_python, Driver, libraries)


def serve(module, name, arguments, driver):
    """The child's half of `run_served`."""
    function = getattr(importlib.import_module(module), name)
    try:
        print(repr(getattr(function, "body", function)(driver, *arguments)))
    except Exception as error:  # Its asserts are not rewritten, so the variables must explain.
        report = traceback.TracebackException.from_exception(error, capture_locals=True)
        sys.exit("".join(report.format()))


def mocked(body, runner="run_mocked"):
    """Makes a test of a function for that fixture, whose later arguments are parametrized."""
    driver, *parameters = inspect.signature(body).parameters.values()

    def test(**arguments):
        arguments[runner](body, *[arguments[each.name] for each in parameters])

    test.body = body
    test.__signature__ = inspect.Signature([driver.replace(name=runner), *parameters])
    return test
