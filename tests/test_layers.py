"""The folders depend one way."""

import re
from pathlib import Path

import pytest

from bench.paths import ROOT

# A file may include from its own line and from those above. A folder that is not listed is part of
# its parent. Folders share a line only if they are one thing: the MLIR dialects' rules and the
# walker that applies them call each other.
RUNTIME = """
    include
    format
    runtime/base
    runtime/module
    runtime/parameters
    runtime/job
    runtime/device
    runtime/ranks
    runtime/vm
    runtime
    runtime/testing
"""
COMPILER = """
    compiler/base
    compiler/graph
    compiler/host
    compiler/builder
    compiler/import/common
    compiler/import/onnx
    compiler/import/tflite
    compiler/import/program compiler/import/linalg compiler/import/stablehlo compiler/import/torch
    compiler/import
    compiler/package
    compiler/parameters
    compiler/backend
    compiler/plan
    compiler/codegen/math
    compiler/codegen
    compiler/codegen/cpu
    compiler/codegen/gpu
    compiler/target/lower
    compiler/target/cpu
    compiler/target/portable
    compiler/target/plugin
    compiler/target/gpu
    compiler/target/cuda
    compiler/target/rocm
    compiler/target/metal
    compiler/target/vulkan
    compiler/target
    compiler/optimize
    compiler/native
    compiler/firmware
    compiler/verify
    compiler
"""
FRONT_ENDS = """
    api
    tools/support
    tools/values
    tools/parameters
    tools/session
    tools/profile
    tools/commands
    tools/cli
    tools/iree
    tools
    python
"""
LINES = [line.split() for line in (RUNTIME + COMPILER + FRONT_ENDS).splitlines() if line]
LAYERS = {Path(folder): n for n, line in enumerate(LINES) for folder in line}
GENERATED = {"runtime/Parts.h", "compiler/target/Symbols.bc.inc"}


def layer_of(path):
    return next((LAYERS[folder] for folder in Path(path).parents if folder in LAYERS), None)


def includes_under(*folders):
    """Pairs of a file and a header. Unit tests may reach anywhere."""
    files = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    return [
        (path.relative_to(ROOT), header)
        for path in files
        if path.suffix in (".c", ".cpp", ".h") and not path.stem.endswith("Test")
        for header in re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.M)
    ]


def test_no_file_includes_a_later_layer():
    pairs = includes_under("include", "format", "runtime", "compiler", "api", "tools", "python")
    ours = [(f, h) for f, h in pairs if layer_of(h) is not None and h not in GENERATED]
    assert len(ours) > 1000
    assert [(str(f), h) for f, h in ours if layer_of(h) > layer_of(f)] == []


def test_every_importer_and_target_has_a_layer():
    folders = [*ROOT.glob("compiler/import/*/"), *ROOT.glob("compiler/target/*/")]
    unlisted = {folder.name for folder in folders if folder.relative_to(ROOT) not in LAYERS}
    assert folders and unlisted <= {"test"}


def test_every_layer_exists():
    assert [str(folder) for folder in LAYERS if not (ROOT / folder).is_dir()] == []


@pytest.mark.parametrize("folder", ["include", "format", "runtime", "python/native"])
def test_the_runtime_knows_nothing_of_llvm(folder):
    headers = {header for _, header in includes_under(folder)}
    assert headers and not {h for h in headers if h.startswith(("llvm/", "mlir/", "compiler/"))}
