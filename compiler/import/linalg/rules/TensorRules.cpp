// The `tensor` dialect, and the ops of linalg that are not loops over a body.
#include "compiler/builder/Normalization.h"
#include "compiler/import/program/ControlFlow.h"

namespace tensmith::program {
namespace {

Expr integerIn(const Node &node, size_t operand) {
  return node.integersIn(operand, 1, Node::AnySign)[0];
}

/// The `count` integers of an attribute, in which the dynamic ones are the operands from `next` on.
Exprs mixedList(const Node &node, std::string_view name, size_t count, size_t &next) {
  Exprs list = node.sizes(name, count);
  for (Expr &member : list)
    if (member == Expr(INT64_MIN))
      member = integerIn(node, next++);
  return list;
}

Shape checkedShape(Builder &builder, Shape shape) {
  for (const Dim &size : shape)
    builder.require(size, "a dimension cannot be {}", {size});
  return shape;
}

/// The result's shape, whose dynamic sizes are the operands from `next` on.
Shape shapeFrom(const Node &node, size_t next) {
  Shape shape;
  for (int64_t size : node.resultType().shape)
    shape.push_back(size == kDynamic ? integerIn(node, next++) : size);
  return checkedShape(node.builder, shape);
}

Number evaluateAt(const Node &node, Indices i) {
  Locals arguments;
  for (const Index &index : i)
    arguments.push_back(localOf(node.builder, index));
  Locals results = ScalarEvaluator(node).run(node.region(0), arguments);
  if (results.size() != 1)
    fail("the region must give one element");
  StoredNumber result = results[0].stored();
  if (!result.element.storedLike(node.resultElement()))
    fail("the region must give one {}", node.resultElement().str());
  return result.number;
}

Values splat(Node &node) {
  const Value &x = node.tensor(0);
  return {rearrange(reshape(x, {}), {shapeFrom(node, 1), [](Indices) { return Exprs(); }})};
}

Values fromElements(Node &node) {
  Shape shape = node.resultShape();
  if (node.operands.empty())
    return {zeros(node.builder, node.resultElement(), shape)};
  Values pieces;
  for (const Value &element : node.tensors(0))
    pieces.push_back(reshape(element, {1}));
  return {reshape(concatenate(pieces, 0), shape)};
}

Values dim(Node &node) {
  const Value &x = node.tensor(0);
  std::optional<int64_t> axis = integerIn(node, 1).constant();
  if (!axis || static_cast<size_t>(*axis) >= x.rank())
    fail("the axis must be a constant below {}", x.rank());
  return {knownInteger(node.builder, ElementType::I64, x.dim(*axis))};
}

/// The operands from `first` on, as a position in `x`.
Exprs positionFrom(const Node &node, size_t first, const Value &x) {
  Exprs position;
  for (const Value &index : node.tensors(first))
    position.push_back(index.known && index.rank() == 0 ? index.known->front()
                                                        : indexOf(index.scalar().re));
  if (position.size() != x.rank())
    fail("expected {} indices, got {}", x.rank(), position.size());
  return position;
}

Values extract(Node &node) {
  const Value &x = node.tensor(0);
  Exprs position;
  Value result = generate(node.builder, x.element, {}, [&](Indices) {
    return atOrZero(x, position = positionFrom(node, 1, x));
  });
  result.splat = x.splat;
  std::optional<int64_t> offset = linearize(position, x.shape()).constant();
  if (x.known && offset && static_cast<size_t>(*offset) < x.known->size())
    result.known = Exprs{(*x.known)[*offset]};
  return {result};
}

Values insert(Node &node) {
  const Value &element = node.tensor(0), &x = node.tensor(1);
  return {Value::of(x.element, node.builder.scatter(x.parts, {}, [&](Indices) {
    return Builder::Update{positionFrom(node, 2, x), element.scalar().parts()};
  }))};
}

/// The slice of `whole` that the attributes and the operands from `next` on describe.
View sliceOf(const Node &node, const Value &whole, size_t next) {
  Exprs offsets = mixedList(node, "static_offsets", whole.rank(), next);
  Shape sizes = checkedShape(node.builder, mixedList(node, "static_sizes", whole.rank(), next));
  Exprs strides = mixedList(node, "static_strides", whole.rank(), next);
  for (size_t axis = 0; axis < whole.rank(); ++axis) {
    Expr first = offsets[axis], last = first + (sizes[axis] - 1) * strides[axis];
    Expr fits = min(min(first, last), whole.dim(axis) - 1 - max(first, last));
    node.builder.require(max(fits, -sizes[axis]),
                         "{} elements from {} in steps of {} do not fit in a dimension of {}",
                         {sizes[axis], first, strides[axis], whole.dim(axis)});
  }
  return {sizes, [=](Exprs i) {
            for (size_t axis = 0; axis < i.size(); ++axis)
              i[axis] = offsets[axis] + i[axis] * strides[axis];
            return i;
          }};
}

/// The result may lack axes of size 1.
Values extractSlice(Node &node) {
  Value slice = rearrange(node.tensor(0), sliceOf(node, node.tensor(0), 1));
  const std::vector<int64_t> &declared = node.resultType().shape;
  std::vector<int64_t> written = node.attributes.integers("static_sizes");
  Shape shape;
  for (size_t axis = 0; axis < slice.rank() && shape.size() < declared.size(); ++axis)
    if (written[axis] != 1 || declared[shape.size()] == 1)
      shape.push_back(slice.dim(axis));
  return {reshape(slice, shape)};
}

Values insertSlice(Node &node) {
  const Value &whole = node.tensor(1);
  View slice = sliceOf(node, whole, 2);
  Value piece = reshape(node.tensor(0), slice.shape);
  return {Value::of(whole.element, node.builder.scatter(whole.parts, slice.shape, [&](Indices i) {
    return Builder::Update{slice.source(i), piece.at(i).parts()};
  }))};
}

Values padOp(Node &node) {
  const Value &x = node.tensor(0);
  size_t next = 1;
  Exprs low = mixedList(node, "static_low", x.rank(), next);
  Shape shape = mixedList(node, "static_high", x.rank(), next);
  for (size_t axis = 0; axis < x.rank(); ++axis)
    shape[axis] += low[axis] + x.dim(axis);
  const std::vector<ValueId> &filler = node.region(0).results();
  // A guarded read gives zero by itself.
  bool isZero =
      filler.size() == 1 && node.frame.contains(filler[0]) && node.frame[filler[0]].isZeros();
  return {generate(node.builder, x.element, checkedShape(node.builder, shape), [&](Indices i) {
    Exprs position = i;
    for (size_t axis = 0; axis < i.size(); ++axis)
      position[axis] = i[axis] - low[axis];
    Number inside = atOrZero(x, position);
    return isZero ? inside
                  : select(node.builder.holds(guardsFor(x.shape(), position)), inside,
                           evaluateAt(node, i));
  })};
}

Values collapseShape(Node &node) {
  const Value &x = node.tensor(0);
  Shape shape;
  for (const Attribute &group : node.attributes.list("reassociation")) {
    Attributes own;
    own.set("reassociation", group);
    Node inner{node.importer, node.builder, node.op, own, node.frame};
    shape.push_back(product(pickAxes(x.shape(), inner.axes("reassociation", x.rank()))));
  }
  return {reshape(x, shape)};
}

Values expandShape(Node &node) {
  size_t next = 1;
  Shape shape = mixedList(node, "static_output_shape", node.resultType().shape.size(), next);
  return {reshape(node.tensor(0), checkedShape(node.builder, shape))};
}

/// How a packed tensor's axes divide those of the plain one.
struct Packing {
  Packing(const Node &node, const Value &plain, const Value &packed)
      : tiled(node.axes("inner_dims_pos", plain.rank())),
        order(node.axes("outer_dims_perm", plain.rank())) {
    requireRank(packed.parts[0], plain.rank() + tiled.size(), "the packed tensor");
    if (order.size() != plain.rank())
      order = axisRange(0, plain.rank());
    tiles = dropFront(packed.shape(), plain.rank());
    for (const Dim &tile : tiles)
      node.builder.require(tile - 1, "a tile cannot have size {}", {tile});
  }

