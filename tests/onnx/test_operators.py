"""What ONNX's own node tests leave out: older opsets, constant operands and rarer attributes."""

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.graphs import END, assert_close, code

IMAGE = (2, 4, 5, 6)

# The opset, and a function from an image to the results.
OLD_OPSETS = {
    "softmax flattens": (11, lambda g, x: [g.Softmax(x), g.LogSoftmax(x, axis=2), g.Hardmax(x)]),
    "clip attributes": (7, lambda g, x: [g.Clip(x, min=-0.5, max=0.25), g.Clip(x, max=0.0)]),
    "slice attributes": (9, lambda g, x: [g.Slice(x, starts=[1, -3], ends=[END, -1], axes=[1, 3])]),
    "pad attributes": (
        10,
        lambda g, x: [
            g.Pad(x, pads=[0, 0, 1, 2, 0, 1, 0, -1], value=1.5),
            g.Pad(x, pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"),
        ],
    ),
    "axes attributes": (
        11,
        lambda g, x: [
            g.Squeeze(g.Unsqueeze(x, axes=[0, -1]), axes=[5]),
            g.Squeeze(g.ReduceSum(x, axes=[1, 2])),
            g.ReduceMean(x, axes=[-1], keepdims=0),
        ],
    ),
    "split attribute": (11, lambda g, x: g.Split(x, axis=2, split=[1, 4], outputs=2)),
    "equal split": (13, lambda g, x: g.Split(x, axis=3, outputs=3)),
    "top-k attribute": (9, lambda g, x: g.TopK(x, k=2, axis=1, outputs=2)),
    "upsample attribute": (7, lambda g, x: [g.Upsample(x, scales=[1.0, 1.0, 2.0, 1.5])]),
    "upsample input": (9, lambda g, x: [g.Upsample(x, [1.0, 1.0, 2.0, 3.0], mode="linear")]),
    "first resize": (
        10,
        lambda g, x: [g.Resize(x, [1.0, 1.0, 0.6, 1.7], mode=m) for m in ("nearest", "linear")],
    ),
    "resize with empty operands": (
        11,
        lambda g, x: [g.Resize(x, g.array(0), g.array(0), [2, 4, 7, 4], mode="cubic")],
    ),
    "dropout": (7, lambda g, x: [g.Dropout(x, ratio=0.5)]),
    "batch norm": (
        7,
        lambda g, x: [g.BatchNormalization(x, *np.abs(g.array(4, 4)), spatial=1, momentum=0.9)],
    ),
    "scatter": (9, lambda g, x: [g.Scatter(x, np.ones((1, 4, 5, 6), int), g.input(1, 4, 5, 6))]),
}


@pytest.mark.parametrize("name", OLD_OPSETS)
def test_old_opset(g, name):
    g.opset, build = OLD_OPSETS[name]
    g.check(*build(g, g.input(*IMAGE)))


@pytest.mark.parametrize("opset", range(7, 30))
def test_a_network_in_every_opset(g, tensmith, oracle, opset):
    """Of ops whose meaning here has not changed, so ONNX Runtime can read it as opset 13."""
    y = g.Conv(g.input("n", 4, 5, 6), g.weight(3, 4, 3, 3), g.array(3), pads=[1] * 4)
    y = g.Concat(g.MaxPool(g.Relu(y), kernel_shape=[5, 6]), g.GlobalAveragePool(y), axis=1)
    y = g.Gemm(g.Reshape(y, [-1, 6]), g.weight(6, 5), g.array(5))
    result, feeds = g.Softmax(g.Sigmoid(y) * y), g.feeds(n=2)
    g.opset = 13
    expected = oracle(g.model(result), feeds)
    g.opset = opset
    assert_close(tensmith.run(g.model(result), feeds), expected)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(g, mode):
    x = g.input(1, 3, 7, 10)
    g.check(
        *(
            g.Resize(x, None, *target, mode=mode, coordinate_transformation_mode=alignment)
            for alignment in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
            for target in ([[1.0, 1.0, 2.0, 0.5]], [None, [1, 3, 16, 3]])
        )
    )


def test_slice_bounds(g):
    x = g.input("n")
    bounds = [(0, END, 1), (-3, 100, 1), (4, 2, 1), (-100, -1, 2), (100, -100, -1), (-2, 0, -3)]
    slices = [g.Slice(x, [start], [end], [0], [step]) for start, end, step in bounds]
    g.check(*slices, n=[1, 2, 10])


def test_constant_exponents(g):
    x = g.given([-np.inf, -2.0, -0.0, 0.0, 0.3, 7.0, np.inf, np.nan], dtype=np.float32)
    with np.errstate(all="ignore"):
        g.check(*(g.Pow(x, p) for p in (0.0, 1.0, 2.0, 3.0, 4.0, -1.0, 1.5, -2.0)), reference=True)


def test_arithmetic_on_constants(g):
    """The importer works these out itself."""
    a, b = [7, -7, 7, -7, 0], [2, 2, -2, -2, 5]
    reals = [2.5, -2.5, 0.1, -1e9]
    g.check(
        *(op(a, b) for op in (g.Div, g.Mod, g.Min, g.Max, g.Less, g.GreaterOrEqual, g.Equal)),
        *(op(reals) for op in (g.Floor, g.Ceil, g.Neg, g.Abs, g.Reciprocal)),
        g.Cast(reals, to=code(np.int32)),
        g.Cast([2**40 + 5, -1], to=code(np.int32)),
        g.Where(g.Cast(a, to=code(bool)), a, b),
        g.ReduceProd(b),
        g.Range(10, 3, -3),
        g.Range(0.5, 2.0, 0.4),
        g.Gather(g.Transpose(g.Reshape(g.Range(0, 6, 1), [2, 3])), [-1, 0]),
        g.Constant(value_floats=reals),
    )


def test_sequences_inside_a_graph(g):
    pieces = g.SplitToSequence(g.input(3, "n"), axis=0, keepdims=0)
    pieces = g.SequenceInsert(g.SequenceErase(pieces, 0), g.Relu(g.SequenceAt(pieces, -1)), 1)
    stacked = g.ConcatFromSequence(pieces, axis=1, new_axis=1)
    g.check(stacked, g.SequenceLength(pieces), n=[1, 4])


def test_functions_are_inlined(g, tensmith):
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(onnx.AttributeProto(name="alpha", ref_attr_name="slope", type="FLOAT"))
    twice = [
        helper.make_node("Leaky", ["a"], ["t"], domain="local", slope=0.5),
        helper.make_node("Leaky", ["t"], ["b"], domain="local"),
    ]
    model = g.model(g.Twice(g.given([-8.0, 3.0]), domain="local"))
    model.opset_import.append(helper.make_opsetid("local", 1))
    default = helper.make_attribute("slope", 0.25)
    for name, nodes, defaults in [("Leaky", [leaky], [default]), ("Twice", twice, [])]:
        model.functions.append(
            helper.make_function(
                "local", name, ["a"], ["b"], nodes, model.opset_import, [], defaults
            )
        )
    assert tensmith.run(model, g.feeds())[0].tolist() == [-1, 3]


def test_nodes_in_any_order(g, tensmith):
    model = g.model(g.Neg(g.Relu(g.given([-1.0, 2.0]))))
    model.graph.node.reverse()
    assert tensmith.run(model, g.feeds())[0].tolist() == [0, -2]


def test_unique(g):
    x = g.indices("n", 2, 2, high=2)
    flat = g.Unique(g.indices("n", low=-9, high=9), sorted=0, outputs=4)
    g.check(*flat, *g.Unique(x, axis=0, outputs=4), *g.Unique(x, axis=-1, outputs=4), n=[1, 200])


def test_determinants(g):
    singular = g.given([[0, 1, 2], [0, 3, 4], [0, 5, 7]], dtype=np.float32)
    g.check(g.Det(g.input(3, "n", "n")), g.Det(singular), n=[1, 2, 9])


def test_the_mean_of_scattered_integers_does_not_overflow(g):
    g.opset = 29
    x, updates = g.given([END, -END, 5]), g.given([END - 1, END, -END, -2])
    (y,) = g.run(g.ScatterElements(x, [0, 0, 1, 1], updates, reduction="mean"))
    assert y.tolist() == [END - 1, (-2 * END - 2) // 3, 5]


def test_lstm_with_coupled_gates(g):
    weights = g.weight(1, 12, 4), g.weight(1, 12, 3)
    g.check(*g.LSTM(g.input(5, 2, 4), *weights, hidden_size=3, input_forget=1, outputs=3))


def test_batch_norm_of_each_element(g):
    g.opset = 7
    g.check(g.BatchNormalization(g.input(2, 3, 4), *np.abs(g.array(4, 3, 4)), spatial=0))


def test_sparse_tensors(g, tensmith):
    def sparse(name, positions):
        values = onnx.numpy_helper.from_array(np.float32([1, 2]), name)
        return helper.make_sparse_tensor(values, onnx.numpy_helper.from_array(positions), [2, 2])

    x = g.input(2, 2)
    model = g.model(x + g.Constant(sparse_value=sparse("", np.array([1, 2]))))
    model.graph.sparse_initializer.append(sparse(x.name, np.array([[0, 0], [1, 0]])))
    assert tensmith.run(model, [])[0].tolist() == [[1, 1], [4, 0]]
