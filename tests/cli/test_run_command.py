import io
import struct
from pathlib import Path

import numpy as np
import pytest

A, B = "--input=2x2xf32=[1 2][3 4]", "--input=2x2xf32=0.5"
PRINTED = "sum=2x2xf32=[1.5 2.5][3.5 4.5]\ndifference=2x2xf32=[0.5 1.5][2.5 3.5]\n"


def test_runs_a_model_or_its_module(tensmith, add_sub):
    assert tensmith("run", add_sub, A, B).stdout == PRINTED
    module = tensmith.compile(add_sub).rename("no_extension")
    assert tensmith("run", A, B, module, "--threads=2").stdout == PRINTED
    assert tensmith("run", module, A, B, "--device=CPU-sync\r").stdout == PRINTED


def test_inputs_by_name(tensmith, add_sub):
    np.save("a.npy", np.float32([[1, 2], [3, 4]]))
    by_name = ["--input=b=2 X 2 x F32 = 0.5\r", "--input", "a=@a.npy"]
    assert tensmith("run", add_sub, *by_name).stdout == PRINTED


@pytest.mark.parametrize("header_bytes", [64, 65])
def test_an_input_from_parameters_at_any_offset(tensmith, identity, header_bytes):
    header = b'{"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}'.ljust(header_bytes)
    data = np.float32([1.5, -2]).tobytes()
    Path("x.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
    result = tensmith("run", identity(np.float32, [2]), "--parameters=x.safetensors")
    assert result.stdout == "y=2xf32=1.5 -2\n"


def test_what_is_printed_can_be_expected(tensmith, add_sub):
    inputs = ["--input=1x2xf32=0.1 1e-9", "--input=1x2xf32=0.7 3e30"]
    lines = tensmith("run", add_sub, *inputs).stdout.splitlines()
    expected = [f"--expected-output={line}" for line in reversed(lines)]
    result = tensmith("run", add_sub, *inputs, *expected, "--atol=0", "--rtol=0")
    assert result.stdout.startswith("[SUCCESS] 2 of 2")


def test_a_mismatch_is_located(tensmith, add_sub):
    expected = ["--expected_output=(ignored)", "--expected_output=2x2xf32=0.5 1.5 2.75 3.5"]
    report = tensmith("run", add_sub, A, B, *expected, status=1).stdout
    assert report.startswith('[FAILED] result "difference"')
    assert "[1, 0]: expected 2.75, got 2.5" in report
    tensmith("run", add_sub, A, B, *expected, "--atol=0.3")


def test_destinations(tensmith, add_sub):
    module = tensmith.compile(add_sub)
    total, difference = [[1.5, 2.5], [3.5, 4.5]], [[0.5, 1.5], [2.5, 3.5]]

    printed = tensmith("run", module, "--output=", "--output=-", A, B).stdout
    assert printed == "2x2xf32=[0.5 1.5][2.5 3.5]\n"

    assert tensmith("run", module, A, B, "--output=difference=@d.bin").stdout.startswith("sum=")
    assert Path("d.bin").read_bytes() == np.float32(difference).tobytes()

    tensmith("run", module, A, B, "--output=@all.NPY", "--output=+all.NPY")
    tensmith("run", module, A, B, "--output=+all.NPY", "--output=")
    with Path("all.NPY").open("rb") as file:
        assert [np.load(file).tolist() for _ in range(3)] == [total, difference, total]


def test_pipes(tensmith, launch, add_sub):
    saved = io.BytesIO()
    np.save(saved, np.ones((2, 2), np.float32))
    flags = ["--input=@/dev/stdin", B, "--output=@/dev/stdout", "--output="]
    result = launch("tensmith", "run", add_sub, *flags, input=saved.getvalue())
    assert result.stdout == np.full(4, 1.5, np.float32).tobytes()


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        ([A], ["missing", "b: {n}x2xf32"]),
        ([A, B, B], ["too many"]),
        ([A, "--input=a=2x2xf32"], ['"a"', "twice"]),
        ([A, "--input=c=2x2xf32"], ['"c"', "a: {n}x2xf32"]),
        ([A, "--input=2x2xf64"], ['"b"', "f32", "f64"]),
        ([A, "--input=2x3xf32"], ['"b"', "3"]),
        ([A, "--input=5x2xf32"], ['"b"', "5", "2"]),
        ([A, "--input=4294967296x4294967296xf32"], ['"b"', "larger than"]),
        ([A, "--input=2x2xf32=1;2 3;4"], ['"b"', '"1;2" is not a number']),
        ([A, B, "--function=other"], ["other"]),
        ([A, B, "--device=abacus"], ["abacus"]),
        ([A, B, "--output=@missing/d.npy"], ["missing/d.npy"]),
        ([A, B, "--output=@./out.npy"], ["overwrite"]),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tensmith, add_sub, flags, parts):
    message = tensmith("run", add_sub, "--output=@out.npy", *flags, status=1).stderr
    assert all(part in message for part in parts), message
    assert len(message.splitlines()) <= 2
    assert not Path("out.npy").exists()
