"""Quantizes a model with ONNX Runtime's tools, in the forms that it runs fastest on x86-64.

`python -m bench.models.quantize NAME FILE` runs as a process of its own, like `export`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from bench.models.catalog import Model, Quantized, select
from bench.models.inputs import Array
from bench.models.store import fetch

CALIBRATION_INPUTS = 8


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, model: Model, names: list[str]) -> None:
        self._feeds = (
            dict(zip(names, model.inputs(np.random.default_rng(seed)), strict=True))
            for seed in range(CALIBRATION_INPUTS)
        )

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantize(model: Model, path: Path) -> None:
    assert isinstance(model.source, Quantized)
    original = onnx.load(fetch(model.source.original).onnx)
    # The exporter's notes on shapes are not all true of the graph that the quantizer makes.
    del original.graph.value_info[:]
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "model.onnx")
        onnx.save(original, source)
        if model.source.scheme == "dynamic":
            quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QInt8)
            return
        quantization.quantize_static(
            source,
            path,
            _Samples(model, [value.name for value in original.graph.input]),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )


if __name__ == "__main__":
    quantize(select(sys.argv[1])[0], Path(sys.argv[2]))
