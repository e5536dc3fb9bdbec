#include "compiler/builder/Quantization.h"

#include "compiler/builder/Rounding.h"

namespace tensmith {
namespace {

/// Checks the shape of a scale or a zero point, and returns how to read it for an element of `x`.
Builder::Element<Scalar> readerOf(Tensor parameter, Tensor x, const Quantization &quantization) {
  if (!parameter)
    return [=](Indices) { return constantScalar(x.builder(), ElementType::I32, 0); };
  if (product(parameter.shape()) == Expr(1))
    return [=](Indices) { return parameter.at(Exprs(parameter.rank())); };
  size_t axis = quantization.axis;
  int64_t block = quantization.blockSize;
  requireMinRank(x, axis + 1, "the input");
  requireShape(parameter,
               block ? replaceAt(x.shape(), axis, ceilDiv(x.dim(axis), block)) : Shape{x.dim(axis)},
               "the scale or zero point");
  return [=](Indices i) {
    return parameter.at(block ? replaceAt(i, axis, floorDiv(i[axis], block)) : Exprs{i[axis]});
  };
}

} // namespace

Tensor quantize(Tensor x, const Quantization &quantization, ElementType type) {
  auto scale = readerOf(quantization.scale, x, quantization);
  auto zeroPoint = readerOf(quantization.zeroPoint, x, quantization);
  return x.builder().map(x.shape(), [&](Indices i) {
    auto rounded = [&](Scalar y) { return widen(convertStrictly(y, quantization.scale.type())); };
    Scalar steps = rounded(rounded(x.at(i)) / widen(scale(i)));
    if (isInteger(type))
      steps = roundEven(steps);
    return convert(steps + convert(zeroPoint(i), steps.type()), type);
  });
}

Tensor dequantize(Tensor x, const Quantization &quantization, ElementType type) {
  ElementType exact = isFloat(x.type()) ? widened(x.type()) : ElementType::I32;
  auto scale = readerOf(quantization.scale, x, quantization);
  auto zeroPoint = readerOf(quantization.zeroPoint, x, quantization);
  return x.builder().map(x.shape(), [&](Indices i) {
    Scalar steps = convert(x.at(i), exact) - convert(zeroPoint(i), exact);
    return convert(convert(steps, widened(type)) * convert(scale(i), widened(type)), type);
  });
}

} // namespace tensmith
