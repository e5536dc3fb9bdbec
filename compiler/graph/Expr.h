// Dimensions and indices: integer polynomials in canonical form.
//
// Two expressions that differ only by the laws of a ring are equal, and print the same. The atoms
// are variables and the operations that a polynomial cannot express. Simplifications that need the
// range of a loop index are in Domain.h.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tensmith {

struct Atom;
struct Term;

enum class AtomKind : uint8_t {
  Symbol,    ///< `s0`: a size known at run time, the same throughout a function. Never negative.
  Index,     ///< `i0`: a loop index of the enclosing op. Never negative.
  Operand,   ///< `v0`: an integer computed from data, as in a gather.
  Div,       ///< Rounds down. A divisor that is not positive gives an unspecified value.
  Mod,       ///< The remainder of Div, so never negative.
  Min,       ///<
  Max,       ///<
  Broadcast, ///< `a == 1 ? b : a`: the size that two compatible dimensions broadcast to.
};

/// An immutable value, cheap to copy. Coefficients wrap around on overflow.
class Expr {
public:
  Expr(int64_t constant = 0) : offset(constant) {} // NOLINT(google-explicit-constructor)
  explicit Expr(const Atom &atom);
  static Expr symbol(unsigned id);
  static Expr index(unsigned id);
  static Expr operand(unsigned id);
  /// Sorts and merges `terms`.
  static Expr sum(std::vector<Term> terms, int64_t constant);

  bool isConstant() const { return !polynomial; }
  std::optional<int64_t> constant() const {
    return isConstant() ? std::optional(offset) : std::nullopt;
  }
  int64_t constantTerm() const { return offset; }
  /// Every term but the constant one.
  std::span<const Term> terms() const;
  /// The atom that this expression consists of, if it is nothing more.
  const Atom *asAtom() const;
  /// The id of the variable of this kind that the expression consists of, if it is nothing more.
  std::optional<unsigned> asVariable(AtomKind kind) const;

  bool uses(AtomKind kind) const;
  bool uses(AtomKind variableKind, unsigned id) const;
  bool usesIndex(unsigned id) const { return uses(AtomKind::Index, id); }
  /// Visits every atom, operands before their operation.
  void walk(const std::function<void(const Atom &)> &visit) const;

  /// Replaces each factor of each term, without looking inside it.
  Expr mapAtoms(const std::function<Expr(const Atom &)> &image) const;
  /// Replaces each atom, at any depth, for which `replacement` has a value.
  Expr substitute(const std::function<std::optional<Expr>(const Atom &)> &replacement) const;
  /// Replaces index `n` by `indices[n]`.
  Expr substituteIndices(std::span<const Expr> indices) const;
  Expr substitute(AtomKind variableKind, unsigned id, const Expr &value) const;

  /// `c` and `rest` such that this is `c * atom + rest`, and no term of `rest` has that factor.
  std::pair<Expr, Expr> factorOut(const Atom &atom) const;
  /// `c` if this is `c * index + rest`, where neither `c` nor `rest` uses the index.
  std::optional<Expr> strideOf(unsigned index) const;

  /// Symbols print as `symbolNames[id]`, or as `s0`, `s1`, ... past its end.
  std::string str(std::span<const std::string> symbolNames = {}) const;
  size_t hash() const;

  /// Structural: `a != b` means "not known to be equal".
  friend bool operator==(const Expr &a, const Expr &b);
  /// An arbitrary but reproducible order, unrelated to the expressions' values.
  static std::strong_ordering compare(const Expr &a, const Expr &b);

private:
  struct Polynomial;
  friend Expr operator+(const Expr &a, const Expr &b);
  std::shared_ptr<const Polynomial> polynomial;
  int64_t offset = 0;
};

struct Atom {
  AtomKind kind;
  unsigned id = 0; ///< Of a variable.
  Expr lhs, rhs;   ///< Of an operation.

  bool isVariable() const { return kind <= AtomKind::Operand; }
  friend bool operator==(const Atom &, const Atom &) = default;
};

struct Term {
  int64_t coefficient;
  std::vector<Atom> factors; ///< Sorted, and never empty inside an Expr.

  Expr expr() const { return Expr::sum({*this}, 0); }
};

Expr operator+(const Expr &a, const Expr &b);
Expr operator*(const Expr &a, const Expr &b);
inline Expr operator-(const Expr &a) { return a * -1; }
inline Expr operator-(const Expr &a, const Expr &b) { return a + -b; }
inline Expr &operator+=(Expr &a, const Expr &b) { return a = a + b; }
inline Expr &operator*=(Expr &a, const Expr &b) { return a = a * b; }

Expr floorDiv(const Expr &a, const Expr &b);
inline Expr ceilDiv(const Expr &a, const Expr &b) { return floorDiv(a + b - 1, b); }
inline Expr roundUp(const Expr &a, const Expr &multiple) { return ceilDiv(a, multiple) * multiple; }
Expr mod(const Expr &a, const Expr &b);
Expr min(const Expr &a, const Expr &b);
Expr max(const Expr &a, const Expr &b);
Expr broadcastSize(const Expr &a, const Expr &b);
/// Applies the operation `kind`.
Expr apply(AtomKind kind, const Expr &a, const Expr &b);

/// `q` and `r` such that `a == q * b + r`, with every evident multiple of `b` moved into `q`.
std::pair<Expr, Expr> splitMultiples(const Expr &a, const Expr &b);
/// `a / b` if that is a polynomial.
std::optional<Expr> exactDiv(const Expr &a, const Expr &b);
Expr product(std::span<const Expr> factors);

/// True only if `expr >= 0` whatever values the variables take.
bool provablyNonNegative(const Expr &expr);

struct ExprHash {
  size_t operator()(const Expr &expr) const { return expr.hash(); }
};

} // namespace tensmith
