// The integer LSTM, bit for bit as every kernel of TensorFlow Lite computes it. A gate's sum has 3
// integer bits of 16, unless it is normalized; the gate itself is a fraction.
#include "compiler/builder/Reductions.h"
#include "compiler/import/tflite/Products.h"
#include "compiler/import/tflite/Recurrence.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;

constexpr int kSumBits = 3, kFractionBits = 15;
constexpr float kSumScale = 0x1p-12F;
/// The node lists tensors only for their scales: one for each gate, and then this one.
constexpr size_t kHidden = 4;

Scalar wide(Scalar x) { return convert(x, I32); }

/// `sums`, an I16 tensor or none, plus I32 `terms` times `factor`.
Tensor accumulate(Tensor sums, Tensor terms, float factor) {
  terms = elementwise(terms, [&](Scalar x) { return scaleBy(x, Multiplier::of(factor)); });
  if (sums)
    terms = elementwiseOnto(terms, convert(sums, I32), std::plus());
  return elementwise(terms, [](Scalar x) { return saturate(x, I16); });
}

class IntegerLstm {
public:
  IntegerLstm(const Node &node, const Lstm &lstm, Tensor x)
      : node(node), lstm(lstm), output(inputGrid(node, lstm.outputState)) {
    std::optional<int> exponent = exponentOf(scaleOf(lstm.cellState));
    if (node.op.intermediates.size() != kHidden + 1 || output.type != I8 ||
        inputGrid(node, lstm.cellState).type != I16 || !(exponent >= -15 && exponent <= -9))
      node.fail("an integer LSTM must have 8-bit activations, 5 intermediate tensors, and a 16-bit "
                "cell with 0 to 6 integer bits");
    cellBits = kFractionBits + *exponent;
    fromInput = gateProducts(node, lstm, x, [&](size_t gate) { return lstm.inputWeights(gate); });
    for (size_t gate = lstm.firstGate(node); gate < Lstm::kGateCount; ++gate) {
      Tensor &sums = fromInput[gate];
      if (!lstm.hasNorm(node))
        sums = elementwiseOnto(sums, node.tensor(lstm.bias(gate)), std::plus());
      sums = accumulate({}, sums, scaleOf(lstm.inputWeights(gate)) * scaleOf(0) / sumScale(gate));
    }
  }

  Tensors operator()(const Index &time, const Tensors &state) const {
    Tensor previous = elementwise(state[0], [&](Scalar x) { return output.center(x); });
    auto fromState =
        gateProducts(node, lstm, previous, [&](size_t gate) { return lstm.stateWeights(gate); });
    auto gate = [&](size_t which, Tensor cell) {
      return activate(which, selectAt(fromInput[which], 0, time), fromState[which], cell);
    };
    Tensor forget = gate(Lstm::Forget, state[1]);
    Tensor input = fromInput[Lstm::Input]
                       ? gate(Lstm::Input, state[1])
                       : elementwise(forget, [](Scalar x) { return INT16_MAX - x; });
    auto clip = static_cast<int16_t>(
        std::fmin(std::fmax(lstm.cellClip / scaleOf(lstm.cellState), 0), INT16_MAX));
    Tensor cell =
        elementwise({state[1], forget, input, gate(Lstm::Candidate, {})}, [&](const Scalars &x) {
          Scalar kept = roundingShift(wide(x[0]) * wide(x[1]), kFractionBits);
          Scalar added = roundingShift(wide(x[2]) * wide(x[3]), kFractionBits + cellBits);
          Scalar sum = saturate(kept + added, I16);
          return clip > 0 ? clamp(sum, -clip, clip) : sum;
        });
    return {project(cell, gate(Lstm::Output, cell)), cell};
  }

private:
  float scaleOf(size_t input) const { return inputGrid(node, input).scale; }

  Grid intermediate(size_t n) const {
    if (node.op.intermediates[n] == kAbsent)
      node.fail("intermediate tensor {} is missing", n);
    const TensorInfo &tensor = node.scope.subgraph.tensors[node.op.intermediates[n]];
    const Affine &affine = tensor.quantization;
    if (affine.scales.size() != 1)
      node.fail("intermediate tensor {} must be quantized with one scale", n);
    return {I8, affine.scales[0], affine.zeroPoints[0], INT8_MIN, INT8_MAX};
  }

