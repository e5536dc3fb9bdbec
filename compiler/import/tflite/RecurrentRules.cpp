// Recurrent layers, whose state is in variable tensors.
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Normalization.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/tflite/Products.h"
#include "compiler/import/tflite/Recurrence.h"
#include "compiler/import/tflite/Rules.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;

/// What the options of every recurrent op say.
struct Arithmetic {
  Arithmetic(const Node &node, Field activationField, Field isAsymmetricField)
      : node(node), isAsymmetric(node.options.flag(isAsymmetricField)) {
    constexpr uint8_t kTanh = 4;
    if (node.options.scalar<uint8_t>(activationField) == kTanh)
      activation = [](Scalar x) { return tanh(x); };
    else
      activation = fusedActivation(node, activationField);
  }

  /// `x` times the input `weights`, and plus the input `bias` if there is one.
  Tensor linear(Tensor x, size_t weights, std::optional<size_t> bias = {}) const {
    Tensor sums = realProduct(node, x, weights, multiplyRows, {x.rank() - 1, isAsymmetric});
    return bias && node.has(*bias) ? elementwiseOnto(sums, node.tensor(*bias), std::plus()) : sums;
  }

  const Node &node;
  bool isAsymmetric;
  UnaryFunction activation;
};

Tensor plus(Tensor a, Tensor b) { return elementwiseOnto(a, b, std::plus()); }
Tensor times(Tensor a, Tensor b) { return elementwiseOnto(a, b, std::multiplies()); }

Tensor clipped(Tensor x, float limit) {
  return limit > 0 ? elementwise(x, Bounds{-limit, limit}) : x;
}

/// A layer's inputs as (time, batch, feature). The second may be absent.
struct Sequences {
  Tensor x, auxiliary;
};

/// Returns the outputs as (time, batch, size), and leaves the last state in the variables.
Tensor recur(const Node &node, Tensor x, const Recurrence &layer, bool isBackward) {
  Builder &builder = node.builder;
  Dim steps = x.dim(0);
  Tensors carried;
  for (size_t input : layer.state) {
    Tensor state = node.tensor(input);
    if (!x.dim(1).isConstant())
      node.fail("the state's size is fixed, so the batch must be too; give it with --shape");
    carried.push_back(reshape(state, {x.dim(1), quotientOf(product(state.shape()), x.dim(1))}));
  }
  carried.push_back(full(builder, carried[0].type(), join({steps}, carried[0].shape()), 0));
  auto advance = [&](const Dim &step, const Tensors &current) {
    Index time = isBackward ? steps - 1 - step : step;
    Tensors next = layer.step(time, current);
    next.push_back(updateAt(current.back(), time, next[0]));
    return next;
  };
  // A constant that is first loaded inside a loop could not be used after it.
  for (size_t input = 0; input < node.inputCount(); ++input) {
    if (!node.has(input))
      continue;
    node.value(input);
    if (const auto &blocks = node.info(input).quantization.blocks)
      for (int64_t tensor : {blocks->scales, blocks->zeroPoints})
        if (tensor != kAbsent)
          node.importer.lookUp(node.scope, tensor);
  }
  carried = steps == Expr(1) ? advance(0, carried) : builder.forLoop(steps, carried, advance);
  for (size_t n = 0; n < layer.state.size(); ++n)
    node.assign(layer.state[n], reshape(carried[n], node.value(layer.state[n]).shape()));
  return carried.back();
}

/// Takes sequences to and from time-major order.
struct Layout {
  enum Kind : uint8_t { OneStep, TimeMajor, BatchMajor } kind;

  static Layout of(const Node &node, Field isTimeMajor, bool fallback = false) {
    return {node.options.flag(isTimeMajor, fallback) ? TimeMajor : BatchMajor};
  }
  Tensor enter(Tensor x) const {
    requireRank(x, kind == OneStep ? 2 : 3, "the input");
    return kind == OneStep ? unsqueeze(x, {0}) : leave(x);
  }
  Tensor leave(Tensor y) const {
    return kind == OneStep ? selectAt(y, 0, 0) : kind == TimeMajor ? y : transpose(y, {1, 0, 2});
  }
};

