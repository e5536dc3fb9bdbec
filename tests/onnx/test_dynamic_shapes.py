"""Symbolic sizes: arithmetic on shapes, sizes that depend on data, and the checks at a call."""

import numpy as np
import pytest

from tests.graphs import END, code


def test_arithmetic_on_shapes_leaves_no_kernel(g):
    x = g.input("batch", "length", 12)
    rows = g.Unsqueeze(g.Gather(g.Shape(x), 0) * g.Gather(g.Shape(x), 1), [0])
    y = g.Relu(g.Reshape(x, g.shape(rows, g.dim(x, 2) / 4, -1)))
    g.check(y, batch=[1, 3], length=[1, 5])
    assert g.kernels(y) == ["map"]


def test_sizes_through_floats(g):
    x = g.input("n")
    size = g.Cast(g.Shape(x), to=code(np.float32))
    sizes = g.Floor(size / 2.0), g.Ceil(size / 3.0) * 3.0, size * 0.7, g.Sqrt(size)
    g.check(*(g.ConstantOfShape(g.Cast(s, to=code(np.int64))) for s in sizes), n=[1, 6, 10, 49])


def test_sizes_as_values(g):
    x = g.input("a", "b")
    difference = g.dim(x, 0) - g.dim(x, 1)
    g.check(
        difference / 2,
        g.Mod(difference, 3),
        g.Abs(difference),
        g.Where(g.Equal(g.Shape(x), 1), -1, g.Shape(x)),
        x / g.Sqrt(g.Cast(g.Size(x), to=code(np.float32))),
        a=[1, 2, 9],
        b=[1, 7, 4],
    )


def test_expand_as_pytorch_exports_it(g):
    x = g.input("batch", "length")
    target = g.shape(g.dim(x, 0), 1, -1, g.dim(x, 1))
    target = g.Where(g.Equal(target, -1), 1, target)
    g.check(g.Expand(g.Unsqueeze(x, [1, 2]), target), batch=[1, 2], length=[3, 1])


def test_position_table_cut_to_the_length(g):
    x = g.input(2, "n", 4)
    g.check(x + g.Slice(g.array(1, 16, 4), [0], g.dim(x, 1), [1]), n=[1, 5, 16])


def test_padding_to_a_multiple(g):
    x = g.input(2, "n")
    padded = g.Pad(x, g.shape(0, 0, 0, g.Mod(4 - g.Mod(g.dim(x, 1), 4), 4)))
    g.check(g.ReduceMax(g.Reshape(padded, [2, -1, 4]), [2]), n=[1, 4, 11])


def test_any_symbol_may_be_one(g):
    g.check(
        g.input("a", "b") * g.input("c", "d"), a=[1, 3, 3], b=[9, 1, 9], c=[3, 1, 3], d=[1, 9, 9]
    )


def test_negative_padding(g):
    x = g.input("n", fill=lambda _: [1, 2, 3, 4])
    assert g.run(g.Pad(x, [-1, 1]), n=4)[0].tolist() == [2, 3, 4, 0]


def test_iota(g):
    n = g.given([5])
    square = g.Expand(g.Range(0, g.Squeeze(n), 1), g.shape(n, n))
    assert g.run(g.ReduceSum(square, keepdims=0))[0] == 50


def test_shapes_given_at_the_call(g):
    x = g.input(4, 6)
    g.check(
        g.Reshape(x, g.given([3, 8], [-1, 2], [0, 6])),
        g.Slice(x, g.given([1], [-2], [5]), g.given([END], [-1], [2]), [1]),
        g.Pad(x, g.given([0, 1, 2, 0], [-1, 0, 0, 3], [0, 0, 0, 0])),
        g.Tile(x, g.given([1, 2], [3, 1], [0, 1])),
        *g.TopK(x, g.given([1], [6], [3]), outputs=2),
        calls=3,
    )


def test_sizes_that_depend_on_data(g):
    x = g.input("n", 5)
    keep = g.Greater(g.ReduceSum(x, [1], keepdims=0), 1.0)
    kept = g.Compress(x, keep, axis=0)
    found = g.GatherND(x, g.Transpose(g.NonZero(g.Greater(x, 0.5))))
    g.check(kept @ g.weight(5, 3), g.ReduceSum(kept, [0]), g.Exp(found), n=[1, 2, 40])


def test_resize_to_another_tensor(g):
    x, like = g.input(1, 2, "h", "w"), g.input(1, 2, "rows", "columns")
    y = g.Resize(x, None, None, g.Shape(like), mode="linear") + like
    g.check(
        y, g.Resize(x, None, [1.0, 1.0, 1.5, 2.2]), h=[2, 5], w=[3, 9], rows=[4, 3], columns=[6, 20]
    )


# A function to the result, the shapes of a call that cannot work, and what the error says.
BAD_CALLS = {
    "one symbol": (lambda g: g.input("n") + g.input("n"), ["2", "3"], ["n", "2", "3"]),
    "broadcast": (lambda g: g.input("a") + g.input("b"), ["2", "3"], ['node "add', "2 and 3"]),
    "product": (lambda g: g.input(2, "k") @ g.weight(4, 9), ["2x5"], ['node "matmul', "5 and 4"]),
    "reshape": (lambda g: g.Reshape(g.input("n"), [-1, 4]), ["6"], ['node "reshape', "6"]),
    "window": (
        lambda g: g.Conv(g.input(1, 1, "n"), g.weight(1, 1, 5)),
        ["1x1x3"],
        ['node "conv', "window of 5"],
    ),
    "table": (
        lambda g: (x := g.input("n")) + g.Slice(g.array(50), [0], g.Shape(x)),
        ["51"],
        ['node "add', "51 and 50"],
    ),
}


@pytest.mark.parametrize("name", BAD_CALLS)
def test_a_call_with_impossible_sizes(g, tensmith, name):
    build, shapes, words = BAD_CALLS[name]
    inputs = [f"--input={shape}xf32" for shape in shapes]
    error = tensmith("run", g.model_file(build(g)), *inputs, status=1).stderr
    assert all(word in error for word in words), error
