// Assertions. Under `tensmith check`, the caller compares the values of a test's. Elsewhere those
// count only if the options keep them.
#include "compiler/builder/Elementwise.h"
#include "compiler/import/program/Rules.h"

namespace tensmith::program {
namespace {

using Check = SelfTest::Check;
using enum Check::Kind;

constexpr double kDefaultTolerance = 1e-4;

Scalar differs(const Check &check, Scalar actual, Scalar expected) {
  if (!isFloat(actual.type()))
    return actual != expected;
  actual = widen(actual);
  expected = widen(expected);
  Scalar excess =
      abs(actual - expected) - (check.absoluteTolerance + check.relativeTolerance * abs(expected));
  // The excess is NaN or infinite if either is.
  return ~((actual == expected) | (isNan(actual) & isNan(expected)) | (excess <= 0));
}

/// Makes the call fail unless the check holds.
void requireAtRunTime(Node &node, const Check &check, const Value &actual, const Value &expected) {
  if (check.kind == Close)
    fail("a check of units in the last place runs only under `tensmith check`");
  requireSameElement(actual, expected);
  Builder &builder = node.builder;
  Tensor a = toInterleaved(expressed(actual));
  Tensor b = toInterleaved(expressed(withShape(expected, actual.shape(), "the expected value")));
  Tensors count = builder.reduce(
      {}, a.shape(),
      [&](Indices, Indices k) {
        return Scalars{convert(differs(check, a.at(k), b.at(k)), ElementType::I64)};
      },
      [&] { return Scalars{constantScalar(builder, ElementType::I64, 0)}; },
      [](const Scalars &x, const Scalars &y) { return Scalars{x[0] + y[0]}; });
  Dim wrong = builder.readBack(count[0]);
  builder.require(-wrong, "{} of {} elements are not as expected", {wrong, product(a.shape())});
}

Values expect(Node &node, Check check, const Value &actual, const Value &expected) {
  Importer &importer = node.importer;
  if (!importer.test && importer.keepsChecks)
    requireAtRunTime(node, check, actual, expected);
  if (!importer.test)
    return {};
  if (importer.controlDepth > 0)
    fail("a check inside a branch or a loop is not supported");
  requireSameElement(actual, expected);
  check.place = fmt::format("{}{}: {}", importer.path, node.op.place, ruleNameOf(node.op));
  check.actual = importer.expose(toInterleaved(expressed(actual)));
  check.expected = importer.expose(toInterleaved(expressed(expected)));
  importer.test->checks.push_back(check);
  return {};
}

/// The expected value is an operand, or the attribute of a `_const` form.
Values expect(Node &node, const Check &check) {
  if (!node.op.name.ends_with("_const"))
    return expect(node, check, node.tensor(0), node.tensor(1));
  return expect(node, check, node.tensor(0),
                node.importer.constant(node.attributes.elements("value")));
}

Values expectEqual(Node &node) { return expect(node, {Equal}); }

Values expectAlmostEqual(Node &node) {
  const Attributes &given = node.attributes;
  return expect(
      node, {.kind = AlmostEqual,
             .absoluteTolerance = given.real("tolerance", given.real("atol", kDefaultTolerance)),
             .relativeTolerance = given.real("rtol", 0)});
}

Values expectClose(Node &node) {
  auto ulps = [&](std::string_view name, int64_t fallback) -> uint64_t {
    return node.attributes.integer(name, fallback);
  };
  return expect(node, {.kind = Close,
                       .fewestUlps = ulps("min_ulp_difference", 0),
                       .mostUlps = ulps("max_ulp_difference", 1)});
}

template <bool Truth>
Values expectTruth(Node &node) {
  Value truth = convert(node.tensor(0), Element::of(ElementType::Bool));
  return expect(node, {Equal}, truth,
                Value::of(full(node.builder, ElementType::Bool, truth.shape(), Truth)));
}

/// A mismatch fails the test, so where the result matters it is true.
Values checkEq(Node &node) {
  expect(node, {.kind = AlmostEqual, .absoluteTolerance = kDefaultTolerance});
  return {Value::of(full(node.builder, ElementType::Bool, {}, true))};
}

/// In the message, `{n}` stands for the `n`th of the operands after the condition.
Values shapeAssertion(Node &node) {
  const Value &holds = node.tensor(0);
  requireType(holds.parts[0], ElementType::Bool, "the condition");
  requireRank(holds.parts[0], 0, "the condition");
  std::string text = node.attributes.text("error_message", "a shape assertion failed"), message;
  Exprs values;
  for (size_t n = 0; n < text.size(); ++n) {
    size_t close = text[n] == '{' ? text.find('}', n) : text.npos, index = 0;
    if (close == text.npos || llvm::StringRef(text).slice(n + 1, close).getAsInteger(10, index)) {
      message += text[n] == '{' ? '(' : text[n] == '}' ? ')' : text[n];
      continue;
    }
    message += "{}";
    values.push_back(node.integersIn(index + 1, 1, Node::AnySign)[0]);
    n = close;
  }
  Expr truth = holds.known ? holds.known->front() : node.builder.readBack(holds.parts[0]);
  node.builder.require(truth - 1, message, values);
  return {};
}

constexpr Rule kRules[] = {
    {"check.expect_eq", expectEqual},
    {"check.expect_eq_const", expectEqual},
    {"check.expect_almost_eq", expectAlmostEqual},
    {"check.expect_almost_eq_const", expectAlmostEqual},
    {"check.expect_close", expectClose},
    {"check.expect_true", expectTruth<true>},
    {"check.expect_all_true", expectTruth<true>},
    {"check.expect_false", expectTruth<false>},
    {"@check.expect_eq", expectEqual},
    {"@check.expect_close",
     [](Node &node) { return expect(node, {.kind = Close, .mostUlps = 3}); }},
    {"@check.expect_almost_eq",
     [](Node &node) { return expect(node, {.kind = AlmostEqual, .absoluteTolerance = 1e-3}); }},
    {"@check.eq", checkEq},
    {"@shape_assertion", shapeAssertion},
};

} // namespace

Rules checkRules() { return kRules; }

} // namespace tensmith::program
