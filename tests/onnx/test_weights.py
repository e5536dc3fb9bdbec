"""The ways that a file can hold its weights."""

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.graphs import BF16, assert_close, code

WEIGHTS = np.arange(120, dtype=np.float32).reshape(6, 20)


@pytest.fixture
def external(g, tmp_path):
    """`external(**entries)` saves `x @ WEIGHTS`, with the weights said to be elsewhere."""
    model = g.model(g.given(np.eye(6, dtype=np.float32)) @ WEIGHTS)
    (tmp_path / "model").mkdir()

    def save(**entries):
        (tensor,) = model.graph.initializer
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=str(value))
        path = tmp_path / "model/m.onnx"
        path.write_bytes(model.SerializeToString())
        return path

    return save


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "uint64", "float16", BF16, "float64"], ids=str
)
def test_typed_fields(g, tensmith, dtype):
    arrays = [g.array(count, dtype=dtype) for count in (1, 100)]
    model = g.model(*(g.Identity(array) for array in arrays))
    for tensor, array in zip(model.graph.initializer, arrays, strict=True):
        tensor.CopyFrom(helper.make_tensor(tensor.name, code(dtype), array.shape, array))
    assert_close(tensmith.run(model, []), arrays, tolerance=0)


def test_initializers_listed_as_inputs(g, tensmith):
    model = g.model(g.input(6, 20, fill=np.zeros) + WEIGHTS)
    name = model.graph.initializer[0].name
    model.graph.input.insert(0, helper.make_tensor_value_info(name, code(np.float32), [6, 20]))
    assert_close(tensmith.run(model, list(g.feeds().values())), [WEIGHTS])


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_as_onnx_saves_it(g, tensmith, oracle, tmp_path, one_file):
    model = g.model(g.Reshape(g.input(3, 6) @ WEIGHTS + g.array(20), [5, 12]))
    feeds = g.feeds()
    expected = oracle(model, feeds)
    path = tmp_path / "m.onnx"
    options = {"all_tensors_to_one_file": one_file, "size_threshold": 0}
    onnx.save(model, path, save_as_external_data=True, **options)
    assert_close(tensmith.run(path, feeds), expected)


@pytest.mark.parametrize("offset", [3, 2**32 + 8])
def test_odd_and_large_offsets(g, tensmith, external, offset):
    path = external(location="w.bin", offset=offset, length=WEIGHTS.nbytes)
    with (path.parent / "w.bin").open("wb") as file:
        file.seek(offset)
        file.write(WEIGHTS.tobytes())
    module = tensmith.compile(path)
    (path.parent / "w.bin").unlink()
    assert_close(tensmith.run(module, g.feeds()), [WEIGHTS])


@pytest.mark.full
def test_a_weight_over_4_gib(g, tensmith, tmp_path):
    rows, columns = 2**20 + 3, 1024
    marked = [0, 2**19 + 1, rows - 1]
    model = g.model(g.Gather(WEIGHTS, g.given(marked)) + (bias := g.array(columns)))
    table = model.graph.initializer[0]
    table.ClearField("raw_data")
    table.dims[:] = [rows, columns]
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="w.bin")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    sparse = np.memmap(tmp_path / "w.bin", np.float32, "w+", shape=(rows, columns))
    sparse[marked] = g.array(3, columns)
    sparse.flush()
    module = tensmith.compile(tmp_path / "m.onnx")
    try:
        assert_close(tensmith.run(module, g.feeds()), [sparse[marked] + bias], tolerance=0)
        tensmith("inspect", module)
    finally:
        module.unlink()


def test_the_symbolic_links_of_a_download_cache(g, tensmith, external, tmp_path):
    path = external(location="w.bin")
    (tmp_path / "blob1").write_bytes(WEIGHTS.tobytes())
    (path.parent / "w.bin").symlink_to("../blob1")
    path.rename(tmp_path / "blob2")
    path.symlink_to("../blob2")
    assert_close(tensmith.run(path, g.feeds()), [WEIGHTS])


@pytest.mark.parametrize("location", ["../w.bin", "a/../../w.bin", "..\\w.bin", "{}/w.bin"])
def test_data_outside_the_folder_is_refused(tensmith, external, tmp_path, location):
    (tmp_path / "w.bin").write_bytes(WEIGHTS.tobytes())
    path = external(location=location.format(tmp_path))
    assert "not inside the model's folder" in tensmith("inspect", path, status=1).stderr


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "absent.bin"}, "absent.bin: No such file"),
        ({"location": "w.bin", "offset": 4}, "needs 480 bytes at offset 4"),
        ({"location": "w.bin", "offset": 2**64 - 1}, "which has only 480"),
        ({"location": "w.bin", "offset": -4}, '"-4" as the offset'),
        ({"location": "w.bin", "length": 400}, "needs 480 bytes of data, but has 400"),
    ],
)
def test_missing_data_is_named(tensmith, external, entries, message):
    path = external(**entries)
    (path.parent / "w.bin").write_bytes(WEIGHTS.tobytes())
    assert message in tensmith("inspect", path, status=1).stderr
