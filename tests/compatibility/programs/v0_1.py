"""A program against the Python package of 0.1. It must never be edited."""

import sys
from pathlib import Path

import numpy as np
import tensmith

folder = Path(sys.argv[1])
x, expected = np.load(folder / "input.npy"), np.load(folder / "expected.npy")


def check(result):
    np.testing.assert_allclose(result, expected, atol=1e-3)


def raises(kind, work):
    try:
        work()
    except kind:
        return True
    return False


model = tensmith.load(folder / "x86-64.tsm", device="cpu", threads=2)
[info] = model.inputs
assert (info.dtype, info.shape) == (np.float32, ("n", 8)) and len(model.outputs) == 1
assert list(model.input_quantization) == [None] == list(model.output_quantization)
check(model(x))
check(model(**{info.name: x}))
check(model({info.name: x}))
check(model.submit(x).result())
assert raises(TypeError, lambda: model(x.astype(np.float64)))
assert raises(ValueError, lambda: model(x[:, :4].copy()))

check(tensmith.load(folder / "weightless.tsm", parameters=folder / "weights.gguf")(x))
limits = tensmith.Limits(max_bytes=1 << 20, max_steps=10**8)
check(tensmith.load(folder / "portable.tsm", limits=limits)(x))
assert raises(tensmith.Error, lambda: tensmith.load(folder / "x86-64.tsm", limits=limits))

counter, step, total = tensmith.load(folder / "counter.tsm"), np.int32([1, 20]), np.int32([0, 0])
assert list(counter.functions) == ["add"]
counter["add"](step)
counter(step, out=[total])
assert total.tolist() == [2, 40] and counter.new_context()(step).tolist() == [1, 20]

tensmith.compile(
    folder / "network.onnx",
    target="portable",
    shapes={info.name: [5, 8]},
    precision="f32",
    cache=tensmith.Cache("cache", 1 << 30),
).save("fixed.tsm")
check(tensmith.load("fixed.tsm")(x))
assert raises(tensmith.CompileError, lambda: tensmith.compile(b"no model", cache=None))
assert tensmith.rank() == 0 and tensmith.__version__
print("passed")
