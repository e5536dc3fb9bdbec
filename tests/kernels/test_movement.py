"""Maps, chains of views, and results that are placed inside other buffers."""

import numpy as np
import pytest

from tests.graphs import END


def test_maps_of_any_length(g):
    x = g.input("n")
    g.check(g.Tanh(x) * x + g.input("n"), n=[0, 1, 7, 8, 9, 31, 64, 100003])


@pytest.mark.parametrize(
    ("left", "right"),
    [((33, 1), (1, 35)), ((4, 1, 3), (50, 1)), ((2, 19, 5, 5), (19, 1, 1)), ((), (1000, 2))],
    ids=str,
)
def test_broadcast(g, left, right):
    g.check(g.Sigmoid(g.input(*left)) - g.Exp(g.input(*right)))


@pytest.mark.parametrize(
    ("shape", "permutation"),
    [
        ((131, 67), (1, 0)),
        ((2, 3, 33, 35), (0, 2, 3, 1)),
        ((2, 33, 35, 3), (0, 3, 1, 2)),
        ((5, 7, 9, 16), (2, 0, 1, 3)),
        ((2, 3, 2, 1, 2, 3, 2, 2, 3, 2), (9, 3, 5, 0, 7, 2, 8, 1, 6, 4)),
    ],
    ids=str,
)
def test_transpose(g, shape, permutation):
    g.check(g.Transpose(g.input(*shape), perm=permutation), tolerance=0)


@pytest.mark.parametrize("between", ["Identity", "Neg"])
def test_reshapes_that_do_not_factor(g, between):
    """As one index, they would take 2^40 divisions."""
    x = g.input(6, 35)
    for shape in [[14, 15], [10, 21], [7, 30], [2, 105], [35, 6]] * 8:
        x = g.Reshape(g.Transpose(getattr(g, between)(x)), shape)
    g.check(x, tolerance=0)


def test_a_chain_of_reflections(g):
    x = g.input("n")
    for _ in range(30):
        x = g.Slice(g.Pad(x, [2, 1], mode="reflect"), [1], [-1])
    g.check(x, n=[5], tolerance=0)


def test_dynamic_reshapes(g):
    x = g.input("a", "b", 6)
    swapped = g.Reshape(g.Transpose(x, perm=[1, 0, 2]), g.Shape(x))
    columns = g.Transpose(g.Reshape(swapped, [3, -1]))
    g.check(swapped + x, columns, a=[1, 3, 8], b=[1, 5, 2], tolerance=0)


def test_an_unnamed_size_is_apart_from_every_named_one(g):
    g.check(g.Concat(g.input("?"), g.input("s0"), axis=0), **{"?": [2], "s0": [3]})


def test_composed_slices(g):
    x = g.given(np.arange(10, dtype=np.float32))
    backward = g.Slice(g.Slice(x, [2], [7]), [-1], [-END], [0], [-1])
    strided = g.Slice(x, [9], [0], [0], [-3])
    assert [y.tolist() for y in g.run(backward, strided)] == [[6, 5, 4, 3, 2], [9, 6, 3]]


def test_composed_padding(g):
    x = g.Pad(g.Exp(g.input(5, "n")), [1, 2, 0, 3], 7.0)
    x = g.Pad(g.Transpose(x) + 1.0, [-1, 2, 4, -1])
    borders = [g.Pad(x, [2, 1, 1, 3], mode=mode) for mode in ("reflect", "edge", "wrap")]
    g.check(*borders, g.Slice(x, [1], [-2], [0], [2]), g.ReduceMax(x - 9.0, [0]), n=[1, 21])


def test_padding_that_would_wrap_around_is_refused(g, tensmith, tmp_path):
    model = g.model_file(g.Pad(g.input(3), [-END, -END]))
    assert "(Pad)" in tensmith("compile", model, "-o", tmp_path / "m.tsm", status=1).stderr