using Direction = std::function<Recurrence(const Sequences &, bool isBackward)>;

/// An auxiliary input that has no weights is the backward direction's own input.
Values bothWays(const Node &node, const Layout &layout, size_t auxiliary, bool hasWeights,
                bool merges, const Direction &direction) {
  Tensor x = layout.enter(node.tensor(0)), other;
  if (node.has(auxiliary))
    other = layout.enter(node.tensor(auxiliary));
  if (other)
    requireShape(other, replaceAt(x.shape(), 2, other.dim(2)), "the auxiliary input");
  Tensors results;
  for (bool isBackward : {false, true}) {
    Sequences sequences =
        hasWeights ? Sequences{x, other} : Sequences{isBackward && other ? other : x};
    results.push_back(layout.leave(recur(node, x, direction(sequences, isBackward), isBackward)));
  }
  return merges ? Values{concatenate(results, 2)} : Values{results[0], results[1]};
}

// RNN.

/// The weights, the state's weights, the bias and the state are the inputs from `first` on.
Recurrence rnn(const Arithmetic &arithmetic, const Sequences &sequences, size_t first,
               size_t auxiliaryWeights = 0) {
  Tensor fromInput = arithmetic.linear(sequences.x, first, first + 2);
  if (sequences.auxiliary)
    fromInput = plus(fromInput, arithmetic.linear(sequences.auxiliary, auxiliaryWeights));
  return {{first + 3}, [=](const Index &time, const Tensors &state) {
            Tensor sums =
                plus(selectAt(fromInput, 0, time), arithmetic.linear(state[0], first + 1));
            return Tensors{elementwise(sums, arithmetic.activation)};
          }};
}

Values forwardRnn(const Node &node, const Layout &layout, const Arithmetic &arithmetic) {
  Tensor x = layout.enter(node.tensor(0));
  return {layout.leave(recur(node, x, rnn(arithmetic, {x}, 1), false))};
}

Values lowerRnn(const Node &node) {
  enum { Activation, IsAsymmetric };
  return forwardRnn(node, {Layout::OneStep}, {node, Activation, IsAsymmetric});
}

Values lowerSequenceRnn(const Node &node) {
  enum { IsTimeMajor, Activation, IsAsymmetric };
  return forwardRnn(node, Layout::of(node, IsTimeMajor), {node, Activation, IsAsymmetric});
}

Values lowerBidirectionalRnn(const Node &node) {
  enum { IsTimeMajor, Activation, Merges, IsAsymmetric };
  constexpr size_t kAuxiliary = 9;
  return bothWays(node, Layout::of(node, IsTimeMajor), kAuxiliary, node.has(kAuxiliary + 1),
                  node.options.flag(Merges), [&](const Sequences &sequences, bool isBackward) {
                    return rnn({node, Activation, IsAsymmetric}, sequences, isBackward ? 5 : 1,
                               kAuxiliary + 1 + isBackward);
                  });
}

// LSTM.

using Gates = std::array<Tensor, Lstm::kGateCount>;

Gates realGateProducts(const Arithmetic &arithmetic, const Lstm &lstm, Tensor x, size_t first) {
  const Node &node = arithmetic.node;
  size_t forget = first + Lstm::Forget;
  bool isDiagonal = node.value(forget).rank() == 1;
  if (!isDiagonal && !node.info(forget).isQuantized())
    return gateProducts(node, lstm, x, [&](size_t gate) { return first + gate; });
  Gates products;
  for (size_t gate = lstm.firstGate(node); gate < Lstm::kGateCount; ++gate)
    products[gate] =
        isDiagonal ? times(x, real(node, first + gate)) : arithmetic.linear(x, first + gate);
  return products;
}

