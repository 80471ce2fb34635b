"""Our own declarations of OpenCL, EGL and OpenGL ES agree with the Khronos headers."""

from typing import NamedTuple

import pytest
from mock_driver import run_compiler

pytestmark = pytest.mark.process


class Api(NamedTuple):
    package: str
    headers: str
    checks: str
    mistakes: str  # In MAP_READ and Flush.


OPENCL = Api(
    "opencl-c-headers",
    """
    #define CL_TARGET_OPENCL_VERSION 120
    #include <CL/cl.h>
    #include <CL/cl_ext.h>
    """,
    """
    #include "gpu/opencl/declarations.h"
    using namespace lanewise::gpu::cl;
    #define VALUE(name, value) static_assert(name == CL_##name, #name " differs");
    #define FUNCTION(name, ...) SAME(decltype(cl##name), #name, __VA_ARGS__)
    LANEWISE_CL_ERRORS(VALUE)
    LANEWISE_CL_CONSTANTS(VALUE)
    LANEWISE_CL_FUNCTIONS(FUNCTION)
    """,
    """
    #undef CL_MAP_READ
    #define CL_MAP_READ 2
    #define clFlush clReleaseEvent
    """,
)
GLES = Api(
    "libegl-dev libgles-dev libgl-dev",
    """
    #define EGL_EGLEXT_PROTOTYPES
    #include <EGL/egl.h>
    #include <EGL/eglext.h>
    #include <GLES3/gl31.h>
    typedef double GLdouble, GLclampd;
    #include <GL/glext.h>
    """,
    """
    #include "gpu/gles/declarations.h"
    using namespace lanewise::gpu::gl;
    #define EGL_VALUE(name, value) static_assert(name == EGL_##name, #name " differs");
    #define GL_VALUE(name, value) static_assert(name == GL_##name, #name " differs");
    #define EGL_FUNCTION(name, ...) SAME(decltype(egl##name), #name, __VA_ARGS__)
    #define GL_FUNCTION(name, ...) SAME(decltype(gl##name), #name, __VA_ARGS__)
    LANEWISE_EGL_ERRORS(EGL_VALUE)
    LANEWISE_EGL_CONSTANTS(EGL_VALUE)
    LANEWISE_EGL_FUNCTIONS(EGL_FUNCTION)
    LANEWISE_EGL_EXTENSIONS(EGL_FUNCTION)
    LANEWISE_GL_ERRORS(GL_VALUE)
    LANEWISE_GL_CONSTANTS(GL_VALUE)
    LANEWISE_GL_NVIDIA_CONSTANTS(GL_VALUE)
    LANEWISE_GL_FUNCTIONS(GL_FUNCTION)
    """,
    """
    #undef GL_MAP_READ_BIT
    #define GL_MAP_READ_BIT 2
    #define glFlush glUseProgram
    """,
)
COMPARISON = """
    #include <type_traits>
    #define SAME(theirs, name, ...) \\
      static_assert(std::is_same_v<theirs, __VA_ARGS__>, name " differs");
"""


@pytest.mark.parametrize("api", [OPENCL, GLES], ids=["OpenCL", "OpenGL ES"])
def test_every_constant_and_function_is_that_of_the_headers(tmp_path, api):
    def complaints(code):
        (source := tmp_path / "check.cpp").write_text(api.headers + COMPARISON + code)
        result = run_compiler("-fsyntax-only", source)
        return result.stderr if result.returncode else ""

    if "No such file" in complaints(""):
        pytest.skip(f"needs the Khronos headers: apt-get install {api.package}")
    assert complaints(api.checks) == ""
    found = complaints(api.mistakes + api.checks)
    assert "MAP_READ" in found
    assert "Flush differs" in found
