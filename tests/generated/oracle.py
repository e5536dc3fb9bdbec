"""What one op should give, by ONNX Runtime, and how far from that rounding may take a result.

Since every value is known while a program is made, no rule computes a shape, and any tensor can
later be cut loose from what produced it.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import NodeProto, TensorProto, defs, helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from tests.graphs import BF16, code

OPSET = 23
# What one op may add to the error, as a share of the largest value that it sees.
ROUNDING = {"float64": 1e-14, "float32": 2e-6, "float16": 2**-9, "bfloat16": 2**-6}
LARGEST = 100
# These only move or choose elements.
EXACT = {
    *("Abs", "Clip", "Compress", "Concat", "ConstantOfShape", "DepthToSpace", "Expand", "Gather"),
    *("GatherElements", "GatherND", "Identity", "Max", "MaxPool", "Min", "Neg", "Pad", "ReduceMax"),
    *("ReduceMin", "Relu", "Reshape", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "TopK"),
    *("Transpose", "Trilu", "Unsqueeze", "Where"),
}
STEPS = {"Ceil", "Floor", "Round", "Sign"}
# In f32 and f64, the same operands give the same bits everywhere.
CORRECTLY_ROUNDED = {"Add", "Sub", "Mul"}
PRODUCTS = {"Mul", "MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose"}


class Rejected(Exception):
    """The op is invalid for these operands, or its result could not be judged."""


@dataclass(frozen=True)
class Value:
    array: np.ndarray
    # The most that a right implementation's element can differ by.
    error: float = 0.0

    @property
    def is_float(self):
        return self.array.dtype.name in ROUNDING

    @functools.cached_property
    def largest(self):
        magnitudes = np.abs(self.array.astype(np.float64)) if self.is_float else np.zeros(0)
        return float(magnitudes[np.isfinite(magnitudes)].max(initial=0))


@functools.lru_cache(maxsize=4096)
def _session(node_bytes, types):
    """None if there is no kernel for these types."""
    node = NodeProto.FromString(node_bytes)
    names = [name for name in node.input if name]
    graph = helper.make_graph(
        [node],
        "op",
        [helper.make_tensor_value_info(n, t, None) for n, t in zip(names, types, strict=True)],
        [helper.make_empty_tensor_value_info(name) for name in node.output],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=11)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options)
    except (errors.NotImplemented, errors.InvalidGraph):
        return None


def _stand_ins(dtype):
    """The types to compute in, best first: the oracle has kernels for few of them."""
    if dtype.name in ("float16", "bfloat16"):
        return [np.float32]
    if dtype.kind == "f":
        return [dtype, np.float32]
    if dtype.itemsize == 8:
        return [dtype]
    return [dtype, np.int64, *[np.int32] * (dtype.name != "uint32")]


def _run(op, attributes, arrays, result_count):
    """Returns the results, and the type that they were computed in."""
    if op == "Cast":
        # The oracle's Python cannot pass bf16.
        dtype = helper.tensor_dtype_to_np_dtype(attributes["to"])
        if BF16 in (dtype, arrays[0].dtype):
            return [arrays[0].astype(dtype)], dtype
    schema = defs.get_schema(op, OPSET)
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    kinds = [schema.inputs[min(n, len(schema.inputs) - 1)].type_str for n in range(len(arrays))]
    given = [(kind, array) for kind, array in zip(kinds, arrays, strict=True) if array is not None]
    for kind, array in given:
        name = f"tensor({TensorProto.DataType.Name(code(array.dtype)).lower()})"
        if name not in allowed.get(kind, [kind]):
            raise Rejected
    subject, dtype = kinds[op == "Where"], arrays[op == "Where"].dtype
    names = ["" if array is None else f"x{n}" for n, array in enumerate(arrays)]
    node = helper.make_node(op, names, [f"y{n}" for n in range(result_count)], **attributes)
    for stand_in in _stand_ins(dtype):
        feeds = [array.astype(stand_in) if kind == subject else array for kind, array in given]
        if session := _session(node.SerializeToString(), tuple(code(x.dtype) for x in feeds)):
            break
    else:
        raise Rejected
    try:
        results = session.run(None, dict(zip(filter(None, names), feeds, strict=True)))
    except (errors.Fail, errors.InvalidArgument, errors.RuntimeException) as error:
        raise Rejected from error
    with np.errstate(over="ignore"):
        for n, result in enumerate(results):
            if schema.outputs[min(n, len(schema.outputs) - 1)].type_str == subject:
                results[n] = result.astype(dtype)
    return results, np.dtype(stand_in)


def _error_of(op, operands, result, computed_in, gain, terms):
    inherited = [operand.error for operand in operands]
    dtype = result.array.dtype
    rounding = ROUNDING[dtype.name]
    if dtype == np.float64 and computed_in == np.float32 and op != "Cast":
        rounding = ROUNDING["float32"]
    elif op in EXACT or op in STEPS:
        return max(inherited)
    elif not any(inherited):
        if op in CORRECTLY_ROUNDED and dtype.itemsize >= 4:
            return 0.0
        # The oracle takes an f64 to 16 bits by way of f32.
        if op == "Cast" and (operands[0].array.dtype != np.float64 or dtype.itemsize >= 4):
            return 0.0
    if op not in PRODUCTS:
        scale = max(result.largest, math.sqrt(terms) * max(x.largest for x in operands))
        return gain * (sum(inherited) + rounding * scale)
    a, b, *_ = operands
    spread = math.sqrt(terms)
    in_sum = min(rounding, ROUNDING["float32"]) * gain * spread * a.largest * b.largest
    passed_on = spread * (a.error * b.largest + b.error * a.largest) + sum(inherited[2:])
    return passed_on + in_sum + rounding * max(x.largest for x in [result, *operands[2:]])


def evaluate(op, attributes, result_count, gain, terms, operands):
    """`terms` is the length of the op's sums, and `gain` how much it can magnify an error."""
    arrays = [operand and operand.array for operand in operands]
    arrays, computed_in = _run(op, attributes, arrays, result_count)
    operands = [operand for operand in operands if operand]
    results = [Value(array) for array in arrays]
    is_continuous = op not in STEPS and all(result.is_float for result in results)
    if not is_continuous and op != "Shape" and any(operand.error for operand in operands):
        raise Rejected
    for n, result in enumerate(results):
        if not result.is_float:
            continue
        error = _error_of(op, operands, result, computed_in, gain, terms)
        # A mask's infinities are the only ones on purpose.
        is_finite = np.isfinite(result.array).all() or op == "Where"
        if not is_finite or result.largest > LARGEST or error > max(result.largest / 4, 1e-4):
            raise Rejected
        results[n] = Value(result.array, error if result.array.size else 0.0)
    return results
