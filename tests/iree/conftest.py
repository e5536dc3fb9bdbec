import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import BUILD, CHECKS

PROGRAM = Path(__file__).with_name("program.mlir")


def tools_in(folder):
    def run(tool, *args, status=0, **options):
        command = [folder / f"iree-{tool}", *args]
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=300, env=CHECKS | os.environ, **options
        )
        assert status in (None, result.returncode), f"{command}\n{result.stdout}{result.stderr}"
        return result

    return run


@pytest.fixture
def ours(in_scratch_directory):
    """`ours("compile", ...)` runs our stand-in for `iree-compile`."""
    return tools_in(BUILD / "iree/bin")


@pytest.fixture
def theirs():
    """The same for IREE's own tools."""
    folder = Path(sys.executable).parent
    if not (folder / "iree-compile").exists():
        pytest.skip("IREE is not installed")
    return tools_in(folder)


@pytest.fixture
def call(ours):
    """Runs a function of program.mlir."""
    ours("compile", PROGRAM, "--iree-llvmcpu-target-cpu=host", "-o", "ours.vmfb")
    return lambda *args, **options: ours("run-module", "--module=ours.vmfb", *args, **options)