def test_a_symbolic_size_that_would_wrap_around_is_refused(g, tensmith, tmp_path):
    model = g.model_file(g.Tile(g.Tile(g.input("n"), [2**31]), [2**31]))
    assert "(Tile)" in tensmith("compile", model, "-o", tmp_path / "m.tsm", status=1).stderr


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_concatenate_and_split(g, axis):
    pieces = [g.input(*np.roll([size, 5, 9], axis).tolist()) for size in (3, 1, 0, 17)]
    whole = g.Concat(g.Relu(pieces[0]), *pieces, g.Exp(pieces[3]), axis=axis)
    g.check(whole, *g.Split(whole * 2.0, [2, 20, 19], axis=axis, outputs=3))


def test_one_value_in_several_concatenations(g):
    y = g.input("n", 10) @ g.weight(10, 10)
    inner = g.Concat(y, g.Tanh(y), y, axis=1)
    outer = g.Concat(g.array(1, 40), g.Concat(inner, y, axis=1), axis=0)
    g.check(y, inner, outer, g.Concat(y, y, axis=0) @ g.weight(10, 3), n=[1, 7])


def test_pieces_that_products_read_across_rows(g):
    piece = g.Tanh(g.input(6, 4, 10))
    whole = g.Concat(piece, g.Exp(g.input(6, 4, 3)), axis=2)
    g.check_fenced(whole, *(g.Reshape(piece, [-1, n]) @ g.weight(n, 20) for n in (5, 30, 40)))


def test_resizing_to_nothing(g):
    (y,) = g.run(g.Resize(g.input(4), None, [1e-30], mode="linear", antialias=1))
    assert y.shape == (0,)


def test_rotate_half(g):
    x = g.input(2, "n", 12)
    low, high = g.Split(x, axis=2, num_outputs=2, outputs=2)
    g.check(x * g.input("n", 12) + g.Concat(g.Neg(high), low, axis=2) * g.input("n", 12), n=[1, 9])


def test_two_thousand_pieces(g):
    x = g.input(3, 2)
    g.check(g.Concat(*(x * float(n % 7) for n in range(2000)), axis=1), tolerance=0)


def test_a_long_chain(g):
    """Each value is read at two places, so inlining all of them would take 2^40 steps."""
    x = g.input(64)
    for _ in range(40):
        x = (g.Slice(x, [1], [END]) + g.Slice(x, [0], [-1])) * 0.5
    g.check(x)


def test_a_long_chain_of_empty_tensors(g):
    x = g.input(0, 256)
    for _ in range(200):
        x = g.Slice(x, [1], [END], [1]) + g.Slice(x, [0], [-1], [1])
    assert g.run(x)[0].shape == (0, 56)


def test_many_operands(g):
    g.check(g.Sum(*(g.input(19) for _ in range(100))))


def test_results_that_need_no_work(g):
    x = g.input(3, 5)
    y = g.Relu(x)
    copies = [g.Identity(value) for value in (x, x, y, g.array(2, 50), 1.5)]
    g.check(y, *copies, g.Reshape(y, [15]), g.Reshape(x, [5, 3]), g.Shape(x), tolerance=0)


@pytest.mark.parametrize("axis", [0, 1])
def test_gather(g, axis):
    x, indices = g.Tanh(g.input(23, 23)), g.indices(5, 19, low=-23, high=23)
    nested = g.Gather(g.indices(23, high=23), indices)
    g.check(g.Gather(x, indices, axis=axis) + 1.0, g.GatherElements(x, nested, axis=axis))


def test_gather_never_reads_outside(g):
    (rows,) = g.run(g.Gather(g.given([1.0, 2.0, 3.0]), g.given([-(2**62), -3, -1, 3, 2**62])))
    assert rows.tolist() == [1, 1, 3, 3, 3]


@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND"])
def test_gather_from_nothing_is_refused(g, tensmith, op):
    y = getattr(g, op)(g.input("n", 1), g.given([[0]]))
    error = tensmith("run", g.model_file(y), "--input=0x1xf32", "--input=1x1xi64", status=1).stderr
    assert f'node "{y.name}"' in error


