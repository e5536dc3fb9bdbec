import pytest

from tests.tflite.models import Model


@pytest.fixture
def m(tensmith, tmp_path):
    """An empty TFLite model to build and check."""
    return Model(tensmith, tmp_path)
