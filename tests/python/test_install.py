"""The package as users install it, in an empty environment outside the checkout."""

import os
import re
import subprocess
import sys

import pytest

from bench.paths import ROOT

pytestmark = pytest.mark.full
DIGITS = ROOT / "examples/digits"
RUNTIME_ONLY = "--config-settings=cmake.define.TENSMITH_BUILD_COMPILER=OFF"


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["XDG_CACHE_HOME"] = str(cwd)
    return subprocess.check_output(list(map(str, command)), cwd=cwd, env=environment, text=True)


def install(requirement, folder):
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    run(folder / "env/bin/pip", "install", "--quiet", requirement, cwd=folder)


def build_wheel(arguments=""):
    subprocess.run(["make", "wheel", f"ARGS={arguments}"], cwd=ROOT, check=True)
    [wheel] = (ROOT / "build-wheel/dist").glob("*.whl")
    return wheel


def check_runs(opening, module, folder):
    image = DIGITS / "sample.npy"
    code = (
        f"import numpy, tensmith; print(tensmith.{opening}('{module}')(numpy.load('{image}'))[0])"
    )
    assert run(folder / "env/bin/python", "-c", code, cwd=folder) == "[3]\n"
    command = folder / "env/bin/tensmith"
    assert "digit=1xi64=3" in run(command, "run", module, f"--input=@{image}", cwd=folder)


def test_the_wheel_needs_only_glibc(tmp_path):
    wheel = build_wheel()
    install(wheel, tmp_path)
    check_runs("compile", DIGITS / "digits.onnx", tmp_path)
    [package] = tmp_path.glob("env/lib/*/site-packages/tensmith")
    needed = run("ldd", package / "bin/tensmith", *package.glob("*.so"), cwd=tmp_path)
    outside = set(re.findall(r"(lib[\w+]+)\.so\S* => /(?:usr/)?lib", needed))
    assert outside <= {"libc", "libm", "libstdc++", "libgcc_s", "libz"}
    glibc = re.search(r"manylinux_2_(\d+)", wheel.name)[1]
    assert f"glibc 2.{glibc} or later" in (ROOT / "docs/python.md").read_text()


def test_the_runtime_wheel_is_small(tensmith, tmp_path):
    wheel = build_wheel(RUNTIME_ONLY)
    assert wheel.stat().st_size < 5 << 20
    install(wheel, tmp_path)
    check_runs("load", tensmith.compile(DIGITS / "digits.onnx"), tmp_path)


def test_pip_builds_from_git(tmp_path):
    install(f"git+file://{ROOT}", tmp_path)
    check_runs("compile", DIGITS / "digits.onnx", tmp_path)
