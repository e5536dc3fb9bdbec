"""Writes one catalog model as ONNX: `python -m bench.models.export NAME FILE`.

It runs as a process of its own, to keep PyTorch's memory and threads out of the measurements.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from bench.accuracy import TOLERANCE, relative_error
from bench.models.catalog import Exported, Model, select
from bench.models.networks import NETWORKS

# Another input must move the results this far, or agreeing within the tolerance proves little.
MIN_SENSITIVITY = 50 * TOLERANCE


@torch.no_grad()
def export(model: Model, path: Path) -> None:
    assert isinstance(model.source, Exported)
    torch.manual_seed(0)
    network = NETWORKS[model.source.network]().eval()

    examples = [
        tuple(map(torch.from_numpy, model.inputs(np.random.default_rng(seed)))) for seed in (0, 1)
    ]
    first, second = ([result.numpy() for result in network(*example)] for example in examples)
    sensitivity = relative_error(first, second)
    if not MIN_SENSITIVITY < sensitivity < np.inf:
        sys.exit(f"{model.name}: another input moves the results by {sensitivity:.2g}")

    axes = {
        name: dict(enumerate(model.source.dynamic)) for name in network.inputs + network.outputs
    }
    torch.onnx.export(
        network,
        examples[0],
        path,
        input_names=network.inputs,
        output_names=network.outputs,
        dynamo=model.source.exporter == "dynamo",
        dynamic_axes=axes if model.source.dynamic else None,
        verbose=False,
    )


if __name__ == "__main__":
    export(select(sys.argv[1])[0], Path(sys.argv[2]))
