// Ops that read or replace part of a tensor. Each replacement is a scatter, so that a cache is
// updated in place.
#include "compiler/builder/Indexing.h"
#include "compiler/import/torch/Rules.h"

namespace tensmith::torch {
namespace {

/// From the operands `axis, start, end, step`, of which the first is at `index`.
View sliceOf(Call &call, size_t index) {
  Shape shape = call.tensor(0).shape();
  size_t axis = call.axis(index, shape.size());
  const Dim &size = shape[axis];
  auto limit = [&](size_t operand, const Index &fallback) -> Index {
    constexpr int64_t kFarthest = int64_t{1} << 60;
    if (!call.has(operand))
      return fallback;
    Index given = call.size(operand);
    if (given.constantTerm() > kFarthest || given.constantTerm() < -kFarthest)
      return given.constantTerm() > 0 ? size : 0;
    return min(max(fromEnd(given, size), 0), size);
  };
  Index start = limit(index + 1, 0), end = limit(index + 2, size);
  int64_t step = call.integers(index + 3, 1, 1)[0];
  return sliceView(shape, axis, {start, ceilDiv(max(end - start, 0), step), step});
}

/// From the operands `axis, position`.
View selectionOf(Call &call, size_t index) {
  Shape shape = call.tensor(0).shape();
  size_t axis = call.axis(index, shape.size());
  Index given = call.size(index + 1), position = fromEnd(given, shape[axis]);
  call.builder.require(min(position, shape[axis] - 1 - position),
                       "index {} is outside a dimension of {}", {given, shape[axis]});
  return selectView(shape, axis, position);
}

/// From the operands `offset, rows, columns`, of which the last two are axes.
View diagonalOf(Call &call, size_t index) {
  Shape shape = call.tensor(0).shape();
  Axes axes = {call.axis(index + 1, shape.size()), call.axis(index + 2, shape.size())};
  program::requireDistinct(axes, "the diagonal's axes");
  Index offset = call.size(index), row = max(-offset, 0), column = max(offset, 0);
  Dim length = max(min(shape[axes[0]] - row, shape[axes[1]] - column), 0);
  return {join(dropAxes(shape, axes), {length}), [=](Indices i) {
            return mergeAxes(takeFront(i, i.size() - 1), {row + i.back(), column + i.back()}, axes);
          }};
}

/// `x` with `values` in the place of `view`, or added to it.
Tensor replace(Tensor x, const View &view, Tensor values, bool accumulates = false) {
  Tensor updates = broadcastTo(values, view.shape);
  Builder::Combiner add = [](const Scalars &a, const Scalars &b) { return Scalars{a[0] + b[0]}; };
  return x.builder().scatter(
      {x}, view.shape, [&](Indices i) { return Builder::Update{view.source(i), {updates.at(i)}}; },
      accumulates ? add : Builder::Combiner())[0];
}

template <View (*part)(Call &, size_t)>
Results readPart(Call &call) {
  return rearrange(call.tensor(0), part(call, 1));
}

template <View (*part)(Call &, size_t)>
Results replacePart(Call &call) {
  return replace(call.tensor(0), part(call, 2), call.tensor(1, call.type()));
}

bool isMask(Tensor index) {
  return index && (index.type() == ElementType::Bool || index.type() == ElementType::U8);
}

/// For each axis of `mask`, the positions of its true elements.
Tensors positionsIn(Tensor mask) {
  Builder &builder = mask.builder();
  Tensor flat = truePositions(mask);
  Tensors positions;
  for (size_t axis = 0; axis < mask.rank(); ++axis)
    positions.push_back(builder.map(flat.shape(), [&](Indices i) {
      return builder.valueOf(delinearize(builder.indexFrom(flat.at(i)), mask.shape())[axis]);
    }));
  return positions;
}

void requireMask(Tensor x, size_t axis, Tensor mask) {
  requireMinRank(mask, 1, "the mask");
  requireMinRank(x, axis + mask.rank(), "the input");
  requireShape(mask, takeFront(dropFront(x.shape(), axis), mask.rank()), "the mask");
}

/// NumPy's advanced indexing. The shape of the indices takes the place of the axes that they index
/// if those are adjacent, and otherwise comes first.
View indexedBy(Tensor x, const Tensors &given, bool isRead) {
  Builder &builder = x.builder();
  Tensors indices;
  for (Tensor index : given) {
    if (isMask(index))
      requireMask(x, indices.size(), index);
    llvm::append_range(indices, isMask(index) ? positionsIn(index) : Tensors{index});
  }
  requireMinRank(x, indices.size(), "the input");
  Axes indexed;
  Shape common;
  for (size_t axis = 0; axis < indices.size(); ++axis)
    if (Tensor index = indices[axis]) {
      requireInteger(index, "an index");
      indexed.push_back(axis);
      common = broadcastShapes(builder, common, index.shape());
    }
  if (indexed.empty())
    fail("expected at least one index");
  for (size_t axis : indexed)
    builder.require(max(x.dim(axis) - 1, -product(common)), "cannot index an empty axis");
  size_t first = indexed.back() - indexed[0] + 1 == indexed.size() ? indexed[0] : 0;
  Axes added = axisRange(first, first + common.size());
  return {mergeAxes(dropAxes(x.shape(), indexed), common, added), [=, &builder](Indices i) {
            Exprs positions;
            for (size_t axis : indexed) {
              Scalar size = builder.valueOf(x.dim(axis));
              Scalar position =
                  convert(broadcastAt(indices[axis], common, pickAxes(i, added)), size.type());
              position = select(position < 0, position + size, position);
              positions.push_back(builder.indexFrom(isRead ? clamp(position, 0, size - 1)
                                                           : clamp(position, -1, size)));
            }
            return mergeAxes(dropAxes(i, added), positions, indexed);
          }};
}

Results index(Call &call) {
  Tensor x = call.tensor(0);
  return rearrange(x, indexedBy(x, call.tensors(1), true));
}

Results indexPut(Call &call) {
  Tensor x = call.tensor(0), values = call.tensor(2, x.type());
  Tensors indices = call.tensors(1);
  // `x[mask] = number` need not wait for the count of true elements.
  if (indices.size() == 1 && isMask(indices[0]) && values.rank() == 0 && !call.flag(3)) {
    Tensor mask = convert(indices[0], ElementType::Bool);
    requireMask(x, 0, mask);
    return call.builder.map(x.shape(), [&](Indices i) {
      return select(mask.at(takeFront(i, mask.rank())), values.at({}), x.at(i));
    });
  }
  View view = indexedBy(x, indices, false);
  while (values.rank() > view.shape.size())
    values = reshape(values, dropFront(values.shape(), 1));
  return replace(x, view, values, call.flag(3));
}

Results indexSelect(Call &call) {
  Tensor x = call.tensor(0), positions = call.tensor(2);
  return gather(x, reshape(positions, {product(positions.shape())}), call.axis(1, x.rank()));
}

Results embedding(Call &call) {
  requireRank(call.tensor(0), 2, "the table");
  return gather(call.tensor(0), call.tensor(1), 0);
}

Results gatherOp(Call &call) {
  Tensor x = call.tensor(0);
  return gatherElements(x, call.tensor(2), call.axis(1, x.rank()));
}

/// The source is a number, or is at least as large as the indices.
Results scatterWith(Call &call, const BinaryFunction &combine) {
  Tensor x = call.tensor(0), positions = call.tensor(2), source = call.tensor(3, x.type());
  if (source.rank() == 0)
    source = broadcastTo(source, positions.shape());
  requireRank(source, positions.rank(), "the source");
  for (size_t axis = 0; axis < source.rank(); ++axis)
    call.builder.require(source.dim(axis) - positions.dim(axis),
                         "the indices have a dimension of {} where the source has only {}",
                         {positions.dim(axis), source.dim(axis)});
  return scatterElements(x, positions, rearrange(source, {positions.shape(), std::identity()}),
                         call.axis(1, x.rank()), combine);
}

Results nonzero(Call &call) {
  requireMinRank(call.tensor(0), 1, "the input");
  return stack(positionsIn(call.tensor(0, ElementType::Bool)), 1);
}

constexpr Rule kRules[] = {
    {"slice.Tensor", readPart<sliceOf>},
    {"select.int", readPart<selectionOf>},
    {"diagonal", readPart<diagonalOf>},
    {"diagonal_scatter", replacePart<diagonalOf>},
    {"slice_scatter", replacePart<sliceOf>},
    {"select_scatter", replacePart<selectionOf>},
    {"index.Tensor index.Tensor_hacked_twin _unsafe_index.Tensor", index},
    {"index_put index_put.hacked_twin _unsafe_index_put", indexPut},
    {"index_select", indexSelect},
    {"embedding", embedding},
    {"gather", gatherOp},
    {"scatter.src scatter.value", [](Call &call) { return scatterWith(call, {}); }},
    {"scatter_add", [](Call &call) { return scatterWith(call, std::plus()); }},
    {"nonzero", nonzero},
};

} // namespace

Rules indexingRules() { return kRules; }

} // namespace tensmith::torch
