"""What every device must do, against ONNX Runtime and NumPy. The same cases run on each."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bench.paths import BUILD, ROOT
from tests import workloads
from tests.graphs import BF16, assert_close, code
from tests.machines import IREE_FLAGS, MACHINES, ThisMachine, call, link_static

# The least that a device may have, but for the 64-bit integers that ONNX's indices are.
BAREST = "vulkan:#vk.target_env<v1.1, r(0), [], Unknown:Unknown, #vk.caps<shaderInt64 = unit>>"
SETUPS = {
    "cpu": ("cpu", "cpu"),
    "cpu-sync": ("cpu", "cpu-sync"),
    "portable": ("portable", "cpu"),
    "portable-sync": ("portable", "cpu-sync"),
    "vulkan": ("vulkan", "vulkan"),
    "vulkan-barest": (BAREST, "vulkan"),
    "vulkan-local-by-address": ("vulkan:local", "vulkan", "--bindings=addresses"),
    "vulkan-newer": ("vulkan:local", "vulkan"),
    "cuda": ("cuda", "cuda"),
    "cuda-oldest": ("cuda:sm_75", "cuda"),
    "hip": (f"rocm:{os.environ.get('TENSMITH_ROCM_CHIP')}", "hip"),
}
# These are run by tensmith-mini, and each case with both drivers. A board has no threads.
ELSEWHERE = {
    "system": ("cpu", ThisMachine("bin/tensmith-mini"), "--loader=system"),
    "static": ("cpu", ThisMachine("unit/tensmith-mini-static"), "--loader=static"),
    "aarch64": ("cpu:aarch64", None),
    "riscv64": ("cpu:riscv64", None),
    "riscv32": ("cpu:riscv32", None),
    "cortex-m4": ("cpu:cortex-m4", None),
    "cortex-m55": ("cpu:cortex-m55", None),
    "portable-aarch64": ("portable", MACHINES["cpu:aarch64"]),
    "portable-riscv32": ("portable", replace(MACHINES["cpu:riscv32"], is_portable=True)),
}
SLOW = "riscv32", "cortex-m4", "cortex-m55", "portable-aarch64", "portable-riscv32"


@pytest.fixture(
    autouse=True,
    params=[pytest.param(n, marks=[pytest.mark.full] * (n in SLOW)) for n in SETUPS | ELSEWHERE],
)
def setup(request, tensmith):
    if request.param in ELSEWHERE:
        tensmith.target, tensmith.chosen_machine, *tensmith.flags = ELSEWHERE[request.param]
        tensmith.drivers = ("cpu-sync", "cpu")[: 1 + tensmith.machine.has_os]
        return
    tensmith.target, device, *tensmith.flags = SETUPS[request.param]
    tensmith.run_flags = [f"--device={device}"]
    if not device.startswith("cpu"):
        request.getfixturevalue("newer_vulkan" if "newer" in request.param else device)


@pytest.mark.parametrize(
    "name", ["products", "convolutions", "attention", "reductions", "movement"]
)
def test_workload(g, name):
    g.check(*getattr(workloads, name)(g), tolerance=2e-4, n=[29])


def test_sizes_that_fill_no_tile(g):
    x, image = g.input("n", 37), g.input(2, 5, 11, 13)
    g.check(
        g.Relu(x @ g.weight(37, 19) + g.array(19)),
        g.Transpose(x) @ x,
        g.Softmax(x),
        g.LayerNormalization(x, g.array(37)),
        g.Transpose(image, perm=[3, 1, 0, 2]),
        g.Conv(image, g.weight(9, 5, 3, 2), pads=[1, 0, 2, 1], strides=[2, 1]),
        g.Concat(x, g.Neg(x), g.Slice(x, [3], [6], [1]), axis=1),
        n=[1, 67],
    )


def test_a_kernel_with_many_buffers(g):
    g.check(g.Sum(*(g.input(3, 5) for _ in range(40))))


def test_empty_tensors(g):
    x = g.input("n", 16)
    results = x @ g.weight(16, 8), g.Transpose(x) @ x, g.ReduceMax(x, [0]), g.CumSum(x, 0)
    g.check(*results, g.Softmax(x), g.Pad(x, [1, 0, 0, 1], 5.0), n=[0, 2])


def test_nan_and_infinity(g):
    x = g.given([[np.nan, 1, 2], [np.inf, 1, -np.inf], [-0.0, 1e-3, -np.inf]], dtype=np.float32)
    results = g.Relu(x), g.Exp(x), g.IsNaN(x), g.ReduceMax(x, [1]), x / g.Abs(x), g.Sqrt(x)
    with np.errstate(invalid="ignore"):
        g.check(*results, reference=True)


def test_exact_quotients_and_roots_are_exact(g):
    a, b = np.mgrid[1:200, 1:200].astype(np.float32)
    ours = g.run(g.given(a * b) / g.given(b), g.Sqrt(g.given(a * a)))
    assert_close(ours, [a, a], tolerance=0)


def test_remainders_are_exact(g):
    least = np.iinfo(np.int32).min
    whole = g.given([least, least + 1, -9, 9], dtype=np.int32), g.given([7] * 4, dtype=np.int32)
    dividends, divisors = np.float32([[3e9, 1000, 100, -1, 3e38], [65504, 6.2831855, 0.1, 0.1, 3]])
    ours = g.run(g.Mod(*whole), g.Mod(g.given(dividends), g.given(divisors), fmod=1))
    assert_close(ours, [np.int32([5, 6, 5, 2]), np.fmod(dividends, divisors)], tolerance=0)


def test_padding_of_an_image_of_any_size(g):
    x = g.Neg(g.Abs(g.input(1, 3, "h", "w")))
    pools = (g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4, strides=[n, n]) for n in (1, 2))
    g.check(*pools, h=[3, 8], w=[3, 5])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
def test_narrow_integers_wrap(g, dtype):
    x, y = g.input(7, 9, dtype=dtype), g.input(7, 9, dtype=dtype)
    widened = g.Cast(x * y, to=code(np.float32))
    results = x + y, g.Min(x, y), g.Less(x, y), widened, g.Transpose(x), g.Concat(x, y, axis=1)
    g.check(*results, g.Mod(x, dtype(7), fmod=1), reference=True)


@pytest.mark.parametrize("dtype", [np.dtype(np.float16), BF16], ids=str)
def test_half_floats_round_to_even(g, dtype):
    bits = np.arange(2**16, dtype=np.uint16)
    with np.errstate(invalid="ignore", over="ignore"):
        exact = bits.view(dtype).astype(np.float32)
        # A GPU may take a subnormal f32 for zero.
        exact = exact[np.isfinite(exact) & (abs(exact) > 1e-30) & (abs(exact) < 1e30)]
        ties = (exact[:-1] + exact[1:]) / 2
        floats = np.concatenate([ties, np.nextafter(ties, 0), np.float32([65520, np.inf, np.nan])])
        expected = [exact, floats.astype(dtype)]
    widened = g.Cast(g.given(exact.astype(dtype)), to=code(np.float32))
    assert_close(g.run(widened, g.Cast(g.given(floats), to=code(dtype))), expected, tolerance=0)


def test_half_precision_products(g):
    g.dtype = np.float16
    x, image = g.input("n", 136), g.input(1, 16, 9, 9)
    q, k, v = (g.input(1, 2, 70, 40) for _ in "qkv")
    g.check(
        x @ g.weight(136, 200),
        g.Transpose(x) @ x,
        x @ g.Transpose(g.input(27, 136)),
        g.Conv(image, g.weight(24, 16, 3, 3), pads=[1] * 4),
        g.Attention(q, k, v, is_causal=1),
        n=[150],
    )


@pytest.mark.parametrize(("precision", "tolerance"), [("f16", 4e-3), ("bf16", 3e-2)])
def test_lower_precision(g, tensmith, oracle, precision, tolerance):
    x = g.Relu(g.Conv(g.input(1, 3, 12, 12), g.weight(16, 3, 3, 3), g.array(16)))
    x = g.Concat(x, g.Conv(x, g.weight(16, 1, 3, 3), group=16, pads=[1] * 4), axis=1)
    x = g.LayerNormalization(g.Reshape(x, [1, 1, 32, 100]) * 300.0, g.array(100))
    model, feeds = g.model(g.Attention(x @ g.weight(100, 100) * 0.1, x, x)), g.feeds()
    ours, [theirs] = tensmith.run(model, feeds, f"--precision={precision}"), oracle(model, feeds)
    assert_close(ours, [theirs], tolerance)
    assert abs(ours[0] - theirs).max() > 1e-5 * abs(theirs).max()


def test_sorts_are_stable_and_scatters_in_order(g):
    x = g.input(3, "n", fill=lambda shape: g.random.integers(0, 40, shape))
    rows = g.indices(500, 1, high=9)
    total = g.ScatterND(g.input(9, 33), rows, g.input(500, 33), reduction="add")
    last = g.ScatterND(g.input(9, 33), rows, g.input(500, 33))
    g.check(*g.TopK(x, g.dim(x, 1), outputs=2), total, last, reference=True, n=[1, 7, 1001])


def test_sizes_that_depend_on_data(g):
    x = g.input(50)
    g.check(g.NonZero(g.Greater(x, 0.0)), g.Compress(x, g.Less(x, 0.3)), calls=2)


def test_booleans_add_as_or(mlir):
    a, b = np.bool([0, 1, 1]), np.bool([0, 0, 1])
    mlir.check_body("%r0 = stablehlo.add %x0, %x1 : !R0", [a, b], [a | b])


def test_what_other_compilers_got_wrong(g):
    g.opset = 21
    digits, n = g.given(np.arange(10, dtype=np.float32)), g.given([5])
    codes = g.given([[200, 10]], dtype=np.uint8), g.given([[255], [1]], dtype=np.uint8)
    halves, exponents = g.given([0.05002, -0.05002], dtype=np.float16), np.arange(32) / 32
    square = g.Expand(g.Range(0, g.Squeeze(n), 1), g.shape(n, n))
    exact = {
        g.MatMulInteger(*codes, np.uint8(128)): np.int32([[18242]]),
        g.Gather(digits, g.given([-10, -1, 2])): np.float32([0, 9, 2]),
        g.Slice(digits, [9], [0], [0], [-3]): np.float32([9, 6, 3]),
        g.ReduceSum(square, keepdims=0): np.int64(50),
        g.QuantizeLinear(halves, np.float16(0.09998), np.int8(0)): np.int8([1, -1]),
        g.Abs(g.ReduceSum(g.given(np.ones((1600, 625), np.float32)), [1])): np.full(
            (1600, 1), 625, np.float32
        ),
    }
    *ours, powers = g.run(*exact, g.Pow(np.float16(10000), g.given(exponents, dtype=np.float16)))
    assert_close(ours, exact.values(), tolerance=0)
    np.testing.assert_array_max_ulp(powers, np.float16(10000**exponents))


def test_f64_is_kept_or_refused(g, tensmith):
    y = g.Abs(g.given([-1.0000000000000002, -1e300]))
    if tensmith.target == BAREST:
        assert "f64" in tensmith("run", g.model_file(y), f"--target={BAREST}", status=1).stderr
    else:
        assert g.run(y)[0].tolist() == [1.0000000000000002, 1e300]


def test_a_masked_row_spoils_no_other(g):
    q, k, v = (g.input(1, 1, 16, 8) for _ in "qkv")
    g.check(g.Attention(q, k, v, g.given(np.tri(16, k=-1, dtype=bool))), reference=True)


def test_self_checking_programs(tensmith, tmp_path):
    programs = Path(ROOT, "tests/stablehlo/programs")
    files = programs / "control_flow.mlir", programs / "indexing.mlir"
    if not tensmith.machine:
        flags = f"--target={tensmith.target}", *tensmith.flags, *tensmith.run_flags
        tensmith("check", *files, *flags)
        return
    # IREE's compiler keeps the checks in the module, where they fail the call.
    [kind] = tensmith.flags or [tensmith.target]
    for file in files:
        module = tmp_path / "test.vmfb"
        call(BUILD / "iree/bin/iree-compile", file, *IREE_FLAGS[kind], "-o", module, cwd=tmp_path)
        functions = json.loads(tensmith("inspect", module, "--json").stdout)["functions"]
        assert functions
        module = link_static(tmp_path) if kind == "--loader=static" else module
        for function in functions:
            tensmith.run(module, [], f"--function={function['name']}", outputs=0)


def test_weights_outside_the_module(g, tensmith, oracle, tmp_path):
    if tensmith.machine and not tensmith.machine.has_os:
        pytest.skip("a board has no files")
    x = g.Conv(g.input(1, 8, 6, 6), g.weight(16, 8, 3, 3), g.array(16))
    model, feeds = g.model(g.Flatten(x, axis=2) @ g.weight(16, 5)), g.feeds()
    module = tensmith.compile(model, f"--export-parameters={tmp_path / 'w.irpa'}")
    ours = tensmith.run(module, feeds, f"--parameters={tmp_path / 'w.irpa'}")
    assert_close(ours, oracle(model, feeds))


def test_imports(tensmith):
    folder, x = ROOT / "examples/extending", np.arange(12, dtype=np.float32).reshape(3, 4)
    program, library = (
        tensmith.compile(folder / f"{name}.mlir") for name in ("program", "library")
    )
    assert_close(tensmith.run(program, [x], f"--import={library}"), [np.roll(2 * x, -1, 1) + x])
