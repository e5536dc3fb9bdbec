#include "compiler/builder/Unique.h"

#include "compiler/builder/Indexing.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/Views.h"

namespace tensmith {
namespace {

using enum ElementType;

/// The positions of a vector's elements in rising order. Equal ones keep theirs.
Tensor sortingOrder(Tensor keys) { return topK(keys, 0, keys.dim(0), Order::Ascending)[1]; }

/// `result[order[i]] = values[i]`, for a permutation.
Tensor putBack(Tensor values, Tensor order) {
  return scatterElements(full(values.builder(), I64, order.shape(), 0), order, values, 0, {});
}

Tensor iota(Builder &builder, const Dim &length) {
  return builder.map({length}, [&](Indices i) { return builder.valueOf(i[0]); });
}

/// A stable sort by each column in turn, from the last.
Tensor lexicographicOrder(Tensor rows) {
  if (rows.dim(1) == Expr(1))
    return sortingOrder(selectAt(rows, 1, 0));
  Builder &builder = rows.builder();
  auto sortByColumn = [&](const Dim &step, const Tensors &order) {
    Tensor keys = gather(selectAt(rows, 1, rows.dim(1) - 1 - step), order[0], 0);
    return Tensors{gather(order[0], sortingOrder(keys), 0)};
  };
  return builder.forLoop(rows.dim(1), {iota(builder, rows.dim(0))}, sortByColumn)[0];
}

} // namespace

Distinct findDistinct(Tensor x, size_t axis, bool sorted) {
  Builder &builder = x.builder();
  Dim length = x.dim(axis);
  Shape rest = dropAxes(x.shape(), {axis});
  Tensor rows = rearrange(x, {{length, product(rest)}, [&](Indices i) {
                                return insertAt(delinearize(i[1], rest), axis, i[0]);
                              }});
  Tensor order = lexicographicOrder(rows), inOrder = gather(rows, order, 0);
  Tensor differences =
      reduce(builder, {length}, {rows.dim(1)}, I64, Reduction::Sum, [&](Indices i, Indices k) {
        Scalar a = inOrder.at({i[0], k[0]}), b = inOrder.at({max(i[0] - 1, 0), k[0]});
        return (a != b) & ~(isNan(a) & isNan(b));
      });
  Tensor startsRun = builder.map({length}, [&](Indices i) {
    return convert(builder.holds({-i[0]}) | (differences.at(i) > 0), I64);
  });
  Tensor starts = truePositions(startsRun);
  Dim count = starts.dim(0);
  Tensor counts = builder.map({count}, [&](Indices i) {
    Exprs hasNext = {count - 2 - i[0]};
    return select(builder.holds(hasNext), starts.atIf({i[0] + 1}, hasNext),
                  builder.valueOf(length)) -
           starts.at(i);
  });
  Tensor runs =
      elementwise(cumulative(startsRun, 0, Reduction::Sum), [](Scalar seen) { return seen - 1; });
  Distinct distinct{gather(order, starts, 0), counts, putBack(runs, order)};
  if (sorted)
    return distinct;
  Tensor byOccurrence = sortingOrder(distinct.firstPositions);
  return {gather(distinct.firstPositions, byOccurrence, 0), gather(counts, byOccurrence, 0),
          gather(putBack(iota(builder, count), byOccurrence), distinct.numbers, 0)};
}

} // namespace tensmith
