"""Compiling, saving, loading and the cache."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import tensmith
from onnx import helper, numpy_helper

from bench.paths import BUILD


def adder(amount):
    return f"""func.func @main(%x: tensor<i32>) -> tensor<i32> {{
      %c = stablehlo.constant dense<{amount}> : tensor<i32>
      %y = stablehlo.add %x, %c : tensor<i32>
      return %y : tensor<i32>
    }}"""


def python(*words):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, *words]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


@pytest.fixture
def compilations(monkeypatch):
    """Grows by one for each run of the compiler."""
    runs, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: runs.append(a) or run(*a, **k))
    return runs


def test_a_saved_model_loads(tmp_path):
    path = tmp_path / "model.tsm"
    tensmith.compile(adder(1), cache=None).save(path)
    loaded = tensmith.load(path, device="cpu", threads=1)
    tensmith.compile(adder(2)).save(path)
    assert (loaded(1), loaded.threads) == (2, 1)
    assert tensmith.load(path.read_bytes(), device="cpu-sync")(1) == 3
    assert list(tmp_path.iterdir()) == [path]


def test_text_on_one_line_is_a_model_and_an_odd_name_is_a_path(tmp_path, monkeypatch):
    assert tensmith.compile(adder(1).replace("\n", " "))(1) == 2
    monkeypatch.chdir(tmp_path)
    for name in ("-o.mlir", "a {b}.mlir", "módulo.mlir"):
        (tmp_path / name).write_text(adder(5))
        assert tensmith.compile(name, cache=None)(1) == 6


def test_failures_are_ordinary_exceptions(tmp_path):
    (tmp_path / "empty.tsm").touch()
    model = tensmith.compile(adder(1))
    for call, kind, message in [
        (lambda: tensmith.compile("missing.onnx"), FileNotFoundError, "missing.onnx"),
        (lambda: tensmith.load("missing.tsm"), FileNotFoundError, "missing.tsm"),
        (lambda: tensmith.load(tmp_path), IsADirectoryError, tmp_path.name),
        (lambda: tensmith.load(tmp_path / "empty.tsm"), tensmith.Error, "empty.tsm: "),
        (lambda: tensmith.load(b"x" * 100), tensmith.Error, "module"),
        (lambda: tensmith.compile(b""), tensmith.CompileError, "^<model>: the file is empty$"),
        (lambda: tensmith.compile(adder("x")), tensmith.CompileError, "^<model>:2:"),
        (lambda: tensmith.compile(adder(1), target="gpu"), tensmith.CompileError, '"gpu"'),
        (lambda: tensmith.compile(adder(1), device="gpu"), LookupError, '"gpu"'),
        (lambda: tensmith.compile(3), TypeError, "got int"),
        (lambda: model["other"], LookupError, "other"),
        (lambda: model.save(tmp_path / "no/m.tsm"), FileNotFoundError, "no/m.tsm"),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_the_cache_goes_by_content_and_options(tmp_path, compilations):
    cache, path = tensmith.Cache(tmp_path / "cache"), tmp_path / "model.mlir"
    path.write_text(adder(1))
    assert [tensmith.compile(m, cache=cache)(0) for m in (path, path, adder(1))] == [1, 1, 1]
    assert len(compilations) == 1
    path.write_text(adder(2))
    assert tensmith.compile(path, cache=cache)(0) == 2
    assert tensmith.compile(path, cache=cache, target="cpu:x86-64-v2").target == "cpu:x86-64-v2"
    assert len(compilations) == 3


def test_the_cache_goes_by_version(tmp_path, compilations, monkeypatch):
    for version in ("1.0", "1.0", "1.1"):
        monkeypatch.setattr("tensmith._native.version", version)
        tensmith.compile(adder(1), cache=tensmith.Cache(tmp_path))
    assert len(compilations) == 2


@pytest.mark.parametrize("name", ["weights.bin", "w" * 200])
def test_the_cache_sees_external_weights(tmp_path, name):
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [4]) for n in "xy")
    weights = numpy_helper.from_array(np.arange(4, dtype=np.float32), "w")
    graph = helper.make_graph([helper.make_node("Add", "xw", "y")], "main", [x], [y], [weights])
    model, path = helper.make_model(graph), tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location=name, size_threshold=0)
    assert tensmith.compile(path)([0] * 4).tolist() == [0, 1, 2, 3]
    np.array([5, 6, 7, 8], np.float32).tofile(tmp_path / name)
    assert tensmith.compile(path)([0] * 4).tolist() == [5, 6, 7, 8]


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, compilations):
    tensmith.compile(adder(1), cache=tensmith.Cache(tmp_path))
    (entry,) = tmp_path.iterdir()
    cache = tensmith.Cache(tmp_path, limit_bytes=int(2.5 * entry.stat().st_size))
    (tmp_path / "mine.tsm").write_bytes(bytes(1 << 20))
    for amount, expected_runs in [(2, 2), (1, 2), (3, 3), (1, 3), (2, 4)]:
        assert tensmith.compile(adder(amount), cache=cache)(0) == amount
        assert len(compilations) == expected_runs
    assert len(list(tmp_path.iterdir())) == 3
    assert (tmp_path / "mine.tsm").exists()


def test_a_damaged_or_unusable_cache_only_costs_time(tmp_path):
    tensmith.compile(adder(1), cache=tensmith.Cache(tmp_path))
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert tensmith.compile(adder(1), cache=tensmith.Cache(tmp_path))(0) == 1
    assert entry.stat().st_size > 100
    assert tensmith.compile(adder(1), cache=tensmith.Cache(entry / "below a file"))(0) == 1


def test_the_process_never_loads_the_compiler():
    script = f"import tensmith; tensmith.compile({adder(1)!r}, cache=None)(1)\n"
    maps = python("-c", script + "print(open('/proc/self/maps').read())").stdout
    assert "_native" in maps
    assert "LLVM" not in maps


def test_the_package_carries_the_command():
    assert python("-m", "tensmith", "--version").stdout == f"tensmith {tensmith.__version__}\n"
    assert python("-m", "tensmith", "nonsense").returncode == 2
