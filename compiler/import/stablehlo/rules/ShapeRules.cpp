// Constants, and ops that only move elements.
#include "compiler/import/program/ControlFlow.h"
#include "compiler/import/program/NamedParameter.h"

namespace tensmith::program {
namespace {

using enum ElementType;

Values constant(Node &node) {
  if (const Attribute *value = node.attributes.find("value"); isNamedParameter(value))
    return {loadNamedParameter(node.builder, *value, node.resultType())};
  return {node.importer.constant(node.attributes.elements("value"))};
}

Values dynamicConstant(Node &node) {
  if (!node.importer.test)
    return constant(node);
  return {node.importer.hiddenConstant(node.attributes.elements("value"), node.resultType())};
}

Values constantLikeOperand(Node &node) {
  const Element &element = node.tensor(0).element;
  bool isExact = !element.format->semantics;
  return {generate(node.builder, element, node.tensor(0).shape(), [&](Indices) {
    return store(element,
                 {isExact ? constantScalar(node.builder, I64, node.attributes.integer("value"))
                          : constantScalar(node.builder, F64, node.attributes.real("value", 0))});
  })};
}

Value iota(Node &node, const Shape &shape) {
  size_t axis = node.axis("iota_dimension", shape.size());
  const Element &element = node.resultElement();
  return generate(node.builder, element, shape,
                  [&](Indices i) { return store(element, {node.builder.valueOf(i[axis])}, i); });
}

Values dimensionSize(Node &node) {
  Dim size = node.tensor(0).dim(node.axis("dimension", node.tensor(0).rank()));
  return {knownInteger(node.builder, I32, size)};
}

/// The elements past the new size are dropped, so that the shape itself is the dynamic size.
Values setDimensionSize(Node &node) {
  const Value &x = node.tensor(0);
  size_t axis = node.axis("dimension", x.rank());
  Dim size = node.integersIn(1, 1, Node::AnySign)[0];
  node.builder.require(min(size, x.dim(axis) - size), "cannot take {} of {} elements",
                       {size, x.dim(axis)});
  return {rearrange(x, sliceView(x.shape(), axis, {0, size}))};
}

Value broadcastInDim(const Value &x, const Shape &shape, const Axes &axes) {
  if (axes.size() != x.rank())
    fail("`broadcast_dimensions` must have {} elements, got {}", x.rank(), axes.size());
  if (x.shape() == shape && axes == axisRange(0, shape.size()))
    return x;
  Shape aligned = pickAxes(shape, axes);
  requireBroadcast(x.builder(), x.shape(), aligned);
  return rearrange(x, {shape, [&](Indices i) {
                         return broadcastIndices(x.shape(), aligned, pickAxes(i, axes));
                       }});
}

Values broadcastTo(Node &node, const Shape &shape) {
  return {broadcastInDim(node.tensor(0), shape, node.axes("broadcast_dimensions", shape.size()))};
}

Values broadcast(Node &node) {
  const Value &x = node.tensor(0);
  Shape front = node.sizes("broadcast_sizes", node.attributes.integers("broadcast_sizes").size());
  if (!std::ranges::all_of(front, provablyNonNegative))
    fail("`broadcast_sizes` cannot be negative");
  return {
      broadcastInDim(x, join(front, x.shape()), axisRange(front.size(), front.size() + x.rank()))};
}

Values transposeOp(Node &node) {
  const Value &x = node.tensor(0);
  node.sizes("permutation", x.rank());
  return {rearrange(x, transposeView(x.shape(), node.axes("permutation", x.rank())))};
}

Values reverseOp(Node &node) {
  const Value &x = node.tensor(0);
  Axes axes = node.axes("dimensions", x.rank());
  return {rearrange(x, {x.shape(), [&](Exprs i) {
                          for (size_t axis : axes)
                            i[axis] = x.dim(axis) - 1 - i[axis];
                          return i;
                        }})};
}

Value sliceOf(const Value &x, const Exprs &starts, const Exprs &limits, const Exprs &strides) {
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const Expr &start = starts[axis], &limit = limits[axis];
    x.builder().require(min(min(start, limit - start), min(x.dim(axis) - limit, strides[axis] - 1)),
                        "cannot slice [{}:{}:{}] from a dimension of {}",
                        {start, limit, strides[axis], x.dim(axis)});
    shape.push_back(ceilDiv(limit - start, strides[axis]));
  }
  return rearrange(x, {shape, [&](Exprs i) {
                         for (size_t axis = 0; axis < i.size(); ++axis)
                           i[axis] = starts[axis] + i[axis] * strides[axis];
                         return i;
                       }});
}

Values sliceOp(Node &node) {
  size_t rank = node.tensor(0).rank();
  return {sliceOf(node.tensor(0), node.sizes("start_indices", rank),
                  node.sizes("limit_indices", rank), node.sizes("strides", rank, 1))};
}

Values realDynamicSlice(Node &node) {
  size_t rank = node.tensor(0).rank();
  Exprs starts = node.integersIn(1, rank), limits = node.integersIn(2, rank);
  return {sliceOf(node.tensor(0), starts, limits, node.integersIn(3, rank))};
}

Value padded(Node &node, const Exprs &low, const Exprs &high, const Exprs &interior) {
  const Value &x = node.tensor(0), &filler = node.tensor(1);
  requireSameElement(x, filler);
  Shape shape, spread;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    spread.push_back(x.dim(axis) + max(x.dim(axis) - 1, 0) * interior[axis]);
    shape.push_back(low[axis] + spread[axis] + high[axis]);
    node.builder.require(min(shape[axis], interior[axis]),
                         "cannot pad a dimension of {} by {} and {}, with {} in between",
                         {x.dim(axis), low[axis], high[axis], interior[axis]});
  }
  return generate(node.builder, x.element, shape, [&](Exprs i) {
    Exprs guards;
    for (size_t axis = 0; axis < i.size(); ++axis) {
      Index offset = i[axis] - low[axis];
      guards = join(guards, {offset, spread[axis] - 1 - offset, -mod(offset, interior[axis] + 1)});
      i[axis] = floorDiv(offset, interior[axis] + 1);
    }
    // A guarded read gives zero by itself.
    Number inside = x.atIf(i, guards);
    return filler.isZeros() ? inside : select(node.builder.holds(guards), inside, filler.scalar());
  });
}

