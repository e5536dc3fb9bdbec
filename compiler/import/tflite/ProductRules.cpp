// Convolutions and products of matrices: float, dynamic-range and integer.
#include "compiler/builder/Convolution.h"
#include "compiler/builder/MatMul.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/tflite/Products.h"
#include "compiler/import/tflite/Rules.h"
#include "compiler/import/tflite/Windows.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;

/// Activations as integers less their zero points, and the scales that broadcast onto them.
struct QuantizedRows {
  Tensor steps, scales;
};

QuantizedRows quantizeRows(Tensor x, const DynamicRange &range) {
  Builder &builder = x.builder();
  Axes axes = axisRange(range.rowRank, x.rank());
  Tensor low = reduce(x, axes, Reduction::Min), high = reduce(x, axes, Reduction::Max);
  Tensors parameters = builder.mapMany(low.shape(), [&](Indices i) -> Scalars {
    Scalar least = minimum(low.at(i), 0), most = maximum(high.at(i), 0), isZero = least == most;
    if (!range.isAsymmetric) {
      Scalar reach = select(isZero, 127, maximum(most, -least));
      return {reach / 127, 127 / reach, constantLike(reach, 0)};
    }
    Scalar scale = select(isZero, 1, (most - least) / 255);
    return {scale, 1 / scale,
            clamp(round(-128 - 255 * (least / select(isZero, 1, most - least))), -128, 127)};
  });
  Tensor inverse = parameters[1], zeroPoint = parameters[2];
  Tensor bytes = builder.map(x.shape(), [&](Indices i) {
    Exprs row = takeFront(i, range.rowRank);
    return convert(round(x.at(i) * inverse.at(row) + zeroPoint.at(row)), I8);
  });
  Tensor steps = convert(bytes, I32);
  if (range.isAsymmetric)
    steps = withReduced(steps, convert(zeroPoint, I32), axes, std::minus());
  return {steps, unsqueeze(parameters[0], axes)};
}

/// In which type the reference kernel multiplies the operands' scales.
enum class Scaling : uint8_t { Double, Float };

struct Layer {
  /// Numbers of inputs.
  size_t x, weights;
  std::optional<size_t> bias;
  Bounds activation;
  Multiply multiply;
  DynamicRange range;
  Scaling scaling = Scaling::Double;
  /// The option that asks for 32-bit sums of 16-bit activations.
  std::optional<Field> accumulator;
  /// Applied to the activations first.
  std::function<Tensor(Tensor)> arrange = std::identity();
};

Tensor addBias(const Node &node, const Layer &layer, Tensor sums) {
  if (!layer.bias || !node.has(*layer.bias))
    return sums;
  Tensor bias = node.tensor(*layer.bias);
  if (node.info(layer.x).isQuantized())
    requireInteger(bias, "the bias");
  return elementwiseOnto(sums, reshape(convert(bias, sums.type()), {sums.shape().back()}),
                         std::plus());
}

ElementType accumulatorOf(const Node &node, const Layer &layer) {
  constexpr uint8_t kInt32 = 2;
  if (storageBytes(node.value(layer.x).type()) == 1)
    return I32;
  // Its error is far below a step of the result.
  if (!node.isExact())
    return F32;
  bool isNarrow =
      (layer.accumulator && node.options.scalar<uint8_t>(*layer.accumulator) == kInt32) ||
      (layer.bias && node.has(*layer.bias) && node.value(*layer.bias).type() == I32);
  return isNarrow ? I32 : I64;
}

template <typename Stored>
Tensor perChannel(Builder &builder, ElementType type, const std::vector<double> &factors,
                  const std::function<Stored(double)> &function) {
  std::vector<Stored> list;
  for (double factor : factors)
    list.push_back(function(factor));
  return constantList(builder, type, list);
}

Tensor requantizeExactly(Tensor sums, const std::vector<double> &factors, const Grid &grid) {
  Builder &builder = sums.builder();
  bool isWide = sums.type() == I64;
  Tensor mantissas = perChannel<int32_t>(builder, I32, factors, [&](double factor) {
    return isWide ? Multiplier::of(factor).shortMantissa() : Multiplier::of(factor).mantissa;
  });
  Tensor exponents = perChannel<int32_t>(
      builder, I32, factors, [](double factor) { return Multiplier::of(factor).exponent; });
  requireBroadcast(builder, mantissas.shape(), sums.shape());
  return elementwise({sums, mantissas, exponents}, [&](const Scalars &x) {
    return grid.place(isWide ? scaleWideBy(x[0], x[1], x[2]) : scaleBy(x[0], x[1], x[2]));
  });
}

