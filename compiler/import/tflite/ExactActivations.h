// Functions of one quantized tensor, bit for bit as the reference kernels compute them.
#pragma once

#include "compiler/import/tflite/Quantized.h"

namespace tensmith::tflite {

// In fixed point.
Values clampExactly(const Node &node, const Bounds &bounds);
Values absExactly(const Node &node);
Values leakyReluExactly(const Node &node);
Values hardSwishExactly(const Node &node);

// Through tables, for the most part.
Values eluExactly(const Node &node);
Values expExactly(const Node &node);
Values geluExactly(const Node &node);
Values logExactly(const Node &node);
Values rsqrtExactly(const Node &node);
Values sigmoidExactly(const Node &node);
Values sqrtExactly(const Node &node);
Values tanhExactly(const Node &node);

} // namespace tensmith::tflite
