// Fourier transforms, windows and mel filters. The last axis of a signal holds a real part, and
// perhaps an imaginary one.
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Fourier.h"
#include "compiler/import/onnx/AxisChoice.h"
#include "compiler/import/onnx/Rules.h"

#include <numbers>

namespace tensmith::onnx {
namespace {

using enum ElementType;

Tensor signalOf(Node &node) {
  Tensor x = node.tensor(0);
  requireFloat(x, "the signal");
  requireMinRank(x, 2, "the signal");
  Dim parts = x.shape().back();
  node.builder.require(min(parts - 1, 2 - parts), "the last dimension must be 1 or 2, got {}",
                       {parts});
  return x;
}

/// Both parts of an element, widened. They are zero if a guard is negative.
Scalars partsAt(Tensor signal, Indices i, Indices guards = {}) {
  return {widen(signal.atIf(join(i, {0}), guards)),
          widen(signal.atIf(join(i, {1}), join(guards, {signal.shape().back() - 2})))};
}

/// A signal of the first `count` elements along `axis`, each divided by `divisor`.
Tensor toSignal(const ComplexTensor &z, size_t axis, const Dim &count, int64_t parts,
                const Dim &divisor, ElementType type) {
  Builder &builder = z.re.builder();
  return builder.map(join(replaceAt(z.re.shape(), axis, count), {parts}), [&](Indices i) {
    Exprs element = takeFront(i, i.size() - 1);
    Scalar part = select(builder.holds({-i.back()}), z.re.at(element), z.im.at(element));
    return convert(part / convert(builder.valueOf(divisor), part.type()), type);
  });
}

Tensor transformSignal(Node &node, Tensor x, size_t axis) {
  Builder &builder = node.builder;
  bool isInverse = node.flag("inverse"), isOneSided = node.flag("onesided");
  bool givesReals = isInverse && isOneSided;
  Dim given = x.dim(axis);
  Dim n = node.has(1) ? node.size(node.integer(1)) : givesReals ? max(2 * given - 2, 0) : given;
  builder.require(n - 1, "cannot transform {} points", {n});
  Shape shape = replaceAt(takeFront(x.shape(), x.rank() - 1), axis, n);
  Tensors parts = builder.mapMany(shape, [&](Indices i) {
    // The second half of the spectrum of real numbers mirrors the first.
    Index source = givesReals ? min(i[axis], n - i[axis]) : i[axis];
    Scalars z = partsAt(x, replaceAt(i, axis, source), {given - 1 - source});
    if (givesReals)
      z[1] = select(builder.holds({n - 2 * i[axis]}), z[1], -z[1]);
    return z;
  });
  return toSignal(fourierTransform({parts[0], parts[1]}, axis, isInverse ? 1 : -1), axis,
                  isOneSided && !isInverse ? floorDiv(n, 2) + 1 : n, givesReals ? 1 : 2,
                  isInverse ? n : 1, x.type());
}

Values lowerDft(Node &node) {
  Tensor x = signalOf(node);
  size_t last = x.rank() - 1;
  if (!node.has(2) || node.isConstant(2)) {
    int64_t given = node.opset < 20 ? node.integer("axis", 1)
                    : node.has(2)   ? node.constantInteger(2)
                                    : -2;
    if (node.axis(given, x.rank()) == last)
      node.fail("the last axis holds the parts of a number, and cannot be transformed");
    return {transformSignal(node, x, node.axis(given, x.rank()))};
  }
  AxisChoice choice(node, 2, x.rank());
  Shape around = choice.around(replaceAt(x.shape(), last, 1)), marks(x.rank(), 1);
  node.builder.require(-choice.pick(marks, Shape(x.rank()))[last],
                       "the last axis holds the parts of a number, and cannot be transformed");
  Tensor result = transformSignal(node, reshape(x, join(around, {x.dim(last)})), 1);
  Shape shape = choice.pick(Shape(x.rank(), result.dim(1)), x.shape());
  return {reshape(result, replaceAt(shape, last, result.dim(3)))};
}

Values lowerStft(Node &node) {
  Builder &builder = node.builder;
  // ONNX Runtime lets a real signal lack its last axis, and exporters rely on that.
  Tensor x = node.value(0).rank() == 2 ? unsqueeze(node.tensor(0), {2}) : signalOf(node);
  Tensor window = node.optionalTensor(2);
  requireRank(x, 3, "the signal");
  Dim step = node.size(node.integer(1));
  Dim n = node.has(3) ? node.size(node.integer(3)) : x.dim(1);
  if (window) {
    requireRank(window, 1, "the window");
    if (node.has(3))
      requireShape(window, {n}, "the window");
    if (!node.has(3) || !n.isConstant())
      n = window.dim(0);
  }
  builder.require(min(step - 1, min(n - 1, x.dim(1) - n)),
                  "cannot take frames of {} in steps of {} from {} samples", {n, step, x.dim(1)});
  Dim frames = floorDiv(max(x.dim(1) - n, 0), max(step, 1)) + 1;
  Tensors parts = builder.mapMany({x.dim(0), frames, n}, [&](Indices i) {
    Scalars z = partsAt(x, {i[0], i[1] * step + i[2]});
    for (Scalar &part : z)
      part = window ? part * widen(window.at({i[2]})) : part;
    return z;
  });
  return {toSignal(fourierTransform({parts[0], parts[1]}, 2, -1), 2,
                   node.flag("onesided", true) ? floorDiv(n, 2) + 1 : n, 2, 1, x.type())};
}

/// The sum of `weights[k] * cos(2 pi k n / period)`.
Values cosineWindow(Node &node, const std::vector<double> &weights) {
  Builder &builder = node.builder;
  Dim size = node.size(node.integer(0)), period = node.flag("periodic", true) ? size : size - 1;
  ElementType type = node.type("output_datatype", F32);
  return {builder.map({size}, [&](Indices i) {
    Scalar turns = convert(builder.valueOf(i[0]), F64) / convert(builder.valueOf(period), F64);
    Scalar sum = constantLike(turns, weights[0]);
    for (int k = 1; k < std::ssize(weights); ++k)
      sum = sum + weights[k] * cos(2 * std::numbers::pi * k * turns);
    return convert(sum, type);
  })};
}

Values lowerHann(Node &node) { return cosineWindow(node, {0.5, -0.5}); }
Values lowerBlackman(Node &node) { return cosineWindow(node, {0.42, -0.5, 0.08}); }

Values lowerHamming(Node &node) {
  if (node.opset < 29)
    return cosineWindow(node, {25.0 / 46, -21.0 / 46});
  return cosineWindow(node, {node.real("alpha", 0.54f), -node.real("beta", 0.46f)});
}

// Triangles whose corners are evenly spaced in mels, and rounded down to bins of the spectrum.
Values lowerMelWeightMatrix(Node &node) {
  Builder &builder = node.builder;
  Dim filters = node.size(node.integer(0)), n = node.size(node.integer(1));
  Tensor rate = node.scalar(2), lowest = node.scalar(3), highest = node.scalar(4);
  ElementType type = node.type("output_datatype", F32);
  auto real = [&](const Expr &value) { return convert(builder.valueOf(value), F64); };
  Tensor corners = builder.map({filters + 2}, [&](Indices i) {
    auto pitchOf = [](Tensor hertz) { return log1p(convert(hertz.at({}), F64) / 700); };
    Scalar step = (pitchOf(highest) - pitchOf(lowest)) / real(filters + 2);
    Scalar hertz = 700 * expm1(pitchOf(lowest) + real(i[0]) * step);
    return floor(real(n + 1) * hertz / convert(rate.at({}), F64));
  });
  return {builder.map({floorDiv(n, 2) + 1, filters}, [&](Indices i) {
    Scalar bin = real(i[0]), center = corners.at({i[1] + 1});
    Scalar foot = select(bin < center, corners.at({i[1]}), corners.at({i[1] + 2}));
    Scalar slope = select(foot == center, 0, relu((bin - foot) / (center - foot)));
    return convert(select(bin == center, 1, slope), type);
  })};
}

constexpr Rule kRules[] = {
    {"BlackmanWindow", lowerBlackman},         {"DFT", lowerDft},
    {"HammingWindow", lowerHamming},           {"HannWindow", lowerHann},
    {"MelWeightMatrix", lowerMelWeightMatrix}, {"STFT", lowerStft},
};

} // namespace

Rules signalRules() { return kRules; }

} // namespace tensmith::onnx
