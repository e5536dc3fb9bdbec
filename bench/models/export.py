"""Writes a network as ONNX, for a source such as `torch:gpt-2?exporter=torchscript&dynamic=batch`.

`dynamic` names the leading axes whose sizes are left open.
"""

from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import torch

from bench.accuracy import TOLERANCE, relative_error
from bench.definitions.entities import Model
from bench.models.inputs import generate
from bench.models.networks import NETWORKS, Adapter
from bench.records import SuiteError, unknown

# Another input must move the results this far, or agreeing within the tolerance proves little.
MIN_SENSITIVITY = 50 * TOLERANCE


def network_of(model: Model) -> Adapter:
    """With the same weights each time."""
    name = urlsplit(model.source_url).path
    if name not in NETWORKS:
        raise SuiteError(unknown("network", name, NETWORKS))
    torch.manual_seed(0)
    network: Adapter = NETWORKS[name]().eval()
    return network


@torch.no_grad()
def export(model: Model, path: Path) -> None:
    network = network_of(model)
    examples = [tuple(map(torch.from_numpy, generate(model, seed))) for seed in (0, 1)]
    first, second = ([result.numpy() for result in network(*example)] for example in examples)
    sensitivity = relative_error(first, second)
    if not MIN_SENSITIVITY < sensitivity < np.inf:
        raise SuiteError(f"another input moves the results by {sensitivity:.2g}")

    options = dict(parse_qsl(urlsplit(model.source_url).query))
    axes = dict(enumerate(filter(None, options.get("dynamic", "").split(","))))
    torch.onnx.export(
        network,
        examples[0],
        path,
        input_names=network.inputs,
        output_names=network.outputs,
        dynamo=options.get("exporter") != "torchscript",
        dynamic_axes=dict.fromkeys(network.inputs + network.outputs, axes) if axes else None,
        verbose=False,
    )
