"""How arguments reach a model from Python, and how results come back."""

import array
import gc
import re
from collections import UserDict

import ml_dtypes
import numpy as np
import pytest
import tensmith

from bench.paths import ROOT

DIGITS = ROOT / "examples/digits/digits.onnx"
SUM_AND_DIFFERENCE = """
!T = tensor<?x3xf32>
func.func @main(%a: !T loc("a"), %b: !T loc("b")) -> (!T, !T) {
  %sum = stablehlo.add %a, %b : !T
  %difference = stablehlo.subtract %a, %b : !T
  return %sum, %difference : !T, !T
}
"""
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = A * 10
TYPES = {
    "i1": np.bool_, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64,
    "ui8": np.uint8, "ui16": np.uint16, "ui32": np.uint32, "ui64": np.uint64,
    "f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64,
}  # fmt: skip


def doubler(tensor):
    return tensmith.compile(f"""
      func.func @main(%x: tensor<{tensor}>) -> tensor<{tensor}> {{
        %y = stablehlo.add %x, %x : tensor<{tensor}>
        return %y : tensor<{tensor}>
      }}""")


@pytest.fixture
def model():
    return tensmith.compile(SUM_AND_DIFFERENCE)


def test_agrees_with_onnx_runtime(oracle):
    images = np.random.default_rng(0).random((9, 1, 8, 8), np.float32)
    for source in (DIGITS, str(DIGITS), DIGITS.read_bytes()):
        results = tensmith.compile(source)(images)
        for ours, theirs in zip(results, oracle(DIGITS, [images]), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4, strict=True)


def test_describes_itself():
    model = tensmith.compile(DIGITS)
    assert model.inputs == (("image", np.float32, ("batch", 1, 8, 8)),)
    assert [output.name for output in model.outputs] == ["digit", "confidence"]
    assert tensmith.compile(DIGITS, shapes={"image": [4, None, 8, 8]}).outputs[0].shape == (4,)
    assert tensmith.compile(DIGITS, target="cpu:x86-64-v2").target == "cpu:x86-64-v2"


def test_takes_inputs_by_position_name_or_mapping(model):
    for results in (
        model(A, B),
        model(A, b=B),
        model(b=B, a=A),
        model({"b": B, "a": A}),
        model(UserDict(a=A), b=B),
    ):
        assert isinstance(results, tuple)
        np.testing.assert_array_equal(results, [A + B, A - B], strict=True)


@pytest.mark.parametrize("name", TYPES)
def test_every_type_crosses_both_ways(name):
    x = np.array([0, 1, 3]).astype(TYPES[name])
    model = doubler(f"3x{name}")
    assert model.inputs[0].dtype == x.dtype
    out = np.zeros_like(x)
    assert model(x, out=out) is out
    for result in (out, model(x)):
        np.testing.assert_array_equal(result, x + x, strict=True)
        assert result.dtype.type is TYPES[name]
    with pytest.raises(TypeError, match=f'input "arg0": expected {x.dtype}, got complex64'):
        model(np.zeros(3, np.complex64))


class OnlyDlpack:
    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)


def test_takes_dlpack_buffers_and_numbers():
    model, x = doubler("?xi32"), np.array([1, 2], np.int32)
    frozen = x.copy()
    frozen.flags.writeable = False
    for value in (OnlyDlpack(x), array.array("i", x), memoryview(x), frozen, [1, 2], (1.0, 2)):
        assert model(value).tolist() == [2, 4]
    assert model([]).shape == model(x[:0]).shape == (0,)
    assert doubler("f32")(1.5) == doubler("f32")(np.float32(1.5)) == 3


def test_arrays_are_not_copied(model):
    """The runtime sees the overlap only if it has the very memory of both."""
    with pytest.raises(ValueError, match='its storage overlaps input "a"'):
        model(OnlyDlpack(A), B, out=(memoryview(A), None))
    assert not model(A, B)[0].flags.owndata


