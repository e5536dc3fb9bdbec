"""Every engine that a preset can name as a peer."""

from collections.abc import Callable
from functools import partial

from bench.engines import Engine, tensmith
from bench.engines.frameworks import PyTorchHalf, Xla
from bench.engines.iree import COMMANDS, Iree
from bench.engines.litert import LiteRt
from bench.engines.onnx_runtimes import OnnxRuntime, OpenVino

ENGINES: dict[str, Callable[[], Engine]] = {
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "litert": LiteRt,
    "xla": Xla,
    "pytorch-f16": PyTorchHalf,
    **{f"iree-{variant}": partial(Iree, variant) for variant in COMMANDS},
    "unquantized": tensmith.Unquantized,
    "fixed-shapes": tensmith.FixedShapes,
    "exported-weights": tensmith.ExportedWeights,
    "packed-weights": tensmith.PackedWeights,
    "inline": tensmith.Inline,
}
