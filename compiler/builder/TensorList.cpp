#include "compiler/builder/TensorList.h"

#include "compiler/builder/Indexing.h"
#include "compiler/builder/Reductions.h"
#include "compiler/builder/RunTimeShapes.h"
#include "compiler/builder/Views.h"

namespace tensmith {
namespace {

using enum ElementType;

/// `x` with at least `needed` rows. It is a loop, of one step or none, because a loop works in the
/// storage of what it carries: nothing is copied while there is room.
Tensor withRoomFor(Tensor x, const Dim &needed) {
  auto lacking = [&](const Tensors &now) { return needed - now[0].dim(0); };
  return resizingLoop({x}, {Axes{0}}, lacking, [&](const Tensors &now) {
    return Tensors{x.builder().map(replaceAt(x.shape(), 0, 2 * needed), [&](Indices i) {
      return now[0].atIf(i, {now[0].dim(0) - 1 - i[0]});
    })};
  })[0];
}

} // namespace

PartialShape commonShape(const PartialShape &a, const PartialShape &b) {
  PartialShape common;
  for (size_t axis = 0; axis < a.size(); ++axis)
    common.push_back(a[axis] == b[axis] ? a[axis] : std::nullopt);
  return common;
}

TensorList::TensorList(Builder &builder, ElementType type, PartialShape itemShape,
                       const Tensors &items)
    : count(std::ssize(items)), sharedSizes(std::move(itemShape)) {
  Tensors pieces = {full(builder, type, {0}, 0)};
  Exprs rows;
  for (Tensor item : items) {
    pieces.push_back(reshape(item, {product(item.shape())}));
    rows = join(std::move(rows), item.shape(), {used});
    used += product(item.shape());
  }
  elements = concatenate(pieces, 0);
  entries = reshape(vectorOf(builder, rows), {count, std::ssize(sharedSizes) + 1});
}

Tensors TensorList::parts() const {
  Builder &builder = elements.builder();
  return {elements, entries, tensorOf(builder, count), tensorOf(builder, used)};
}

TensorList::TensorList(std::span<const Tensor> parts, PartialShape itemShape)
    : elements(parts[0]), entries(parts[1]), count(parts[2].builder().readBack(parts[2])),
      used(parts[3].builder().readBack(parts[3])), sharedSizes(std::move(itemShape)) {}

Tensor TensorList::at(const Index &position) const {
  Builder &builder = elements.builder();
  auto field = [&](size_t n) {
    return builder.readBack(builder.map({}, [&](Indices) { return entries.at({position, n}); }));
  };
  Shape shape;
  for (const std::optional<Dim> &size : sharedSizes)
    shape.push_back(size ? *size : field(shape.size()));
  Index start = field(shape.size());
  return builder.map(shape, [&](Indices i) { return elements.at({start + linearize(i, shape)}); });
}

TensorList TensorList::inserted(const Index &position, Tensor item) const {
  Builder &builder = elements.builder();
  Shape shape = item.shape();
  TensorList result = *this;
  result.sharedSizes = commonShape(sharedSizes, {shape.begin(), shape.end()});
  result.count = count + 1;
  result.used = used + product(shape);
  result.elements = builder.scatter({withRoomFor(elements, result.used)}, shape, [&](Indices i) {
    return Builder::Update{{used + linearize(i, shape)}, {item.at(i)}};
  })[0];
  auto withGap = [&](Indices i) {
    Index row = i[0] - min(max(i[0] - position, 0), 1);
    return entries.atIf({row, i[1]}, {count - 1 - row});
  };
  result.entries = position == count ? withRoomFor(entries, result.count)
                                     : builder.map({result.count, entries.dim(1)}, withGap);
  result.entries = updateAt(result.entries, position, vectorOf(builder, join(shape, {used})));
  return result;
}

TensorList TensorList::erased(const Index &position) const {
  TensorList result = *this;
  result.count = max(count - 1, 0);
  if (position != count - 1)
    result.entries = elements.builder().map({result.count, entries.dim(1)}, [&](Indices i) {
      return entries.at({i[0] + min(max(i[0] + 1 - position, 0), 1), i[1]});
    });
  return result;
}

Shape TensorList::agreedShape(std::optional<size_t> except) const {
  Builder &builder = elements.builder();
  Shape shape(sharedSizes.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis == except)
      continue;
    if (sharedSizes[axis]) {
      shape[axis] = *sharedSizes[axis];
      continue;
    }
    auto extreme = [&](Reduction reduction) {
      return builder.readBack(reduce(builder, {}, {count}, I64, reduction,
                                     [&](Indices, Indices k) { return entries.at({k[0], axis}); }));
    };
    Dim least = extreme(Reduction::Min);
    shape[axis] = extreme(Reduction::Max);
    builder.require(least - shape[axis], "cannot join tensors whose sizes range from {} to {}",
                    {least, shape[axis]});
  }
  return shape;
}

Tensor TensorList::stacked() const {
  Builder &builder = elements.builder();
  Shape shape = agreedShape({});
  return builder.map(insertAt(shape, 0, count), [&](Indices i) {
    Index start = builder.indexFrom(entries.at({i[0], shape.size()}));
    return elements.at({start + linearize(dropFront(i, 1), shape)});
  });
}

Tensor TensorList::concatenated(size_t axis) const {
  Builder &builder = elements.builder();
  Shape shape = agreedShape(axis);
  Tensor sizes = selectAt(slice(entries, 0, {0, count}), 1, axis);
  Tensor ends = cumulative(sizes, 0, Reduction::Sum);
  Dim total = builder.readBack(reduce(sizes, {0}, Reduction::Sum));
  // The item that each step along the axis lies in: as many as have ended by then.
  Tensor endings = scatterElements(full(builder, I64, {total}, 0), ends,
                                   full(builder, I64, {count}, 1), 0, std::plus());
  Tensor owners = cumulative(endings, 0, Reduction::Sum);
  return builder.map(replaceAt(shape, axis, total), [&](Indices i) {
    Index item = builder.indexFrom(owners.at({i[axis]}));
    Scalar size = sizes.at({item}), step = builder.valueOf(i[axis]) - (ends.at({item}) - size);
    Scalar row =
        builder.valueOf(linearize(takeFront(i, axis), takeFront(shape, axis))) * size + step;
    Shape inner = dropFront(shape, axis + 1);
    Index start =
        builder.indexFrom(entries.at({item, shape.size()}) + row * builder.valueOf(product(inner)));
    return elements.at({start + linearize(dropFront(i, axis + 1), inner)});
  });
}

} // namespace tensmith
