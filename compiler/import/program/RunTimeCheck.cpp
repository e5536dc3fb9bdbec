#include "compiler/import/program/RunTimeCheck.h"

namespace tensmith::program {
namespace {

using Check = SelfTest::Check;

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

} // namespace

void requireAtRunTime(Node &node, const Check &check, const Value &actual, const Value &expected) {
  if (check.kind == Check::Close)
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

} // namespace tensmith::program