def test_scatter_leaves_its_operand_alone(g):
    x = g.input(9, 20)
    y = g.Relu(x)
    rows = g.given([[7], [0], [-4]])
    updated = g.ScatterND(y, rows, g.Slice(y, [0], [3], [0]))
    summed = g.ScatterElements(x, g.indices(30, 20, high=9), g.input(30, 20), reduction="add")
    g.check(updated + g.Slice(y, [-1], [-END], [0], [-1]), summed - x)


@pytest.mark.parametrize("size", [0, "n"])
def test_empty_tensors(g, size):
    x = g.input(size, 4)
    g.check(
        g.Relu(x @ g.weight(4, 3)),
        g.Transpose(x) @ x + 1.0,
        g.ReduceSum(x, [0]),
        g.ReduceMax(x, [0]),
        g.ReduceSum(x, [1]),
        g.Softmax(x),
        g.Pad(x, [1, 0, 2, 1], 5.0),
        g.Concat(x, g.array(2, 4), x, axis=0),
        g.CumSum(x, 0),
        g.Gather(g.input(3, 2), g.indices(size, high=3)),
        g.Conv(g.input(size, 2, 5, 5), g.weight(3, 2, 3, 3)),
        **({"n": [0, 2]} if size else {}),
    )


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_padding_of_padding(g, dtype):
    """The edges fall at each lane of a vector, and rows are masked off as well."""
    one = np.array(1, dtype)
    padded = [
        g.Pad(g.Pad(g.input(3, width, dtype=dtype), [2, inner, 1, inner]), [0, outer, 0, 1], one)
        for width in (1, 9)
        for inner, outer in [(1, 3), (4, 0), (2, 2), (5, 3), (8, 1)]
    ]
    g.check_fenced(*padded)


def test_padding_after_an_empty_sum(g):
    x = g.input("n", 4)
    g.check(g.ReduceSum(x, [0]) + g.Slice(g.Pad(x, [0, 0, 1, 0], 5.0), [0], [1], [0]), n=[0, 2])


@pytest.mark.parametrize(("width", "cut"), [(64, 32), (10, 3), (37, 36)])
def test_a_rotary_embedding_is_one_kernel(g, width, cut):
    x = g.input(3, "n", width)
    low, high = g.Slice(x, [0], [cut], [2]), g.Slice(x, [cut], [END], [2])
    y = x * g.input("n", width) + g.Concat(g.Neg(high), low, axis=2) * g.input("n", width)
    g.check(y, n=[0, 1, 19])
    assert g.kernels(y) == ["map"]


@pytest.mark.parametrize("place", [0, 2, -1])
def test_one_token_of_a_layer(g, place):
    x = g.input("batch", "length", 24)
    hidden = g.LayerNormalization(g.Relu(x @ g.weight(24, 24)) + x, g.array(24))
    mixed = g.Softmax(hidden @ g.Transpose(x, perm=[0, 2, 1])) @ x
    g.check_fenced(g.Gather(mixed + hidden, place, axis=1), batch=[1, 3, 0], length=[3, 40, 5])


def test_a_place_that_may_not_be_there(g):
    y = g.Tanh(g.input("n", 24) @ g.weight(24, 8))
    staged = g.Transpose(g.input(24, "n")) @ g.weight(24, 8)
    rows = [g.Slice(g.Pad(each, [0, 0, 6, 0]), [5], [6], [0]) for each in (y, staged)]
    g.check_fenced(*rows, n=[0, 5, 6, 9])


def test_a_cache_that_slides_many_times(g):
    cache, step = g.input("n", 4), g.input("m", 4)
    for turn in range(40):
        cache = g.Slice(g.Concat(cache, step, axis=0), [-50 - turn % 3], [END], [0])
    g.check(cache, n=[0, 3, 70], m=[1, 0, 2])
