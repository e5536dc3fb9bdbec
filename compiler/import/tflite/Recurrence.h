// What the recurrent ops share.
#pragma once

#include "compiler/import/tflite/Quantized.h"

namespace tensmith::tflite {

/// Gives the next state at one time. Its first tensor, (batch, size), is also the output.
using Step = std::function<Tensors(const Index &time, const Tensors &state)>;

/// One direction of a recurrent layer.
struct Recurrence {
  /// The inputs that are its variable tensors.
  std::vector<size_t> state;
  Step step;
};

/// Where an LSTM's operands are among the node's inputs.
struct Lstm {
  enum Gate : size_t { Input, Forget, Candidate, Output, kGateCount };

  /// The first of 17: the weights, the biases and the projection.
  size_t first;
  size_t outputState, cellState;
  /// The first of an input for each gate, where the op has such.
  std::optional<size_t> normWeights, auxiliaryWeights;
  float cellClip, projectionClip;

  size_t inputWeights(size_t gate) const { return first + gate; }
  size_t stateWeights(size_t gate) const { return first + 4 + gate; }
  /// The candidate has none.
  size_t peephole(size_t gate) const { return first + 8 + std::min<size_t>(gate, 2); }
  size_t bias(size_t gate) const { return first + 11 + gate; }
  size_t projection() const { return first + 15; }
  size_t projectionBias() const { return first + 16; }

  /// Without an input gate, what is not forgotten takes its place.
  size_t firstGate(const Node &node) const {
    return node.has(inputWeights(Input)) ? Input : Forget;
  }
  bool hasPeephole(const Node &node, size_t gate) const {
    return gate != Candidate && node.has(peephole(gate));
  }
  bool hasNorm(const Node &node) const { return normWeights && node.has(*normWeights + Forget); }
};

/// `x` times the weights of each gate, in one product. `inputOf` gives a gate's weights.
std::array<Tensor, Lstm::kGateCount> gateProducts(const Node &node, const Lstm &lstm, Tensor x,
                                                  const std::function<size_t(size_t)> &inputOf);

/// With 8-bit activations and a 16-bit cell. `x` is (time, batch, feature), less its zero point.
Step integerLstmStep(const Node &node, const Lstm &lstm, Tensor x);

} // namespace tensmith::tflite
