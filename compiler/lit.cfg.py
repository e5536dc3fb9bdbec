"""Runs the .mlir files under compiler/ as tests: `lit-22 compiler`."""

import os
from pathlib import Path

import lit.formats

source = Path(__file__).resolve().parent
build = Path(os.environ.get("TENSMITH_BUILD_DIR", source.parent / "build"))

config.name = "Tensmith"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(source)
config.test_exec_root = str(build / "lit")
# The second folder has FileCheck, not and split-file under their plain names.
config.environment["PATH"] = f"{build / 'bin'}:/usr/lib/llvm-22/bin:{os.environ['PATH']}"
