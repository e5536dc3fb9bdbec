// Ways to read a node that several of ONNX Runtime's ops share.
#pragma once

#include "compiler/builder/Attention.h"
#include "compiler/import/onnx/Node.h"

namespace tensmith::onnx::contrib {

/// These inputs, for `Node::lowerAs`. One that the node lacks stays absent.
Values pickInputs(Node &node, std::initializer_list<size_t> inputs);

/// Refuses a mode that is not implemented.
void requireOff(Node &node, Name attribute);

/// `x` plus input `input`, if the node has it.
Tensor plusInput(Node &node, Tensor x, size_t input);

/// The real values of `input`. Its zero point may be absent.
Tensor dequantizeInput(Node &node, size_t input, size_t scale, size_t zeroPoint);

/// With the node's `scale`, for which zero also stands for the default.
AttentionOptions attentionOptionsOf(Node &node);

/// The integer product of `a` and `b`, each less its zero point and times its scale, in F32.
struct QuantizedOperand {
  Value integers;
  Tensor scale;
  Value zeroPoint;
};
Tensor scaledProduct(Node &node, const QuantizedOperand &a, const QuantizedOperand &b);

} // namespace tensmith::onnx::contrib