Tensor integerLayer(const Node &node, const Layer &layer) {
  ElementType accumulator = accumulatorOf(node, layer);
  Tensor x = layer.arrange(convert(centered(node, layer.x), accumulator));
  Tensor sums = layer.multiply(x, convert(centered(node, layer.weights), accumulator));
  sums = addBias(node, layer, sums);
  if (node.resultType() == I32 && accumulator == I32)
    return sums;

  Grid grid = resultGrid(node).within(layer.activation);
  float inputScale = inputGrid(node, layer.x).scale;
  std::vector<double> factors;
  for (float scale : node.info(layer.weights).quantization.scales)
    factors.push_back((layer.scaling == Scaling::Float ? double(inputScale * scale)
                                                       : double(inputScale) * scale) /
                      grid.scale);
  if (node.isExact())
    return requantizeExactly(sums, factors, grid);
  Tensor multipliers = perChannel<float>(node.builder, F32, factors,
                                         [](double factor) { return static_cast<float>(factor); });
  return elementwiseOnto(sums, multipliers, [&](Scalar sum, Scalar multiplier) {
    return grid.placeNearest(convert(sum, F32) * multiplier);
  });
}

Tensor lowerLayer(const Node &node, const Layer &layer) {
  if (node.info(layer.x).isQuantized())
    return integerLayer(node, layer);
  Tensor x = layer.arrange(node.tensor(layer.x));
  Tensor sums = realProduct(node, x, layer.weights, layer.multiply, layer.range);
  return finish(node, addBias(node, layer, sums), layer.activation);
}

// Convolutions.

Scaling convolutionScaling(const Node &node, size_t x) {
  return node.value(x).type() == U8 ? Scaling::Float : Scaling::Double;
}

/// A dynamic number of channels is taken to be the one that the model declares.
int64_t groupsOf(const Node &node, Tensor x, const Dim &perGroup) {
  const std::vector<int64_t> &declared = node.info(0).shape;
  int64_t channels = x.shape().back().constant().value_or(declared.empty() ? 1 : declared.back());
  return std::max<int64_t>(channels / std::max<int64_t>(perGroup.constant().value_or(channels), 1),
                           1);
}

/// `order` takes the weights to (result channel, input channel, taps...).
Multiply convolver(const Node &node, const WindowFields &fields, const Axes &order) {
  return [&node, fields, order](Tensor x, Tensor weights) {
    requireRank(x, order.size(), "the input");
    requireRank(weights, order.size(), "the weights");
    weights = transpose(weights, order);
    Window window = slidingWindow(node, fields, spatialSizes(x), dropFront(weights.shape(), 2));
    return channelsLast(
        convolution(channelsFirst(x), weights, {}, window, groupsOf(node, x, weights.dim(1))));
  };
}

Values lowerConv2D(const Node &node) {
  enum { Padding, StrideW, StrideH, Activation, DilationW, DilationH, BiasType };
  bool isPerChannel = node.info(1).quantization.scales.size() > 1;
  return {
      lowerLayer(node, {0,
                        1,
                        2,
                        fusedActivation(node, Activation),
                        convolver(node, {{StrideH, StrideW}, {DilationH, DilationW}}, {0, 3, 1, 2}),
                        {1, isPerChannel},
                        convolutionScaling(node, 0),
                        BiasType})};
}

Values lowerDepthwiseConv2D(const Node &node) {
  enum { Padding, StrideW, StrideH, DepthMultiplier, Activation, DilationW, DilationH };
  return {
      lowerLayer(node, {0,
                        1,
                        2,
                        fusedActivation(node, Activation),
                        convolver(node, {{StrideH, StrideW}, {DilationH, DilationW}}, {3, 0, 1, 2}),
                        {1, true},
                        convolutionScaling(node, 0)})};
}

namespace conv3d {
enum { Padding, StrideD, StrideW, StrideH, Activation, DilationD, DilationW, DilationH };
WindowFields window() { return {{StrideD, StrideH, StrideW}, {DilationD, DilationH, DilationW}}; }
} // namespace conv3d

Values lowerConv3D(const Node &node) {
  return {lowerLayer(node, {0,
                            1,
                            2,
                            fusedActivation(node, conv3d::Activation),
                            convolver(node, conv3d::window(), {4, 3, 0, 1, 2}),
                            {1, true}})};
}

/// The first input is the result's shape. `order` takes the weights to (input channel, result
/// channel, taps...).
Multiply transposedConvolver(const Node &node, const WindowFields &fields, const Axes &order) {
  return [&node, fields, order](Tensor x, Tensor weights) {
    requireRank(x, order.size(), "the input");
    requireRank(weights, order.size(), "the weights");
    weights = transpose(weights, order);
    Shape shape = node.sizes(0);
    if (shape.size() != order.size())
      node.fail("the result must have rank {}, got {}", order.size(), shape.size());
    Shape sizes = dropAxes(shape, {0, shape.size() - 1});
    Window window = slidingWindow(node, fields, sizes, dropFront(weights.shape(), 2));
    for (size_t n = 0; n < window.size(); ++n)
      window[n].output = sizes[n];
    return channelsLast(transposedConvolution(channelsFirst(x), weights, {}, window, 1));
  };
}

