"""Rules for elementwise ops, reductions, scans and sorts. Each makes a tensor from `x`."""

import math

import numpy as np

from tests.generated.program import TYPES, require
from tests.graphs import code


def _other(p, x):
    """An operand that broadcasts to `x`."""
    if x.rank == 0 or p.chance():
        return p.partner(x.shape, x.dtype)
    return p.partner([p.pick([1, size]) for size in x.shape][p.pick(range(x.rank + 1)) :], x.dtype)


def _either_way(p, op, x):
    return getattr(p, op)(*[x, _other(p, x)][:: p.pick([1, -1])])


def unary(p, x):
    if x.dtype == bool:
        return p.Not(x)
    if not x.is_float:
        return getattr(p, p.pick(["Neg", "Abs", "Sign", "BitwiseNot", "Relu"]))(x)
    smooth = ["Tanh", "Sigmoid", "Erf", "Cos", "Sin", "HardSwish", "Softplus", "Gelu", "LeakyRelu"]
    op = p.pick([*smooth, "Relu", "Relu", "Neg", "Abs", "Floor", "Ceil", "Round", "Sign"])
    return getattr(p, op)(x, gain=1.5)


def of_a_positive(p, x):
    require(x.is_float)
    positive = p.Add(p.Abs(x), 1.0)
    if p.chance(0.3):
        return p.Div(_other(p, x), positive, gain=5)
    if p.chance(0.3):
        return p.Exp(p.Neg(positive))
    return getattr(p, p.pick(["Log", "Sqrt", "Reciprocal"]))(positive)


def binary(p, x):
    if x.dtype == bool:
        return _either_way(p, p.pick(["And", "Or", "Xor"]), x)
    bitwise = [] if x.is_float else ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]
    return _either_way(p, p.pick(["Add", "Add", "Sub", "Mul", "Max", "Min", *bitwise]), x)


def with_a_number(p, x):
    require(x.dtype != bool)
    if p.chance(0.3):
        return p.Clip(x, p.pick([-1.0, 0.0]), p.pick([1.0, 6.0]))
    return getattr(p, p.pick(["Add", "Sub", "Mul", "Max"]))(x, p.pick([0.0, 1.0, -1.0, 0.5, 2.0]))


def divide_integers(p, x):
    require(x.dtype.kind in "iu")
    shape = x.shape[p.pick(range(x.rank + 1)) :]
    if x.dtype.kind == "u" and p.chance():
        counts = p.source(p.random.integers(0, 8 * x.dtype.itemsize, shape, x.dtype))
        return p.BitShift(x, counts, direction=p.pick(["LEFT", "RIGHT"]))
    choices = np.array([1, 2, 3, 7, 64, *[-2, -5] * (x.dtype.kind == "i")], x.dtype)
    return p.pick([p.Div, p.Mod])(x, p.source(p.random.choice(choices, shape)))


def compare(p, x):
    mask = _either_way(p, p.pick(["Less", "LessOrEqual", "Greater", "Equal"]), x)
    return p.pick([mask, p.Where(mask, x, _other(p, x))])


def cast(p, x):
    dtype = p.pick(TYPES)
    is_float = dtype.kind not in "iub"
    if x.is_float and dtype.kind == "u":
        x = p.Abs(x)
    if x.dtype.kind in "iu" and is_float:
        x = p.Mod(x, np.array(p.pick([5, -3 if x.dtype.kind == "i" else 3]), x.dtype))
    return p.Cast(x, to=code(dtype))


def _small(p, x):
    """The oracle's sums of integers do not wrap around."""
    return x if x.is_float else p.Mod(x, np.array(3, x.dtype))


def reduce(p, x):
    axes = sorted({p.axis(x) for _ in range(p.pick([1, 1, 2, 4]))})
    count, keeps = math.prod(x.shape[axis] for axis in axes), p.pick([0, 1, 1])
    op = p.pick(["ReduceMax", "ReduceMin", "ReduceSum", "ReduceMean", "ReduceLogSumExp"])
    require(op == "ReduceSum" or count > 0)
    if op == "ReduceSum":
        y = p.ReduceSum(_small(p, x), axes, keepdims=keeps, gain=math.sqrt(count) + count / 8)
    else:
        require(x.is_float or op in ("ReduceMax", "ReduceMin"))
        # The oracle adds the terms in order, so that its own error grows with their number.
        y = getattr(p, op)(x, axes, keepdims=keeps, gain=2 + count // 1024)
    return p.Sub(x, y) if keeps and p.chance() else y


def arg_reduce(p, x):
    axis = p.axis(x)
    require(x.shape[axis] > 0)
    op = p.pick([p.ArgMax, p.ArgMin])
    return op(x, axis=axis, keepdims=p.pick([0, 1]), select_last_index=p.pick([0, 1]))


def running_sum(p, x):
    axis = p.axis(x)
    flags = {"reverse": p.pick([0, 1]), "exclusive": p.pick([0, 1])}
    return p.CumSum(x, np.int64(axis), gain=1 + x.shape[axis] / 2, **flags)


def top(p, x):
    axis = p.axis(x)
    require(0 not in x.shape)
    count = p.pick([1, x.shape[axis], p.pick(range(x.shape[axis])) + 1])
    values, indices = p.TopK(x, [count], axis=axis, largest=p.pick([0, 1]), outputs=2)
    p.tensors.append(values)
    return p.pick([values, indices])


ELEMENTWISE = [unary, unary, of_a_positive, binary, binary, binary, with_a_number]
RULES = [divide_integers, compare, cast, cast, reduce, reduce, reduce, arg_reduce, running_sum, top]
