// The ring operations, and the structure of an expression. Division is in ExprDivision.cpp.
#include "compiler/graph/Expr.h"

#include "compiler/graph/Domain.h"

#include "llvm/ADT/Hashing.h"

#include <algorithm>

namespace tensmith {

struct Expr::Polynomial {
  std::vector<Term> terms;
  size_t hash = 0;
  unsigned variableKinds = 0; ///< A bit for each kind of variable used, at any depth.
};

namespace {

int64_t wrappingAdd(int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); }
int64_t wrappingMul(int64_t a, int64_t b) { return int64_t(uint64_t(a) * uint64_t(b)); }
unsigned bitOf(AtomKind kind) { return 1U << unsigned(kind); }

std::strong_ordering compareAtoms(const Atom &a, const Atom &b) {
  if (auto order = std::pair(a.kind, a.id) <=> std::pair(b.kind, b.id); order != 0)
    return order;
  if (auto order = Expr::compare(a.lhs, b.lhs); order != 0)
    return order;
  return Expr::compare(a.rhs, b.rhs);
}

/// Higher degrees first. Multiplication preserves this order, which long division relies on.
std::strong_ordering compareMonomials(const Term &a, const Term &b) {
  if (auto order = b.factors.size() <=> a.factors.size(); order != 0)
    return order;
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(),
                                                b.factors.begin(), b.factors.end(), compareAtoms);
}

std::string atomText(const Atom &atom, std::span<const std::string> symbolNames) {
  static constexpr const char *kSpellings[] = {"s",   "i",   "v",   "div",
                                               "mod", "min", "max", "broadcast"};
  if (atom.kind == AtomKind::Symbol && atom.id < symbolNames.size() &&
      !symbolNames[atom.id].empty())
    return symbolNames[atom.id];
  std::string spelling = kSpellings[unsigned(atom.kind)];
  if (atom.isVariable())
    return spelling + std::to_string(atom.id);
  return spelling + "(" + atom.lhs.str(symbolNames) + ", " + atom.rhs.str(symbolNames) + ")";
}

/// A commutative operation, with its operands in a fixed order.
Expr commutative(AtomKind kind, const Expr &a, const Expr &b) {
  return Expr(Expr::compare(a, b) > 0 ? Atom{kind, 0, a, b} : Atom{kind, 0, b, a});
}

/// Whether `a` is one of the sizes that were broadcast to give `b`.
bool absorbedBy(const Expr &a, const Expr &b) {
  if (a == b)
    return true;
  const Atom *atom = b.asAtom();
  if (atom && atom->kind == AtomKind::Broadcast)
    return absorbedBy(a, atom->lhs) || absorbedBy(a, atom->rhs);
  // If `b` is 1 only when `a` is too, as with `s` and `min(s, 512)`, then `a` never matters.
  return atom && atom->kind == AtomKind::Symbol && a.substitute(atom->kind, atom->id, 1) == 1;
}

} // namespace

Expr::Expr(const Atom &atom) : Expr(sum({Term{1, {atom}}}, 0)) {}
Expr Expr::symbol(unsigned id) { return Expr(Atom{AtomKind::Symbol, id}); }
Expr Expr::index(unsigned id) { return Expr(Atom{AtomKind::Index, id}); }
Expr Expr::operand(unsigned id) { return Expr(Atom{AtomKind::Operand, id}); }

Expr Expr::sum(std::vector<Term> terms, int64_t constant) {
  for (Term &term : terms)
    std::ranges::sort(term.factors, [](auto &a, auto &b) { return compareAtoms(a, b) < 0; });
  std::ranges::sort(terms, [](auto &a, auto &b) { return compareMonomials(a, b) < 0; });
  Polynomial merged;
  for (Term &term : terms) {
    if (term.factors.empty())
      constant = wrappingAdd(constant, term.coefficient);
    else if (!merged.terms.empty() && merged.terms.back().factors == term.factors)
      merged.terms.back().coefficient =
          wrappingAdd(merged.terms.back().coefficient, term.coefficient);
    else
      merged.terms.push_back(std::move(term));
  }
  std::erase_if(merged.terms, [](const Term &term) { return term.coefficient == 0; });

  Expr result(constant);
  if (merged.terms.empty())
    return result;
  for (const Term &term : merged.terms) {
    merged.hash = llvm::hash_combine(merged.hash, term.coefficient);
    for (const Atom &atom : term.factors) {
      merged.hash =
          llvm::hash_combine(merged.hash, atom.kind, atom.id, atom.lhs.hash(), atom.rhs.hash());
      merged.variableKinds |= bitOf(atom.kind);
      for (const Expr *operand : {&atom.lhs, &atom.rhs})
        merged.variableKinds |= operand->polynomial ? operand->polynomial->variableKinds : 0;
    }
  }
  result.polynomial = std::make_shared<const Polynomial>(std::move(merged));
  return result;
}

