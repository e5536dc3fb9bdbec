"""Small graphs built on the spot, each to measure one thing."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx

from bench.models.inputs import noise
from bench.models.store import Workload

Shape = tuple[int, ...]


@dataclass
class Graph:
    """Statements in ONNX's text syntax that compute `y` from `x`."""

    name: str
    x: Shape
    y: Shape
    statements: list[str]
    weights: dict[str, Shape] = field(default_factory=dict)

    def model(self) -> onnx.ModelProto:
        model = onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["" : 17]>'
            f"main (float{list(self.x)} x) => (float{list(self.y)} y)"
            f"{{ {' '.join(self.statements)} }}"
        )
        random = np.random.default_rng(0)
        for name, shape in self.weights.items():
            if len(shape) == 2 and shape[0] == shape[1] <= 128:
                # A rotation: a long chain of them neither overflows nor sinks into subnormals.
                value = np.linalg.qr(noise(random, *shape)[0]).Q
            else:
                value = noise(random, *shape)[0] / shape[0] ** 0.5
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        return model

    @contextmanager
    def saved(self) -> Iterator[Workload]:
        with tempfile.TemporaryDirectory() as scratch:
            workload = Workload(Path(scratch, self.name))
            workload.folder.mkdir()
            onnx.save(self.model(), workload.onnx)
            workload.save_inputs(noise(np.random.default_rng(1), *self.x))
            yield workload


def matmul(rows: int, columns: int, depth: int) -> Graph:
    name = f"matmul-{rows}x{columns}x{depth}"
    return Graph(
        name, (rows, depth), (rows, columns), ["y = MatMul(x, w)"], {"w": (depth, columns)}
    )


def matmul_chain(size: int, length: int) -> Graph:
    """Square products, each with a step before it that stops it merging with the last."""
    statements, value = [], "x"
    for i in range(length):
        statements += [f"a{i} = Abs({value})", f"p{i} = MatMul(a{i}, w)"]
        value = f"p{i}"
    statements.append(f"y = Identity({value})")
    return Graph(f"chain-{size}", (size, size), (size, size), statements, {"w": (size, size)})


def classifier(batch: int, widths: Shape) -> Graph:
    """Dense layers with ReLUs between them, and a softmax."""
    statements, weights, value = [], dict[str, Shape](), "x"
    for i, (before, after) in enumerate(pairwise(widths)):
        weights |= {f"w{i}": (before, after), f"b{i}": (after,)}
        last = i + 2 == len(widths)
        statements.append(f"g{i} = Gemm({value}, w{i}, b{i})")
        statements.append(f"y = Softmax(g{i})" if last else f"r{i} = Relu(g{i})")
        value = f"r{i}"
    return Graph(
        f"classifier-{batch}", (batch, widths[0]), (batch, widths[-1]), statements, weights
    )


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
    name = f"{'distinct' if distinct else 'equal'}-layers-{layers}"
    return Graph(name, (64, width), (64, width), statements, weights)
