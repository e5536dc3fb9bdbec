// What a value of the program has become in the Builder.
#pragma once

#include "compiler/builder/Views.h"
#include "compiler/import/program/Number.h"

namespace tensmith::program {

struct Value {
  Type::Kind kind = Type::Tensor;
  Element element;
  /// A tensor for each part of an element.
  Tensors parts;
  std::vector<Value> members;

  /// The elements of a small integer tensor, if they follow from the symbols. Shapes come from
  /// here, so that the ops which compute them never run.
  std::optional<Exprs> known;
  /// Set if every element is this constant's one.
  const Elements *splat = nullptr;

  static Value of(const Element &element, Tensors parts) {
    return {Type::Tensor, element, std::move(parts)};
  }
  static Value of(Tensor tensor) { return of(Element::of(tensor.type()), {tensor}); }

  Builder &builder() const { return parts[0].builder(); }
  Shape shape() const { return parts[0].shape(); }
  size_t rank() const { return parts[0].rank(); }
  Dim dim(size_t axis) const { return parts[0].dim(axis); }

  /// Whether every bit is known to be clear.
  bool isZeros() const {
    return splat && splat->bytes.find_first_not_of('\0') == std::string::npos;
  }

  /// As it is stored.
  Number at(Indices indices) const;
  Number atIf(Indices indices, Indices guards) const;
  Number loadAt(Indices indices) const { return load(element, at(indices), indices); }
  /// The one element, as it is stored.
  Number scalar() const;
};
using Values = std::vector<Value>;

/// Whether a tensor like this is worth following in `Value::known`.
bool isTraceable(const Element &element, const Shape &shape);

/// None is negative if `position` is within `shape`.
Exprs guardsFor(const Shape &shape, Indices position);
/// The element of `x` at `position`, or zero if there is none.
inline Number atOrZero(const Value &x, Indices position) {
  return x.atIf(position, guardsFor(x.shape(), position));
}

/// `stored` gives each element as it is stored.
Value generate(Builder &builder, const Element &element, const Shape &shape,
               const Builder::Element<Number> &stored);
Value zeros(Builder &builder, const Element &element, const Shape &shape);
Value rearrange(const Value &x, const View &view);
Value reshape(const Value &x, const Shape &shape);
Value concatenate(const Values &pieces, size_t axis);
/// `x` under the expressions in `shape`, which must have the values of its own.
Value withShape(const Value &x, const Shape &shape, std::string_view role);
Value convert(const Value &x, const Element &element);
/// `x` with its elements loaded.
Value expressed(const Value &x);
/// A sum of real or complex numbers of type `element`.
Value sum(Builder &builder, const Element &element, const Shape &shape, const Shape &over,
          const Builder::Summand<Number> &term);

/// The tensors in `values`, and in their members.
Tensors flatten(const Values &values);
/// The inverse: values of the kinds of `like`.
Values unflatten(const Values &like, const Tensors &tensors);

/// Outside the program, a complex tensor has a last axis for its two parts.
Value fromInterleaved(const Element &element, Tensor tensor);
Tensor toInterleaved(const Value &x);

/// The first element of a constant, as it is stored.
Number numberOf(Builder &builder, const Elements &elements);

} // namespace tensmith::program
