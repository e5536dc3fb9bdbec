#include "compiler/codegen/gpu/Operands.h"

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::gpu {

ProductAxes::ProductAxes(ContractOp op)
    : depth(orderRange(op.getShape().size(), op.getShape().size() + op.getOver().size())) {
  for (unsigned axis = 0; axis < op.getShape().size(); ++axis)
    (!usesIndex(op.getRhs(), axis)  ? rows
     : usesIndex(op.getLhs(), axis) ? batch
                                    : columns)
        .push_back(axis);
}

ProductMatrix::ProductMatrix(ContractOp op, Exprs batch)
    : op(op), axes(op), batch(std::move(batch)) {}

Exprs ProductMatrix::indicesOf(const Exprs &row, const Exprs &column, const Exprs &depth) const {
  Exprs indices(axes.batch.size() + axes.rows.size() + axes.columns.size() + axes.depth.size());
  for (auto [order, values] : {std::pair(&axes.batch, &batch),
                               {&axes.rows, &row},
                               {&axes.columns, &column},
                               {&axes.depth, &depth}})
    for (auto [axis, value] : llvm::zip(*order, *values))
      indices[axis] = value;
  return indices;
}

void ProductMatrix::finish(KernelWriter &writer, const Expr &firstRow, const Expr &firstColumn,
                           ArrayRef<ResultRun> runs) {
  Exprs rows = pick(op.getShape(), axes.rows), columns = pick(op.getShape(), axes.columns);
  std::vector<Point> points;
  for (const ResultRun &run : runs) {
    int64_t length = std::ssize(run.values);
    Expr row = firstRow + run.row, column = firstColumn + run.column;
    Exprs ofRow = writer.domain.simplify(delinearize(row, rows));
    bool isWhole = isMultipleOf(columns.back(), length);
    for (auto [n, ofColumn] :
         llvm::enumerate(indicesOfRun(floorDiv(column, length), length, columns)))
      points.push_back(
          {indicesOf(ofRow, ofColumn, {}),
           {product(rows) - 1 - row, product(columns) - 1 - column - (isWhole ? 0 : int64_t(n))},
           {run.values[n]}});
  }
  evaluate(writer, op.getEpilogue(), points);
}

int64_t resultBytesOf(Region &region) {
  int64_t bytes = 1;
  for (WriteOp write : region.getOps<WriteOp>())
    bytes = std::max(bytes, bytesOf(write.getValue().getType()));
  for (Type type : yieldedBy(region).getTypes())
    bytes = std::max(bytes, bytesOf(type));
  return bytes;
}

Value halfOperandOf(Region &region) {
  auto widening = yieldedBy(region).front().getDefiningOp<arith::ExtFOp>();
  return widening && isa<Float16Type, BFloat16Type>(widening.getIn().getType()) &&
                 widening.getType().isF32()
             ? widening.getIn()
             : Value();
}

Type matrixTypeOf(ArrayRef<Region *> operands, const Machine &machine) {
  auto types = llvm::map_to_vector(operands, [](Region *region) {
    Value half = halfOperandOf(*region);
    return (half ? half : yieldedBy(*region).front()).getType();
  });
  Type type = types.front();
  bool isTaken = type.isF16() || (type.isBF16() && machine.hasBF16Matrices) ||
                 (type.isF32() && machine.usesTf32);
  return machine.matrix && isTaken && llvm::all_equal(types) ? type : Type();
}

std::optional<DirectRead> directReadOf(Region &region, const Order &lines, const Order &depth) {
  Value half = halfOperandOf(region);
  auto read = half ? half.getDefiningOp<ReadOp>() : ReadOp();
  if (!read || !read.getDynamic().empty() || lines.empty() || depth.empty())
    return std::nullopt;
  Expr address = addressOf(read);
  Domain domain = cast<ComputeOp>(region.getParentOp()).getDomain();
  for (unsigned axis : {depth.back(), lines.back()})
    if (address.strideOf(axis) == Expr(1) && isMultipleOf(domain.extents()[axis], kQuadHalves) &&
        isMultipleOf(address - Expr::index(axis), kQuadHalves) &&
        llvm::none_of(read.getGuards(), [&](const Expr &guard) { return guard.usesIndex(axis); }))
      return DirectRead{read, lines, depth, axis == depth.back()};
  return std::nullopt;
}

} // namespace tensmith::gpu
