import subprocess

import pytest


@pytest.mark.parametrize("command", ["compile", "run", "benchmark", "inspect"])
def test_help(tensmith, command):
    assert command in tensmith("--help").stdout
    assert "--shape" in tensmith(command, "--help").stdout


@pytest.mark.parametrize(
    ("words", "part"),
    [
        ("", "no command"),
        ("complie m.onnx", "complie"),
        ("run", "MODEL"),
        ("run m.tsm --inptu=1", "--inptu"),
        ("run m.tsm --threads=-1", "--threads"),
        ("run m.tsm --atol=nan", "--atol"),
        ("compile m.onnx", "--output"),
        ("compile m.onnx -o m.tsm --shape=1x128", "ids=1x128"),
        ("compile m.onnx -o m.tsm --shape=x=1xbatch", '"batch"'),
        ("compile m.onnx -o m.tsm --shape=x=1 --shape=x=2", "twice"),
        ("benchmark m.tsm --benchmark_format=xml", "json"),
        ("benchmark m.tsm --benchmark_min_time=soon", "10x"),
    ],
)
def test_wrong_usage_exits_with_2(tensmith, words, part):
    assert part in tensmith(*words.split(), status=2).stderr


def test_the_runtime_tool_runs_modules_only(tensmith, launch, dense):
    flags = [tensmith.compile(dense), "--input=4x32xf32=1"]
    result = launch("tensmith-runtime", "run", *flags, text=True)
    assert result.stdout == tensmith("run", *flags).stdout
    assert launch("tensmith-runtime", "compile", dense, "-o", "m.tsm").returncode == 2
    result = launch("tensmith-runtime", "run", dense, text=True)
    assert (result.returncode, "tensmith compile" in result.stderr) == (1, True)


def test_the_runtime_tool_links_no_llvm(bin_directory):
    tool = bin_directory / "tensmith-runtime"
    libraries = subprocess.check_output(["ldd", tool], text=True)
    symbols = subprocess.check_output(["nm", "--demangle", tool], text=True)
    assert "libc.so" in libraries and "tensmith_context_invoke" in symbols
    assert not [name for name in ("LLVM", "MLIR") if name in libraries]
    assert not [name for name in ("llvm::", "mlir::", "lld::") if name in symbols]
