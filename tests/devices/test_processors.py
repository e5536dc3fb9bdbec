"""CPU targets by name, and the instructions in their inner loops."""

import json
import subprocess

import numpy as np
import pytest

from bench.paths import BUILD, ROOT
from tests.disassembly import inner_loops
from tests.graphs import code
from tests.machines import MACHINES

DIGITS = ROOT / "examples/digits/digits.onnx"


def float_product(g):
    return g.input(48, 256) @ g.weight(256, 64)


def half_product(g):
    g.dtype = np.float16
    return float_product(g)


def byte_product(g):
    return g.MatMulInteger(g.input(48, 256, dtype=np.int8), g.array(256, 64, dtype=np.int8))


def variants(tensmith, model, target):
    report = tensmith("inspect", tensmith.path(model), "--json", f"--target={target}").stdout
    return {variant["target"]: variant["features"] for variant in json.loads(report)["targets"]}


@pytest.mark.parametrize(
    ("target", "product", "instruction", "share"),
    [
        ("aarch64", float_product, "fmla", 0.75),
        ("aarch64:+fp16fml", half_product, "fmlal", 0.7),
        ("aarch64:+dotprod,+i8mm", byte_product, "smmla", 0.45),
        ("aarch64-none-linux-android29:cortex-a76", byte_product, "sdot", 0.75),
        ("aarch64-linux-gnu:cortex-a53", byte_product, "smull", 0.3),
        ("riscv64:+v,+zvl512b", float_product, "vfma", 0.45),
        ("riscv64:+v,+zvl512b", byte_product, "vma", 0.45),
        ("riscv32", float_product, "vfma", 0.45),
        ("riscv32", byte_product, "vma", 0.45),
        ("cortex-m4", byte_product, "smlad", 0.3),
        ("cortex-m55", byte_product, "vmlava.s8", 0.25),
        ("cortex-m55", float_product, "vfma", 0.3),
        ("x86-64-v3:+avxvnni", byte_product, "vpdpbusd", 0.5),
    ],
)
def test_the_inner_loop_is_mostly_products(
    g, tensmith, tmp_path, target, product, instruction, share
):
    tensmith.compile(g.model(product(g)), f"--target=cpu:{target}", f"--dump={tmp_path}")

    def products(loop):
        return sum(instruction in line for line in loop)

    loop = max(inner_loops(tmp_path / "cpu0-kernels.so"), key=products)
    assert products(loop) >= share * len(loop), "\n".join(loop)


def test_a_module_asks_only_for_the_extensions_that_it_uses(g, tensmith):
    assert variants(tensmith, DIGITS, "cpu:aarch64") == {"cpu:aarch64": []}
    found = variants(tensmith, g.model(byte_product(g)), "cpu:aarch64-none-linux-android29")
    assert list(found.values()) == [["dotprod", "i8mm"], ["dotprod"], []]


@pytest.mark.parametrize(
    ("spelled", "plain"),
    [
        ("CPU:ARM64", "cpu:aarch64"),
        ("cpu:amd64", "cpu:x86-64"),
        ("cpu:arm64-apple-macos", "cpu:aarch64"),
        ("cpu:x86_64-pc-windows-msvc:haswell", "cpu:x86-64-v3"),
        ("cpu:x86_64-linux-gnu:znver3:-avx", "cpu:x86-64-v2"),
        ("cpu:riscv64-pc-linux-gnu:lp64d:+m, +a,+f,+d,+c,+v:generic-rv64", "cpu:riscv64:+v"),
    ],
)
def test_spellings(tensmith, spelled, plain):
    assert variants(tensmith, DIGITS, spelled) == variants(tensmith, DIGITS, plain)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("aarch64:cortex-a67", 'aarch64 has no CPU "cortex-a67" (did you mean'),
        ("aarch64:+dotprd", 'no feature "dotprd" (did you mean "dotprod"?)'),
        ("aarch64:+dotprod,i8mm", 'the feature "i8mm" needs a + or a -'),
        ("aarch64:dotprod", 'the feature "dotprod" needs a + or a -'),
        ("aarch64:-neon", "needs the feature neon"),
        ("aarch64:cortex-a53:cortex-a76", 'both "cortex-a53" and "cortex-a76"'),
        ("aarch64:lp64d", "the ABI lp64d does not suit"),
        ("riscv64-linux-gnu:+m,+f:lp64d", "the ABI lp64d needs the feature +d"),
        ("riscv32:lp64", "the ABI lp64 does not suit"),
        ("thumbv7m-none-eabihf:cortex-m3", "passes floats in registers"),
        ("s390x-linux-gnu", "big-endian"),
        ("avr", "is not supported"),
        ("cortex-m44", 'did you mean "cortex-m4"?'),
    ],
)
def test_a_bad_name_is_refused(tensmith, tmp_path, target, cause):
    result = tensmith("compile", DIGITS, "-o", tmp_path / "m", f"--target=cpu:{target}", status=1)
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