std::span<const Term> Expr::terms() const {
  return polynomial ? std::span<const Term>(polynomial->terms) : std::span<const Term>();
}

const Atom *Expr::asAtom() const {
  std::span<const Term> all = terms();
  bool isAtom =
      offset == 0 && all.size() == 1 && all[0].coefficient == 1 && all[0].factors.size() == 1;
  return isAtom ? all[0].factors.data() : nullptr;
}

std::optional<unsigned> Expr::asVariable(AtomKind kind) const {
  const Atom *atom = asAtom();
  return atom && atom->kind == kind ? std::optional(atom->id) : std::nullopt;
}

bool Expr::uses(AtomKind kind) const {
  return polynomial && (polynomial->variableKinds & bitOf(kind));
}

bool Expr::uses(AtomKind variableKind, unsigned id) const {
  if (!uses(variableKind))
    return false;
  for (const Term &term : terms())
    for (const Atom &atom : term.factors)
      if ((atom.kind == variableKind && atom.id == id) || atom.lhs.uses(variableKind, id) ||
          atom.rhs.uses(variableKind, id))
        return true;
  return false;
}

void Expr::walk(const std::function<void(const Atom &)> &visit) const {
  for (const Term &term : terms())
    for (const Atom &atom : term.factors) {
      atom.lhs.walk(visit);
      atom.rhs.walk(visit);
      visit(atom);
    }
}

Expr Expr::mapAtoms(const std::function<Expr(const Atom &)> &image) const {
  std::vector<Term> all;
  int64_t constant = offset;
  for (const Term &term : terms()) {
    Expr value = term.coefficient;
    for (const Atom &atom : term.factors)
      value *= image(atom);
    all.insert(all.end(), value.terms().begin(), value.terms().end());
    constant = wrappingAdd(constant, value.offset);
  }
  return sum(std::move(all), constant);
}

Expr Expr::substitute(const std::function<std::optional<Expr>(const Atom &)> &replacement) const {
  return mapAtoms([&](const Atom &atom) {
    if (std::optional<Expr> value = replacement(atom))
      return *value;
    if (atom.isVariable())
      return Expr(atom);
    Expr lhs = atom.lhs.substitute(replacement), rhs = atom.rhs.substitute(replacement);
    return lhs == atom.lhs && rhs == atom.rhs ? Expr(atom) : apply(atom.kind, lhs, rhs);
  });
}

Expr Expr::substituteIndices(std::span<const Expr> indices) const {
  if (!uses(AtomKind::Index))
    return *this;
  return substitute([&](const Atom &atom) {
    return atom.kind == AtomKind::Index ? std::optional(indices[atom.id]) : std::nullopt;
  });
}

Expr Expr::substitute(AtomKind variableKind, unsigned id, const Expr &value) const {
  if (!uses(variableKind, id))
    return *this;
  return substitute([&](const Atom &atom) {
    return atom.kind == variableKind && atom.id == id ? std::optional(value) : std::nullopt;
  });
}

std::pair<Expr, Expr> Expr::factorOut(const Atom &atom) const {
  std::vector<Term> with, without;
  for (Term term : terms()) {
    auto found = std::ranges::find(term.factors, atom);
    bool has = found != term.factors.end();
    if (has)
      term.factors.erase(found);
    (has ? with : without).push_back(std::move(term));
  }
  return {sum(std::move(with), 0), sum(std::move(without), offset)};
}

std::optional<Expr> Expr::strideOf(unsigned index) const {
  if (!usesIndex(index))
    return 0;
  auto [stride, rest] = factorOut(Atom{AtomKind::Index, index});
  return stride.usesIndex(index) || rest.usesIndex(index) ? std::nullopt : std::optional(stride);
}

