"""Makes ONNX files as their usual producers do, and keeps them in the benchmarks' cache."""

import subprocess
import sys

import numpy as np
import onnx

from bench.models.inputs import image, sentences
from bench.paths import CACHE, cached

MINILM = "Xenova/all-MiniLM-L6-v2"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"


def download(repository, file):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, file)


def kept(make):
    """Turns `make(path, *arguments)` into a function of the arguments that gives the path."""

    def fetch(*arguments):
        folder = CACHE / "producers" / "-".join([make.__name__, *arguments])
        return cached(folder, lambda at: make(at / "model.onnx", *arguments)) / "model.onnx"

    return fetch


# PyTorch's exporters.


def export(path, network, example, axes, *, dynamo):
    """`axes` has, for each input, the names of the sizes that are left open."""
    import torch

    example = tuple(map(torch.from_numpy, example))
    names = {"input_names": network.inputs, "output_names": network.outputs}
    if dynamo:
        open_sizes = {"dynamic_shapes": (tuple(dict(enumerate(each)) for each in axes),)}
    else:
        by_input = zip(network.inputs, axes, strict=True)
        open_sizes = {"dynamic_axes": {name: dict(enumerate(each)) for name, each in by_input}}
    with torch.no_grad():
        torch.onnx.export(
            network.eval(), example, path, dynamo=dynamo, verbose=False, **names, **open_sizes
        )


def trained(kind, repository, inputs, outputs, part=lambda network: network, **options):
    import transformers

    from bench.models.networks import Adapter

    network = getattr(transformers, kind).from_pretrained(repository)
    return Adapter(part(network), inputs, outputs, **options)


def seeded():
    return np.random.default_rng(0)


@kept
def reranker(path):
    inputs = ["input_ids", "attention_mask", "token_type_ids"]
    kind, repository = "AutoModelForSequenceClassification", "cross-encoder/ms-marco-MiniLM-L6-v2"
    example = sentences(seeded(), 2, 9, ragged=True)
    network = trained(kind, repository, inputs, ["logits"])
    export(path, network, example, [("batch", "length")] * 3, dynamo=True)


@kept
def detr(path):
    outputs = ["logits", "pred_boxes"]
    network = trained(
        "DetrForObjectDetection", "facebook/detr-resnet-50", ["pixel_values"], outputs
    )
    axes = [("batch", "channels", "height", "width")]
    export(path, network, image(seeded(), 96), axes, dynamo=False)


@kept
def whisper_encoder(path):
    inputs, outputs = ["input_features"], ["last_hidden_state"]
    network = trained("WhisperModel", "openai/whisper-tiny", inputs, outputs, lambda n: n.encoder)
    export(path, network, [np.zeros((1, 80, 3000), np.float32)], [("batch",)], dynamo=False)


@kept
def whisper_decoder(path):
    inputs, outputs = ["input_ids", "encoder_hidden_states"], ["last_hidden_state"]
    network = trained(
        "WhisperModel", "openai/whisper-tiny", inputs, outputs, lambda n: n.decoder, use_cache=False
    )
    example = [np.ones((2, 5), np.int64), np.zeros((2, 1500, 384), np.float32)]
    export(path, network, example, [("batch", "length"), ("batch",)], dynamo=True)


@kept
def t5(path):
    inputs = ["input_ids", "attention_mask", "decoder_input_ids"]
    kind = "T5ForConditionalGeneration"
    network = trained(kind, "google-t5/t5-small", inputs, ["logits"], use_cache=False)
    example = [*sentences(seeded(), 2, 9, ragged=True)[:2], np.ones((2, 4), np.int64)]
    axes = [("batch", "length"), ("batch", "length"), ("batch", "target")]
    export(path, network, example, axes, dynamo=False)


@kept
def resnet_18(path):
    import timm

    from bench.models.networks import Adapter

    network = Adapter(timm.create_model("resnet18.a1_in1k", pretrained=True), ["x"], ["logits"])
    export(path, network, image(seeded()), [("batch",)], dynamo=False)


# ONNX Runtime's tools, with which the hub's variants of a model are made.


@kept
def resnet_18_of_q_linear_ops(path):
    from onnxruntime import quantization

    class Images(quantization.CalibrationDataReader):
        remaining = iter(image(seeded(), batch=4)[0])

        def get_next(self):
            return next(({"x": pixels[None]} for pixels in self.remaining), None)

    options = {"quant_format": quantization.QuantFormat.QOperator, "per_channel": True}
    # With the whole range, ONNX Runtime's own sums saturate on AVX2.
    options |= {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True}
    quantization.quantize_static(resnet_18(), path, Images(), **options)


def four_bit_weights(model):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantizer.process()
    return quantizer.model.model


def normal_float_weights(model):
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    quantizer = MatMulBnb4Quantizer(model, MatMulBnb4Quantizer.NF4, block_size=64)
    quantizer.process()
    return quantizer.model.model


def half_precision(model):
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(convert_float_to_float16(model, keep_io_types=True))
    converted.topological_sort()
    return converted.model


def fused(model):
    from onnxruntime.transformers.optimizer import optimize_by_fusion

    model = optimize_by_fusion(model, "bert", num_heads=12, hidden_size=384).model
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


STEPS = {"q4": four_bit_weights, "bnb4": normal_float_weights}
STEPS |= {"f16": half_precision, "fused": fused}


@kept
def minilm(path, *steps):
    model = onnx.load(download(MINILM, "onnx/model.onnx"))
    for step in steps:
        model = STEPS[step](model)
    onnx.save(model, path)


@kept
def minilm_fused_int8(path):
    from onnxruntime.quantization import quantize_dynamic

    options = {"extra_options": {"DefaultTensorType": onnx.TensorProto.FLOAT}}
    quantize_dynamic(minilm("fused"), path, per_channel=True, reduce_range=True, **options)


@kept
def smol_lm(path, precision):
    """By the builder that makes the hub's language models for ONNX Runtime."""
    from huggingface_hub import snapshot_download

    files = ["*.json", "*.txt", "model.safetensors"]
    weights = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)
    command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
    command += ["-i", weights, "-o", path.parent, "-c", path.parent / "cache", "-p", precision]
    subprocess.run(command, check=True, capture_output=True)
