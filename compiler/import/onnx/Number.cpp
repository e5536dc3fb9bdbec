// Floats that depend on symbols are treated as exact fractions. That holds while their values stay
// below 2^24 and each divisor is a power of two, so any other division may only be rounded or cast.
#include "compiler/import/onnx/Number.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tensmith::onnx {
namespace {

using enum ElementType;

constexpr int64_t kMaxExactDivisor = 1024;
/// Beyond these, a kernel does the work: expressions would overflow, or double with every node.
constexpr int64_t kMaxMixedConstant = int64_t{1} << 40;
constexpr size_t kMaxAtoms = 64;

bool areConstant(const Numbers &x) {
  return std::ranges::all_of(x, [](const Number &n) { return n.isConstant(); });
}

Folded asFraction(const Number &x) {
  if (x.real) {
    for (int64_t divisor = 1; divisor <= kMaxExactDivisor; divisor *= 2) {
      double scaled = *x.real * static_cast<double>(divisor);
      if (scaled == std::trunc(scaled) && std::abs(scaled) < 0x1p24)
        return Number{static_cast<int64_t>(scaled), divisor};
    }
    return std::nullopt;
  }
  std::optional<int64_t> divisor = x.divisor.constant();
  bool isExact = divisor && *divisor <= kMaxExactDivisor && std::has_single_bit<uint64_t>(*divisor);
  int64_t offset = x.value.constantTerm();
  return isExact && offset > -kMaxMixedConstant && offset < kMaxMixedConstant ? Folded(x)
                                                                              : std::nullopt;
}

/// Applies `onConstants`, a generic function of two numbers, or else `onFractions`.
Folded binary(const Numbers &x, ElementType type, auto onConstants, auto onFractions) {
  if (areConstant(x) && isFloat(type))
    return Number::ofReal(onConstants(x[0].asReal(), x[1].asReal()));
  if (areConstant(x))
    return Number{onConstants(x[0].value, x[1].value)};
  Folded a = asFraction(x[0]), b = asFraction(x[1]);
  return a && b ? onFractions(*a, *b) : Folded();
}

/// Applies `operation` to the numerators over a common divisor.
Number overCommonDivisor(const Number &a, const Number &b, auto operation, bool isSize) {
  Expr divisor = max(a.divisor, b.divisor);
  return {.value = operation(a.value * floorDiv(divisor, a.divisor),
                             b.value * floorDiv(divisor, b.divisor)),
          .divisor = divisor,
          .isSize = isSize};
}

Expr truncatedDiv(const Number &a, const Expr &divisor) {
  if (a.isNonNegative())
    return floorDiv(a.value, divisor);
  return floorDiv(max(a.value, 0), divisor) - floorDiv(max(-a.value, 0), divisor);
}

Folded less(const Number &a, const Number &b) {
  if (a.real && b.real)
    return Number{*a.real < *b.real};
  if (a.isConstant() && b.isConstant())
    return Number{a.value.constantTerm() < b.value.constantTerm()};
  if (a.isNonNegative() && b.isConstant() && b.asReal() <= 0)
    return Number{0};
  if (b.isNonNegative() && a.isConstant() && a.asReal() < 0)
    return Number{1};
  Folded difference = foldSubtract({b, a}, I64);
  return difference ? Folded(Number::ofSize(min(max(difference->value, 0), 1))) : std::nullopt;
}

Folded notLess(const Number &a, const Number &b) {
  if (a.real && b.real)
    return Number{*a.real >= *b.real};
  Folded isLess = less(a, b);
  return isLess ? foldNot({*isLess}, Bool) : std::nullopt;
}

Folded extreme(const Numbers &x, ElementType type, Expr (&choose)(const Expr &, const Expr &),
               double (&chooseReal)(double, double), bool isSize) {
  if (areConstant(x) && isFloat(type)) {
    double a = x[0].asReal(), b = x[1].asReal();
    return Number::ofReal(std::isunordered(a, b) ? a + b : chooseReal(a, b));
  }
  if (areConstant(x))
    return Number{choose(x[0].value, x[1].value)};
  Folded a = asFraction(x[0]), b = asFraction(x[1]);
  return a && b ? Folded(overCommonDivisor(*a, *b, choose, isSize)) : std::nullopt;
}

Folded castConstant(const Number &x, ElementType to) {
  if (to == Bool)
    return Number{x.asReal() != 0};
  if (to == F32)
    return Number::ofReal(x.real ? static_cast<float>(*x.real)
                                 : static_cast<float>(x.value.constantTerm()));
  if (to == F64)
    return Number::ofReal(x.asReal());
  if (x.real && !(std::abs(*x.real) < (to == I32 ? 0x1p31 : 0x1p63)))
    return std::nullopt;
  int64_t integer = x.real ? static_cast<int64_t>(*x.real) : x.value.constantTerm();
  return Number{to == I32 ? static_cast<int32_t>(integer) : integer};
}

} // namespace

bool Number::isNonNegative() const {
  return real ? *real >= 0 : isSize || provablyNonNegative(value);
}

Expr isNegative(const Number &x) { return x.isNonNegative() ? 0 : -max(min(x.value, 0), -1); }

