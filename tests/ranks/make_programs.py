"""Rewrites programs/, so that the tests need no JAX: python -m tests.ranks.make_programs

Each program has a file of what every rank takes and gives. The models' results are JAX's on one
device, and the others are JAX's on as many as there are ranks.
"""

import io
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

from examples.ranks import split_models

FOLDER = Path(__file__).with_name("programs")


def shards_of(array, sharding):
    indices = sharding.devices_indices_map(array.shape)
    return [np.asarray(array)[indices[device]] for device in sharding.mesh.devices.flat]


def save(name, exported, inputs, outputs):
    """`inputs` and `outputs` have the shards of each array."""
    (FOLDER / f"{name}.jaxexport").write_bytes(exported.serialize())
    arrays = {f"input{n}": shards for n, shards in enumerate(inputs)}
    arrays |= {f"output{n}": shards for n, shards in enumerate(outputs)}
    np.savez_compressed(FOLDER / f"{name}.npz", **arrays)


def save_model(name, model, ranks):
    def split(arrays, specs):
        pairs = zip(jax.tree.leaves(arrays), jax.tree.leaves(specs), strict=True)
        return [list(split_models.shards(np.asarray(a), spec, ranks)) for a, spec in pairs]

    inputs = split_models.random_inputs(model)
    outputs = split(model.function(inputs, ()), model.output_specs)
    exported = split_models.export(model, ranks)
    save(f"{name}{ranks}", exported, split(inputs, model.input_specs), outputs)


def every_collective(x):
    def turn(carried, _):
        return lax.ppermute(carried, "b", [(0, 1), (1, 0)]) + lax.psum(carried, "a"), None

    return (
        lax.psum(x, "b"),
        lax.psum(x * x, ("a", "b")),
        lax.pmax(x, "b"),
        lax.pmin(x[:1, :3], ("a", "b")),
        lax.all_gather(x, "b", axis=1, tiled=True),
        lax.all_gather(x, ("b", "a")),
        lax.psum_scatter(x, "b", scatter_dimension=1, tiled=True),
        lax.all_to_all(x, "b", 1, 0, tiled=True),
        lax.ppermute(x, "b", [(1, 0)]),
        x + lax.axis_index("a") * 10 + lax.axis_index("b"),
        lax.scan(turn, x, length=7)[0],
    )


def programs_on(mesh):
    """Functions of one array, which is split as P("a", "b")."""

    def split(function, in_specs, out_specs, **options):
        return jax.shard_map(
            function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False, **options
        )

    def around(x):
        """Has work between the `shard_map`s, and each splits the array in another way."""
        y = split(lambda own: own - lax.psum(own, "b"), P("a", "b"), P("a", "b"))(x)
        z = split(lambda own: jnp.cumsum(own, 0), P(("b", "a")), P(("b", "a")))(y.T @ x)
        partly = split(lambda own: own * lax.psum(own, "b"), P("b"), P("b"), axis_names={"b"})
        return z, partly(z + jnp.arange(8.0))

    return {"collectives": split(every_collective, P("a", "b"), P(("a", "b"))), "around": around}


def save_programs(ranks):
    devices = np.array(jax.devices()[:ranks]).reshape(-1, 2)
    mesh = jax.sharding.Mesh(devices, ("a", "b"), axis_types=(AxisType.Auto,) * 2)
    sharding = NamedSharding(mesh, P("a", "b"))
    x = jax.device_put(np.random.default_rng(0).integers(-9, 9, (4, 8)).astype("f"), sharding)
    for name, function in programs_on(mesh).items():
        results = (NamedSharding(mesh, P(None, "b")), NamedSharding(mesh, P("b")))
        jitted = jax.jit(function, out_shardings=results if name == "around" else None)
        exported = jax.export.export(jitted)(x)
        outputs = [shards_of(result, result.sharding) for result in jitted(x)]
        save(f"{name}{ranks}", exported, [shards_of(x, sharding)], outputs)
        if (name, ranks) == ("collectives", 4):
            module, plain = jitted.lower(x).compiler_ir(), io.BytesIO()
            module.operation.write_bytecode(plain)
            (FOLDER / "collectives4.mlirbc").write_bytes(plain.getvalue())
            (FOLDER / "collectives4.mlir").write_text(str(module))


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 4)
    # Locations would hold this machine's paths.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    FOLDER = Path(sys.argv[1]) if sys.argv[1:] else FOLDER
    for ranks in 2, 4:
        save_model("training", split_models.training(8, 8, 2), ranks)
        save_model("transformer", split_models.transformer(8, 5, 2, head=2), ranks)
        save_programs(ranks)
