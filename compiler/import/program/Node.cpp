#include "compiler/import/program/Node.h"

#include <algorithm>

namespace tensmith::program {
namespace {

size_t checkedAxis(int64_t axis, size_t rank, std::string_view name) {
  if (axis < 0 || axis >= static_cast<int64_t>(rank))
    fail("`{}` names axis {} of a tensor of rank {}", name, axis, rank);
  return axis;
}

} // namespace

const Value &Node::tensor(size_t index) const {
  if (index >= operands.size())
    fail("expected at least {} operands, got {}", index + 1, operands.size());
  if (operands[index].kind != Type::Tensor)
    fail("operand {} must be a tensor", index);
  return operands[index];
}

Values Node::tensors(size_t begin, size_t end) const {
  Values values;
  for (size_t n = begin; n < (end == SIZE_MAX ? operands.size() : end); ++n)
    values.push_back(tensor(n));
  return values;
}

const Type &Node::resultType(size_t index) const {
  if (index >= op.results.size() || op.results[index].type.kind != Type::Tensor)
    fail("result {} must be a tensor", index);
  return op.results[index].type;
}

Shape Node::resultShape(size_t index) const {
  const Type &type = resultType(index);
  if (std::ranges::count(type.shape, kDynamic) > 0)
    fail("the result must have a static shape");
  type.elementCount();
  return {type.shape.begin(), type.shape.end()};
}

const Region &Node::region(size_t index) const {
  if (index >= op.regions.size())
    fail("expected at least {} regions, got {}", index + 1, op.regions.size());
  return op.regions[index];
}

const Region &Node::calledComputation() const {
  const Attribute *called = attributes.find("called_computations");
  const AttributeList *names = called ? called->as<AttributeList>() : nullptr;
  if (!names || names->size() != 1 || !names->front().as<std::string>())
    fail("`called_computations` must name one function");
  return importer.program.function(*names->front().as<std::string>()).body;
}

size_t Node::axis(std::string_view name, size_t rank, std::optional<int64_t> fallback) const {
  return checkedAxis(attributes.integer(name, fallback), rank, name);
}

Axes Node::axes(std::string_view name, size_t rank) const {
  Axes list;
  for (int64_t axis : attributes.integers(name))
    list.push_back(checkedAxis(axis, rank, name));
  requireDistinct(list, fmt::format("`{}`", name));
  return list;
}

Exprs Node::sizes(std::string_view name, size_t count, std::optional<int64_t> fallback) const {
  std::vector<int64_t> list = attributes.integers(name);
  if (list.empty() && fallback)
    list.resize(count, *fallback);
  if (list.size() != count)
    fail("`{}` must have {} elements, got {}", name, count, list.size());
  return {list.begin(), list.end()};
}

Exprs Node::integersIn(size_t index, size_t count, Range range) const {
  const Value &value = tensor(index);
  requireInteger(value.parts[0], "a size");
  if (product(value.shape()) != Expr(count))
    fail("operand {} must have {} elements, got shape {}", index, count,
         builder.describe(value.shape()));
  if (value.known)
    return *value.known;
  Exprs integers;
  for (size_t n = 0; n < count; ++n) {
    auto positivePart = [&](int sign) {
      return builder.readBack(builder.map({}, [&](Indices) {
        return sign * convert(value.parts[0].at(delinearize(n, value.shape())), ElementType::I64);
      }));
    };
    Expr positive = positivePart(1);
    integers.push_back(range == AnySign ? positive - positivePart(-1) : positive);
  }
  return integers;
}

Shape Node::shapeIn(size_t index, size_t result) const {
  const std::vector<int64_t> &declared = resultType(result).shape;
  if (!tensor(index).known && std::ranges::count(declared, kDynamic) == 0)
    return resultShape(result);
  Shape shape = integersIn(index, declared.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    builder.require(shape[axis], "a dimension cannot be {}", {shape[axis]});
    if (declared[axis] != kDynamic) {
      builder.requireEqual(shape[axis], declared[axis], "a dimension of {} is declared as {}",
                           {shape[axis], declared[axis]});
      shape[axis] = declared[axis];
    }
  }
  return shape;
}

void requireDistinct(Axes axes, std::string_view role) {
  std::ranges::sort(axes);
  if (auto twice = std::ranges::adjacent_find(axes); twice != axes.end())
    fail("axis {} is repeated in {}", *twice, role);
}

void requireSameElement(const Value &a, const Value &b) {
  if (!a.element.storedLike(b.element))
    fail("operands must have one type, got {} and {}", a.element.str(), b.element.str());
}

Index indexOf(Scalar integer) {
  constexpr int64_t kFarthest = int64_t{1} << 60;
  if (!isInteger(integer.type()))
    fail("an index must be an integer, got {}", nameOf(integer.type()));
  if (storageBytes(integer.type()) == 8)
    integer = clamp(integer, isSigned(integer.type()) ? -kFarthest : 0, kFarthest);
  return integer.builder().indexFrom(integer);
}

} // namespace tensmith::program
