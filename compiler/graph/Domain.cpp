#include "compiler/graph/Domain.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tensmith {
namespace {

/// Proves `e >= 0` by replacing one atom at a time with a bound on it. Sound, not complete.
class Prover {
public:
  explicit Prover(const Exprs &extents) : extents(extents) {}

  bool nonNegative(const Expr &e) {
    if (e.isConstant())
      return e.constantTerm() >= 0;
    if (--fuel < 0 || mayOverflow(e, 1))
      return false;
    const Atom &atom = nextToEliminate(e);
    if (atom.kind == AtomKind::Symbol)
      return nonNegativePolynomial(e);

    auto [factor, rest] = e.factorOut(atom);
    auto holdsAt = [&](const Expr &value) {
      return !mayOverflow(e, magnitudeOf(value)) && nonNegative(factor * value + rest);
    };
    if (atom.kind == AtomKind::Operand)
      return false;
    bool rising = nonNegative(factor);
    if (!rising && !nonNegative(-factor))
      return false;
    if (std::optional<int64_t> least = knownMinimum(atom); rising && least && holdsAt(*least))
      return true;
    const Expr &a = atom.lhs, &b = atom.rhs;
    switch (atom.kind) {
    case AtomKind::Index:
      return rising ? holdsAt(0) : atom.id < extents.size() && holdsAt(extents[atom.id] - 1);
    case AtomKind::Mod:
      return rising ? holdsAt(0)
                    : (positive(b) && holdsAt(b - 1)) || (nonNegative(a) && holdsAt(a));
    case AtomKind::Div:
      // a - b < b * (a / b) <= a, and an integer e is at least 0 when b * e > -b.
      return (rising && nonNegative(a) && holdsAt(0)) ||
             (!mayOverflow(e, magnitudeOf(a) + magnitudeOf(b)) && positive(b) &&
              nonNegative(factor * (rising ? a - b + 1 : a) + b * rest + b - 1));
    case AtomKind::Min:
    case AtomKind::Max:
      if (rising == (atom.kind == AtomKind::Max))
        return holdsAt(a) || holdsAt(b);
      [[fallthrough]];
    default:
      return holdsAt(a) && holdsAt(b);
    }
  }

private:
  static double magnitudeOf(const Expr &e) {
    double total = std::abs(double(e.constantTerm()));
    for (const Term &term : e.terms())
      total += std::abs(double(term.coefficient));
    return total;
  }

  /// Coefficients wrap, so nothing can be concluded once a step's products come near doing so.
  static bool mayOverflow(const Expr &e, double growth) { return magnitudeOf(e) * growth > 0x1p60; }

  /// An atom's bounds are made of atoms that come later in this order, so they can still cancel.
  static const Atom &nextToEliminate(const Expr &e) {
    auto urgency = [](const Atom &atom) {
      if (atom.isVariable())
        return atom.kind == AtomKind::Symbol ? 0 : 1000 + int(atom.id);
      int size = 1;
      for (const Expr *operand : {&atom.lhs, &atom.rhs})
        operand->walk([&](const Atom &inner) { size += !inner.isVariable(); });
      bool usesIndex = atom.lhs.uses(AtomKind::Index) || atom.rhs.uses(AtomKind::Index);
      return usesIndex ? 1000000 + size : size;
    };
    std::span<const Term> terms = e.terms();
    const Atom *best = terms.front().factors.data();
    for (const Term &term : e.terms())
      for (const Atom &atom : term.factors)
        if (urgency(atom) > urgency(*best))
          best = &atom;
    return *best;
  }

  bool positive(const Expr &e) {
    return std::ranges::find(extents, e) != extents.end() || nonNegative(e - 1);
  }

  /// What `extent >= 1` says of an atom.
  std::optional<int64_t> knownMinimum(const Atom &atom) const {
    for (const Expr &extent : extents) {
      if (extent.terms().size() != 1 || extent.terms()[0].coefficient < 0)
        continue;
      const Term &term = extent.terms()[0];
      if (term.coefficient == 1 && term.factors.size() == 1 && term.factors[0] == atom)
        return 1 - extent.constantTerm();
      if (atom.kind == AtomKind::Symbol && extent.constantTerm() == 0 &&
          std::ranges::find(term.factors, atom) != term.factors.end())
        return 1;
    }
    return std::nullopt;
  }

  bool nonNegativePolynomial(const Expr &e) const {
    Expr shifted = e.mapAtoms([&](const Atom &symbol) {
      return Expr(symbol) + std::max<int64_t>(knownMinimum(symbol).value_or(0), 0);
    });
    return shifted.constantTerm() >= 0 &&
           std::ranges::all_of(shifted.terms(),
                               [](const Term &term) { return term.coefficient > 0; });
  }

