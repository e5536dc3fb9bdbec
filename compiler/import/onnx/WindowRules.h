#pragma once

#include "compiler/import/onnx/Node.h"

namespace tensmith::onnx {

/// Convolves as the node's attributes say. The quantized convolutions share them.
Tensor convolve(Node &node, Tensor x, Tensor weights, Tensor bias);

} // namespace tensmith::onnx