def awkward_arithmetic(g):
    """What processors most often have no instruction for."""
    results = [g.Erf(g.input(1, dtype=np.float16)) * np.float16(3)]
    for dtype in (np.float16, np.float32, np.float64):
        x, y = g.input(9, dtype=dtype), g.input(9, dtype=dtype)
        results += x * y - x / y, g.Floor(x), g.Round(x), g.Sqrt(g.Abs(x)), g.Max(x, y), g.Exp(x)
        results += g.Less(x, y), g.Cast(g.Ceil(x * dtype(100)), to=code(np.int64))
    for dtype in (np.int32, np.int64, np.uint64):
        a, b = g.input(9, dtype=dtype), g.given(np.arange(1, 10) ** 9, dtype=dtype)
        results += a * b, a / b, g.Mod(a, b), g.Cast(a, to=code(np.float32))
    return results


@pytest.mark.parametrize(
    "triple",
    [
        "thumbv6m-none-eabi:cortex-m0",
        "armv7a-linux-gnueabihf:cortex-a7",
        "armv8a-linux-gnueabihf:cortex-a76",
        "riscv32-none-elf",
        "i686-linux-gnu:pentium4",
        "loongarch64-linux-gnu",
        "powerpc64le-linux-gnu",
        "mipsel-linux-gnu",
    ],
)
def test_kernels_link_without_a_library(g, tensmith, triple):
    """The linker refuses any symbol that is left undefined."""
    model = g.model(*awkward_arithmetic(g))
    assert tensmith.inspect(model, f"--target=cpu:{triple}")["kernels"]


@pytest.mark.parametrize(
    "target",
    [
        "cpu:x86-64-v1",
        pytest.param("cpu:cortex-m4", marks=pytest.mark.full),
        pytest.param("cpu:riscv32", marks=pytest.mark.full),
        pytest.param("cpu:cortex-m55", marks=pytest.mark.full),
    ],
)
def test_routines_stand_in_for_instructions(g, tensmith, target):
    tensmith.target = target
    g.check(*awkward_arithmetic(g))


@pytest.mark.full
def test_helium_compares_nan_as_unordered(g, tensmith):
    tensmith.target = "cpu:cortex-m55"
    x = g.given(np.tile(np.float32([np.nan, -1, 0, 2]), 5))
    results = [g.IsNaN(x), g.Relu(x)]
    for other in (0.0, 1.0, g.given(np.float32(1))):
        for op in (g.Less, g.LessOrEqual, g.Greater, g.GreaterOrEqual, g.Equal, g.Max, g.Min):
            results += op(x, other), op(other, x)
    g.check(*results, reference=True)


@pytest.mark.full
def test_helium_scales_what_it_converts(g, tensmith):
    tensmith.target = "cpu:cortex-m55"
    x = g.input(39, dtype=np.uint8)
    g.check(*(g.DequantizeLinear(x, scale, np.uint8(0)) for scale in (0.5, 0.25, 2.0**-9)))


@pytest.mark.parametrize(
    ("target", "processor"),
    [
        ("cpu:aarch64", "cortex-a53"),
        ("cpu:aarch64", "cortex-a76"),
        ("cpu:aarch64:+dotprod,+i8mm,+fp16fml", "max,sve=off"),
        ("cpu:riscv64", "rv64"),
        ("cpu:riscv64", "rv64,v=true,vlen=128,vext_spec=v1.0"),
        ("cpu:riscv64", "rv64,v=true,vlen=256,vext_spec=v1.0"),
    ],
)
def test_each_level_multiplies_alike(g, tensmith, monkeypatch, target, processor):
    monkeypatch.setenv("QEMU_CPU", processor)
    tensmith.target = target
    extremes = g.given(np.full((7, 67), -128, np.int8)), np.full((67, 19), -128, np.int8)
    shorts = g.Cast(g.input(5, 35, dtype=np.uint8), to=code(np.int32)) * np.int32(3)
    g.check(
        g.MatMulInteger(g.input(11, 131, dtype=np.uint8), g.array(131, 21, dtype=np.int8)),
        g.MatMulInteger(*extremes),
        shorts @ np.int32(g.array(35, 18, dtype=np.int8)),
        g.input(7, 37, dtype=np.float16) @ g.array(37, 20, dtype=np.float16),
        g.input(7, 37) @ g.weight(37, 20),
        reference=True,
    )


def test_an_older_cortex_m_refuses_a_newer_one_s_code(g, tensmith):
    tensmith.chosen_machine = MACHINES["cpu:cortex-m4"]
    tensmith.target = "cpu:thumbv8m.main-none-eabihf:cortex-m33"
    with pytest.raises(AssertionError, match=r"needs the CPU feature v8m\.main"):
        g.run(g.Relu(g.input(4)))


def test_avx512_code_is_refused_on_avx2(g, tensmith):
    model = g.model(float_product(g))
    command = "qemu-x86_64", "-cpu", "Haswell", BUILD / "bin/tensmith-runtime", "run"
    for target, status in ("cpu:x86-64-v3", 0), ("cpu:x86-64-v4", 1):
        module = tensmith.compile(model, f"--target={target}")
        result = subprocess.run([*command, module, "--input=48x256xf32"], capture_output=True)
        assert result.returncode == status
    assert b"needs the CPU feature avx512" in result.stderr


def test_a_processor_without_the_features_runs_nothing(g, tensmith, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", "cortex-a53")
    tensmith.target = "cpu:aarch64:+dotprod"
    with pytest.raises(AssertionError, match="needs the CPU feature dotprod"):
        g.run(byte_product(g))
