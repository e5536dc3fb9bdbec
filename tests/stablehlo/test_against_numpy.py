"""Ops whose results are too long to write by hand."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)

    def draw(*shape, complex=False):
        real = generator.standard_normal(shape)
        return real + 1j * generator.standard_normal(shape) if complex else real

    return draw


def test_complex_functions(mlir, normal):
    z, w = normal(33, complex=True), normal(33, complex=True)
    unary = {
        "stablehlo.abs": np.abs,
        "stablehlo.sign": np.sign,
        "stablehlo.sqrt": np.sqrt,
        "stablehlo.rsqrt": lambda z: z**-0.5,
        "stablehlo.cbrt": lambda z: z ** (1 / 3),
        "stablehlo.exponential": np.exp,
        "stablehlo.exponential_minus_one": np.expm1,
        "stablehlo.log": np.log,
        "stablehlo.log_plus_one": np.log1p,
        "stablehlo.logistic": lambda z: 1 / (1 + np.exp(-z)),
        "stablehlo.sine": np.sin,
        "stablehlo.cosine": np.cos,
        "stablehlo.tan": np.tan,
        "stablehlo.tanh": np.tanh,
        "chlo.asin": np.arcsin,
        "chlo.acos": np.arccos,
        "chlo.atan": np.arctan,
        "chlo.asinh": np.arcsinh,
        "chlo.acosh": np.arccosh,
        "chlo.atanh": np.arctanh,
    }
    binary = {"stablehlo.divide": np.divide, "stablehlo.power": np.power, "stablehlo.dot": np.dot}
    cases = [(op, "", [z], [function(z)]) for op, function in unary.items()]
    cases += [(op, "", [z, w], [np.asarray(function(z, w))]) for op, function in binary.items()]
    mlir.check_ops(cases, rtol=1e-12, atol=1e-14)


def test_special_functions(mlir):
    x = np.array([-7.3, -0.5, 1e-9, 0.5, 1, 2.5, 9.9, 10.1, 150])
    y = np.array([-3, -1e-5, 0, 0.3, 1.7, 2.5])
    one, half = np.ones(1), np.full(1, 0.5)
    angles = (np.arange(400) + 0.5) * np.pi / 400
    bessel = np.mean(np.exp(np.outer(x, np.cos(angles)) - abs(x)[:, None]) * np.cos(angles), 1)
    cases = [
        ("chlo.lgamma", "", [x], [np.vectorize(math.lgamma)(x)]),
        ("chlo.erf_inv", "", [np.vectorize(math.erf)(y)], [y]),
        ("chlo.bessel_i1e", "", [x], [bessel]),
        ("chlo.digamma", "", [-half], [2 - np.euler_gamma - np.log(4 * one)]),
        ("chlo.zeta", "", [4 * one, one], [np.pi**4 / 90 * one]),
        ("chlo.polygamma", "", [one, half], [np.pi**2 / 2 * one]),
        ("chlo.next_after", "", [y, -y + 1], [np.nextafter(y, -y + 1)]),
    ]
    mlir.check_ops(cases, rtol=1e-11, atol=1e-14)


def test_fourier_transforms(mlir, normal):
    def case(kind, lengths, x, function):
        attributes = (
            f"fft_type = #stablehlo<fft_type {kind}>, "
            f"fft_length = array<i64: {', '.join(map(str, lengths))}>"
        )
        return "stablehlo.fft", attributes, [x], [function(x, lengths, range(-len(lengths), 0))]

    cases = [
        case("FFT", [360], normal(2, 360, complex=True), np.fft.fftn),
        case("IFFT", [3, 17], normal(3, 17, complex=True), np.fft.ifftn),
        case("RFFT", [4, 6], normal(2, 4, 6), np.fft.rfftn),
        case("IRFFT", [3, 7], normal(3, 4, complex=True), np.fft.irfftn),
    ]
    mlir.check_ops(cases, atol=1e-11)


def test_triangular_solve(mlir, normal):
    a = normal(2, 4, 4, complex=True) + 5 * np.eye(4)
    operations = {"NO_TRANSPOSE": lambda m: m, "ADJOINT": lambda m: m.mT.conj()}
    cases = []
    for left, lower, name in itertools.product([False, True], [False, True], operations):
        matrix = operations[name](np.tril(a) if lower else np.triu(a))
        x = normal(2, 4, 3, complex=True) if left else normal(2, 3, 4, complex=True)
        attributes = (
            f"left_side = {str(left).lower()}, lower = {str(lower).lower()}, "
            f"unit_diagonal = false, transpose_a = #stablehlo<transpose {name}>"
        )
        b = matrix @ x if left else x @ matrix
        cases.append(("stablehlo.triangular_solve", attributes, [a, b], [x]))
    mlir.check_ops(cases, atol=1e-12)


def test_cholesky(mlir, normal):
    root = normal(2, 5, 5, complex=True)
    a = root @ root.mT.conj() + np.eye(5)
    lower = np.linalg.cholesky(a)
    cases = [
        ("stablehlo.cholesky", "lower = true", [np.tril(a)], [lower]),
        ("stablehlo.cholesky", "lower = false", [np.triu(a)], [lower.mT.conj()]),
    ]
    mlir.check_ops(cases, atol=1e-12)


def test_batch_norm(mlir, normal):
    x, incoming, scale, offset = normal(6, 3), normal(6, 3), normal(3), normal(3)
    attributes = "epsilon = 0.25 : f32, feature_index = 1 : i64"

    def normalize(x):
        return (x - x.mean(0)) / np.sqrt(x.var(0) + 0.25)

    def slope(step):
        change = normalize(x + 1e-6 * step) - normalize(x - 1e-6 * step)
        return np.sum(change * scale * incoming) / 2e-6

    y, moments = normalize(x) * scale + offset, [x.mean(0), x.var(0)]
    by_x = np.reshape([slope(step) for step in np.eye(x.size).reshape(-1, *x.shape)], x.shape)
    gradients = [by_x, (incoming * normalize(x)).sum(0), incoming.sum(0)]
    cases = [
        ("stablehlo.batch_norm_training", attributes, [x, scale, offset], [y, *moments]),
        ("stablehlo.batch_norm_inference", attributes, [x, scale, offset, *moments], [y]),
        ("stablehlo.batch_norm_grad", attributes, [x, scale, *moments, incoming], gradients),
    ]
    mlir.check_ops(cases, atol=1e-8)


SMALL_FLOATS = {
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f6E3M2FN": ml_dtypes.float6_e3m2fn,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
}


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_small_floats_at_every_code_and_tie(tensmith, mlir, name):
    dtype = SMALL_FLOATS[name]
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits).astype(np.uint8)
    values = codes.view(dtype).astype(np.float32)
    finite = np.sort(values[np.isfinite(values)])
    ties = finite[:-1] / 2 + finite[1:] / 2
    samples = np.concatenate([finite, ties, ties * np.float32(1.01), np.float32([3e38, -3e38])])
    path = mlir.write(f"""
      func.func @main(%codes: tensor<?x{name}>, %x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?x{name}>) {{
        %0 = stablehlo.convert %codes : (tensor<?x{name}>) -> tensor<?xf32>
        %1 = stablehlo.convert %x : (tensor<?xf32>) -> tensor<?x{name}>
        return %0, %1 : tensor<?xf32>, tensor<?x{name}>
      }}""")  # noqa: E501
    decoded, encoded = tensmith.run(path, [codes, samples], outputs=2)
    np.testing.assert_array_equal(decoded, values)
    np.testing.assert_array_equal(
        encoded.view(dtype).astype(np.float32), samples.astype(dtype).astype(np.float32)
    )
