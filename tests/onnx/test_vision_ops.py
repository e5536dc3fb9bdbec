"""Detection and warping ops, on more than the few boxes and pixels of ONNX's own tests."""

import pytest


def boxes(g, *shape, extent):
    return g.input(*shape, 4, fill=lambda sizes: g.random.uniform(-2, extent, sizes))


def test_non_max_suppression(g):
    x = boxes(g, 2, "n", extent=10)
    # Many scores are equal.
    scores = g.input(2, 3, "n", fill=lambda sizes: g.random.integers(0, 40, sizes) / 40)
    g.check(
        g.NonMaxSuppression(x, scores, g.given([5], [2**63 - 1], [9]), [0.3], [0.5]),
        g.NonMaxSuppression(g.Abs(x), scores, [50], [0.1], center_point_box=1),
        g.NonMaxSuppression(x, scores, [5], [0.3], [2.0]),
        n=[1, 300, 40],
    )


def test_pooling_regions(g):
    x, corners = g.input(2, 3, 9, 12), boxes(g, "n", extent=26)
    regions = g.Concat(
        *(op(*g.Split(corners, [2, 2], axis=1, outputs=2)) for op in (g.Min, g.Max)), axis=1
    )
    images = g.indices("n", high=2)
    options = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    g.opset = 21
    g.check(
        g.RoiAlign(x, regions, images, **options),
        g.RoiAlign(x, regions, images, mode="max", **options),
        g.RoiAlign(
            x,
            corners,
            images,
            sampling_ratio=2,
            coordinate_transformation_mode="output_half_pixel",
            **options,
        ),
        g.MaxRoiPool(
            x,
            g.Concat(g.Unsqueeze(g.CastLike(images, x), [1]), regions, axis=1),
            pooled_shape=[2, 3],
            spatial_scale=0.5,
        ),
        n=[1, 30],
    )


@pytest.mark.parametrize("outside", ["zeros", "border", "reflection"])
def test_grid_sample(g, outside):
    x, grid = g.input(2, 2, 4, 5), g.input(2, 6, 7, 2)
    g.check(
        *(
            g.GridSample(x, grid, mode=mode, padding_mode=outside, align_corners=corners)
            for mode in ("nearest", "linear", "cubic")
            for corners in (0, 1)
        )
    )


def test_deformable_convolution(g):
    operands = [g.input("n", 4, 7, 6), g.weight(6, 2, 3, 2), g.input("n", 24, 4, 5), g.array(6)]
    options = {"group": 2, "offset_group": 2, "strides": [2, 1], "dilations": [1, 2]}
    y = g.DeformConv(*operands, g.input("n", 12, 4, 5), pads=[1, 0, 1, 1], **options)
    g.check(y, n=[1, 2])


def test_unpooling_and_folding(g):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    g.opset = 21
    unpooled = g.MaxUnpool(*g.MaxPool(g.input("n", 2, 4, 6), outputs=2, **window), **window)
    options = {"strides": [2, 3], "pads": [1, 0, 0, 2], "dilations": [2, 1]}
    g.check(unpooled, g.Col2Im(g.input("n", 12, 9), [7, 8], [2, 3], **options), n=[1, 3])
