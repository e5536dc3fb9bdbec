"""Signatures, dynamic shapes, control flow, state, and the ways in which a file stores weights."""

import json

import numpy as np
import pytest
import tensmith as library
from ai_edge_litert import schema_py_generated as schema

from tests.tflite.models import OPTIMIZED, SAME, Q, invoke, litert

f32, i8, i32 = np.float32, np.int8, np.int32


def test_signatures_are_functions_that_share_variables(m):
    def counter(graph):
        return graph.op("VAR_HANDLE", out="RESOURCE", sharedName="total")

    def read(graph):
        return graph.op("READ_VARIABLE", counter(graph), out=[graph.tensor(f32, [3])])[0]

    start, other = m.subgraph(), m.subgraph()
    start.op("ASSIGN_VARIABLE", counter(start), f32([1, 2, 3]), out=[])
    for graph in (m, other):
        graph.op("CALL_ONCE", out=[], initSubgraphIndex=start)
    a, b = m.input((3,)), m.input((3,))
    [total] = m.op("ADD", read(m), m.op("SUB", a, b), out=[m.tensor(f32, [3])])
    m.op("ASSIGN_VARIABLE", counter(m), total, out=[])
    m.output(total)
    m.signature("add", m, {"minus": b, "plus": a}, {"total": total})
    scaled = other.op("MUL", read(other), factor := other.parameter(f32))
    other.output(scaled)
    m.signature("scale", other, {"factor": factor}, {"scaled": scaled})

    model, interpreter = m.load(), litert(m.content())
    assert model.functions == ("add", "scale")
    assert [x.name for x in model["add"].inputs + model["add"].outputs] == [
        "plus",
        "minus",
        "total",
    ]
    step = ("add", dict(zip(["plus", "minus"], m.feeds, strict=True)))
    look = ("scale", {"factor": np.array(2, f32)})
    for name, inputs in [look, step, step, look]:
        [expected] = interpreter.get_signature_runner(name)(**inputs).values()
        np.testing.assert_allclose(model[name](**inputs), expected, rtol=1e-6)
    np.testing.assert_array_equal(model.new_context()["scale"](**look[1]), [2, 4, 6])


def test_an_op_can_write_a_variable_tensor(m):
    total = m.variable((3,))
    following = m.op("ADD", total, m.input((3,)))
    m.op("NEG", following, out=[total])
    m.op("EXP", total)
    m.check([m.feeds] * 3)


def flatten_by_shape(m):
    x = m.input((1, 5, 4, 2), dynamic=[0, 1])
    y = m.op(
        "CONV_2D", x, m.constant((3, 3, 3, 2)), m.constant((3,)), padding=SAME, strideH=2, strideW=1
    )
    shape = m.op("SHAPE", y, out=i32, outType=schema.TensorType.INT32)
    batch = m.op("STRIDED_SLICE", shape, [0], [1], [1], shrinkAxisMask=1)
    rest = m.op("REDUCE_PROD", m.op("GATHER", shape, [1, 2], axis=0), [0], keepDims=False)
    y = m.op("RESHAPE", y, m.op("PACK", batch, rest, -1, valuesCount=3))
    m.op("MEAN", y, [1], keepDims=False)
    m.op("ADD", m.op("FILL", m.op("SLICE", shape, [0], [2]), 1.0, out=f32), 2.0)
    m.output(y)


def test_dynamic_sizes(m):
    flatten_by_shape(m)
    m.check([[m.array(shape)] for shape in [(1, 5, 4, 2), (3, 8, 4, 2), (2, 1, 4, 2)]])
    assert [isinstance(size, str) for size in m.load().inputs[0].shape] == [1, 1, 0, 0]


def test_a_given_shape_replaces_the_declared_one(m):
    flatten_by_shape(m)
    x, model = m.array((2, 3, 7, 2)), m.load("--shape=t0=2x3x7x2")
    assert model.outputs[0].shape == (2, 14, 3)
    np.testing.assert_allclose(model(x)[0], invoke(litert(m.content()), [x])[0], atol=1e-5)
    assert 'a shape is given for "x", but the inputs are "t0"' in m.refusal("--shape=x=1")


def branch(m, op, *operands):
    graph = m.subgraph()
    graph.output(graph.op(op, graph.parameter(f32, [4]), *operands))
    return graph


def test_if(m):
    x, flag = m.input((4,)), m.input(np.array(True))
    double, negate, longer = branch(m, "MUL", 2.0), branch(m, "NEG"), branch(m, "TILE", [2])
    m.op("IF", flag, x, out=f32, thenSubgraphIndex=double, elseSubgraphIndex=longer)
    m.op("IF", np.array(False), x, out=f32, thenSubgraphIndex=double, elseSubgraphIndex=negate)
    m.check([[m.feeds[0], np.array(truth)] for truth in (True, False)])


