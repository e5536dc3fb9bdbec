#include "compiler/builder/Resize.h"

#include "compiler/builder/Reductions.h"
#include "compiler/builder/Sampling.h"

#include <cmath>

namespace tensmith {
namespace {

using enum ElementType;

// Coordinates are F32, as in the frameworks that models come from: a nearest neighbour depends on
// how they round.
Scalar real(Builder &builder, const Expr &value) { return convert(builder.valueOf(value), F32); }

Scalar scaleOf(Tensor x, const ResizeAxis &target) {
  Builder &builder = x.builder();
  if (target.runTimeScale)
    return target.runTimeScale.at({});
  return target.scale ? constantScalar(builder, F32, *target.scale)
                      : real(builder, target.size) / real(builder, x.dim(target.axis));
}

Scalar coordinateOf(Tensor x, const ResizeAxis &target, const Index &index) {
  Builder &builder = x.builder();
  Scalar i = real(builder, index), scale = scaleOf(x, target);
  Scalar from = real(builder, x.dim(target.axis)), to = real(builder, target.size);
  switch (target.alignment) {
  case Alignment::Origins:
    return i / scale;
  case Alignment::Centers:
    return (i + 0.5) / scale - 0.5;
  case Alignment::CentersUnlessOne:
    return select(to > 1, (i + 0.5) / scale - 0.5, 0);
  case Alignment::CentersSymmetric:
    return from / 2 * (1 - to / (scale * from)) + (i + 0.5) / scale - 0.5;
  case Alignment::CentersNotShifted:
    return (i + 0.5) / scale;
  case Alignment::Region: {
    Scalar start = target.region.at({0}), span = target.region.at({1}) - start;
    return start * (from - 1) +
           select(to > 1, i * span * (from - 1) / (to - 1), span * (from - 1) / 2);
  }
  case Alignment::Corners:
    break;
  }
  return i * (from - 1) / maximum(to - 1, 1);
}

Scalar roundTo(Scalar x, Rounding rounding) {
  if (rounding == Rounding::Down || rounding == Rounding::Up)
    return rounding == Rounding::Down ? floor(x) : ceil(x);
  return rounding == Rounding::HalfDown ? ceil(x - 0.5) : floor(x + 0.5);
}

Scalar clampToAxis(Scalar position, const Dim &size) {
  return clamp(convert(position, I64), 0, position.builder().valueOf(size - 1));
}

void requireSamples(Tensor x, size_t axis) {
  x.builder().require(x.dim(axis) - 1, "cannot resample an empty axis");
}

/// How often each element is repeated, if that is all that a nearest-neighbour resize does.
std::optional<int64_t> repeatCount(Tensor x, const ResizeAxis &target, Rounding rounding) {
  std::optional<Expr> ratio = exactDiv(target.size, x.dim(target.axis));
  std::optional<int64_t> count = ratio ? ratio->constant() : std::nullopt;
  if (!count || *count < 1 || target.runTimeScale ||
      (target.scale && *target.scale != static_cast<double>(*count)))
    return std::nullopt;
  bool toNearest = rounding == Rounding::HalfDown || rounding == Rounding::HalfUp;
  bool repeats = target.alignment == Alignment::Origins
                     ? rounding == Rounding::Down
                     : target.alignment == Alignment::Centers && toNearest;
  return repeats ? count : std::nullopt;
}

Scalar weightAt(Scalar distance, const Filter &filter) {
  if (!filter.cubic)
    return relu(1 - distance);
  double a = *filter.cubic;
  Scalar inner = ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  Scalar outer = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
  return select(distance <= 1, inner, select(distance < 2, outer, 0));
}

/// The taps on each side of a coordinate.
Dim radiusOf(Tensor x, const ResizeAxis &target, const Filter &filter) {
  int64_t radius = filter.cubic ? 2 : 1;
  // Such a scale leaves no element, and its radius might not fit an integer.
  if (!filter.antialias || target.scale.value_or(1) < 0x1p-48)
    return radius;
  if (target.runTimeScale)
    return x.builder().readBack(elementwise(
        target.runTimeScale, [&](Scalar scale) { return ceil(radius / minimum(scale, 1)); }));
  if (target.scale)
    return static_cast<int64_t>(
        std::ceil(static_cast<double>(radius) / std::min(*target.scale, 1.0)));
  return max(ceilDiv(x.dim(target.axis) * radius, max(target.size, 1)), radius);
}

/// Where a coordinate outside an axis of `length` reads from, if that is not zero.
Scalar foldInside(Scalar coordinate, Scalar length, const GridSampling &sampling) {
  if (sampling.outside == GridSampling::Outside::Zero)
    return coordinate;
  if (sampling.outside == GridSampling::Outside::Reflect) {
    double margin = sampling.alignCorners ? 0 : 0.5;
    Scalar span = length - 1 + 2 * margin, phase = abs(coordinate + margin) % (2 * span);
    coordinate = select(span > 0, minimum(phase, 2 * span - phase) - margin, 0);
  }
  return clamp(coordinate, 0, length - 1);
}

Taps gridTaps(Scalar normalized, const Dim &size, const GridSampling &sampling) {
  Builder &builder = normalized.builder();
  Scalar length = convert(builder.valueOf(size), normalized.type());
  Scalar coordinate = sampling.alignCorners ? (normalized + 1) * (length - 1) / 2
                                            : (normalized + 1) * length / 2 - 0.5;
  // Farther out, every tap is outside as well.
  if (sampling.outside != GridSampling::Outside::Reflect)
    coordinate = clamp(coordinate, -3, length + 2);
  auto tapAt = [&](Scalar position, Scalar weight) {
    return Tap{builder.indexFrom(roundEven(foldInside(position, length, sampling))), weight};
  };
  if (sampling.mode == GridSampling::Mode::Linear)
    return linearTaps(foldInside(coordinate, length, sampling));
  if (sampling.mode == GridSampling::Mode::Nearest)
    return {tapAt(coordinate, constantLike(coordinate, 1))};
  Taps taps;
  for (int offset = -1; offset <= 2; ++offset) {
    Scalar position = floor(coordinate) + offset;
    taps.push_back(tapAt(position, weightAt(abs(position - coordinate), {.cubic = -0.75})));
  }
  return taps;
}

} // namespace

Tensor resizeNearest(Tensor x, const ResizeAxis &target, Rounding rounding) {
  Builder &builder = x.builder();
  size_t axis = target.axis;
  Shape shape = replaceAt(x.shape(), axis, target.size);
  if (std::optional<int64_t> count = repeatCount(x, target, rounding))
    return builder.map(
        shape, [&](Indices i) { return x.at(replaceAt(i, axis, floorDiv(i[axis], *count))); });
  requireSamples(x, axis);
  Tensor sources = builder.map({target.size}, [&](Indices i) {
    return clampToAxis(roundTo(coordinateOf(x, target, i[0]), rounding), x.dim(axis));
  });
  return builder.map(shape, [&](Indices i) {
    return x.at(replaceAt(i, axis, builder.indexFrom(sources.at({i[axis]}))));
  });
}

Tensor resizeFiltered(Tensor x, const ResizeAxis &target, const Filter &filter) {
  Builder &builder = x.builder();
  size_t axis = target.axis;
  requireSamples(x, axis);
  Dim radius = radiusOf(x, target, filter), taps = 2 * radius;
  Tensors table = builder.mapMany({target.size, taps}, [&](Indices i) {
    Scalar coordinate = coordinateOf(x, target, i[0]);
    Scalar position = floor(coordinate) + real(builder, i[1] + 1 - radius);
    Scalar distance = abs(position - coordinate);
    if (filter.antialias)
      distance = distance * minimum(scaleOf(x, target), 1);
    Scalar weight = weightAt(distance, filter);
    if (filter.excludeOutside)
      weight = select((position >= 0) & (position < real(builder, x.dim(axis))), weight, 0);
    return Scalars{clampToAxis(position, x.dim(axis)), convert(weight, x.type())};
  });
  Tensor sources = table[0], weights = table[1];
  if (filter.antialias || filter.excludeOutside)
    weights = withReduced(weights, reduce(weights, {1}, Reduction::Sum), {1}, std::divides());

  Shape shape = replaceAt(x.shape(), axis, target.size);
  auto term = [&](Indices i, Indices k) {
    Index source = builder.indexFrom(sources.at({i[axis], k[0]}));
    return x.at(replaceAt(i, axis, source)) * weights.at({i[axis], k[0]});
  };
  if (filter.antialias)
    return reduce(builder, shape, {taps}, x.type(), Reduction::Sum, term);
  return builder.map(shape, [&](Indices i) {
    Scalar sum = term(i, {0});
    for (int64_t tap = 1; tap < *taps.constant(); ++tap)
      sum = sum + term(i, {tap});
    return sum;
  });
}

Tensor liesInside(Tensor x, const ResizeAxis &target) {
  return x.builder().map({target.size}, [&](Indices i) {
    Scalar coordinate = coordinateOf(x, target, i[0]);
    return (coordinate >= 0) & (coordinate <= real(x.builder(), x.dim(target.axis) - 1));
  });
}

Tensor gridSample(Tensor x, Tensor grid, const GridSampling &sampling) {
  Builder &builder = x.builder();
  requireFloat(x, "the input");
  requireMinRank(x, 3, "the input");
  requireRank(grid, x.rank(), "the grid");
  size_t rank = x.rank() - 2;
  Shape points = dropAxes(grid.shape(), {0, rank + 1});
  requireShape(grid, join({x.dim(0)}, points, {static_cast<int64_t>(rank)}), "the grid");

  return builder.map(join(takeFront(x.shape(), 2), points), [&](Indices i) {
    std::vector<Taps> taps;
    for (size_t n = 0; n < rank; ++n) {
      Scalar normalized = widen(grid.at(insertAt(dropAxes(i, {1}), rank + 1, rank - 1 - n)));
      taps.push_back(gridTaps(normalized, x.dim(2 + n), sampling));
    }
    return convert(interpolate(x, takeFront(i, 2), taps), x.type());
  });
}

} // namespace tensmith