std::string Expr::str(std::span<const std::string> symbolNames) const {
  std::string text;
  auto append = [&](int64_t coefficient, std::string factors) {
    uint64_t magnitude = coefficient < 0 ? 0 - uint64_t(coefficient) : coefficient;
    if (factors.empty() || magnitude != 1)
      factors = std::to_string(magnitude) + (factors.empty() ? "" : " * ") + factors;
    if (text.empty())
      text = (coefficient < 0 ? "-" : "") + factors;
    else
      text += (coefficient < 0 ? " - " : " + ") + factors;
  };
  for (const Term &term : terms()) {
    std::string factors;
    for (const Atom &atom : term.factors)
      factors += (factors.empty() ? "" : " * ") + atomText(atom, symbolNames);
    append(term.coefficient, factors);
  }
  if (offset != 0 || text.empty())
    append(offset, "");
  return text;
}

size_t Expr::hash() const { return llvm::hash_combine(offset, polynomial ? polynomial->hash : 0); }

bool operator==(const Expr &a, const Expr &b) {
  if (a.offset != b.offset || a.isConstant() != b.isConstant())
    return false;
  return a.polynomial == b.polynomial ||
         (a.polynomial->hash == b.polynomial->hash && Expr::compare(a, b) == 0);
}

std::strong_ordering Expr::compare(const Expr &a, const Expr &b) {
  if (a.polynomial != b.polynomial) {
    auto order = std::lexicographical_compare_three_way(
        a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
        [](const Term &x, const Term &y) {
          auto byMonomial = compareMonomials(x, y);
          return byMonomial != 0 ? byMonomial : x.coefficient <=> y.coefficient;
        });
    if (order != 0)
      return order;
  }
  return a.offset <=> b.offset;
}

Expr operator+(const Expr &a, const Expr &b) {
  int64_t constant = wrappingAdd(a.offset, b.offset);
  if (a.isConstant() || b.isConstant()) {
    Expr result = a.isConstant() ? b : a;
    result.offset = constant;
    return result;
  }
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Expr::sum(std::move(terms), constant);
}

Expr operator*(const Expr &a, const Expr &b) {
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  std::vector<Term> terms;
  for (const Term &x : a.terms()) {
    if (b.constantTerm() != 0)
      terms.push_back({wrappingMul(x.coefficient, b.constantTerm()), x.factors});
    for (const Term &y : b.terms()) {
      Term &both = terms.emplace_back(Term{wrappingMul(x.coefficient, y.coefficient), x.factors});
      both.factors.insert(both.factors.end(), y.factors.begin(), y.factors.end());
    }
  }
  if (a.constantTerm() != 0)
    for (const Term &y : b.terms())
      terms.push_back({wrappingMul(y.coefficient, a.constantTerm()), y.factors});
  return Expr::sum(std::move(terms), wrappingMul(a.constantTerm(), b.constantTerm()));
}

Expr min(const Expr &a, const Expr &b) {
  if (a.isConstant() && b.isConstant())
    return std::min(a.constantTerm(), b.constantTerm());
  if (std::optional<bool> ordered = Domain().isAtMost(a, b))
    return *ordered ? a : b;
  return commutative(AtomKind::Min, a, b);
}

Expr max(const Expr &a, const Expr &b) {
  if (a.isConstant() && b.isConstant())
    return std::max(a.constantTerm(), b.constantTerm());
  if (std::optional<bool> ordered = Domain().isAtMost(a, b))
    return *ordered ? b : a;
  return commutative(AtomKind::Max, a, b);
}

Expr broadcastSize(const Expr &a, const Expr &b) {
  if (a.isConstant())
    return a == 1 ? b : a;
  if (b.isConstant())
    return b == 1 ? a : b;
  if (absorbedBy(b, a))
    return a;
  return absorbedBy(a, b) ? b : commutative(AtomKind::Broadcast, a, b);
}

Expr apply(AtomKind kind, const Expr &a, const Expr &b) {
  switch (kind) {
  case AtomKind::Div:
    return floorDiv(a, b);
  case AtomKind::Mod:
    return mod(a, b);
  case AtomKind::Min:
    return min(a, b);
  case AtomKind::Max:
    return max(a, b);
  default:
    return broadcastSize(a, b);
  }
}

Expr product(std::span<const Expr> factors) {
  Expr result = 1;
  for (const Expr &factor : factors)
    result *= factor;
  return result;
}

bool provablyNonNegative(const Expr &expr) { return Domain().provesNonNegative(expr); }

} // namespace tensmith
