#include "compiler/graph/Domain.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace tensmith {
namespace {

/// The greatest, except for the one number whose magnitude `std::gcd` cannot take.
int64_t commonDivisor(int64_t a, int64_t b) {
  return a == INT64_MIN || b == INT64_MIN ? 1 : std::gcd(a, b);
}

/// The part of `term` that also divides `divisor`.
Expr sharedFactor(const Term &term, const Expr &divisor) {
  if (divisor.isConstant())
    return commonDivisor(term.coefficient, divisor.constantTerm());
  if (divisor.terms().size() != 1 || divisor.constantTerm() != 0)
    return 1;
  const Term &other = divisor.terms()[0];
  Term shared{commonDivisor(term.coefficient, other.coefficient), {}};
  std::vector<Atom> available = other.factors;
  for (const Atom &atom : term.factors)
    if (auto found = std::ranges::find(available, atom); found != available.end()) {
      shared.factors.push_back(atom);
      available.erase(found);
    }
  return shared.expr();
}

unsigned countDivisions(const Expr &expr) {
  unsigned count = 0;
  for (const Term &term : expr.terms())
    for (const Atom &atom : term.factors)
      if (atom.lhs.uses(AtomKind::Index) || atom.lhs.uses(AtomKind::Operand))
        count += 1 + countDivisions(atom.lhs);
  return count;
}

class Simplifier {
public:
  explicit Simplifier(const Domain &domain) : domain(domain) {}

  Expr simplify(const Expr &expr) {
    if (expr.isConstant())
      return expr;
    if (auto found = known.find(expr); found != known.end())
      return found->second;
    Expr result = expr.mapAtoms([&](const Atom &atom) { return simplifyAtom(atom); });
    while (std::optional<Expr> rejoined = rejoinOnce(result))
      result = *rejoined;
    return known[expr] = result;
  }

private:
  bool liesBelow(const Expr &value, const Expr &limit) {
    return domain.provesNonNegative(limit - 1 - value) && domain.provesNonNegative(value);
  }

  /// The quotient and remainder of `a` by `b`, where the ranges give simpler ones than Div and Mod.
  std::optional<std::pair<Expr, Expr>> divideByRange(const Expr &a, const Expr &b) {
    if (liesBelow(a, b))
      return std::pair(Expr(0), a);
    if (liesBelow(a + b, b))
      return std::pair(Expr(-1), a + b);
    if (liesBelow(a - b, b))
      return std::pair(Expr(1), a - b);
    // With a = f*x + y and 0 <= y < f:  a / (f*n) = x / n  and  a % (f*n) = f * (x % n) + y.
    for (const Term &term : a.terms()) {
      Expr factor = sharedFactor(term, b);
      std::optional<Expr> n = exactDiv(b, factor);
      if (factor == 1 || !n)
        continue;
      auto [x, y] = splitMultiples(a, factor);
      if (liesBelow(y, factor))
        return std::pair(simplify(floorDiv(x, *n)), factor * simplify(mod(x, *n)) + y);
    }
    return std::nullopt;
  }

  Expr simplifyAtom(const Atom &atom) {
    if (atom.isVariable()) {
      bool isZero =
          atom.kind == AtomKind::Index && atom.id < domain.size() && domain.extents()[atom.id] == 1;
      return isZero ? Expr(0) : Expr(atom);
    }
    // Sizes keep one spelling everywhere, so that they cancel against the extents.
    if (Expr whole(atom); !whole.uses(AtomKind::Index) && !whole.uses(AtomKind::Operand))
      return whole;
    Expr a = simplify(atom.lhs), b = simplify(atom.rhs);
    if (a != atom.lhs || b != atom.rhs)
      return simplify(apply(atom.kind, a, b));
    if (atom.kind == AtomKind::Div || atom.kind == AtomKind::Mod) {
      if (auto parts = divideByRange(a, b))
        return atom.kind == AtomKind::Div ? parts->first : parts->second;
    } else if (atom.kind != AtomKind::Broadcast) {
      if (std::optional<bool> ordered = domain.isAtMost(a, b))
        return *ordered == (atom.kind == AtomKind::Min) ? a : b;
    }
    return Expr(atom);
  }

