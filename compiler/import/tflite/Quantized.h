// Between a node's quantized operands and the reals that they stand for.
#pragma once

#include "compiler/builder/Elementwise.h"
#include "compiler/builder/FixedPoint.h"
#include "compiler/import/tflite/Node.h"

#include <cmath>

namespace tensmith::tflite {

/// An activation that only clamps.
struct Bounds {
  float low = -HUGE_VALF, high = HUGE_VALF;

  Scalar operator()(Scalar x) const;
};
/// The fused activation that the option in `field` names.
Bounds fusedActivation(const Node &node, Field field);

/// The reals that a tensor with one scale can hold, and the integers that it may use for them.
struct Grid {
  ElementType type;
  float scale;
  int64_t zeroPoint, lowest, highest;

  Grid within(const Bounds &bounds) const;
  /// An element less the zero point, as an I32.
  Scalar center(Scalar element) const;
  /// The element that is an integer number of steps from the zero point, or the nearest in range.
  Scalar place(Scalar steps) const;
  /// The same for a float, which is rounded to even.
  Scalar placeNearest(Scalar steps) const;
};
Grid gridOf(const Node &node, const TensorInfo &tensor);
inline Grid inputGrid(const Node &node, size_t input = 0) { return gridOf(node, node.info(input)); }
inline Grid resultGrid(const Node &node) { return gridOf(node, node.resultInfo()); }

/// Absent unless the scale is a power of two, or very near one.
std::optional<int> exponentOf(float scale);

/// A constant of rank 0 if there is one number, and otherwise a vector.
template <typename Stored>
Tensor constantList(Builder &builder, ElementType type, const std::vector<Stored> &numbers) {
  if (numbers.size() == 1)
    return full(builder, type, {}, numbers[0]);
  return builder.constant(type, {std::ssize(numbers)}, std::as_bytes(std::span(numbers)));
}

/// An input less its zero points, as I32.
Tensor centered(const Node &node, size_t input);
/// An input as F32, if it is quantized; otherwise as it is.
Tensor real(const Node &node, size_t input);
/// The node's first output from its real value: clamped, and quantized or narrowed as declared.
Tensor finish(const Node &node, Tensor result, const Bounds &activation = {});

/// Applies `function` to each element of an 8-bit tensor, through a table that is filled now. Its
/// values are whole, and are clamped to `type`.
Tensor throughTable(Tensor x, ElementType type, const std::function<double(int64_t)> &function);

/// A function of I16s, interpolated between 513 values that are computed now.
class InterpolatedTable {
public:
  /// The table is computed in `Real`. Each scale goes with a zero point.
  template <typename Real>
  InterpolatedTable(Builder &builder, Real inputScale, int64_t inputZero, Real outputScale,
                    const std::function<Real(Real)> &function);
  /// Takes and gives an I32.
  Scalar operator()(Scalar x) const;

private:
  Tensor values;
};

} // namespace tensmith::tflite
