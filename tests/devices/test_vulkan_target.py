"""Environments, what the executable records, the dumps, and Metal. Only some need a device."""

import re

import numpy as np
import pytest

from bench.paths import BUILD, ROOT
from tests import workloads
from tests.graphs import assert_close, code
from tests.iree.conftest import tools_in

DIGITS = ROOT / "examples/digits/digits.onnx"
MATRICES = """cooperativeMatrixPropertiesKHR = [
    #vk.coop_matrix_props<mSize = 8, nSize = 8, kSize = 32, aType = i8, bType = i8, cType = i32,
      resultType = i32, accSat = false, scope = #vk.scope<Subgroup>>,
    #vk.coop_matrix_props<mSize = 16, nSize = 16, kSize = 16, aType = f16, bType = f16, cType = f32,
      resultType = f32, accSat = false, scope = #vk.scope<Subgroup>>]"""

# Each with its subgroup size, whether it has f16, and whether it has matrices.
TRIPLES = {
    "unknown-unknown-unknown": (0, False, False),
    "cpu-swiftshader-unknown": (0, False, False),
    "llvmpipe": (0, True, False),
    "rdna1-unknown-windows": (64, True, False),
    "rdna2": (64, True, False),
    "rdna3-unknown-linux": (64, True, True),
    "gfx1100": (64, True, True),
    "m1-moltenvk-macos": (32, True, False),
    "m1-moltenvk-iOS": (32, True, False),
    "valhall-unknown-android31": (16, True, False),
    "mali-g710": (16, True, False),
    "adreno-a640-android30": (0, True, False),
    "adreno-a650-android31": (0, True, False),
    "adreno-a660-android31": (0, True, False),
    "arc-unknown-linux": (0, True, False),
    "pascal-unknown-linux": (32, False, False),
    "volta": (32, True, False),
    "turing-t4-linux": (32, True, True),
    "Ampere-Unknown-Linux": (32, True, True),
    "rtx4090": (32, True, True),
    "hopper": (32, True, True),
}


def environment(caps, head="v1.3, r(0), [VK_KHR_16bit_storage], NVIDIA:DiscreteGPU:7"):
    return f"#vk.target_env<{head}, #vk.caps<{caps}>>"


@pytest.fixture
def half_model(g):
    g.dtype = np.float16
    x = g.Softmax(g.input(40, 64) @ g.weight(64, 128))
    return g.model(g.Attention(*[g.Reshape(x, [1, 2, 40, 64])] * 3))


def facts(target):
    sizes = [entry["subgroup_size"] for entry in target["shaders"]["entry_points"]]
    features = target["features"]
    return max(sizes), "shaderFloat16" in features, "cooperativeMatrix" in features


@pytest.mark.parametrize("triple", TRIPLES)
def test_triple(tensmith, half_model, validate, tmp_path, triple):
    target = tensmith.inspect(half_model, f"--target=vulkan:{triple}", f"--dump={tmp_path}")
    assert facts(target) == TRIPLES[triple]
    validate(tmp_path)


def test_an_environment_sets_features_and_limits(tensmith, half_model):
    caps = f"""maxComputeSharedMemorySize = 32768, maxComputeWorkGroupInvocations = 1024,
        maxComputeWorkGroupSize = dense<[128, 128, 64]> : vector<3xi32>,
        subgroupFeatures = 63 : i32,
        subgroupSize = 32, shaderFloat16 = unit, storageBuffer16BitAccess = unit, {MATRICES}"""
    target = tensmith.inspect(half_model, f"--target=vulkan:{environment(caps)}")
    assert facts(target) == (32, True, True)
    for entry in target["shaders"]["entry_points"]:
        assert entry["workgroup_size"][0] <= 128 and entry["shared_bytes"] <= 32768
    narrow = environment(caps.replace("subgroupSize = 32", "subgroupSize = 4"))
    assert facts(tensmith.inspect(half_model, f"--target=vulkan:{narrow}")) == (4, True, False)
    bare = tensmith.inspect(half_model, f"--target=vulkan:{environment('subgroupSize = 32')}")
    assert bare["features"] == [] and facts(bare) == (0, False, False)


@pytest.mark.parametrize(
    ("target", "error"),
    [
        ("vulcan", 'did you mean "vulkan"'),
        ("vulkan:ampre-unknown-linux", 'architecture "ampre" (did you mean "ampere"?)'),
        ("vulkan:adreno-a64-linux", 'product "a64" (did you mean "a640"?)'),
        ("vulkan:ampere-unknown-linus", 'system "linus" (did you mean "linux"?)'),
        (f"vulkan:ampere:{environment('')}", "a triple or an environment, not both"),
        (f"vulkan:{environment('')}:ampere", "a triple or an environment, not both"),
        (f"vulkan:{environment('shaderFlaot16 = unit')}", 'did you mean "shaderFloat16"'),
        (f"vulkan:{environment('subgroupSize = wide')}", "subgroupSize must be a number"),
        (f"vulkan:{environment('maxComputeSharedMemorySize = 8')}", "at least 16384"),
        (f"vulkan:{environment('', 'v1.1, r(0), [], NVIDA:CPU')}", 'did you mean "NVIDIA"'),
        ("vulkan:#vk.target_env<v1.1, [", "expected `#vk.target_env<...>`"),
        ("vulkan:local:99", "no device vulkan:99"),
    ],
)
def test_a_wrong_target(tensmith, target, error):
    assert error in tensmith("inspect", DIGITS, f"--target={target}", status=1).stderr


