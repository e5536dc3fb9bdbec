#include "compiler/builder/Recurrent.h"

#include "compiler/builder/Indexing.h"
#include "compiler/builder/MatMul.h"
#include "compiler/builder/Views.h"

namespace tensmith {
namespace {

/// Gives the next state from the input's share of the gates, (batch, gate * hidden).
using Cell = std::function<Tensors(Tensor fromInput, const Tensors &state)>;

/// `x * transpose(weights) + bias`, in the widened type.
Tensor linear(Tensor x, Tensor weights, Tensor bias,
              const std::function<Tensor(Tensor)> &timesWeights = {}) {
  Tensor sums = timesWeights
                    ? timesWeights(x)
                    : widenedMatmul(convert(x, weights.type()), transpose(weights, {1, 0}));
  return bias ? elementwiseOnto(sums, widen(bias), std::plus()) : sums;
}

/// Gate `gate` of `gates`, (batch, gate * hidden), at `i` in (batch, hidden).
Scalar gateAt(Tensor gates, int64_t gate, const RecurrentLayer &layer, Indices i) {
  return gates.at({i[0], gate * layer.hiddenWeights.dim(1) + i[1]});
}

RecurrentResult recur(Tensor x, const RecurrentLayer &layer, int64_t gates, Tensors carried,
                      const Cell &cell) {
  Builder &builder = x.builder();
  requireFloat(x, "the input");
  requireRank(x, 3, "the input");
  requireRank(layer.hiddenWeights, 2, "the recurrence weights");
  Dim steps = x.dim(0), hidden = layer.hiddenWeights.dim(1);
  Shape stateShape = {x.dim(1), hidden};
  requireShape(layer.inputWeights, {gates * hidden, x.dim(2)}, "the weights");
  requireShape(layer.hiddenWeights, {gates * hidden, hidden}, "the recurrence weights");
  for (Tensor bias : {layer.inputBias, layer.hiddenBias})
    if (bias)
      requireShape(bias, {gates * hidden}, "each bias");
  if (layer.lengths)
    requireShape(layer.lengths, {x.dim(1)}, "the sequence lengths");
  ElementType type = widened(x.type());
  for (Tensor &state : carried) {
    if (state)
      requireShape(state, stateShape, "the initial state");
    state = builder.map(stateShape, [&](Indices i) {
      return state ? convert(state.at(i), type) : constantScalar(builder, type, 0);
    });
  }

  Tensor fromInput = linear(x, layer.inputWeights, layer.inputBias, layer.timesInputWeights);
  carried.push_back(full(builder, x.type(), join({steps}, stateShape), 0));
  auto advance = [&](const Dim &step, const Tensors &current) {
    Index time = layer.backward ? steps - 1 - step : step;
    auto whileRunning = [&](Tensor value, Tensor otherwise) {
      if (!layer.lengths)
        return value;
      return builder.map(stateShape, [&](Indices i) {
        Scalar length = convert(layer.lengths.at({i[0]}), ElementType::I64);
        return select(builder.valueOf(time) < length, value.at(i),
                      otherwise ? otherwise.at(i) : constantScalar(builder, type, 0));
      });
    };
    Tensors next = cell(selectAt(fromInput, 0, time), current);
    Tensor output = convert(whileRunning(next[0], {}), x.type());
    for (size_t n = 0; n < next.size(); ++n)
      next[n] = whileRunning(next[n], current[n]);
    next.push_back(updateAt(current.back(), time, output));
    return next;
  };
  carried = steps == Expr(1) ? advance(0, carried) : builder.forLoop(steps, carried, advance);

  RecurrentResult result{carried.back()};
  for (size_t n = 0; n + 1 < carried.size(); ++n)
    result.state.push_back(convert(carried[n], x.type()));
  return result;
}

} // namespace

RecurrentResult rnn(Tensor x, const RecurrentLayer &layer, Tensor hidden) {
  return recur(x, layer, 1, {hidden}, [&](Tensor fromInput, const Tensors &state) {
    Tensor fromState = linear(state[0], layer.hiddenWeights, layer.hiddenBias);
    return Tensors{x.builder().map(state[0].shape(), [&](Indices i) {
      return layer.activations[0](fromInput.at(i) + fromState.at(i));
    })};
  });
}

RecurrentResult gru(Tensor x, const RecurrentLayer &layer, Tensor hidden, bool resetAfterProduct) {
  return recur(x, layer, 3, {hidden}, [&](Tensor fromInput, const Tensors &state) {
    Builder &builder = x.builder();
    Shape shape = state[0].shape();
    auto project = [&](Tensor operand, int64_t firstGate, int64_t count) {
      Slice rows = {firstGate * shape[1], count * shape[1]};
      return linear(operand, slice(layer.hiddenWeights, 0, rows),
                    layer.hiddenBias ? slice(layer.hiddenBias, 0, rows) : Tensor());
    };
    Tensor fromState = project(state[0], 0, resetAfterProduct ? 3 : 2), fromReset;
    auto gate = [&](int64_t n, Indices i) {
      return layer.activations[0](gateAt(fromInput, n, layer, i) + gateAt(fromState, n, layer, i));
    };
    if (!resetAfterProduct)
      fromReset =
          project(builder.map(shape, [&](Indices i) { return gate(1, i) * state[0].at(i); }), 2, 1);
    return Tensors{builder.map(shape, [&](Indices i) {
      Scalar recurrent =
          resetAfterProduct ? gate(1, i) * gateAt(fromState, 2, layer, i) : fromReset.at(i);
      Scalar candidate = layer.activations[1](gateAt(fromInput, 2, layer, i) + recurrent);
      Scalar update = gate(0, i);
      return (1 - update) * candidate + update * state[0].at(i);
    })};
  });
}

RecurrentResult lstm(Tensor x, const RecurrentLayer &layer, Tensor hidden, Tensor cell,
                     Tensor peepholes) {
  return recur(x, layer, 4, {hidden, cell}, [&](Tensor fromInput, const Tensors &state) {
    Dim size = state[0].dim(1);
    if (peepholes)
      requireShape(peepholes, {3 * size}, "the peephole weights");
    Tensor fromState =
        linear(state[0], layer.hiddenWeights, layer.hiddenBias, layer.timesHiddenWeights);
    return x.builder().mapMany(state[0].shape(), [&](Indices i) {
      auto sum = [&](int64_t n) {
        return gateAt(fromInput, n, layer, i) + gateAt(fromState, n, layer, i);
      };
      auto gate = [&](int64_t n, Scalar seen) {
        return layer.activations[0](
            peepholes ? sum(n) + widen(peepholes.at({n * size + i[1]})) * seen : sum(n));
      };
      Scalar old = state[1].at(i);
      Scalar input = gate(0, old), kept = layer.coupledGates ? 1 - input : gate(2, old);
      Scalar next = kept * old + input * layer.activations[1](sum(3));
      return Scalars{gate(1, next) * layer.activations[2](next), next};
    });
  });
}

} // namespace tensmith
