// Division and remainder of expressions: the identities that hold whatever the variables' ranges.
#include "compiler/graph/Expr.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <numeric>

namespace tensmith {
namespace {

std::optional<Term> divideTerm(Term dividend, const Term &divisor) {
  if (divisor.coefficient != -1 && dividend.coefficient % divisor.coefficient != 0)
    return std::nullopt;
  for (const Atom &factor : divisor.factors) {
    auto found = std::ranges::find(dividend.factors, factor);
    if (found == dividend.factors.end())
      return std::nullopt;
    dividend.factors.erase(found);
  }
  dividend.coefficient = divisor.coefficient == -1 ? int64_t(0 - uint64_t(dividend.coefficient))
                                                   : dividend.coefficient / divisor.coefficient;
  return dividend;
}

/// The largest constant that divides `divisor` and every coefficient of `dividend`.
int64_t commonFactor(const Expr &dividend, int64_t divisor) {
  for (const Term &term : dividend.terms())
    divisor = std::gcd(divisor, term.coefficient % divisor);
  return divisor;
}

const Atom *asOperationByConstant(const Expr &expr, AtomKind kind) {
  const Atom *atom = expr.asAtom();
  return atom && atom->kind == kind && atom->rhs.isConstant() ? atom : nullptr;
}

} // namespace

std::pair<Expr, Expr> splitMultiples(const Expr &a, const Expr &b) {
  if (b == 0)
    return {0, a};
  Term leading = b.isConstant() ? Term{b.constantTerm(), {}} : b.terms().front();
  Expr quotient, remainder = a;
  for (;;) {
    std::vector<Term> multiples;
    for (const Term &term : remainder.terms())
      if (std::optional<Term> multiple = divideTerm(term, leading))
        multiples.push_back(std::move(*multiple));
    if (multiples.empty())
      break;
    Expr step = Expr::sum(std::move(multiples), 0);
    quotient += step;
    remainder = remainder - step * b;
  }
  if (!b.isConstant())
    return {quotient, remainder};
  int64_t whole = b == -1 ? (-Expr(remainder.constantTerm())).constantTerm()
                          : llvm::divideFloorSigned(remainder.constantTerm(), b.constantTerm());
  return {quotient + whole, remainder - b * whole};
}

std::optional<Expr> exactDiv(const Expr &a, const Expr &b) {
  auto [quotient, remainder] = splitMultiples(a, b);
  return remainder == 0 && b != 0 ? std::optional(quotient) : std::nullopt;
}

Expr floorDiv(const Expr &a, const Expr &b) {
  if (b.isConstant() && b.constantTerm() <= 0)
    return 0;
  auto [quotient, rest] = splitMultiples(a, b);
  if (rest == 0 || (rest.isConstant() && b.isConstant()))
    return quotient;
  // (x/m) / n -> x / (m*n). Two constants might overflow, and are left to the rule below.
  if (const Atom *inner = rest.asAtom();
      inner && inner->kind == AtomKind::Div && !(inner->rhs * b).isConstant())
    return quotient + floorDiv(inner->lhs, inner->rhs * b);
  if (!b.isConstant())
    return quotient + Expr(Atom{AtomKind::Div, 0, rest, b});

  int64_t divisor = b.constantTerm();
  // (g*x + c) / (g*n) -> (x + c/g) / n
  if (int64_t factor = commonFactor(rest, divisor); factor > 1)
    return quotient + floorDiv(splitMultiples(rest, factor).first, divisor / factor);
  // (x/m + c) / n -> (x + c*m) / (m*n)
  Expr variablePart = rest - rest.constantTerm();
  if (const Atom *inner = asOperationByConstant(variablePart, AtomKind::Div)) {
    int64_t both = 0;
    if (!llvm::MulOverflow(inner->rhs.constantTerm(), divisor, both))
      return quotient + floorDiv(inner->lhs + inner->rhs * rest.constantTerm(), both);
  }
  // (x % (m*n)) / n -> (x/n) % m
  if (const Atom *inner = asOperationByConstant(rest, AtomKind::Mod))
    if (std::optional<Expr> m = exactDiv(inner->rhs, b))
      return quotient + mod(floorDiv(inner->lhs, b), *m);
  return quotient + Expr(Atom{AtomKind::Div, 0, rest, b});
}

Expr mod(const Expr &a, const Expr &b) {
  if (b.isConstant() && b.constantTerm() <= 0)
    return 0;
  Expr rest = splitMultiples(a, b).second;
  if (rest == 0 || (rest.isConstant() && b.isConstant()))
    return rest;
  // (c * (x % m) + y) % n -> (c*x + y) % n when n divides c*m
  for (const Term &term : rest.terms()) {
    const Atom &inner = term.factors.front();
    if (term.factors.size() == 1 && inner.kind == AtomKind::Mod &&
        exactDiv(inner.rhs * term.coefficient, b))
      return mod(rest - term.expr() + inner.lhs * term.coefficient, b);
  }
  // (g*x + c) % (g*n) -> g * ((x + c/g) % n) + c % g
  if (int64_t factor = b.isConstant() ? commonFactor(rest, b.constantTerm()) : 1; factor > 1) {
    auto [scaled, offset] = splitMultiples(rest, factor);
    return mod(scaled, b.constantTerm() / factor) * factor + offset;
  }
  return Expr(Atom{AtomKind::Mod, 0, rest, b});
}

} // namespace tensmith
