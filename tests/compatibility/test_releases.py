"""Files that releases wrote, and programs written against them. None may ever be edited."""

import os
import re
import shutil
import struct
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.paths import BUILD, ROOT
from tests.compatibility.kinds import ARCHIVES, BOARDS, KINDS, RELEASES
from tests.graphs import assert_close
from tests.machines import ThisMachine, call, link_static

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def check(tensmith, release):
    def run(module, *flags):
        results = tensmith.run(module, [np.load(release / "input.npy")], *flags)
        assert_close(results, [np.load(release / "expected.npy")])

    return run


def test_this_version_is_kept(tensmith):
    assert (RELEASES / tensmith("--version").stdout.split()[-1]).is_dir()


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.full] * (kind in BOARDS)) for kind in KINDS]
)
def test_module(tensmith, release, check, needs, kind):
    tensmith.target = KINDS[kind][0]
    tensmith("inspect", release / f"{kind}.tsm")
    needs(tensmith.device)
    check(release / f"{kind}.tsm")


def test_static_object(tensmith, release, check, tmp_path):
    shutil.copy(release / "test.o", tmp_path)
    tensmith.chosen_machine = ThisMachine("unit/tensmith-mini-static")
    check(link_static(tmp_path))


@pytest.mark.parametrize("archive", ARCHIVES)
def test_archive(release, check, archive):
    check(release / "weightless.tsm", f"--parameters={release / archive}")


@pytest.mark.parametrize("source", sorted(PROGRAMS.glob("*.*")), ids=lambda path: path.name)
def test_program(source, release, in_scratch_directory):
    """Each checks its own results, against the expected ones of the release that it is given."""
    flags = f"-I{ROOT}/include", "-Wall", "-Werror", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"
    command = ["./a.out"]
    match source.suffix:
        case ".c":
            call("gcc", "-std=c11", source, *flags, "-ltensmith-runtime", "-lm")
        case ".cpp":
            call("g++", "-std=c++20", source, *flags, "-ltensmith")
        case ".py":
            command = [sys.executable, source]
        case ".sh":
            command = ["sh", source]
    paths = {"PYTHONPATH": f"{BUILD}/python", "PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
    assert call(*command, release, env=os.environ | paths).endswith("passed\n")


def test_a_module_from_the_future_says_what_it_needs(tensmith, release, tmp_path):
    module = bytearray((release / "portable.tsm").read_bytes())
    struct.pack_into("<Q", module, 8, 999)
    (tmp_path / "new.tsm").write_bytes(module)
    error = tensmith("run", tmp_path / "new.tsm", status=1).stderr
    assert re.search(r"has format version 999 and this runtime reads up to \d+; use a newer", error)


@pytest.mark.parametrize("library", ["libtensmith-runtime.so", "libtensmith.so"])
def test_only_the_public_interface_is_exported(library):
    command = "llvm-nm-22", "--dynamic", "--defined-only", "--demangle", "--just-symbol-name"
    symbols = call(*command, BUILD / "lib" / library).splitlines()
    headers = "".join(path.read_text() for path in (ROOT / "include/tensmith").iterdir())
    words = set(re.findall(r"\w+", headers))

    def is_public(symbol):
        name = re.sub(r"^(typeinfo( name)?|vtable) for ", "", symbol).partition("(")[0]
        name = re.sub(r"\[abi:\w+\]|<.*>", "", name).removeprefix("tensmith::v1::")
        return set(re.findall(r"\w+", name)) <= words - {"detail"}

    assert "tensmith_context_invoke" in symbols
    assert [symbol for symbol in symbols if not is_public(symbol)] == []
