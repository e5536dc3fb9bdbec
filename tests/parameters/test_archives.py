"""`tensmith params`, and the files of the safetensors and gguf packages."""

import json
import re
import resource
import signal
import struct
import subprocess
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.conftest import BUILD

pytestmark = pytest.mark.usefixtures("in_scratch_directory")

ARRAYS = {
    "w": np.arange(6, dtype=np.float32).reshape(2, 3),
    'odd "név"': np.int8([1, -2, 3]),
    "half": np.float16([0.5, 65504]),
    "ids": np.int64([[2**40]]),
}


@pytest.fixture
def params(tensmith):
    return lambda *args, **options: tensmith("params", *args, **options)


@pytest.fixture
def contents(params):
    """The bytes of each parameter in a file, as our runtime reads them."""

    def read(path):
        names = re.findall(r"\| `(.*)`", params("dump", path).stdout)
        params("dump", path, *(f"--extract={name}=part{n}" for n, name in enumerate(names)))
        return {name: Path(f"part{n}").read_bytes() for n, name in enumerate(names)}

    return read


def as_bytes(arrays):
    return {name: array.tobytes() for name, array in arrays.items()}


def save_gguf(path, tensors):
    writer = gguf.GGUFWriter(path, "test")
    writer.add_array("words", ["a", "bc"])
    for name, (array, kind) in tensors.items():
        writer.add_tensor(name, array, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def test_values_arrays_and_raw_files(params, contents):
    np.save("t.npy", ARRAYS["w"].astype(">f4").T)
    Path("raw").write_bytes(b"abcd")
    flags = [
        "--data=t=@t.npy",
        "--data=r=2xi16=@raw",
        "--data= z = 2 X F32 ",
        "--splat=s=3xbf16=1.5",
    ]
    listing = params("create", *flags, "--alignment=256", "-o", "p.irpa").stdout
    assert listing == params("dump", "p.irpa").stdout
    assert all(int(start) % 256 == 0 for start in re.findall(r"^ +(\d+) \|", listing, re.M))
    splat = np.full(3, 1.5, ml_dtypes.bfloat16).tobytes()
    expected = {"s": splat, "t": ARRAYS["w"].T.tobytes(), "r": b"abcd", "z": bytes(8)}
    assert contents("p.irpa") == expected


def test_appended_and_external_entries(params, contents):
    Path("all.bin").write_bytes(b"0123456789")
    params("create", "--data=a=2xi8=7", "-o", "p.irpa")
    params("create", "--append", "--external=b=4xi8=@all.bin:3", "-o", "p.irpa")
    params("create", "--append", "--splat=c=2xi8=9", "-o", "p.irpa")
    assert contents("p.irpa") == {"a": b"\7\7", "b": b"3456", "c": b"\t\t"}
    params("convert", "p.irpa", "-o", "whole.irpa")
    Path("all.bin").unlink()
    assert contents("whole.irpa")["b"] == b"3456"
    assert "all.bin" in params("dump", "p.irpa", status=1).stderr


def test_a_round_trip_through_every_format(params, contents):
    save_file(ARRAYS, "a.safetensors")
    assert contents("a.safetensors") == as_bytes(ARRAYS)
    for source, result in [
        ("a.safetensors", "b.irpa"),
        ("b.irpa", "c.GGUF"),
        ("c.GGUF", "d.safetensors"),
    ]:
        params("convert", source, "-o", result)
    from_gguf = {tensor.name: tensor.data for tensor in gguf.GGUFReader("c.GGUF").tensors}
    for arrays in (from_gguf, load_file("d.safetensors")):
        assert arrays.keys() == ARRAYS.keys()
        for name, array in arrays.items():
            np.testing.assert_array_equal(array, ARRAYS[name], strict=True)


def test_every_gguf_type(params, contents):
    random = np.random.default_rng(0)
    tensors = {
        kind.name: (random.integers(0, 256, (3, 2 * block_bytes), np.uint8), kind)
        for kind, (_, block_bytes) in gguf.GGML_QUANT_SIZES.items()
    }
    save_gguf("a.gguf", tensors)
    expected = {name: array.tobytes() for name, (array, _) in tensors.items()}
    assert contents("a.gguf") == expected
    params("convert", "a.gguf", "-o", "b.irpa")
    params("convert", "b.irpa", "-o", "c.gguf")
    read = gguf.GGUFReader("c.gguf").tensors
    assert {tensor.tensor_type.name: tensor.data.tobytes() for tensor in read} == expected


def test_shards(contents, params):
    save_file({"a": ARRAYS["w"]}, "1.safetensors")
    save_file({"b": ARRAYS["ids"]}, "2.safetensors")
    index = {"metadata": {"size": 1}, "weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}
    text = json.dumps(index, indent=1)
    Path("m.index.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert contents("m.index.json") == as_bytes({"a": ARRAYS["w"], "b": ARRAYS["ids"]})
    Path("m.index.json").write_text(text.replace('"2.', '"../2.'))
    assert "not inside its folder" in params("dump", "m.index.json", status=1).stderr


def test_edits(params, contents):
    save_file(ARRAYS, "a.safetensors")
    edits = ["--exclude=ids", "--rename=w=v", "--splat=v=f32=2", "--strip"]
    params("convert", "a.safetensors", *edits, "-o", "b.irpa")
    twos = np.full(6, 2, np.float32).tobytes()
    assert contents("b.irpa") == {"v": twos, "half": bytes(4), 'odd "név"': bytes(3)}
    typo = params("convert", "a.safetensors", "--exclude=W", "-o", "b.irpa", status=1)
    assert 'no parameter is named "W"' in typo.stderr


def test_sizes_and_offsets_past_32_bits(params):
    listing = params("create", "--data=big=5368709120xi8", "--data=w=2xi8=7", "-o", "p.irpa").stdout
    assert re.search(r"\| +5368709120 \| `big`", listing)
    params("dump", "p.irpa", "--extract=w=w")
    assert Path("w").read_bytes() == b"\7\7"


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        (["--data=w=4294967296x4294967296xf32"], "overflows"),
        (["--data=w=1xf32", "--alignment=3"], "power of two"),
        (["--data=w=1xf32", "--splat=w=2xi8"], 'two parameters are named "w"'),
        (["--data=w=1xi8=256"], "out of range"),
        (["--data=w=2xf32=1,5"], "one value"),
        (["--data=w=9000000000000000xi8=1"], "the disk has"),
    ],
)
def test_a_refusal_leaves_the_old_file(params, flags, part):
    Path("p.irpa").write_text("old")
    assert part in params("create", *flags, "-o", "p.irpa", status=1).stderr
    assert Path("p.irpa").read_text() == "old"


def test_a_full_disk_leaves_the_old_file(params):
    params("create", "--data=a=4xi8=1", "-o", "p.irpa")
    before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    words = ["params", "create", "--append", "--data=b=99999xi8=1", "-o", "p.irpa"]
    result = subprocess.run([BUILD / "bin/tensmith", *words], preexec_fn=limit, capture_output=True)
    assert result.returncode == 1
    assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("data", "part"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\r\n<!DOCTYPE html>", "HTML"),
        (b"\x80\x02}q", "pickle"),
        (struct.pack("<Q", 99) + b'{"a"', "cut off"),
    ],
)
def test_other_files_are_named(params, data, part):
    Path("w.safetensors").write_bytes(data)
    [line] = params("dump", "w.safetensors", status=1).stderr.splitlines()
    assert "w.safetensors" in line and part in line


def test_the_files_of_iree(contents, shared):
    found = {
        path.name: contents(path)
        for path in (shared / "corpora/parameters").iterdir()
        if path.suffix != ".md"
    }
    assert found["mixed.irpa"]["key3"] == np.full(2**22, 2**63 - 1).tobytes()
    assert found["multiple.irpa"]["key1"] == bytes([101] * 5)
    assert found["single_v2.gguf"] == {"tensor0": np.ones(4, np.float32).tobytes()}
    assert found["parameter_weight_bias_1.gguf"] == found["parameter_weight_bias_1.safetensors"]
    assert found["empty.irpa"] == found["empty.gguf"] == found["empty.safetensors"] == {}
