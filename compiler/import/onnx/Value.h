// What a name in an ONNX graph stands for.
#pragma once

#include "compiler/builder/Views.h"
#include "compiler/import/onnx/Number.h"

namespace tensmith::onnx {

inline constexpr size_t kMaxRank = 32;
/// The largest result that the importer computes itself.
inline constexpr int64_t kMaxKnownElements = 64;

class Value;
using Values = std::vector<Value>;

/// A tensor, a sequence of tensors, or nothing. A small tensor whose elements are known takes no
/// place in the program until a kernel needs it, so arithmetic on shapes leaves nothing behind.
class Value {
public:
  Value() = default;
  Value(Tensor tensor);
  /// `shape` is constant, and `elements` are in row-major order.
  Value(ElementType type, Shape shape, Numbers elements);
  static Value sequence(Values items);

  explicit operator bool() const { return built || known || sequenceItems; }
  ElementType type() const { return elementType; }
  const Shape &shape() const { return dims; }
  size_t rank() const { return dims.size(); }
  /// Null unless the elements are known.
  const Numbers *elements() const { return known.get(); }
  /// The element at constant `indices`.
  const Number &element(Indices indices) const;
  /// Null unless this is a sequence.
  const Values *items() const { return sequenceItems.get(); }

  Tensor tensor(Builder &builder) const;
  Value rearranged(Builder &builder, const View &view) const;

private:
  ElementType elementType = ElementType::F32;
  Shape dims;
  Tensor built;
  std::shared_ptr<const Numbers> known;
  std::shared_ptr<const Values> sequenceItems;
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
