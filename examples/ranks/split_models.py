"""Exports a JAX model for several ranks, with each rank's inputs in a file of its own.

python split_models.py training --ranks=2
tensmith compile training.jax -o training.tsm
mpirun -n 2 tensmith run training.tsm --parameters=training{rank}.safetensors
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from safetensors.numpy import save_file

AXIS = "ranks"


@dataclass
class Model:
    """`function` takes a dict of arrays, and the axis to sum over, which is () on one device."""

    function: Callable[[dict[str, Any], Any], Any]
    shapes: dict[str, tuple[int, ...]]
    input_specs: dict[str, Any]
    output_specs: Any


def training(width: int, rows: int, layers: int) -> Model:
    """A step of gradient descent on a perceptron. Each rank has some of the rows."""
    shapes: dict[str, tuple[int, ...]] = {}
    for n in range(layers):
        shapes |= {f"w{n}": (width, width), f"b{n}": (width,)}
    whole = dict.fromkeys(shapes, P())

    def step(inputs: dict[str, Any], axis: Any) -> Any:
        def loss(weights: dict[str, Any]) -> Any:
            x = inputs["x"]
            for n in range(layers):
                x = jnp.tanh(x @ weights[f"w{n}"] + weights[f"b{n}"])
            return jax.lax.pmean(jnp.mean((x - inputs["y"]) ** 2), axis)

        # JAX sums the gradients of what all ranks share.
        value, gradients = jax.value_and_grad(loss)({name: inputs[name] for name in whole})
        return value, {name: inputs[name] - gradients[name] / 2 for name in whole}

    batch = {"x": (rows, width), "y": (rows, width)}
    return Model(step, shapes | batch, whole | dict.fromkeys(batch, P(AXIS)), (P(), whole))


def transformer(width: int, rows: int, layers: int, head: int = 128, share: int = 1) -> Model:
    """A decoder's layers. Each rank has some of the heads, and of the hidden units."""
    shapes: dict[str, tuple[int, ...]] = {"x": (rows, width)}
    specs = {"x": P()}
    for n, (name, inner) in itertools.product(
        range(layers), {"q": 1, "k": 1, "v": 1, "out": 1, "up": 4, "down": 4}.items()
    ):
        size, is_second = inner * width // share, name in ("out", "down")
        shapes[f"{name}{n}"] = (size, width) if is_second else (width, size)
        specs[f"{name}{n}"] = P(AXIS) if is_second else P(None, AXIS)

    def normalize(x: Any) -> Any:
        return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)

    def forward(inputs: dict[str, Any], axis: Any) -> Any:
        x = inputs["x"]
        for n in range(layers):
            q, k, v = ((normalize(x) @ inputs[f"{w}{n}"]).reshape(rows, -1, head) for w in "qkv")
            scores = jnp.einsum("qhd,khd->hqk", q, k) / head**0.5
            odds = jax.nn.softmax(jnp.where(jnp.tri(rows, dtype=bool), scores, -jnp.inf))
            mixed = jnp.einsum("hqk,khd->qhd", odds, v).reshape(rows, -1)
            x += jax.lax.psum(mixed @ inputs[f"out{n}"], axis)
            hidden = jax.nn.gelu(normalize(x) @ inputs[f"up{n}"])
            x += jax.lax.psum(hidden @ inputs[f"down{n}"], axis)
        return x

    return Model(forward, shapes, specs, P())


def export(model: Model, ranks: int, dtype: str = "float32") -> Any:
    mesh = AbstractMesh((ranks,), (AXIS,), axis_types=(AxisType.Auto,))
    split = jax.shard_map(
        lambda inputs: model.function(inputs, AXIS),
        mesh=mesh,
        in_specs=(model.input_specs,),
        out_specs=model.output_specs,
    )
    kinds = {
        name: jax.ShapeDtypeStruct(
            shape, dtype, sharding=NamedSharding(mesh, model.input_specs[name])
        )
        for name, shape in model.shapes.items()
    }
    return jax.export.export(jax.jit(split), platforms=["cpu"])(kinds)


def random_inputs(model: Model) -> dict[str, Any]:
    random = np.random.default_rng(0)
    return {
        name: random.standard_normal(shape, "f") / (1 if name in "xy" else shape[0] ** 0.5)
        for name, shape in model.shapes.items()
    }


def shards(array: Any, spec: Any, ranks: int) -> Iterator[Any]:
    is_split = AXIS in spec
    pieces = np.split(array, ranks, list(spec).index(AXIS)) if is_split else [array] * ranks
    return (piece.copy() for piece in pieces)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["training", "transformer"])
    for flag, default in {"ranks": 2, "width": 512, "rows": 2048, "layers": 4}.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--share", type=int, default=1, help="keep 1/N of a transformer's weights")
    parser.add_argument("--no-inputs", action="store_true")
    given = parser.parse_args()
    sizes = given.width, given.rows, given.layers
    is_training = given.model == "training"
    model = training(*sizes) if is_training else transformer(*sizes, share=given.share)
    Path(f"{given.model}.jax").write_bytes(export(model, given.ranks, given.dtype).serialize())
    if given.no_inputs:
        return
    pieces = {
        f"inputs['{name}']": shards(array.astype(given.dtype), model.input_specs[name], given.ranks)
        for name, array in random_inputs(model).items()
    }
    for rank in range(given.ranks):
        own = {name: next(piece) for name, piece in pieces.items()}
        save_file(own, f"{given.model}{rank}.safetensors")


if __name__ == "__main__":
    main()
