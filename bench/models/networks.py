"""The PyTorch definitions behind the catalog: trained where the hub has weights, else seeded."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torchvision import models as vision

from bench.models.inputs import image


class Adapter(nn.Module):
    """Gives a network positional inputs and a tuple of results, which both exporters accept."""

    def __init__(
        self, network: nn.Module, inputs: list[str], outputs: list[str], **options: Any
    ) -> None:
        super().__init__()
        self.network, self.inputs, self.outputs, self.options = network, inputs, outputs, options

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        results = self.network(**dict(zip(self.inputs, inputs, strict=True)), **self.options)
        if isinstance(results, Tensor):
            return (results,)
        return tuple(results[name] for name in self.outputs)


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512)) -> None:
        super().__init__()
        steps = list(pairwise(widths))
        self.stem = self._stage(3, widths[0])
        self.down = nn.ModuleList(self._stage(narrow, wide) for narrow, wide in steps)
        steps.reverse()
        self.up = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in steps)
        self.merge = nn.ModuleList(self._stage(2 * narrow, narrow) for narrow, _ in steps)
        self.head = nn.Conv2d(widths[0], 2, 1)

    @staticmethod
    def _stage(inputs: int, outputs: int) -> nn.Module:
        layers: list[nn.Module] = []
        for channels in (inputs, outputs):
            convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        skips = []
        for down in self.down:
            skips.append(x)
            x = down(nn.functional.max_pool2d(x, 2))
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        classes: Tensor = self.head(x)
        return classes


class SequenceTagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(256, 512, num_layers=2, batch_first=True)
        self.head = nn.Linear(512, 64)

    def forward(self, x: Tensor) -> Tensor:
        tags: Tensor = self.head(self.lstm(x)[0])
        return tags


@torch.no_grad()
def _seeded(network: nn.Module, output: str = "logits") -> Adapter:
    """Makes fresh weights behave like trained ones, so that every layer shows in the result."""
    for name, parameter in network.named_parameters():
        # A default of all zeros or ones would hide a dropped bias or scale.
        if name.endswith("layer_scale"):
            parameter.uniform_(0.2, 0.6)
        elif parameter.min() == parameter.max():
            parameter.add_(torch.randn_like(parameter), alpha=0.1)

    # With their default statistics, batch norms let the signal die out within a few blocks.
    network.eval()
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = None
        norm.train()
    if norms:
        network(torch.from_numpy(image(np.random.default_rng(7), 128, batch=16)[0]))
    return Adapter(network, ["x"], [output])


def _trained(
    kind: Any, repository: str, inputs: list[str], outputs: list[str], **options: Any
) -> Adapter:
    return Adapter(kind.from_pretrained(repository), inputs, outputs, **options)


def _image_classifier(repository: str) -> Adapter:
    kind = transformers.AutoModelForImageClassification
    return _trained(kind, repository, ["pixel_values"], ["logits"])


def _seeded_encoder(**sizes: int) -> Adapter:
    network = _seeded(transformers.BertModel(transformers.BertConfig(**sizes))).network
    return Adapter(
        network, ["input_ids", "attention_mask", "token_type_ids"], ["last_hidden_state"]
    )


def _seeded_vit() -> Adapter:
    network = transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=1000))
    return Adapter(_seeded(network).network, ["pixel_values"], ["logits"])


def _seeded_gpt() -> Adapter:
    network = _seeded(transformers.GPT2LMHeadModel(transformers.GPT2Config())).network
    return Adapter(network, ["input_ids", "attention_mask"], ["logits"], use_cache=False)


NETWORKS: dict[str, Callable[[], Adapter]] = {
    "resnet-50": lambda: _image_classifier("microsoft/resnet-50"),
    "mobilenet-v2": lambda: _seeded(vision.mobilenet_v2()),
    "vit-b-16": lambda: _image_classifier("google/vit-base-patch16-224"),
    "bert-base": lambda: _trained(
        transformers.AutoModel,
        "google-bert/bert-base-uncased",
        ["input_ids", "attention_mask", "token_type_ids"],
        ["last_hidden_state", "pooler_output"],
    ),
    "gpt-2": lambda: _trained(
        transformers.AutoModelForCausalLM,
        "openai-community/gpt2",
        ["input_ids", "attention_mask"],
        ["logits"],
        use_cache=False,
    ),
    "vgg-16": lambda: _seeded(vision.vgg16()),
    "densenet-121": lambda: _seeded(vision.densenet121()),
    "efficientnet-b0": lambda: _seeded(vision.efficientnet_b0()),
    "convnext-t": lambda: _seeded(vision.convnext_tiny()),
    "shufflenet-v2": lambda: _seeded(vision.shufflenet_v2_x1_0()),
    "deeplab-v3": lambda: _seeded(
        vision.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None), "out"
    ),
    "u-net": lambda: _seeded(UNet()),
    "swin-t": lambda: _seeded(vision.swin_t()),
    "whisper-tiny-encoder": lambda: Adapter(
        transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder,
        ["input_features"],
        ["last_hidden_state"],
    ),
    "wav2vec2-base": lambda: _trained(
        transformers.AutoModelForCTC, "facebook/wav2vec2-base-960h", ["input_values"], ["logits"]
    ),
    "lstm": lambda: _seeded(SequenceTagger()),
    "resnet-18": lambda: _seeded(vision.resnet18()),
    "mobilenet-v3": lambda: _seeded(vision.mobilenet_v3_small()),
    "squeezenet-v1": lambda: _seeded(vision.squeezenet1_1()),
    "regnet-y": lambda: _seeded(vision.regnet_y_400mf()),
    "t5-small-encoder": lambda: _trained(
        transformers.T5EncoderModel,
        "google-t5/t5-small",
        ["input_ids", "attention_mask"],
        ["last_hidden_state"],
    ),
    "seeded-resnet-50": lambda: _seeded(vision.resnet50(zero_init_residual=True)),
    "seeded-mobilenet-v2": lambda: _seeded(vision.mobilenet_v2()),
    "seeded-vit-b-16": _seeded_vit,
    "seeded-bert-base": _seeded_encoder,
    "seeded-gpt-2": _seeded_gpt,
    "seeded-minilm": lambda: _seeded_encoder(
        hidden_size=384, num_hidden_layers=6, intermediate_size=1536
    ),
}
