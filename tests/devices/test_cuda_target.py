"""The code for each NVIDIA chip, users' PTX and IREE's flags. Only the last test needs a GPU."""

import subprocess

import numpy as np
import pytest

from bench.paths import BUILD, ROOT
from tests.devices import matrix_cases as cases
from tests.iree.conftest import tools_in
from tests.tutorials import follow

DIGITS, PROGRAM = ROOT / "examples/digits/digits.onnx", ROOT / "examples/vulkan/program.mlir"
# Some that a chip's products must use, and one that it lacks.
INSTRUCTIONS = {
    "sm_75": (["mma.sync.aligned.m16n8k8", "ldmatrix"], "cp.async"),
    "sm_80": (["mma.sync.aligned.m16n8k16", "ldmatrix"], "wgmma"),
    "sm_90": (["wgmma.mma_async", "mbarrier.try_wait", "griddepcontrol"], "tcgen05"),
    "sm_120": (["mma.sync.aligned.m16n8k16", "griddepcontrol"], "wgmma"),
}


def ptx_in(folder):
    return "".join(path.read_text() for path in folder.glob("*.ptx"))


@pytest.mark.parametrize("case", cases.CASES)
@pytest.mark.parametrize("chip", INSTRUCTIONS)
def test_every_kernel_assembles(tensmith, toolkit, g, tmp_path, chip, case):
    g.dtype = np.float16
    tensmith.compile(g.model(*case(g)), f"--target=cuda:{chip}", f"--dump={tmp_path}")
    used, lacked = INSTRUCTIONS[chip]
    assert all(instruction in ptx_in(tmp_path) for instruction in used)
    assert lacked not in ptx_in(tmp_path)
    assert all(path.with_suffix(".cubin").exists() for path in tmp_path.glob("*.ptx"))


def test_without_an_assembler_there_is_only_ptx(tensmith, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    tensmith.compile(DIGITS, "--target=cuda:sm_86", f"--dump={tmp_path}")
    assert ".target sm_86" in ptx_in(tmp_path) and not list(tmp_path.glob("*.cubin"))


@pytest.mark.parametrize("precision", ["f32", "tf32", "bf16"])
def test_f32_is_rounded_only_on_request(tensmith, g, tmp_path, precision):
    model = g.model(g.input(64, 64) @ g.weight(64, 64))
    tensmith.compile(model, "--target=cuda:sm_80", f"--precision={precision}", f"--dump={tmp_path}")
    ptx = ptx_in(tmp_path)
    assert f".{precision}.{precision}.f32" in ptx if precision != "f32" else "mma" not in ptx


@pytest.mark.parametrize(
    ("name", "chip"),
    [("H100", 90), ("sm_90a", 90), ("SM_86", 86), ("sm89", 89), ("rtx4090", 89), ("b200", 100)],
)
def test_names_of_chips(tensmith, name, chip):
    assert tensmith.inspect(DIGITS, f"--target=cuda:{name}")["target"] == f"cuda:sm_{chip}"


@pytest.mark.parametrize(
    ("name", "error"), [("sm_70", "unsupported"), ("sn_90", "unknown"), ("sm_900", "unknown")]
)
def test_other_chips_are_refused(tensmith, name, error):
    result = tensmith("inspect", DIGITS, f"--target=cuda:{name}", status=1)
    assert f'{error} CUDA chip "{name}"' in result.stderr


@pytest.mark.parametrize(
    ("flags", "target"),
    [
        ("--iree-hal-target-backends=cuda", "cuda:sm_75"),
        ("--iree-hal-target-backends=cuda --iree-hal-cuda-llvm-target-arch=sm_60", "cuda:sm_75"),
        ("--iree-hal-target-device=cuda --iree-cuda-target=a100", "cuda:sm_80"),
        ("--iree-hal-target-device=hip --iree-hip-target=gfx942", "rocm:gfx942"),
        ("--iree-hal-target-device=hip --iree-rocm-target=mi250", "rocm:gfx90a"),
        ("--iree-hal-target-backends=rocm --iree-rocm-target-chip=gfx1100", "rocm:gfx1100"),
    ],
)
def test_irees_flags(tensmith, tmp_path, flags, target):
    program = ROOT / "tests/iree/program.mlir"
    tools_in(BUILD / "iree/bin")("compile", program, *flags.split(), "-o", tmp_path / "m.vmfb")
    assert tensmith.inspect(tmp_path / "m.vmfb")["target"] == target


def test_a_tuning_file_for_other_products_warns(tensmith, g, tmp_path):
    (path := tmp_path / "tiles.json").write_text('{"products": {}}')
    model = g.model_file(g.input(64, 64) @ g.weight(64, 64) @ g.weight(64, 32))
    result = tensmith("inspect", model, "--target=cuda:sm_90", f"--tuning={path}")
    assert result.stderr.count("lacks a tile of this target's") == 1


@pytest.fixture
def user_ptx(toolkit):
    command = [toolkit / "bin/nvcc", "--ptx", ROOT / "examples/cuda/scale.cu", "-o", "/dev/stdout"]
    return subprocess.check_output(command, text=True)


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("\n", "\r\n", None),
        (".maxntid", "// ", "nothing gives the size of its workgroups"),
        (".param .u32", ".param .u64", "it takes 3 pointers, but the call has 2 tensors"),
        (".param .u32", ".param .u16", "neither one of its first pointers nor of 32 bits"),
        (".maxntid", ".maxntid 64, 64 //", "a workgroup of more than 1024 threads"),
        (".target", ".target sm_100 //", "is for sm_100, which is newer than the target, sm_90"),
        ("ret;", "nonsense;", "ptxas refuses kernel scale.scale"),
    ],
)
def test_ptx_must_suit_its_call(tensmith, user_ptx, tmp_path, old, new, error):
    (path := tmp_path / "scale.ptx").write_text(user_ptx.replace(old, new))
    flags = "--target=cuda:sm_90", f"--link={path}"
    result = tensmith("inspect", PROGRAM, *flags, status=int(error is not None))
    assert error in result.stderr if error else "scale.scale" in result.stdout


