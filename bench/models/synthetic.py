"""Small graphs built on the spot, each to measure one thing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise

import numpy as np
import onnx

from bench.models.inputs import noise
from bench.records import SuiteError, unknown

Shape = tuple[int, ...]


@dataclass
class Graph:
    """Statements in ONNX's text syntax that compute `y` from `x`."""

    x: tuple[int | str, ...]
    y: tuple[int | str, ...]
    statements: list[str]
    weights: dict[str, Shape] = field(default_factory=dict)

    def model(self) -> onnx.ModelProto:
        x, y = (",".join(map(str, shape)) for shape in (self.x, self.y))
        model = onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["" : 17]>'
            f"main (float[{x}] x) => (float[{y}] y)"
            f"{{ {' '.join(self.statements)} }}"
        )
        random = np.random.default_rng(0)
        for name, shape in self.weights.items():
            if len(shape) == 2 and shape[0] == shape[1] <= 128:
                # A rotation: a long chain of them neither overflows nor sinks into subnormals.
                value = np.linalg.qr(noise(random, *shape)[0]).Q
            else:
                summed = math.prod(shape[1:]) if len(shape) == 4 else shape[0]
                value = noise(random, *shape)[0] / summed**0.5
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        return model


def matmul(rows: int, columns: int, depth: int) -> Graph:
    return Graph((rows, depth), (rows, columns), ["y = MatMul(x, w)"], {"w": (depth, columns)})


def matmul_chain(size: int, length: int) -> Graph:
    """Square products, each with a step before it that stops it merging with the last."""
    statements, value = [], "x"
    for i in range(length):
        statements += [f"a{i} = Abs({value})", f"p{i} = MatMul(a{i}, w)"]
        value = f"p{i}"
    statements.append(f"y = Identity({value})")
    return Graph((size, size), (size, size), statements, {"w": (size, size)})


def classifier(batch: int, *widths: int) -> Graph:
    """Dense layers with ReLUs between them, and a softmax."""
    statements, weights, value = [], dict[str, Shape](), "x"
    for i, (before, after) in enumerate(pairwise(widths)):
        weights |= {f"w{i}": (before, after), f"b{i}": (after,)}
        last = i + 2 == len(widths)
        statements.append(f"g{i} = Gemm({value}, w{i}, b{i})")
        statements.append(f"y = Softmax(g{i})" if last else f"r{i} = Relu(g{i})")
        value = f"r{i}"
    return Graph((batch, widths[0]), (batch, widths[-1]), statements, weights)


def feed_forward_stack(layers: int, *, distinct: bool) -> Graph:
    """Residual blocks. If `distinct`, their widths differ, so that no two share a kernel."""
    width = 128
    hidden = np.random.default_rng(0).permutation(max(layers, 512)) + 256
    statements, weights = [], dict[str, Shape](gain=(width,))
    values = ["x", *(f"x{i}" for i in range(1, layers)), "y"]
    for i, (source, result) in enumerate(pairwise(values)):
        inner = int(hidden[i]) if distinct else 512
        weights |= {f"up{i}": (width, inner), f"down{i}": (inner, width)}
        statements += [
            f"n{i} = LayerNormalization({source}, gain)",
            f"h{i} = MatMul(n{i}, up{i})",
            f"a{i} = Tanh(h{i})",
            f"d{i} = MatMul(a{i}, down{i})",
            f"{result} = Add({source}, d{i})",
        ]
    return Graph((64, width), (64, width), statements, weights)


def convolutions(size: int) -> Graph:
    """A small image classifier, for any batch, with each common kind of convolution."""
    statements = [
        "a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, stem, bias)",
        "b = Relu(a)",
        "c = Conv<pads = [1, 1, 1, 1]>(b, dense)",
        "d = Relu(c)",
        "e = Conv<group = 16, pads = [1, 1, 1, 1]>(d, depthwise)",
        "f = Add(b, e)",
        "g = Conv(f, pointwise)",
        "h = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(g)",
        "i = GlobalAveragePool(h)",
        "j = Flatten(i)",
        "y = MatMul(j, head)",
    ]
    weights: dict[str, Shape] = {
        "stem": (16, 3, 3, 3),
        "bias": (16,),
        "dense": (16, 16, 3, 3),
        "depthwise": (16, 1, 3, 3),
        "pointwise": (40, 16, 1, 1),
        "head": (40, 10),
    }
    return Graph(("batch", 3, size, size), ("batch", 10), statements, weights)


def _over_rows(statements: str, rows: int, columns: int) -> Graph:
    weights: dict[str, Shape] = {"w": (columns,)} if "w)" in statements else {}
    result = rows, 1 if "Reduce" in statements else columns
    return Graph((rows, columns), result, [statements], weights)


GRAPHS: dict[str, Callable[..., Graph]] = {
    "matmul": matmul,
    "chain": matmul_chain,
    "classifier": classifier,
    "convolutions": convolutions,
    "equal-layers": partial(feed_forward_stack, distinct=False),
    "distinct-layers": partial(feed_forward_stack, distinct=True),
    "relu": partial(_over_rows, "y = Relu(x)"),
    "scale-and-shift": partial(_over_rows, "p = Mul(x, w) y = Add(p, w)"),
    "swish": partial(_over_rows, "s = Sigmoid(x) y = Mul(x, s)"),
    "softmax": partial(_over_rows, "y = Softmax(x)"),
    "layer-norm": partial(_over_rows, "y = LayerNormalization(x, w, w)"),
    "mean": partial(_over_rows, "y = ReduceMean<axes = [1]>(x)"),
    "max": partial(_over_rows, "y = ReduceMax<axes = [1]>(x)"),
}


def graph(recipe: str) -> Graph:
    """`recipe` is such as "matmul/64x32x16"."""
    kind, _, sizes = recipe.partition("/")
    if kind not in GRAPHS:
        raise SuiteError(unknown("graph", kind, GRAPHS))
    return GRAPHS[kind](*map(int, sizes.split("x")))
