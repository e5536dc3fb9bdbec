import pytest

from tests.conftest import BUILD, CHECKS
from tests.ranks.jobs import OPEN_MPI


@pytest.fixture(autouse=True)
def environment(monkeypatch, in_scratch_directory):
    for name, value in (OPEN_MPI | CHECKS | {"PYTHONPATH": str(BUILD / "python")}).items():
        monkeypatch.setenv(name, value)
