#include "compiler/import/onnx/Sizes.h"

#include "compiler/builder/Elementwise.h"

namespace tensmith::onnx {
namespace {

/// Above any size, and small enough that sums and small products of such values do not overflow.
constexpr int64_t kMaxMagnitude = int64_t{1} << 48;

/// A symbol is never negative, so a value that may be is the difference of two.
Number readBackSigned(Tensor integer) {
  auto part = [&](int sign) {
    return integer.builder().readBack(elementwise(integer, [&](Scalar x) {
      return clamp(convert(x, ElementType::I64), -kMaxMagnitude, kMaxMagnitude) * sign;
    }));
  };
  Dim positive = part(1);
  return {isSigned(integer.type()) ? positive - part(-1) : positive};
}

} // namespace

Numbers integersOf(Builder &builder, const Value &tensor, int64_t count) {
  Numbers numbers;
  if (tensor.elements()) {
    for (const Number &number : *tensor.elements())
      numbers.push_back(number.isConstant()
                            ? Number{min(max(number.value, -kMaxMagnitude), kMaxMagnitude)}
                            : number);
    return numbers;
  }
  for (int64_t n = 0; n < count; ++n)
    numbers.push_back(readBackSigned(rearrange(
        tensor.tensor(builder), {{}, [&](Indices) { return delinearize(n, tensor.shape()); }})));
  return numbers;
}

Dim sizeFrom(Builder &builder, const Number &number) {
  if (number.isNonNegative())
    return number.value;
  builder.require(number.value, "a size of {} is negative", {number.value});
  return max(number.value, 0);
}

Axes axesOfSizeOne(Builder &builder, const Shape &shape) {
  Axes axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == Expr(1))
      axes.push_back(axis);
    else
      builder.require(max(shape[axis] - 2, -shape[axis]),
                      "with no axes given, a dynamic dimension of 1 would change the rank; "
                      "fix the input shapes with --shape");
  }
  return axes;
}

std::optional<Value> foldAll(const Value &x, Fold fold) {
  if (!fold || !x.elements() || x.elements()->empty())
    return std::nullopt;
  Folded result = x.elements()->front();
  for (size_t n = 1; result && n < x.elements()->size(); ++n) {
    result = fold({*result, (*x.elements())[n]}, x.type());
    if (result)
      result = foldCast(*result, x.type(), x.type());
  }
  return result ? std::optional(Value(x.type(), {}, {*result})) : std::nullopt;
}

} // namespace tensmith::onnx
