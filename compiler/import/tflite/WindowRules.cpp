// Pooling and resizing.
#include "compiler/builder/Pooling.h"
#include "compiler/import/tflite/Quantized.h"
#include "compiler/import/tflite/Rules.h"
#include "compiler/import/tflite/Windows.h"

namespace tensmith::tflite {
namespace {

using enum ElementType;

Tensor image(const Node &node) {
  Tensor x = node.tensor(0);
  requireRank(x, 4, "the input");
  return x;
}

// Pooling. Integers are pooled as they are stored, since the result has the input's scale.

using Pool = std::function<Tensor(Tensor, const Window &)>;

Values lowerPool(const Node &node, const Pool &pool) {
  enum { Padding, StrideW, StrideH, Width, Height, Activation };
  Tensor x = image(node);
  Shape taps = {node.positive(Height, "the window"), node.positive(Width, "the window")};
  Window window = slidingWindow(node, {{StrideH, StrideW}}, spatialSizes(x), taps);
  Tensor pooled = channelsLast(pool(channelsFirst(x), window));
  Bounds activation = fusedActivation(node, Activation);
  if (!node.resultInfo().isQuantized())
    return {finish(node, pooled, activation)};
  Grid grid = resultGrid(node).within(activation);
  return {elementwise(pooled, [&](Scalar e) { return clamp(e, grid.lowest, grid.highest); })};
}

/// Halves round away from zero.
Tensor averageIntegers(Tensor x, const Window &window) {
  Builder &builder = x.builder();
  Tensor sums = sumPool(convert(x, I32), window);
  return builder.map(sums.shape(), [&](Indices i) {
    Expr covered = 1;
    for (size_t n = 0; n < window.size(); ++n) {
      const WindowAxis &axis = window[n];
      Index start = axis.position(i[2 + n], 0);
      bool isPadded = axis.padBefore + axis.padAfter != Expr(0);
      covered *= isPadded ? min(start + axis.taps, x.dim(2 + n)) - max(start, 0) : axis.taps;
    }
    Scalar sum = sums.at(i), count = convert(builder.valueOf(covered), I32);
    return convert(select(sum > 0, sum + (count >> 1), sum - (count >> 1)) / count, x.type());
  });
}

Tensor average(Tensor x, const Window &window) {
  return isFloat(x.type()) ? averagePool(x, window, false) : averageIntegers(x, window);
}

Tensor rootMeanSquare(Tensor x, const Window &window) {
  Tensor squares = elementwise(x, [](Scalar e) { return e * e; });
  return elementwise(averagePool(squares, window, false), [](Scalar e) { return sqrt(e); });
}

// Resizing. The coordinates round as the reference kernels' do, which decides the neighbours.

struct Resampling {
  bool alignsCorners, hasHalfPixels;
  Dim from, to;