Step realLstmStep(const Arithmetic &arithmetic, const Lstm &lstm, const Sequences &sequences) {
  constexpr double kEpsilon = 1e-8;
  const Node &node = arithmetic.node;
  Gates fromInput = realGateProducts(arithmetic, lstm, sequences.x, lstm.inputWeights(0));
  if (sequences.auxiliary) {
    Gates more = realGateProducts(arithmetic, lstm, sequences.auxiliary, *lstm.auxiliaryWeights);
    for (size_t gate = lstm.firstGate(node); gate < Lstm::kGateCount; ++gate)
      fromInput[gate] = plus(fromInput[gate], more[gate]);
  }
  return [=, &node](const Index &time, const Tensors &state) {
    Gates fromState = realGateProducts(arithmetic, lstm, state[0], lstm.stateWeights(0));
    auto gate = [&](size_t which, Tensor cell) {
      Tensor sums = plus(selectAt(fromInput[which], 0, time), fromState[which]);
      if (lstm.hasPeephole(node, which))
        sums = plus(sums, times(cell, real(node, lstm.peephole(which))));
      if (lstm.hasNorm(node))
        sums = layerNorm(sums, {1}, kEpsilon, {node.tensor(*lstm.normWeights + which)}).result;
      return elementwise(plus(sums, node.tensor(lstm.bias(which))),
                         which == Lstm::Candidate ? arithmetic.activation : sigmoid);
    };
    Tensor forget = gate(Lstm::Forget, state[1]);
    Tensor input = fromInput[Lstm::Input] ? gate(Lstm::Input, state[1])
                                          : elementwise(forget, [](Scalar x) { return 1 - x; });
    Tensor cell = clipped(plus(times(state[1], forget), times(gate(Lstm::Candidate, {}), input)),
                          lstm.cellClip);
    Tensor output = times(elementwise(cell, arithmetic.activation), gate(Lstm::Output, cell));
    if (node.has(lstm.projection()))
      output = clipped(arithmetic.linear(output, lstm.projection(), lstm.projectionBias()),
                       lstm.projectionClip);
    return Tensors{output, cell};
  };
}

namespace lstm_options {
enum { Activation, CellClip, ProjectionClip };
} // namespace lstm_options

Lstm lstmAt(const Node &node, size_t first, size_t state) {
  return {.first = first,
          .outputState = state,
          .cellState = state + 1,
          .cellClip = node.options.scalar<float>(lstm_options::CellClip),
          .projectionClip = node.options.scalar<float>(lstm_options::ProjectionClip)};
}

Values forwardLstm(const Node &node, const Layout &layout) {
  constexpr Field kIsAsymmetric = 4;
  Lstm lstm = lstmAt(node, 1, 18);
  lstm.normWeights = 20;
  bool isInteger = node.info(0).isQuantized();
  Tensor x = layout.enter(isInteger ? centered(node, 0) : node.tensor(0));
  Step step = isInteger ? integerLstmStep(node, lstm, x)
                        : realLstmStep({node, lstm_options::Activation, kIsAsymmetric}, lstm, {x});
  return {layout.leave(recur(node, x, {{lstm.outputState, lstm.cellState}, step}, false))};
}

Values lowerLstm(const Node &node) {
  constexpr Field kIsBasic = 3;
  if (node.options.flag(kIsBasic))
    node.fail("the BASIC kernel is not supported");
  return forwardLstm(node, {node.value(0).rank() == 2 ? Layout::OneStep : Layout::TimeMajor});
}

Values lowerSequenceLstm(const Node &node) {
  constexpr Field kIsTimeMajor = 3;
  return forwardLstm(node, Layout::of(node, kIsTimeMajor));
}

Values lowerBidirectionalLstm(const Node &node) {
  enum { Merges = 3, IsTimeMajor, IsAsymmetric };
  constexpr size_t kAuxiliary = 39;
  return bothWays(
      node, Layout::of(node, IsTimeMajor, true), kAuxiliary,
      node.has(kAuxiliary + 1 + Lstm::Forget), node.options.flag(Merges),
      [&](const Sequences &sequences, bool isBackward) -> Recurrence {
        Lstm lstm = isBackward ? lstmAt(node, 18, 37) : lstmAt(node, 1, 35);
        lstm.auxiliaryWeights = kAuxiliary + 1 + isBackward * Lstm::kGateCount;
        return {{lstm.outputState, lstm.cellState},
                realLstmStep({node, lstm_options::Activation, IsAsymmetric}, lstm, sequences)};
      });
}

