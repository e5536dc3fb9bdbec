#include "compiler/import/onnx/Value.h"

#include "compiler/builder/Elementwise.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace tensmith::onnx {
namespace {

/// Far above any memory, and far enough below 2^63 for sizes in bytes not to overflow.
constexpr double kMaxElements = 0x1p48;

uint64_t bitsOf(const Number &constant, ElementType type) {
  if (!constant.real)
    return constant.value.constantTerm();
  return type == ElementType::F32 ? std::bit_cast<uint32_t>(static_cast<float>(*constant.real))
                                  : std::bit_cast<uint64_t>(*constant.real);
}

Scalar scalarOf(Builder &builder, const Number &number, ElementType type) {
  if (number.real)
    return constantScalar(builder, type, *number.real);
  if (number.isConstant())
    return constantScalar(builder, type, number.value.constantTerm());
  Scalar value = convert(builder.valueOf(number.value), type);
  return number.divisor == Expr(1) ? value : value / convert(builder.valueOf(number.divisor), type);
}

Tensor constantOf(Builder &builder, ElementType type, const Shape &shape, const Numbers &elements) {
  size_t width = storageBytes(type);
  std::vector<std::byte> bytes(elements.size() * width);
  for (size_t n = 0; n < elements.size(); ++n) {
    uint64_t bits = bitsOf(elements[n], type);
    std::memcpy(&bytes[n * width], &bits, width);
  }
  std::vector<int64_t> sizes;
  for (const Dim &dim : shape)
    sizes.push_back(dim.constantTerm());
  return builder.constant(type, sizes, bytes);
}

} // namespace

Value::Value(Tensor tensor) : elementType(tensor.type()), dims(tensor.shape()), built(tensor) {}

Value::Value(ElementType type, Shape shape, Numbers elements)
    : elementType(type), dims(std::move(shape)),
      known(std::make_shared<Numbers>(std::move(elements))) {}

Value Value::sequence(Values items) {
  Value value;
  value.sequenceItems = std::make_shared<Values>(std::move(items));
  return value;
}

Value Value::sequence(TensorList list) {
  Value value;
  value.sequenceList = std::make_shared<TensorList>(std::move(list));
  return value;
}

Value Value::presentIf(const Dim &presence) const {
  Value value = *this;
  value.isPresent = isTensor() || isSequence() ? presence : 0;
  return value;
}

Value Value::storing(const DataType &type) const {
  Value value = *this;
  value.smallType = type.isSmall() ? &type : nullptr;
  return value;
}

Value Value::decoded(Builder &builder) const {
  if (!smallType || !smallType->semantics)
    return stored();
  return elementwise(stored().tensor(builder),
                     [&](Scalar x) { return decodeSmall(*smallType, x); });
}

const Number &Value::element(Indices indices) const {
  return (*known)[linearize(indices, dims).constantTerm()];
}

// The result is not kept, since a tensor made inside a branch is not valid after it.
Tensor Value::tensor(Builder &builder) const {
  if (smallType)
    builder.fail(fmt::format("operands of type {} are not supported here", smallType->name));
  if (built)
    return built;
  if (!known)
    builder.fail(isSequence() ? "expected a tensor, got a sequence" : "a value is missing");
  if (known->empty())
    return builder.map(dims, [&](Indices) { return constantScalar(builder, elementType, 0); });
  const Number &first = known->front();
  bool isConstant = std::ranges::all_of(*known, &Number::isConstant);
  bool isSplat = isConstant && std::ranges::all_of(*known, [&](const Number &number) {
                   return bitsOf(number, elementType) == bitsOf(first, elementType);
                 });
  if (isConstant && !isSplat && widened(elementType) == elementType)
    return constantOf(builder, elementType, dims, *known);
  return builder.map(dims, [&](Indices i) {
    Scalar result = scalarOf(builder, first, elementType);
    for (int64_t n = 1; !isSplat && n < std::ssize(*known); ++n)
      result = select(builder.holds({linearize(i, dims) - n}),
                      scalarOf(builder, (*known)[n], elementType), result);
    return result;
  });
}

