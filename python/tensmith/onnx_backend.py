"""Tensmith behind ONNX's standard backend interface. It needs the `onnx` package.

outputs = onnx_backend.prepare(onnx.load("model.onnx")).run([x])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper
from onnx.backend import base

from tensmith import Model, compile

Array = NDArray[Any]


def _declared_dtype(value: onnx.ValueInfoProto) -> np.dtype[Any] | None:
    number = value.type.tensor_type.elem_type
    return helper.tensor_dtype_to_np_dtype(number) if number else None


def _is_small(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize == 1 and dtype.type.__module__ == "ml_dtypes"


def _retyped(array: Array, dtype: np.dtype[Any]) -> Array:
    """Between a small type and the bytes that stand for it: integers by value, floats by bits."""
    is_float = "float" in array.dtype.name + dtype.name
    return array.view(dtype) if is_float else array.astype(dtype)


class BackendRep(base.BackendRep):
    """A compiled model. Its arrays have the graph's own types, such as `ml_dtypes.int4`."""

    def __init__(self, model: Model, graph: onnx.GraphProto) -> None:
        self.model = model
        self._declared = {v.name: _declared_dtype(v) for v in (*graph.input, *graph.output)}
        self._results = base.namedtupledict("Outputs", [tensor.name for tensor in model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list of arrays, a dict of them by name, or one. Results go by number or name."""
        stored = {tensor.name: tensor.dtype for tensor in self.model.inputs}
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(arrays) != len(stored):
                raise TypeError(f"expected {len(stored)} inputs, got {len(arrays)}")
            inputs = dict(zip(stored, arrays, strict=True))
        given = {name: self._to_stored(name, x, stored.get(name)) for name, x in inputs.items()}
        results = self.model(given)
        arrays = results if isinstance(results, tuple) else (results,)
        names = (tensor.name for tensor in self.model.outputs)
        return self._results(*map(self._to_declared, names, arrays))

    def _to_stored(self, name: str, value: Any, dtype: np.dtype[Any] | None) -> Any:
        if not isinstance(value, np.ndarray | np.generic):
            return value
        array = np.asarray(value, order="C")
        if dtype is not None and _is_small(array.dtype) and array.dtype == self._declared[name]:
            return _retyped(array, dtype)
        return array

    def _to_declared(self, name: str, array: Array) -> Array:
        dtype = self._declared[name]
        return _retyped(array, dtype) if dtype is not None and _is_small(dtype) else array


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Only "CPU" is claimed. For a GPU, pass `target=` to `prepare`."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Compiles `model`. The keywords are those of `tensmith.compile`."""
        if not cls.supports_device(device):
            raise ValueError(f'the device must be "CPU", got {device!r}; `target=` chooses a GPU')
        # ONNX's test runner passes a case's tolerances here too.
        options = {key: value for key, value in kwargs.items() if key not in ("atol", "rtol")}
        return BackendRep(compile(model.SerializeToString(), **options), model.graph)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on an array for each input that it names. `opset_version` is the newest."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))

        def declare(name: str, dtype: np.dtype[Any], shape: Sequence[int]) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(dtype), shape
            )

        names = list(filter(None, node.output))
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        if outputs_info is not None:
            outputs = [declare(name, *info) for name, info in zip(names, outputs_info, strict=True)]
        declared = [declare(name, array.dtype, array.shape) for name, array in arrays.items()]
        opset = helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        graph = helper.make_graph([node], node.op_type, declared, outputs)
        return cls.run_model(
            helper.make_model(graph, opset_imports=[opset]), arrays, device, **kwargs
        )


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
