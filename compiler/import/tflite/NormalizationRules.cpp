// Ops that scale elements by statistics along the last axis.
#include "compiler/builder/Normalization.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/tflite/Quantized.h"
#include "compiler/import/tflite/Rules.h"
#include "compiler/import/tflite/Windows.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;

Axes lastAxis(const Node &node) { return {node.axis(-1, node.value(0).rank())}; }
float betaOf(const Node &node) { return node.options.scalar<float>(0); }

Values lowerSoftmax(const Node &node) {
  Tensor x = real(node, 0);
  if (float beta = betaOf(node); beta != 1)
    x = elementwise(x, [&](Scalar element) { return element * beta; });
  return {finish(node, softmax(x, lastAxis(node)))};
}

Values lowerLogSoftmax(const Node &node) {
  return {finish(node, logSoftmax(real(node, 0), lastAxis(node)))};
}

Tensor sumOfSquares(Tensor x, const Axes &axes) {
  return reduce(elementwise(x, [](Scalar e) { return e * e; }), axes, Reduction::Sum);
}

Values lowerL2Normalization(const Node &node) {
  constexpr double kLeastNorm = 1e-6;
  Tensor x = widen(real(node, 0));
  Tensor unit =
      withReduced(x, sumOfSquares(x, lastAxis(node)), lastAxis(node),
                  [](Scalar e, Scalar sum) { return e / maximum(sqrt(sum), kLeastNorm); });
  return {finish(node, unit, fusedActivation(node, 0))};
}

Values lowerLocalResponseNormalization(const Node &node) {
  enum { Radius, Bias, Alpha, Beta };
  auto option = [&](Field field) { return node.options.scalar<float>(field); };
  Tensor x = real(node, 0);
  requireRank(x, 4, "the input");
  int64_t radius = std::max(node.options.scalar<int32_t>(Radius), 0);
  int64_t size = 2 * std::min(radius, x.dim(3).constant().value_or(radius)) + 1;
  return {finish(
      node, channelsLast(localResponseNorm(channelsFirst(x), size, double(option(Alpha)) * size,
                                           option(Beta), option(Bias))))};
}

// The exact forms. The results have fixed scales, whatever the model says.

constexpr int kLogitBits = 5, kSumBits = 12;

/// Each element less the greatest of its row, as an I32.
Tensor belowPeak(const Node &node) {
  Tensor x = convert(node.tensor(0), I32);
  return withReduced(x, reduce(x, lastAxis(node), Reduction::Max), lastAxis(node), std::minus());
}

/// Takes 8-bit elements less their peak to fixed point, where they are not too low for it.
struct Logits {
  Logits(const Node &node, double beta) {
    double real = std::ldexp(beta * inputGrid(node).scale, 31 - kLogitBits);
    if (!(real > 1))
      node.fail("the input's scale times beta is too small");
    multiplier = Multiplier::of(std::min<double>(real, INT32_MAX));
    least = -(((int64_t{1} << 31) - (1 << (31 - kLogitBits))) >> multiplier.exponent);
  }
  Scalar operator()(Scalar difference) const { return scaleBy(difference, multiplier); }
  Tensor exps(Tensor differences) const {
    return elementwise(differences, [&](Scalar x) {
      return select(x < least, 0, fixedExp((*this)(x), kLogitBits));
    });
  }

  Multiplier multiplier;
  int64_t least;
};

/// In 64 bits, so that a row may have more than 4096 elements.
Tensor sumOfExps(Tensor exps, const Axes &axes) {
  auto term = [](Scalar x) { return convert(roundingShift(x, kSumBits), I64); };
  return reduce(elementwise(exps, term), axes, Reduction::Sum);
}