Folded foldCast(const Number &x, ElementType from, ElementType to) {
  if (to != Bool && to != I32 && to != I64 && to != F32 && to != F64)
    return std::nullopt;
  if (x.isConstant())
    return castConstant(x, to);
  size_t atoms = 0;
  for (const Expr &part : {x.value, x.divisor})
    part.walk([&](const Atom &) { ++atoms; });
  if (atoms > kMaxAtoms)
    return std::nullopt;
  if (x.value.isConstant() && x.divisor.isConstant())
    return castConstant(Number::ofReal(x.asReal() / static_cast<double>(*x.divisor.constant())),
                        to);
  if (from == to)
    return x;
  if (to == Bool)
    return Number::ofSize(min(x.isNonNegative() ? x.value : max(x.value, -x.value), 1));
  if (isFloat(to))
    return asFraction(x);
  return Number{.value = x.divisor == Expr(1) ? x.value : truncatedDiv(x, x.divisor),
                .isSize = x.isNonNegative()};
}

Folded foldAdd(const Numbers &x, ElementType type) {
  return binary(x, type, std::plus(), [](const Number &a, const Number &b) {
    return Folded(overCommonDivisor(a, b, std::plus(), a.isNonNegative() && b.isNonNegative()));
  });
}

Folded foldSubtract(const Numbers &x, ElementType type) {
  return binary(x, type, std::minus(), [](const Number &a, const Number &b) {
    return Folded(overCommonDivisor(a, b, std::minus(), false));
  });
}

Folded foldMultiply(const Numbers &x, ElementType type) {
  return binary(x, type, std::multiplies(), [](const Number &a, const Number &b) {
    return Folded(Number{.value = a.value * b.value,
                         .divisor = a.divisor * b.divisor,
                         .isSize = a.isNonNegative() && b.isNonNegative()});
  });
}

Folded foldDivide(const Numbers &x, ElementType type) {
  if (areConstant(x) && isFloat(type))
    return Number::ofReal(x[0].asReal() / x[1].asReal());
  Folded a = asFraction(x[0]), b = asFraction(x[1]);
  if (!a || !b || b->value == Expr(0))
    return std::nullopt;
  if (b->isConstant() && !b->isNonNegative()) {
    a = Number{-a->value, a->divisor};
    b = Number{-b->value};
  }
  if (!b->isNonNegative())
    return std::nullopt;
  if (!isFloat(type))
    return Number{.value = truncatedDiv(*a, b->value), .isSize = a->isNonNegative()};
  return Number{.value = a->value * b->divisor,
                .divisor = a->divisor * b->value,
                .isSize = a->isNonNegative()};
}

Folded foldModulo(const Numbers &x, ElementType type) {
  if (isFloat(type) || !x[0].isNonNegative() || !x[1].isNonNegative() || x[1].value == Expr(0))
    return std::nullopt;
  return Number::ofSize(mod(x[0].value, x[1].value));
}

Folded foldMin(const Numbers &x, ElementType type) {
  return extreme(x, type, min, std::fmin, x[0].isNonNegative() && x[1].isNonNegative());
}

Folded foldMax(const Numbers &x, ElementType type) {
  return extreme(x, type, max, std::fmax, x[0].isNonNegative() || x[1].isNonNegative());
}

Folded foldNegate(const Numbers &x, ElementType) {
  return x[0].real ? Number::ofReal(-*x[0].real) : Number{-x[0].value, x[0].divisor};
}

Folded foldAbs(const Numbers &x, ElementType type) {
  if (x[0].real)
    return Number::ofReal(std::abs(*x[0].real));
  return x[0].isNonNegative() ? x[0] : foldMax({x[0], *foldNegate(x, type)}, type);
}

Folded foldFloor(const Numbers &x, ElementType type) {
  if (x[0].real)
    return Number::ofReal(std::floor(*x[0].real));
  if (!isFloat(type))
    return x[0];
  return Number{.value = floorDiv(x[0].value, x[0].divisor), .isSize = x[0].isNonNegative()};
}

Folded foldCeil(const Numbers &x, ElementType type) {
  if (x[0].real)
    return Number::ofReal(std::ceil(*x[0].real));
  if (!isFloat(type))
    return x[0];
  return Number{.value = ceilDiv(x[0].value, x[0].divisor), .isSize = x[0].isNonNegative()};
}

Folded foldSqrt(const Numbers &x, ElementType) {
  return x[0].real ? Folded(Number::ofReal(std::sqrt(*x[0].real))) : std::nullopt;
}

Folded foldReciprocal(const Numbers &x, ElementType type) {
  return isFloat(type) ? foldDivide({Number::ofReal(1), x[0]}, type) : std::nullopt;
}

Folded foldLess(const Numbers &x, ElementType) { return less(x[0], x[1]); }
Folded foldGreater(const Numbers &x, ElementType) { return less(x[1], x[0]); }
Folded foldLessOrEqual(const Numbers &x, ElementType) { return notLess(x[1], x[0]); }
Folded foldGreaterOrEqual(const Numbers &x, ElementType) { return notLess(x[0], x[1]); }

Folded foldEqual(const Numbers &x, ElementType) {
  Folded atLeast = notLess(x[0], x[1]), atMost = notLess(x[1], x[0]);
  return atLeast && atMost ? foldMultiply({*atLeast, *atMost}, Bool) : std::nullopt;
}

Folded foldNot(const Numbers &x, ElementType type) {
  return type == Bool ? Folded(Number::ofSize(1 - x[0].value)) : std::nullopt;
}

Folded foldSelect(const Numbers &x, ElementType type) {
  if (x[0].isConstant())
    return x[0].value == Expr(0) ? x[2] : x[1];
  if (isFloat(type) || !asFraction(x[1]) || !asFraction(x[2]))
    return std::nullopt;
  return Number{.value = x[2].value + x[0].value * (x[1].value - x[2].value),
                .isSize = x[1].isNonNegative() && x[2].isNonNegative()};
}

} // namespace tensmith::onnx
