// Ops that make a tensor from attributes or from shapes.
#include "compiler/builder/Elementwise.h"
#include "compiler/import/onnx/Rules.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

using enum ElementType;

Values lowerConstant(Node &node) {
  if (node.has("value"))
    return {node.tensor("value")};
  if (node.has("sparse_value"))
    return {node.tensor("sparse_value")};
  if (node.has("value_int"))
    return {Value(I64, {}, {{node.integer("value_int")}})};
  if (node.has("value_float"))
    return {Value(F32, {}, {Number::ofReal(node.real("value_float"))})};
  if (!node.has("value_ints") && !node.has("value_floats"))
    node.fail("constants of type string are not supported");
  Numbers elements;
  for (int64_t integer : node.integers("value_ints"))
    elements.push_back({integer});
  if (!node.has("value_ints"))
    for (double real : node.reals("value_floats"))
      elements.push_back(Number::ofReal(real));
  return {Value(node.has("value_ints") ? I64 : F32, {std::ssize(elements)}, elements)};
}

Values lowerConstantOfShape(Node &node) {
  Builder &builder = node.builder;
  Value fill = node.has("value") ? node.tensor("value") : Value(F32, {}, {Number::ofReal(0)});
  fill = fill.rearranged(builder, reshapeView(builder, fill.shape(), {}));
  return {fill.rearranged(builder, {node.sizes(0), [](Indices) { return Exprs(); }})};
}

Values lowerShape(Node &node) {
  const Shape &shape = node.value(0).shape();
  int64_t rank = std::ssize(shape);
  auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  int64_t end = bound(node.integer("end", rank));
  Numbers sizes;
  for (int64_t axis = bound(node.integer("start", 0)); axis < end; ++axis)
    sizes.push_back(Number::ofSize(shape[axis]));
  return {Value(I64, {std::ssize(sizes)}, sizes)};
}

Values lowerSize(Node &node) {
  return {Value(I64, {}, {Number::ofSize(product(node.value(0).shape()))})};
}

/// `ceil((limit - start) / step)`, if the importer can work it out.
Folded foldRangeLength(const Values &bounds) {
  if (!std::ranges::all_of(bounds, &Value::elements))
    return std::nullopt;
  const Number &start = bounds[0].element({}), &limit = bounds[1].element({});
  const Number &step = bounds[2].element({});
  ElementType type = bounds[0].type();
  Folded span = foldSubtract({limit, start}, type);
  if (!span || !step.isConstant() || step.asReal() == 0)
    return std::nullopt;
  if (!isFloat(type))
    return step.isNonNegative() ? Number{.value = ceilDiv(span->value, step.value),
                                         .isSize = start.value == Expr(0) && limit.isNonNegative()}
                                : Number{ceilDiv(-span->value, -step.value)};
  Folded steps = foldDivide({*span, step}, type);
  return steps ? foldCast(*foldCeil({*steps}, type), type, I64) : std::nullopt;
}

Values lowerRange(Node &node) {
  Builder &builder = node.builder;
  node.ignore({"stash_type"});
  ElementType type = node.value(0).type();
  Values bounds;
  for (size_t n = 0; n < 3; ++n) {
    const Value &bound = node.value(n);
    if (bound.type() != type)
      node.fail("operands must have one type, got {} and {}", nameOf(type), nameOf(bound.type()));
    bounds.push_back(bound.rearranged(builder, reshapeView(builder, bound.shape(), {})));
  }
  Tensors tensors = tensorsOf(builder, bounds);
  Folded known = foldRangeLength(bounds);
  Dim length;
  if (known) {
    length = known->isNonNegative() ? known->value : max(known->value, 0);
  } else {
    length = builder.readBack(elementwise(tensors, [&](const Scalars &x) {
      ElementType wide = isFloat(type) ? F64 : I64;
      Scalar span = convert(x[1], wide) - convert(x[0], wide), step = convert(x[2], wide);
      Scalar steps = isFloat(type) ? ceil(span / step) : (span + step - sign(step)) / step;
      return select(step == 0, 0, convert(steps, I64));
    }));
  }
  auto knownElement = [&](Indices i) {
    return foldCast({bounds[0].element({}).value + i[0] * bounds[2].element({}).value}, type, type);
  };
  if (known && !isFloat(type))
    if (std::optional<Value> folded = tabulate(type, {length}, knownElement))
      return {*folded};
  return {builder.map({length}, [&](Indices i) {
    Scalar index = convert(builder.valueOf(i[0]), widened(type));
    return convert(widen(tensors[0].at({})) + index * widen(tensors[2].at({})), type);
  })};
}

Values lowerEyeLike(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.tensor(0);
  requireRank(x, 2, "the input");
  ElementType type = node.type("dtype", x.type());
  int64_t diagonal = node.integer("k", 0);
  return {builder.map(x.shape(), [&](Indices i) {
    return convert(builder.valueOf(i[1] - i[0]) == diagonal, type);
  })};
}

constexpr Rule kRules[] = {
    {"Constant", lowerConstant}, {"ConstantOfShape", lowerConstantOfShape},
    {"EyeLike", lowerEyeLike},   {"Range", lowerRange},
    {"Shape", lowerShape},       {"Size", lowerSize},
};

} // namespace

Rules sourceRules() { return kRules; }

} // namespace tensmith::onnx