Values padOp(Node &node) {
  size_t rank = node.tensor(0).rank();
  return {padded(node, node.sizes("edge_padding_low", rank), node.sizes("edge_padding_high", rank),
                 node.sizes("interior_padding", rank, 0))};
}

Values dynamicPad(Node &node) {
  size_t rank = node.tensor(0).rank();
  Exprs low = node.integersIn(2, rank, Node::AnySign),
        high = node.integersIn(3, rank, Node::AnySign);
  return {padded(node, low, high, node.integersIn(4, rank))};
}

Values concatenateOp(Node &node) {
  size_t axis = node.axis("dimension", node.tensor(0).rank());
  const Element &element = node.resultElement();
  Values pieces = node.tensors(0);
  if (element.quantized && !element.quantized->axis)
    for (Value &piece : pieces)
      piece = convert(piece, element);
  return {concatenate(pieces, axis)};
}

/// A wider type has the narrower one's elements along a last axis, lowest bits first.
Values bitcastConvert(Node &node) {
  const Value &x = node.tensor(0);
  const Element &element = node.resultElement();
  if (x.element.storedLike(element))
    return {Value::of(element, x.parts)};
  if (x.element.isComplex || element.isComplex)
    fail("cannot take the bits of {} as {}", x.element.str(), element.str());
  int from = x.element.format->bits, to = element.format->bits;
  if (std::max(from, to) % std::min(from, to) != 0)
    fail("cannot take the bits of {} as {}", x.element.str(), element.str());
  ElementType wide = unsignedTypeLike(from > to ? x.element.storage() : element.storage());
  auto bitsAt = [&](Indices i) {
    Scalar stored = x.parts[0].at(i);
    return convert(wrapTo(from, bitcast(stored, unsignedTypeLike(stored.type()))), wide);
  };
  auto fromBits = [&](Scalar bits) {
    bits = to == 1 ? (bits & 1) != 0 : convert(bits, unsignedTypeLike(element.storage()));
    Scalar stored = bitcast(bits, element.storage());
    return Number{to < 8 ? wrapTo(to, stored) : stored};
  };
  if (from == to)
    return {
        generate(node.builder, element, x.shape(), [&](Indices i) { return fromBits(bitsAt(i)); })};
  if (from > to)
    return {generate(node.builder, element, join(x.shape(), {from / to}), [&](Indices i) {
      return fromBits(bitsAt(takeFront(i, x.rank())) >>
                      convert(node.builder.valueOf(i.back() * to), wide));
    })};
  requireMinRank(x.parts[0], 1, "the operand");
  Shape shape = takeFront(x.shape(), x.rank() - 1);
  requireShape(x.parts[0], join(shape, {to / from}), "the operand");
  return {generate(node.builder, element, shape, [&](Indices i) {
    Scalar bits = bitsAt(join(i, {0}));
    for (int n = 1; n < to / from; ++n)
      bits = bits | (bitsAt(join(i, {n})) << (n * from));
    return fromBits(bits);
  })};
}

