"""Networks of a real size on Vulkan: MobileNetV2, and a transformer as large as MiniLM."""

import numpy as np
import pytest

from tests.graphs import assert_close

# Expansion, channels, repeats and first stride.
STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


def mobilenet(g):
    def layer(x, inputs, outputs, taps=1, stride=1, groups=1, clips=True):
        weights = g.weight(outputs, inputs // groups, taps, taps) * np.float32(1.4 if clips else 1)
        y = g.Conv(
            x,
            weights,
            g.array(outputs) / 8,
            group=groups,
            strides=[stride] * 2,
            pads=[taps // 2] * 4,
        )
        return g.Clip(y, 0.0, 6.0) if clips else y

    x, width = layer(g.input(1, 3, 224, 224), 3, 32, 3, 2), 32
    for expansion, channels, repeats, first_stride in STAGES:
        for n in range(repeats):
            inner = width * expansion
            y = layer(layer(x, width, inner), inner, inner, 3, 1 if n else first_stride, inner)
            y = layer(y, inner, channels, clips=False)
            x, width = x + y if n else y, channels
    return g.Flatten(g.GlobalAveragePool(layer(x, width, 1280))) @ g.weight(1280, 1000)


def transformer(g, width=384, heads=12):
    x = g.Gather(g.array(1000, width), g.indices("batch", "length", high=1000))
    mask = g.Unsqueeze(g.input("batch", "length"), [1, 2])
    for _ in range(6):
        q, k, v = (
            g.Transpose(
                g.Reshape(x @ g.weight(width, width), [0, 0, heads, width // heads]), perm=order
            )
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        y = g.Reshape(
            g.Transpose(g.Softmax(q @ k / 6.0 + mask) @ v, perm=[0, 2, 1, 3]), [0, 0, width]
        )
        x = g.LayerNormalization(x + y @ g.weight(width, width), g.array(width) / 8 + 1)
        y = g.Gelu(x @ g.weight(width, 4 * width)) @ g.weight(4 * width, width)
        x = g.LayerNormalization(x + y, g.array(width) / 8 + 1)
    return x


@pytest.mark.parametrize("network", [mobilenet, transformer])
@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-4), ("f16", 1e-2)])
def test_network(tensmith, vulkan, g, oracle, validate, tmp_path, network, precision, tolerance):
    model, feeds = g.model(network(g)), g.feeds(batch=2, length=45)
    flags = "--target=vulkan", f"--precision={precision}", f"--dump={tmp_path}"
    assert_close(tensmith.run(model, feeds, *flags), oracle(model, feeds), tolerance)
    validate(tmp_path)