  const Exprs &extents;
  int fuel = 300;
};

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

bool liesBelow(const Domain &domain, const Expr &value, const Expr &limit) {
  return domain.provesNonNegative(limit - 1 - value) && domain.provesNonNegative(value);
}

/// The quotient and remainder of `a` by `b`, where the ranges give simpler ones than Div and Mod.
std::optional<std::pair<Expr, Expr>> divideByRange(const Domain &domain, const Expr &a,
                                                   const Expr &b) {
  if (liesBelow(domain, a, b))
    return std::pair(Expr(0), a);
  if (liesBelow(domain, a + b, b))
    return std::pair(Expr(-1), a + b);
  if (liesBelow(domain, a - b, b))
    return std::pair(Expr(1), a - b);
  // With a = f*x + y and 0 <= y < f:  a / (f*n) = x / n  and  a % (f*n) = f * (x % n) + y.
  for (const Term &term : a.terms()) {
    Expr factor = sharedFactor(term, b);
    std::optional<Expr> n = exactDiv(b, factor);
    if (factor == 1 || !n)
      continue;
    auto [x, y] = splitMultiples(a, factor);
    if (liesBelow(domain, y, factor))
      return std::pair(domain.simplify(floorDiv(x, *n)), factor * domain.simplify(mod(x, *n)) + y);
  }
  return std::nullopt;
}

Expr simplifyAtom(const Domain &domain, const Atom &atom) {
  if (atom.isVariable()) {
    bool isZero =
        atom.kind == AtomKind::Index && atom.id < domain.size() && domain.extents()[atom.id] == 1;
    return isZero ? Expr(0) : Expr(atom);
  }
  // Sizes keep one spelling everywhere, so that they cancel against the extents.
  if (Expr whole(atom); !whole.uses(AtomKind::Index) && !whole.uses(AtomKind::Operand))
    return whole;
  Expr a = domain.simplify(atom.lhs), b = domain.simplify(atom.rhs);
  if (a != atom.lhs || b != atom.rhs)
    return domain.simplify(apply(atom.kind, a, b));
  if (atom.kind == AtomKind::Div || atom.kind == AtomKind::Mod) {
    if (auto parts = divideByRange(domain, a, b))
      return atom.kind == AtomKind::Div ? parts->first : parts->second;
  } else if (atom.kind != AtomKind::Broadcast) {
    if (std::optional<bool> ordered = domain.isAtMost(a, b))
      return *ordered == (atom.kind == AtomKind::Min) ? a : b;
  }
  return Expr(atom);
}

unsigned countDivisions(const Expr &expr) {
  unsigned count = 0;
  for (const Term &term : expr.terms())
    for (const Atom &atom : term.factors)
      if (atom.lhs.uses(AtomKind::Index) || atom.lhs.uses(AtomKind::Operand))
        count += 1 + countDivisions(atom.lhs);
  return count;
}

/// Writes one `x % n` as `x - n * (x / n)`, if a division cancels that way.
std::optional<Expr> rejoinOnce(const Domain &domain, const Expr &expr) {
  unsigned divisions = countDivisions(expr);
  if (divisions < 2)
    return std::nullopt;
  for (const Term &term : expr.terms())
    for (const Atom &atom : term.factors) {
      if (atom.kind != AtomKind::Mod)
        continue;
      auto [factor, rest] = expr.factorOut(atom);
      Expr quotient = domain.simplify(floorDiv(atom.lhs, atom.rhs));
      Expr rejoined = factor * (atom.lhs - atom.rhs * quotient) + rest;
      if (countDivisions(rejoined) < divisions)
        return rejoined;
    }
  return std::nullopt;
}

} // namespace

Expr Domain::add(const Expr &extent) {
  bounds.push_back(extent);
  return Expr::index(bounds.size() - 1);
}

bool Domain::provesNonNegative(const Expr &expr) const { return Prover(bounds).nonNegative(expr); }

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

Expr Domain::simplify(const Expr &expr) const {
  Expr result = expr.mapAtoms([&](const Atom &atom) { return simplifyAtom(*this, atom); });
  while (std::optional<Expr> rejoined = rejoinOnce(*this, result))
    result = *rejoined;
  return result;
}

Exprs Domain::simplify(std::span<const Expr> exprs) const {
  Exprs results;
  for (const Expr &expr : exprs)
    results.push_back(simplify(expr));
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