  float sumScale(size_t gate) const {
    return lstm.hasNorm(node) ? intermediate(gate).scale : kSumScale;
  }

  Tensor activate(size_t gate, Tensor sums, Tensor fromState, Tensor cell) const {
    sums = accumulate(sums, fromState,
                      scaleOf(lstm.stateWeights(gate)) * output.scale / sumScale(gate));
    if (lstm.hasPeephole(node, gate)) {
      Tensor weights = convert(node.tensor(lstm.peephole(gate)), I32);
      sums = accumulate(sums, elementwiseOnto(convert(cell, I32), weights, std::multiplies()),
                        std::ldexp(scaleOf(lstm.peephole(gate)), cellBits - kFractionBits) /
                            sumScale(gate));
    }
    if (lstm.hasNorm(node))
      sums = normalize(gate, sums);
    return elementwise(sums, [&](Scalar x) {
      return gate == Lstm::Candidate ? fixedTanh(x, kSumBits) : fixedSigmoid(x, kSumBits);
    });
  }

  /// The mean and the normalized values have 10 more bits.
  Tensor normalize(size_t gate, Tensor sums) const {
    constexpr int kBits = 10, kUnit = 1 << kBits;
    Builder &builder = node.builder;
    Tensor x = convert(sums, I64), weights = node.tensor(*lstm.normWeights + gate);
    Tensor bias = node.tensor(lstm.bias(gate));
    requireShape(weights, {x.dim(1)}, "each gate's norm weights");
    requireShape(bias, {x.dim(1)}, "each gate's bias");
    float scale = scaleOf(*lstm.normWeights + gate);
    Tensor total = reduce(x, {1}, Reduction::Sum);
    Tensor squares = reduce(elementwise(x, x, std::multiplies()), {1}, Reduction::Sum);
    Tensors rows = builder.mapMany(total.shape(), [&](Indices i) {
      Scalar count = builder.valueOf(x.dim(1)), mean = total.at(i) * kUnit / count;
      Scalar variance =
          wide((squares.at(i) * (kUnit * kUnit / count) - mean * mean) / (kUnit * kUnit));
      auto [mantissa, exponent] =
          fixedInverseRoot(select(variance < 1, std::fmax(std::trunc(10000 * scale), 1), variance));
      return Scalars{wide(mean), mantissa, exponent};
    });
    return builder.map(x.shape(), [&](Indices i) {
      Scalar unit = scaleBy(wide(sums.at(i)) * kUnit - rows[0].at({i[0]}), rows[1].at({i[0]}),
                            rows[2].at({i[0]}));
      Scalar affine = roundingShift(unit * wide(weights.at({i[1]})) + bias.at({i[1]}), kBits);
      return saturate(scaleBy(affine, Multiplier::of(scale / kSumScale)), I16);
    });
  }

  Tensor project(Tensor cell, Tensor gate) const {
    Grid hidden = intermediate(kHidden);
    auto toHidden = Multiplier::of(static_cast<float>(0x1p-30 / hidden.scale));
    Tensor result = elementwise(cell, gate, [&](Scalar x, Scalar share) {
      return hidden.place(scaleBy(wide(fixedTanh(x, cellBits)) * wide(share), toHidden));
    });
    if (!node.has(lstm.projection()))
      return result;
    Tensor sums = multiplyRows(elementwise(result, [&](Scalar x) { return hidden.center(x); }),
                               convert(node.tensor(lstm.projection()), I32));
    if (node.has(lstm.projectionBias()))
      sums = elementwiseOnto(sums, node.tensor(lstm.projectionBias()), std::plus());
    auto multiplier = Multiplier::of(scaleOf(lstm.projection()) * hidden.scale / output.scale);
    auto clip =
        static_cast<int64_t>(std::fmin(std::fmax(lstm.projectionClip / output.scale, 0), INT8_MAX));
    return elementwise(sums, [&](Scalar sum) {
      Scalar element = output.place(scaleBy(sum, multiplier));
      return clip > 0 ? clamp(element, -clip, clip) : element;
    });
  }

  const Node &node;
  Lstm lstm;
  Grid output;
  int cellBits;
  std::array<Tensor, Lstm::kGateCount> fromInput;
};

} // namespace

Step integerLstmStep(const Node &node, const Lstm &lstm, Tensor x) {
  return IntegerLstm(node, lstm, x);
}

} // namespace tensmith::tflite
