// Expr and Domain. A random expression is computed twice: symbolically, and in plain integers at
// many points. No rewrite may change a value, and no proof may be contradicted by one.
#include "compiler/graph/Domain.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace tensmith {

static void PrintTo(const Expr &expr, std::ostream *stream) { *stream << expr.str(); }

namespace {

constexpr unsigned kSymbols = 2, kIndices = 3, kPoints = 48, kSeeds = 150, kSamplesPerSeed = 20;

/// The values of the symbols, the indices and one operand, by AtomKind.
using Point = std::array<std::vector<int64_t>, 3>;

int64_t compute(AtomKind operation, int64_t a, int64_t b) {
  auto quotient = [&] { return int64_t(std::floor(double(a) / double(std::max<int64_t>(b, 1)))); };
  switch (operation) {
  case AtomKind::Div:
    return quotient();
  case AtomKind::Mod:
    return a - quotient() * b;
  case AtomKind::Min:
    return std::min(a, b);
  case AtomKind::Max:
    return std::max(a, b);
  default:
    return a == 1 ? b : a;
  }
}

int64_t evaluate(const Expr &expr, const Point &point) {
  int64_t total = expr.constantTerm();
  for (const Term &term : expr.terms()) {
    int64_t value = term.coefficient;
    for (const Atom &atom : term.factors)
      value *= atom.isVariable()
                   ? point[unsigned(atom.kind)][atom.id]
                   : compute(atom.kind, evaluate(atom.lhs, point), evaluate(atom.rhs, point));
    total += value;
  }
  return total;
}

/// An expression, how it was written, and what that comes to at each point.
struct Sample {
  Expr expr;
  std::string text;
  std::vector<int64_t> values;
};

/// A random domain, points inside it, and expressions over it.
class Sampler {
public:
  explicit Sampler(unsigned seed) : random(seed) {
    Expr s0 = Expr::symbol(0), s1 = Expr::symbol(1);
    Exprs sizes = {1, 2, 3, 4, 6, 8, 12, s0, s1, 2 * s0, s0 * s1, s0 + 2, s1 - 2, ceilDiv(s0, 2)};
    for (unsigned n = 0; n < kIndices; ++n)
      domain.add(sizes[below(std::ssize(sizes))]);
    while (points.size() < kPoints) {
      Point point = {{{below(8), below(8)}, {}, {below(21) - 10}}};
      for (const Expr &extent : domain.extents())
        // Mistakes show at the ends of a range.
        if (int64_t size = evaluate(extent, point); size > 0)
          point[1].push_back(std::clamp<int64_t>(below(size + 2) - 1, 0, size - 1));
      if (point[1].size() == kIndices)
        points.push_back(point);
    }
  }

  Sample sample(int depth = 3) {
    if (depth == 0)
      return leaf();
    Sample a = sample(depth - 1);
    switch (below(8)) {
    case 0:
    case 1:
      return combine(a, "+", sample(depth - 1), std::plus(), std::plus());
    case 2:
      return combine(a, "-", sample(depth - 1), std::minus(), std::minus());
    case 3:
      return combine(a, "*", positive(), std::multiplies(), std::multiplies());
    case 4:
      return operation(AtomKind::Div, a, "/", positive());
    case 5:
      return operation(AtomKind::Mod, a, "%", positive());
    case 6:
      return operation(AtomKind::Min, a, "min", sample(depth - 1));
    default:
      return operation(AtomKind::Max, a, "max", sample(depth - 1));
    }
  }

  std::vector<int64_t> valuesOf(const Expr &expr) const {
    std::vector<int64_t> values;
    for (const Point &point : points)
      values.push_back(evaluate(expr, point));
    return values;
  }

  Domain domain;

private:
  int64_t below(int64_t limit) { return int64_t(random() % limit); }
  Sample plain(const Expr &expr) const { return {expr, "(" + expr.str() + ")", valuesOf(expr)}; }
  Sample positive() { return plain(below(2) ? domain.extents()[below(kIndices)] : below(12) + 1); }

  Sample leaf() {
    Exprs choices = {below(17) - 6,
                     Expr::symbol(below(kSymbols)),
                     Expr::operand(0),
                     Expr::index(below(kIndices)),
                     Expr::index(below(kIndices)),
                     linearize(indexRange(kIndices), domain.extents()),
                     Expr::index(0) * domain.extents()[1] + Expr::index(1)};
    return plain(choices[below(std::ssize(choices))]);
  }

  static Sample combine(const Sample &a, const std::string &name, const Sample &b, auto onExprs,
                        auto onIntegers) {
    Sample result{onExprs(a.expr, b.expr), "(" + a.text + " " + name + " " + b.text + ")", {}};
    std::ranges::transform(a.values, b.values, std::back_inserter(result.values), onIntegers);
    return result;
  }

  static Sample operation(AtomKind kind, const Sample &a, const char *name, const Sample &b) {
    return combine(
        a, name, b, [&](const Expr &x, const Expr &y) { return apply(kind, x, y); },
        [&](int64_t x, int64_t y) { return compute(kind, x, y); });
  }

