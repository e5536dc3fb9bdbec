// A product of activations and weights, in each of the model's kinds of arithmetic.
#pragma once

#include "compiler/import/tflite/Quantized.h"

namespace tensmith::tflite {

/// Multiplies tensors of one type. The weights' channels are along the result's last axis.
using Multiply = std::function<Tensor(Tensor x, Tensor weights)>;

/// How float activations are quantized to meet quantized weights.
struct DynamicRange {
  /// Each index into this many leading axes gets a scale of its own.
  size_t rowRank;
  bool isAsymmetric;
};

/// `x` is a float tensor, and `weights` the number of an input, which may be quantized.
Tensor realProduct(const Node &node, Tensor x, size_t weights, const Multiply &multiply,
                   const DynamicRange &range);

/// (..., depth) times (channel, depth).
Tensor multiplyRows(Tensor x, Tensor weights);

} // namespace tensmith::tflite
