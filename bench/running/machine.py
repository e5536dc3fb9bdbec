"""What the results depend on, apart from the definitions."""

import os
import platform
import re
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from bench.engines.tensmith import TOOL
from bench.isolation import one_line, run_tool
from bench.paths import BUILD, digest

PACKAGES = {
    "ONNX Runtime": "onnxruntime",
    "OpenVINO": "openvino",
    "LiteRT": "ai-edge-litert",
    "IREE": "iree-base-compiler",
    "XLA": "jaxlib",
    "PyTorch": "torch",
}
NOTABLE_FEATURES = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512_vnni": "VNNI", "avx_vnni": "VNNI"}


def cores() -> int:
    return len(os.sched_getaffinity(0))


@cache
def processor() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    return {key: facts.get(key, "") for key in ("model name", "cpu family", "model", "flags")}


def describe_machine() -> dict[str, str]:
    facts = processor()
    features = (name for flag, name in NOTABLE_FEATURES.items() if flag in facts["flags"].split())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    gpus = re.findall(r"^((?:cuda|hip|vulkan):\d+)\s+(.*)", run_tool(TOOL, "devices"), re.M)
    return {
        "CPU": facts["model name"] or platform.machine(),
        "CPU model": f"family {facts['cpu family']}, model {facts['model']}",
        "features": ", ".join(dict.fromkeys(features)),
        "cores": str(cores()),
        "memory": f"{memory / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.release().partition('-')[0]}",
        **{name: one_line(description) for name, description in gpus},
    }


def describe_versions() -> dict[str, str]:
    found = {name: d.version for name, key in PACKAGES.items() for d in distributions(name=key)}
    return {
        "Tensmith": run_tool(TOOL, "--version").split()[-1],
        "build": digest(files=[TOOL, BUILD / "bench/libtensmith_bench.so"]),
        "Python": platform.python_version(),
        **found,
    }
