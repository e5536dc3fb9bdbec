"""Code objects for AMD's GPUs, as LLVM's tools read them."""

import re
import subprocess

import numpy as np
import pytest

from bench.models.catalog import select
from bench.models.store import fetch
from tests.devices import matrix_cases as cases
from tests.devices.test_networks import mobilenet, transformer

# Each with its matrix instruction and the size of its waves.
CHIPS = {
    "gfx90a": ("v_mfma_f32_16x16x16f16", 64),
    "gfx942": ("v_mfma_f32_16x16x16_f16", 64),
    "gfx1100": ("v_wmma_f32_16x16x16_f16", 32),
}


@pytest.fixture(params=CHIPS)
def check(request, tensmith, tmp_path):
    chip = request.param
    instruction, wave = CHIPS[chip]

    def read(tool, *flags):
        command = [f"llvm-{tool}-22", *flags, tmp_path / f"hip0-{chip}.hsaco"]
        return subprocess.check_output(command, text=True)

    def run(model, *flags):
        target = tensmith.inspect(model, f"--target=rocm:{chip}", f"--dump={tmp_path}", *flags)
        notes, code = read("readelf", "--notes"), read("objdump", "-d")
        assert f"amdgcn-amd-amdhsa--{chip}" in notes
        assert set(re.findall(r"\.symbol: +(\S+)\.kd", notes)) == set(target["kernels"])
        assert set(re.findall(r"\.wavefront_size: +(\d+)", notes)) == {str(wave)}
        assert max(map(int, re.findall(r"\.group_segment_fixed_size: +(\d+)", notes))) <= 64 << 10
        assert instruction in code and "<unknown>" not in code
        assert read("nm", "--undefined-only") == ""

    return run


@pytest.mark.parametrize("case", [cases.every_order_of_operands, cases.masked_attention])
def test_case(check, g, case):
    g.dtype = np.float16
    check(g.model(*case(g)))


@pytest.mark.parametrize("network", [pytest.param(mobilenet, marks=pytest.mark.full), transformer])
def test_network(check, g, network):
    check(g.model(network(g)), "--precision=f16")


@pytest.mark.full
@pytest.mark.parametrize("model", select("core"), ids=lambda model: model.name)
def test_benchmark_model(check, model):
    check(fetch(model).file, "--precision=f16")


def test_an_unknown_chip_is_refused(tensmith, g):
    result = tensmith("inspect", g.model_file(g.Relu(g.input(4))), "--target=rocm:gfx9", status=1)
    assert 'unknown ROCm chip "gfx9"; the targets are rocm:gfx90a' in result.stderr
