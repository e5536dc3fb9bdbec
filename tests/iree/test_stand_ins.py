"""The tools in build/iree/bin. test_against_iree.py holds them to IREE's own."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.iree.conftest import PROGRAM

MIXED = ["--function=mixed", "--input=2x2xf32=[1.5 1e-7][0 -inf]", "--input=3xi32=4"]
MIXED += ["--input=5", "--input=2.5"]
MIXED_TEXT = """EXEC @mixed
result[0]: hal.buffer_view
2x2xf32=[-1.5 -1E-07][-0 INF]
result[1]: hal.buffer_view
3xi32=8 8 8
result[2]: i32=25
result[3]: f32=2.5
"""
TYPES = ["--function=types", "--input=2xi1=01 00", "--input=2xcf64=0000803F00000040"]
TYPES += ["--input=2xf8E5M2=1.5 -2", "--input=2xbf16=3.14159", "--input=2xui8=200"]
TYPES += ["--input=77", "--input=1"]


def test_results_are_printed_saved_and_compared(call):
    assert call(*MIXED).stdout == MIXED_TEXT
    saved = call(*MIXED, "--output=@a.npy", "--output=", "--output=-", "--output=@d").stdout
    assert saved == "EXEC @mixed\ni32=25\n" and Path("d").read_bytes() == np.float32(2.5).tobytes()
    expected = [f"--expected_output={x}" for x in ("@a.npy", "(ignored)", "25", "2.501")]
    assert "[FAILED] result[3]: " in call(*MIXED, *expected, status=1).stdout
    assert "[SUCCESS]" in call(*MIXED, *expected, "--expected_f32_threshold=0.01").stdout


def test_the_rows_of_an_empty_result_end(call):
    assert call("--function=negate", "--input=2000000000x1x0xf32").stdout.endswith("]...\n")


def test_types_that_are_passed_as_others(call):
    lines = call(*TYPES).stdout.splitlines()
    assert {"2xcf64=0000803F00000040 0000803F00000040", "2xf8E5M2=1.5 -2"} < set(lines)
    call(*TYPES, "--output=", "--output=@z.npy", *["--output="] * 5)
    assert np.load("z.npy").tolist() == [1 + 2j] * 2


def test_integers_keep_their_bits(call):
    assert "2xui8=255 255" in call(*(word.replace("ui8=200", "i8=-1") for word in TYPES)).stdout


def test_f64_is_demoted_unless_asked(ours, call):
    assert call("--function=third", "--input=f32=1").stdout.endswith("\nf32=0.333333\n")
    flags = ["--function=third", "--input=f64=1e300"]
    kept = ours("run-mlir", "--Xcompiler,--iree-input-demote-f64-to-f32=false", PROGRAM, *flags)
    assert kept.stdout.endswith("\nf64=3.33333E+299\n")


def test_flag_files_as_people_save_them(call):
    lines = ["# Inputs", "", *(f"  {word.upper()} " for word in MIXED[1:]), "// The end"]
    Path("inputs").write_text("\n".join(lines), "utf-8-sig", newline="\r\n")
    Path("all").write_text('--function = "mixed"\n--flagfile=inputs')
    assert call("--flagfile=all").stdout == MIXED_TEXT


@pytest.mark.parametrize(
    ("data", "part"),
    [
        (b"--flagfile=f", "does one name itself"),
        (b"\n--input 4xf32", 'f:2: "--input 4xf32" is not a flag'),
        (b"--function=pair --device=local-sync", "f:1: a flag file has one flag on each line"),
        ("--function=pair".encode("utf-16"), "f:1: a flag file must be UTF-8"),
        (b"# a call\r--function=pair", "f:1: a flag file's lines must end in LF"),
    ],
)
def test_a_fault_in_a_flag_file(ours, data, part):
    Path("f").write_bytes(data)
    assert part in ours("run-module", "--module=m", "--flagfile=f", status=1).stderr


def test_standard_input(ours):
    ours("compile", "-", "-o", "any name", input=PROGRAM.read_text())
    with Path("any name").open("rb") as module:
        assert (
            "2xf32=1 2" in ours("run-module", "--module=-", "--function=pair", stdin=module).stdout
        )
    assert "function mixed" in ours("dump-module", "any name").stdout
    assert "<stdin>:1:" in ours("compile", "-o", "m", input="func.func @f(", status=1).stderr


@pytest.mark.parametrize(
    ("flag", "status", "part"),
    [
        ("--iree-opt-level=O3", 0, "warning: --iree-opt-level=O3 has no effect"),
        ("--iree-input-demote-i64-to-i32=false", 0, ""),
        ("--iree-input-demote-f32-to-f16", 1, "would change the program's types"),
        ("--iree-hal-target-backends=webgpu", 1, '"webgpu" is not supported'),
        ("--iree-llvmcpu-target-triple=s390x-none-linux-gnu", 1, "big-endian"),
        ("--iree-execution-model=async-external", 1, "takes one of"),
        ("--compile-to=flow", 1, "cannot write what it asks for"),
        ("--iree-hall-target-device=local", 1, "is not a flag"),
        ("--iree-hal-target-backend=cuda", 1, "not a way to name a target"),
    ],
)
def test_compiler_flags(ours, flag, status, part):
    text = "func.func @f() { return }"
    assert part in ours("compile", flag, "-o", "m", input=text, status=status).stderr
    assert Path("m").exists() == (status == 0)


@pytest.mark.parametrize(
    ("triple", "cpu", "features", "abi", "best"),
    [
        ("aarch64-none-linux-android29", "generic", "", "", "aarch64"),
        ("riscv64-pc-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+zvl512b,+v", "lp64d", "zvl512b"),
        ("riscv32-pc-linux-elf", "generic-rv32", "+m,+a,+f,+zvl512b,+zve32f", "ilp32", "zve32f"),
        ("armv7em-pc-linux-elf", "cortex-m4", "", "", "dsp"),
    ],
)
def test_other_processors(ours, tensmith, triple, cpu, features, abi, best):
    values = {"triple": triple, "cpu": cpu, "cpu-features": features, "abi": abi}
    flags = [f"--iree-llvmcpu-target-{name}={value}" for name, value in values.items() if value]
    ours("compile", PROGRAM, "--iree-hal-target-backends=llvm-cpu", *flags, "-o", "m")
    variant = tensmith.inspect("m")
    assert best in (variant["target"].removeprefix("cpu:"), *variant["features"])


@pytest.mark.parametrize(
    "flags",
    [
        ["--iree-hal-target-backends=vmvx", "--iree-vmvx-enable-microkernels"],
        ["--iree-hal-target-backends=vmvx-inline", "--iree-execution-model=inline-static"],
        ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"],
    ],
)
def test_vmvx_is_the_portable_target(ours, tensmith, flags):
    ours("compile", PROGRAM, *flags, "-o", "m")
    report = json.loads(tensmith("inspect", "m", "--json").stdout)
    assert [target["target"] for target in report["targets"]] == ["portable"]
    for driver in "local-sync", "local-task":
        assert ours("run-module", "--module=m", f"--device={driver}", *MIXED).stdout == MIXED_TEXT


def test_a_module_from_iree_is_recognized(ours, tensmith):
    with zipfile.ZipFile("made", "w") as archive:
        archive.writestr("module.fb", bytes(8) + b"IREE")
    assert "recompile its source" in ours("run-module", "--module=made", status=1).stderr
    assert "IREE compiled" in tensmith("run", "made", status=1).stderr


@pytest.mark.usefixtures("call")
def test_benchmark(ours):
    flags = ["--benchmark_min_time=4x", "--benchmark_format=json", "--time_unit=us"]
    result = ours("benchmark-module", "--module=ours.vmfb", *flags, "--print_statistics")
    rows = {
        (x["name"], x["iterations"], x["time_unit"])
        for x in json.loads(result.stdout)["benchmarks"]
    }
    assert rows == {(f"BM_{name}/process_time/real_time", 4, "us") for name in ("pair", "nothing")}
    assert re.search(r"DEVICE_LOCAL: +[1-9]\d*B peak .* 0B live", result.stderr)


def test_check_module(ours):
    def test(name, value):
        return f"""func.func @{name}() {{
          %x = util.unfoldable_constant dense<[1.0, 2.0]> : tensor<2xf32>
          %y = arith.addf %x, %x : tensor<2xf32>
          check.expect_almost_eq_const(%y, dense<[2.0, {value}]> : tensor<2xf32>) : tensor<2xf32>
          return
        }}"""

    ours("compile", "-o", "m", input=test("good", 4.00001) + test("bad", 4.01))
    report = ours("check-module", "--module=m", status=1).stdout
    assert "[       OK ] module.good" in report and "[  FAILED  ] module.bad" in report
    ours("check-module", "--module=m", "--expect_failure")
    ours("check-module", "--module=m", "--function=good")


def test_parameter_tools(ours):
    ours("create-parameters", "--data=a=2xi16=258", "--splat=b=4xf32=1", "--output=p.irpa")
    flags = ["--rename=a=c", "--exclude=b", "--exclude=absent", "--output=q.irpa", "--quiet"]
    assert ours("convert-parameters", "--parameters=p.irpa", *flags).stdout == ""
    listing = ours("dump-parameters", "--parameters=s=q.irpa", "--extract=s::c=c").stdout
    assert "Parameter scope `s` (1 entries, 4 total bytes)" in listing
    assert Path("c").read_bytes() == b"\2\1\2\1"


def test_splats_that_cannot_be_written(ours):
    ours("create-parameters", "--splat=w=9000000000000000xi8=1", "--output=p.irpa")
    for tool, flags, part in [
        ("convert-parameters", ["--splat=w==5", "--output=out"], "needs a type"),
        ("dump-parameters", ["--extract=w=out"], "the disk has"),
    ]:
        assert part in ours(tool, "--parameters=p.irpa", *flags, status=1).stderr
        assert not Path("out").exists()
