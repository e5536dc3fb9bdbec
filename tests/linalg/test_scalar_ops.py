"""The ops of `arith` and `math` against NumPy, on tensors."""

import math

import numpy as np
import pytest

from tests.mlir_programs import documented_ops

f32, i8, u8, i32 = np.float32, np.int8, np.uint8, np.int32
A, B = (np.ravel(grid) for grid in np.meshgrid(i8([-127, -7, 0, 6, 127]), i8([-128, -2, 1, 3, 6])))
X, Y = (np.ravel(grid) for grid in np.meshgrid(*[f32([-np.inf, -2.5, 0.75, 3, np.nan])] * 2))
UA, UB = u8(A), u8(B)
SHIFTS = i8(np.arange(len(A)) % 8)
WITHIN_ONE, POSITIVE = f32([-0.9, -0.2, 0, 0.5]), f32([1, 1.5, 8, 1000])


def bits(function):
    return i8([function(f"{number:08b}") for number in UA])


def arith():
    integer = {"addi": A + B, "subi": A - B, "muli": A * B, "andi": A & B, "ori": A | B}
    integer |= {"xori": A ^ B, "divsi": np.trunc(A / B), "remsi": np.fmod(A, B), "divui": UA // UB}
    integer |= {"remui": UA % UB, "floordivsi": A // B, "ceildivsi": np.ceil(A / B)}
    integer |= {"ceildivui": u8(np.ceil(UA / UB)), "maxsi": np.maximum(A, B)}
    integer |= {"minsi": np.minimum(A, B), "maxui": np.maximum(UA, UB), "minui": np.minimum(UA, UB)}
    yield from ((op, "", [A, B], i8(result)) for op, result in integer.items())
    shifts = {"shli": A << SHIFTS, "shrsi": A >> SHIFTS, "shrui": UA >> u8(SHIFTS)}
    yield from ((op, "", [A, SHIFTS], i8(result)) for op, result in shifts.items())
    real = {"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide}
    real |= {"remf": np.fmod, "maximumf": np.maximum, "minimumf": np.minimum}
    real |= {"maxnumf": np.fmax, "minnumf": np.fmin}
    yield from ((op, "", [X, Y], function(X, Y)) for op, function in real.items())
    yield "negf", "", [X], -X
    yield "select", "", [A > B, X, Y], np.where(A > B, X, Y)

    orders = [np.less, np.less_equal, np.greater, np.greater_equal]
    tests = [A == B, A != B, *(order(*pair) for pair in [(A, B), (UA, UB)] for order in orders)]
    yield from (("cmpi", f"predicate = {n}", [A, B], result) for n, result in enumerate(tests))
    unordered = np.isnan(X) | np.isnan(Y)
    ordered = [X == Y, X > Y, X >= Y, X < Y, X <= Y, (X < Y) | (X > Y)]
    tests = [
        X < X,
        *ordered,
        ~unordered,
        *(each | unordered for each in ordered),
        unordered,
        A == A,
    ]
    yield from (("cmpf", f"predicate = {n}", [X, Y], result) for n, result in enumerate(tests))

    p, q = A > 0, B > 0
    yield from [
        ("addi", "", [p, q], p ^ q),
        ("extsi", "", [p], -i32(p)),
        ("extui", "", [p], i32(p)),
    ]
    yield from [("extsi", "", [A], i32(A)), ("extui", "", [A], i32(UA))]
    yield from [("trunci", "", [i32(A) + 512], A), ("trunci", "", [A], A % 2 == 1)]
    yield from [("sitofp", "", [A], f32(A)), ("uitofp", "", [A], f32(UA))]
    yield from [
        ("fptosi", "", [f32(A) * f32(0.99)], i8(f32(A) * f32(0.99))),
        ("fptoui", "", [f32(UA)], A),
    ]
    yield from [("extf", "", [X], np.float64(X)), ("truncf", "", [X], np.float16(X))]
    yield "bitcast", "", [X], X.view(i32)


def functions():
    for op in ["acos", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos", "cosh", "exp"]:
        yield op, "", [WITHIN_ONE], getattr(np, op)(WITHIN_ONE)
    for op in ["exp2", "expm1", "floor", "log1p", "sin", "sinh", "tan", "tanh", "trunc"]:
        yield op, "", [WITHIN_ONE], getattr(np, op)(WITHIN_ONE)
    for op in ["acosh", "log", "log10", "log2", "sqrt"]:
        yield op, "", [POSITIVE], getattr(np, op)(POSITIVE)
    for op in ["erf", "erfc"]:
        yield op, "", [WITHIN_ONE], f32([getattr(math, op)(x) for x in WITHIN_ONE])
    yield from ((op, "", [X], getattr(np, op)(X)) for op in ["isfinite", "isinf", "isnan"])
    yield "isnormal", "", [f32([0, 1e-40, -1, np.inf, np.nan])], np.arange(5) == 2
    yield from [("absf", "", [X], abs(X)), ("absi", "", [A], abs(A))]
    yield "rsqrt", "", [POSITIVE], 1 / np.sqrt(POSITIVE)
    yield "round", "", [f32([-2.5, 0.5])], f32([-3, 1])
    yield "roundeven", "", [f32([-2.5, 0.5])], f32([-2, 0])
    yield "atan2", "", [X, Y], np.atan2(X, Y)
    yield "copysign", "", [POSITIVE, WITHIN_ONE], np.copysign(POSITIVE, WITHIN_ONE)
    yield "powf", "", [POSITIVE, WITHIN_ONE], POSITIVE**WITHIN_ONE
    yield "fpowi", "", [-POSITIVE, i32([5, -3, 2, 0])], f32([-1, -1 / 3.375, 64, 1])
    yield "ipowi", "", [i32([3, -2, 5]), i32([4, 3, 0])], i32([81, -8, 1])
    yield "fma", "", [POSITIVE, WITHIN_ONE, POSITIVE], POSITIVE * WITHIN_ONE + POSITIVE
    yield "clampf", "", [WITHIN_ONE * 9, -POSITIVE, POSITIVE], f32([-1, -1.5, 0, 4.5])
    yield "ctlz", "", [A], bits(lambda text: 8 - len(text.lstrip("0")))
    yield "cttz", "", [A], bits(lambda text: 8 - len(text.rstrip("0")))
    yield "ctpop", "", [A], bits(lambda text: text.count("1"))


@pytest.mark.parametrize(("dialect", "family"), [("arith", arith), ("math", functions)])
def test_ops(mlir, dialect, family):
    with np.errstate(invalid="ignore"):
        cases = [(f"{dialect}.{op}", *given, [result]) for op, *given, result in family()]
    mlir.check_ops(cases, rtol=1e-6)
    in_programs = {"arith.constant", "arith.index_cast", "arith.index_castui"}
    assert documented_ops(dialect) - in_programs == {op for op, *_ in cases}
