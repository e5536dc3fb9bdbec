#include "compiler/builder/Pooling.h"

#include "compiler/builder/Reductions.h"

namespace tensmith {
namespace {

Shape pooledShape(Tensor x, const Window &window) {
  return join(takeFront(x.shape(), 2), outputOf(window));
}

/// With the batch and channel in its position.
WindowTap locate(Tensor x, const Window &window, Indices i, Indices k) {
  WindowTap tap = locateTap(window, dropFront(x.shape(), 2), dropFront(i, 2), k);
  return {join(takeFront(i, 2), tap.position), tap.guards};
}

Scalar readOrLowest(Tensor x, const WindowTap &tap) {
  if (tap.guards.empty())
    return x.at(tap.position);
  return select(x.builder().holds(tap.guards), x.atIf(tap.position, tap.guards),
                lowestScalar(x.builder(), x.type()));
}

/// How many taps of the window at `step` fall in [begin, end).
Expr tapsWithin(const WindowAxis &axis, const Index &step, const Dim &begin, const Dim &end) {
  if (provablyNonNegative(axis.position(0, 0) - begin) &&
      provablyNonNegative(end - 1 - axis.position(axis.output - 1, axis.taps - 1)))
    return axis.taps;
  Index start = axis.position(step, 0);
  return min(ceilDiv(end - start, axis.dilation), axis.taps) -
         max(ceilDiv(begin - start, axis.dilation), 0);
}

} // namespace

Tensor maxPool(Tensor x, const Window &window) {
  return reduce(x.builder(), pooledShape(x, window), tapsOf(window), x.type(), Reduction::Max,
                [&](Indices i, Indices k) { return readOrLowest(x, locate(x, window, i, k)); });
}

Tensor argMaxPool(Tensor x, const Window &window, const std::function<Index(Indices)> &number) {
  Builder &builder = x.builder();
  Shape shape = pooledShape(x, window), taps = tapsOf(window);
  auto candidate = [&](Indices i, Indices k) {
    WindowTap tap = locate(x, window, i, k);
    Scalar order = select(builder.holds(tap.guards), builder.valueOf(linearize(k, taps)),
                          builder.valueOf(product(taps)));
    return Scalars{readOrLowest(x, tap), order};
  };
  Tensor winner = reduceToFirst(builder, shape, taps, x.type(), Order::Descending, candidate)[1];
  return builder.map(shape, [&](Indices i) {
    Exprs k = delinearize(builder.indexFrom(winner.at(i)), taps);
    return builder.valueOf(number(locate(x, window, i, k).position));
  });
}

Tensor sumPool(Tensor x, const Window &window) {
  return reduce(x.builder(), pooledShape(x, window), tapsOf(window), widened(x.type()),
                Reduction::Sum, [&](Indices i, Indices k) {
                  WindowTap tap = locate(x, window, i, k);
                  return x.atIf(tap.position, tap.guards);
                });
}

Tensor averagePool(Tensor x, const Window &window, bool countPadding) {
  Builder &builder = x.builder();
  bool couldWrap = isInteger(x.type()) && storageBytes(x.type()) < 8;
  Tensor sums = sumPool(couldWrap ? convert(x, ElementType::I64) : x, window);
  return builder.map(sums.shape(), [&](Indices i) {
    Expr count = 1;
    for (size_t n = 0; n < window.size(); ++n) {
      const WindowAxis &axis = window[n];
      count *= countPadding
                   ? tapsWithin(axis, i[2 + n], -axis.padBefore, x.dim(2 + n) + axis.padAfter)
                   : tapsWithin(axis, i[2 + n], 0, x.dim(2 + n));
    }
    return convert(sums.at(i) / convert(builder.valueOf(count), sums.type()), x.type());
  });
}

} // namespace tensmith
