// Attention and rotary position embeddings, on (batch, head, position, feature) tensors.
#pragma once

#include "compiler/builder/Elementwise.h"

namespace tensmith {

/// Between (batch, position, head * feature) and (batch, head, position, feature).
Tensor splitHeads(Tensor x, const Dim &heads);
Tensor mergeHeads(Tensor x);

struct AttentionOptions {
  /// One over the root of the feature count, if absent.
  std::optional<double> scale;
  /// If positive, scores become `softCap * tanh(score / softCap)` before the bias is added.
  double softCap = 0;
  /// Broadcasts to (batch, head, query, key), and may be absent.
  Tensor bias;
  /// If set, a query whose bias is -inf throughout gives zeros rather than NaN.
  bool zeroMaskedRows = false;
  /// Applied just before and just after the softmax, if set. They keep the shape and the type.
  std::function<Tensor(Tensor)> changeScores, changeWeights;
};

struct AttentionResult {
  Tensor output;
  /// The scores after scaling, capping, adding the bias, and the softmax, in the widened type.
  Tensors stages;
};

/// Consecutive query heads share a head of `keys` and `values`, if those have fewer.
AttentionResult attention(Tensor queries, Tensor keys, Tensor values,
                          const AttentionOptions &options);

/// Rotates pairs of the first `2 * n` features, where `cosines` and `sines` broadcast to (batch,
/// position, n). A pair is adjacent if `interleaved`, and otherwise `n` apart.
Tensor rotaryEmbedding(Tensor x, Tensor cosines, Tensor sines, const Dim &n, bool interleaved);

} // namespace tensmith
