"""The installed runtime, as a C program outside the checkout finds it."""

import os
import shutil

import pytest

from bench.paths import BUILD, ROOT
from tests.machines import build_runtime, call

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(Outside C)
find_package(Tensmith 0.1 REQUIRED)
foreach(library runtime runtime_static)
  add_executable(${library} main.c)
  target_link_libraries(${library} Tensmith::${library})
endforeach()
"""
BEYOND_ONE_CPU = "CUDA", "VULKAN", "MPI"
OTHER_PARTS = (
    "THREADS",
    "PLUGINS",
    "SYSTEM_LOADER",
    "PORTABLE_LOADER",
    "IRPA",
    "SAFETENSORS",
    "GGUF",
)


def alone(name, without=()):
    flags = "-DTENSMITH_BUILD_TOOLS=OFF", "-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++"
    return build_runtime(name, *flags, *(f"-DTENSMITH_{part}=OFF" for part in without))


BUILDS = {
    "with-tools": lambda: BUILD,
    "cpu": lambda: alone("cpu", BEYOND_ONE_CPU),
    "most": lambda: alone("most"),
    "least": lambda: alone("least", BEYOND_ONE_CPU + OTHER_PARTS),
}
SLOW = [pytest.param(name, marks=pytest.mark.full) for name in ("most", "least")]


@pytest.fixture(scope="module", params=["with-tools", "cpu", *SLOW])
def prefix(request, tmp_path_factory):
    """It is moved after the installation."""
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BUILDS[request.param](), "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def runs_digits(tensmith, tmp_path, in_scratch_directory):
    shutil.copy(ROOT / "examples/c/run_module.c", tmp_path / "main.c")
    module = tensmith.compile(ROOT / "examples/digits/digits.onnx")
    expected = call(BUILD / "bin/tensmith-c-example", module)
    assert "confidence: f32[1] = 0.9" in expected
    return lambda program: call(program, module) == expected


def test_find_package(prefix, runs_digits, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    call("cmake", "-B", "b", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_COMPILER=gcc")
    call("cmake", "--build", "b")
    assert runs_digits("b/runtime") and runs_digits("b/runtime_static")


def test_pkg_config(prefix, runs_digits):
    def flags(*options):
        environment = os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
        return call("pkg-config", *options, "tensmith-runtime", env=environment).split()

    call("gcc", "main.c", *flags("--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib", "-o", "shared")
    call("gcc", "main.c", "-static", *flags("--cflags", "--libs", "--static"), "-o", "static")
    assert runs_digits("./shared") and runs_digits("./static")


def test_the_library_with_the_thread_pool_is_small(tmp_path):
    stripped = tmp_path / "stripped.so"
    call("llvm-strip-22", BUILDS["cpu"]() / "lib/libtensmith-runtime.so", "-o", stripped)
    assert stripped.stat().st_size < 250_000
