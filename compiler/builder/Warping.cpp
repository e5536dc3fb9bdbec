#include "compiler/builder/Warping.h"

#include "compiler/builder/Convolution.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/Sampling.h"
#include "compiler/builder/Views.h"

namespace tensmith {

// The samples are gathered first, which leaves a convolution with one tap.
Tensor deformableConvolution(Tensor x, Tensor weights, Tensor bias, const Window &window,
                             int64_t groups, const Deformation &deformation) {
  Builder &builder = x.builder();
  requireFloat(x, "the input");
  int64_t rank = std::ssize(window);
  Shape steps = outputOf(window), kernel = tapsOf(window);
  Dim tapCount = product(kernel), allTaps = deformation.groups * tapCount;
  builder.require(-mod(x.dim(1), deformation.groups), "cannot split {} channels into {} groups",
                  {x.dim(1), deformation.groups});
  requireShape(deformation.offsets, join({x.dim(0), allTaps * rank}, steps), "the offsets");
  if (deformation.mask)
    requireShape(deformation.mask, join({x.dim(0), allTaps}, steps), "the mask");

  Tensor samples = builder.map(join({x.dim(0), x.dim(1), tapCount}, steps), [&](Indices i) {
    Index group = floorDiv(i[1], max(floorDiv(x.dim(1), deformation.groups), 1));
    Index tap = group * tapCount + i[2];
    Exprs step = dropFront(i, 3), inKernel = delinearize(i[2], kernel);
    std::vector<Taps> taps;
    for (int64_t axis = 0; axis < rank; ++axis) {
      Scalar offset = widen(deformation.offsets.at(join({i[0], tap * rank + axis}, step)));
      Scalar position = builder.valueOf(window[axis].position(step[axis], inKernel[axis]));
      taps.push_back(linearTaps(convert(position, offset.type()) + offset));
    }
    Scalar sample = interpolate(x, takeFront(i, 2), taps);
    if (deformation.mask)
      sample = sample * widen(deformation.mask.at(join({i[0], tap}, step)));
    return convert(sample, x.type());
  });
  Window pointwise;
  for (const Dim &size : steps)
    pointwise.push_back({.taps = 1, .output = size});
  return convolution(
      reshape(samples, join({x.dim(0), x.dim(1) * tapCount}, steps)),
      reshape(weights, join({weights.dim(0), weights.dim(1) * tapCount}, Shape(rank, 1))), bias,
      pointwise, groups);
}

Tensor foldColumns(Tensor columns, const Shape &image, const Window &window) {
  Builder &builder = columns.builder();
  requireRank(columns, 3, "the input");
  Shape steps = outputOf(window), kernel = tapsOf(window);
  Dim tapCount = product(kernel), channels = floorDiv(columns.dim(1), tapCount);
  requireShape(columns, {columns.dim(0), channels * tapCount, product(steps)}, "the input");
  auto term = [&](Indices i, Indices k) {
    Exprs step, guards;
    for (size_t axis = 0; axis < window.size(); ++axis) {
      Index distance = i[2 + axis] - window[axis].position(0, k[axis]);
      step.push_back(floorDiv(distance, window[axis].stride));
      guards = join(guards,
                    {distance, -mod(distance, window[axis].stride), steps[axis] - 1 - step.back()});
    }
    return columns.atIf({i[0], i[1] * tapCount + linearize(k, kernel), linearize(step, steps)},
                        guards);
  };
  return convert(reduce(builder, join({columns.dim(0), channels}, image), kernel,
                        widened(columns.type()), Reduction::Sum, term),
                 columns.type());
}

Tensor affineGrid(Tensor transforms, const Shape &image, bool alignCorners) {
  Builder &builder = transforms.builder();
  int64_t rank = std::ssize(image);
  requireFloat(transforms, "the matrices");
  requireRank(transforms, 3, "the matrices");
  requireShape(transforms, {transforms.dim(0), rank, rank + 1}, "the matrices");
  return builder.map(join({transforms.dim(0)}, image, {rank}), [&](Indices i) {
    auto entry = [&](int64_t column) { return widen(transforms.at({i[0], i.back(), column})); };
    Scalar sum = entry(rank);
    auto real = [&](const Expr &value) { return convert(builder.valueOf(value), sum.type()); };
    for (int64_t axis = 0; axis < rank; ++axis) {
      Scalar coordinate = alignCorners ? real(2 * i[1 + axis]) / real(max(image[axis] - 1, 1))
                                       : real(2 * i[1 + axis] + 1) / real(image[axis]);
      sum = sum + (coordinate - 1) * entry(rank - 1 - axis);
    }
    return convert(sum, transforms.type());
  });
}

} // namespace tensmith
