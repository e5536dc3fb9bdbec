"""Every allocation in the runtime fails in turn."""

import os
from pathlib import Path

import pytest

from bench.paths import BUILD, ROOT
from tests.compatibility.network import build_network
from tests.machines import call

WRAPPED = "aligned_alloc", "free", "mmap", "munmap", "pthread_create"


@pytest.fixture(scope="module")
def starve(tmp_path_factory):
    program = tmp_path_factory.mktemp("starve") / "starve"
    inputs = Path(__file__).with_name("starve.c"), BUILD / "lib/libtensmith-runtime.a"
    wraps = [f"-Wl,--wrap={name}" for name in WRAPPED]
    call("clang-22", f"-I{ROOT}/include", *inputs, *wraps, "-lstdc++", "-lm", "-o", program)
    return program


@pytest.mark.parametrize(
    ("flag", "device", "archive"),
    [
        ("--target=cpu", "cpu", "w.irpa"),
        ("--loader=system", "cpu-sync", "w.safetensors"),
        ("--target=portable", "cpu", "w.gguf"),
        ("--target=vulkan", "vulkan", "w.irpa"),
    ],
)
def test_each_failure_gives_a_status_and_leaks_nothing(
    starve, g, tensmith, in_scratch_directory, needs, flag, device, archive
):
    needs(device)
    module = tensmith.compile(build_network(g), flag, f"--export-parameters={archive}")
    environment = os.environ | {"MALLOC_PERTURB_": "1"}
    assert int(call(starve, module, device, archive, env=environment)) > 20