@pytest.mark.parametrize(
    ("element", "features"),
    [("f32", []), ("i8", []), ("i1", []), ("f64", ["shaderFloat64"]), ("i64", ["shaderInt64"])],
)
def test_plain_vulkan_needs_only_what_the_types_do(tensmith, mlir, element, features):
    program = mlir.write(f"""!T = tensor<?x3x{element}>
        func.func @main(%x: !T, %row: tensor<i32>) -> tensor<1x3x{element}> {{
          %y = stablehlo.dynamic_slice %x, %row, %row, sizes = [1, 3]
              : (!T, tensor<i32>, tensor<i32>) -> tensor<1x3x{element}>
          %z = stablehlo.multiply %y, %y : tensor<1x3x{element}>
          return %z : tensor<1x3x{element}>
        }}""")
    assert tensmith.inspect(program, "--target=vulkan")["features"] == features


def test_a_type_that_the_target_lacks_names_the_op(tensmith, g):
    model = g.model_file(g.Abs(g.input(3, dtype=np.float64)))
    error = tensmith("inspect", model, "--target=vulkan:valhall", status=1).stderr
    assert re.search(r"Abs.*computes in f64, and target vulkan:valhall has no shaderFloat64", error)


def test_an_emulated_half_widens_to_f64(tensmith, vulkan, g):
    tensmith.target = f"vulkan:{environment('shaderFloat64 = unit')}"
    x = np.float16([0.1, -65504, 6e-8, np.inf])
    assert_close(g.run(g.Cast(g.given(x), to=code(np.float64))), [np.float64(x)], tolerance=0)


@pytest.mark.parametrize("bindings", ["descriptors", "addresses"])
@pytest.mark.parametrize("target", ["vulkan", "vulkan:ampere"])
def test_every_template_is_valid(tensmith, g, validate, tmp_path, target, bindings):
    kinds = workloads.convolutions, workloads.attention, workloads.reductions, workloads.movement
    model = g.model(*(result for kind in kinds for result in kind(g)))
    flags = f"--target={target}", f"--bindings={bindings}", "--precision=f16", f"--dump={tmp_path}"
    entries = tensmith.inspect(model, *flags)["shaders"]["entry_points"]
    assert {entry["bindings"] for entry in entries} == {bindings}
    assert ("DescriptorSet" in validate(tmp_path)) == (bindings == "descriptors")
    assert (
        len(list(tmp_path.glob("*.spv")))
        == len(list(tmp_path.glob("*.spirv.mlir")))
        == len(entries)
    )


@pytest.mark.parametrize("level", range(4))
def test_debug_level(tensmith, validate, tmp_path, level):
    program = ROOT / "examples/vulkan/program.mlir"
    flags = "--target=vulkan", f"--debug-level={level}", f"--dump={tmp_path}"
    shaders = tensmith.inspect(program, *flags)["shaders"]
    entries = shaders["entry_points"]
    assert [entry["module"] for entry in entries] == [0, 1] and len(shaders["modules"]) == 2
    places = [(e["location"]["file"], e["location"]["line"]) for e in entries if "location" in e]
    assert places == [("program.mlir", 5), ("program.mlir", 7)] * (level >= 1)
    assert ("OpName %buffer0" in validate(tmp_path)) == (level >= 2)
    stages = entries[0].get("stage_locations", [])
    assert [stage["label"] for stage in stages] == ["configured", "translated", "spirv"] * (
        level == 3
    )
    assert len(shaders["sources"]) == 2 * len(stages)
    for stage in stages:
        assert "func @map_0" in shaders["sources"][stage["file"]].splitlines()[stage["line"] - 1]


def test_metal(tensmith, g, tmp_path):
    model = g.model(*workloads.attention(g), *workloads.movement(g), *workloads.convolutions(g))
    target = tensmith.inspect(model, "--target=metal", "--precision=f16", f"--dump={tmp_path}")
    shaders = target["shaders"]
    assert len(list(tmp_path.glob("*.metal"))) == len(shaders["modules"]) > 8
    for entry in shaders["entry_points"]:
        source = shaders["modules"][entry["module"]]["metal"]
        assert "#include <metal_stdlib>" in source
        [signature] = re.findall(rf"kernel void {entry['function']}\(.*", source)
        slots = sorted(map(int, re.findall(r"\[\[buffer\((\d+)\)\]\]", signature)))
        assert slots == list(range(len(entry["writes"]) + (entry["constants"] > 0)))
    result = tensmith("run", DIGITS, "--target=metal", "--input=1x1x8x8xf32", status=1)
    assert "needs a metal device" in result.stderr


