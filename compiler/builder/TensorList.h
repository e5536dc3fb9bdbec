#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

/// A shape in which some sizes are not known.
using PartialShape = std::vector<std::optional<Dim>>;

/// Keeps the sizes on which two shapes of one rank provably agree.
PartialShape commonShape(const PartialShape &a, const PartialShape &b);

/// An immutable list of tensors of one type and rank, whose length and shapes may depend on data.
/// Appending costs the size of the new item, on average, if the old list is not used afterwards.
class TensorList {
public:
  /// Every item has the sizes that `itemShape` gives.
  TensorList(Builder &builder, ElementType type, PartialShape itemShape, const Tensors &items);

  // A list passes through a branch or a loop as a few tensors.

  static constexpr size_t kPartCount = 4;
  /// For `resizingLoop`.
  static std::vector<Axes> changingAxes() { return {{0}, {0}, {}, {}}; }
  Tensors parts() const;
  TensorList(std::span<const Tensor> parts, PartialShape itemShape);

  ElementType type() const { return elements.type(); }
  const PartialShape &itemShape() const { return sharedSizes; }
  const Dim &length() const { return count; }

  // The caller guarantees that positions are in range.

  Tensor at(const Index &position) const;
  /// `item` has the list's type and rank.
  TensorList inserted(const Index &position, Tensor item) const;
  TensorList erased(const Index &position) const;

  // A size that is not known counts as zero in an empty list.

  /// Along a new first axis.
  Tensor stacked() const;
  Tensor concatenated(size_t axis) const;

private:
  /// Demands that the items agree on every axis but `except`, whose size is left zero.
  Shape agreedShape(std::optional<size_t> except) const;

  /// The first `used` hold the items, flattened. Erasing frees nothing.
  Tensor elements;
  /// The first `count` rows hold an item's shape, and then where its elements start.
  Tensor entries;
  Dim count, used;
  PartialShape sharedSizes;
};

} // namespace tensmith