  /// The input's and the result's lengths, whose ratio is the step between samples.
  std::pair<Scalar, Scalar> spans(Builder &builder, ElementType type) const {
    Expr ends = alignsCorners ? min(max(to - 1, 0), 1) : 0;
    return {convert(builder.valueOf(from - ends), type), convert(builder.valueOf(to - ends), type)};
  }
  /// Counts from the input's edge if there are half pixels.
  Scalar coordinate(Builder &builder, const Index &index) const {
    auto [input, result] = spans(builder, F32);
    Scalar position = convert(builder.valueOf(index), F32);
    return (hasHalfPixels ? position + 0.5 : position) * (input / result);
  }
  Scalar inRange(Scalar position) const {
    return clamp(convert(position, I32), 0, convert(position.builder().valueOf(from - 1), I32));
  }
};

std::array<Resampling, 2> resamplingsOf(const Node &node, Field alignsCorners) {
  Tensor x = image(node);
  Shape sizes = node.sizes(1);
  if (sizes.size() != 2)
    node.fail("the new size must have 2 elements, got {}", sizes.size());
  node.builder.require(min(x.dim(1), x.dim(2)) - 1, "cannot resample an empty axis");
  bool corners = node.options.flag(alignsCorners), halves = node.options.flag(alignsCorners + 1);
  return {{{corners, halves, x.dim(1), sizes[0]}, {corners, halves, x.dim(2), sizes[1]}}};
}

Values lowerResizeNearest(const Node &node) {
  Builder &builder = node.builder;
  Tensor x = image(node);
  for (size_t axis = 1; const Resampling &resampling : resamplingsOf(node, 0)) {
    Tensor sources = builder.map({resampling.to}, [&](Indices i) {
      Scalar coordinate = resampling.coordinate(builder, i[0]);
      return resampling.inRange(resampling.alignsCorners ? round(coordinate) : floor(coordinate));
    });
    x = builder.map(replaceAt(x.shape(), axis, resampling.to), [&](Indices i) {
      return x.at(replaceAt(i, axis, builder.indexFrom(sources.at({i[axis]}))));
    });
    ++axis;
  }
  return {x};
}

/// For each index of the result: the two neighbours, and the weight of the second.
Tensors realTaps(Builder &builder, const Resampling &resampling) {
  return builder.mapMany({resampling.to}, [&](Indices i) {
    Scalar coordinate = resampling.coordinate(builder, i[0]);
    if (resampling.hasHalfPixels)
      coordinate = coordinate - 0.5;
    Scalar first = resampling.inRange(floor(coordinate));
    return Scalars{first, resampling.inRange(ceil(coordinate)), coordinate - convert(first, F32)};
  });
}

constexpr int kWeightBits = 10, kUnitWeight = 1 << kWeightBits;

Tensors fixedPointTaps(Builder &builder, const Resampling &resampling) {
  return builder.mapMany({resampling.to}, [&](Indices i) {
    auto [input, result] = resampling.spans(builder, I32);
    Scalar step = (input * kUnitWeight + result / 2) / result;
    Scalar coordinate = convert(builder.valueOf(i[0]), I32) * step;
    if (resampling.hasHalfPixels)
      coordinate = coordinate + step / 2 - kUnitWeight / 2;
    Scalar first = resampling.inRange(coordinate / kUnitWeight);
    return Scalars{first, resampling.inRange((coordinate + kUnitWeight - 1) / kUnitWeight),
                   coordinate - first * kUnitWeight};
  });
}

// Signed integers have weights of 10 bits, and unsigned ones go through floats.
Values lowerResizeBilinear(const Node &node) {
  constexpr Field kAlignsCorners = 2;
  Builder &builder = node.builder;
  Tensor x = image(node);
  auto [down, across] = resamplingsOf(node, kAlignsCorners);
  bool isFixedPoint = isSigned(x.type());
  auto tapsOf = isFixedPoint ? fixedPointTaps : realTaps;
  Tensors rows = tapsOf(builder, down), columns = tapsOf(builder, across);
  ElementType type = !isFixedPoint ? F32 : x.type() == I8 ? I32 : I64;
  return {builder.map({x.dim(0), down.to, across.to, x.dim(3)}, [&](Indices i) {
    auto term = [&](size_t row, size_t column) {
      auto weight = [&](const Tensors &taps, const Index &index, bool isSecond) {
        Scalar second = convert(taps[2].at({index}), type);
        return isSecond ? second : (isFixedPoint ? kUnitWeight : 1) - second;
      };
      Scalar element = x.at({i[0], builder.indexFrom(rows[row].at({i[1]})),
                             builder.indexFrom(columns[column].at({i[2]})), i[3]});
      return convert(element, type) * weight(rows, i[1], row) * weight(columns, i[2], column);
    };
    Scalar sum = term(0, 0) + term(1, 0) + term(0, 1) + term(1, 1);
    return convert(isFixedPoint        ? roundingShift(sum, 2 * kWeightBits)
                   : isFloat(x.type()) ? sum
                                       : sum + 0.5,
                   x.type());
  })};
}

constexpr Rule kRules[] = {
    {"AVERAGE_POOL_2D", [](const Node &node) { return lowerPool(node, average); }},
    {"L2_POOL_2D", [](const Node &node) { return lowerPool(node, rootMeanSquare); }},
    {"MAX_POOL_2D", [](const Node &node) { return lowerPool(node, maxPool); }},
    {"RESIZE_BILINEAR", lowerResizeBilinear},
    {"RESIZE_NEAREST_NEIGHBOR", lowerResizeNearest},
};

} // namespace

Window slidingWindow(const Node &node, const WindowFields &fields, const Shape &input,
                     const Shape &taps) {
  constexpr Field kIsValid = 0;
  Window window;
  for (size_t n = 0; n < input.size(); ++n) {
    node.builder.require(taps[n] - 1, "a window cannot be empty");
    WindowAxis &axis = window.emplace_back(taps[n], node.positive(fields.strides[n], "a stride"));
    if (!fields.dilations.empty())
      axis.dilation = node.positive(fields.dilations[n], "a dilation", 1);
    if (node.options.flag(kIsValid))
      axis.fit(node.builder, input[n]);
    else
      axis.fitSame(input[n], false);
  }
  return window;
}

Tensor channelsFirst(Tensor x) {
  Axes order = axisRange(0, x.rank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return transpose(x, order);
}

Tensor channelsLast(Tensor x) {
  Axes order = axisRange(0, x.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return transpose(x, order);
}

Rules windowRules() { return kRules; }

} // namespace tensmith::tflite