  /// Writes one `x % n` as `x - n * (x / n)`, if a division cancels that way.
  std::optional<Expr> rejoinOnce(const Expr &expr) {
    unsigned divisions = countDivisions(expr);
    if (divisions < 2)
      return std::nullopt;
    for (const Term &term : expr.terms())
      for (const Atom &atom : term.factors) {
        if (atom.kind != AtomKind::Mod)
          continue;
        auto [factor, rest] = expr.factorOut(atom);
        Expr quotient = simplify(floorDiv(atom.lhs, atom.rhs));
        Expr rejoined = factor * (atom.lhs - atom.rhs * quotient) + rest;
        if (countDivisions(rejoined) < divisions)
          return rejoined;
      }
    return std::nullopt;
  }

  const Domain &domain;
  /// The rules look at an operand again and again, at every depth.
  std::unordered_map<Expr, Expr, ExprHash> known;
};

} // namespace

Expr Domain::add(const Expr &extent) {
  bounds.push_back(extent);
  return Expr::index(bounds.size() - 1);
}

std::optional<bool> Domain::isAtMost(const Expr &a, const Expr &b) const {
  // Exporters write "no limit" as the extremes of int64, where a difference would wrap.
  constexpr int64_t kUnbounded = 1LL << 62;
  for (auto [bound, other, isUpper] : {std::tuple(&b, &a, true), std::tuple(&a, &b, false)})
    if (std::optional<int64_t> value = bound->constant();
        value && !other->isConstant() && (*value >= kUnbounded || *value <= -kUnbounded))
      return other->uses(AtomKind::Operand) ? std::nullopt : std::optional((*value > 0) == isUpper);
  if (provesNonNegative(b - a))
    return true;
  return provesNonNegative(a - b) ? std::optional(false) : std::nullopt;
}

Expr Domain::simplify(const Expr &expr) const { return Simplifier(*this).simplify(expr); }

Exprs Domain::simplify(std::span<const Expr> exprs) const {
  Simplifier simplifier(*this);
  Exprs results;
  for (const Expr &expr : exprs)
    results.push_back(simplifier.simplify(expr));
  return results;
}

Exprs Domain::simplifyGuards(std::span<const Expr> guards) const {
  Exprs kept;
  for (const Expr &guard : simplify(guards)) {
    if (provesNonNegative(guard) || std::ranges::find(kept, guard) != kept.end())
      continue;
    if (provesNonNegative(-guard - 1))
      return {-1};
    kept.push_back(guard);
  }
  return kept;
}

Exprs indexRange(unsigned count, unsigned first) {
  Exprs indices;
  for (unsigned n = 0; n < count; ++n)
    indices.push_back(Expr::index(first + n));
  return indices;
}

Exprs rowMajorStrides(const Exprs &shape) {
  Exprs strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Expr dot(const Exprs &indices, const Exprs &strides) {
  Expr total;
  for (size_t axis = 0; axis < indices.size(); ++axis)
    total += indices[axis] * strides[axis];
  return total;
}

Exprs delinearize(const Expr &position, const Exprs &shape) {
  Exprs indices = rowMajorStrides(shape);
  bool outermost = true;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Expr quotient = floorDiv(position, indices[axis]);
    indices[axis] = outermost && shape[axis] != 1 ? quotient : mod(quotient, shape[axis]);
    outermost &= shape[axis] == 1;
  }
  return indices;
}

double estimate(const Expr &expr) {
  constexpr double kTypicalSize = 128;
  double total = double(expr.constantTerm());
  for (const Term &term : expr.terms()) {
    double value = double(term.coefficient);
    for (const Atom &atom : term.factors) {
      double a = estimate(atom.lhs), b = estimate(atom.rhs);
      value *= atom.isVariable()            ? kTypicalSize
               : atom.kind == AtomKind::Div ? std::floor(a / std::max(b, 1.0))
               : atom.kind == AtomKind::Mod ? std::fmod(a, std::max(b, 1.0))
               : atom.kind == AtomKind::Min ? std::min(a, b)
                                            : std::max(a, b);
    }
    total += value;
  }
  return total;
}

} // namespace tensmith
