"""The torch dialect and the ATen table against NumPy. These need no PyTorch."""

import re
from pathlib import Path

import numpy as np
import pytest
import tensmith
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

PROGRAMS = Path(__file__).parent / "programs"
ELEMENTS = {"float32": "f32", "int64": "si64", "int32": "si32", "bool": "i1"}


def type_of(x):
    return f"!torch.vtensor<[{','.join(map(str, x.shape))}],{ELEMENTS[x.dtype.name]}>"


def program_of(cases):
    """Gives text and inputs. A case is an op, its operands, and the result that it should give."""
    inputs, lines = [], []

    def assign(text, kind):
        lines.append(f"%{len(lines)} = {text}")
        return f"%{len(lines) - 1}", kind

    def call(op, operands, kind):
        values = list(map(operand, operands))
        names, types = (", ".join(value[n] for value in values) for n in range(2))
        return assign(f"torch.{op} {names} : ({types}) -> {kind}", kind)

    def operand(x):
        if isinstance(x, np.ndarray):
            inputs.append(x)
            return f"%x{len(inputs) - 1}", type_of(x)
        if isinstance(x, list):
            return call("prim.ListConstruct", x, "!torch.list<any>")
        kind = "none" if x is None else type(x).__name__
        text = "" if x is None else f'"{x}"' if kind == "str" else str(x).lower()
        return assign(f"torch.constant.{kind} {text}", f"!torch.{kind}")

    results = [call(f"aten.{op}", operands, type_of(wanted)) for op, operands, wanted in cases]
    names, types = (", ".join(result[n] for result in results) for n in range(2))
    arguments = ", ".join(f"%x{n}: {type_of(x)}" for n, x in enumerate(inputs))
    head, tail = f"func.func @main({arguments}) -> ({types}) {{", f"return {names} : {types}\n}}"
    return "\n".join([head, *lines, tail]), inputs


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


random = np.random.default_rng(0)
A, B = random.standard_normal((2, 3, 4), np.float32)
IMAGE = random.standard_normal((1, 2, 5, 6), np.float32)
FILTERS = random.standard_normal((3, 2, 2, 2), np.float32)
INTEGERS, ROWS = np.array([7, -7, 2, -1], np.int32), np.array([1, -2])
WINDOWS = sliding_window_view(IMAGE, (2, 2), (2, 3))

