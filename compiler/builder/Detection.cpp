#include "compiler/builder/Detection.h"

#include "compiler/builder/Reductions.h"
#include "compiler/builder/Sampling.h"

#include <array>

namespace tensmith {
namespace {

using enum ElementType;

Scalar isAbove(Scalar x, Tensor threshold, bool isInclusive) {
  Scalar limit = convert(threshold.at({}), x.type());
  return isInclusive ? x >= limit : x > limit;
}

struct Box {
  Box(Tensor boxes, const Index &image, const Index &number) {
    for (int axis : {0, 1}) {
      Scalar a = widen(boxes.at({image, number, axis}));
      Scalar b = widen(boxes.at({image, number, axis + 2}));
      low[axis] = minimum(a, b);
      high[axis] = maximum(a, b);
    }
  }
  Scalar area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  std::array<Scalar, 2> low, high;
};

Scalar intersectionOverUnion(const Box &a, const Box &b) {
  auto shared = [&](int axis) {
    return relu(minimum(a.high[axis], b.high[axis]) - maximum(a.low[axis], b.low[axis]));
  };
  Scalar intersection = shared(0) * shared(1);
  return select(intersection > 0, intersection / (a.area() + b.area() - intersection), 0);
}

/// For each image and class, the boxes that score well enough, in order, and then -1. There are
/// usually few, and each step of the search looks at all that are here.
Tensor findCandidates(Tensor scores, const Suppression &suppression) {
  Builder &builder = scores.builder();
  if (!suppression.scoreThreshold)
    return builder.map(scores.shape(), [&](Indices i) { return builder.valueOf(i[2]); });
  Tensor flags = elementwise(scores, [&](Scalar score) {
    return convert(isAbove(widen(score), suppression.scoreThreshold, suppression.isScoreInclusive),
                   I64);
  });
  Tensor seen = cumulative(flags, 2, Reduction::Sum);
  Dim most = builder.readBack(reduce(seen, {0, 1, 2}, Reduction::Max));
  Tensor none = full(builder, I64, replaceAt(scores.shape(), 2, most), -1);
  return builder.scatter({none}, scores.shape(), [&](Indices i) {
    Index place = builder.indexFrom(flags.at(i) * seen.at(i) - 1);
    return Builder::Update{replaceAt(i, 2, place), {builder.valueOf(i[2])}};
  })[0];
}

/// The best of the candidates of each image and class, or -1.
Tensor findBest(Tensor scores, Tensor candidates) {
  Builder &builder = scores.builder();
  Tensor best =
      reduceToFirst(builder, takeFront(scores.shape(), 2), {candidates.dim(2)}, scores.type(),
                    Order::Descending, [&](Indices i, Indices k) {
                      Scalar box = candidates.at(join(i, k));
                      Scalar score = scores.at(join(i, {builder.indexFrom(maximum(box, 0))}));
                      return Scalars{select(box < 0, lowestScalar(builder, score.type()), score),
                                     select(box < 0, INT64_MAX, box)};
                    })[1];
  return elementwise(best, [](Scalar box) { return select(box == INT64_MAX, -1, box); });
}

void checkRegions(Tensor x, const RegionPooling &pooling) {
  requireFloat(x, "the input");
  requireRank(x, 4, "the input");
  requireRank(pooling.images, 1, "the batch indices");
  requireShape(pooling.regions, {pooling.images.dim(0), 4}, "the regions");
  x.builder().require(max(product(x.shape()) - 1, -pooling.images.dim(0)),
                      "cannot pool regions of an empty tensor");
}

Shape pooledShape(Tensor x, const RegionPooling &pooling) {
  return {pooling.images.dim(0), x.dim(1), pooling.rows, pooling.columns};
}

Index imageOf(Tensor x, const RegionPooling &pooling, const Index &region) {
  Builder &builder = x.builder();
  Scalar image = convert(pooling.images.at({region}), I64);
  return builder.indexFrom(clamp(image, 0, builder.valueOf(x.dim(0) - 1)));
}

/// A region along one axis, in elements.
struct Cells {
  Scalar start, size;
};

/// The greatest `count` of any region, for each of the two axes.
Shape mostPerCell(const RegionPooling &pooling,
                  const std::function<Scalar(const Index &region, int axis)> &count) {
  Builder &builder = pooling.regions.builder();
  Shape most;
  for (int axis : {0, 1})
    most.push_back(builder.readBack(reduce(builder, {}, pooling.images.shape(), I32, Reduction::Max,
                                           [&](Indices, Indices k) { return count(k[0], axis); })));
  return most;
}

} // namespace

Tensor nonMaxSuppression(Tensor boxes, Tensor scores, const Suppression &suppression) {
  Builder &builder = boxes.builder();
  requireFloat(boxes, "the boxes");
  requireFloat(scores, "the scores");
  requireRank(scores, 3, "the scores");
  requireShape(boxes, {scores.dim(0), scores.dim(2), 4}, "the boxes");
  Shape rows = takeFront(scores.shape(), 2);
  Dim limit = min(suppression.maxCount, scores.dim(2));

  enum Carried : uint8_t { kStep, kChosen, kCandidates };
  Tensors initial = {full(builder, I64, {}, 0), full(builder, I64, join(rows, {limit}), -1),
                     findCandidates(scores, suppression)};
  auto goesOn = [&](const Tensors &now) {
    Tensor last = reduce(now[kCandidates], {0, 1, 2}, Reduction::Max);
    return builder.readBack(elementwise(last, now[kStep], [&](Scalar box, Scalar step) {
      return (box >= 0) & (step < builder.valueOf(limit));
    }));
  };
  auto chooseOne = [&](const Tensors &now) {
    Tensor best = findBest(scores, now[kCandidates]);
    Tensor chosen = builder.scatter({now[kChosen]}, rows, [&](Indices i) {
      return Builder::Update{join(i, {builder.indexFrom(now[kStep].at({}))}), {best.at(i)}};
    })[0];
    Tensor remaining = builder.map(now[kCandidates].shape(), [&](Indices i) {
      auto boxAt = [&](Scalar box) { return Box(boxes, i[0], builder.indexFrom(maximum(box, 0))); };
      Scalar box = now[kCandidates].at(i), taken = best.at({i[0], i[1]});
      Scalar overlaps = isAbove(intersectionOverUnion(boxAt(box), boxAt(taken)),
                                suppression.overlapThreshold, suppression.isOverlapInclusive);
      return select(overlaps | (box == taken), -1, box);
    });
    return Tensors{elementwise(now[kStep], [](Scalar step) { return step + 1; }), chosen,
                   remaining};
  };
  return builder.whileLoop(initial, goesOn, chooseOne)[kChosen];
}

Tensor roiAlign(Tensor x, const RegionPooling &pooling, const RegionSampling &sampling) {
  Builder &builder = x.builder();
  checkRegions(x, pooling);
  ElementType type = widened(x.type());
  Shape shape = pooledShape(x, pooling);
  auto real = [&](const Expr &value) { return convert(builder.valueOf(value), type); };
  auto cellsOf = [&](const Index &region, int axis) {
    auto edge = [&](int n) {
      Scalar position = convert(pooling.regions.at({region, n - axis}), type) * pooling.scale;
      return sampling.halfPixel ? position - 0.5 : position;
    };
    Scalar span = edge(3) - edge(1);
    return Cells{edge(1), (sampling.halfPixel ? span : maximum(span, 1)) / real(shape[2 + axis])};
  };
  auto samplesOf = [&](const Index &region, int axis) {
    return sampling.samples > 0 ? real(sampling.samples) : ceil(cellsOf(region, axis).size);
  };
  auto term = [&](Indices i, Indices k) {
    std::vector<Taps> taps;
    Scalar isSample = constantScalar(builder, Bool, 1), isInside = isSample;
    for (int axis : {0, 1}) {
      auto [start, size] = cellsOf(i[0], axis);
      Scalar count = samplesOf(i[0], axis), length = real(x.dim(2 + axis));
      Scalar position = start + real(i[2 + axis]) * size + (real(k[axis]) + 0.5) * size / count;
      isSample = isSample & (real(k[axis]) < count);
      isInside = isInside & (position >= -1) & (position <= length);
      taps.push_back(linearTaps(clamp(position, 0, length - 1)));
    }
    Exprs plane = {imageOf(x, pooling, i[0]), i[1]};
    if (!sampling.greatest)
      return select(isSample & isInside, interpolate(x, plane, taps), 0);
    Scalar least = lowestScalar(builder, type), greatest = least;
    for (const Tap &row : taps[0])
      for (const Tap &column : taps[1])
        greatest = maximum(greatest, interpolate(x, plane, {{row}, {column}}));
    return select(isSample, select(isInside, greatest, 0), least);
  };
  Shape over = sampling.samples > 0 ? Shape(2, sampling.samples) : mostPerCell(pooling, samplesOf);
  Tensor pooled =
      reduce(builder, shape, over, type, sampling.greatest ? Reduction::Max : Reduction::Sum, term);
  return builder.map(shape, [&](Indices i) {
    Scalar count = relu(samplesOf(i[0], 0)) * relu(samplesOf(i[0], 1));
    Scalar result = sampling.greatest ? pooled.at(i) : pooled.at(i) / count;
    return convert(select(count > 0, result, 0), x.type());
  });
}

Tensor maxRoiPool(Tensor x, const RegionPooling &pooling) {
  Builder &builder = x.builder();
  checkRegions(x, pooling);
  Shape shape = pooledShape(x, pooling);
  auto real = [&](const Expr &value) { return convert(builder.valueOf(value), F32); };
  auto cellsOf = [&](const Index &region, int axis) {
    auto edge = [&](int n) {
      return round(convert(pooling.regions.at({region, n - axis}), F32) * pooling.scale);
    };
    return Cells{edge(1), maximum(edge(3) - edge(1) + 1, 1) / real(shape[2 + axis])};
  };
  auto boundsOf = [&](Indices i, int axis) {
    auto [start, size] = cellsOf(i[0], axis);
    auto inside = [&](Scalar offset) {
      return convert(clamp(start + offset, 0, real(x.dim(2 + axis))), I64);
    };
    return std::pair(inside(floor(real(i[2 + axis]) * size)),
                     inside(ceil(real(i[2 + axis] + 1) * size)));
  };
  Shape over = mostPerCell(pooling, [&](const Index &region, int axis) {
    return minimum(ceil(cellsOf(region, axis).size) + 2, real(x.dim(2 + axis)));
  });
  return reduce(builder, shape, over, x.type(), Reduction::Max, [&](Indices i, Indices k) {
    // A small cell reads its last element again, and an empty one reads none.
    Exprs source = {imageOf(x, pooling, i[0]), i[1]}, guards;
    for (int axis : {0, 1}) {
      auto [first, end] = boundsOf(i, axis);
      Scalar position = minimum(first + builder.valueOf(k[axis]), end - 1);
      source.push_back(builder.indexFrom(select(first < end, position, -1)));
      guards.push_back(source.back());
    }
    return x.atIf(source, guards);
  });
}

} // namespace tensmith
