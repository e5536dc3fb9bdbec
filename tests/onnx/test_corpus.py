"""Trained models from many exporters, against the results that are kept with them."""

import tarfile

import numpy as np
import pytest

from tests.graphs import assert_close

# The largest difference allowed, as a share of the largest result.
MODELS = {
    "ch_ppocr_mobile_v2.0_cls_infer": 1e-4,
    "dtln_model_1": 1e-4,
    "magika_standard_v3_3": 1e-4,
    "mnist": 1e-4,
    "pytorch_super_resolution": 1e-4,
    "silero_vad": 1e-4,
    "version-RFB-320": 1e-4,
    # A sum in another order moves some values by a step of the quantization. ONNX Runtime's own
    # optimized kernels differ from these results by 0.015.
    "version-RFB-320_qdq_int8": 2e-2,
}


@pytest.fixture(scope="session")
def cases(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    with tarfile.open(shared / "corpora/onnx/io.tar.xz") as archive:
        archive.extractall(folder)
    return folder / "io"


@pytest.mark.parametrize("name", MODELS)
def test_model(tensmith, shared, cases, name):
    module = tensmith.compile(shared / f"corpora/onnx/{name}.onnx")
    for case in sorted((cases / name).iterdir()):
        inputs, expected = (
            [np.load(path) for path in sorted(case.glob(f"{kind}_*.npy"))]
            for kind in ("input", "output")
        )
        actual = tensmith.run(module, inputs, outputs=len(expected))
        assert_close(actual, expected, MODELS[name], f"of {case.name}")
