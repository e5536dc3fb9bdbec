// Recurrent layers, in one direction, over a (time, batch, feature) tensor.
#pragma once

#include "compiler/builder/Elementwise.h"

namespace tensmith {

struct RecurrentLayer {
  /// (gate * hidden, feature) and (gate * hidden, hidden).
  Tensor inputWeights, hiddenWeights;
  /// (gate * hidden). Both or neither are present.
  Tensor inputBias, hiddenBias;
  /// (batch), or absent. Steps past a sequence's length give zeros and leave its state alone.
  Tensor lengths;
  bool backward = false;
  /// Whether an LSTM forgets as much as it takes in, whatever its forget gate says.
  bool coupledGates = false;
  /// Of the gates; of the candidate; and of an LSTM's cell on its way out.
  std::vector<UnaryFunction> activations;
  /// If set, these stand in for an LSTM's products with its weights, as when they are quantized.
  std::function<Tensor(Tensor)> timesInputWeights, timesHiddenWeights;
};

struct RecurrentResult {
  /// (time, batch, hidden).
  Tensor sequence;
  /// The last hidden state, and an LSTM's last cell.
  Tensors state;
};

// Initial states are (batch, hidden), and zero if absent.

RecurrentResult rnn(Tensor x, const RecurrentLayer &layer, Tensor hidden);

/// The gates are update, reset, candidate. `resetAfterProduct` applies the reset to the product of
/// the state and its weights, rather than to the state.
RecurrentResult gru(Tensor x, const RecurrentLayer &layer, Tensor hidden, bool resetAfterProduct);

/// The gates are input, output, forget, candidate. `peepholes`, which may be absent, has weights
/// from the cell to the first three.
RecurrentResult lstm(Tensor x, const RecurrentLayer &layer, Tensor hidden, Tensor cell,
                     Tensor peepholes);

} // namespace tensmith
