"""Builds strict_egl.cpp, an OpenGL ES device with the least that version 3.1 promises.

Tests import this module before pytest loads it as a plugin, so: PYTEST_DONT_REWRITE.
"""

import ctypes
import os
from functools import partial

import pytest
from mock_driver import TESTS, mocked, run_compiler, run_served

SURFACELESS, DEFAULT_DISPLAY = 100, 101


def build(folder):
    """Gives the environment in which lanewise uses it."""
    library = folder / "libstrict.so"
    options = "-shared", "-fPIC", "-o", library, "-Wl,--no-as-needed", "-l:libEGL.so.1", "-ldl"
    built = run_compiler(TESTS / "strict_egl.cpp", *options)
    assert built.returncode == 0, built.stderr
    return {"LANEWISE_EGL_LIBRARY": str(library), "MESA_GLES_VERSION_OVERRIDE": "3.1"}


class Numbers:
    """Those of the library that this process uses."""

    def __init__(self):
        self._find = ctypes.CDLL(os.environ["LANEWISE_EGL_LIBRARY"]).strict_number
        self._find.restype = ctypes.POINTER(ctypes.c_int64)

    def __getitem__(self, name):
        return self._find(name.encode())[0]

    def __setitem__(self, name, value):
        self._find(name.encode())[0] = value


@pytest.fixture(scope="session")
def strict_environment(tmp_path_factory, gles):
    return build(tmp_path_factory.mktemp("strict"))


@pytest.fixture
def run_strictly(strict_environment, run_python):
    """Gives `function(numbers, *arguments)` in a new interpreter, over strict_egl.cpp."""
    return partial(run_served, run_python, Numbers, strict_environment)


strictly = partial(mocked, runner="run_strictly")
