#include "compiler/builder/Views.h"

#include "compiler/builder/RunTimeShapes.h"

#include <fmt/format.h>

#include <algorithm>

namespace tensmith {
namespace {

/// Runs of axes, on each side of a reshape, that hold the same number of elements.
struct AxisGroup {
  Axes from, to;
};

Axes axesOtherThanOnes(const Shape &shape) {
  Axes axes = axisRange(0, shape.size());
  std::erase_if(axes, [&](size_t axis) { return shape[axis] == Expr(1); });
  return axes;
}

/// Cuts a reshape wherever the axes so far, or the axes that remain, provably have one size. The
/// smaller the groups, the fewer divisions their indices need.
std::vector<AxisGroup> groupAxes(const Shape &from, const Shape &to) {
  Axes source = axesOtherThanOnes(from), result = axesOtherThanOnes(to);
  std::vector<AxisGroup> groups;
  auto splitOffGroup = [&](bool atFront) {
    auto end = [&](const Axes &axes, ptrdiff_t count) {
      return atFront ? Axes(axes.begin(), axes.begin() + count)
                     : Axes(axes.end() - count, axes.end());
    };
    auto rest = [&](Axes &axes, ptrdiff_t count) {
      auto first = atFront ? axes.begin() : axes.end() - count;
      axes.erase(first, first + count);
    };
    for (ptrdiff_t m = 1; m <= std::ssize(source); ++m) {
      Dim size = product(pickAxes(from, end(source, m)));
      for (ptrdiff_t n = 1; n <= std::ssize(result); ++n) {
        if (size != product(pickAxes(to, end(result, n))))
          continue;
        groups.push_back({end(source, m), end(result, n)});
        rest(source, m);
        rest(result, n);
        return true;
      }
    }
    return false;
  };
  while (splitOffGroup(true) || splitOffGroup(false)) {
  }
  groups.push_back({source, result});
  return groups;
}

Shape paddedShape(Tensor x, const Shape &before, const Shape &after) {
  Shape shape = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // Larger amounts could wrap around to a small sum, and leave a read with no guard.
    constexpr int64_t kMostAmount = int64_t{1} << 48;
    for (const Dim &amount : {before[axis], after[axis]})
      if (amount.constantTerm() < -kMostAmount || amount.constantTerm() > kMostAmount)
        x.builder().fail(fmt::format("padding by {} is past the limit of 2^48 elements",
                                     x.builder().describe(amount)));
    Dim size = shape[axis];
    Dim growth = before[axis] + after[axis];
    shape[axis] += growth;
    if (provablyNonNegative(growth))
      continue;
    x.builder().require(shape[axis], "cannot pad a dimension of {} by {} and {}",
                        {size, before[axis], after[axis]});
    // One atom, however many terms amounts from data have, so that products of sizes stay short.
    shape[axis] = max(shape[axis], 0);
  }
  return shape;
}

Index foldIntoRange(const Index &index, const Dim &size, Border border) {
  if (border == Border::Edge)
    return min(max(index, 0), size - 1);
  if (border == Border::Wrap)
    return mod(index, max(size, 1));
  Dim period = max(2 * size - 2, 1);
  Index phase = mod(index, period);
  return min(phase, period - phase);
}

} // namespace

View reshapeView(Builder &builder, const Shape &from, const Shape &to) {
  Dim difference = product(from) - product(to);
  if (difference.isConstant() && difference != Expr(0))
    builder.fail(
        fmt::format("cannot reshape {} to {}", builder.describe(from), builder.describe(to)));
  builder.requireEqual(product(from), product(to), "cannot reshape {} elements to {}",
                       {product(from), product(to)});
  return {to, [from, to, groups = groupAxes(from, to)](Indices i) {
            Exprs source(from.size());
            for (const AxisGroup &group : groups) {
              Index position = linearize(pickAxes(i, group.to), pickAxes(to, group.to));
              Exprs indices = delinearize(position, pickAxes(from, group.from));
              for (size_t n = 0; n < indices.size(); ++n)
                source[group.from[n]] = indices[n];
            }
            return source;
          }};
}

View transposeView(const Shape &from, const Axes &permutation) {
  return {pickAxes(from, permutation), [=](Indices i) { return mergeAxes({}, i, permutation); }};
}

View broadcastView(Builder &builder, const Shape &from, const Shape &to) {
  Shape shape = broadcastShapes(builder, from, to);
  return {shape, [=](Indices i) { return broadcastIndices(from, shape, i); }};
}

View sliceView(const std::vector<Slice> &slices) {
  Shape shape;
  for (const Slice &slice : slices)
    shape.push_back(slice.count);
  return {shape, [=](Exprs i) {
            for (size_t axis = 0; axis < i.size(); ++axis)
              i[axis] = slices[axis].start + i[axis] * slices[axis].step;
            return i;
          }};
}

View sliceView(const Shape &from, size_t axis, const Slice &slice) {
  return {replaceAt(from, axis, slice.count),
          [=](Indices i) { return replaceAt(i, axis, slice.start + i[axis] * slice.step); }};
}

