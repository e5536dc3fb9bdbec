#include "compiler/graph/Domain.h"

#include <algorithm>
#include <cmath>

namespace tensmith {
namespace {

/// Whether `e` is negative at one of a few points of the domain.
bool hasCounterexample(const Expr &e, const Exprs &extents) {
  constexpr int64_t kPoints = 8;
  for (int64_t point = 0; point < kPoints; ++point) {
    Exprs indices;
    auto valueOf = [&](const Expr &expr) {
      return expr
          .substitute([&](const Atom &atom) -> std::optional<Expr> {
            if (atom.kind == AtomKind::Symbol)
              return 2 + (point + 3 * int64_t(atom.id)) % 7;
            if (atom.kind == AtomKind::Index && atom.id < indices.size())
              return indices[atom.id];
            return std::nullopt;
          })
          .constant();
    };
    for (const Expr &extent : extents) {
      int64_t size = valueOf(extent).value_or(0);
      if (size < 1)
        break;
      // The two corners, and then points in between.
      indices.emplace_back(point == 1 ? size - 1 : point * (5 + 2 * std::ssize(indices)) % size);
    }
    if (indices.size() == extents.size() && valueOf(e).value_or(0) < 0)
      return true;
  }
  return false;
}

/// Proves `e >= 0` by replacing one atom at a time with a bound on it. Sound, not complete.
class Prover {
public:
  Prover(const Exprs &extents, int steps) : extents(extents), fuel(steps) {}

  bool hasRunOut() const { return fuel < 0; }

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
  int fuel;
};

} // namespace

bool Domain::provesNonNegative(const Expr &expr) const {
  constexpr int kFewSteps = 12, kMostSteps = 300;
  Prover quick(bounds, kFewSteps);
  if (quick.nonNegative(expr))
    return true;
  // Most long searches are for a proof of something false.
  return quick.hasRunOut() && !hasCounterexample(expr, bounds) &&
         Prover(bounds, kMostSteps).nonNegative(expr);
}

} // namespace tensmith
