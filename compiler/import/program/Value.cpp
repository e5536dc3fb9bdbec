#include "compiler/import/program/Value.h"

#include <cmath>

namespace tensmith::program {
namespace {

Value refill(const Value &like, std::span<const Tensor> &rest) {
  Value value{like.kind, like.element};
  for (; value.parts.size() < like.parts.size(); rest = rest.subspan(1))
    value.parts.push_back(rest.front());
  for (const Value &member : like.members)
    value.members.push_back(refill(member, rest));
  return value;
}

std::optional<Exprs> knownThrough(const Value &x, const View &view) {
  if (!x.known || !isTraceable(x.element, view.shape))
    return std::nullopt;
  Exprs elements;
  for (int64_t n = 0; n < *product(view.shape).constant(); ++n) {
    Index source = linearize(view.source(delinearize(n, view.shape)), x.shape());
    if (!source.isConstant() || static_cast<size_t>(*source.constant()) >= x.known->size())
      return std::nullopt;
    elements.push_back((*x.known)[*source.constant()]);
  }
  return elements;
}

Scalar scalarOf(Builder &builder, const Elements &elements, size_t index) {
  ElementType type = elements.type.element.storage();
  if (!isFloat(type))
    return constantScalar(builder, type, elements.bitsAt(index));
  // Only its bits keep a NaN's payload.
  if (std::isnan(elements.floatAt(index)))
    return bitcast(constantScalar(builder, unsignedTypeLike(type), elements.bitsAt(index)), type);
  return constantScalar(builder, type, elements.floatAt(index));
}

} // namespace

Number Value::at(Indices indices) const {
  return {parts[0].at(indices), element.isComplex ? parts[1].at(indices) : Scalar()};
}

Number Value::atIf(Indices indices, Indices guards) const {
  return {parts[0].atIf(indices, guards),
          element.isComplex ? parts[1].atIf(indices, guards) : Scalar()};
}

Number Value::scalar() const {
  if (kind != Type::Tensor || product(shape()) != Expr(1))
    fail("expected a tensor of one element");
  return splat ? numberOf(builder(), *splat) : at(Exprs(rank()));
}

bool isTraceable(const Element &element, const Shape &shape) {
  constexpr uint64_t kMostElements = 64;
  std::optional<int64_t> count = product(shape).constant();
  return element.isPlain() && !isFloat(element.storage()) && count &&
         static_cast<uint64_t>(*count) <= kMostElements;
}

Exprs guardsFor(const Shape &shape, Indices position) {
  Exprs guards;
  for (auto [index, size] : llvm::zip(position, shape))
    llvm::append_values(guards, index, size - 1 - index);
  return guards;
}

Value generate(Builder &builder, const Element &element, const Shape &shape,
               const Builder::Element<Number> &stored) {
  return Value::of(element, builder.mapMany(shape, [&](Indices i) { return stored(i).parts(); }));
}

Value zeros(Builder &builder, const Element &element, const Shape &shape) {
  return generate(builder, element, shape, [&](Indices) {
    return Number::of(Scalars(element.partCount(), constantScalar(builder, element.storage(), 0)));
  });
}

Value rearrange(const Value &x, const View &view) {
  Value result = x;
  for (Tensor &part : result.parts)
    part = rearrange(part, view);
  result.known = knownThrough(x, view);
  return result;
}

Value reshape(const Value &x, const Shape &shape) {
  return x.shape() == shape ? x : rearrange(x, reshapeView(x.builder(), x.shape(), shape));
}

Value concatenate(const Values &pieces, size_t axis) {
  const Value &first = pieces.front();
  for (const Value &piece : pieces)
    if (!piece.element.storedLike(first.element))
      fail("operands must have one type, got {} and {}", first.element.str(), piece.element.str());
  Value result = Value::of(first.element, {});
  for (size_t part = 0; part < first.parts.size(); ++part) {
    Tensors parts;
    for (const Value &piece : pieces)
      parts.push_back(piece.parts[part]);
    result.parts.push_back(concatenate(parts, axis));
  }
  if (!isTraceable(result.element, result.shape()) ||
      !std::ranges::all_of(pieces, [](const Value &piece) { return piece.known.has_value(); }))
    return result;
  result.known.emplace();
  // An empty tensor can have any number of rows.
  if (product(result.shape()) == Expr(0))
    return result;
  int64_t rows = product(takeFront(result.shape(), axis)).constantTerm();
  for (int64_t row = 0; row < rows; ++row)
    for (const Value &piece : pieces) {
      size_t length = piece.known->size() / rows;
      result.known = join(*result.known, takeFront(dropFront(*piece.known, row * length), length));
    }
  return result;
}

Value withShape(const Value &x, const Shape &shape, std::string_view role) {
  if (x.shape() == shape)
    return x;
  requireShape(x.parts[0], shape, role);
  return rearrange(x, {shape, std::identity()});
}

Value convert(const Value &x, const Element &element) {
  if (x.element.storedLike(element) && x.element.quantized == element.quantized)
    return x;
  return generate(x.builder(), element, x.shape(),
                  [&](Indices i) { return store(element, x.loadAt(i), i); });
}

Value expressed(const Value &x) {
  return convert(x, {&formatOf(computeTypeOf(x.element)), x.element.isComplex});
}

Value sum(Builder &builder, const Element &element, const Shape &shape, const Shape &over,
          const Builder::Summand<Number> &term) {
  return Value::of(element,
                   builder.reduce(
                       shape, over, [&](Indices i, Indices k) { return term(i, k).parts(); },
                       [&] {
                         return Scalars(element.partCount(),
                                        constantScalar(builder, element.storage(), 0));
                       },
                       [](const Scalars &a, const Scalars &b) {
                         return (Number::of(a) + Number::of(b)).parts();
                       }));
}

Tensors flatten(const Values &values) {
  Tensors tensors;
  for (const Value &value : values) {
    Tensors own = value.kind == Type::Tensor ? value.parts : flatten(value.members);
    tensors.insert(tensors.end(), own.begin(), own.end());
  }
  return tensors;
}

Values unflatten(const Values &like, const Tensors &tensors) {
  std::span<const Tensor> rest = tensors;
  Values values;
  for (const Value &value : like)
    values.push_back(refill(value, rest));
  return values;
}

Value fromInterleaved(const Element &element, Tensor tensor) {
  if (!element.isComplex)
    return Value::of(element, {tensor});
  size_t last = tensor.rank() - 1;
  return Value::of(element, {selectAt(tensor, last, 0), selectAt(tensor, last, 1)});
}

Tensor toInterleaved(const Value &x) {
  if (!x.element.isComplex)
    return x.parts[0];
  return x.builder().map(join(x.shape(), {2}), [&](Indices i) {
    Number number = x.at(takeFront(i, x.rank()));
    return select(x.builder().holds({-i.back()}), number.re, number.im);
  });
}

Number numberOf(Builder &builder, const Elements &elements) {
  return {scalarOf(builder, elements, 0),
          elements.type.element.isComplex ? scalarOf(builder, elements, 1) : Scalar()};
}

} // namespace tensmith::program
