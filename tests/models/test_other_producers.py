"""Trained models from the hub and from its usual tools, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from bench.accuracy import TOLERANCE, relative_error
from bench.models.inputs import image, noise, sentences
from tests.graphs import assert_close, code
from tests.models import producers
from tests.models.producers import KOKORO, MINILM, download

pytestmark = pytest.mark.full


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def compare(tensmith, oracle):
    """Compiles a model once, and gives its results and the reference's for each list of inputs."""

    def run(model, *calls):
        module = tensmith.compile(model)
        expected = [oracle(model, inputs) for inputs in calls]
        actual = [tensmith.run(module, inputs, outputs=len(expected[0])) for inputs in calls]
        # pytest keeps the scratch folders of its last runs, and these would add up to gigabytes.
        module.unlink()
        return zip(actual, expected, strict=True)

    return run


@pytest.fixture
def assert_agrees(compare):
    def check(model, *calls, tolerance=TOLERANCE):
        errors = [relative_error(*pair) for pair in compare(model, *calls)]
        assert max(errors) < tolerance

    return check


def distance(results, expected):
    """The root mean square of the first result's error, over that of its values."""
    return np.linalg.norm(results[0] - expected[0]) / np.linalg.norm(expected[0])


def optimized(model, inputs):
    session = onnxruntime.InferenceSession(model)
    names = [argument.name for argument in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def texts(random):
    return [sentences(random, *shape, ragged=True) for shape in [(1, 7), (3, 40), (8, 64)]]


def test_reranker(assert_agrees, random):
    assert_agrees(producers.reranker(), *texts(random))


def test_detr(assert_agrees, random):
    (square,) = image(random, 160, batch=2)
    assert_agrees(producers.detr(), [square], [square[:1, :, :101, :135]])


def test_whisper(assert_agrees, oracle, random):
    sound = noise(random, 2, 80, 3000)
    assert_agrees(producers.whisper_encoder(), sound)
    (heard,) = oracle(producers.whisper_encoder(), sound)
    calls = [[random.integers(0, 50000, (n, length)), heard[:n]] for n, length in [(1, 1), (2, 19)]]
    assert_agrees(producers.whisper_decoder(), *calls)


def test_t5(assert_agrees, random):
    calls = [[ids, mask, ids[:, :5]] for ids, mask, _ in texts(random)[:2]]
    assert_agrees(producers.t5(), *calls)


def test_piper(assert_agrees, random):
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    # The first and last scales are those of its noise.
    calls = [
        [random.integers(3, 60, (1, length)), np.array([length]), np.float32([0, pace, 0])]
        for length, pace in [(9, 1), (41, 1.3)]
    ]
    assert_agrees(download("rhasspy/piper-voices", voice), *calls)


def test_kokoro(assert_agrees, tensmith, oracle, random):
    """It takes the phases of a spectrum's empty bins, which are rounding noise: ONNX Runtime's
    optimizer alone changes the sound by half. So the model is checked up to there, and from there.
    """
    model = onnx.load(download(KOKORO, "onnx/model.onnx"))
    graph, stage = model.graph, "/decoder/decoder/generator/{}_output_0".format
    tokens = np.pad(random.integers(43, 100, (1, 6)), [(0, 0), (1, 1)])
    inputs = [tokens, noise(random, 1, 256)[0] / 10, np.float32([1])]
    graph.output.append(helper.make_empty_tensor_value_info(stage("Concat_3")))
    inputs.append(oracle(model, inputs)[1])

    graph.output[1].name = stage("STFT")
    graph.input.append(
        helper.make_tensor_value_info("source", onnx.TensorProto.FLOAT, [1, 22, "frames"])
    )
    for node in graph.node:
        node.input[:] = ["source" if name == stage("Concat_3") else name for name in node.input]
    path = tensmith.path(model)
    assert_agrees(path, inputs, tolerance=5e-3)
    path.unlink()


@pytest.mark.parametrize("steps", ["fused", "q4", "bnb4"])
def test_minilm_variants(assert_agrees, random, steps):
    assert_agrees(producers.minilm(steps), *texts(random), tolerance=2e-5)


@pytest.mark.parametrize("steps", [["f16"], ["q4", "f16"]], ids="-".join)
def test_minilm_in_half_precision(compare, oracle, random, steps):
    """Both runtimes lose what rounding the weights costs, so they differ only by chance."""
    calls, original = texts(random), producers.minilm(*steps[:-1])
    for inputs, (ours, theirs) in zip(
        calls, compare(producers.minilm(*steps), *calls), strict=True
    ):
        exact = oracle(original, inputs)
        print(f"ours {distance(ours, exact):.3g}, ONNX Runtime {distance(theirs, exact):.3g}")
        assert distance(ours, exact) < 1.03 * distance(theirs, exact)


@pytest.mark.parametrize(
    "make",
    [lambda: download(MINILM, "onnx/model_quantized.onnx"), producers.minilm_fused_int8],
    ids=["hub", "fused"],
)
def test_minilm_int8(compare, oracle, random, make):
    """A sum in another order can move one value by a step, and the next layers spread that to all.

    So a call either matches the reference or differs by the noise of quantization, for ONNX
    Runtime's optimized kernels too. Short texts must match, and long ones lose no more than there.
    """
    model, long = make(), sentences(random, 8, 64, ragged=True)
    *short, (ours, _) = compare(model, *(sentences(random, 1, 3) for _ in range(9)), long)
    assert np.median([distance(*pair) for pair in short]) < 1e-5
    exact = oracle(download(MINILM, "onnx/model.onnx"), long)
    assert distance(ours, exact) < 1.03 * distance(optimized(model, long), exact)


def test_minilm_int8_between_its_quantizers(tensmith, oracle, random):
    """Given Tensmith's values at each quantizer, the reference must give those at the next."""
    model = onnx.load(download(MINILM, "onnx/model_quantized.onnx"))
    graph, inputs = model.graph, sentences(random, 8, 64, ragged=True)
    (whole,) = tensmith.run(model, inputs)
    quantizers = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    names = [name for node in quantizers for name in (*node.input, *node.output)]
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    ours = tensmith.run(model, inputs)
    np.testing.assert_array_equal(ours[0], whole)

    for name, value in zip(names, ours[1:], strict=True):
        graph.input.append(
            helper.make_tensor_value_info(f"{name} given", code(value.dtype), value.shape)
        )
    for node in graph.node:
        node.input[:] = [f"{name} given" if name in names else name for name in node.input]
    assert_close(ours, oracle(model, [*inputs, *ours[1:]]), 1e-5)


def test_resnet_18_of_q_linear_ops(compare, random):
    model, pixels = producers.resnet_18_of_q_linear_ops(), image(random, batch=2)
    ((ours, expected),) = compare(model, pixels)
    assert distance(ours, expected) <= distance(optimized(model, pixels), expected)


def test_smol_lm_4_bit(tensmith, oracle, random):
    path = producers.smol_lm("int4")
    # The file allows inputs to be rounded to int8. The reference must not do that.
    reference = onnx.load(path)
    for node in reference.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    module = tensmith.compile(path)
    tokens, mask, _ = sentences(random, 1, 12)
    cache = [np.zeros((1, 3, 0, 64), np.float32)] * 60
    for start, end in [(0, 11), (11, 12)]:
        inputs = [tokens[:, start:end], mask[:, :end], *cache]
        expected = oracle(reference, inputs)
        actual = tensmith.run(module, inputs, outputs=len(expected))
        assert relative_error(actual, expected) < TOLERANCE
        cache = actual[1:]
    module.unlink()
