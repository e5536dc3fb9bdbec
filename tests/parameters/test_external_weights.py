"""Modules that keep their weights outside."""

import json
import resource
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from safetensors.numpy import load_file, save_file

from tests.conftest import BUILD
from tests.graphs import assert_close

pytestmark = pytest.mark.usefixtures("in_scratch_directory")


@pytest.fixture
def network(g):
    """Each of its weights is packed, transformed or folded into another."""
    x = g.Conv(g.input("n", 32, 20, 20), g.weight(32, 32, 3, 3), g.array(32), pads=[1] * 4)
    x = g.BatchNormalization(x, *(g.array(32) for _ in range(3)), abs(g.array(32)) + 1)
    x = g.Conv(g.Relu(x), g.weight(32, 1, 3, 3), group=32)
    x = g.Flatten(g.GlobalAveragePool(x)) + g.Gather(g.array(9, 32), g.indices("n", high=9))
    return g.model(g.Gemm(x, g.weight(3, 32), g.array(3), transB=1) * 2.0)


@pytest.mark.parametrize("file", ["w.irpa", "model=w.safetensors", "w.gguf"])
def test_exported_weights(g, tensmith, oracle, network, file):
    module, feeds = tensmith.compile(network, f"--export-parameters={file}"), g.feeds(n=2)
    assert json.loads(tensmith("inspect", module, "--json").stdout)["weights"]["bytes"] < 4096
    assert_close(tensmith.run(module, feeds, f"--parameters={file}"), oracle(network, feeds))


def test_one_module_serves_other_weights(g, tensmith, oracle, network):
    flags = "--export-parameters=w.safetensors", "--target=cpu:x86-64"
    module, feeds = tensmith.compile(network, *flags), g.feeds(n=3)
    weights = {k: w[::-1].copy() if w.ndim else w for k, w in load_file("w.safetensors").items()}
    save_file(weights, "other.safetensors")
    for tensor in network.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    direct = tensmith.run(module, feeds, "--parameters=other.safetensors")
    assert_close(direct, oracle(network, feeds))
    tensmith("params", "pack", module, "--parameters=other.safetensors", "-o", "packed.irpa")
    assert_close(tensmith.run(module, feeds, "--parameters=packed.irpa"), direct, tolerance=0)


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (lambda w: w.T.copy() if w.shape == (3, 32) else w, "expected 3x32xf32"),
        (lambda w: w.T[None].copy() if w.shape == (3, 32) else w, "got 1x32x3xf32"),
        (lambda w: w.view(np.int32) if w.shape == (3,) else w, "got 3xi32"),
        (lambda w: w if w.ndim else np.asarray(w + 1), "another value is compiled"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tensmith, network, change, part):
    module = tensmith.compile(network, "--export-parameters=w.safetensors")
    save_file({k: change(w) for k, w in load_file("w.safetensors").items()}, "bad.safetensors")
    assert part in tensmith("run", module, "--parameters=bad.safetensors", status=1).stderr


def test_missing_weights_are_named(tensmith, network):
    module = tensmith.compile(network, "--export-parameters=model=w.irpa")
    assert "none are given" in tensmith("run", module, status=1).stderr
    assert "another scope" in tensmith("run", module, "--parameters=w.irpa", status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        "compile m.onnx -o n.tsm --export-parameters=m.data",
        "compile m.onnx -o link/m.data",
        "compile m.onnx -o n.tsm --export-parameters=link/n.tsm",
        "compile p.mlir -o p.irpa --import-parameters=model=p.irpa",
        "params pack m.tsm --parameters=w.irpa -o w.irpa",
        "params pack m.tsm --parameters=w.irpa -o m.tsm",
        "params dump p.irpa --extract=w=p.irpa",
    ],
)
def test_no_input_is_overwritten(tensmith, network, command):
    onnx.save(network, "m.onnx", save_as_external_data=True, location="m.data")
    tensmith("compile", "m.onnx", "-o", "m.tsm", "--export-parameters=w.irpa")
    tensmith("params", "create", "--data=w=3x4xf32=1", "-o", "p.irpa")
    Path("p.mlir").write_text(named("flow", DOT))
    Path("link").symlink_to(".")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}

    before = files()
    assert "would overwrite" in tensmith(*command.split(), status=1).stderr
    assert files() == before


def test_weights_that_would_be_ignored_are_refused(tensmith, network):
    module = tensmith.compile(network, "--export-parameters=w.irpa")
    assert "compiled in" in tensmith("inspect", module).stdout
    embedded = tensmith.compile(network)
    assert "are embedded" in tensmith("run", embedded, "--parameters=w.irpa", status=1).stderr


