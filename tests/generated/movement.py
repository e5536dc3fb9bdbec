"""Rules that move elements of any type. Each makes a tensor from `x`."""

import math

import numpy as np
from onnx import numpy_helper

from tests.generated.program import require, resized
from tests.graphs import END, code


def transpose(p, x):
    require(x.rank > 1)
    return p.Transpose(x, perm=p.random.permutation(x.rank).tolist())


def reshape(p, x):
    start = p.axis(x)
    end = p.pick(range(start, x.rank)) + 1
    count = math.prod(x.shape[start:end])
    factor = p.pick([n for n in range(1, 40) if count % n == 0])
    middle = p.pick([[count], [factor, count // factor], [count // factor, factor]])
    if 0 in x.shape:
        return p.Reshape(x, x.shape[:start] + middle + x.shape[end:], allowzero=1)
    target = [0] * start + middle[:-1] + [-1]
    if p.chance():
        return p.Reshape(x, target + x.shape[end:])
    return p.Reshape(x, p.Concat(target, p.Shape(x, start=end), axis=0))


def transpose_in_place(p, x):
    """Divisions of indices that do not cancel."""
    return p.Reshape(transpose(p, x), p.Shape(x), allowzero=1)


def expand(p, x):
    axis, size = p.pick(range(x.rank + 1)), p.pick([1, 2, 3, 17])
    target = [size if n == axis else 1 for n in range(x.rank + 1)]
    return p.Expand(p.Unsqueeze(x, [axis]), target)


def squeeze(p, x):
    return p.Squeeze(x, [p.pick([axis for axis, size in enumerate(x.shape) if size == 1])])


def slice_(p, x):
    axis, step = p.axis(x), p.pick([1, 1, 2, 3, -1, -2])
    size = x.shape[axis]
    bounds = [p.pick(range(-size - 2, size + 3)), p.pick([END, -END, *range(-size - 2, size + 3)])]
    if p.chance():
        bounds = [p.pick(range(size // 2 + 1)), END] if step > 0 else [-1, -END]
    # Backwards, the oracle takes the largest end for the smallest.
    require(step > 0 or bounds[1] != END)
    start, end = (p.given([n], is_static=True) if p.chance(0.1) else [n] for n in bounds)
    y = p.Slice(x, start, end, [axis], [step])
    require(y.shape[axis] > 0 or p.empty_share)
    return y


def split(p, x):
    axis = p.axis(x)
    cut = p.pick(range(1, x.shape[axis]))
    first, second = p.Split(x, [cut, x.shape[axis] - cut], axis=axis, outputs=2)
    p.tensors.append(first)
    return p.pick([second, p.Concat(second, first, axis=axis)])


def pad(p, x):
    axes = sorted({p.axis(x), p.axis(x)})
    least = min(x.shape[axis] for axis in axes)
    modes = ["constant", "constant", *["edge", "wrap", "reflect"] * (least > 3)]
    mode = p.pick(modes)
    amounts = [p.pick([0, 1, 3, -1 if mode == "constant" and least > 2 else 2]) for _ in axes * 2]
    return p.Pad(x, amounts, p.pick([None, 1.5]), axes, mode=mode)


def concatenate(p, x):
    axis = p.axis(x)
    sizes = [p.pick([x.shape[axis], p.size()]) for _ in range(p.pick([1, 1, 2, 3]))]
    pieces = [p.partner(resized(x, axis, size), x.dtype) for size in sizes]
    pieces.insert(p.pick(range(len(pieces) + 1)), x)
    return p.Concat(*pieces, axis=axis)


def tile(p, x):
    require(x.rank > 0)
    return p.Tile(x, [p.pick([1, 1, 2, 3]) for _ in x.shape])


def triangle(p, x):
    require(x.rank > 1)
    return p.Trilu(x, p.pick([None, np.int64(-1), np.int64(2)]), upper=p.pick([0, 1]))


def shuffle_pixels(p, x):
    require(x.rank == 4 and 0 not in x.shape)
    if x.shape[1] % 4 == 0:
        return p.DepthToSpace(x, blocksize=2, mode=p.pick(["DCR", "CRD"]))
    require(x.shape[2] % 2 == x.shape[3] % 2 == 0)
    return p.SpaceToDepth(x, blocksize=2)


def _indices(p, shape, size):
    require(size > 0)
    return p.source(p.random.integers(-size, size, shape, p.pick([np.int64, np.int32])))


def gather(p, x):
    axis = p.axis(x)
    shape = [p.size() for _ in range(p.pick([0, 1, 1, 2]))]
    require(math.prod(shape) * x.value.array.size < 10**7)
    return p.Gather(x, _indices(p, shape, x.shape[axis]), axis=axis)


def gather_elements(p, x):
    axis = p.axis(x)
    require(x.value.array.size * 67 < 10**6)
    indices = _indices(p, resized(x, axis, min(p.size(), 67)), x.shape[axis])
    return p.GatherElements(x, indices, axis=axis)


def look_up(p, x):
    """`x` is the indices."""
    require(x.dtype.kind in "iu" and x.value.array.size < 5000)
    rows = p.pick([2, 7, 100])
    indices = p.Cast(p.Mod(x, np.array(rows, x.dtype)), to=code(np.int64))
    return p.Gather(p.partner([rows, p.pick([1, 3, 8])], np.float32), indices)


def scatter_rows(p, x):
    require(x.rank > 0 and 0 not in x.shape)
    rows = p.random.permutation(x.shape[0])[: p.pick([1, 3, 17]), None]
    return p.ScatterND(x, p.source(rows), p.partner(resized(x, 0, len(rows)), x.dtype))


def scatter_elements(p, x):
    """Several updates fall on one element."""
    axis = p.axis(x)
    require(x.dtype != bool)
    shape = resized(x, axis, p.pick([1, 2, 9]))
    updates = p.partner(shape, x.dtype)
    indices, reduction = _indices(p, shape, x.shape[axis]), p.pick(["add", "max", "min"])
    return p.ScatterElements(x, indices, updates, axis=axis, reduction=reduction, gain=shape[axis])


def compress(p, x):
    """A size that depends on the data."""
    axis = p.axis(x)
    mask = p.given(p.array([x.shape[axis]], bool))
    require(mask.value.array.any() or p.empty_share)
    if p.chance():
        return p.Compress(x, mask, axis=axis)
    return p.Gather(x, p.Squeeze(p.NonZero(mask), [0]), axis=axis)


def select(p, x):
    masks = [y for y in p.tensors if (y.shape, y.dtype) == (x.shape, bool)]
    mask = p.pick(masks) if masks else p.source(p.array([p.pick([1, n]) for n in x.shape], bool))
    return p.Where(mask, *[x, p.partner(x.shape, x.dtype)][:: p.pick([1, -1])])


def select_by_position(p, x):
    axis = p.axis(x)
    positions = p.Range(np.int64(0), p.Gather(p.Shape(x), np.int64(axis)), np.int64(1))
    is_chosen = p.Less(p.Mod(positions, np.int64(p.pick([2, 3, 5]))), np.int64(p.pick([1, 2])))
    mask = p.Unsqueeze(is_chosen, [n for n in range(x.rank) if n != axis])
    ones = p.ConstantOfShape(p.Shape(x), value=numpy_helper.from_array(np.ones(1, np.int32)))
    return p.Where(mask, x, p.Cast(ones, to=code(x.dtype)))


RULES = [
    *(transpose, transpose, reshape, reshape, transpose_in_place, expand, squeeze, slice_, slice_),
    *(split, pad, concatenate, concatenate, tile, triangle, shuffle_pixels, gather),
    *(gather_elements, look_up, scatter_rows, scatter_elements, compress, select),
    select_by_position,
]