def test_writes_into_the_arrays_given(model):
    out = np.empty_like(A)
    for given in ((None, out), [None, out], {"result1": out}):
        out[:] = 0
        total, difference = model(A, B, out=given)
        assert difference is out
        np.testing.assert_array_equal([total, out], [A + B, A - B])


def test_results_outlive_the_model():
    result = doubler("?xi32")([1, 2, 3])
    gc.collect()
    doubler("?xi32")([7, 8, 9])
    assert result.tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("b", "kind", "message"),
    [
        (B.astype(np.float64), TypeError, "expected float32, got float64"),
        (B.view(np.int32), TypeError, "expected float32, got int32"),
        (B.astype(">f4"), TypeError, "expected float32, got >f4"),
        (B.astype(ml_dtypes.bfloat16), TypeError, "expected float32, got bfloat16"),
        ("text", TypeError, "expected an array of float32, got str"),
        (None, TypeError, "expected an array of float32, got NoneType"),
        ([[1, 2, 3], [4]], ValueError, "setting an array element"),
        (B.reshape(3, 2), ValueError, "expected shape"),
        (np.asfortranarray(B), ValueError, "strides [1, 2] are not row-major"),
        (B[::-1], ValueError, "strides [-3, 1] are not row-major"),
        (np.broadcast_to(B[0], (2, 3)), ValueError, "strides [0, 1] are not row-major"),
        (np.zeros((2, 3), "f4,i1")["f0"], ValueError, "its strides are not whole"),
        (np.zeros(25, np.uint8)[1:].view(np.float32).reshape(2, 3), ValueError, "its memory is"),
    ],
)
def test_a_wrong_input_is_named(model, b, kind, message):
    with pytest.raises(kind, match=re.escape(f'input "b": {message}')):
        model(A, b)


@pytest.mark.parametrize("values", [[1.5], [2**31], [float("nan")]])
def test_numbers_that_would_change_are_refused(values):
    with pytest.raises(ValueError, match='input "arg0": the values do not fit int32'):
        doubler("?xi32")(values)


@pytest.mark.parametrize(
    ("out", "kind", "message"),
    [
        (np.empty((2, 3)), TypeError, "expected float32, got float64"),
        (np.empty((3, 2), np.float32), ValueError, "expected shape [2, 3], got [3, 2]"),
        (np.empty((1, 3), np.float32), ValueError, "shape [2, 3] needs 24 bytes"),
        (np.empty((2, 6), np.float32)[:, ::2], ValueError, "strides [6, 2] are not"),
        (np.frombuffer(bytes(24), np.float32), ValueError, "the array is read-only"),
        (bytes(24), TypeError, "expected a writable array, got bytes"),
    ],
)
def test_a_wrong_output_is_named(model, out, kind, message):
    with pytest.raises(kind, match=re.escape(f'output "result0": {message}')):
        model(A, B, out=(out, None))


def test_wrong_arguments_list_the_right_ones(model):
    for call, message in [
        (lambda: model(A), 'input "b": it is missing; the inputs of "main" are (a, b)'),
        (lambda: model(A, B, B), "got 3 inputs"),
        (lambda: model(A, c=B), 'there is no input "c"'),
        (lambda: model(A, B, a=A), 'input "a": it is given twice'),
        (lambda: model(A, B, out=B.copy()), 'got 1 outputs; the outputs of "main" are (result0, '),
    ]:
        with pytest.raises(TypeError, match=re.escape(message)):
            call()


@pytest.mark.full
def test_pytorch_and_jax_arrays():
    torch, jnp = pytest.importorskip("torch"), pytest.importorskip("jax.numpy")
    for name, dtype in (("f32", "float32"), ("bf16", "bfloat16")):
        model = doubler(f"3x{name}")
        x = torch.tensor([1, 2, 3], dtype=getattr(torch, dtype))
        assert model(x, out=torch.empty_like(x)).tolist() == [2, 4, 6]
        assert model(jnp.array([1, 2, 3], dtype)).tolist() == [2, 4, 6]
