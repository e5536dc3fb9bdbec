"""What sets the system and static loaders apart. test_conformance.py checks their numbers."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.paths import BUILD, ROOT
from tests.machines import call, machine_for

pytestmark = pytest.mark.usefixtures("in_scratch_directory")
DIGITS = ROOT / "examples/digits/digits.onnx"
SAMPLE = f"--input=@{ROOT}/examples/digits/sample.npy"
MINI = BUILD / "bin/tensmith-mini"


@pytest.fixture
def library(tensmith, tmp_path, monkeypatch):
    """A module for the system loader, and the names of its kernels."""
    (tmp_path / "libraries").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "libraries"))
    module = tensmith.compile(DIGITS, "--loader=system")
    return module, tensmith.inspect(module)["kernels"]


def test_gdb_stops_in_a_kernel_and_sees_its_callers(library):
    module, kernels = library
    steps = "set breakpoint pending on", f"break {kernels[0]}", "run", "nexti 30", "backtrace"
    script = [f"--eval-command={step}" for step in steps]
    printed = call("gdb", "--batch", "--nx", *script, "--args", MINI, module, SAMPLE, "--threads=1")
    assert f"in {kernels[0]} ()" in printed.partition("#0")[2]
    assert "in tensmith_context_invoke ()" in printed


def test_perf_names_the_kernels(library, monkeypatch):
    record = "perf", "record", "--event=cpu-clock:u", "--no-buildid-cache", "--output=p"
    if (
        not shutil.which("perf")
        or subprocess.run([*record, "true"], capture_output=True).returncode
    ):
        pytest.skip("perf is missing, or may not record here")
    module, kernels = library
    monkeypatch.setenv("TENSMITH_KEEP_LIBRARIES", "1")
    call(*record, MINI, module, SAMPLE, "--threads=1", "--min-time=0.3")
    assert set(kernels) & set(call("perf", "report", "--stdio", "--input=p").split())


def test_a_system_library_leaves_no_file(library, tensmith):
    tensmith("run", library[0], SAMPLE)
    assert not list(Path("libraries").iterdir())


TWO_MODELS = """
#include "first.h"
#include "2nd model.h"
#include <stdio.h>

static void run(const tensmith_static_module *linked) {
  static float pixels[FIRST_INPUT_0_BYTES / sizeof(float)];
  tensmith_module *module;
  tensmith_device *device;
  tensmith_context *context;
  tensmith_tensor input = {TENSMITH_F32, 4, (int64_t[]){1, 1, 8, 8}, pixels};
  tensmith_output outputs[2] = {0};
  for (int row = 0; row < 8; ++row)
    pixels[8 * row + 3] = pixels[8 * row + 4] = 1;
  if (!tensmith_module_load_static(linked, &module) && !tensmith_device_create("cpu", 0, &device) &&
      !tensmith_context_create(module, device, &context) &&
      !tensmith_context_invoke(context, tensmith_module_function(module, 0), &input, 1, outputs, 2))
    printf("%d ", (int)*(const int64_t *)outputs[0].tensor.data);
}

int main(void) {
  run(&first_model);
  run(&model_2nd_model_model);
}
"""


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64", "riscv64"])
def test_two_static_objects_link_into_one_program(tensmith, tmp_path, architecture):
    target = f"--target=cpu:{architecture}"
    tensmith("compile", DIGITS, "--loader=static", target, "--shape=image=1x1x8x8", "-o", "first.o")
    tensmith("compile", DIGITS, "--loader=STATIC", target, "-o", "2nd model.o")
    exported = call("llvm-nm-22", "--extern-only", "--just-symbol-name", "first.o").split()
    assert set(exported) - {"tensmith_zeros"} == {"first_model"}
    assert "#define FIRST_ARENA_BYTES" in (tmp_path / "first.h").read_text()
    assert "There is no MODEL_2ND_MODEL_ARENA_BYTES" in (tmp_path / "2nd model.h").read_text()
    (tmp_path / "main.c").write_text(TWO_MODELS)
    machine = machine_for(f"cpu:{architecture}")
    library = (machine.folder if machine else BUILD) / "lib/libtensmith-runtime.a"
    files = "main.c", "first.o", "2nd model.o", library, "-lstdc++", "-lm"
    call(f"{architecture}-linux-gnu-gcc", f"-I{ROOT}/include", "-Wl,--fatal-warnings", *files)
    assert (machine.call if machine else call)("./a.out") == "1 1 "


def test_static_weights_are_not_padded_to_pages(tensmith, g):
    model = g.model_file(g.input(1, 8) @ g.weight(8, 16))
    tensmith("compile", model, "--loader=static", "--target=cpu:cortex-m4", "-o", "small.o")
    text, data, bss = call("llvm-size-22", "small.o").splitlines()[1].split()[:3]
    assert int(text) < 4096 and data == bss == "0"


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["-o", "m.tsm"], 2, "must end in .o"),
        (["-o", "-"], 2, "must end in .o"),
        (["-o", "m.o", "--emit=header"], 2, "--loader applies to a module"),
        (["-o", "m.o", "--target=vulkan"], 1, "must be a CPU"),
        (["-o", "m.o", "--target=cpu", "--target=cpu:aarch64"], 1, "for one target"),
    ],
)
def test_a_refused_static_object_leaves_no_file(tensmith, flags, status, message):
    assert message in tensmith("compile", DIGITS, "--loader=static", *flags, status=status).stderr
    assert [path.name for path in Path().iterdir()] == ["tensmith"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "one --input for each input"),
        (["--input=@missing.npy"], "missing.npy: No such file"),
        ([f"--input=@{DIGITS}"], "not a .npy file"),
        (["--input=@cut.npy"], "cut off"),
        (["--input=@fortran.npy"], "in C order"),
        (["--input=@f64.npy"], "expected type f32, got f64"),
        (["--input=other=@f64.npy"], "other: there is no such input"),
        ([SAMPLE, "--threads=two"], "usage:"),
        ([SAMPLE, "--verbose"], "usage:"),
    ],
)
def test_the_small_runner_names_bad_input(tensmith, g, flags, message):
    np.save("f64.npy", np.zeros((1, 1, 8, 8)))
    np.save("fortran.npy", np.zeros((8, 8), np.float32).T)
    shutil.copy("f64.npy", "cut.npy")
    os.truncate("cut.npy", 200)
    module = tensmith.compile(g.model(g.Identity(g.input(1, 1, 8, 8))))
    result = subprocess.run([MINI, module, *flags], capture_output=True, text=True)
    assert result.returncode in (1, 2) and message in result.stderr