def test_iree_flags(vulkan, tmp_path):
    iree, module = tools_in(BUILD / "iree/bin"), tmp_path / "m.vmfb"
    flags = [DIGITS, "--iree-hal-target-backends=vulkan-spirv", "-o", module]
    iree(
        "compile",
        *flags,
        f"--iree-vulkan-target-env={environment('shaderInt64 = unit')}",
        "--iree-vulkan-experimental-indirect-bindings=true",
        "--iree-hal-executable-debug-level=3",
        f"--iree-hal-dump-executable-binaries-to={tmp_path / 'binaries'}",
        f"--iree-hal-dump-executable-intermediates-to={tmp_path / 'intermediates'}",
    )
    assert any(tmp_path.glob("binaries/*.spv")) and any(tmp_path.glob("intermediates/*.spirv.mlir"))
    assert "bufferDeviceAddress" in iree("dump-module", module).stdout
    image = f"--input=@{DIGITS.with_name('sample.npy')}"
    assert (
        "1xi64=3" in iree("run-module", f"--module={module}", "--device=vulkan://0", image).stdout
    )
    assert "vulkan://0" in iree("run-module", "--list_devices").stdout
    iree("compile", *flags, "--iree-vulkan-target-triple=rdna2-unknown-linux")
    assert "vulkan:rdna2-unknown-linux" in iree("dump-module", module).stdout
    both = "--iree-vulkan-target-triple=ampere", f"--iree-vulkan-target-env={environment('')}"
    assert "not both" in iree("compile", *flags, *both, status=1).stderr


def test_one_module_runs_with_or_without_a_gpu(tensmith, vulkan, oracle, monkeypatch):
    module, image = (
        tensmith.compile(DIGITS, "--target=cpu", "--target=vulkan"),
        np.ones((2, 1, 8, 8), "f4"),
    )
    expected = oracle(DIGITS, [image])
    assert_close(tensmith.run(module, [image], "--device=vulkan", outputs=2), expected)
    monkeypatch.setenv("VK_ICD_FILENAMES", "/no/driver.json")
    assert "vulkan" not in tensmith("devices").stdout
    assert_close(tensmith.run(module, [image], outputs=2), expected)
    result = tensmith("run", DIGITS, "--target=vulkan", "--input=1x1x8x8xf32", status=1)
    assert "no driver is installed" in result.stderr


@pytest.fixture
def lavapipe(tensmith):
    if not re.search(r"vulkan:0 +llvmpipe \(LLVM 15", tensmith("devices").stdout):
        pytest.skip("it counts on the limits of Debian 12's lavapipe")


def test_a_missing_feature_is_named(tensmith, lavapipe, half_model):
    for triple, cause in ("ampere", "feature cooperativeMatrix"), ("rdna2", "subgroups of 64"):
        model = tensmith.path(half_model)
        assert cause in tensmith("benchmark", model, f"--target=vulkan:{triple}", status=1).stderr


def test_more_workgroups_than_one_axis_takes(tensmith, vulkan, g):
    x = np.arange(128 * 70000 + 5).astype(np.int32)
    [y] = tensmith.run(g.model(g.Neg(g.input("n", dtype=np.int32))), [x], "--target=vulkan")
    assert np.array_equal(y, -x)


def test_a_tensor_past_the_descriptor_limit(tensmith, lavapipe, g):
    model = g.model_file(g.Slice(g.input("n"), [-2], [2**40]))
    flags = "run", model, "--target=vulkan", f"--input={2**25 + 1}xf32=3"
    error = tensmith(*flags, status=1).stderr
    assert "134217732 bytes" in error and "maxStorageBufferRange of 134217728" in error
    assert "2xf32=3 3" in tensmith(*flags, "--bindings=addresses").stdout


def test_too_much_memory_or_too_many_elements(tensmith, lavapipe, g):
    outer = g.input("n", 1, dtype=np.float64) * g.input(1, "m", dtype=np.float64)
    model = g.model_file(g.Slice(g.Cast(g.CumSum(outer, 1), to=code(np.float32)), [0], [1]))
    inputs = [f"--input={shape}xf64" for shape in ("30000x1", "1x30000")]
    assert "no room for" in tensmith("run", model, "--target=vulkan", *inputs, status=1).stderr
    huge = g.model_file(g.Relu(g.input(2**16, 2**15)))
    assert (
        "past this target's limit" in tensmith("inspect", huge, "--target=vulkan", status=1).stderr
    )


def test_a_damaged_pipeline_cache_is_replaced(tensmith, vulkan, tmp_path, monkeypatch):
    cache = tmp_path / "pipelines"
    cache.write_bytes(damaged := b"\xff" * 4096)
    monkeypatch.setenv("TENSMITH_PIPELINE_CACHE", str(cache))
    for _ in range(2):
        image = f"--input=@{DIGITS.with_name('sample.npy')}"
        assert "digit=1xi64=3" in tensmith("run", DIGITS, "--target=vulkan", image).stdout
        assert cache.read_bytes() != damaged
