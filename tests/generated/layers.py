"""Rules for the patterns that have templates of their own. Each makes a tensor from `x`."""

import math

import numpy as np

from tests.generated.program import require
from tests.graphs import code


def softmax(p, x):
    require(0 not in x.shape[-1:])
    return p.pick([p.Softmax, p.LogSoftmax])(x, axis=p.pick([-1, p.axis(x)]), gain=2)


def normalize(p, x):
    require(x.is_float and x.rank > 0 and 0 not in x.shape)
    if p.chance(0.3):
        mean = p.ReduceMean(p.Mul(x, x), [-1])
        return p.Div(x, p.Sqrt(p.Add(mean, 1.0)), gain=2)
    scale, bias = (p.weight(x.shape[-1:], 9, x.dtype) for _ in range(2))
    # Its statistics are in f32, whatever the type.
    require(x.dtype != np.float64)
    return p.LayerNormalization(x, scale, bias, epsilon=0.5, gain=4)


def matmul(p, x):
    require(x.rank > 0)
    depth, columns = x.shape[-1], p.size()
    shape = p.pick([[depth, columns], [depth, columns], [*x.shape[:-2], depth, columns], [depth]])
    require(x.value.array.size * columns < 10**7)
    if not x.is_float:
        return p.MatMul(x, p.partner(shape, x.dtype))
    if p.chance():
        return p.MatMul(x, p.weight(shape, depth, x.dtype), terms=depth)
    scaled = p.Mul(x, max(depth, 1) ** -0.5)
    if x.rank > 1 and p.chance():
        return p.MatMul(p.partner([columns, x.shape[-2]], x.dtype), scaled, terms=x.shape[-2])
    return p.MatMul(scaled, p.partner(shape, x.dtype), terms=depth)


def gemm(p, x):
    require(x.is_float and x.rank == 2 and 0 not in x.shape)
    turns, columns = p.pick([0, 1]), p.size()
    depth = x.shape[1 - turns]
    weights, bias = p.weight([columns, depth], depth, x.dtype), p.partner([columns], x.dtype)
    return p.Gemm(x, weights, bias, transA=turns, transB=1, beta=0.5, terms=depth)


def einsum(p, x):
    require(x.is_float and x.rank > 1 and 0 not in x.shape)
    letters = list("abcdef"[: x.rank])
    shared = [str(letter) for letter in p.random.permutation(letters)[: p.pick([1, 2, 3])]]
    summed = shared[: p.pick([1, 2])]
    kept = p.random.permutation([letter for letter in [*letters, "z"] if letter not in summed])
    sizes = dict(zip(letters, x.shape, strict=True))
    depth = math.prod(sizes[letter] for letter in summed)
    other = p.weight([*map(sizes.get, shared), p.pick([1, 5, 17])], depth, x.dtype)
    equation = f"{''.join(letters)},{''.join(shared)}z->{''.join(kept)}"
    return p.Einsum(x, other, equation=equation, terms=depth)


def attention(p, x):
    require(x.is_float and x.rank > 1 and x.shape[-1] > 0)
    *batch, queries, depth = x.shape
    keys, width = p.pick([queries, p.size()]), p.pick([depth, p.size()])
    require(keys > 0 and x.value.array.size * keys < 10**7)
    shared = [p.pick([size, size, 1]) for size in batch]
    order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    k = p.Transpose(p.partner([*shared, keys, depth], x.dtype), perm=order)
    scores = p.Mul(p.MatMul(x, k, terms=depth), depth**-0.5)
    if p.chance(0.3):
        scores = p.Add(scores, p.partner([keys], x.dtype))
    elif p.chance():
        scores = p.Where(p.source(np.tri(queries, keys, dtype=bool)), scores, -math.inf)
    return p.MatMul(p.Softmax(scores), p.partner([*shared, keys, width], x.dtype), terms=4)