Values lowerTransposeConv(const Node &node) {
  enum { Padding, StrideW, StrideH, Activation, BiasType };
  return {lowerLayer(node, {2,
                            1,
                            3,
                            fusedActivation(node, Activation),
                            transposedConvolver(node, {{StrideH, StrideW}}, {3, 0, 1, 2}),
                            {1, true},
                            convolutionScaling(node, 2),
                            BiasType})};
}

Values lowerConv3DTranspose(const Node &node) {
  return {lowerLayer(node, {2,
                            1,
                            3,
                            fusedActivation(node, conv3d::Activation),
                            transposedConvolver(node, conv3d::window(), {4, 3, 0, 1, 2}),
                            {1, true}})};
}

// Matrices.

Values lowerFullyConnected(const Node &node) {
  enum { Activation, WeightsFormat, KeepsRank, IsAsymmetric, BiasType };
  if (node.options.flag(WeightsFormat))
    node.fail("shuffled weights are not supported");
  requireRank(node.tensor(1), 2, "the weights");
  Shape shape = node.value(0).shape();
  bool isPerChannel = node.info(1).quantization.scales.size() > 1;
  Dim depth = node.value(1).shape()[1];
  if (!node.options.flag(KeepsRank) || shape.empty())
    shape = {quotientOf(product(shape), depth), depth};
  return {lowerLayer(node, {0,
                            1,
                            2,
                            fusedActivation(node, Activation),
                            multiplyRows,
                            {shape.size() - 1, node.options.flag(IsAsymmetric)},
                            isPerChannel ? Scaling::Double : Scaling::Float,
                            BiasType,
                            [&](Tensor x) { return reshape(x, shape); }})};
}

Values lowerBatchMatMul(const Node &node) {
  enum { TransposesLhs, TransposesRhs, IsAsymmetric };
  auto oriented = [&](Tensor x, Field transposes) {
    requireMinRank(x, 2, "each operand");
    return transposedIf(node.options.flag(transposes), x);
  };
  return {lowerLayer(
      node,
      {.x = 0,
       .weights = 1,
       .multiply = [&](Tensor a, Tensor b) { return widenedMatmul(a, oriented(b, TransposesRhs)); },
       .range = {node.value(0).rank() - 1, node.options.flag(IsAsymmetric)},
       .scaling = Scaling::Float,
       .arrange = [&](Tensor a) { return oriented(a, TransposesLhs); }})};
}

constexpr Rule kRules[] = {
    {"BATCH_MATMUL", lowerBatchMatMul},
    {"CONV_2D", lowerConv2D},
    {"CONV_3D", lowerConv3D},
    {"CONV_3D_TRANSPOSE", lowerConv3DTranspose},
    {"DEPTHWISE_CONV_2D", lowerDepthwiseConv2D},
    {"FULLY_CONNECTED", lowerFullyConnected},
    {"TRANSPOSE_CONV", lowerTransposeConv},
};

} // namespace

Tensor multiplyRows(Tensor x, Tensor weights) {
  requireRank(weights, 2, "the weights");
  return widenedMatmul(x, transpose(weights, {1, 0}));
}

Tensor realProduct(const Node &node, Tensor x, size_t weights, const Multiply &multiply,
                   const DynamicRange &range) {
  requireFloat(x, "the input, unless it is quantized,");
  const TensorInfo &info = node.info(weights);
  if (!info.isQuantized() || info.quantization.blocks) {
    Tensor decoded = real(node, weights);
    requireFloat(decoded, "the weights, unless they are quantized,");
    return multiply(x, convert(decoded, x.type()));
  }
  requireMinRank(x, range.rowRank + 1, "the input");
  QuantizedRows rows = quantizeRows(widen(x), range);
  // Old converters declared signed weights as unsigned.
  Tensor integers = info.type->element == U8 ? convert(convert(node.tensor(weights), I8), I32)
                                             : centered(node, weights);
  Tensor sums = multiply(rows.steps, integers);
  Tensor scales = constantList(node.builder, F32, info.quantization.scales);
  return elementwise({sums, rows.scales, scales}, [](const Scalars &x) {
    return convert(x[0], F32) * (convert(x[1], F32) * x[2]);
  });
}

Rules productRules() { return kRules; }

} // namespace tensmith::tflite
