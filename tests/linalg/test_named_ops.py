"""Every named op of linalg, against NumPy, with static and with dynamic shapes."""

import math
import re

import numpy as np
import pytest

from tests.mlir_programs import documented_ops, element_of

generator = np.random.default_rng(0)
f32, i32 = np.float32, np.int32


def floats(*shape):
    return generator.standard_normal(shape).astype(f32)


def integers(*shape, dtype=np.int8):
    return generator.integers(-128, 128, shape).astype(dtype)


def case(op, inputs, expected, before="", after="", start=None, scalars=()):
    """The op adds to `start`, or overwrites it. `scalars` follow the inputs."""
    start = np.zeros_like(expected) if start is None else start
    names, types = ([f"{prefix}{n}" for n in range(len(inputs))] for prefix in ("%x", "!X"))
    lines = []
    for n, scalar in enumerate(scalars):
        lines.append(f"%s{n} = arith.constant {scalar} : {element_of(scalar)}")
        names.append(f"%s{n}")
        types.append(element_of(scalar))
    operands = f"ins({', '.join(names)} : {', '.join(types)})"
    result = f"outs(%x{len(inputs)} : !X{len(inputs)}) {after or '-> !R0'}"
    lines.append(f"%r0 = linalg.{op} {before} {operands} {result}")
    return pytest.param("\n".join(lines), [*inputs, start], expected, id=op)


