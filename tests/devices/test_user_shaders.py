"""Users' own SPIR-V, declared as a program for IREE does or linked by name."""

import subprocess

import numpy as np
import pytest

from bench.paths import BUILD, ROOT
from tests.iree.conftest import tools_in
from tests.tutorials import follow

SHADERS = {
    "axpy": """layout(local_size_x = 32) in;
        layout(binding = 0) readonly buffer A { float a[]; };
        layout(binding = 1) readonly buffer B { float b[]; };
        layout(binding = 2) buffer C { float c[]; };
        layout(push_constant) uniform P { uint count; float factor; };
        void main() {
            uint n = gl_GlobalInvocationID.x;
            if (n < count) c[n] = factor * a[n] + b[n];
        }""",
    "minus": """layout(local_size_x = 8) in;
        layout(binding = 0) readonly buffer A { float a[]; };
        layout(binding = 1) buffer B { float b[]; };
        layout(push_constant) uniform P { uint count; };
        void main() {
          uint n = 8 * gl_WorkGroupID.y + gl_LocalInvocationID.x;
          if (n < count) b[n] -= a[n];
        }""",
}

PROGRAM = """
#spirv = #hal.executable.target<"vulkan-spirv", "vulkan-spirv-fb", {a = #other.dialect<x = [1]>}>
#elf = #hal.executable.target<"llvm-cpu", "embedded-elf-x86_64">
module attributes {hal.device.targets = [#hal.device.target<"vulkan", [#spirv]> : !hal.device]} {
  hal.executable.source private @axpy attributes {objects = #hal.executable.objects<{
      #elf = [#hal.executable.object<{path = "axpy.o"}>],
      #spirv = [#hal.executable.object<{path = "shaders/axpy.spv"}>]}>} {
    hal.executable.export public @main ordinal(0)
        layout(#hal.pipeline.layout<constants = 2, bindings = [
          #hal.pipeline.binding<storage_buffer, ReadOnly>,
          #hal.pipeline.binding<storage_buffer, ReadOnly>, #hal.pipeline.binding<storage_buffer>]>)
        count(%device: !hal.device, %work: index) -> (index, index, index) {
      %x = affine.apply affine_map<()[s0] -> (s0 ceildiv 32)>()[%work]
      %one = arith.constant 1 : index
      hal.return %x, %one, %one : index, index, index
    }
  }
  func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
    %zero = arith.constant 0 : index
    %n = tensor.dim %a, %zero : tensor<?xf32>
    %count = arith.index_cast %n : index to i32
    %factor = arith.constant -1.5 : f32
    %sum = flow.dispatch @axpy::@main[%n](%count, %factor, %a, %b)
        : (i32, f32, tensor<?xf32>{%n}, tensor<?xf32>{%n}) -> tensor<?xf32>{%n}
    %square = arith.mulf %sum, %sum : tensor<?xf32>
    %less = hal.dispatch.extern "main"[%n](%count, %a, %square)
        : (i32, tensor<?xf32>{%n}, tensor<?xf32>{%n}) -> %square{%n}
      count(%device: !hal.device, %work: index) -> (index, index, index) {
        %y = affine.apply affine_map<()[s0] -> (s0 ceildiv 8)>()[%work]
        %one = arith.constant 1 : index
        hal.return %one, %y, %one : index, index, index
      }
      layout(#hal.pipeline.layout<push_constants = 1, sets = [
        <0, bindings = [<0, storage_buffer, ReadOnly>, <1, storage_buffer>]>]>)
      objects({#spirv ordinal(0) = [#hal.executable.object<{path = "shaders/minus.spv"}>]})
    return %less, %square : tensor<?xf32>, tensor<?xf32>
  }
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("program")
    (root / "shaders").mkdir()
    for name, text in SHADERS.items():
        source = root / f"shaders/{name}.comp"
        source.write_text(f"#version 450\n{text}")
        command = ["glslangValidator", "-V", source, "-o", source.with_suffix(".spv")]
        subprocess.run(command, check=True, capture_output=True)
    whole = (root / "shaders/axpy.spv").read_bytes()
    (root / "shaders/ragged.spv").write_bytes(whole[:-1])
    (root / "shaders/cut.spv").write_bytes(whole[:-44])
    (root / "program.mlir").write_text(PROGRAM)
    return root


@pytest.mark.parametrize("bindings", ["descriptors", "addresses"])
def test_two_shaders_among_generated_ones(tensmith, vulkan, folder, bindings):
    module = tensmith.compile(folder / "program.mlir", "--target=vulkan", f"--bindings={bindings}")
    for count in (0, 1, 100):
        a, b = np.random.default_rng(0).standard_normal((2, count), np.float32)
        square = (b - 1.5 * a) ** 2
        ours = tensmith.run(module, [a, b], outputs=2)
        np.testing.assert_allclose(ours, [square - a, square], atol=1e-5)


def test_through_iree_compile(vulkan, folder, tmp_path):
    iree = tools_in(BUILD / "iree/bin")
    program, module = tmp_path / "p.mlir", tmp_path / "p.vmfb"
    program.write_text(PROGRAM)
    assert "cannot find" in iree("compile", program, "-o", module, status=1).stderr
    iree("compile", program, f"--iree-hal-executable-object-search-path={folder}", "-o", module)
    flags = "--device=vulkan", "--function=main", "--input=3xf32=2", "--input=3xf32=7"
    assert "3xf32=14 14 14" in iree("run-module", f"--module={module}", *flags).stdout


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ('extern "main"', 'extern "other"', 'no compute entry point "other", only ["main"]'),
        ("@axpy::@main", "@axpy::@other", "no hal.executable.source exports @axpy::@other"),
        ("shaders/minus.spv", "shaders/axpy.spv", "it reads 2 push constants, but the call has 1"),
        ("shaders/axpy.spv", "shaders/minus.spv", "binding 2 is a result, but the shader never"),
        ("constants = 2", "constants = 3", "its layout has 3 constants, but it passes 2"),
        (", <1, storage_buffer>", "", "its layout has 1 bindings, but the call has 2"),
        ("<1, storage_buffer>", "<1, storage_buffer, ReadOnly>", "its layout says ReadOnly"),
        ("axpy.spv", "axpy.comp", "axpy.comp: not SPIR-V"),
        ("axpy.spv", "ragged.spv", "is not a multiple of 4"),
        ("axpy.spv", "cut.spv", "cut.spv: not valid SPIR-V"),
    ],
)
def test_a_shader_must_suit_its_declaration(tensmith, folder, tmp_path, old, new, error):
    (tmp_path / "shaders").symlink_to(folder / "shaders")
    (tmp_path / "p.mlir").write_text(PROGRAM.replace(old, new))
    result = tensmith("inspect", tmp_path / "p.mlir", "--target=vulkan", status=1)
    assert error in result.stderr


def test_a_shader_needs_a_gpu_target(tensmith, folder):
    assert "needs --target=vulkan" in tensmith("inspect", folder / "program.mlir", status=1).stderr
    link = f"--link={folder / 'shaders/axpy.spv'}"
    result = tensmith("inspect", ROOT / "examples/vulkan/program.mlir", link, status=1)
    assert "axpy.spv: no target takes this file" in result.stderr


def test_the_page_prints_what_it_shows(vulkan, tmp_path):
    follow("vulkan.md", tmp_path)
