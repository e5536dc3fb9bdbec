// What TensorFlow leaves beside StableHLO when sizes are dynamic: MLIR's `shape` dialect, and the
// few ops of its own that it lowers only for static shapes.
#include "compiler/import/program/ControlFlow.h"
#include "compiler/import/program/Rules.h"

namespace tensmith::program {
namespace {

using enum ElementType;

/// The elements of a vector of sizes.
Exprs sizesIn(const Node &node, size_t index, Node::Range range = Node::NonNegative) {
  const Value &vector = node.tensor(index);
  if (vector.rank() != 1 || !vector.dim(0).isConstant() ||
      !isTraceable(vector.element, vector.shape()))
    fail("operand {} must be a short vector of integers", index);
  return node.integersIn(index, vector.dim(0).constantTerm(), range);
}

Value vectorOf(Builder &builder, const Shape &sizes) {
  Values pieces;
  for (const Dim &size : sizes)
    pieces.push_back(reshape(knownInteger(builder, I64, size), {1}));
  Value vector = pieces.empty() ? zeros(builder, Element::of(I64), {0}) : concatenate(pieces, 0);
  vector.known = sizes;
  return vector;
}

int64_t constantIn(const Node &node, size_t index) {
  const std::optional<Exprs> &known = node.tensor(index).known;
  if (!known || known->size() != 1 || !known->front().isConstant())
    fail("operand {} must be a constant", index);
  return known->front().constantTerm();
}

Values constantShape(Node &node) {
  return {vectorOf(node.builder, node.sizes("shape", node.attributes.integers("shape").size()))};
}

Shape broadcastOperands(Node &node) {
  Shape shape;
  for (size_t n = 0; n < node.operands.size(); ++n)
    shape = broadcastShapes(node.builder, shape, sizesIn(node, n));
  return shape;
}

Values splitAt(Node &node) {
  Shape shape = sizesIn(node, 0);
  int64_t given = constantIn(node, 1), count = given < 0 ? given + std::ssize(shape) : given;
  if (count < 0 || count > std::ssize(shape))
    fail("cannot split a shape of rank {} at {}", shape.size(), given);
  return {vectorOf(node.builder, takeFront(shape, count)),
          vectorOf(node.builder, dropFront(shape, count))};
}

Values extentAt(Node &node) {
  Shape shape = sizesIn(node, 0);
  auto axis = static_cast<size_t>(constantIn(node, 1));
  if (axis >= shape.size())
    fail("the axis must be below {}", shape.size());
  return {knownInteger(node.builder, I64, shape[axis])};
}

// A constraint is demanded where it stands, so its witness is only a token.

Values witness(Node &) { return {Value{Type::Token}}; }

Values requireBroadcastable(Node &node) {
  broadcastOperands(node);
  return witness(node);
}

Values requireEqualShapes(Node &node) {
  Shape first = sizesIn(node, 0);
  for (size_t n = 1; n < node.operands.size(); ++n) {
    Shape other = sizesIn(node, n);
    if (other.size() != first.size())
      fail("shapes must have one rank, got {} and {}", first.size(), other.size());
    for (auto [a, b] : llvm::zip(first, other))
      node.builder.requireEqual(a, b, "sizes must be equal, got {} and {}", {a, b});
  }
  return witness(node);
}

Values requireTrue(Node &node) {
  node.builder.require(onHost(node, node.tensor(0), Bool) - 1,
                       "a condition on shapes does not hold");
  return witness(node);
}

Values constantWitness(Node &node) {
  if (node.attributes.text("value", "") != "true" && !node.attributes.flag("passing"))
    fail("a condition on shapes cannot hold");
  return witness(node);
}

/// One size may be -1, for whatever is left.
Values reshapeOp(Node &node) {
  const Value &x = node.tensor(0);
  Shape shape = sizesIn(node, 1, Node::AnySign);
  if (auto open = std::ranges::find(shape, Dim(-1)); open != shape.end()) {
    *open = 1;
    *open = floorDiv(product(x.shape()), max(product(shape), 1));
  }
  for (const Dim &size : shape)
    node.builder.require(size, "a dimension cannot be {}", {size});
  return {reshape(x, shape)};
}

Values tile(Node &node) {
  const Value &x = node.tensor(0);
  Shape repeats = node.integersIn(1, x.rank(), Node::AnySign);
  for (const Dim &count : repeats)
    node.builder.require(count, "cannot repeat {} times", {count});
  return {rearrange(x, tileView(x.shape(), repeats))};
}

/// A position in an axis of `size`, where a negative one counts from the end.
Index fromStart(const Index &position, const Dim &size) {
  return position + size * min(max(-position, 0), 1);
}

/// Python's `[begin:end:step]`.
Slice sliceBetween(const Dim &size, const std::optional<Index> &begin,
                   const std::optional<Index> &end, int64_t step) {
  Index low = step > 0 ? 0 : -1, high = size + low;
  auto bound = [&](const std::optional<Index> &given, const Index &fallback) {
    return given ? min(max(fromStart(*given, size), low), high) : fallback;
  };
  Index first = bound(begin, step > 0 ? low : high), limit = bound(end, step > 0 ? high : low);
  return {first, ceilDiv(max(step > 0 ? limit - first : first - limit, 0), std::abs(step)), step};
}

/// NumPy's basic indexing. Bit `n` of each mask says what kind of item the `n`th is.
Values stridedSlice(Node &node) {
  const Value &x = node.tensor(0);
  Exprs begins = sizesIn(node, 1, Node::AnySign);
  Exprs ends = node.integersIn(2, begins.size(), Node::AnySign);
  Exprs steps = node.integersIn(3, begins.size(), Node::AnySign);
  auto is = [&](std::string_view kind, size_t n) {
    return (node.attributes.integer(fmt::format("{}_mask", kind), 0) >> n & 1) != 0;
  };
  size_t indexed = 0;
  for (size_t n = 0; n < begins.size(); ++n)
    indexed += !is("ellipsis", n) && !is("new_axis", n);
  if (indexed > x.rank())
    fail("cannot index {} axes of a tensor of rank {}", indexed, x.rank());

  std::vector<Slice> slices;
  Shape shape;
  auto keep = [&](const Slice &slice) { shape.push_back(slices.emplace_back(slice).count); };
  auto keepSkippedAxes = [&] {
    for (; indexed < x.rank(); ++indexed)
      keep({0, x.dim(slices.size())});
  };
  for (size_t n = 0; n < begins.size(); ++n) {
    if (is("ellipsis", n)) {
      keepSkippedAxes();
    } else if (is("new_axis", n)) {
      shape.emplace_back(1);
    } else if (Dim size = x.dim(slices.size()); is("shrink_axis", n)) {
      Index position = fromStart(begins[n], size);
      node.builder.require(min(position, size - 1 - position), "cannot take element {} of {}",
                           {begins[n], size});
      slices.push_back({position, 1});
    } else {
      int64_t step = steps[n].constant().value_or(0);
      if (step == 0 || step == INT64_MIN)
        fail("each stride must be a constant other than 0");
      keep(sliceBetween(size, is("begin", n) ? std::nullopt : std::optional(begins[n]),
                        is("end", n) ? std::nullopt : std::optional(ends[n]), step));
    }
  }
  keepSkippedAxes();
  return {reshape(rearrange(x, sliceView(slices)), shape)};
}

constexpr Rule kRules[] = {
    {"shape.shape_of",
     [](Node &node) { return Values{vectorOf(node.builder, node.tensor(0).shape())}; }},
    {"shape.const_shape", constantShape},
    {"shape.broadcast",
     [](Node &node) { return Values{vectorOf(node.builder, broadcastOperands(node))}; }},
    {"shape.concat",
     [](Node &node) {
       return Values{vectorOf(node.builder, join(sizesIn(node, 0), sizesIn(node, 1)))};
     }},
    {"shape.split_at", splitAt},
    {"shape.get_extent", extentAt},
    {"shape.num_elements",
     [](Node &node) { return Values{knownInteger(node.builder, I64, product(sizesIn(node, 0)))}; }},
    {"shape.any", [](Node &node) { return Values{node.tensor(0)}; }},
    {"shape.to_extent_tensor", [](Node &node) { return Values{node.tensor(0)}; }},

    {"shape.cstr_broadcastable", requireBroadcastable},
    {"shape.cstr_eq", requireEqualShapes},
    {"shape.cstr_require", requireTrue},
    {"shape.const_witness", constantWitness},
    {"shape.assuming_all", witness},
    {"shape.assuming",
     [](Node &node) { return node.importer.run(node.region(0), {}, node.frame); }},

    {"tf.Reshape", reshapeOp},
    {"tf.StridedSlice", stridedSlice},
    {"tf.Tile", tile},
};

} // namespace

Rules tensorFlowRules() { return kRules; }

} // namespace tensmith::program