Values wideSoftmaxExactly(const Node &node) {
  constexpr double kRange = UINT16_MAX, kLeastLogit = -10;
  Builder &builder = node.builder;
  InterpolatedTable exp(builder, -kLeastLogit / kRange, INT16_MAX, 2 / kRange,
                        std::function([](double x) { return std::exp(x); }));
  InterpolatedTable oneOverOnePlus(builder, 1 / kRange, INT16_MIN, 2 / kRange,
                                   std::function([](double x) { return 1 / (1 + x); }));
  auto multiplier = Multiplier::of(inputGrid(node).scale * betaOf(node) / (-kLeastLogit / kRange));
  Tensor exps = elementwise(belowPeak(node),
                            [&](Scalar x) { return exp(scaleBy(x, multiplier) + INT16_MAX); });
  Tensor sums = reduce(exps, lastAxis(node), Reduction::Sum);
  Tensors inverse = builder.mapMany(sums.shape(), [&](Indices i) {
    Scalar zeros = leadingZeros(sums.at(i));
    Scalar normal = (convert(sums.at(i) << (zeros - 1), I64) + (1 << 13)) >> 14;
    return Scalars{oneOverOnePlus(convert(normal, I32) - (3 << 15)), 31 - zeros};
  });
  return {builder.map(exps.shape(), [&](Indices i) {
    Exprs row = dropAxes(i, lastAxis(node));
    return saturate(roundingShift(exps.at(i) * inverse[0].at(row), inverse[1].at(row)), I16);
  })};
}

Values softmaxExactly(const Node &node) {
  if (inputGrid(node).type == I16)
    return wideSoftmaxExactly(node);
  Grid result = resultGrid(node);
  result.zeroPoint = result.lowest;
  Tensor exps = Logits(node, betaOf(node)).exps(belowPeak(node));
  Tensor sums = sumOfExps(exps, lastAxis(node));
  Tensors inverse = node.builder.mapMany(sums.shape(), [&](Indices i) {
    Scalar excess = 32 - leadingZeros(convert(sums.at(i) >> 31, I32));
    ScalarMultiplier reciprocal =
        fixedReciprocal(convert(sums.at(i) >> convert(excess, I64), I32), kSumBits);
    return Scalars{reciprocal.mantissa,
                   excess - reciprocal.exponent + (31 - 8 * storageBytes(result.type))};
  });
  return {node.builder.map(exps.shape(), [&](Indices i) {
    Exprs row = dropAxes(i, lastAxis(node));
    Scalar share = convert(fixedProduct(exps.at(i), inverse[0].at(row)), I64);
    return result.place(roundingShift(share, inverse[1].at(row)));
  })};
}

Values logSoftmaxExactly(const Node &node) {
  constexpr int kResultBits = 4;
  Grid result = resultGrid(node);
  if (result.type == I16)
    node.fail("the op has no exact form for INT16; compile without --exact-integers");
  result.zeroPoint = result.highest;
  Logits logits(node, 1);
  Tensor differences = belowPeak(node);
  Tensor logSums = elementwise(sumOfExps(logits.exps(differences), lastAxis(node)), [](Scalar sum) {
    return fixedLog(saturate(sum, I32), kSumBits, kLogitBits);
  });
  return {withReduced(differences, logSums, lastAxis(node), [&](Scalar x, Scalar logSum) {
    Scalar logShare = convert(logits(x), I64) - convert(logSum, I64);
    return result.place(select(x < logits.least, INT32_MIN,
                               roundingShift(logShare, 31 - kLogitBits - kResultBits)));
  })};
}

Values l2NormalizationExactly(const Node &node) {
  constexpr int kResultBits = 7;
  Grid result = resultGrid(node);
  Tensor x = centered(node, 0), sums = sumOfSquares(x, lastAxis(node));
  Tensors inverse = node.builder.mapMany(sums.shape(), [&](Indices i) {
    auto [mantissa, exponent] = fixedInverseRoot(sums.at(i));
    return Scalars{mantissa, exponent};
  });
  return {node.builder.map(x.shape(), [&](Indices i) {
    Exprs row = dropAxes(i, lastAxis(node));
    Scalar mantissa = inverse[0].at(row), exponent = inverse[1].at(row);
    return result.place(result.type == U8 ? scaleBy(x.at(i) << kResultBits, mantissa, exponent)
                                          : scaleBy(x.at(i), mantissa, exponent + kResultBits));
  })};
}

constexpr Rule kRules[] = {
    {"L2_NORMALIZATION", lowerL2Normalization, l2NormalizationExactly},
    {"LOCAL_RESPONSE_NORMALIZATION", lowerLocalResponseNormalization},
    {"LOG_SOFTMAX", lowerLogSoftmax, logSoftmaxExactly},
    {"SOFTMAX", lowerSoftmax, softmaxExactly},
};

} // namespace

Rules normalizationRules() { return kRules; }

} // namespace tensmith::tflite
