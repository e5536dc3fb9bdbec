import os
import pty
import resource
from pathlib import Path

import pytest


def test_is_quiet_unless_on_a_terminal(tensmith, launch, dense):
    result = tensmith("compile", dense, "-o", "m.tsm")
    assert result.stdout + result.stderr == ""

    screen, terminal = pty.openpty()
    launch("tensmith", "compile", dense, "-o", "m.tsm", stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    assert b" s] " in os.read(screen, 65536)
    os.close(screen)


def test_standard_output_gets_the_same_module(tensmith, launch, dense):
    module = tensmith.compile(dense).read_bytes()
    for path in ("-", "/dev/stdout"):
        assert launch("tensmith", "compile", dense, "-o", path).stdout == module


def test_shape_fixes_an_input(tensmith, add_sub):
    module = tensmith.compile(add_sub, "--shape=a=3x?", "--shape=b=3 X 2")
    assert "3x2xf32" in tensmith("inspect", module).stdout
    assert "nope" in tensmith("run", add_sub, "--shape=nope=1x2", status=1).stderr
    assert "compiled already" in tensmith("run", module, "--shape=a=3x2", status=2).stderr


def test_the_best_target_comes_first(tensmith, dense):
    best = tensmith.inspect(dense, "--target=cpu:x86-64-v2", "--target=CPU:x86_64-v4")
    assert best["target"] == "cpu:x86-64-v4"


@pytest.mark.parametrize(("typo", "valid"), [("cpuu", "cpu"), ("cpu:x86-46-v3", "cpu:x86-64-v3")])
def test_an_unknown_target_gets_the_valid_names(tensmith, dense, typo, valid):
    error = tensmith("compile", dense, "-o", "m.tsm", f"--target={typo}", status=1).stderr
    problem, _, names = error.partition(";")
    assert typo in problem and valid in names


def test_dump_writes_the_stages(tensmith, dense):
    tensmith.compile(dense, "--dump=stages")
    assert len(list(Path("stages").iterdir())) > 1


def test_a_failure_leaves_the_old_file(tensmith, launch, dense):
    Path("m.tsm").write_text("old")
    Path("cut.onnx").write_bytes(Path(dense).read_bytes()[:100])
    before = set(Path().iterdir())
    assert "cut.onnx" in tensmith("compile", "cut.onnx", "-o", "m.tsm", status=1).stderr

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    flags = [tensmith.compile(dense), "--input=4x32xf32", "--output=@m.tsm"]
    result = launch("tensmith", "run", *flags, preexec_fn=limit_file_size)
    assert (result.returncode, b"m.tsm: cannot write" in result.stderr) == (1, True)
    assert Path("m.tsm").read_text() == "old"
    assert set(Path().iterdir()) == before


def test_refuses_mixed_up_files(tensmith, dense):
    os.link(dense, "same")
    for name in (dense, "same"):
        assert f"would overwrite {dense}" in tensmith("compile", dense, "-o", name, status=1).stderr
    module = tensmith.compile(dense)
    assert "already" in tensmith("compile", module, "-o", "m.tsm", status=1).stderr


@pytest.mark.parametrize("command", ["run", "benchmark", "inspect"])
def test_a_cut_off_module_is_refused(tensmith, dense, command):
    whole = tensmith.compile(dense).read_bytes()
    Path("cut.tsm").write_bytes(whole[: len(whole) // 2])
    assert "cut.tsm" in tensmith(command, "cut.tsm", status=1).stderr


def test_a_damaged_module_is_refused(tensmith, dense):
    whole = tensmith.compile(dense).read_bytes()
    metadata_end = 64 + int.from_bytes(whole[16:24], "little")
    for position in [*range(0, 64, 7), *range(64, metadata_end, metadata_end // 16)]:
        damaged = bytearray(whole)
        damaged[position] ^= 0x10
        Path("bad.tsm").write_bytes(damaged)
        error = tensmith("run", "bad.tsm", "--input=4x32xf32", status=1).stderr
        assert "bad.tsm" in error and len(error.splitlines()) == 1
