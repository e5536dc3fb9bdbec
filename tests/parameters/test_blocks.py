"""GGUF's quantized blocks as the float weights of a program, against the gguf package."""

import gguf
import numpy as np
import pytest

ROWS, DEPTH = 200, 1024
# Where each format keeps its 16-bit floats, which must not be NaN.
HALVES = {
    "F16": [0],
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q8_0": [0],
    "Q2_K": [80, 82],
    "Q3_K": [108],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
    "IQ4_NL": [0],
}
WEIGHT = f"tensor<{ROWS}x{DEPTH}xf32>"
PROGRAM = f"""
util.global private @w = #flow.parameter.named<"w"> : {WEIGHT}
func.func @main(%x: tensor<Nx{DEPTH}xf32>) -> tensor<Nx{ROWS}xf32> {{
  %w = util.global.load @w : {WEIGHT}
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [1]
      : (tensor<Nx{DEPTH}xf32>, {WEIGHT}) -> tensor<Nx{ROWS}xf32>
  return %y : tensor<Nx{ROWS}xf32>
}}
"""


def write_blocks(path, name):
    kind = gguf.GGMLQuantizationType[name]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    random = np.random.default_rng(0)
    blocks = random.integers(0, 256, (ROWS, DEPTH // elements, size), np.uint8)
    for offset in HALVES.get(name, []):
        halves = random.standard_normal((*blocks.shape[:2], 1)).astype(np.float16)
        blocks[..., offset : offset + 2] = halves.view(np.uint8)
    blocks = blocks.reshape(ROWS, -1)
    writer = gguf.GGUFWriter(path, "test")
    writer.add_tensor("w", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return blocks, kind


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("name", HALVES)
def test_blocks_are_decoded_in_the_product(tensmith, tmp_path, name, count):
    blocks, kind = write_blocks(tmp_path / "w.gguf", name)
    (tmp_path / "p.mlir").write_text(PROGRAM.replace("Nx", f"{count}x"))
    module = tensmith.compile(tmp_path / "p.mlir", f"--import-parameters={tmp_path / 'w.gguf'}")
    x = np.random.default_rng(1).standard_normal((count, DEPTH), np.float32)
    expected = x.astype(float) @ gguf.dequantize(blocks, kind).T.astype(float)
    (actual,) = tensmith.run(module, [x])
    np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())
    # Codes and scales are rounded up to widths that vectors can unpack.
    assert module.stat().st_size < 1.45 * blocks.size + 30_000


def test_a_block_format_with_no_decoder_is_named(tensmith, tmp_path):
    write_blocks(tmp_path / "w.gguf", "IQ2_XS")
    (tmp_path / "p.mlir").write_text(PROGRAM.replace("Nx", "1x"))
    flags = "-o", tmp_path / "p.tsm", f"--import-parameters={tmp_path / 'w.gguf'}"
    assert "IQ2_XS" in tensmith("compile", tmp_path / "p.mlir", *flags, status=1).stderr
