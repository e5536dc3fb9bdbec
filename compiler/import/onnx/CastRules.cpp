// Conversions between element types, and the tests that also take small floats.
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Rounding.h"
#include "compiler/import/onnx/Rules.h"

#include <cmath>

namespace tensmith::onnx {
namespace {

Values castTo(Node &node, const DataType &to) {
  using enum Narrowing::Rounding;
  Narrowing narrowing{node.flag("saturate", true),
                      node.choice<Narrowing::Rounding>(
                          "round_mode", {{"up", Up}, {"down", Down}, {"nearest", Nearest}})};
  if (&node.value(0).dataType() == &to)
    return {node.value(0)};
  Value x = node.value(0).decoded(node.builder);
  if (to.isSmall()) {
    auto encode = [&](Scalar number) { return encodeSmall(to, number, narrowing); };
    return {Value(elementwise(x.tensor(node.builder), encode)).storing(to)};
  }
  auto castElement = [&](Indices i) { return foldCast(x.element(i), x.type(), *to.storage); };
  if (x.elements())
    if (std::optional<Value> folded = tabulate(*to.storage, x.shape(), castElement))
      return {*folded};
  if (x.type() == *to.storage)
    return {x};
  return {elementwise(x.tensor(node.builder),
                      [&](Scalar number) { return convertStrictly(number, *to.storage); })};
}

Values lowerCast(Node &node) { return castTo(node, node.dataType("to")); }
Values lowerCastLike(Node &node) { return castTo(node, node.value(1).dataType()); }

size_t widthOf(const DataType &type) {
  return type.isSmall() ? type.bits : 8 * storageBytes(*type.storage);
}

Values lowerBitCast(Node &node) {
  const DataType &from = node.value(0).dataType(), &to = node.dataType("to");
  if (widthOf(from) != widthOf(to))
    node.fail("{} and {} differ in width", from.name, to.name);
  Tensor result = elementwise(node.value(0).stored().tensor(node.builder), [&](Scalar x) {
    if (to.isSmall())
      return fromLowBits(to, x);
    return widthOf(to) == 8 ? convert(x, *to.storage) : bitcast(x, *to.storage);
  });
  return {Value(result).storing(to)};
}

Values lowerIsNan(Node &node) { return {elementwise(node.decoded(0), isNan)}; }

Values lowerIsInf(Node &node) {
  bool negative = node.flag("detect_negative", true), positive = node.flag("detect_positive", true);
  return {elementwise(node.decoded(0), [&](Scalar x) {
    return ((x == -HUGE_VAL) & negative) | ((x == HUGE_VAL) & positive);
  })};
}

constexpr Rule kRules[] = {
    {"BitCast", lowerBitCast}, {"Cast", lowerCast},   {"CastLike", lowerCastLike},
    {"IsInf", lowerIsInf},     {"IsNaN", lowerIsNan},
};

} // namespace

Rules castRules() { return kRules; }

} // namespace tensmith::onnx
