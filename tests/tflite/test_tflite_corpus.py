"""Trained models, against the outputs of TensorFlow Lite's reference kernels."""

import copy
import tarfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.tflite.models import (
    OPTIMIZED,
    REFERENCE,
    XNNPACK,
    Model,
    call,
    difference,
    invoke,
    litert,
)

FLOAT = ["pretrainedResnet", "trained_lstm", pytest.param("vww_96_float", marks=pytest.mark.full)]
QUANTIZED = ["ad01_int8", "kws_ref_model", "micro_speech_quantized", "trained_lstm_int8"]
QUANTIZED += [
    pytest.param(name, marks=pytest.mark.full)
    for name in [
        "deeplabv3_mnv2_dm05_pascal_quant",
        "mobilenet_v1_0.25_128_quant",
        "mobilenet_v2_1.0_224_quant",
        "movenet_single_pose_lightning_ptq",
        "person_detect",
    ]
]


@pytest.fixture(scope="module")
def corpus(shared):
    return shared / "corpora/tflite"


@pytest.fixture(scope="module")
def cases(corpus, tmp_path_factory):
    """`cases(model)` gives pairs of an input and its output."""
    folder = tmp_path_factory.mktemp("io")
    with tarfile.open(corpus / "io.tar.xz") as archive:
        archive.extractall(folder)

    def of(name):
        found = sorted((folder / "io" / name).iterdir())
        assert found
        return [(np.load(case / "input_0.npy"), np.load(case / "output_0.npy")) for case in found]

    return of


def results(m, path, cases, *flags):
    m.content = path.read_bytes
    model = m.load(*flags)
    return [call(model.new_context(), [x])[0] for x, _ in cases]


def acceptable_to_litert(m: Model, path):
    """LiteRT refuses a bias that has the quantized axis of its weights."""
    m.proto = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    for tensor in m.proto.subgraphs[0].tensors:
        if tensor.quantization and tensor.shape is not None and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    return Model.content(m)


@pytest.mark.parametrize("name", FLOAT)
def test_float_models(name, corpus, cases, m):
    for got, (_, want) in zip(
        results(m, corpus / f"{name}.tflite", cases(name)), cases(name), strict=True
    ):
        np.testing.assert_allclose(got, want, atol=1e-6, strict=True)


@pytest.mark.parametrize("name", QUANTIZED)
def test_exact_integers_give_the_reference_bits(name, corpus, cases, m):
    exact = results(m, corpus / f"{name}.tflite", cases(name), "--exact-integers")
    for got, (_, want) in zip(exact, cases(name), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("name", QUANTIZED)
def test_the_default_is_as_close_as_litert(name, corpus, cases, m):
    path = corpus / f"{name}.tflite"

    def error(outputs):
        got, want = np.float64(outputs), np.float64([y for _, y in cases(name)])
        # A class is right or wrong.
        return np.mean(got != want) if outputs[0].dtype == np.int64 else np.abs(got - want).max()

    content = acceptable_to_litert(m, path)
    peers = [
        error([invoke(litert(content, kernels), [x])[0] for x, _ in cases(name)])
        for kernels in (OPTIMIZED, XNNPACK)
    ]
    ours = error(results(m, path, cases(name)))
    print(f"{name}: ours {ours:.4g}, optimized {peers[0]:.4g}, XNNPACK {peers[1]:.4g}")
    assert ours <= max(peers)


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name in QUANTIZED if name != "trained_lstm_int8"])
def test_each_op_is_within_a_step_of_the_reference(name, corpus, cases, m):
    """Later layers spread a step, which could hide a fault. So each op takes our operands."""
    acceptable_to_litert(m, corpus / f"{name}.tflite")
    graph, (x, _) = m.proto.subgraphs[0], cases(name)[0]
    m.proto.signatureDefs = None
    (whole,) = call(m.load(), [x])
    last = graph.outputs[0]
    graph.outputs = [int(index) for op in graph.operators for index in op.outputs]
    ours = [y.astype(y.dtype.name) for y in call(m.load(), [x])]
    np.testing.assert_array_equal(ours[graph.outputs.index(last)], whole)

    given = {index: len(graph.tensors) + n for n, index in enumerate(graph.outputs)}
    graph.tensors += [copy.copy(graph.tensors[index]) for index in given]
    graph.inputs = [*graph.inputs, *given.values()]
    for op in graph.operators:
        op.inputs = [given.get(index, index) for index in op.inputs]
    expected = invoke(litert(Model.content(m), REFERENCE), [x, *ours])
    for index, got, want in zip(graph.outputs, ours, expected, strict=True):
        tensor = graph.tensors[index]
        steps = int(tensor.quantization is not None and tensor.quantization.scale is not None)
        assert difference(got, want, steps, 1e-6) is None, tensor.name
