// Ops whose positions come from data. A read is moved into range, and a write outside is skipped.
#include "compiler/import/program/ScalarRegion.h"

namespace tensmith::program {
namespace {

Index clampStart(const Index &start, const Dim &size, const Dim &window) {
  return size == window ? Index(0) : min(max(start, 0), size - window);
}

void requireWindowFits(const Value &x, const Shape &window) {
  for (size_t axis = 0; axis < x.rank(); ++axis)
    x.builder().require(min(window[axis], x.dim(axis) - window[axis]),
                        "a slice of {} does not fit in a dimension of {}",
                        {window[axis], x.dim(axis)});
}

/// Element `i` of the `window` of operand 0 that starts where the operands from `first` on say.
Exprs withinWindow(const Node &node, size_t first, const Shape &window, Exprs i) {
  const Value &x = node.tensor(0);
  if (node.operands.size() != first + x.rank())
    fail("expected {} start indices, got {}", x.rank(), node.operands.size() - first);
  for (size_t axis = 0; axis < i.size(); ++axis) {
    const Value &start = node.tensor(first + axis);
    bool isKnown = start.known && start.rank() == 0 && !node.importer.test;
    i[axis] += clampStart(isKnown ? start.known->front() : indexOf(start.scalar().re), x.dim(axis),
                          window[axis]);
  }
  return i;
}

Values dynamicSlice(Node &node) {
  const Value &x = node.tensor(0);
  Shape window = node.sizes("slice_sizes", x.rank());
  requireWindowFits(x, window);
  return {generate(node.builder, x.element, window,
                   [&](Indices i) { return x.at(withinWindow(node, 1, window, i)); })};
}

Values dynamicUpdateSlice(Node &node) {
  const Value &x = node.tensor(0), &update = node.tensor(1);
  requireSameElement(x, update);
  requireRank(update.parts[0], x.rank(), "the update");
  requireWindowFits(x, update.shape());
  return {Value::of(x.element, node.builder.scatter(x.parts, update.shape(), [&](Indices i) {
    return Builder::Update{withinWindow(node, 2, update.shape(), i), update.at(i).parts()};
  }))};
}

/// The names that gather and scatter have for the same lists of axes.
struct AxisNames {
  std::string_view window, collapsed, operandBatch, indicesBatch, indexed;
};
constexpr AxisNames kGatherNames = {"offset_dims", "collapsed_slice_dims", "operand_batching_dims",
                                    "start_indices_batching_dims", "start_index_map"};
constexpr AxisNames kScatterNames = {"update_window_dims", "inserted_window_dims",
                                     "input_batching_dims", "scatter_indices_batching_dims",
                                     "scatter_dims_to_operand_dims"};

/// How a tensor of slices, which a gather gives and a scatter takes, lies in the operand.
class Slices {
public:
  Slices(const Node &node, const AxisNames &names, const Value &operand, const Value &indices)
      : indices(indices.parts[0]), operandRank(operand.rank()),
        vectorAxis(node.axis("index_vector_dim", indices.rank() + 1, 0)),
        operandBatch(node.axes(names.operandBatch, operandRank)),
        indicesBatch(node.axes(names.indicesBatch, indices.rank())),
        indexed(node.axes(names.indexed, operandRank)),
        dropped(node.axes(names.collapsed, operandRank)) {
    dropped.insert(dropped.end(), operandBatch.begin(), operandBatch.end());
    requireDistinct(dropped, "the collapsed and the batching axes");
    size_t windowRank = operandRank - dropped.size();
    node.sizes(names.window, windowRank);
    node.sizes(names.indicesBatch, operandBatch.size());
    window = node.axes(names.window, batchShape().size() + windowRank);
    Dim length = vectorAxis < indices.rank() ? indices.dim(vectorAxis) : 1;
    node.builder.requireEqual(length, indexed.size(),
                              "an index has {} elements, but {} axes take one",
                              {length, indexed.size()});
    for (size_t n = 0; n < operandBatch.size(); ++n) {
      Dim a = operand.dim(operandBatch[n]), b = indices.dim(indicesBatch[n]);
      if (indicesBatch[n] == vectorAxis || std::ranges::count(indexed, operandBatch[n]) > 0)
        fail("a batching axis cannot be indexed");
      node.builder.requireEqual(a, b, "batching dimensions must match, got {} and {}", {a, b});
    }
  }

  Shape batchShape() const { return dropAxes(indices.shape(), {vectorAxis}); }

  /// Where element `i` lies. `place` may move the start along an axis.
  Exprs position(Indices i, const std::function<Index(size_t, const Index &)> &place) const {
    Exprs batch = dropAxes(i, window);
    Exprs result = mergeAxes(pickAxes(i, window), Exprs(dropped.size()), dropped);
    auto inIndices = [&](size_t component) {
      return vectorAxis < indices.rank() ? insertAt(batch, vectorAxis, component) : batch;
    };
    for (size_t n = 0; n < indexed.size(); ++n)
      result[indexed[n]] += place(indexed[n], indexOf(indices.at(inIndices(n))));
    for (size_t n = 0; n < operandBatch.size(); ++n)
      result[operandBatch[n]] = inIndices(0)[indicesBatch[n]];
    return result;
  }