def test_case(m):
    cases = [branch(m, op).index for op in ["ABS", "EXP", "SIN"]]
    m.op("STABLEHLO_CASE", m.input(i32(0)), m.input((4,)), out=f32, branchSubgraphIndices=cases)
    m.check([[np.array(n, i32), m.feeds[1]] for n in (0, 1, 2, 5, -1)], kernels=OPTIMIZED)


def test_a_composite_is_its_decomposition(m):
    options = {"name": "my.op", "compositeAttributes": [0]}
    x = m.input((4,))
    m.op("STABLEHLO_COMPOSITE", x, decompositionSubgraphIndex=branch(m, "COS"), **options)
    m.check(kernels=OPTIMIZED)


def test_a_loop_that_indexes_by_its_counter_and_writes_a_variable(m):
    def parameters(graph):
        kinds = [(i32, []), (i32, []), (f32, [5, 3]), (f32, [3]), ("RESOURCE", [])]
        return [graph.parameter(*kind) for kind in kinds]

    def read(graph, handle):
        return graph.op("READ_VARIABLE", handle, out=[graph.tensor(f32, [3])])[0]

    start, test, body = m.subgraph(), m.subgraph(), m.subgraph()
    handle = start.op("VAR_HANDLE", out="RESOURCE", sharedName="v")
    start.op("ASSIGN_VARIABLE", handle, f32([1, 1, 1]), out=[])
    test.output(test.op("LESS", *parameters(test)[:2], out=np.bool_))
    step, limit, rows, total, handle = parameters(body)
    row = body.op("GATHER", rows, step, axis=0)
    body.op(
        "ASSIGN_VARIABLE",
        handle,
        *body.op("MUL", read(body, handle), row, out=[body.tensor(f32, [3])]),
        out=[],
    )
    body.output(body.op("ADD", step, 1), limit, rows, body.op("ADD", total, row), handle)

    m.op("CALL_ONCE", out=[], initSubgraphIndex=start)
    handle = m.op("VAR_HANDLE", out="RESOURCE", sharedName="v")
    operands = [0, m.input(i32(0)), m.input((5, 3)), f32([0, 0, 0]), handle]
    kinds = [i32, i32, f32, f32, "RESOURCE"]
    results = m.op("WHILE", *operands, out=kinds, condSubgraphIndex=test, bodySubgraphIndex=body)
    read(m, results[4])
    m.check([[np.array(count, i32), m.feeds[1]] for count in (3, 0, 5)])


def test_a_loop_whose_tensor_grows(m):
    test, body = m.subgraph(), m.subgraph()
    for graph in (test, body):
        count, x = graph.parameter(i32), graph.parameter(f32, [1, 2])
        x.info.shapeSignature = [-1, 2]
        if graph is test:
            test.output(test.op("GREATER", count, 0, out=np.bool_))
    body.output(body.op("SUB", count, 1), body.op("CONCATENATION", x, body.op("NEG", x), axis=0))
    operands = m.input(i32(0)), m.input((1, 2))
    m.op("WHILE", *operands, out=[i32, f32], condSubgraphIndex=test, bodySubgraphIndex=body)
    m.check([[np.array(count, i32), m.feeds[1]] for count in (3, 0)])


def test_a_loop_that_grows_a_tensor_and_writes_a_variable(m):
    def counter(graph):
        return graph.op("VAR_HANDLE", out="RESOURCE", sharedName="steps")

    test, body = m.subgraph(), m.subgraph()
    count, _ = test.parameter(i32), test.parameter(f32, [1])
    test.output(test.op("GREATER", count, 0, out=np.bool_))
    count, x = body.parameter(i32), body.parameter(f32, [1])
    x.info.shapeSignature = [-1]
    steps = body.op("ADD", body.op("READ_VARIABLE", counter(body), out=i32), 1)
    body.op("ASSIGN_VARIABLE", counter(body), steps, out=[])
    body.output(body.op("SUB", count, 1), body.op("CONCATENATION", x, x, axis=0))
    operands = m.input(i32(3)), m.input(f32([5]))
    m.op("WHILE", *operands, out=[i32, f32], condSubgraphIndex=test, bodySubgraphIndex=body)
    m.op("READ_VARIABLE", counter(m), out=i32)
    assert [result.tolist() for result in m.load()(*m.feeds)] == [0, [5] * 8, 3]


