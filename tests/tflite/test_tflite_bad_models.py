"""A model that cannot be compiled gets a short error."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.tflite.models import SAME, Q

HERE = Path(__file__).parent


def test_every_op_has_a_numeric_test():
    listed = (HERE / "../../docs/tflite.md").read_text().split("## Ops")[1].split("```")[1].split()
    tests = "".join(path.read_text() for path in HERE.glob("test_*.py") if path != Path(__file__))
    assert len(listed) > 130
    assert not set(listed) - set(re.findall(r'"(\w+)"', tests))


def test_one_error_lists_every_unsupported_op(m):
    x, inner = m.input((2,)), m.subgraph()
    inner.output(inner.op("SKIP_GRAM", inner.parameter(np.float32)))
    for _ in range(4):
        x = m.op("FlexErf", x, custom=b"")
    m.op("STABLEHLO_COMPOSITE", m.op("RELU", x), decompositionSubgraphIndex=inner)
    m.op("LSH_PROJECTION", x)
    m.proto.operatorCodes[-1].builtinCode = 999
    assert m.refusal().splitlines()[1:] == [
        '  FlexErf: nodes "flexerf_0", "flexerf_1", "flexerf_2" and 1 more',
        '  SKIP_GRAM: node "skip_gram_0"',
        '  builtin op 999: node "lsh_projection_6"',
    ]


def convolution(m):
    x = m.input((1, 4, 4, 2), Q(np.int8, 0.1, 3))
    weights, bias = (
        m.constant((2, 3, 3, 2), Q(np.int8, [0.1, 0.2])),
        m.constant((2,), Q(np.int32, 1)),
    )
    y = m.op("CONV_2D", x, weights, bias, padding=SAME, strideH=1, strideW=1)
    m.op("RESHAPE", y, [2, -1])
    return m.graph.tensors, m.graph.operators[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _, op: op.inputs.append(99), "it refers to tensor 99, but has 6"),
        (lambda _, op: op.inputs.reverse(), "(CONV_2D): the input, unless it is quantized, must"),
        (lambda _, op: op.inputs.clear(), 'node "conv_2d_0" (CONV_2D): input 1 is missing'),
        (lambda _, op: setattr(op, "opcodeIndex", 7), "it refers to op code 7, but has 2"),
        (lambda _, op: setattr(op.builtinOptions, "strideW", 0), "a stride must be positive"),
        (lambda t, _: setattr(t[1], "buffer", 0), 'nothing defines the tensor "t1"'),
        (lambda t, _: setattr(t[1], "shape", [2, 9, 9, 2]), "needs 324 bytes of data, but has 36"),
        (lambda t, _: setattr(t[1], "shape", [3, 1, 1, 2]), "2 scales, which do not fit axis 0"),
        (lambda t, _: setattr(t[0], "shape", [1, 4, 4, 3]), "has 3 channels, but the weights take"),
        (lambda t, _: setattr(t[0], "shape", [2**30] * 4), "is too large"),
        (lambda t, _: setattr(t[0], "type", 5), "has type STRING, which is not supported"),
        (lambda t, _: setattr(t[5], "type", 0), "output 0 has type FLOAT32, but the op gives i8"),
        (lambda t, _: t[3].quantization.scale.fill(np.nan), "a scale that is negative or not"),
    ],
)
def test_inconsistent_models(m, damage, message):
    damage(*convolution(m))
    assert message in m.refusal()


def test_a_subgraph_that_calls_itself(m):
    m.op("STABLEHLO_COMPOSITE", m.input((2,)), decompositionSubgraphIndex=0)
    assert "subgraphs nest more than 32 deep" in m.refusal()


def test_a_handle_that_is_overwritten(m):
    handle, number = m.op("VAR_HANDLE", out="RESOURCE", sharedName="v"), m.constant(np.int64(1000))
    number.info.type = handle.info.type
    m.op("DENSIFY", number, out=[handle])
    reader = m.subgraph()
    reader.output(reader.op("READ_VARIABLE", reader.parameter("RESOURCE"), out=np.float32))
    branches = {"thenSubgraphIndex": reader, "elseSubgraphIndex": reader}
    m.op("IF", m.input(np.array(True)), handle, out=np.float32, **branches)
    assert "a variable's handle must come from VAR_HANDLE" in m.refusal()


def test_signatures_that_differ_on_a_variable(m):
    for name, graph, size in [("short", m, 3), ("long", m.subgraph(), 4)]:
        handle = graph.op("VAR_HANDLE", out="RESOURCE", sharedName="v")
        [value] = graph.op("READ_VARIABLE", handle, out=[graph.tensor(np.float32, [size])])
        graph.output(value)
        m.signature(name, graph, {}, {"value": value})
    assert 'differ on the type or size of variable ""/"v"' in m.refusal()


def test_truncated_files(m):
    convolution(m)
    content = m.content()
    for length in [8, 20, len(content) // 2, len(content) - 9]:
        assert m.refusal(content=content[:length]).endswith(
            "model.tflite: not a valid TensorFlow Lite model: it is cut short or damaged\n"
        )


@pytest.mark.parametrize("count", [20, pytest.param(1000, marks=pytest.mark.full)])
def test_changed_bytes_never_crash(m, count):
    convolution(m)
    for _ in range(count):
        content = bytearray(m.content())
        content[m.random.integers(8, len(content))] = m.random.choice(
            [0, 1, 2, 3, 9, 127, 128, 255]
        )
        result = m.tool("compile", m.save(content), "-o", m.folder / "m.tsm", status=None)
        assert result.returncode in (0, 1), content.hex()
        assert len(result.stderr) < 500
        assert "internal error" not in result.stderr
