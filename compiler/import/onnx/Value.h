// What a name in an ONNX graph stands for.
#pragma once

#include "compiler/builder/TensorList.h"
#include "compiler/builder/Views.h"
#include "compiler/import/onnx/DataType.h"
#include "compiler/import/onnx/Number.h"

namespace tensmith::onnx {

inline constexpr size_t kMaxRank = 32;
/// The largest result that the importer computes itself.
inline constexpr int64_t kMaxKnownElements = 64;

class Value;
using Values = std::vector<Value>;

/// A tensor, a sequence of tensors, an optional, or nothing. A small tensor whose elements are
/// known takes no place in the program until a kernel needs it, so arithmetic on shapes leaves
/// nothing behind.
class Value {
public:
  Value() = default;
  Value(Tensor tensor);
  /// `shape` is constant, and `elements` are in row-major order.
  Value(ElementType type, Shape shape, Numbers elements);
  static Value sequence(Values items);
  static Value sequence(TensorList list);
  /// An optional that never holds anything.
  static Value absent() { return Value().presentIf(0); }

  explicit operator bool() const { return isTensor() || isSequence() || isPresent != Expr(1); }
  bool isTensor() const { return built || known; }
  bool isSequence() const { return sequenceItems || sequenceList; }
  /// As the elements are stored.
  ElementType type() const { return elementType; }
  const DataType &dataType() const { return smallType ? *smallType : dataTypeOf(elementType); }
  const Shape &shape() const { return dims; }
  size_t rank() const { return dims.size(); }
  /// Null unless the elements are known.
  const Numbers *elements() const { return known.get(); }
  /// The element at constant `indices`.
  const Number &element(Indices indices) const;
  /// A sequence has one of these two, which are otherwise null.
  const Values *items() const { return sequenceItems.get(); }
  const TensorList *list() const { return sequenceList.get(); }

  /// 1 or 0. Every value is an optional: one that is always present is the same as its content.
  const Dim &presence() const { return isPresent; }
  Value presentIf(const Dim &presence) const;

  // Small types. These change nothing for the others.

  /// A tensor of `type`, whose stored elements are those of this one.
  Value storing(const DataType &type) const;
  /// The inverse.
  Value stored() const { return storing(dataTypeOf(elementType)); }
  /// The numbers that the elements stand for.
  Value decoded(Builder &builder) const;

  /// Fails for a small type, so that no op takes its codes for numbers.
  Tensor tensor(Builder &builder) const;
  Value rearranged(Builder &builder, const View &view) const;

private:
  ElementType elementType = ElementType::F32;
  const DataType *smallType = nullptr;
  Shape dims;
  Dim isPresent = 1;
  Tensor built;
  std::shared_ptr<const Numbers> known;
  std::shared_ptr<const Values> sequenceItems;
  std::shared_ptr<const TensorList> sequenceList;
};

/// The known value with these elements, if `shape` is small and every one of them folds.
std::optional<Value> tabulate(ElementType type, const Shape &shape,
                              const std::function<Folded(Indices)> &element);

using Fold = Folded (*)(const Numbers &, ElementType);
/// Applies `fold` with broadcasting, if all elements are known.
std::optional<Value> foldElementwise(Builder &builder, const Values &operands, Fold fold,
                                     ElementType resultType);

Value concatenate(Builder &builder, const Values &pieces, size_t axis);
Values split(Builder &builder, const Value &x, size_t axis, const Shape &sizes);
Tensors tensorsOf(Builder &builder, std::span<const Value> values);

/// Fails if `shape` has too many axes or elements, or a negative size.
void requirePossible(Builder &builder, const Shape &shape);

} // namespace tensmith::onnx