def test_sparse_weights(m):
    def level(size=0, segments=None, indices=None):
        metadata = schema.DimensionMetadataT()
        metadata.denseSize = size
        if segments:
            metadata.format = schema.DimensionType.SPARSE_CSR
            metadata.arraySegments, metadata.arrayIndices = (
                schema.Int32VectorT(),
                schema.Uint8VectorT(),
            )
            metadata.arraySegmentsType = schema.SparseIndexVector.Int32Vector
            metadata.arrayIndicesType = schema.SparseIndexVector.Uint8Vector
            metadata.arraySegments.values, metadata.arrayIndices.values = segments, indices
        return metadata

    def sparse(count, order, blocks, levels):
        weights = m.constant((count,))
        weights.info.shape = [4, 6]
        weights.info.sparsity = sparsity = schema.SparsityParametersT()
        sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = order, blocks, levels
        return weights

    m.op("DENSIFY", sparse(4, [0, 1], None, [level(4), level(0, [0, 2, 2, 3, 4], [1, 5, 0, 3])]))
    levels = [level(2), level(0, [0, 1, 3], [1, 0, 1]), level(2), level(3)]
    m.op("DENSIFY", sparse(18, [0, 1, 2, 3], [0, 1], levels))
    m.check()
    levels[1].arrayIndices.values[0] = 2
    assert 'the sparse tensor "t2" is damaged' in m.refusal()


def test_weights_after_the_flatbuffer(m):
    values = m.array((100,))
    m.op("ADD", m.input((100,)), m.constant(values))
    buffer = m.proto.buffers[-1]
    buffer.data, buffer.offset, buffer.size = None, 4001, values.nbytes
    content = m.content().ljust(buffer.offset) + values.tobytes()
    model = library.load(m.tool.compile(m.save(content)))
    np.testing.assert_array_equal(model(*m.feeds), m.feeds[0] + values)
    assert "it needs 400 bytes at offset 4001" in m.refusal(content=content[:-1])


def test_weights_can_be_exported(m, tmp_path):
    m.op("FULLY_CONNECTED", m.input((2, 30)), m.constant((40, 30)), m.constant((40,)), activation=0)
    module = m.tool.compile(m.save(), f"--export-parameters={tmp_path / 'w.irpa'}")
    model = library.load(module, parameters=tmp_path / "w.irpa")
    [expected] = invoke(litert(m.content()), m.feeds)
    np.testing.assert_allclose(model(*m.feeds), expected, atol=1e-5)


@pytest.fixture
def quantized_ports(m):
    m.op("DEQUANTIZE", m.input((2, 2), Q(i8, [0.5, 0.25], [1, -2], 1)), out=f32)
    m.op("QUANTIZE", m.input((3,)), out=Q(np.uint8, 0.1, 128))
    return m.save()


def test_inspect_gives_scales_and_zero_points(quantized_ports, tensmith):
    module = tensmith.compile(quantized_ports)
    text = tensmith("inspect", module).stdout
    assert "t0: 2x2xi8, scales 0.5 0.25 and zero points 1 -2 along axis 1\n" in text
    assert "t2: 3xf32\n" in text
    assert "quantize_1: 3xui8, scale 0.1, zero point 128\n" in text
    [function] = json.loads(tensmith("inspect", module, "--json").stdout)["functions"]
    assert [port.get("quantization") for port in function["inputs"] + function["results"]] == [
        {"scales": [0.5, 0.25], "zero_points": [1, -2], "axis": 1},
        None,
        None,
        {"scales": [float(f32(0.1))], "zero_points": [128], "axis": 0},
    ]


def test_python_gives_scales_and_zero_points(quantized_ports):
    model = library.compile(quantized_ports, cache=None)
    assert model.input_quantization == (library.Quantization((0.5, 0.25), (1, -2), 1), None)
    assert model.output_quantization == (None, ((float(f32(0.1)),), (128,), 0))


def test_python_asks_for_exact_integers(m):
    m.op("QUANTIZE", m.input(f32([0.5, 2.5])), out=Q(i8, 1))
    for exact, expected in [(False, [0, 2]), (True, [1, 3])]:
        model = library.compile(m.content(), exact_integers=exact, cache=None)
        assert model(*m.feeds).tolist() == expected


def test_exact_integers_need_no_floats(m, tmp_path):
    kind = Q(i8, 0.05, 3)
    x = m.input((1, 4, 4, 2), kind)
    weights, bias = (
        m.constant((2, 3, 3, 2), Q(i8, [0.01, 0.02])),
        m.constant((2,), Q(i32, [5e-4, 1e-3])),
    )
    y = m.op("ADD", x, m.op("CONV_2D", x, weights, bias, strideH=1, strideW=1))
    y = m.op("RESIZE_BILINEAR", m.op("HARD_SWISH", m.op("TANH", y)), [5, 6])
    y = m.op("MEAN", y, [1, 2], keepDims=False)
    y = m.op("FULLY_CONNECTED", y, m.constant((3, 2), Q(i8, 0.01)), None, activation=0)
    m.op("SOFTMAX", y, out=Q(i8, 2**-8, -128), beta=1.0)
    for flags, has_floats in [((), True), (("--exact-integers",), False)]:
        folder = tmp_path / str(has_floats)
        m.load(*flags, f"--dump={folder}")
        [kernels] = folder.glob("*-codegen.mlir")
        assert any(name in kernels.read_text() for name in ["f32", "f64"]) == has_floats