// SVDF: each filter remembers its last features, and weighs them by their age.

Values lowerSvdf(const Node &node) {
  enum { Rank, Activation, IsAsymmetric };
  enum : size_t { X, FeatureWeights, TimeWeights, Bias, State };
  Arithmetic arithmetic(node, Activation, IsAsymmetric);
  bool isInteger = node.info(X).isQuantized();
  Tensor weights = isInteger ? centered(node, TimeWeights) : real(node, TimeWeights);
  requireRank(weights, 2, "the time weights");
  requireRank(node.tensor(X), 2, "the input");
  Dim batch = node.value(X).shape()[0], memory = weights.dim(1);
  node.builder.require(memory - 1, "the filters have no memory");
  auto scaleOf = [&](size_t input) { return inputGrid(node, input).scale; };

  Tensor features =
      !isInteger
          ? arithmetic.linear(node.tensor(X), FeatureWeights)
          : elementwise(multiplyRows(centered(node, X), centered(node, FeatureWeights)),
                        [&](Scalar sum) {
                          float factor = scaleOf(X) * scaleOf(FeatureWeights) / scaleOf(State);
                          return inputGrid(node, State).place(scaleBy(sum, Multiplier::of(factor)));
                        });
  Tensor older =
      slice(reshape(node.tensor(State), join({batch}, weights.shape())), 2, {1, memory - 1});
  Tensor history = concatenate({older, unsqueeze(features, {2})}, 2);
  node.assign(State, reshape(history, node.value(State).shape()));

  if (isInteger)
    history = elementwise(history, [&](Scalar x) { return inputGrid(node, State).center(x); });
  Dim rank = node.positive(Rank, "the rank");
  Shape grouped = {batch, floorDiv(weights.dim(0), rank), rank, memory};
  Tensor sums = reduce(reshape(times(history, weights), grouped), {2, 3}, Reduction::Sum);
  if (node.has(Bias))
    sums = plus(sums, node.tensor(Bias));
  if (!isInteger)
    return {elementwise(sums, arithmetic.activation)};
  Grid result = resultGrid(node);
  auto multiplier = Multiplier::of(scaleOf(State) * scaleOf(TimeWeights) / result.scale);
  return {elementwise(sums, [&](Scalar sum) { return result.place(scaleBy(sum, multiplier)); })};
}

constexpr Rule kRules[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", lowerBidirectionalLstm},
    {"BIDIRECTIONAL_SEQUENCE_RNN", lowerBidirectionalRnn},
    {"LSTM", lowerLstm},
    {"RNN", lowerRnn},
    {"SVDF", lowerSvdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lowerSequenceLstm},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", lowerSequenceRnn},
};

} // namespace

Gates gateProducts(const Node &node, const Lstm &lstm, Tensor x,
                   const std::function<size_t(size_t)> &inputOf) {
  Tensors weights;
  for (size_t gate = lstm.firstGate(node); gate < Lstm::kGateCount; ++gate) {
    weights.push_back(node.tensor(inputOf(gate)));
    requireRank(weights.back(), 2, "each gate's weights");
    requireShape(weights.back(), weights.front().shape(), "each gate's weights");
  }
  Tensor all = multiplyRows(x, convert(concatenate(weights, 0), x.type()));
  Dim size = weights[0].dim(0);
  Gates products;
  for (int64_t n = 0; n < std::ssize(weights); ++n)
    products[lstm.firstGate(node) + n] = slice(all, all.rank() - 1, {n * size, size});
  return products;
}

Rules recurrentRules() { return kRules; }

} // namespace tensmith::tflite
