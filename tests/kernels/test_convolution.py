"""Convolutions and pools, alone and in the blocks that networks are made of."""

import numpy as np
import pytest

from tests.graphs import END

# Winograd's transforms lose a few bits.
TOLERANCE = 2e-4


def conv(g, x, inputs, outputs, kernel=(3, 3), group=1, bias=True, **attributes):
    """Keeps the size of the image, unless the attributes say otherwise."""
    if "pads" not in attributes and "auto_pad" not in attributes:
        attributes["pads"] = [size // 2 for size in kernel] * 2
    weights = g.weight(outputs, inputs // group, *kernel)
    return g.Conv(x, weights, g.array(outputs) if bias else None, group=group, **attributes)


def batch_norm(g, x, channels):
    scale, shift, mean, variance = (g.array(channels) for _ in range(4))
    return g.BatchNormalization(x, scale, shift, mean, np.abs(variance) + 0.5)


# Input shape, result channels, kernel, attributes.
CONVOLUTIONS = {
    "pointwise": ((2, 19, 7, 9), 37, (1, 1), {}),
    "pointwise stride 2": ((1, 32, 9, 10), 48, (1, 1), {"strides": [2, 2]}),
    "pointwise padded": ((1, 8, 5, 6), 16, (1, 1), {"pads": [1, 2, 0, 1]}),
    "stem": ((1, 3, 45, 38), 24, (7, 7), {"strides": [2, 2]}),
    "patches": ((2, 3, 32, 48), 40, (16, 16), {"strides": [16, 16], "pads": [0] * 4}),
    "one channel": ((1, 1, 20, 23), 1, (3, 3), {}),
    "odd channels": ((2, 13, 11, 7), 29, (3, 3), {}),
    "stride 2": ((1, 32, 15, 16), 64, (3, 3), {"strides": [2, 2]}),
    "uneven strides": ((1, 5, 17, 19), 18, (2, 4), {"strides": [3, 2]}),
    "dilated": ((1, 16, 14, 15), 20, (3, 3), {"dilations": [2, 3], "pads": [2, 3, 2, 3]}),
    "dilated past the image": ((1, 8, 5, 5), 8, (3, 3), {"dilations": [6, 6], "pads": [6] * 4}),
    "asymmetric padding": ((1, 6, 9, 10), 17, (3, 5), {"pads": [0, 3, 2, 1]}),
    "padding wider than the kernel": ((1, 4, 3, 3), 9, (2, 2), {"pads": [3, 4, 4, 3]}),
    "same upper": ((1, 7, 10, 11), 9, (4, 3), {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    "same lower": ((1, 7, 10, 11), 9, (4, 2), {"auto_pad": "SAME_LOWER"}),
    "one pixel": ((3, 40, 1, 1), 33, (3, 3), {}),
    "kernel as large as the image": ((2, 9, 6, 5), 21, (6, 5), {"pads": [0] * 4}),
    "1x7": ((1, 16, 9, 9), 24, (1, 7), {}),
    "7x1": ((1, 16, 9, 9), 24, (7, 1), {}),
    "2 groups": ((2, 12, 8, 9), 34, (3, 3), {"group": 2}),
    "32 groups": ((1, 128, 7, 7), 128, (3, 3), {"group": 32}),
    "pointwise groups": ((1, 30, 6, 7), 60, (1, 1), {"group": 3}),
    "groups to one channel": ((1, 40, 6, 7), 20, (3, 3), {"group": 20}),
    "depthwise": ((2, 32, 13, 14), 32, (3, 3), {"group": 32}),
    "depthwise odd": ((1, 19, 9, 23), 19, (5, 5), {"group": 19, "strides": [2, 2]}),
    "depthwise few": ((1, 3, 30, 31), 3, (3, 3), {"group": 3, "pads": [0, 0, 1, 1]}),
    "depthwise dilated": ((1, 24, 12, 12), 24, (3, 3), {"group": 24, "dilations": [2, 2]}),
    "depthwise large": ((1, 16, 7, 7), 16, (13, 13), {"group": 16}),
    "depthwise multiplier": ((1, 10, 8, 9), 30, (3, 3), {"group": 10}),
    "1d": ((2, 11, 101), 23, (5,), {"strides": [2]}),
    "1d causal": ((1, 16, 50), 16, (3,), {"dilations": [8], "pads": [16, 0]}),
    "1d audio": ((1, 1, 2000), 32, (400,), {"strides": [160], "pads": [0, 0]}),
    "1d depthwise": ((2, 40, 37), 40, (31,), {"group": 40}),
    "1d long groups": ((1, 1024, 39), 1024, (128,), {"group": 16}),
    "3d": ((1, 5, 6, 7, 8), 18, (3, 3, 3), {"strides": [1, 2, 1]}),
    "3d depthwise": ((1, 17, 4, 6, 7), 17, (3, 1, 3), {"group": 17}),
    "winograd": ((1, 64, 56, 56), 64, (3, 3), {}),
    "winograd ragged": ((2, 67, 29, 31), 83, (3, 3), {}),
    "winograd unpadded": ((1, 96, 30, 21), 128, (3, 3), {"pads": [0] * 4}),
    "winograd lopsided": ((1, 128, 14, 14), 128, (3, 3), {"pads": [2, 0, 0, 1]}),
    "winograd dilated": ((1, 64, 37, 41), 70, (3, 3), {"dilations": [2, 2], "pads": [2] * 4}),
    "winograd one row": ((5, 64, 1, 90), 64, (3, 3), {}),
    "winograd small": ((1, 256, 7, 7), 256, (3, 3), {}),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(g, name):
    shape, outputs, kernel, attributes = CONVOLUTIONS[name]
    y = conv(g, g.input(*shape), shape[1], outputs, kernel, **attributes)
    g.check_fenced(y, tolerance=TOLERANCE)


@pytest.mark.full
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution_of_any_size(g, name):
    shape, outputs, kernel, attributes = CONVOLUTIONS[name]
    spatial = dict(zip("hwd", shape[2:], strict=False))
    x = g.Tanh(g.input("n", shape[1], *spatial))
    y = g.Relu(conv(g, x, shape[1], outputs, kernel, **attributes))
    sizes = {axis: [size, size + 5] for axis, size in spatial.items()}
    g.check(y, tolerance=TOLERANCE, n=[1, 2], **sizes)


@pytest.mark.parametrize("group", [1, 2, 18])
def test_weights_given_at_the_call(g, group):
    weights = g.input(18, 18 // group, 3, 3)
    g.check(g.Conv(g.input(2, 18, 9, 10), weights, g.input(18), group=group, pads=[1] * 4))


def test_operands_made_of_one_scalar(g):
    scalar = g.input()
    image, weights = g.input(1, 16, 9, 10), g.input(16, 16, 3, 3)
    flat_image, flat_weights = g.Expand(scalar, [1, 16, 9, 10]), g.Expand(scalar, [16, 16, 3, 3])
    g.check(
        g.Conv(flat_image, weights, pads=[1] * 4),
        g.Conv(flat_image, g.weight(16, 16, 3, 3), pads=[1] * 4),
        g.Conv(flat_image, g.weight(16, 1, 3, 3), pads=[1] * 4, group=16),
        g.Conv(image, flat_weights, pads=[1] * 4),
        g.ConvTranspose(flat_image, flat_weights, strides=[2, 2]),
        g.AveragePool(flat_image, kernel_shape=[3, 3], pads=[1] * 4),
        flat_image @ g.Expand(scalar, [10, 33]),
        tolerance=TOLERANCE,
    )


def test_every_size_dynamic(g):
    y = g.Conv(g.input("n", "c", "h", 9), g.input("o", "c", "k", 3), pads=[1] * 4)
    g.check_fenced(y, n=[1, 2, 1], c=[1, 19, 900], h=[3, 8, 2], o=[1, 35, 3], k=[1, 4, 2])


TRANSPOSED = {
    "2x2 stride 2": ((1, 24, 7, 9), 17, (2, 2), {"strides": [2, 2]}),
    "4x4 stride 2": ((2, 16, 6, 5), 32, (4, 4), {"strides": [2, 2], "pads": [1] * 4}),
    "output padding": (
        (1, 9, 6, 7),
        5,
        (3, 3),
        {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]},
    ),
    "stride 1": ((1, 7, 6, 7), 19, (3, 2), {"dilations": [2, 1], "pads": [1, 0, 0, 1]}),
    "holes": ((1, 4, 5, 5), 6, (2, 3), {"strides": [3, 2], "dilations": [1, 2]}),
    "groups": ((1, 12, 5, 6), 18, (3, 3), {"strides": [2, 2], "group": 3}),
    "depthwise": ((1, 20, 5, 6), 20, (4, 4), {"strides": [2, 2], "group": 20, "pads": [1] * 4}),
    "1d": ((1, 32, 19), 16, (16,), {"strides": [8], "pads": [4, 4]}),
    "3d": ((1, 6, 3, 4, 5), 7, (2, 3, 2), {"strides": [2, 2, 2]}),
}


@pytest.mark.parametrize("name", TRANSPOSED)
def test_transposed_convolution(g, name):
    shape, outputs, kernel, attributes = TRANSPOSED[name]
    weights = g.weight(shape[1], outputs // attributes.get("group", 1), *kernel)
    g.check(g.Relu(g.ConvTranspose(g.input(*shape), weights, g.array(outputs), **attributes)))


POOLS = {
    "2x2": ((2, 16, 10, 12), {"kernel_shape": [2, 2], "strides": [2, 2]}),
    "padded": ((1, 19, 11, 14), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
    "ceiling": ((1, 5, 10, 13), {"kernel_shape": [3, 2], "strides": [2, 2], "ceil_mode": 1}),
    "asymmetric": ((1, 3, 7, 9), {"kernel_shape": [3, 4], "pads": [0, 3, 2, 1]}),
    "dilated": ((1, 8, 12, 12), {"kernel_shape": [2, 3], "dilations": [3, 2]}),
    "1d": ((2, 33, 41), {"kernel_shape": [5], "strides": [3], "pads": [2, 2]}),
    "3d": ((1, 9, 5, 6, 7), {"kernel_shape": [2, 3, 2], "auto_pad": "SAME_UPPER"}),
}


@pytest.mark.parametrize("name", POOLS)
def test_pool(g, name):
    shape, window = POOLS[name]
    x = g.input(*shape)
    # All negative, so that padding read as zero would win; and in a convolution's layout.
    y = conv(g, x, shape[1], shape[1], [1] * (len(shape) - 2)) - 20.0
    g.check(
        *g.MaxPool(x, outputs=2, **window),
        g.MaxPool(y, **window),
        g.AveragePool(y, **window),
        g.AveragePool(x, count_include_pad=1, **window),
    )


def residual(g, x):
    y = g.Relu(batch_norm(g, conv(g, x, 24, 24, bias=False), 24))
    return g.Relu(batch_norm(g, conv(g, y, 24, 24), 24) + x)


def inverted_residual(g, x):
    y = g.Clip(conv(g, x, 24, 72, (1, 1)), 0.0, 6.0)
    return conv(g, g.HardSwish(conv(g, y, 72, 72, group=72)), 72, 24, (1, 1)) + x


def squeeze_excite(g, x):
    y = conv(g, x, 24, 40)
    squeezed = g.Relu(conv(g, g.GlobalAveragePool(y), 40, 10, (1, 1)))
    return conv(g, y * g.Sigmoid(conv(g, squeezed, 10, 40, (1, 1))), 40, 8, (1, 1))


def dense(g, x):
    for channels in (24, 36, 48):
        # The norm comes before the padding, which must stay zero.
        x = g.Concat(x, conv(g, g.Relu(batch_norm(g, x, channels)), channels, 12), axis=1)
    return g.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2])


def norm_before_padding(g, x):
    return conv(g, batch_norm(g, x, 24), 24, 9) + conv(g, x * 2.0 + 1.0, 24, 9)


def shuffle(g, x):
    for _ in range(2):
        kept, y = g.Split(x, axis=1, num_outputs=2, outputs=2)
        x = g.Concat(kept, g.Relu(conv(g, conv(g, y, 12, 12, group=12), 12, 12, (1, 1))), axis=1)
        pairs = g.Reshape(x, g.shape(g.dim(x, 0), 2, 12, g.dim(x, 2), g.dim(x, 3)))
        x = g.Reshape(g.Transpose(pairs, perm=[0, 2, 1, 3, 4]), g.Shape(x))
    return x


def inception(g, x):
    pooled = g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4)
    branches = conv(g, x, 24, 7, (1, 1)), conv(g, x, 24, 9, (1, 1)), conv(g, x, 24, 5, (5, 5))
    return conv(g, g.Relu(g.Concat(*branches, pooled, axis=1)), 45, 16)


def convnext(g, x):
    y = g.Transpose(conv(g, x, 24, 24, (7, 7), group=24), perm=[0, 2, 3, 1])
    y = g.Gelu(g.LayerNormalization(y, g.array(24), g.array(24)) @ g.weight(24, 50))
    return g.Transpose(y @ g.weight(50, 24), perm=[0, 3, 1, 2]) + x


def u_net(g, x):
    low = conv(g, g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), 24, 16)
    nearest = g.Resize(low, None, [1.0, 1.0, 2.0, 2.0], mode="nearest")
    linear = g.Resize(low, None, [1.0, 1.0, 2.0, 2.0], mode="linear")
    learned = g.ConvTranspose(low, g.weight(16, 8, 2, 2), strides=[2, 2])
    return conv(g, g.Concat(x, nearest, linear, learned, axis=1), 64, 3)


def style(g, x):
    y = conv(g, g.Pad(x, [0, 0, 1, 1] * 2, mode="reflect"), 24, 16, pads=[0] * 4)
    y = g.PRelu(g.InstanceNormalization(y, g.array(16), g.array(16)), g.array(16, 1, 1))
    y = g.GroupNormalization(conv(g, y, 16, 12), g.array(12), g.array(12), num_groups=3)
    return g.DepthToSpace(y, blocksize=2, mode="CRD")


def focus(g, x):
    corners = [g.Slice(x, [r, c], [END, END], [2, 3], [2, 2]) for r in (0, 1) for c in (0, 1)]
    y = conv(g, g.Pad(g.Concat(*corners, axis=1), [0, 0, 0, 0, 0, 0, 1, 1]), 96, 18)
    return g.Softmax(g.Reshape(g.Transpose(y, perm=[0, 2, 3, 1]), [0, -1, 6]))


def classifier(g, x):
    y = g.Relu(conv(g, x, 24, 20, strides=[2, 2]))
    corner = g.Flatten(g.Slice(y, [0, 0], [2, 2], [2, 3]))
    return corner @ g.weight(80, 10) + g.Flatten(g.GlobalMaxPool(y)) @ g.weight(20, 10)


BLOCKS = [
    residual,
    inverted_residual,
    squeeze_excite,
    dense,
    norm_before_padding,
    shuffle,
    inception,
    convnext,
    u_net,
    style,
    focus,
    classifier,
]


@pytest.mark.parametrize("block", BLOCKS)
def test_block(g, block):
    g.check(block(g, g.input(2, 24, 14, 18)), tolerance=TOLERANCE)


@pytest.mark.parametrize("block", BLOCKS)
def test_block_of_any_size(g, block):
    y = block(g, g.input("n", 24, "h", "w"))
    g.check(y, tolerance=TOLERANCE, n=[1, 3], h=[4, 10], w=[4, 26])


def test_winograd_of_any_size(g):
    y = conv(g, g.Tanh(g.input("n", 35, "h", "w")), 35, 67)
    g.check(y, tolerance=TOLERANCE, n=[1, 2, 0, 1], h=[1, 7, 3, 47], w=[1, 2, 3, 53])


def test_winograd_keeps_nan_near_its_pixel(g):
    image = g.array(1, 64, 40, 40)
    image[0, 5, 19, 20] = np.nan
    (y,) = g.run(conv(g, g.given(image), 64, 64))
    assert np.isnan(y[..., 18:21, 19:22]).all()
    y[..., 16:23, 17:24] = 0
    assert np.isfinite(y).all()


def test_winograd_with_fused_neighbours(g):
    x = g.input("n", 64, 30, 26)
    y = g.Relu(batch_norm(g, conv(g, g.Sigmoid(x), 64, 96), 96))
    z = g.Relu(conv(g, y, 96, 64) + x)
    pooled = g.MaxPool(z, kernel_shape=[2, 2], strides=[2, 2])
    g.check(g.Concat(y, z, axis=1), pooled, tolerance=TOLERANCE, n=[1, 3])


def test_depthwise_channels_that_end_in_part_of_a_vector(g, level):
    """They are many enough to be cut into tasks."""
    x = g.Conv(g.input(1, 8, 5, 32), g.weight(203, 8, 1, 1))
    x = g.Conv(x, g.weight(203, 1, 3, 3), group=203, pads=[1] * 4)
    g.check(g.Conv(x, g.weight(16, 203, 1, 1)))