@pytest.mark.parametrize(
    ("declared", "stored", "fits"),
    [
        ("2x3xi8", np.ones((2, 3), np.uint8), True),
        ("2x3xi8", np.ones((1, 2, 1, 3), np.int8), True),
        ("2x3xi8", np.ones(6, np.int8), True),
        ("2x3xi8", np.ones((3, 2), np.int8), False),
        ("2x3xui8", np.ones((2, 3), np.int8), False),
        ("4xi8", np.ones(1, np.float32), False),
    ],
)
def test_integer_parameters(tensmith, mlir, declared, stored, fits):
    path = mlir.write(f"""!T = tensor<{declared}>
      util.global private @w = #flow.parameter.named<"w"> : !T
      func.func @main() -> !T {{
        %w = util.global.load @w : !T
        %y = stablehlo.add %w, %w : !T
        return %y : !T
      }}""")
    save_file({"w": stored}, "w.safetensors")
    result = tensmith("run", path, "--parameters=w.safetensors", status=int(not fits))
    assert "[2 2 2]" in result.stdout if fits else "expected" in result.stderr


def named(dialect, product):
    return f"""
      !W = tensor<3x4xf32>
      util.global private @w = #{dialect}.parameter.named<"model"::"w"> : !W
      func.func @main(%x: tensor<2x3xf32>) -> tensor<2x4xf32> {{
        %w = util.global.load @w : !W
        {product} -> tensor<2x4xf32>
        return %y : tensor<2x4xf32>
      }}"""


DOT = "%y = stablehlo.dot %x, %w : (tensor<2x3xf32>, !W)"
MATMUL = """%zeros = arith.constant dense<0.0> : tensor<2x4xf32>
    %y = linalg.matmul ins(%x, %w : tensor<2x3xf32>, !W) outs(%zeros : tensor<2x4xf32>)"""
X, W = np.float32([[1, 2, 3], [-1, 0, 2]]), np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize("dialect", ["flow", "stream"])
@pytest.mark.parametrize("product", [DOT, MATMUL], ids=["stablehlo", "linalg"])
def test_named_parameters(tensmith, mlir, dialect, product):
    path = mlir.write(named(dialect, product))
    save_file({"w": W}, "w.safetensors")
    module = tensmith.compile(path)
    assert_close(tensmith.run(module, [X], "--parameters=model=w.safetensors"), [X @ W])
    embedded = tensmith.compile(path, "--import-parameters=model=w.safetensors")
    Path("w.safetensors").unlink()
    assert_close(tensmith.run(embedded, [X]), [X @ W])


def test_every_kind_of_entry_runs(tensmith, mlir):
    module = tensmith.compile(mlir.write(named("flow", DOT)))
    np.save("w.npy", W)
    Path("odd").write_bytes(b"x" + W.tobytes())
    with Path("far").open("wb") as file:
        file.seek(2**32 + 4)
        file.write(W.tobytes())
    entries = ["--data=w=@w.npy", "--external=w=@w.npy", "--external=w=3x4xf32=@odd:1"]
    entries += [f"--external=w=3x4xf32=@far:{2**32 + 4}", "--splat=w=3x4xf32=2"]
    for entry in entries:
        tensmith("params", "create", "--data=first=3xi8=1", "-o", "p.irpa")
        tensmith("params", "create", "--append", entry, "-o", "p.irpa")
        weights = np.full_like(W, 2) if "splat" in entry else W
        assert_close(tensmith.run(module, [X], "--parameters=model=p.irpa"), [X @ weights])


def test_safetensors_data_at_an_odd_offset(tensmith, mlir):
    header = b'{"w":{"dtype":"F32","shape":[3,4],"data_offsets":[0,48]}}'
    assert len(header) % 2 == 1
    Path("w.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + W.tobytes())
    program = mlir.write(named("flow", DOT))
    assert_close(tensmith.run(program, [X], "--parameters=model=w.safetensors"), [X @ W])


def test_a_parameter_over_4_gib_is_used_in_place(tensmith, mlir):
    count = 2**30 + 5
    path = mlir.write(f"""!W = tensor<{count}xf32>
      util.global private @w = #flow.parameter.named<"w"> : !W
      func.func @main(%at: tensor<i64>) -> tensor<2xf32> {{
        %w = util.global.load @w : !W
        %y = stablehlo.dynamic_slice %w, %at, sizes = [2] : (!W, tensor<i64>) -> tensor<2xf32>
        return %y : tensor<2xf32>
      }}""")
    entry = {"dtype": "F32", "shape": [count], "data_offsets": [0, 4 * count]}
    header = json.dumps({"w": entry}).encode().ljust(120)
    with Path("w.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.seek(4 * (count - 2), 1)
        file.write(np.float32([7, 9]).tobytes())
    command = BUILD / "bin/tensmith-runtime", "run", tensmith.compile(path), "--device=cpu-sync"
    printed = subprocess.check_output(
        [*command, "--parameters=w.safetensors", f"--input={count - 2}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    )
    assert printed.endswith(b"=7 9\n")


def test_a_mutable_global_starts_from_its_parameter(tensmith, mlir):
    path = mlir.write("""!T = tensor<3x4xf32>
      util.global private mutable @w = #flow.parameter.named<"w"> : !T
      func.func @main() -> !T {
        %old = util.global.load @w : !T
        %new = stablehlo.add %old, %old : !T
        util.global.store %new, @w : !T
        return %new : !T
      }""")
    save_file({"w": W}, "w.safetensors")
    assert_close(tensmith.run(path, [], "--parameters=w.safetensors"), [2 * W])
    assert_close([load_file("w.safetensors")["w"]], [W])
