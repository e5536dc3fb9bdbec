"""A program being made: ONNX nodes, with the value that the oracle gives each tensor."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from tests.generated.oracle import OPSET, ROUNDING, Rejected, Value, evaluate
from tests.graphs import BF16, code

SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 24, 33, 64, 67]
LONG_SIZES = [130, 257, 800, 2100]
MAX_ELEMENTS, MAX_RANK = 40_000, 6
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype(dtype) for dtype in (np.float16, BF16, np.float32, np.float64)]
TYPES = [*INTEGERS, np.dtype(bool), *FLOATS * 2, *[np.dtype(np.float32)] * 12]


@dataclass(eq=False)
class Tensor:
    name: str
    value: Value
    # An input has the sizes and symbols that it is declared with. A constant has neither.
    producer: "Node | None" = None
    declared: list | None = None

    @property
    def shape(self):
        return list(self.value.array.shape)

    @property
    def rank(self):
        return self.value.array.ndim

    @property
    def dtype(self):
        return self.value.array.dtype

    @property
    def is_float(self):
        return self.value.is_float


@dataclass(eq=False)
class Node:
    serial: int
    proto: NodeProto
    # With those that its subgraphs use. None stands for one that is left out.
    inputs: list
    evaluate: Callable
    outputs: list = field(default_factory=list)


def trace(results, is_given):
    """The nodes that compute `results`, in order, and the tensors that they start from."""
    nodes, sources, pending = set(), {}, list(results)
    while pending:
        tensor = pending.pop()
        if tensor.producer is None or is_given(tensor):
            sources[tensor.name] = tensor
        elif tensor.producer not in nodes:
            nodes.add(tensor.producer)
            pending += filter(None, tensor.producer.inputs)
    return sorted(nodes, key=lambda node: node.serial), list(sources.values())


def declare(tensor, shape):
    return helper.make_tensor_value_info(tensor.name, code(tensor.dtype), shape)


@dataclass(frozen=True)
class Case:
    """What it takes to compute `results`. `cuts` declares tensors as inputs, whatever they were."""

    results: list
    cuts: dict = field(default_factory=dict)

    @functools.cached_property
    def parts(self):
        return trace(self.results, self.cuts.__contains__)

    @property
    def nodes(self):
        return self.parts[0]

    @property
    def inputs(self):
        """With their declared shapes."""
        shapes = {x: self.cuts.get(x, x.declared) for x in self.parts[1]}
        return {x: shape for x, shape in shapes.items() if shape is not None}

    def model(self):
        inputs, protos = self.inputs, []
        for node in self.nodes:
            protos.append(NodeProto())
            protos[-1].CopyFrom(node.proto)
            protos[-1].output[:] = [y.name + "_unused" * (y in self.cuts) for y in node.outputs]
        graph = helper.make_graph(
            protos,
            "main",
            [declare(x, shape) for x, shape in inputs.items()],
            [declare(y, None) for y in self.results],
            [
                numpy_helper.from_array(x.value.array, x.name)
                for x in self.parts[1]
                if x not in inputs
            ],
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)


class Program:
    """Each ONNX op is a method, as in `tests.graphs.Graph`, which may raise Rejected.

    Among its operands, integers are int64 constants, and a float has the type of the first tensor.
    """

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.serials = itertools.count()
        self.symbolic_share = self.pick([0, 0, 0.3, 0.7])
        self.empty_share = self.pick([0] * 7 + [0.2])
        # What the rules choose their operands from.
        self.tensors = []

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)

        def add_op(*operands, outputs=None, gain=1, terms=1, **attributes):
            like = next((x for x in operands[op == "Where" :] if isinstance(x, Tensor)), None)
            inputs = [self._as_tensor(operand, like) for operand in operands]
            function = functools.partial(evaluate, op, attributes, outputs or 1, gain, terms)
            results = self.add_node(op, inputs, attributes, function)
            return results if outputs else results[0]

        return add_op

    def add_node(self, op, operands, attributes, function, captured=()):
        inputs = [*operands, *captured]
        values = function([x and x.value for x in inputs])
        if any(y.array.size > MAX_ELEMENTS or y.array.ndim > MAX_RANK for y in values):
            raise Rejected
        serial = next(self.serials)
        name = f"{op.lower()}{serial}"
        names = [f"{name}_{n}" for n in range(len(values))]
        proto = helper.make_node(op, [x.name if x else "" for x in operands], names, name)
        proto.attribute.extend(itertools.starmap(helper.make_attribute, attributes.items()))
        node = Node(serial, proto, inputs, function)
        node.outputs = [Tensor(*pair, node) for pair in zip(names, values, strict=True)]
        return node.outputs

    def pick(self, choices):
        if len(choices) == 0:
            raise Rejected
        return choices[self.random.integers(len(choices))]

    def chance(self, share=0.5):
        return self.random.random() < share

    def size(self):
        if self.chance(self.empty_share):
            return 0
        return self.pick(LONG_SIZES if self.chance(0.03) else SIZES)

    def axis(self, x):
        return self.pick(range(x.rank))

    def array(self, shape, dtype):
        """Some have many ties, and some integers overflow at once."""
        dtype = np.dtype(dtype)
        if math.prod(shape) > 4 * MAX_ELEMENTS:
            raise Rejected
        if dtype.kind == "b":
            return np.asarray(self.random.random(shape) < self.pick([0.1, 0.5, 0.9]))
        if dtype.name in ROUNDING:
            normal = self.random.standard_normal(shape)
            return np.asarray(np.round(normal * 2) / 2 if self.chance(0.2) else normal, dtype)
        limits, reach = np.iinfo(dtype), self.pick([3, 100, 2**64])
        low, high = max(limits.min, -reach), min(limits.max, reach)
        return np.asarray(self.random.integers(low, high, shape, dtype, endpoint=True))

    def constant(self, array):
        return Tensor(f"constant{next(self.serials)}", Value(np.asarray(array)))

    def given(self, array, is_static=False):
        """An input. Sizes that share a symbol are known to be equal, and the others only are."""
        array = np.asarray(array)
        declared = list(array.shape)
        for axis, size in enumerate(array.shape):
            if not is_static and self.chance(self.symbolic_share):
                declared[axis] = f"n{size}" if self.chance(0.8) else f"s{next(self.serials)}"
        return Tensor(f"input{next(self.serials)}", Value(array), declared=declared)

    def source(self, array):
        return self.given(array) if self.chance() else self.constant(array)

    def partner(self, shape, dtype):
        """An earlier tensor of this shape and type, a new input, or a constant."""
        earlier = [x for x in self.tensors if (x.shape, x.dtype) == (list(shape), dtype)]
        if earlier and self.chance(0.7):
            return self.pick(earlier)
        return self.source(self.array(shape, dtype))

    def weight(self, shape, depth, dtype):
        """Scaled so that a product with it keeps values near 1."""
        array = self.array(shape, np.float64) / math.sqrt(max(depth, 1))
        return (self.constant if self.chance(0.85) else self.given)(array.astype(dtype))

    def _as_tensor(self, operand, like):
        if operand is None or isinstance(operand, Tensor):
            return operand
        is_plain_float = type(operand) is float
        if is_plain_float and not like.is_float:
            operand = abs(operand) if like.dtype.kind == "u" else operand
        if isinstance(operand, list):
            return self.constant(np.array(operand, np.int64))
        return self.constant(np.array(operand).astype(like.dtype) if is_plain_float else operand)


def resized(x, axis, size):
    return [size if n == axis else old for n, old in enumerate(x.shape)]


def require(condition):
    if not condition:
        raise Rejected
