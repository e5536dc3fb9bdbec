"""A file that cannot be compiled gets exit status 1 and a few lines with the place and cause."""

import pickle

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.graphs import END


@pytest.fixture
def attempt(tensmith, tmp_path):
    """Compiles a model or the bytes of one, and returns the error, which is empty on success."""

    def compile_file(model):
        path, module = tmp_path / "bad.onnx", tmp_path / "bad.tsm"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        module.unlink(missing_ok=True)
        result = tensmith("compile", path, "-o", module, status=None)
        assert (result.returncode, module.exists()) in [(0, True), (1, False)], result.stderr
        if result.returncode:
            assert "bad.onnx" in result.stderr
            assert len(result.stderr.splitlines()) <= 6, result.stderr
        return result.stderr

    return compile_file


@pytest.fixture
def valid(g):
    y = g.Conv(g.input("n", 2, 6, 6), g.weight(2, 2, 1, 1), strides=[2, 2], pads=[1, 1, 0, 0])
    y = g.Slice(g.Reshape(g.Transpose(y, perm=[0, 2, 3, 1]), [0, -1]), [1], [9], [1])
    return g.model(g.Softmax(g.Concat(y, y, axis=1))).SerializeToString()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS"),
        (b"\n<!DOCTYPE html><html>404</html>", "HTML"),
        (pickle.dumps({"weight": [1]}, protocol=2), "pickle"),
        (b"PK\3\4" + bytes(40), "zip"),
        (b"some text\n", "not a valid ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_not_a_model(attempt, content, message):
    error = attempt(content)
    assert message in error
    assert len(error.splitlines()) == 1


def test_cut_off(attempt, valid):
    for length in [*range(1, len(valid), len(valid) // 12), len(valid) - 1]:
        assert "not a valid ONNX model" in attempt(valid[:length])


@pytest.mark.parametrize("count", [25, pytest.param(1000, marks=pytest.mark.full)])
def test_corrupt(attempt, valid, count):
    random = np.random.default_rng(count)
    for _ in range(count):
        damaged = bytearray(valid)
        damaged[random.integers(len(valid))] ^= 1 << random.integers(8)
        attempt(bytes(damaged))


def test_every_unsupported_op_is_listed(g, attempt):
    x = g.input(2, 2)
    for n in range(5):
        x = g.Frobnicate(x, name=f"layer{n}")
    inner = g.subgraph(lambda: [g.Relu(x, name="nested", domain="com.example")])
    y = g.If(g.input(dtype=bool), then_branch=inner, else_branch=g.subgraph(lambda: [x]))
    assert attempt(g.model(g.StringSplit(y, name="last"))).splitlines()[1:] == [
        '  Frobnicate: nodes "layer0", "layer1", "layer2" and 2 more',
        '  StringSplit: node "last"',
        '  com.example.Relu: node "nested"',
    ]


# The op, its operands (a tuple is the shape of an input), its attributes, and what the error says.
BAD_NODES = [
    ("MatMul", [(8, 64), (32, 10)], {}, "inner dimensions must match, got 8x64 and 32x10"),
    ("Add", [(2, 3), (4,)], {}, "cannot broadcast shapes 2x3 and 4"),
    ("Add", [(2,), [1, 2]], {}, "one type, got f32 and i64"),
    ("Add", [(2,)], {}, "input 1 is missing"),
    ("Relu", [(2,), (2,)], {}, "input 1"),
    ("Relu", [(2,)], {"slope": 2}, 'attribute "slope" is not supported'),
    ("Softmax", [(2, 3)], {"axis": 2}, "axis 2 is out of range for rank 2"),
    ("Softmax", [(2, 3)], {"axis": "last"}, 'attribute "axis" must hold an integer'),
    ("Reshape", [(2, 3), [4, 2]], {}, "cannot reshape 2x3 to 4x2"),
    ("Reshape", [(2, 3), [-1, -1]], {}, "only one dimension can be -1"),
    ("Expand", [(1,), [2**40, 2**40]], {}, "too large"),
    ("Transpose", [(2, 3)], {"perm": [0, 0]}, "axis 0 is given twice"),
    ("Concat", [(2, 3), (3, 2)], {"axis": 0}, "3x2"),
    ("Slice", [(4,), [0], [4], [0], [0]], {}, "a step cannot be 0"),
    ("Gather", [(4,), 4], {}, "index 4 is out of range"),
    ("Conv", [(1, 3, 8, 8), (4, 2, 3, 3)], {}, "has 3 channels, but the weights take 2"),
    ("Conv", [(1, 3, 8, 8), (4, 3, 3, 3)], {"strides": [0, 1]}, '"strides" must have values'),
    ("MaxPool", [(1, 1, 2)], {"kernel_shape": [5]}, "a window of 5 does not fit"),
    ("Pad", [(2,), [1, 1]], {"mode": "mirror"}, "the choices are constant, edge, reflect, wrap"),
    ("Cast", [(2,)], {"to": TensorProto.STRING}, "string, which is not supported"),
    ("Einsum", [(2, 3)], {"equation": "ij->k"}, "equation"),
]


@pytest.mark.parametrize("case", BAD_NODES, ids=lambda case: case[0])
def test_bad_node(g, attempt, case):
    op, operands, attributes, message = case
    operands = [g.input(*x) if isinstance(x, tuple) else x for x in operands]
    error = attempt(g.model(getattr(g, op)(*operands, name="head/proj", **attributes)))
    assert f'bad.onnx: node "head/proj" ({op}): ' in error
    assert message in error


def rewire(node, source):
    node.input[0] = source


def call_itself(model):
    node = model.graph.node[1]
    node.domain = "local"
    function = helper.make_function("local", "Relu", node.input, node.output, [node], [])
    model.functions.append(function)


# What the error says, and a change to `Relu(x + weights)`.
BAD_GRAPHS = {
    'nothing defines the value "ghost"': lambda m: rewire(m.graph.node[0], "ghost"),
    "cycle": lambda m: rewire(m.graph.node[0], m.graph.output[0].name),
    "two nodes write the same value": lambda m: m.graph.node.append(m.graph.node[0]),
    "opset 6 is not supported": lambda m: setattr(m.opset_import[0], "version", 6),
    "opset 99 is not supported": lambda m: setattr(m.opset_import[0], "version", 99),
    "needs 24 bytes of data, but has 12": lambda m: m.graph.initializer[0].dims.append(2),
    "is negative": lambda m: m.graph.initializer[0].dims.append(-1),
    "--shape": lambda m: m.graph.input[0].type.tensor_type.ClearField("shape"),
    "nest more than": call_itself,
}


@pytest.mark.parametrize("message", BAD_GRAPHS)
def test_bad_graph(g, attempt, message):
    model = g.model(g.Relu(g.input(3) + g.array(3)))
    BAD_GRAPHS[message](model)
    assert message in attempt(model)


def test_a_stacked_output_with_no_name(g, attempt):
    x = g.input(2)
    body = g.subgraph(lambda _, goes_on: [goes_on, x], (np.int64, []), (bool, []))
    body.output[1].name = ""
    assert "only tensors can be stacked" in attempt(g.model(g.Loop(3, None, body=body)))


def test_pieces_whose_sum_wraps_around(g, attempt):
    g.opset = 11
    pieces = g.Split([1, 2, 3, 4], split=[60, END, END - 54], outputs=3)
    assert "too large" in attempt(g.model(*pieces))


def test_pads_whose_sum_wraps_around(g, attempt):
    g.opset = 10
    assert "past the limit" in attempt(g.model(g.Pad(g.input(4), pads=[END, END])))


def test_exact_integers_are_refused(g, tensmith, tmp_path):
    model, module = g.model_file(g.Relu(g.input(3))), tmp_path / "model.tsm"
    result = tensmith("compile", model, "-o", module, "--exact-integers", status=1)
    assert "--exact-integers is only for TFLite models" in result.stderr
