#pragma once

#include "compiler/builder/Shapes.h"

namespace tensmith {

/// Each head keeps a matrix S, (key feature, value feature). For each position in turn,
///   S = exp(decay) * S;  S += key * transpose(rate * (value - transpose(S) * key));
/// and the output is `transpose(S) * query`. Tensors are (batch, position, head, feature), of one
/// floating-point type. Consecutive heads share one of a tensor that has fewer.
struct LinearAttention {
  Tensor queries, keys, values;
  /// (batch, value head, key feature, value feature).
  Tensor state;
  /// Broadcasts to (batch, position, value head, key feature), and may be absent.
  Tensor decay;
  /// Broadcasts to (batch, position, value head). Without it, the value is added as it is.
  Tensor rate;
};

struct LinearAttentionResult {
  /// Has the heads of the queries or of the values, whichever are more.
  Tensor output;
  Tensor state;
  /// (batch, position, value head, key feature, value feature), if asked for.
  Tensor everyState;
};

LinearAttentionResult linearAttention(const LinearAttention &operands, bool keepsEveryState);

} // namespace tensmith
