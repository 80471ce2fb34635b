"""Our own declarations of OpenCL agree with the Khronos headers."""

import pytest
from mock_driver import run_compiler

pytestmark = pytest.mark.process

HEADERS = """
    #define CL_TARGET_OPENCL_VERSION 120
    #include <CL/cl.h>
    #include <CL/cl_ext.h>
"""
CHECKS = """
    #include <type_traits>
    #include "gpu/opencl/declarations.h"
    using namespace lanewise::gpu::cl;
    #define VALUE(name, value) static_assert(name == CL_##name, #name " differs");
    #define FUNCTION(name, ...) \\
      static_assert(std::is_same_v<decltype(cl##name), __VA_ARGS__>, #name " differs");
    LANEWISE_CL_ERRORS(VALUE)
    LANEWISE_CL_CONSTANTS(VALUE)
    LANEWISE_CL_FUNCTIONS(FUNCTION)
"""


@pytest.fixture
def complaints(tmp_path):
    """What the compiler holds against some code that follows the headers."""

    def compile_code(code):
        (source := tmp_path / "check.cpp").write_text(HEADERS + code)
        result = run_compiler("-fsyntax-only", source)
        return result.stderr if result.returncode else ""

    if compile_code(""):
        pytest.skip("needs the Khronos headers: apt-get install opencl-c-headers")
    return compile_code


def test_every_constant_and_function_is_that_of_opencl_1_2(complaints):
    assert complaints(CHECKS) == ""


def test_a_difference_would_be_noticed(complaints):
    wrong = """
        #undef CL_MAP_READ
        #define CL_MAP_READ 2
        #define clFlush clReleaseEvent
    """
    found = complaints(wrong + CHECKS)
    assert "MAP_READ differs" in found
    assert "Flush differs" in found
