import os
import subprocess
from pathlib import Path

import pytest

# A conda-forge environment with mesa-lavapipe, spirv-tools and vulkan-validation-layers. Unlike
# Debian's, they know cooperative matrices.
NEWER = os.environ.get("TENSMITH_NEWER_VULKAN")


@pytest.fixture
def hip(devices):
    if "hip:0" not in devices or "TENSMITH_ROCM_CHIP" not in os.environ:
        pytest.skip("this machine has no HIP device, or TENSMITH_ROCM_CHIP does not name it")


@pytest.fixture
def toolkit():
    """The folder of the CUDA toolkit."""
    home = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    if not (home / "bin/ptxas").exists():
        pytest.skip(f"there is no CUDA toolkit at {home}")
    return home


@pytest.fixture
def newer_vulkan(monkeypatch):
    if not NEWER:
        pytest.skip("TENSMITH_NEWER_VULKAN is not set")
    [driver] = Path(NEWER).glob("share/vulkan/icd.d/lvp*.json")
    monkeypatch.setenv("VK_DRIVER_FILES", str(driver))
    monkeypatch.setenv("VK_LAYER_PATH", f"{NEWER}/share/vulkan/explicit_layer.d")
    # The newer layer has another name for the same setting.
    monkeypatch.setenv("VK_LAYER_ENABLES", "")
    monkeypatch.setenv("VK_LAYER_VALIDATE_SYNC", "1")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{NEWER}/lib")


@pytest.fixture(scope="session")
def validate():
    """Runs spirv-val on the shaders in a folder, and gives their disassembly."""
    tools = f"{NEWER}/bin/" if NEWER else ""

    def run(folder):
        texts = []
        for shader in sorted(folder.glob("*.spv")):
            if not NEWER and b"SPV_KHR_cooperative_matrix" in shader.read_bytes():
                continue
            command = [f"{tools}spirv-val", "--target-env", "vulkan1.2", shader]
            verdict = subprocess.run(command, capture_output=True, text=True)
            assert verdict.returncode == 0, f"{shader}: {verdict.stderr}"
            texts.append(subprocess.check_output([f"{tools}spirv-dis", shader], text=True))
        assert texts
        return "".join(texts)

    return run
