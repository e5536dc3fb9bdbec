// RNN, GRU and LSTM.
#include "compiler/import/onnx/RecurrentRules.h"

#include "compiler/import/onnx/Rules.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

enum Input : uint8_t { kX, kWeights, kHiddenWeights, kBias, kLengths, kHidden, kCell, kPeepholes };

struct Activation {
  std::string_view name;
  Scalar (*apply)(Scalar x, double alpha, double beta);
  /// The defaults of the parameters that it has.
  std::optional<double> alpha, beta;
};

constexpr Activation kActivations[] = {
    {"Relu", [](Scalar x, double, double) { return relu(x); }},
    {"Tanh", [](Scalar x, double, double) { return tanh(x); }},
    {"Sigmoid", [](Scalar x, double, double) { return sigmoid(x); }},
    {"Softsign", [](Scalar x, double, double) { return softsign(x); }},
    {"Softplus", [](Scalar x, double, double) { return softplus(x); }},
    {"Affine", [](Scalar x, double a, double b) { return a * x + b; }, 1, 0},
    {"ScaledTanh", [](Scalar x, double a, double b) { return a * tanh(b * x); }, 1, 1},
    {"HardSigmoid", hardSigmoid, 0.2f, 0.5},
    {"LeakyRelu", [](Scalar x, double a, double) { return leakyRelu(x, a); }, 0.01f},
    {"ThresholdedRelu", [](Scalar x, double a, double) { return select(x > a, x, 0); }, 1},
    {"Elu", [](Scalar x, double a, double) { return elu(x, a); }, 1},
};

/// The activations of all directions. Each takes its parameters from the front of the lists.
std::vector<UnaryFunction> activationsOf(Node &node, const std::vector<Name> &defaults,
                                         size_t directions) {
  std::vector<Name> names = node.texts("activations"), known;
  if (names.empty())
    for (size_t n = 0; n < directions; ++n)
      names.insert(names.end(), defaults.begin(), defaults.end());
  if (names.size() < defaults.size() * directions)
    node.fail("expected {} activations, got {}", defaults.size() * directions, names.size());
  for (const Activation &activation : kActivations)
    known.push_back(activation.name);
  std::vector<double> alphas = node.reals("activation_alpha"),
                      betas = node.reals("activation_beta");
  auto take = [](std::vector<double> &list, std::optional<double> fallback) {
    if (!fallback || list.empty())
      return fallback.value_or(0);
    double first = list.front();
    list.erase(list.begin());
    return first;
  };
  std::optional<double> clip = node.has("clip") ? std::optional(node.real("clip")) : std::nullopt;
  std::vector<UnaryFunction> functions;
  for (size_t n = 0; n < defaults.size() * directions; ++n) {
    const Activation &activation = kActivations[node.choose("activation", names[n], known)];
    // Only the gates are clipped, not an LSTM's cell.
    bool clips = clip && n % defaults.size() < 2;
    functions.push_back(
        [=, alpha = take(alphas, activation.alpha), beta = take(betas, activation.beta)](Scalar x) {
          return activation.apply(clips ? clamp(x, -*clip, *clip) : x, alpha, beta);
        });
  }
  return functions;
}

/// Gives one direction's share of an input, or nothing if the input is absent.
using Operand = std::function<Tensor(Input)>;
using Direction = std::function<RecurrentResult(Tensor x, const RecurrentLayer &, const Operand &)>;

Values lowerRecurrent(Node &node, const std::vector<Name> &defaultActivations,
                      const Direction &run) {
  auto backward = node.choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  bool batchFirst = node.flag("layout");
  std::vector<UnaryFunction> activations = activationsOf(node, defaultActivations, backward.size());
  Tensor x = node.tensor(kX);
  requireRank(x, 3, "the input");
  requireRank(node.tensor(kWeights), 3, "the weights");
  requireRank(node.tensor(kHiddenWeights), 3, "the recurrence weights");
  if (node.has("hidden_size")) {
    Dim given = node.integer("hidden_size"), actual = node.value(kHiddenWeights).shape()[2];
    node.builder.requireEqual(given, actual, "hidden_size is {}, but the weights have {}",
                              {given, actual});
  }
  if (batchFirst)
    x = transpose(x, {1, 0, 2});

  std::vector<Tensors> outputs;
  for (int64_t n = 0; n < std::ssize(backward); ++n) {
    Operand operand = [&](Input input) {
      if (!node.has(input))
        return Tensor();
      Tensor all = node.tensor(input);
      requireMinRank(all, 2, "each operand");
      size_t axis = batchFirst && (input == kHidden || input == kCell) ? 1 : 0;
      requireShape(all, replaceAt(all.shape(), axis, std::ssize(backward)), "an operand");
      return selectAt(all, axis, n);
    };
    RecurrentLayer layer{.inputWeights = operand(kWeights),
                         .hiddenWeights = operand(kHiddenWeights),
                         .lengths = node.optionalTensor(kLengths),
                         .backward = backward[n]};
    auto first = activations.begin() + n * std::ssize(defaultActivations);
    layer.activations.assign(first, first + std::ssize(defaultActivations));
    if (Tensor bias = operand(kBias)) {
      Dim half = layer.inputWeights.dim(0);
      requireShape(bias, {2 * half}, "each direction's bias");
      layer.inputBias = slice(bias, 0, {0, half});
      layer.hiddenBias = slice(bias, 0, {half, half});
    }
    RecurrentResult result = run(x, layer, operand);
    outputs.resize(1 + result.state.size());
    outputs[0].push_back(result.sequence);
    for (size_t state = 0; state < result.state.size(); ++state)
      outputs[1 + state].push_back(result.state[state]);
  }

  Tensor sequence = stack(outputs[0], 1);
  Values values = {batchFirst ? transpose(sequence, {2, 0, 1, 3}) : sequence};
  for (size_t n = 1; n < outputs.size(); ++n)
    values.push_back(stack(outputs[n], batchFirst ? 1 : 0));
  return values;
}

Values lowerRnn(Node &node) {
  return lowerRecurrent(node, {"Tanh"},
                        [](Tensor x, const RecurrentLayer &layer, const Operand &operand) {
                          return rnn(x, layer, operand(kHidden));
                        });
}

Values lowerGru(Node &node) {
  return lowerRecurrent(node, {"Sigmoid", "Tanh"},
                        [&](Tensor x, const RecurrentLayer &layer, const Operand &operand) {
                          return gru(x, layer, operand(kHidden), node.flag("linear_before_reset"));
                        });
}

Values lowerLstm(Node &node) {
  return lowerAdaptedLstm(node, [](RecurrentLayer &) {});
}

constexpr Rule kRules[] = {{"GRU", lowerGru}, {"LSTM", lowerLstm}, {"RNN", lowerRnn}};

} // namespace

Values lowerAdaptedLstm(Node &node, const std::function<void(RecurrentLayer &)> &adapt) {
  return lowerRecurrent(node, {"Sigmoid", "Tanh", "Tanh"},
                        [&](Tensor x, RecurrentLayer layer, const Operand &operand) {
                          layer.coupledGates = node.flag("input_forget");
                          adapt(layer);
                          return lstm(x, layer, operand(kHidden), operand(kCell),
                                      operand(kPeepholes));
                        });
}

Rules recurrentRules() { return kRules; }

} // namespace tensmith::onnx
