"""Trained models from many exporters, against the results that are kept with them."""

import subprocess
import sys
import tarfile

import numpy as np
import onnxruntime
import pytest

from tests.graphs import assert_close

MODELS = [
    "ch_ppocr_mobile_v2.0_cls_infer",
    "dtln_model_1",
    "magika_standard_v3_3",
    "mnist",
    "pytorch_super_resolution",
    "silero_vad",
    "version-RFB-320",
]
QUANTIZED = "version-RFB-320_qdq_int8"


@pytest.fixture(scope="session")
def cases(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    with tarfile.open(shared / "corpora/onnx/io.tar.xz") as archive:
        archive.extractall(folder)
    return folder / "io"


def arrays_in(case):
    return (
        [np.load(path) for path in sorted(case.glob(f"{kind}_*.npy"))]
        for kind in ("input", "output")
    )


def test_every_model_is_listed_and_has_cases(shared, cases):
    present = {path.stem for path in shared.glob("corpora/onnx/*.onnx")}
    assert present == {*MODELS, QUANTIZED} == {case.parent.name for case in cases.glob("*/*")}


@pytest.mark.parametrize("form", ["onnx", pytest.param("mlir", marks=pytest.mark.full)])
@pytest.mark.parametrize("name", MODELS)
def test_model(tensmith, shared, cases, name, form, tmp_path):
    path = shared / f"corpora/onnx/{name}.onnx"
    if form == "mlir":
        pytest.importorskip("iree.compiler")
        importer = [sys.executable, "-m", "iree.compiler.tools.import_onnx", path]
        path = tmp_path / "model.mlir"
        subprocess.run([*importer, "-o", path], check=True)
    module = tensmith.compile(path)
    for case in sorted((cases / name).iterdir()):
        inputs, expected = arrays_in(case)
        actual = tensmith.run(module, inputs, outputs=len(expected))
        assert_close(actual, expected, 1e-4, f"of {case.name}")


def test_quantized_model_is_as_close_as_onnx_runtimes_own_kernels(tensmith, shared, cases):
    """A sum in another order moves some values by a step of the quantization."""
    path = shared / f"corpora/onnx/{QUANTIZED}.onnx"
    session = onnxruntime.InferenceSession(path)
    for case in (cases / QUANTIZED).iterdir():
        inputs, expected = arrays_in(case)
        actual = tensmith.run(path, inputs, outputs=len(expected))
        assert_close(actual, expected, 2e-2)
        optimized = session.run(None, {session.get_inputs()[0].name: inputs[0]})
        for ours, theirs, exact in zip(actual, optimized, expected, strict=True):
            assert np.linalg.norm(ours - exact) <= np.linalg.norm(theirs - exact)
