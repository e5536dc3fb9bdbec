// Builder's branches, loops and run-time sizes.
#include "compiler/builder/BuilderState.h"
#include "compiler/builder/RunTimeShapes.h"
#include "compiler/graph/RegionWriter.h"

#include <fmt/format.h>

using namespace mlir;

namespace tensmith {
namespace {

using graph::hostValueOf;

Value isPositive(ImplicitLocOpBuilder &ir, const Expr &expr) {
  return graph::HoldsOp::create(ir, ir.getI1Type(), graph::ExprsAttr::get(ir.getContext(), {}),
                                graph::ExprsAttr::get(ir.getContext(), {expr - 1}), ValueRange());
}

Dim bindNewSymbol(Builder::State &state, Value value) {
  graph::BindOp::create(state.ir, value, state.symbolCount);
  return Expr::symbol(state.symbolCount++);
}

Values valuesOf(const Tensors &tensors) {
  return llvm::map_to_vector(tensors, [](Tensor tensor) { return irValueOf(tensor); });
}

Tensors handlesLike(const Tensors &like, ValueRange values) {
  Tensors tensors;
  for (auto [model, value] : llvm::zip(like, values))
    tensors.emplace_back(model.builder(), value.getAsOpaquePointer(), model.type());
  return tensors;
}

Value renamed(ImplicitLocOpBuilder &ir, Tensor tensor, const Shape &shape) {
  Value value = irValueOf(tensor);
  if (tensor.shape() == shape)
    return value;
  auto type = graph::TensorType::get(shape, graph::typeOf(value).getElementType());
  return graph::RenameOp::create(ir, type, value);
}

void requireAlike(Builder &builder, const Tensors &a, const Tensors &b, std::string_view what) {
  auto alike = [](Tensor x, Tensor y) { return x.type() == y.type() && x.rank() == y.rank(); };
  if (!std::ranges::equal(a, b, alike))
    builder.fail(fmt::format("{} differ in number, type or rank", what));
}

void yieldCarried(Builder &builder, const Tensors &initial, const Tensors &next) {
  requireAlike(builder, initial, next, "the values before and after a step of the loop");
  Values values;
  for (auto [before, after] : llvm::zip(initial, next)) {
    for (auto [old, dim] : llvm::zip(before.shape(), after.shape()))
      builder.requireEqual(old, dim, "a dimension changes from {} to {} in a loop", {old, dim});
    values.push_back(renamed(builder.state().ir, after, before.shape()));
  }
  scf::YieldOp::create(builder.state().ir, values);
}

} // namespace

Dim Builder::readBack(Tensor value) {
  require(product(value.shape()) - 1, "a size or condition has no element");
  Tensor size = map({}, [&](Indices) {
    return maximum(convert(value.at(Exprs(value.rank())), ElementType::I64), 0);
  });
  ImplicitLocOpBuilder &ir = irState.ir;
  return bindNewSymbol(irState, graph::ReadBackOp::create(ir, ir.getI64Type(), irValueOf(size)));
}

Tensors Builder::ifElse(const Dim &condition, const std::function<Tensors()> &thenBranch,
                        const std::function<Tensors()> &elseBranch) {
  if (provablyNonNegative(condition - 1))
    return thenBranch();
  if (provablyNonNegative(-condition))
    return elseBranch();
  ImplicitLocOpBuilder &ir = irState.ir;
  auto draft = scf::IfOp::create(ir, TypeRange(), isPositive(ir, condition), true, true);
  ir.setInsertionPointToEnd(draft.thenBlock());
  Tensors first = thenBranch();
  ir.setInsertionPointToEnd(draft.elseBlock());
  Tensors second = elseBranch();
  requireAlike(*this, first, second, "the results of the two branches");

  // A dimension on which the branches disagree leaves them as a value, and becomes a symbol.
  std::vector<Shape> shapes;
  Exprs firstSizes, secondSizes;
  for (auto [a, b] : llvm::zip(first, second)) {
    Shape &shape = shapes.emplace_back(a.shape());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (a.dim(axis) == b.dim(axis))
        continue;
      shape[axis] = Expr::symbol(irState.symbolCount + firstSizes.size());
      firstSizes.push_back(a.dim(axis));
      secondSizes.push_back(b.dim(axis));
    }
  }
  auto finish = [&](Block *block, const Tensors &results, const Exprs &sizes) {
    ir.setInsertionPointToEnd(block);
    Values yielded;
    for (auto [result, shape] : llvm::zip(results, shapes))
      yielded.push_back(renamed(ir, result, shape));
    for (auto [n, size] : llvm::enumerate(sizes)) {
      yielded.push_back(hostValueOf(ir, size));
      graph::BindOp::create(ir, yielded.back(), irState.symbolCount + n);
    }
    return scf::YieldOp::create(ir, yielded);
  };
  finish(draft.thenBlock(), first, firstSizes);
  scf::YieldOp yield = finish(draft.elseBlock(), second, secondSizes);

