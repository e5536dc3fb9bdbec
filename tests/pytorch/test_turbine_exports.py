"""What iree-turbine writes, with its weights in IRPA archives, through the stand-ins for IREE."""

import subprocess

import numpy as np
import pytest

pytestmark = pytest.mark.full
torch = pytest.importorskip("torch")
aot = pytest.importorskip("iree.turbine.aot")

from bench.paths import BUILD
from tests.pytorch.architectures import build
from tests.pytorch.eager import Wrapped, assert_agree


def iree(tool, *flags):
    subprocess.run([BUILD / f"iree/bin/iree-{tool}", *flags], check=True)


class Logits(Wrapped):
    def forward(self, ids, mask):
        return self.function(input_ids=ids, attention_mask=mask).logits


@torch.no_grad()
@pytest.mark.parametrize("name", ["resnet", "llama"])
def test_export_with_external_weights(name, in_scratch_directory):
    model, named = build(name)
    model, inputs = Logits(model) if name == "llama" else model, tuple(named.values())
    aot.externalize_module_parameters(model)
    aot.save_module_parameters("weights.irpa", model)
    shapes = [{0: torch.export.Dim.DYNAMIC}] * len(inputs)
    aot.export(model, args=inputs, dynamic_shapes=shapes).save_mlir("model.mlir")

    target = "--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host"
    iree("compile", "model.mlir", "--iree-input-type=torch", *target, "-o", "model.vmfb")
    inputs = [torch.cat([x, x[:1]]) for x in inputs]
    for n, x in enumerate(inputs):
        np.save(f"{n}.npy", x.numpy())
    given = [f"--input=@{n}.npy" for n in range(len(inputs))]
    weights = "--parameters=model=weights.irpa"
    iree("run-module", "--module=model.vmfb", "--function=main", weights, *given, "--output=@y.npy")
    assert_agree(np.load("y.npy"), model(*inputs), 1e-4)