Value Value::rearranged(Builder &builder, const View &view) const {
  requirePossible(builder, view.shape);
  auto knownElement = [&](Indices i) {
    std::optional<int64_t> position = linearize(view.source(i), dims).constant();
    // A view can be out of range if the check that refuses it is still to come.
    bool isInside = position && *position >= 0 && *position < std::ssize(*known);
    return isInside ? Folded((*known)[*position]) : std::nullopt;
  };
  if (known)
    if (std::optional<Value> value = tabulate(elementType, view.shape, knownElement))
      return *value;
  return Value(rearrange(stored().tensor(builder), view)).storing(dataType());
}

std::optional<Value> tabulate(ElementType type, const Shape &shape,
                              const std::function<Folded(Indices)> &element) {
  double count = 1;
  for (const Dim &dim : shape) {
    if (!dim.isConstant())
      return std::nullopt;
    count *= static_cast<double>(dim.constantTerm());
  }
  if (count > kMaxKnownElements)
    return std::nullopt;
  Numbers elements;
  for (int n = 0; n < count; ++n) {
    Folded folded = element(delinearize(n, shape));
    if (!folded)
      return std::nullopt;
    elements.push_back(*folded);
  }
  return Value(type, shape, elements);
}

std::optional<Value> foldElementwise(Builder &builder, const Values &operands, Fold fold,
                                     ElementType resultType) {
  if (!fold || !std::ranges::all_of(operands, &Value::elements))
    return std::nullopt;
  Shape shape;
  for (const Value &operand : operands)
    shape = broadcastShapes(builder, shape, operand.shape());
  return tabulate(resultType, shape, [&](Indices i) {
    Numbers elements;
    for (const Value &operand : operands)
      elements.push_back(operand.element(broadcastIndices(operand.shape(), shape, i)));
    Folded result = fold(elements, operands.back().type());
    return result ? foldCast(*result, resultType, resultType) : std::nullopt;
  });
}

Value concatenate(Builder &builder, const Values &pieces, size_t axis) {
  const Value &first = pieces.front();
  auto isKnownAndFits = [&](const Value &piece) {
    return piece.elements() && piece.type() == first.type() && piece.rank() == first.rank() &&
           dropAxes(piece.shape(), {axis}) == dropAxes(first.shape(), {axis});
  };
  if (std::ranges::all_of(pieces, isKnownAndFits)) {
    Dim length = 0;
    for (const Value &piece : pieces)
      length += piece.shape()[axis];
    auto element = [&](Exprs i) {
      auto piece = pieces.begin();
      for (; i[axis].constantTerm() >= piece->shape()[axis].constantTerm(); ++piece)
        i[axis] = i[axis] - piece->shape()[axis];
      return Folded(piece->element(i));
    };
    if (auto value = tabulate(first.type(), replaceAt(first.shape(), axis, length), element))
      return *value;
  }
  return concatenate(tensorsOf(builder, pieces), axis);
}

Values split(Builder &builder, const Value &x, size_t axis, const Shape &sizes) {
  const Dim &length = x.shape()[axis];
  Exprs starts = {0};
  for (const Dim &size : sizes) {
    builder.require(size, "a piece would have size {}", {size});
    starts.push_back(starts.back() + size);
  }
  builder.requireEqual(starts.back(), length, "the pieces add up to {}, but the axis has {}",
                       {starts.back(), length});
  Values pieces;
  for (size_t n = 0; n < sizes.size(); ++n)
    pieces.push_back(x.rearranged(builder, sliceView(x.shape(), axis, {starts[n], sizes[n]})));
  return pieces;
}

Tensors tensorsOf(Builder &builder, std::span<const Value> values) {
  Tensors tensors;
  for (const Value &value : values)
    tensors.push_back(value.tensor(builder));
  return tensors;
}

void requirePossible(Builder &builder, const Shape &shape) {
  if (shape.size() > kMaxRank)
    builder.fail(fmt::format("a rank of {} is above the limit of {}", shape.size(), kMaxRank));
  double count = 1;
  for (const Dim &dim : shape) {
    int64_t size = dim.constant().value_or(1);
    count *= static_cast<double>(std::max<int64_t>(size, 1));
    if (size < 0 || count > kMaxElements)
      builder.fail(fmt::format("shape {} is {}", builder.describe(shape),
                               size < 0 ? "negative" : "too large"));
  }
}

} // namespace tensmith::onnx
