"""Past a stated limit a file is refused, under caps on memory and on the processor's time."""

import json
import re
import resource
import struct
import subprocess
from pathlib import Path

import onnx
import pytest

from bench.paths import BUILD

DEEP = 100_000


def refusal(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    result = subprocess.run(
        [BUILD / "bin/tensmith", *words], capture_output=True, text=True, preexec_fn=cap
    )
    assert result.returncode == 1, result.stderr
    [line] = result.stderr.splitlines()
    assert len(line) < 600
    return line


def mlir(type, body="%y = stablehlo.abs %x : !T", name="main", kind=""):
    text = f"func.func {kind} @{name}(%x: !T) -> !T {{\n{body}\nreturn %y : !T }}\n"
    return text.replace("!T", type)


def mlir_calls(depth, width):
    """Each function calls the next `width` times."""
    text = mlir("tensor<f32>", name=f"f{depth}", kind="private")
    for n in range(depth):
        values = ["%x", *(f"%v{k}" for k in range(1, width)), "%y"]
        calls = (
            f"{values[k + 1]} = call @f{n + 1}({values[k]}) : (!T) -> !T" for k in range(width)
        )
        text += mlir("tensor<f32>", "\n".join(calls), f"f{n}", "private" * (n > 0))
    return text.encode()


def onnx_text(inputs, body, functions=""):
    head = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>'
    text = f"{head} main ({inputs}) => (y) {{ {body} }} {functions}"
    return onnx.parser.parse_model(text).SerializeToString()


def onnx_calls(depth, body):
    head = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    bodies = [body.replace("next", f"local.f{n + 1}") for n in range(depth)] + ["y = Abs(x)"]
    functions = "".join(f"{head} f{n} (x) => (y) {{ {b} }}" for n, b in enumerate(bodies))
    return onnx_text("float[1] x", "y = local.f0(x)", functions)


SPARSE = "%y = stablehlo.constant sparse<[[0, 0]], [1.0]> : !T"
MODELS = {
    "onnx-rank": (lambda: onnx_text(f"float{[1] * 33} x", "y = Abs(x)"), "32"),
    "onnx-elements": (lambda: onnx_text(f"float{[2**25] * 2} x", "y = Abs(x)"), r"large|2\^48"),
    "onnx-nesting": (lambda: onnx_calls(70, "y = next(x)"), "more than 64 deep"),
    "onnx-inlining": (lambda: onnx_calls(60, "a = next(x) y = next(a)"), "too many nodes"),
    "mlir-rank": (lambda: mlir(f"tensor<{'1x' * 33}f32>").encode(), "limit of 32"),
    "mlir-elements": (lambda: mlir(f"tensor<{2**49}xf32>").encode(), r"2\^48"),
    "mlir-types": (lambda: mlir("tuple<" * DEEP + ">" * DEEP).encode(), "more than 128 deep"),
    "mlir-nesting": (lambda: mlir_calls(130, 1), "more than 128 deep"),
    "mlir-inlining": (lambda: mlir_calls(60, 2), "too many ops"),
    "mlir-sparse": (lambda: mlir("tensor<65536x65536xf32>", SPARSE).encode(), "at most 1073741824"),
    "linalg-brackets": (lambda: mlir("tuple<" * DEEP + ">" * DEEP, "").encode(), "256"),
}


@pytest.mark.parametrize("case", MODELS)
def test_model(case):
    make, cause = MODELS[case]
    Path("model").write_bytes(make())
    assert re.search(cause, refusal("compile", "model", "-o", "m.tsm"))


def safetensors(header):
    return struct.pack("<Q", len(header)) + header.encode()


def gguf(tensors, keys, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys) + rest


NESTED_ARRAYS = struct.pack("<Q1sI", 1, b"k", 9) + struct.pack("<IQ", 9, 1) * DEEP
HUGE = {"w": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}
ARCHIVES = {
    "json-nesting": (safetensors('{"__metadata__":' + "[" * DEEP), "more than 64 deep"),
    "safetensors-size": (safetensors(json.dumps(HUGE)), "cut off"),
    "gguf-nesting": (gguf(0, 1, NESTED_ARRAYS), "more than 16 deep"),
    "gguf-tensors": (gguf(2**60, 0), "cut off"),
    "gguf-keys": (gguf(0, 2**60), "cut off"),
}


@pytest.mark.parametrize("case", ARCHIVES)
def test_archive(case):
    content, cause = ARCHIVES[case]
    Path("archive").write_bytes(content)
    assert cause in refusal("params", "dump", "archive")


@pytest.mark.parametrize(
    ("shape", "cause"), [((1,) * 65, "at most 64"), ((2**50,), "larger than this machine's")]
)
def test_tensor(add_sub, shape, cause):
    header = str({"descr": "<f4", "fortran_order": False, "shape": shape}).encode()
    Path("x.npy").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header)
    for value in "@x.npy", "x".join(map(str, shape)) + "xf32=1":
        assert cause in refusal("run", add_sub, f"--input={value}")
