"""64 threads on one module, one copy of its weights and one pool."""

from pathlib import Path

import pytest

from tests.conftest import BUILD, ROOT
from tests.machines import build_runtime, call

SOURCE = Path(__file__).with_name("many_requests.c")
WEIGHT_BYTES = 2 * 4 * 512 * 2048


@pytest.fixture
def serve(tensmith, g, in_scratch_directory):
    """Gives the bytes that each thread adds, and those that the whole run adds after that."""
    hidden = g.Tanh(g.input("n", 512) @ g.weight(512, 2048))
    model = g.model(g.Softmax(hidden @ g.weight(2048, 512)))
    module = tensmith.compile(model, "--export-parameters=weights.safetensors")

    def run(build, seconds, *flags):
        library = build / "lib/libtensmith-runtime.a"
        call("clang-22", "-O1", *flags, f"-I{ROOT}/include", SOURCE, library, "-lstdc++", "-lm")
        printed = call("./a.out", module, "weights.safetensors", seconds)
        calls, before, warm, after = map(int, printed.split())
        print(f"{calls} calls; {before}, {warm} and {after} bytes resident")
        assert calls >= 2 * 64 * 8
        return (warm - before) / 64, after - warm

    return run


@pytest.mark.parametrize("seconds", [0, pytest.param(60, marks=pytest.mark.full)])
def test_results_are_identical_and_memory_is_flat(serve, seconds):
    for_each_thread, growth = serve(BUILD, seconds)
    assert for_each_thread < WEIGHT_BYTES / 8
    assert growth < 4 << 20


@pytest.mark.full
def test_thread_sanitizer_finds_nothing(serve):
    """A report makes the program fail."""
    flags = "-DTENSMITH_BUILD_TOOLS=OFF", "-DCMAKE_CXX_FLAGS=-fsanitize=thread"
    flags += "-DCMAKE_C_FLAGS=-fsanitize=thread", "-DCMAKE_BUILD_TYPE=MinSizeRel"
    flags += "-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22"
    flags += tuple(f"-DTENSMITH_{part}=OFF" for part in ("CUDA", "VULKAN", "PORTABLE_LOADER"))
    serve(build_runtime("thread-sanitizer", *flags), 60, "-fsanitize=thread")
