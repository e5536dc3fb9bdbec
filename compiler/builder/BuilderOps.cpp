// Builder's tensors defined by index: it records each callback as a region.
#include "compiler/builder/BuilderState.h"
#include "compiler/builder/Elements.h"
#include "compiler/graph/RegionWriter.h"

#include "llvm/Support/SaveAndRestore.h"

#include <fmt/format.h>

using namespace mlir;

namespace tensmith {
namespace {

using ElementTypes = std::vector<ElementType>;

ElementTypes typesOf(const auto &handles) {
  ElementTypes types;
  for (const auto &handle : handles)
    types.push_back(handle.type());
  return types;
}

SmallVector<Type> irTypes(Builder &builder, const ElementTypes &types) {
  return llvm::map_to_vector(
      types, [&](ElementType type) { return irTypeOf(type, builder.state().ir.getContext()); });
}

graph::RegionWriter &writerOf(Builder &builder) {
  if (!builder.state().region)
    builder.fail("elements can be used only while a tensor is being defined");
  return *builder.state().region;
}

/// Points the builder at a region while a callback runs.
class Recording {
public:
  Recording(Builder &builder, graph::RegionWriter &writer)
      : position(builder.state().ir), region(builder.state().region, &writer) {
    builder.state().ir.setInsertionPointToEnd(writer.ir.getInsertionBlock());
  }

private:
  OpBuilder::InsertionGuard position;
  llvm::SaveAndRestore<graph::RegionWriter *> region;
};

template <typename OpType>
OpType begin(Builder &builder, const Shape &shape, const Shape &over = {}) {
  Builder::State &state = builder.state();
  if (state.region)
    builder.fail("a tensor cannot be made while another is being defined");
  checkLimits(builder, shape);
  checkLimits(builder, over);
  return graph::createShell<OpType>(state.ir, state.ir.getLoc(), shape, over);
}

/// Fills `region` from a callback, and gives the types that it yields.
ElementTypes record(Builder &builder, Region &region, const ElementTypes &argumentTypes,
                    function_ref<Scalars(const Scalars &)> callback) {
  ElementTypes yielded;
  graph::fillRegion(region, irTypes(builder, argumentTypes),
                    cast<graph::ComputeOp>(region.getParentOp()).getDomain(),
                    [&](graph::RegionWriter &writer, ValueRange values) {
                      Recording recording(builder, writer);
                      Scalars arguments;
                      for (auto [value, type] : llvm::zip(values, argumentTypes))
                        arguments.emplace_back(builder, value.getAsOpaquePointer(), type);
                      Scalars results = callback(arguments);
                      yielded = typesOf(results);
                      return llvm::map_to_vector(results, [](Scalar x) { return irValueOf(x); });
                    });
  return yielded;
}

/// Records a function of two tuples of `types`, which must give `expected`.
void recordBinary(Builder &builder, Region &region, const ElementTypes &types,
                  const ElementTypes &expected, const Builder::Combiner &function) {
  ElementTypes both = types;
  llvm::append_range(both, types);
  auto split = [&](const Scalars &arguments) {
    auto middle = arguments.begin() + std::ssize(types);
    return function({arguments.begin(), middle}, {middle, arguments.end()});
  };
  if (record(builder, region, both, split) != expected)
    builder.fail("the combining function gives the wrong types");
}

Tensors handlesOf(Builder &builder, ValueRange values, const ElementTypes &types) {
  Tensors tensors;
  for (auto [value, type] : llvm::zip(values, types))
    tensors.emplace_back(builder, value.getAsOpaquePointer(), type);
  return tensors;
}

Tensors finish(Builder &builder, graph::ComputeOp op, const ElementTypes &types) {
  if (!isa<graph::MapOp>(op))
    graph::fillPlainEpilogue(op, irTypes(builder, types));
  return handlesOf(builder, graph::withResults(op)->getResults(), types);
}

Exprs moveAxis(Exprs list, size_t from, size_t to) {
  Expr moved = list[from];
  list.erase(list.begin() + ptrdiff_t(from));
  list.insert(list.begin() + ptrdiff_t(to), moved);
  return list;
}

/// Scans and sorts run along the last axis; this builds one along `axis`.
template <typename OpType>
Tensors alongAxis(Builder &builder, const Shape &shape, size_t axis,
                  const Builder::Element<Scalars> &elements,
                  function_ref<void(Region &, const ElementTypes &)> recordSecond) {
  size_t last = shape.size() - 1;
  auto op = begin<OpType>(builder, moveAxis(shape, axis, last));
  ElementTypes types = record(builder, op.getElements(), {}, [&](const Scalars &) {
    return elements(moveAxis(indexRange(shape.size()), last, axis));
  });
  recordSecond(op->getRegion(1), types);
  Tensors results = finish(builder, op, types);
  for (Tensor &result : results)
    result = builder.map(shape, [&](Indices i) { return result.at(moveAxis(i, axis, last)); });
  return results;
}

template <typename Stored>
Scalar readTable(Builder &builder, ElementType type, std::span<const Stored> table,
                 const Index &index) {
  ImplicitLocOpBuilder &ir = builder.state().ir;
  Tensor constant;
  {
    OpBuilder::InsertionGuard position(ir);
    ir.setInsertionPoint(writerOf(builder).ir.getInsertionBlock()->getParentOp());
    constant = builder.constant(type, {std::ssize(table)}, std::as_bytes(table));
  }
  return constant.at({index});
}

} // namespace

Scalar Tensor::at(Indices indices) const { return atIf(indices, {}); }

Scalar Tensor::atIf(Indices indices, Indices guards) const {
  if (indices.size() != rank())
    owner->fail(fmt::format("a tensor of rank {} is read with {} indices", rank(), indices.size()));
  Value element = writerOf(*owner).read(irValueOf(*this), indices, guards);
  return {*owner, element.getAsOpaquePointer(), elementType};
}

Scalar Builder::valueOf(const Index &index) {
  return {*this, writerOf(*this).valueOf(index).getAsOpaquePointer(), ElementType::I64};
}

Index Builder::indexFrom(Scalar integer) {
  return writerOf(*this).indexFrom(irValueOf(convert(integer, ElementType::I64)));
}

Scalar Builder::holds(Indices guards) {
  return {*this, writerOf(*this).holds(guards).getAsOpaquePointer(), ElementType::Bool};
}

Tensor Builder::map(const Shape &shape, const Element<Scalar> &element) {
  return mapMany(shape, [&](Indices i) { return Scalars{element(i)}; }).front();
}

Tensors Builder::mapMany(const Shape &shape, const Element<Scalars> &elements) {
  auto op = begin<graph::MapOp>(*this, shape);
  auto body = [&](const Scalars &) { return elements(indexRange(shape.size())); };
  return finish(*this, op, record(*this, op.getBody(), {}, body));
}

Tensors Builder::reduce(const Shape &shape, const Shape &over, const Summand<Scalars> &elements,
                        const std::function<Scalars()> &identity, const Combiner &combine) {
  auto op = begin<graph::ReduceOp>(*this, shape, over);
  ElementTypes types = record(*this, op.getElements(), {}, [&](const Scalars &) {
    return elements(indexRange(shape.size()), indexRange(over.size(), shape.size()));
  });
  if (record(*this, op.getIdentity(), {}, [&](const Scalars &) { return identity(); }) != types)
    fail("the initial values and the elements differ in type");
  recordBinary(*this, op.getCombiner(), types, types, combine);
  return finish(*this, op, types);
}

Tensor Builder::contract(const Shape &shape, const Shape &over, ElementType accumulator,
                         const Summand<Scalar> &lhs, const Summand<Scalar> &rhs) {
  auto op = begin<graph::ContractOp>(*this, shape, over);
  Exprs i = indexRange(shape.size()), k = indexRange(over.size(), shape.size());
  auto recordOperand = [&](Region &region, const Summand<Scalar> &operand) {
    record(*this, region, {},
           [&](const Scalars &) { return Scalars{convert(operand(i, k), accumulator)}; });
  };
  recordOperand(op.getLhs(), lhs);
  recordOperand(op.getRhs(), rhs);
  return finish(*this, op, {accumulator}).front();
}

Tensor Builder::concatenate(const Tensors &pieces, size_t axis) {
  Shape shape = pieces.front().shape();
  shape[axis] = 0;
  Values values;
  for (Tensor piece : pieces) {
    shape[axis] += piece.dim(axis);
    values.push_back(irValueOf(piece));
  }
  checkLimits(*this, shape);
  auto type = graph::TensorType::get(shape, graph::typeOf(values.front()).getElementType());
  Value joined = graph::ConcatOp::create(irState.ir, type, values, axis);
  return {*this, joined.getAsOpaquePointer(), pieces.front().type()};
}

Tensors Builder::scan(const Shape &shape, size_t axis, const Element<Scalars> &elements,
                      const Combiner &combine) {
  return alongAxis<graph::ScanOp>(*this, shape, axis, elements,
                                  [&](Region &region, const ElementTypes &types) {
                                    recordBinary(*this, region, types, types, combine);
                                  });
}

Tensors Builder::sort(const Tensors &operands, size_t axis,
                      const std::function<Scalar(const Scalars &, const Scalars &)> &lessThan) {
  auto elements = [&](Indices i) {
    Scalars tuple;
    for (Tensor operand : operands)
      tuple.push_back(operand.at(i));
    return tuple;
  };
  auto compare = [&](const Scalars &a, const Scalars &b) { return Scalars{lessThan(a, b)}; };
  return alongAxis<graph::SortOp>(*this, operands.front().shape(), axis, elements,
                                  [&](Region &region, const ElementTypes &types) {
                                    recordBinary(*this, region, types, {ElementType::Bool},
                                                 compare);
                                  });
}

Tensors Builder::scatter(const Tensors &bases, const Shape &over, const Element<Update> &update,
                         const Combiner &combine) {
  return updateInOrder(bases, over, [&](Indices i, const Tensors &targets) {
    auto [position, updates] = update(i);
    Exprs guards;
    for (auto [index, extent] : llvm::zip(position, bases.front().shape()))
      llvm::append_values(guards, index, extent - 1 - index);
    if (combine) {
      Scalars old;
      for (Tensor target : targets)
        old.push_back(target.atIf(position, guards));
      updates = combine(old, updates);
    }
    if (updates.size() != bases.size())
      fail("the updates and the data differ in type");
    ElementWrites writes;
    for (Scalar element : updates)
      writes.push_back({writes.size(), position, guards, element});
    return writes;
  });
}

Tensors updateInOrder(const Tensors &bases, const Shape &over,
                      const std::function<ElementWrites(Indices, const Tensors &)> &step) {
  Builder &builder = bases.front().builder();
  checkLimits(builder, over);
  ImplicitLocOpBuilder &ir = builder.state().ir;
  Values values = llvm::map_to_vector(bases, [](Tensor base) { return irValueOf(base); });
  TypeRange types = ValueRange(values).getTypes();
  auto op = graph::ScatterOp::create(ir, types, values, graph::ExprsAttr::get(ir.getContext(), {}),
                                     graph::ExprsAttr::get(ir.getContext(), over), nullptr);
  auto fill = [&](graph::RegionWriter &writer, ValueRange targets) {
    Recording recording(builder, writer);
    for (const ElementWrite &write :
         step(indexRange(over.size()), handlesOf(builder, targets, typesOf(bases)))) {
      if (write.value.type() != bases.at(write.target).type())
        builder.fail("the updates and the data differ in type");
      writer.write(irValueOf(write.value), targets[write.target], write.position, write.guards);
    }
    return Values();
  };
  graph::fillRegion(op.getBody(), types, Domain(over), fill);
  return handlesOf(builder, op.getResults(), typesOf(bases));
}

Scalar lookUp(Builder &builder, std::span<const float> table, const Index &index) {
  return readTable(builder, ElementType::F32, table, index);
}

Scalar lookUp(Builder &builder, std::span<const double> table, const Index &index) {
  return readTable(builder, ElementType::F64, table, index);
}

} // namespace tensmith