  Tensor indices;
  size_t operandRank, vectorAxis;
  Axes operandBatch, indicesBatch, indexed;
  /// The operand's axes that a slice lacks, and the slices' axes that lie within one.
  Axes dropped, window;
};

Values gatherSlices(Node &node, Shape sizes) {
  const Value &x = node.tensor(0);
  Slices slices(node, kGatherNames, x, node.tensor(1));
  Shape shape = mergeAxes(slices.batchShape(), dropAxes(sizes, slices.dropped), slices.window);
  for (size_t axis : slices.dropped) {
    // Only an empty result may come from an empty axis.
    node.builder.require(max(x.dim(axis) - 1, -product(shape)), "cannot gather from an empty axis");
    sizes[axis] = 0;
  }
  requireWindowFits(x, sizes);
  for (size_t axis : slices.dropped)
    sizes[axis] = 1;
  return {generate(node.builder, x.element, shape, [&](Indices i) {
    return x.at(slices.position(i, [&](size_t axis, const Index &start) {
      return clampStart(start, x.dim(axis), sizes[axis]);
    }));
  })};
}

bool overwrites(const Region &region) {
  const std::vector<ValueId> &results = region.results();
  return std::ranges::equal(results, std::span(region.arguments).last(region.arguments.size() / 2),
                            {}, {}, &Definition::id);
}

Values scatterOp(Node &node) {
  size_t count = std::max<size_t>(node.operands.size() / 2, 1);
  Values bases = promoteFor(node.region(0), node.tensors(0, count));
  Values updates = promoteFor(node.region(0), node.tensors(count + 1, 2 * count + 1));
  ScalarRegion combine(node, node.region(0), joinValues(bases, updates));
  Slices slices(node, kScatterNames, bases[0], node.tensor(count));
  requireRank(updates[0].parts[0], slices.batchShape().size() + slices.window.size(), "an update");
  Shape over =
      mergeAxes(slices.batchShape(), pickAxes(updates[0].shape(), slices.window), slices.window);
  for (size_t n = 0; n < count; ++n) {
    requireSameElement(bases[n], updates[n]);
    bases[n] = withShape(bases[n], bases[0].shape(), "each input");
    requireShape(updates[n].parts[0], over, "an update");
  }
  auto update = [&](Indices i) {
    return Builder::Update{slices.position(i, [](size_t, const Index &start) { return start; }),
                           partsAt(updates, i)};
  };
  return unflatten(
      bases, node.builder.scatter(flatten(bases), over, update,
                                  overwrites(node.region(0)) ? Builder::Combiner() : combine));
}

Values indexSelect(Node &node) {
  const Value &x = node.tensor(0), &positions = node.tensor(1);
  auto wrapped = [&](std::string_view name, int64_t rank) {
    int64_t axis = node.attributes.integer(name, 0);
    return static_cast<size_t>(axis < 0 ? axis + rank : axis);
  };
  size_t axis = wrapped("dim", x.rank()), batchRank = wrapped("batch_dims", positions.rank());
  if (axis >= x.rank() || batchRank > std::min(axis, positions.rank()))
    fail("`dim` or `batch_dims` is out of range");
  Shape inner = dropFront(positions.shape(), batchRank);
  requireShape(positions.parts[0], join(takeFront(x.shape(), batchRank), inner), "the index");
  requireWindowFits(x, replaceAt(x.shape(), axis, 1));
  Shape shape = join(takeFront(x.shape(), axis), inner, dropFront(x.shape(), axis + 1));
  return {generate(node.builder, x.element, shape, [&](Indices i) {
    Scalar position =
        positions.at(join(takeFront(i, batchRank), takeFront(dropFront(i, axis), inner.size()))).re;
    return x.at(join(takeFront(i, axis), {clampStart(indexOf(position), x.dim(axis), 1)},
                     dropFront(i, axis + inner.size())));
  })};
}

constexpr Rule kRules[] = {
    {"stablehlo.dynamic_slice", dynamicSlice},
    {"stablehlo.dynamic_update_slice", dynamicUpdateSlice},
    {"stablehlo.gather",
     [](Node &node) {
       return gatherSlices(node, node.sizes("slice_sizes", node.tensor(0).rank()));
     }},
    {"stablehlo.dynamic_gather",
     [](Node &node) { return gatherSlices(node, node.integersIn(2, node.tensor(0).rank())); }},
    {"stablehlo.scatter", scatterOp},
    {"stablehlo.torch_index_select", indexSelect},
};

} // namespace

Rules indexingRules() { return kRules; }

} // namespace tensmith::program
