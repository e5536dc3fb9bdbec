"""Quantizes a model with ONNX Runtime's tools, in the forms that it runs fastest on x86-64."""

import tempfile
from dataclasses import replace
from pathlib import Path

import onnx
from onnxruntime import quantization

from bench.definitions.entities import Model, Quantization
from bench.models.inputs import Array
from bench.models.store import Workload

CALIBRATION_INPUTS = 8


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    """The model's usual input, and then seeded ones."""

    def __init__(self, workload: Workload, names: list[str]) -> None:
        cases = (replace(workload.data, seed=seed or None) for seed in range(CALIBRATION_INPUTS))
        self._feeds = (
            dict(zip(names, replace(workload, data=data).load_inputs(), strict=True))
            for data in cases
        )

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def quantize(model: Model, floats: Workload, path: Path) -> None:
    original = onnx.load(floats.file)
    # The exporter's notes on shapes are not all true of the graph that the quantizer makes.
    del original.graph.value_info[:]
    weights = {weight.name for weight in original.graph.initializer}
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "model.onnx")
        onnx.save(original, source)
        if model.quantization is Quantization.DYNAMIC:
            quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QInt8)
            return
        quantization.quantize_static(
            source,
            path,
            _Samples(floats, [x.name for x in original.graph.input if x.name not in weights]),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
