#include "compiler/builder/Determinant.h"

#include "compiler/builder/Reductions.h"

namespace tensmith {

// Gaussian elimination with partial pivoting. The determinant is the product of the pivots, negated
// for each exchange of rows.
Tensor determinant(Tensor x) {
  Builder &builder = x.builder();
  requireFloat(x, "the input");
  requireMinRank(x, 2, "the input");
  Shape batch = takeFront(x.shape(), x.rank() - 2);
  Dim n = x.shape().back();
  requireShape(x, join(batch, {n, n}), "the input");
  ElementType type = widened(x.type());

  auto eliminate = [&](const Dim &step, const Tensors &now) {
    Tensor matrix = now[1];
    Tensor pivotRows =
        reduceToFirst(builder, batch, {n}, type, Order::Descending, [&](Indices i, Indices k) {
          Scalar magnitude = abs(matrix.at(join(i, {k[0], step})));
          return Scalars{select(builder.holds({k[0] - step}), magnitude, -1),
                         builder.valueOf(k[0])};
        })[1];
    auto inPivotRow = [&](Indices i, const Index &column) {
      return matrix.at(join(i, {builder.indexFrom(pivotRows.at(i)), column}));
    };
    Tensor product = builder.map(batch, [&](Indices i) {
      Scalar pivot = inPivotRow(i, step);
      return now[0].at(i) * select(pivotRows.at(i) == builder.valueOf(step), pivot, -pivot);
    });
    // No later step reads this row or those above it, so they may become anything.
    Tensor reduced = builder.map(x.shape(), [&](Indices i) {
      Exprs which = takeFront(i, batch.size());
      Scalar own = builder.valueOf(i[batch.size()]), pivot = inPivotRow(which, step);
      Index row = builder.indexFrom(select(own == pivotRows.at(which), builder.valueOf(step), own));
      Scalar factor = select(pivot == 0, 0, matrix.at(join(which, {row, step})) / pivot);
      return matrix.at(join(which, {row, i.back()})) - factor * inPivotRow(which, i.back());
    });
    return Tensors{product, reduced};
  };
  return convert(builder.forLoop(n, {full(builder, type, batch, 1), widen(x)}, eliminate)[0],
                 x.type());
}

} // namespace tensmith