  std::mt19937_64 random;
  std::vector<Point> points;
};

void forEachSample(const std::function<void(Sampler &, const Sample &)> &check) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Sampler sampler(seed);
    std::string extents;
    for (const Expr &extent : sampler.domain.extents())
      extents += " [" + extent.str() + "]";
    for (unsigned n = 0; n < kSamplesPerSeed && !testing::Test::HasFailure(); ++n) {
      Sample sample = sampler.sample(1 + int(n % 4));
      SCOPED_TRACE(sample.text + " over" + extents);
      check(sampler, sample);
    }
  }
}

const Expr i = Expr::index(0), j = Expr::index(1), s = Expr::symbol(0), t = Expr::symbol(1);

TEST(Expr, CanonicalFormKeepsValues) {
  forEachSample([](Sampler &sampler, const Sample &sample) {
    EXPECT_EQ(sampler.valuesOf(sample.expr), sample.values) << sample.expr.str();
  });
}

TEST(Expr, RingLawsGiveEqualForms) {
  forEachSample([](Sampler &sampler, const Sample &sample) {
    Expr a = sample.expr, b = sampler.sample(2).expr, c = sampler.sample(1).expr;
    EXPECT_EQ(a * (b + c), c * a + b * a);
    EXPECT_EQ((a + b - a).hash(), b.hash());
  });
}

TEST(Expr, DivisionUndoesMultiplication) {
  forEachSample([](Sampler &sampler, const Sample &sample) {
    Expr b = sampler.sample(1).expr;
    auto [quotient, remainder] = splitMultiples(sample.expr, b);
    EXPECT_EQ(quotient * b + remainder, sample.expr);
    if (b != 0)
      EXPECT_EQ(exactDiv(sample.expr * b, b), sample.expr);
  });
}

TEST(Expr, PrintsWithNames) {
  std::vector<std::string> names = {"batch"};
  EXPECT_EQ((2 * s * t - floorDiv(s + 1, 2) - 3).str(names),
            "2 * batch * s1 - div(batch + 1, 2) - 3");
}

TEST(Expr, Strides) {
  EXPECT_EQ((i * s * 4 + j).strideOf(0), 4 * s);
  EXPECT_EQ(j.strideOf(0), Expr(0));
  EXPECT_EQ((i + floorDiv(i, 2)).strideOf(0), std::nullopt);
}

TEST(Expr, ASymbolMayBeOneInABroadcast) {
  EXPECT_EQ(broadcastSize(s, 1), s);
  EXPECT_EQ(broadcastSize(s, 5), 5);
  EXPECT_NE(broadcastSize(s, t), s);
  EXPECT_EQ(broadcastSize(broadcastSize(s, t), s), broadcastSize(t, s));
}

TEST(Expr, ExtremeBoundsDoNotWrap) {
  EXPECT_EQ(min(s + 1, INT64_MAX), s + 1);
  EXPECT_EQ(max(s - 1, INT64_MIN), s - 1);
  EXPECT_EQ(floorDiv(INT64_MIN, -1), 0);
  EXPECT_EQ(Domain().simplify(floorDiv(i * INT64_MIN, 3)), floorDiv(i * INT64_MIN, 3));
}

TEST(Domain, SimplifyingKeepsValues) {
  forEachSample([](Sampler &sampler, const Sample &sample) {
    Expr simplified = sampler.domain.simplify(sample.expr);
    EXPECT_EQ(sampler.valuesOf(simplified), sample.values) << simplified.str();
  });
}

TEST(Domain, ProvesNothingFalse) {
  forEachSample([](Sampler &sampler, const Sample &sample) {
    auto [least, greatest] = std::ranges::minmax(sample.values);
    EXPECT_FALSE(sampler.domain.provesNonNegative(sample.expr - least - 1));
    EXPECT_FALSE(sampler.domain.provesNonNegative(greatest - 1 - sample.expr));
  });
}

TEST(Domain, CancelsAReshapeAndItsInverse) {
  for (const Exprs &shape : {Exprs{4, 3, 5}, Exprs{s, 1, t, 6}, Exprs{2, s + 1, s * t}}) {
    Exprs indices = indexRange(shape.size());
    Domain inside(shape), flat({product(shape)});
    EXPECT_EQ(inside.simplify(delinearize(linearize(indices, shape), shape)),
              inside.simplify(indices));
    EXPECT_EQ(flat.simplify(linearize(delinearize(i, shape), shape)), i);
  }
}

TEST(Domain, KeepsOnlyOpenGuards) {
  Domain domain({s, 3});
  EXPECT_EQ(domain.simplifyGuards(Exprs{i + j - 1, s - 1 - i, i + j - 1}), Exprs{i + j - 1});
  EXPECT_EQ(domain.simplifyGuards(Exprs{i - 1, j - 3}), Exprs{-1});
}

} // namespace
} // namespace tensmith
