"""Keeps this version's modules and archives: python -m tests.compatibility

Run it once for a release. What it writes is never changed afterwards.
"""

import numpy as np
import onnx
import onnxruntime

from bench.paths import BUILD
from tests.compatibility.kinds import ARCHIVES, KINDS, RELEASES
from tests.compatibility.network import build_network
from tests.graphs import Graph
from tests.machines import call

COUNTER = """
util.global private mutable @total = dense<0> : tensor<2xi32>
func.func @add(%x: tensor<2xi32>) -> tensor<2xi32> {
  %old = util.global.load @total : tensor<2xi32>
  %new = stablehlo.add %old, %x : tensor<2xi32>
  util.global.store %new, @total : tensor<2xi32>
  return %new : tensor<2xi32>
}
"""


def tensmith(*words, **options):
    return call(BUILD / "bin/tensmith", *words, **options)


def record(folder):
    def compile(*words):
        tensmith("compile", *words, cwd=folder)

    g = Graph(None, None)
    onnx.save(build_network(g), folder / "network.onnx")
    x = np.float32(g.array(5, 8) + np.array([[1], [1], [-9], [4], [4]]))
    session = onnxruntime.InferenceSession(folder / "network.onnx")
    np.save(folder / "input.npy", x)
    np.save(folder / "expected.npy", session.run(None, {session.get_inputs()[0].name: x})[0])

    for name, (target, *flags) in KINDS.items():
        compile("network.onnx", f"--target={target}", *flags, "-o", f"{name}.tsm")
    common = "--target=cpu:x86-64-v2"
    compile("network.onnx", common, "--loader=static", "-o", "test.o")
    *exported, packed = ARCHIVES
    for archive in exported:
        compile("network.onnx", common, f"--export-parameters={archive}", "-o", "weightless.tsm")
    given = f"--parameters={exported[0]}"
    tensmith("params", "pack", "weightless.tsm", given, "-o", packed, cwd=folder)
    (folder / "counter.mlir").write_text(COUNTER)
    compile("counter.mlir", common, "-o", "counter.tsm")


release = RELEASES / tensmith("--version").split()[-1]
release.mkdir(parents=True)
record(release)