  ir.setInsertionPointToEnd(draft->getBlock());
  auto branch = scf::IfOp::create(ir, yield.getOperandTypes(), draft.getCondition(), false, false);
  branch.getThenRegion().takeBody(draft.getThenRegion());
  branch.getElseRegion().takeBody(draft.getElseRegion());
  draft.erase();
  for (Value size : branch.getResults().drop_front(first.size()))
    bindNewSymbol(irState, size);
  return handlesLike(first, branch.getResults());
}

Tensors Builder::forLoop(const Dim &count, const Tensors &initial,
                         const std::function<Tensors(const Dim &, const Tensors &)> &body) {
  ImplicitLocOpBuilder &ir = irState.ir;
  Values bounds = {hostValueOf(ir, 0), hostValueOf(ir, count), hostValueOf(ir, 1)};
  auto loop = scf::ForOp::create(ir, bounds[0], bounds[1], bounds[2], valuesOf(initial),
                                 [](OpBuilder &, Location, Value, ValueRange) {});
  ir.setInsertionPointToEnd(loop.getBody());
  Dim step = bindNewSymbol(irState, loop.getInductionVar());
  yieldCarried(*this, initial, body(step, handlesLike(initial, loop.getRegionIterArgs())));
  ir.setInsertionPointToEnd(loop->getBlock());
  return handlesLike(initial, loop.getResults());
}

Tensors Builder::whileLoop(const Tensors &initial,
                           const std::function<Dim(const Tensors &)> &condition,
                           const std::function<Tensors(const Tensors &)> &body) {
  ImplicitLocOpBuilder &ir = irState.ir;
  Values values = valuesOf(initial);
  TypeRange types = ValueRange(values).getTypes();
  auto loop = scf::WhileOp::create(ir, types, values);
  SmallVector<Location> places(types.size(), ir.getLoc());
  ValueRange tested = ir.createBlock(&loop.getBefore(), {}, types, places)->getArguments();
  Dim goesOn = condition(handlesLike(initial, tested));
  scf::ConditionOp::create(ir, isPositive(ir, goesOn), tested);
  ValueRange carried = ir.createBlock(&loop.getAfter(), {}, types, places)->getArguments();
  yieldCarried(*this, initial, body(handlesLike(initial, carried)));
  ir.setInsertionPointToEnd(loop->getBlock());
  return handlesLike(initial, loop.getResults());
}

Dim nameSize(Builder &builder, const Expr &size) {
  if (size.isConstant() || size.asVariable(AtomKind::Symbol))
    return size;
  return bindNewSymbol(builder.state(), hostValueOf(builder.state().ir, size));
}

// Each changing size has a symbol, and travels beside the tensors as a scalar. The symbol is bound
// anew wherever they arrive.
Tensors resizingLoop(const Tensors &initial, const std::vector<Axes> &changing,
                     const std::function<Dim(const Tensors &)> &condition,
                     const std::function<Tensors(const Tensors &)> &body) {
  Builder &builder = initial.front().builder();
  Builder::State &state = builder.state();
  unsigned firstSymbol = state.symbolCount;
  std::vector<Shape> shapes;
  for (auto [tensor, axes] : llvm::zip(initial, changing)) {
    shapes.push_back(tensor.shape());
    for (size_t axis : axes)
      shapes.back()[axis] = Expr::symbol(state.symbolCount++);
  }
  auto depart = [&](const Tensors &tensors) {
    requireAlike(builder, initial, tensors, "the values before and after a step of the loop");
    Tensors carried, sizes;
    for (auto [tensor, axes, general] : llvm::zip(tensors, changing, shapes)) {
      Shape shape = tensor.shape();
      for (size_t axis : axes) {
        sizes.push_back(builder.map({}, [&](Indices) { return builder.valueOf(shape[axis]); }));
        shape[axis] = general[axis];
      }
      carried.push_back(handlesLike({tensor}, renamed(state.ir, tensor, shape)).front());
    }
    llvm::append_range(carried, sizes);
    return carried;
  };
  auto arrive = [&](Tensors carried) {
    for (auto [n, size] : llvm::enumerate(ArrayRef(carried).drop_front(initial.size())))
      graph::BindOp::create(state.ir, hostValueOf(state.ir, builder.readBack(size)),
                            firstSymbol + n);
    carried.resize(initial.size());
    return carried;
  };
  return arrive(builder.whileLoop(
      depart(initial), [&](const Tensors &now) { return condition(arrive(now)); },
      [&](const Tensors &now) { return depart(body(arrive(now))); }));
}

} // namespace tensmith