View selectView(const Shape &from, size_t axis, const Index &index) {
  return {dropAxes(from, {axis}), [=](Indices i) { return insertAt(i, axis, index); }};
}

View squeezeView(Builder &builder, const Shape &from, const Axes &axes) {
  for (size_t axis : axes)
    builder.requireEqual(from[axis], 1, "cannot squeeze a dimension of {}", {from[axis]});
  return {dropAxes(from, axes), [=](Indices i) { return mergeAxes(i, Exprs(axes.size()), axes); }};
}

View unsqueezeView(const Shape &from, const Axes &axes) {
  return {mergeAxes(from, Shape(axes.size(), 1), axes),
          [=](Indices i) { return dropAxes(i, axes); }};
}

View tileView(const Shape &from, const Shape &repeats) {
  Shape shape = from;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] *= repeats[axis];
  return {shape, [=](Exprs i) {
            for (size_t axis = 0; axis < i.size(); ++axis)
              if (shape[axis] != from[axis])
                i[axis] = mod(i[axis], from[axis]);
            return i;
          }};
}

Tensor rearrange(Tensor x, const View &view) {
  // Each slice of a slice, as of a sliding cache, may double the formula of its size.
  constexpr int64_t kLongFormula = 64;
  Shape shape = view.shape;
  for (Dim &size : shape) {
    int64_t atoms = 0;
    size.walk([&](const Atom &) { ++atoms; });
    if (atoms > kLongFormula)
      size = nameSize(x.builder(), size);
  }
  return x.builder().map(shape, [&](Indices i) { return x.at(view.source(i)); });
}

Tensor reshape(Tensor x, const Shape &shape) {
  return x.shape() == shape ? x : rearrange(x, reshapeView(x.builder(), x.shape(), shape));
}

Tensor transpose(Tensor x, const Axes &permutation) {
  return rearrange(x, transposeView(x.shape(), permutation));
}

Tensor slice(Tensor x, size_t axis, const Slice &slice) {
  return rearrange(x, sliceView(x.shape(), axis, slice));
}

Tensor selectAt(Tensor x, size_t axis, const Index &index) {
  return rearrange(x, selectView(x.shape(), axis, index));
}

Tensor unsqueeze(Tensor x, const Axes &axes) {
  return rearrange(x, unsqueezeView(x.shape(), axes));
}

Tensor reverse(Tensor x, size_t axis) { return slice(x, axis, {x.dim(axis) - 1, x.dim(axis), -1}); }

Tensor concatenate(const Tensors &pieces, size_t axis) {
  Tensor first = pieces.front();
  Tensors conformed;
  for (Tensor piece : pieces) {
    requireType(piece, first.type(), "each piece");
    requireRank(piece, first.rank(), "each piece");
    Shape shape = replaceAt(first.shape(), axis, piece.dim(axis));
    requireShape(piece, shape, "a piece");
    if (piece.dim(axis) != Expr(0))
      conformed.push_back(piece.shape() == shape ? piece
                                                 : rearrange(piece, {shape, std::identity()}));
  }
  if (conformed.size() <= 1)
    return conformed.empty() ? first : conformed.front();
  return first.builder().concatenate(conformed, axis);
}

Tensor stack(Tensors pieces, size_t axis) {
  for (Tensor &piece : pieces) {
    requireMinRank(piece, axis, "each piece");
    piece = unsqueeze(piece, {axis});
  }
  return concatenate(pieces, axis);
}

Tensor pad(Tensor x, const Shape &before, const Shape &after, Tensor value) {
  Builder &builder = x.builder();
  return builder.map(paddedShape(x, before, after), [&](Exprs i) {
    Exprs guards;
    for (size_t axis = 0; axis < i.size(); ++axis) {
      i[axis] = i[axis] - before[axis];
      if (!provablyNonNegative(-before[axis]))
        guards.push_back(i[axis]);
      if (!provablyNonNegative(-after[axis]))
        guards.push_back(x.dim(axis) - 1 - i[axis]);
    }
    Scalar element = x.atIf(i, guards);
    return value ? select(builder.holds(guards), element, value.at({})) : element;
  });
}

Tensor pad(Tensor x, const Shape &before, const Shape &after, Border border) {
  Shape shape = paddedShape(x, before, after), kept = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    kept[axis] += min(before[axis], 0) + min(after[axis], 0);
    if (kept[axis] != shape[axis])
      x.builder().require(max(kept[axis] - 1, -shape[axis]), "an empty axis has no border to copy");
  }
  return x.builder().map(shape, [&](Exprs i) {
    for (size_t axis = 0; axis < i.size(); ++axis) {
      if (kept[axis] != shape[axis])
        i[axis] = foldIntoRange(i[axis] - max(before[axis], 0), kept[axis], border);
      i[axis] = i[axis] - min(before[axis], 0);
    }
    return x.at(i);
  });
}

} // namespace tensmith
