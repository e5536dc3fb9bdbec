#include "compiler/import/torch/Call.h"

#include "compiler/builder/Views.h"

namespace tensmith::torch {
namespace {

using program::Type;

Tensor tensorIn(const Value &value, size_t index) {
  if (value.kind != Type::Tensor)
    fail("operand {} must be a tensor or a number", index);
  if (!value.element.isPlain())
    fail("type {} is not supported", value.element.str());
  return value.parts[0];
}

Expr sizeIn(const Value &value, size_t index) {
  Tensor number = tensorIn(value, index);
  if (isFloat(number.type()) || product(number.shape()) != Expr(1))
    fail("operand {} must be an integer", index);
  if (value.known)
    return value.known->front();
  auto positivePart = [&](int sign) {
    return number.builder().readBack(
        elementwise(number, [&](Scalar x) { return sign * convert(x, ElementType::I64); }));
  };
  Expr positive = positivePart(1);
  return positive - positivePart(-1);
}

std::optional<double> constantIn(const Value &value) {
  if (value.kind != Type::Tensor || value.rank() != 0 || !value.element.isPlain())
    return std::nullopt;
  if (value.known && value.known->front().isConstant())
    return static_cast<double>(value.known->front().constantTerm());
  if (value.splat && isFloat(value.element.storage()))
    return value.splat->floatAt(0);
  return std::nullopt;
}

template <typename Number>
Number required(std::optional<Number> constant, size_t index) {
  if (!constant)
    fail("operand {} must be known at compile time", index);
  return *constant;
}

size_t axisOf(int64_t axis, size_t rank) {
  auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count)
    fail("a tensor of rank {} has no axis {}", rank, axis);
  return axis < 0 ? axis + count : axis;
}

} // namespace

bool Call::has(size_t index) const {
  return index < node.operands.size() && node.operands[index].kind != Type::Token;
}

const Value &Call::value(size_t index) const {
  if (index >= node.operands.size())
    fail("expected at least {} operands, got {}", index + 1, node.operands.size());
  return node.operands[index];
}

const Values &Call::list(size_t index) const {
  if (value(index).kind != Type::Tuple)
    fail("operand {} must be a list", index);
  return value(index).members;
}

Tensor Call::tensor(size_t index) const { return tensorIn(value(index), index); }

Tensor Call::tensor(size_t index, ElementType type) const {
  Tensor given = tensor(index);
  // Python's floats are F64, which not every target has.
  if (std::optional<double> number = constant(index); number && isFloat(given.type()))
    return full(builder, type, {}, *number);
  return convert(given, type);
}

Tensors Call::tensors(size_t index) const {
  Tensors all;
  for (const Value &member : list(index))
    all.push_back(member.kind == Type::Token ? Tensor() : tensorIn(member, index));
  return all;
}

Expr Call::size(size_t index) const { return sizeIn(value(index), index); }

Exprs Call::sizes(size_t index) const {
  if (value(index).kind != Type::Tuple)
    return {size(index)};
  Exprs all;
  for (const Value &member : list(index))
    all.push_back(sizeIn(member, index));
  return all;
}

std::optional<double> Call::constant(size_t index) const { return constantIn(value(index)); }
double Call::real(size_t index) const { return required(constant(index), index); }
int64_t Call::integer(size_t index) const { return required(size(index).constant(), index); }

std::vector<double> Call::reals(size_t index) const {
  std::vector<double> all;
  for (const Value &member : list(index))
    all.push_back(required(constantIn(member), index));
  return all;
}

std::vector<int64_t> Call::integers(size_t index, size_t count, int64_t least) const {
  std::vector<int64_t> all;
  for (const Expr &member : sizes(index)) {
    all.push_back(required(member.constant(), index));
    if (all.back() < least || all.back() > INT32_MAX)
      fail("operand {} must be from {} to {}, got {}", index, least, INT32_MAX, all.back());
  }
  if (all.size() == 1)
    all.resize(count, int64_t{all[0]});
  if (all.size() != count)
    fail("operand {} must have {} elements, got {}", index, count, all.size());
  return all;
}

std::string Call::text(size_t index) const {
  if (!has(index))
    return {};
  const std::optional<Exprs> &bytes = value(index).known;
  if (!bytes || tensor(index).type() != ElementType::U8)
    fail("operand {} must be a string", index);
  std::string characters;
  for (const Expr &byte : *bytes)
    characters += static_cast<char>(byte.constantTerm());
  return characters;
}

size_t Call::axis(size_t index, size_t rank) const { return axisOf(integer(index), rank); }

Axes Call::axes(size_t index, size_t rank) const {
  Axes all;
  // PyTorch lets 0 and -1 name the axis that a scalar lacks.
  for (const Expr &member : sizes(index))
    all.push_back(axisOf(required(member.constant(), index), std::max<size_t>(rank, 1)));
  program::requireDistinct(all, fmt::format("operand {}", index));
  return rank == 0 ? Axes() : all;
}

Results::Results(const Tensors &tensors) {
  for (Tensor tensor : tensors)
    values.push_back(Value::of(tensor));
}

Value listOf(Values members) { return {.kind = Type::Tuple, .members = std::move(members)}; }

Index fromEnd(const Index &position, const Dim &size) {
  return position + size * min(max(-position, 0), 1);
}

Tensor broadcastTo(Tensor x, const Shape &shape) {
  Shape from = x.shape();
  requireBroadcast(x.builder(), from, shape);
  return rearrange(x, {shape, [&](Indices i) { return broadcastIndices(from, shape, i); }});
}

} // namespace tensmith::torch
