// Access to single elements, for importers of programs that work one element at a time.
#pragma once

#include "compiler/builder/Builder.h"

namespace tensmith {

/// It is skipped if a guard is negative, and must otherwise be in range.
struct ElementWrite {
  /// Among the bases.
  size_t target;
  std::vector<Index> position, guards;
  Scalar value;
};
using ElementWrites = std::vector<ElementWrite>;

/// `bases` after a step for each `i` in `over`, in row-major order, in one kernel. A step reads the
/// tensors as the earlier steps left them, and then its writes apply in order.
Tensors updateInOrder(const Tensors &bases, const Shape &over,
                      const std::function<ElementWrites(Indices i, const Tensors &current)> &step);

/// Inside a callback: the element at `index`, which must be in range, of a constant list.
Scalar lookUp(Builder &builder, std::span<const float> table, const Index &index);
Scalar lookUp(Builder &builder, std::span<const double> table, const Index &index);

} // namespace tensmith