def elementwise():
    x, y, positive = floats(3, 5), floats(3, 5), abs(floats(3, 5))
    unary = {"abs": np.abs, "ceil": np.ceil, "floor": np.floor, "exp": np.exp, "tanh": np.tanh}
    unary |= {"negf": np.negative, "reciprocal": np.reciprocal, "square": np.square}
    unary |= {"erf": np.vectorize(math.erf, [f32]), "copy": np.copy}
    yield from (case(op, [x], function(x)) for op, function in unary.items())
    unary = {"log": np.log, "sqrt": np.sqrt, "rsqrt": lambda x: 1 / np.sqrt(x)}
    yield from (case(op, [positive], function(positive)) for op, function in unary.items())
    binary = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
    binary |= {"max": np.maximum, "min": np.minimum, "powf": np.power}
    yield from (case(op, [positive, y], function(positive, y)) for op, function in binary.items())
    yield case("round", [f32([-2.5, 0.5, 1.4])], f32([-3, 1, 1]))
    yield case("select", [x > y, x, y], np.maximum(x, y))
    a, b = integers(9), integers(9) | 1
    yield case("div_unsigned", [a, b], np.int8(np.uint8(a) // np.uint8(b)))
    yield case("copy", [a], f32(np.uint8(a)), "{cast = #linalg.type_fn<cast_unsigned>}")
    yield case("fill", [], np.full((2, 3), 1.5, f32), scalars=[f32(1.5)])
    yield case("elementwise", [x, y], x - y, "kind=#linalg.elementwise_kind<sub>")
    yield case("map", [x, y], x * y, "{ arith.mulf }", " ")

    # The generator that the op's definition spells out, with 32-bit arithmetic.
    rows, columns = np.indices((3, 4), i32)
    state = (columns + (rows + i32(7)) * i32(1103515245) + 12345) * i32(1103515245) + 12345
    noise = f32((2147483647 + np.float64(state)) * (2 * 2.3283064e-10) - 1)
    yield case("fill_rng_2d", [], noise, scalars=[np.float64(-1), np.float64(1), i32(7)])


def movement():
    x, row = floats(2, 3, 4), floats(3)
    yield case("transpose", [x], x.transpose(2, 0, 1), after="permutation = [2, 0, 1]")
    stretched = np.broadcast_to(row[:, None], x.shape)
    yield case("broadcast", [row], stretched, after="dimensions = [0, 2]")
    yield case("reduce", [x], row + x.sum((0, 2)), "{ arith.addf }", "dimensions = [0, 2]", row)
    weights = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    yield case("softmax", [x], weights, "dimension(1)")


def products():
    equations = {
        "dot": "k,k->",
        "matvec": "mk,k->m",
        "vecmat": "k,kn->n",
        "matmul": "mk,kn->mn",
        "batch_matvec": "bmk,bk->bm",
        "batch_vecmat": "bk,bkn->bn",
        "batch_matmul": "bmk,bkn->bmn",
        "batch_reduce_matmul": "bmk,bkn->mn",
        "mmt4d": "mkxz,nkyz->mnxy",
        "batch_mmt4d": "bmkxz,bnkyz->bmnxy",
    }
    sizes = dict(zip("bmnkxyz", (2, 7, 19, 5, 3, 4, 2), strict=True))

    def arrays(equation):
        return [floats(*map(sizes.get, axes)) for axes in re.split(",|->", equation)]

    for op, equation in equations.items():
        a, b, c = arrays(equation)
        yield case(op, [a, b], np.asarray(np.einsum(equation, a, b) + c), start=c)
    maps = ", ".join(f"affine_map<(m, n, k) -> ({axes})>" for axes in ("k, m", "n, k", "m, n"))
    a, b, _ = arrays("km,nk->mn")
    for op in ("matmul", "contract"):
        yield case(op, [a, b], a.T @ b.T, f"indexing_maps = [{maps}]")
    a, b, zeros = integers(2, 7, 5), integers(2, 5, 19), [i32(3), i32(-9)]
    yield case("matmul", [a[0], b[0]], i32(a[0]) @ b[0])
    expected = (i32(a) - 3) @ (i32(b) + 9)
    yield case("quantized_matmul", [a[0], b[0]], expected[0], scalars=zeros)
    yield case("quantized_batch_matmul", [a, b], expected, scalars=zeros)


# The axes of the input, the filter and the result. Capitals are a window's taps.
CONVOLUTIONS = {
    "conv_1d": "w W w",
    "conv_2d": "hw HW hw",
    "conv_3d": "dhw DHW dhw",
    "conv_1d_ncw_fcw": "ncw fcW nfw",
    "conv_1d_nwc_wcf": "nwc Wcf nwf",
    "conv_2d_nchw_fchw": "nchw fcHW nfhw",
    "conv_2d_nhwc_fhwc": "nhwc fHWc nhwf",
    "conv_2d_nhwc_hwcf": "nhwc HWcf nhwf",
    "conv_2d_ngchw_fgchw": "ngchw fgcHW ngfhw",
    "conv_2d_ngchw_gfchw": "ngchw gfcHW ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgc gfHWc nhwgf",
    "conv_3d_ncdhw_fcdhw": "ncdhw fcDHW nfdhw",
    "conv_3d_ndhwc_dhwcf": "ndhwc DHWcf ndhwf",
    "depthwise_conv_1d_ncw_cw": "ncw cW ncw",
    "depthwise_conv_1d_nwc_wc": "nwc Wc nwc",
    "depthwise_conv_1d_nwc_wcm": "nwc Wcm nwcm",
    "depthwise_conv_2d_nchw_chw": "nchw cHW nchw",
    "depthwise_conv_2d_nhwc_hwc": "nhwc HWc nhwc",
    "depthwise_conv_2d_nhwc_hwcm": "nhwc HWcm nhwcm",
    "depthwise_conv_3d_ncdhw_cdhw": "ncdhw cDHW ncdhw",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwc DHWc ndhwc",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwc DHWcm ndhwcm",
}
SIZES = dict(zip("ngcfmdhwDHW", (2, 2, 3, 5, 2, 5, 8, 9, 2, 3, 2), strict=True))
STRIDES, DILATIONS = {"d": 1, "h": 2, "w": 1}, {"d": 2, "h": 1, "w": 3}


def sized(make, axes):
    return make(*map(SIZES.get, axes))


def windows(x, axes, plain=False):
    """Gives `x` with the taps as new last axes, their letters, and the op's attributes."""
    spatial = [axis for axis in axes if axis in "dhw"]
    strides, dilations = (
        [1 if plain else by[axis] for axis in spatial] for by in (STRIDES, DILATIONS)
    )
    for axis, stride, dilation in zip(spatial, strides, dilations, strict=True):
        span = (SIZES[axis.upper()] - 1) * dilation + 1
        x = np.lib.stride_tricks.sliding_window_view(x, span, axes.index(axis))[..., ::dilation]
        x = x[(slice(None),) * axes.index(axis) + (slice(None, None, stride),)]
    kind = f"tensor<{len(spatial)}xi64>"
    attributes = f"{{strides = dense<{strides}> : {kind}, dilations = dense<{dilations}> : {kind}}}"
    return x, "".join(spatial).upper(), "" if plain else attributes


def window_ops():
    known = {name.removeprefix("linalg.") for name in documented_ops("linalg")}
    for op, layout in CONVOLUTIONS.items():
        source, kernel, result = layout.split()
        for name in known & {op, f"{op}_q"}:
            quantized = name != op
            x, w = (sized(integers if quantized else floats, axes) for axes in (source, kernel))
            a, b = (i32(x) - 3, i32(w) + 9) if quantized else (x, w)
            view, taps, attributes = windows(a, source, plain="n" not in source)
            expected = np.einsum(f"{source}{taps},{kernel}->{result}", view, b)
            yield case(name, [x, w], expected, attributes, scalars=[i32(3), i32(-9)] * quantized)
    for op in known:
        if match := re.fullmatch(r"pooling_([a-z]+)_(max|min|sum)(_unsigned)?", op):
            axes, kind, unsigned = match.groups()
            x = sized(integers if unsigned else floats, axes)
            view, taps, attributes = windows(np.uint8(x) if unsigned else x, axes)
            pooled = getattr(np, kind)(view, tuple(range(x.ndim, view.ndim)))
            start = np.full_like(pooled, 100 if unsigned else 0.5)
            combine = {"max": np.maximum, "min": np.minimum, "sum": np.add}[kind]
            expected, start = (array.astype(x.dtype) for array in (combine(pooled, start), start))
            yield case(
                op, [x, sized(floats, taps).astype(x.dtype)], expected, attributes, start=start
            )


CASES = [*elementwise(), *movement(), *products(), *sorted(window_ops(), key=lambda each: each.id)]


@pytest.mark.parametrize("dynamic", [0, 99], ids=["static", "dynamic"])
@pytest.mark.parametrize(("body", "inputs", "expected"), CASES)
def test_op(mlir, body, inputs, expected, dynamic):
    mlir.check_body(body, inputs, [expected], dynamic, rtol=1e-5, atol=1e-5)


def test_pack_and_unpack(mlir):
    x = floats(5, 7)
    tiles = np.pad(x, [(0, 1), (0, 1)], constant_values=9).reshape(3, 2, 2, 4).transpose(2, 0, 3, 1)
    how = "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 2]"
    body = f"""
      %nine = arith.constant 9.0 : f32
      %packed = tensor.empty() : !R0
      %r0 = linalg.pack %x0 padding_value(%nine : f32) {how} into %packed : !X0 -> !R0
      %r1 = linalg.unpack %x1 {how} into %x0 : !X1 -> !R1"""
    mlir.check_body(body, [x, -tiles], [tiles, -x])


def test_winograd_transforms_make_a_convolution(mlir):
    x, w = floats(1, 6, 6, 3), floats(2, 3, 3, 3)
    view = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    body = """
      %w0 = tensor.empty() : tensor<6x6x3x2xf32>
      %w = linalg.winograd_filter_transform fmr(F_4_3) ins(%x1 : !X1)
          outs(%w0 : tensor<6x6x3x2xf32>) -> tensor<6x6x3x2xf32>
      %t0 = tensor.empty() : tensor<6x6x1x1x1x3xf32>
      %t = linalg.winograd_input_transform fmr(F_4_3) ins(%x0 : !X0)
          outs(%t0 : tensor<6x6x1x1x1x3xf32>) -> tensor<6x6x1x1x1x3xf32>
      %a = tensor.collapse_shape %t [[0, 1], [2, 3, 4], [5]]
          : tensor<6x6x1x1x1x3xf32> into tensor<36x1x3xf32>
      %b = tensor.collapse_shape %w [[0, 1], [2], [3]] : tensor<6x6x3x2xf32> into tensor<36x3x2xf32>
      %zeros = arith.constant dense<0.0> : tensor<36x1x2xf32>
      %c = linalg.batch_matmul ins(%a, %b : tensor<36x1x3xf32>, tensor<36x3x2xf32>)
          outs(%zeros : tensor<36x1x2xf32>) -> tensor<36x1x2xf32>
      %tiles = tensor.expand_shape %c [[0, 1], [2, 3, 4], [5]] output_shape [6, 6, 1, 1, 1, 2]
          : tensor<36x1x2xf32> into tensor<6x6x1x1x1x2xf32>
      %start = arith.constant dense<0.0> : !R0
      %r0 = linalg.winograd_output_transform fmr(F_4_3) ins(%tiles : tensor<6x6x1x1x1x2xf32>)
          outs(%start : !R0) -> !R0"""
    mlir.check_body(body, [x, w], [np.einsum("nhwcij,fijc->nhwf", view, w)], atol=1e-3)


def test_every_op_is_tested():
    elsewhere = {"generic", "index", "pack", "unpack"}
    elsewhere |= {f"winograd_{part}_transform" for part in ("filter", "input", "output")}
    tested = {f"linalg.{op}" for op in elsewhere | {each.id for each in CASES}}
    assert documented_ops("linalg") == tested