CASES = [
    ("sub.Tensor", [A, INTEGERS, 2], A - 2 * INTEGERS.astype(np.float32)),
    ("rsub.Scalar", [A, 1.5, 2], 1.5 - 2 * A),
    ("div.Scalar_mode", [INTEGERS, -2, "floor"], INTEGERS // -2),
    ("remainder.Scalar", [INTEGERS, 3], INTEGERS % 3),
    ("lt.Scalar", [INTEGERS, 2.5], INTEGERS < 2.5),
    ("eq.Scalar", [np.float32([0.1, 0.2]), 0.1], np.array([True, False])),
    ("clamp", [A, None, 0.25], np.minimum(A, 0.25)),
    ("silu", [A], A / (1 + np.exp(-A))),
    ("view", [A, [2, -1]], A.reshape(2, 6)),
    ("permute", [IMAGE, [3, 0, -2, 1]], IMAGE.transpose(3, 0, 2, 1)),
    ("expand", [INTEGERS, [2, -1], False], np.tile(INTEGERS, (2, 1))),
    ("cat", [[A, B], -1], np.hstack([A, B])),
    ("constant_pad_nd", [A, [1, -1], 2], np.pad(A[:, :3], [(0, 0), (1, 0)], constant_values=2)),
    ("triu", [A, 1], np.triu(A, 1)),
    ("arange.start_step", [9, -3, -4], np.arange(9, -3, -4)),
    ("slice.Tensor", [IMAGE, -1, -5, None, 2], IMAGE[..., -5::2]),
    ("slice_scatter", [A, B[:1], 0, 1, 2, 1], np.stack([A[0], B[0], A[2]])),
    ("index.Tensor", [IMAGE, [None, ROWS, None, ROWS]], IMAGE[:, ROWS, :, ROWS]),
    ("index.Tensor", [A, [A > 0]], A[A > 0]),
    ("sum.dim_IntList", [A > 0, [1], True], (A > 0).sum(1, keepdims=True)),
    ("var.correction", [A, [0], None, False], A.var(0, ddof=1)),
    ("argmax", [A, 1, False], A.argmax(1)),
    ("any.dim", [A > 1, 0, False], (A > 1).any(0)),
    ("addmm", [A[0, :3], A, B.T.copy(), 2, 0.5], 2 * A[0, :3] + 0.5 * A @ B.T),
    ("einsum", ["ij,kj->ki", [A, B], None], B @ A.T),
    ("_softmax", [A, -1, False], softmax(A)),
    (
        "conv2d",
        [IMAGE, FILTERS, None, [1, 2], [0], [1], 1],
        np.einsum("ncyxij,ocij->noyx", WINDOWS[:, :, :, ::2], FILTERS),
    ),
    ("max_pool2d", [IMAGE, [2], [], [0], [1], False], WINDOWS[:, :, ::2, ::2].max((4, 5))),
    ("adaptive_avg_pool2d", [IMAGE, [4, 3]], WINDOWS[:, :, :, ::2].mean((4, 5))),
    ("upsample_nearest2d.vec", [IMAGE, None, [2.0, 0.5]], IMAGE.repeat(2, 2)[..., ::2]),
]


def test_ops():
    text, inputs = program_of(CASES)
    for got, (op, _, wanted) in zip(tensmith.compile(text)(*inputs), CASES, strict=True):
        np.testing.assert_allclose(got, wanted, 1e-5, 1e-6, err_msg=op, strict=True)


def test_a_program_as_turbine_writes_it(tmp_path):
    weight = IMAGE.reshape(-1)[:24].reshape(6, 4)
    save_file({"weight": weight}, tmp_path / "weights")
    model = tensmith.compile(
        PROGRAMS / "attention.mlir", parameters={"model": tmp_path / "weights"}
    )
    mask = np.arange(5) == 3
    actual, positions = model(A, mask)

    x = (A - A.mean(1, keepdims=True)) / np.sqrt(A.var(1, keepdims=True) + 0.1) * [1, 2, 3, 4]
    q, k, v = np.split(x @ weight.T, 3, 1)
    y = (softmax(np.where(np.tri(3), q @ k.T / 2**0.5, -np.inf)) @ v).reshape(-1)[1:]
    y *= (1 + np.tanh((2 / np.pi) ** 0.5 * (y + 0.044715 * y**3))) / 2
    np.testing.assert_allclose(actual, np.where(mask, -np.inf, y), 1e-4, 1e-5)
    assert positions.tolist() == [0, 1, 2]

    with pytest.raises(ValueError, match="must be 5, got 1"):
        model(A, mask[:1])
    with pytest.raises(ValueError, match="exported for sizes up to 9, got 10"):
        model(np.ones((10, 4), np.float32), np.ones(19, bool))


@pytest.mark.parametrize("target", ["cuda:sm_80", "cpu:cortex-m4"])
def test_a_position_that_would_wrap_in_32_bits(target):
    signal, pooled = (np.zeros((1, 1, size), np.float32) for size in (100_000, 50_001))
    text, _ = program_of([("adaptive_avg_pool1d", [signal, [50_001]], pooled)])
    with pytest.raises(tensmith.CompileError, match="past this target's 32 bits"):
        tensmith.compile(text, target=target)


def test_a_cache_and_an_overwritten_argument():
    model = tensmith.compile(PROGRAMS / "cache.mlir")
    position = np.array([1])
    for row in [1, 2], [3, 4]:
        model["put"](position, row, out=position)
    assert position == 3
    assert [model["get"](n).tolist() for n in (0, 1, -1)] == [[0, 0], [1, 2], [3, 4]]
    with pytest.raises(ValueError, match="index 3 is outside a dimension of 3"):
        model["get"](3)


def test_functions_for_one_row_and_for_many_store_their_weights_once(tensmith, tmp_path):
    weight = random.standard_normal((512, 256), np.float32)
    save_file({"weight": weight}, tmp_path / "weights")
    flag = f"--import-parameters={tmp_path / 'weights'}"
    module = tensmith.compile(PROGRAMS / "two_sizes.mlir", flag)
    assert weight.nbytes < module.stat().st_size < 1.5 * weight.nbytes
    for function, x in ("one", weight[:1]), ("many", weight[:37]):
        [y] = tensmith.run(module, [x], f"--function={function}")
        np.testing.assert_allclose(y, x @ weight.T, 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("op", "operands", "message"),
    [
        ("fft_fft", [A], ":2:1: torch.aten.fft_fft is not supported"),
        ("relu", [[A]], "operand 0 must be a tensor or a number"),
        ("add.Tensor", [A], "expected at least 2 operands, got 1"),
        ("cumsum", [A, 2], "a tensor of rank 2 has no axis 2"),
        ("permute", [A, [0, 0]], "axis 0 is repeated in operand 1"),
        ("argmax", [IMAGE, [2, 3], True], "expected one axis, got 2"),
        ("view", [A, [-1, -1]], "a dimension cannot be -1"),
        ("cat", [[A, None], 0], "expected a list of tensors"),
        ("slice.Tensor", [A, 0, 0, 1, 0], "operand 4 must be from 1 to"),
        ("conv2d", [A, FILTERS, None, [1], [0], [1], 1], "the input must have rank 4"),
        ("dropout", [A, 0.5, True], "call the model's `eval()` first"),
        ("t", [A], "the result must have shape 3x4"),
    ],
)
def test_refusals(op, operands, message):
    with pytest.raises(tensmith.CompileError, match=re.escape(message)):
        tensmith.compile(program_of([(op, operands, A)])[0], cache=None)


def test_an_error_names_the_line_of_python():
    text = program_of([("fft_fft", [A], A)])[0].replace("\nreturn", ' loc("net.py":7:0)\nreturn')
    with pytest.raises(tensmith.CompileError, match=r"net\.py:7: torch\.aten\.fft_fft is not"):
        tensmith.compile(text, cache=None)


def test_an_onnx_operator_with_no_place():
    text = """func.func @main(%x: T) -> T attributes {torch.onnx_meta.opset_version = 17} {
      %y = "onnx.Relu"(%x) : (T) -> T loc(unknown)
      return %y : T
    }""".replace("T", "tensor<3x4xf32>")
    np.testing.assert_array_equal(tensmith.compile(text)(A), np.maximum(A, 0))


def test_onnx_operators(tmp_path):
    save_file({"w": B[0]}, tmp_path / "weights")
    program = PROGRAMS / "onnx_operators.mlir"
    model = tensmith.compile(program, parameters={"model": tmp_path / "weights"})["graph"]
    clipped = np.minimum(A * B[0], 0.5).T
    np.testing.assert_allclose(model(A, False), clipped / (1 + np.exp(-2 * clipped)), 1e-5)
    np.testing.assert_array_equal(model(A, True), np.full((4, 3), 7))
    with pytest.raises(tensmith.CompileError, match="Clop"):
        tensmith.compile(program.read_text().replace("Clip", "Clop"))