Values tupleElement(Node &node) {
  std::vector<int64_t> index = node.attributes.integers("index");
  if (node.operands.size() != 1 || index.size() != 1 ||
      static_cast<size_t>(index[0]) >= node.operands[0].members.size())
    fail("the operand has no member {}", fmt::join(index, ", "));
  return {node.operands[0].members[index[0]]};
}

/// Shardy's bytecode has these between equal types, and TOSA's lowering between signs.
Values unrealizedCast(Node &node) {
  if (node.operands.size() != 1 || node.operands[0].kind != Type::Tensor ||
      node.operands[0].element.storedLike(node.resultElement()))
    return node.operands;
  return lowerElementwise(*findElementwiseRule(node.op.name), node);
}

Values operands(Node &node) { return node.operands; }
Values token(Node &) { return {Value{Type::Token}}; }

constexpr Rule kRules[] = {
    {"stablehlo.constant", constant},
    {"chlo.constant", constant},
    {"arith.constant", constant},
    {"util.unfoldable_constant", constant},
    {"flow.tensor.constant", constant},
    {"flow.tensor.dynamic_constant", dynamicConstant},
    {"chlo.constant_like", constantLikeOperand},
    {"stablehlo.iota", [](Node &node) { return Values{iota(node, node.resultShape())}; }},
    {"stablehlo.dynamic_iota", [](Node &node) { return Values{iota(node, node.shapeIn(0))}; }},
    {"stablehlo.get_dimension_size", dimensionSize},
    {"stablehlo.set_dimension_size", setDimensionSize},

    {"stablehlo.reshape",
     [](Node &node) { return Values{reshape(node.tensor(0), node.resultShape())}; }},
    {"stablehlo.dynamic_reshape",
     [](Node &node) { return Values{reshape(node.tensor(0), node.shapeIn(1))}; }},
    {"stablehlo.broadcast", broadcast},
    {"stablehlo.broadcast_in_dim",
     [](Node &node) { return broadcastTo(node, node.resultShape()); }},
    {"stablehlo.dynamic_broadcast_in_dim",
     [](Node &node) { return broadcastTo(node, node.shapeIn(1)); }},
    {"stablehlo.transpose", transposeOp},
    {"stablehlo.reverse", reverseOp},
    {"stablehlo.slice", sliceOp},
    {"stablehlo.real_dynamic_slice", realDynamicSlice},
    {"stablehlo.pad", padOp},
    {"stablehlo.dynamic_pad", dynamicPad},
    {"stablehlo.concatenate", concatenateOp},
    {"stablehlo.bitcast_convert", bitcastConvert},
    {"builtin.unrealized_conversion_cast", unrealizedCast},

    {"stablehlo.tuple",
     [](Node &node) { return Values{{.kind = Type::Tuple, .members = node.operands}}; }},
    {"stablehlo.get_tuple_element", tupleElement},
    {"stablehlo.create_token", token},
    {"stablehlo.after_all", token},

    // Hints, and annotations that change no value.
    {"stablehlo.optimization_barrier", operands},
    {"util.optimization_barrier", operands},
    {"tensor.cast", operands},
    {"sdy.reshard", operands},
    {"sdy.sharding_constraint", operands},
    {"@Sharding", operands},
    {"@LayoutConstraint", operands},
    {"@annotate_device_placement", operands},
    {"@xla.sdy.FuncResultSharding", operands},
};

} // namespace

Rules shapeRules() { return kRules; }

} // namespace tensmith::program
