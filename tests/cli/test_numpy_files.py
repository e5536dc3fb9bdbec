from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "code", ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
)
def test_big_endian_transposes_load(tensmith, identity, code):
    array = CUBE.astype(f">{code}").T
    (result,) = tensmith.run(identity(code, array.shape), [array])
    np.testing.assert_array_equal(result, array.astype(code), strict=True)


def test_bf16(tensmith, identity):
    array = np.array([1.5, -3e38], ml_dtypes.bfloat16)
    (result,) = tensmith.run(identity(array.dtype, [2]), [array])
    np.testing.assert_array_equal(result.view(array.dtype), array)


def test_wider_opaque_elements_are_not_bf16(tensmith, identity, launch):
    module = tensmith.compile(identity(ml_dtypes.bfloat16, [2]))
    np.save("x.npy", np.zeros(2, "V24"))
    assert "is not supported" in tensmith("run", module, "--input=@x.npy", status=1).stderr
    assert b"is not supported" in launch("tensmith-mini", module, "--input=@x.npy").stderr


def test_integers_convert_unless_a_value_changes(tensmith, identity):
    model = identity(np.int32, [2])
    assert tensmith.run(model, [np.int64([-1, 7])])[0].tolist() == [-1, 7]
    np.save("big.npy", np.int64([0, 2**31]))
    message = tensmith("run", model, "--input=@big.npy", status=1).stderr
    assert 'input "x": cannot convert i64 to i32' in message


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_archives(tensmith, add_sub, savez):
    module = tensmith.compile(add_sub)
    a, b = np.float32([[5, 7]]), np.float32([[1, 2]])
    savez("named.npz", b=b, a=a, difference=a - b)
    savez("unnamed.npz", a, b)
    savez("single.npz", anything=a)
    for inputs in (["@named.npz"], ["@unnamed.npz"], ["b=@named.npz", "@single.npz"]):
        flags = [f"--input={value}" for value in inputs]
        assert "difference=1x2xf32=[4 5]" in tensmith("run", module, *flags).stdout
    checked = tensmith("run", module, "--input=@named.npz", "--expected-output=@named.npz")
    assert checked.stdout.startswith("[SUCCESS] 1 of 2")

    savez("other.npz", p=a, q=b)
    assert "named p, q" in tensmith("run", module, "--input=@other.npz", status=1).stderr
    savez("many.npz", **{f"w{n}": a for n in range(500)})
    assert "w11 and 488 more" in tensmith("run", module, "--input=@many.npz", status=1).stderr


def test_an_archive_is_read_in_pieces(tensmith, identity):
    array = np.arange(700_001, dtype=np.int32)
    np.savez_compressed("x.npz", x=array)
    tensmith("run", identity(array.dtype, array.shape), "--input=@x.npz", "--output=@y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), array, strict=True)


def test_damaged_archives_are_refused(tensmith, identity):
    model = identity(np.int64, CUBE.shape)
    np.savez("x.npz", x=CUBE)
    whole = Path("x.npz").read_bytes()
    for damaged in (whole[:-30], whole.replace(CUBE.tobytes(), (CUBE + 1).tobytes())):
        Path("x.npz").write_bytes(damaged)
        assert "damaged" in tensmith("run", model, "--input=@x.npz", status=1).stderr


def test_concatenated_arrays_from_the_corpus(tensmith, identity, shared):
    folder = shared / "corpora/npy"
    model = identity(np.float32, [3])
    printed = tensmith("run", model, f"--input=@{folder}/multiple.npy").stdout
    assert printed == "y=3xf32=1.1 2.2 3.3\n"
    single = f"{folder}/single.npy"
    tensmith("run", model, f"--input=*{folder}/empty.npy", f"--input=*{single}", "--output=@y.npy")
    assert Path("y.npy").read_bytes() == Path(single).read_bytes()
    assert "no array" in tensmith("run", model, f"--input=@{folder}/empty.npy", status=1).stderr
