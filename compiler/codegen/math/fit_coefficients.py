"""Fits the math library's polynomials. Needs mpmath.

python fit_coefficients.py | clang-format-22 --assume-filename=Coefficients.h > Coefficients.h
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpmath import mp

mp.dps = 100
Real = Any  # mpmath has no type annotations.
Function = Callable[[Real], Real]

SAMPLES = 160
ROUNDS = 12


def powers(x: Real, degree: int) -> list[Real]:
    return [x**k for k in range(degree, -1, -1)]


@dataclass
class Fit:
    """P(x) ~ target(x) on an interval, where an error of 1 in P costs weight(x) in the result."""

    name: str
    formula: str
    interval: tuple[float, float]
    target: Function
    weight: Function
    degrees: dict[int, int]  # By the bits of precision.
    terms: Callable[[Real, int], list[Real]] = powers


def least_squares(
    terms: list[list[Real]], ys: list[Real], weights: list[Real], bits: int
) -> list[Real]:
    """Rounds the last coefficient first, and lets the others make up for that rounding."""
    columns = list(zip(*terms, strict=True))
    rows = []
    for column in columns:
        weighted = [w * term for w, term in zip(weights, column, strict=True)]
        rows.append([mp.fdot(weighted, other) for other in [*columns, ys]])
    for i, pivot in enumerate(rows):
        for row in rows[i + 1 :]:
            factor = row[i] / pivot[i]
            row[:] = [a - factor * b for a, b in zip(row, pivot, strict=True)]
    result: list[Real] = []
    for i, row in reversed(list(enumerate(rows))):
        exact = (row[-1] - mp.fdot(row[i + 1 : -1], result)) / row[i]
        with mp.workprec(bits):
            result.insert(0, +exact)
    return result


def minimax(fit: Fit, bits: int) -> tuple[Real, list[Real]]:
    """Lawson's algorithm: least squares, with more weight each round where the error is large."""
    low, high = fit.interval
    xs = [low + (high - low) * mp.sinpi((i + 0.5) / SAMPLES / 2) ** 2 for i in range(SAMPLES)]
    terms = [fit.terms(x, fit.degrees[bits]) for x in xs]
    ys = [fit.target(x) for x in xs]
    weights = [abs(fit.weight(x)) for x in xs]
    emphasis = [w * w for w in weights]
    candidates = []
    for _ in range(ROUNDS):
        p = least_squares(terms, ys, emphasis, bits)
        errors = [w * abs(mp.fdot(p, t) - y) for t, y, w in zip(terms, ys, weights, strict=True)]
        candidates.append((max(errors), p))
        emphasis = [e * error for e, error in zip(emphasis, errors, strict=True)]
    return min(candidates)


def erf_terms(x: Real, degree: int) -> list[Real]:
    """erf = N / (N + D) is linear in the coefficients when written as erfc N - erf D = 0."""
    numerator = [mp.erfc(x) * x * power for power in powers(x, degree)]
    return numerator + [-mp.erf(x) * (1 - x / 4) * x * power for power in powers(x, 3)]


def odd(name: str, f: Function, limit: float, f32: int, f64: int) -> Fit:
    return Fit(
        f"k{name.title()}",
        f"{name}(x) = x + x^3 P(x^2)",
        (0, limit**2),
        lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
        {24: f32, 53: f64},
    )


def scaled_erfc(t: Real) -> Real:
    x = 2 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


FITS = [
    Fit(
        "kExp",
        "exp(x) = 1 + x P(x)",
        (-0.6932, 0.6932),
        lambda x: mp.expm1(x) / x,
        lambda x: x / mp.exp(x),
        {24: 6, 53: 12},
    ),
    Fit(
        "kExpm1",
        "exp(x) = 1 + x + x^2 P(x)",
        (-0.3467, 0.3467),
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        {24: 4, 53: 10},
    ),
    Fit(
        "kLog1p",
        "log(1 + x) = x + x^2 P(x)",
        (-0.293, 0.4143),
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        {24: 8, 53: 20},
    ),
    Fit(
        "kAtanh",
        "atanh(x) = x + x^3 / 3 + x^5 P(x^2)",
        (0, 0.02944),
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2,
        {24: 2, 53: 7},
    ),
    odd("sinh", mp.sinh, 1, 3, 6),
    odd("sin", mp.sin, 0.8, 2, 5),
    Fit(
        "kCos",
        "cos(x) = 1 - x^2 / 2 + x^4 P(x^2)",
        (0, 0.64),
        lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
        lambda z: z**2 / mp.cos(mp.sqrt(z)),
        {24: 2, 53: 5},
    ),
    odd("asin", mp.asin, 0.5, 4, 11),
    odd("atan", mp.atan, 1, 8, 19),
    Fit(
        "kErf",
        "erf(x) = x + x P(x^2)",
        (0, 1),
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        {53: 11},
    ),
    Fit(
        "kErfOdds",
        "erf(x) / erfc(x) = (x + x P(x)) / ((1 - x / 4) (1 + x Q(x))); Q is the last four",
        (0, 4),
        lambda x: mp.erf(x) * (1 - x / 4) - mp.erfc(x) * x,
        lambda x: mp.exp(-0.38 * x * x) / mp.erf(x),  # About 1 / N.
        {24: 8},
        erf_terms,
    ),
    Fit(
        "kErfc",
        "(1 + 2x) exp(x^2) erfc(x) = 1 + P(t), t = (x - 2) / (x + 2)",
        (-1, 0.867),
        lambda t: scaled_erfc(t) - 1,
        lambda t: 1 / scaled_erfc(t),
        {24: 10, 53: 25},
    ),
    Fit(
        "kErfcPower",
        "erfc(x) = 2^(x P(x)), with its error relative to 1",
        (0, 4),
        lambda x: mp.log(mp.erfc(x), 2) / x,
        lambda x: x * mp.erfc(x) * mp.ln2,
        {24: 7},  # At this degree P keeps falling past the interval, so x needs no bound.
    ),
]


def main() -> None:
    print("// Generated by fit_coefficients.py. Errors are those of the approximation alone, in")
    print("// units of 2^-24 for f32 and 2^-53 for f64, relative to the function's value.")
    print("#pragma once\n\n#include <initializer_list>\n\nnamespace tensmith::ieee {\n")
    print("/// Coefficients for each type, from the highest power down.")
    print("struct Polynomial { std::initializer_list<double> f32, f64; };\n")
    for fit in FITS:
        print(f"/// {fit.formula}. Fitted on [{fit.interval[0]:.4g}, {fit.interval[1]:.4g}].")
        print(f"inline const Polynomial {fit.name} = {{")
        for bits in fit.degrees:
            error, p = minimax(fit, bits)
            field, digits, suffix = ("f32", 8, "f") if bits == 24 else ("f64", 16, "")
            terms = ", ".join(f"{float(c):.{digits}e}{suffix}" for c in p)
            print(f"// Error {float(error * 2**bits):.2g}\n.{field} = {{{terms}}},")
        print("};\n")
    with mp.workprec(64 * 20):
        words = int(mp.floor(2 / mp.pi * 2 ** (64 * 19)))
    terms = ", ".join(f"{words >> 64 * i & 2**64 - 1:#018x}" for i in reversed(range(19)))
    print("/// The binary digits of 2 / pi.")
    print(f"inline constexpr unsigned long long kTwoOverPiDigits[] = {{{terms}}};\n")
    print("} // namespace tensmith::ieee")


if __name__ == "__main__":
    main()
