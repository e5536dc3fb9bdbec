"""StableHLO's own test files, from the outside test data. `make test` takes a sample."""

import subprocess
import tarfile

import pytest

from tests.conftest import BUILD

SHARDS = 8

# Files that may fail, by the reason. docs/stablehlo.md has the same list.
EXCEPTIONS = {
    "runs a grid of processes, as tests/ranks does": [
        "all_reduce",
        "all_to_all",
        "collective_broadcast",
        "collective_reduce",
        "partition_id",
        "reduce_scatter",
        "send_recv",
    ],
    "needs infeed": ["infeed"],
    "tests upstream's interpreter": ["printing", "probe"],
    "has no check": ["after_all"],
    "disabled upstream": [
        "fft_complex128_14_15_16_17",
        "fft_complex64_14_15_16_17",
        "fft_float32_14_15_16_17",
        "fft_float64_14_15_16_17",
        "pow_complex64_20_30_complex64_20_30",
        "sin_complex64_20_20",
        "top_k_float32_5_chlo",
    ],
    "allows 3 ULP in a sum that cancels": [
        "conv_general_dilated_float32_2_3_9_float32_12_1_3",
        "cumsum_bfloat16_8_9",
        "dot_general_bfloat16_4_3_complex128_3_6",
        "dot_general_bfloat16_4_3_complex64_3_6",
        "dot_general_float16_4_3_complex128_3_6",
        "dot_general_float16_4_3_complex64_3_6",
        "dot_general_float32_4_3_complex128_3_6",
        "dot_general_int16_4_3_complex64_3_6",
        "dot_general_uint16_4_3_complex64_3_6",
        "dot_general_uint32_4_3_complex128_3_6",
        "dot_general_uint8_4_3_complex64_3_6",
    ],
    "expects a less accurate value": ["cosh_float32_20_20_chlo", "sinh_float32_20_20_chlo"],
}
EXCEPTED = {name for names in EXCEPTIONS.values() for name in names}


@pytest.fixture(scope="session")
def corpus(shared, tmp_path_factory):
    archives = list((shared / "corpora/stablehlo").glob("*.tar.xz"))
    if not archives:
        pytest.skip(f"no StableHLO corpus in {shared}")
    folder = tmp_path_factory.mktemp("stablehlo")
    for path in archives:
        with tarfile.open(path) as archive:
            archive.extractall(folder)
    return folder


def shards():
    return [pytest.param(n, marks=[pytest.mark.full] if n else []) for n in range(SHARDS)]


@pytest.mark.parametrize("shard", shards())
@pytest.mark.parametrize(
    "target",
    ["cpu", "portable", *(pytest.param(gpu, marks=pytest.mark.full) for gpu in ("vulkan", "cuda"))],
)
def test_self_checking_files(tensmith, corpus, needs, target, shard):
    needs(target)
    if target in ("vulkan", "cuda"):
        target = f"{target}:local"
    patterns = ["testdata/*.mlir", "testdata/quantized/*.mlir", "interpret/**/*.mlir"]
    files = sorted(path for pattern in patterns for path in corpus.glob(pattern))[shard::SHARDS]
    report = tensmith("check", f"--target={target}", *files, status=None).stdout
    failed = {path.stem for path in files if f"[PASSED] {path}:" not in report}
    failures = [line for line in report.splitlines() if not line.startswith("[PASSED]")]
    assert failed <= EXCEPTED, "\n".join(failures)


@pytest.mark.parametrize("shard", shards())
def test_dynamic_files_compile(tensmith, corpus, shard):
    for path in sorted(corpus.glob("testdata/dynamic/*.mlir"))[shard::SHARDS]:
        tensmith.compile(path)


def test_artifacts_equal_their_text(corpus):
    environment = {"VHLO_ARTIFACTS": str(corpus / "vhlo")}
    test = subprocess.run(
        BUILD / "unit/read_bytecode_test", env=environment, capture_output=True, text=True
    )
    assert test.returncode == 0 and test.stdout.count("functions compared") == 7, test.stdout


def test_artifacts_decode(tensmith, corpus):
    """All but one hold every op, so the compiler gets as far as listing those that it lacks."""
    for path in corpus.glob("vhlo/stablehlo_legalize*.bc"):
        assert "stablehlo.infeed" in tensmith("inspect", path, status=1).stderr
    add = corpus / "vhlo/vhlo_emit_version_api.1_1_0.mlir.bc"
    assert "f32=3" in tensmith("run", add, "--input=1.5").stdout
