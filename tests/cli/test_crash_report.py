"""A plugin stands in for a bug, since it runs inside the compiler."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from bench.paths import BUILD, ROOT
from tests.machines import call

PLUGIN = """
#include "tensmith/plugin.h"
#include <stdlib.h>
static const char *link(const tensmith_plugin_link *kernels) { FAULT; return ""; }
static const tensmith_plugin_target target = {16, 16, 32768, 1 << 20, link};
const tensmith_plugin tensmith_plugin_definition = {TENSMITH_PLUGIN_VERSION, &target};
"""


@pytest.mark.parametrize("fault", ["abort()", "*(volatile int *)0 = 0", "link(kernels)"])
def test_a_crash_leaves_a_reproducer_and_one_line(tensmith, dense, tmp_path, monkeypatch, fault):
    Path("plugin.c").write_text(PLUGIN.replace("FAULT", fault))
    call("gcc", "-shared", "-fPIC", f"-I{ROOT}/include", "plugin.c", "-o", "tensmith-bad.so")
    monkeypatch.setenv("TENSMITH_PLUGIN_PATH", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PATH", f"{BUILD}/bin:{os.environ['PATH']}")
    model = Path(shutil.copy(dense, "it's $(here).onnx"))
    Path("m.tsm").write_text("old")

    [line] = tensmith(
        "compile", model, "-o", "m.tsm", "--target=bad:it's `touch x`", status=70
    ).stderr.splitlines()
    assert line.startswith(f"error: {model}: the compiler crashed")
    assert Path("m.tsm").read_text() == "old"

    model.unlink()
    folder = Path(re.search(r"folder (.*)", line)[1]).rename("elsewhere")
    again = subprocess.run([folder / "reproduce.sh"], capture_output=True, text=True)
    assert again.returncode == 70
    assert sorted(path.name for path in folder.iterdir()) == ["model", "reproduce.sh"]
