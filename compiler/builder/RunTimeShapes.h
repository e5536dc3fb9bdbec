// Sizes that are known only while the function runs.
#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

/// A symbol for `size`, which must not be negative. Products of symbols stay short, where those of
/// sums would grow exponentially.
Dim nameSize(Builder &builder, const Expr &size);

/// Like Builder::whileLoop, but a step may change the axes of `initial[n]` that are in
/// `changing[n]`.
Tensors resizingLoop(const Tensors &initial, const std::vector<Axes> &changing,
                     const std::function<Dim(const Tensors &carried)> &condition,
                     const std::function<Tensors(const Tensors &carried)> &body);

/// As an I64 tensor of rank 0.
Tensor tensorOf(Builder &builder, const Expr &value);
/// As an I64 vector.
Tensor vectorOf(Builder &builder, const Exprs &values);
/// Builder::readBack for each element of a vector of constant length.
Shape readBackAll(Tensor vector);
/// Fails the call unless every element of a Bool tensor is true.
void requireAll(Tensor conditions, std::string_view message);

} // namespace tensmith