def _window(p, x):
    """Attributes that keep a window inside the padded image."""
    require(3 <= x.rank <= 5 and 0 not in x.shape[1:])
    kernel = [p.pick([1, 2, 3, 3, 5]) for _ in x.shape[2:]]
    pads = [p.pick([size // 2, size // 2, p.pick(range(size))]) for size in kernel * 2]
    ends = zip(x.shape[2:], kernel, pads, pads[len(kernel) :], strict=False)
    require(all(size + low + high >= taps for size, taps, low, high in ends))
    return {"kernel_shape": kernel, "strides": [p.pick([1, 1, 2]) for _ in kernel], "pads": pads}


def _filters(p, x, window):
    """The number of groups, and the shape of the weights."""
    groups = p.pick([1, 1, x.shape[1], 2 - x.shape[1] % 2])
    channels = groups * (p.pick([1, 1, 2]) if groups == x.shape[1] > 1 else min(p.size() or 1, 67))
    shape = [channels, x.shape[1] // groups, *window["kernel_shape"]]
    require(x.value.array.size * channels // groups * math.prod(shape[2:]) < 3 * 10**7)
    return groups, shape


def convolution(p, x):
    require(x.is_float)
    window = _window(p, x)
    groups, shape = _filters(p, x, window)
    depth = math.prod(shape[1:])
    bias = p.pick([None, p.weight(shape[:1], 1, x.dtype)])
    return p.Conv(x, p.weight(shape, depth, x.dtype), bias, group=groups, terms=depth, **window)


def wide_convolution(p, x):
    """Wide enough for Winograd's, whose error is larger."""
    require(x.is_float and x.rank == 4 and 0 not in x.shape[1:])
    if x.shape[1] < 16:
        x = p.Conv(x, p.weight([32, x.shape[1], 1, 1], x.shape[1], x.dtype), terms=x.shape[1])
    depth, dilation = 9 * x.shape[1], p.pick([1, 1, 2, 3])
    weights = p.weight([p.pick([24, 33, 64]), x.shape[1], 3, 3], depth, x.dtype)
    return p.Conv(x, weights, dilations=[dilation] * 2, pads=[dilation] * 4, terms=depth, gain=10)


def transposed_convolution(p, x):
    require(x.is_float and 3 <= x.rank <= 4 and 0 not in x.shape)
    taps, channels = [p.pick([2, 3]) for _ in x.shape[2:]], p.pick([1, 3, 17])
    depth = x.shape[1] * math.prod(taps)
    weights = p.weight([x.shape[1], channels, *taps], depth, x.dtype)
    return p.ConvTranspose(x, weights, strides=[p.pick([1, 2]) for _ in taps], terms=depth)


def pool(p, x):
    window = _window(p, x)
    if p.chance():
        return p.MaxPool(x, **window)
    return p.AveragePool(x, count_include_pad=p.pick([0, 1]), **window)


def resize(p, x):
    require(x.is_float and x.rank == 4 and 0 not in x.shape)
    scales = np.array([1, 1, p.pick([1, 2]), p.pick([2, 4])], np.float32)
    mode = p.pick(["nearest", "linear"])
    require(mode == "nearest" or x.dtype != np.float64)
    return p.Resize(x, None, scales, mode=mode, gain=2)


def _quantized_weight(p, shape, depth, axis):
    """Of seven bits, which the oracle's products of bytes take without saturating."""
    integers = p.random.integers(-64, 64, shape, np.int8)
    count = [shape[axis]] if p.chance() else []
    scale = np.asarray(p.random.uniform(0.5, 1, count) / 32 / math.sqrt(depth), np.float32)
    return p.DequantizeLinear(integers, scale, p.random.integers(-2, 3, count, np.int8), axis=axis)


def quantized_product(p, x):
    require(x.rank > 1 and 0 not in x.shape and x.dtype in (np.float32, np.int8, np.uint8))
    scale = np.float32(p.pick([0.03, 0.0625]))
    if x.is_float and x.value.error == 0 and p.chance():
        scale = np.float32(0.0625)  # The quotient is then exact.
        x = p.QuantizeLinear(x, scale, p.pick([np.int8(-3), np.uint8(128)]))
    if not x.is_float:
        x = p.DequantizeLinear(x, scale, np.array(p.pick([0, 5, 100]), x.dtype))
    if x.rank < 3 or p.chance():
        depth = x.shape[-1]
        return p.MatMul(x, _quantized_weight(p, [depth, p.size() or 1], depth, 1), terms=depth)
    window = _window(p, x)
    groups, shape = _filters(p, x, window)
    depth = math.prod(shape[1:])
    return p.Conv(x, _quantized_weight(p, shape, depth, 0), group=groups, terms=depth, **window)


def integer_product(p, x):
    require(x.rank > 1 and 0 not in x.shape and x.dtype.kind in "iu")
    x = p.Cast(x, to=code(np.uint8))
    zeros = [p.pick([None, np.uint8(p.pick([3, 128]))]) for _ in range(2)]
    if x.rank < 3 or p.chance():
        return p.MatMulInteger(x, p.partner([x.shape[-1], p.size() or 1], np.uint8), *zeros)
    window = _window(p, x)
    groups, shape = _filters(p, x, window)
    return p.ConvInteger(x, p.partner(shape, np.uint8), *zeros, group=groups, **window)


RULES = [
    *(softmax, normalize, matmul, matmul, gemm, einsum, attention, attention, convolution),
    *(convolution, wide_convolution, transposed_convolution, pool, resize, quantized_product),
    integer_product,
]
