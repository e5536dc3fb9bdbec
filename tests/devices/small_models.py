"""Whole models for other machines, each with inputs and what TFLite's reference kernels give."""

import io
import tarfile

import numpy as np

from tests.tflite.models import RELU, SAME, VALID, Model, invoke, litert
from tests.tflite.test_tflite_quantized_ops import layer, spanning


def int8_classifier(tensmith, folder):
    m = Model(tensmith, folder)
    x = m.input((1, 20, 10, 3), spanning(np.int8, 5.3, -20))
    hidden = spanning(np.int8, 9.1, -128)
    window = {"padding": SAME, "strideH": 1, "strideW": 1, "activation": RELU, "out": hidden}
    x = m.op("CONV_2D", x, *layer(m, x, (24, 3, 3, 3)), **window)
    x = m.op("DEPTHWISE_CONV_2D", x, *layer(m, x, (1, 3, 3, 24), 3), **window)
    x = m.op("CONV_2D", x, *layer(m, x, (32, 1, 1, 24)), **window)
    pool = {"filterHeight": 20, "filterWidth": 10, "strideH": 1, "strideW": 1, "padding": VALID}
    x = m.op("AVERAGE_POOL_2D", x, **pool, out=hidden)
    m.op(
        "CONV_2D",
        x,
        *layer(m, x, (10, 1, 1, 32)),
        **window | {"activation": 0, "out": spanning(np.int8, 9.1)},
    )
    [expected] = invoke(litert(m.content()), m.feeds)
    assert len(np.unique(expected)) > 5
    return m.save(), m.feeds[0], expected


def from_corpus(shared, name, case):
    corpus = shared / "corpora/tflite"
    with tarfile.open(corpus / "io.tar.xz") as archive:
        files = [
            archive.extractfile(f"io/{name}/{case}/{end}_0.npy") for end in ("input", "output")
        ]
        return corpus / f"{name}.tflite", *(np.load(io.BytesIO(file.read())) for file in files)