UNSIZED_PTX = """.version 7.0
.target sm_75
.address_size 64
.visible .entry idle(.param .u64 source, .param .u64 result) { ret; }
"""
DISPATCH = """hal.dispatch.extern "idle"[%n](SOURCE) : (tensor<64xf32>) -> tensor<64xf32>
    count(%device: !hal.device, %work: index) -> (index, index, index) {
      hal.return %work, %work, %work : index, index, index
    }
    layout(#hal.pipeline.layout<constants = 0, bindings = [
      #hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>)
    objects({#ptx ordinal(0) = [#hal.executable.object<{path = "idle.ptx"}>]})
    attributes {workgroup_size = [THREADS : index, 1 : index, 1 : index]}"""


def test_each_dispatch_has_its_own_workgroup_size(tensmith, mlir, tmp_path):
    def program(first, second):
        return mlir.write(f"""#ptx = #hal.executable.target<"cuda", "cuda-nvptx-fb">
            func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {{
              %n = arith.constant 1 : index
              %y = {DISPATCH.replace("SOURCE", "%x").replace("THREADS", str(first))}
              %z = {DISPATCH.replace("SOURCE", "%y").replace("THREADS", str(second))}
              return %z : tensor<64xf32>
            }}""")

    (tmp_path / "idle.ptx").write_text(UNSIZED_PTX)
    entries = tensmith.inspect(program(32, 64), "--target=cuda:sm_80")["shaders"]["entry_points"]
    assert [e["workgroup_size"][0] for e in entries if e["function"] == "idle"] == [32, 64]
    result = tensmith("inspect", program(32, 2**32 + 1), "--target=cuda:sm_80", status=1)
    assert "must be from 1 to 1024, got 4294967297" in result.stderr


def test_the_page_prints_what_it_shows(cuda, toolkit, tmp_path):
    follow("cuda.md", tmp_path)
