// Ops whose positions come from data.
//
// A negative position counts from the end. One that is still out of range is clamped when reading
// and skipped when writing.
#pragma once

#include "compiler/builder/Elementwise.h"

namespace tensmith {

/// Replaces `axis` of `x` by the axes of `positions`.
Tensor gather(Tensor x, Tensor positions, size_t axis);
/// Has the shape of `positions`, each of which replaces the index along `axis`.
Tensor gatherElements(Tensor x, Tensor positions, size_t axis);
/// The last axis of `positions` holds indices into the axes of `x` after the first `batchRank`,
/// which the two share.
Tensor gatherNd(Tensor x, Tensor positions, size_t batchRank);

/// The inverses of the gathers. An empty `combine(old, update)` overwrites.
Tensor scatterElements(Tensor x, Tensor positions, Tensor updates, size_t axis,
                       const BinaryFunction &combine);
Tensor scatterNd(Tensor x, Tensor positions, Tensor updates, const BinaryFunction &combine);
/// `x` with `update`, which lacks the first axis, in place of `x[index]`.
Tensor updateAt(Tensor x, const Index &index, Tensor update);

/// The row-major positions of the true elements of `mask`, in order.
Tensor truePositions(Tensor mask);

} // namespace tensmith