  Axes tiled, order;
  Shape tiles;
};

Values pack(Node &node) {
  const Value &x = node.tensor(0), &packed = node.tensor(1);
  Packing packing(node, x, packed);
  bool hasFiller = node.sizes("operandSegmentSizes", 4)[2] != Expr(0);
  return {generate(node.builder, x.element, packed.shape(), [&](Indices i) {
    Exprs position = mergeAxes({}, takeFront(i, x.rank()), packing.order);
    for (auto [n, axis] : llvm::enumerate(packing.tiled))
      position[axis] = position[axis] * packing.tiles[n] + i[x.rank() + n];
    Number inside = atOrZero(x, position);
    return hasFiller ? select(node.builder.holds(guardsFor(x.shape(), position)), inside,
                              node.tensor(2).scalar())
                     : inside;
  })};
}

Values unpack(Node &node) {
  const Value &packed = node.tensor(0), &plain = node.tensor(1);
  Packing packing(node, plain, packed);
  return {generate(node.builder, packed.element, plain.shape(), [&](Exprs outer) {
    Exprs inner;
    for (auto [axis, tile] : llvm::zip(packing.tiled, packing.tiles)) {
      inner.push_back(mod(outer[axis], tile));
      outer[axis] = floorDiv(outer[axis], tile);
    }
    return atOrZero(packed, join(pickAxes(outer, packing.order), inner));
  })};
}

Values softmaxOp(Node &node) {
  Value x = expressed(node.tensor(0));
  return {convert(Value::of(softmax(x.parts[0], {node.axis("dimension", x.rank())})),
                  node.resultElement())};
}

/// These have a meaning only inside a region, where ScalarEvaluator gives it.
Values outsideRegion(Node &) { fail("the op must be inside the body of a linalg op"); }

constexpr Rule kRules[] = {
    {"tensor.empty",
     [](Node &node) {
       return Values{zeros(node.builder, node.resultElement(), shapeFrom(node, 0))};
     }},
    {"tensor.generate",
     [](Node &node) {
       return Values{generate(node.builder, node.resultElement(), shapeFrom(node, 0),
                              [&](Indices i) { return evaluateAt(node, i); })};
     }},
    {"tensor.splat", splat},
    {"tensor.from_elements", fromElements},
    {"tensor.dim", dim},
    {"tensor.rank",
     [](Node &node) {
       return Values{knownInteger(node.builder, ElementType::I64, node.tensor(0).rank())};
     }},
    {"tensor.extract", extract},
    {"tensor.insert", insert},
    {"tensor.extract_slice", extractSlice},
    {"tensor.insert_slice", insertSlice},
    {"tensor.pad", padOp},
    {"tensor.concat",
     [](Node &node) {
       return Values{concatenate(node.tensors(0), node.axis("dim", node.tensor(0).rank()))};
     }},
    {"tensor.collapse_shape", collapseShape},
    {"tensor.expand_shape", expandShape},
    {"tensor.reshape", [](Node &node) { return Values{reshape(node.tensor(0), node.shapeIn(1))}; }},
    {"linalg.generic", lowerGeneric},
    {"linalg.index", outsideRegion},
    {"linalg.pack", pack},
    {"linalg.unpack", unpack},
    {"linalg.softmax", softmaxOp},
};

} // namespace

Rules tensorRules() { return kRules; }

} // namespace tensmith::program
