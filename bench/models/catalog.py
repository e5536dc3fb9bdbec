"""Every model that the benchmarks and the whole-model tests use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from bench.models.inputs import Array, Random, image, noise, sentences


@dataclass(frozen=True)
class Exported:
    """A network from `networks.py`, written out by one of PyTorch's two ONNX exporters."""

    network: str
    exporter: Literal["dynamo", "torchscript"]
    # The names of the leading axes whose sizes are left open.
    dynamic: tuple[str, ...] = ()


@dataclass(frozen=True)
class Downloaded:
    """An ONNX file from the Hugging Face hub, used as it is."""

    repository: str
    file: str


@dataclass(frozen=True)
class Quantized:
    """Another model in int8: calibrated and in QDQ form, or with its ranges found at each call."""

    original: "Model"
    scheme: Literal["static", "dynamic"]


@dataclass(frozen=True)
class Model:
    name: str
    source: Exported | Downloaded | Quantized
    inputs: Callable[[Random], list[Array]]


def _exported(
    name: str,
    exporter: Literal["dynamo", "torchscript"],
    inputs: Callable[[Random], list[Array]] = image,
) -> Model:
    return Model(name, Exported(name, exporter), inputs)


def _tokens(random: Random) -> list[Array]:
    return sentences(random)[:2]


MINILM = Model("minilm", Downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), sentences)
DYNAMIC_RESNET = Model("resnet-50-dynamic", Exported("resnet-50", "torchscript", ("batch",)), image)

CORE = [
    _exported("resnet-50", "dynamo"),
    _exported("mobilenet-v2", "dynamo"),
    _exported("vit-b-16", "dynamo"),
    _exported("bert-base", "dynamo", sentences),
    _exported("gpt-2", "dynamo", _tokens),
    MINILM,
]

WIDE = [
    *CORE,
    _exported("vgg-16", "torchscript"),
    _exported("densenet-121", "torchscript"),
    _exported("efficientnet-b0", "torchscript"),
    _exported("convnext-t", "dynamo"),
    _exported("shufflenet-v2", "torchscript"),
    _exported("deeplab-v3", "torchscript", partial(image, size=512)),
    _exported("u-net", "dynamo", partial(image, size=256)),
    _exported("swin-t", "dynamo"),
    _exported("whisper-tiny-encoder", "dynamo", lambda random: noise(random, 1, 80, 3000)),
    _exported("wav2vec2-base", "torchscript", lambda random: noise(random, 1, 32000)),
    _exported("lstm", "torchscript", lambda random: noise(random, 1, 128, 256)),
]

TORCHSCRIPT = [
    replace(model, name=f"{model.name}-torchscript", source=Exported(model.name, "torchscript"))
    for model in CORE
    if isinstance(model.source, Exported)
]

# With seeded weights, for a machine that cannot download any.
OFFLINE = [
    _exported("seeded-resnet-50", "torchscript"),
    _exported("seeded-mobilenet-v2", "torchscript"),
    _exported("seeded-vit-b-16", "torchscript"),
    _exported("seeded-bert-base", "torchscript", sentences),
    Model(
        "seeded-minilm", Exported("seeded-minilm", "torchscript", ("batch", "length")), sentences
    ),
]


def _batched(name: str, inputs: Callable[[Random], list[Array]] = image) -> Model:
    return Model(f"{name}-batched", Exported(f"seeded-{name}", "torchscript", ("batch",)), inputs)


# Also seeded, and for any size of batch.
BATCHED = [
    _batched("resnet-50"),
    _batched("vit-b-16"),
    _batched("bert-base", sentences),
    _batched("gpt-2", _tokens),
]


def _int8(name: str, scheme: Literal["static", "dynamic"]) -> Model:
    original = next(model for model in CORE if model.name == name)
    return Model(f"{name}-int8", Quantized(original, scheme), original.inputs)


INT8 = [
    _int8("mobilenet-v2", "static"),
    _int8("resnet-50", "static"),
    _int8("bert-base", "dynamic"),
]

ALL = [*CORE, *TORCHSCRIPT, *WIDE[len(CORE) :], DYNAMIC_RESNET]

GROUPS = {
    "core": CORE,
    "wide": WIDE,
    "torchscript": TORCHSCRIPT,
    "all": ALL,
    "offline": OFFLINE,
    "batched": BATCHED,
    "int8": INT8,
}


def select(names: str) -> list[Model]:
    """Looks up a comma-separated list of models and groups."""
    known = GROUPS | {model.name: [model] for model in ALL + OFFLINE + BATCHED + INT8}
    chosen: dict[str, Model] = {}
    for name in names.lower().replace(",", " ").split():
        if name not in known:
            raise LookupError(f"no model or group is named {name!r}; try {', '.join(known)}")
        chosen |= {model.name: model for model in known[name]}
    return list(chosen.values())
