"""Programs that JAX exports, as text and serialized, against XLA's results."""

import numpy as np
import pytest

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def programs():
    pytest.importorskip("jax")
    import jax_programs

    return jax_programs


NAMES = ["cnn", "transformer", "training_step", "sampling", "symbolic_batch", "odds_and_ends"]


@pytest.mark.parametrize("form", ["text", "serialized"])
@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_xla(tensmith, tmp_path, programs, name, form):
    exported, inputs, expected = programs.export(name)
    path = tmp_path / name
    path.write_bytes(exported.mlir_module().encode() if form == "text" else exported.serialize())
    for got, wanted in zip(tensmith.run(path, inputs, outputs=len(expected)), expected, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
        else:
            np.testing.assert_array_equal(got, wanted)
