#include "compiler/codegen/cpu/Columns.h"

#include "compiler/graph/Ranges.h"

#include <numeric>

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {

Columns::Columns(KernelWriter &writer, ContractOp op, const Dot &dot)
    : largest(std::ranges::max(
          llvm::to_vector(op.getRhs().getOps<ReadOp>()), {},
          [](ReadOp read) { return estimate(typeOf(read.getTensor()).getBytes()); })),
      writer(writer), op(op), dot(dot) {
  arithmetic = llvm::count_if(op.getRhs().front(), [](Operation &scalar) {
    return !isa<ReadOp, YieldOp, arith::ConstantOp>(scalar);
  });
  // The last widening is the dot product's own.
  if (dot.group > 1 && arithmetic == 1 && largest.getType() == dot.element)
    arithmetic = 0;
}

int64_t Columns::passesWorthDecodingAhead() const {
  // One conversion hides behind the multiplications, unless those keep every unit busy.
  return arithmetic > 1 ? 2 : dot.group > 1 ? 6 : INT64_MAX;
}

int64_t Columns::period() const {
  // A word holds at most 16 codes, and the formats in use have blocks of a multiple of that.
  constexpr int64_t kWordOfCodes = 16;
  bool hasBlocks = !llvm::hasSingleElement(op->getRegion(1).getOps<ReadOp>()) ||
                   !op->getRegion(1).getOps<IndexOp>().empty();
  return std::max(hasBlocks ? kWordOfCodes / dot.group : 0, kUnroll);
}

std::optional<unsigned> Columns::scaleOperand() const {
  auto product = yieldedBy(op->getRegion(1)).front().getDefiningOp<arith::MulFOp>();
  if (!product || dot.group > 1)
    return std::nullopt;
  Domain domain = cast<ComputeOp>(op.operator->()).getDomain();
  unsigned run = domain.size() - 1;
  auto changes = [&](Operation *scalar) {
    auto indexed = dyn_cast<IndexedOp>(scalar);
    return indexed &&
           llvm::any_of(llvm::concat<const Expr>(indexed.getIndices(), indexed.getGuards()),
                        [&](const Expr &expr) { return !isSameInBlock(expr, domain, period()); });
  };
  for (unsigned n : {0, 1})
    if (usesIndex(product.getOperand(n), run) &&
        llvm::none_of(sliceOf(product.getOperand(n)), changes))
      return n;
  return std::nullopt;
}

int64_t Columns::stepSizeOf(ReadOp read) const {
  constexpr int64_t kSteps = 1024;
  Exprs indices(cast<ComputeOp>(op.operator->()).getDomain().size());
  Expr address = read.getIndices().front(), first = address.substituteIndices(indices);
  indices.back() = kSteps * dot.group;
  return std::max<int64_t>(typical(address.substituteIndices(indices) - first) / kSteps, 1);
}

Exprs Columns::columnsOf(const Tile &tile, const Expr &firstColumn) {
  // A tile that runs past the last panel takes that panel's columns again.
  int64_t unit = std::gcd(tile.columns(), kPanelWidth);
  Expr units = ceilDiv(op.getShape().back(), kPanelWidth) * (kPanelWidth / unit);
  Exprs columns;
  for (int64_t column = 0; column < tile.columns(); column += unit) {
    Expr first = writer.let(min(floorDiv(firstColumn + column, unit), units - 1), units) * unit;
    for (int64_t offset = 0; offset < unit; offset += tile.lanes)
      columns.push_back(first + offset);
  }
  return columns;
}

Columns::Decoder Columns::decoder(const Tile &tile, const Exprs &start, const Expr &firstColumn) {
  Exprs columns = columnsOf(tile, firstColumn);
  return [=, this](const Expr &step) {
    return llvm::map_to_vector(columns, [&](const Expr &column) {
      return writer
          .withLanes(tile.lanes * dot.group,
                     [&](const Expr &lane) {
                       Exprs indices = start;
                       indices[op.getShape().size() - 1] = column + floorDiv(lane, dot.group);
                       indices.back() += step * dot.group + mod(lane, dot.group);
                       Value wide = evaluate(writer, op.getRhs(), indices).front();
                       return Values{
                           writer.splat(dot.narrowed(writer.ir, wide), writer.lanesInUse())};
                     })
          .front();
    });
  };
}

void Columns::prefetch(const Tile &tile, const Exprs &start, const Expr &firstColumn,
                       const Expr &step) {
  for (ReadOp read : op.getRhs().getOps<ReadOp>()) {
    if (!read.getDynamic().empty())
      continue;
    Pointer buffer = writer.bufferOf(read.getTensor());
    int64_t line = int64_t(kBufferAlignment) / bytesOf(buffer.element);
    for (int64_t column = 0; column < tile.columns(); column += kPanelWidth) {
      Exprs indices = start;
      indices[op.getShape().size() - 1] = floorDiv(firstColumn + column, kPanelWidth) * kPanelWidth;
      indices.back() += step * dot.group;
      Expr first = read.getIndices().front().substituteIndices(indices);
      for (int64_t offset = 0; offset < period() * stepSizeOf(read); offset += line)
        writer.prefetchToL2(buffer, first + offset);
    }
  }
}

void Columns::store(const Decoder &decode, const Expr &steps, Pointer target) {
  auto storeSteps = [&](const Expr &first, int64_t count) {
    // LLVM cannot tell that the stores leave the scales alone, so the loads come first.
    Values vectors;
    for (int64_t step = 0; step < count; ++step)
      llvm::append_range(vectors, decode(first + step));
    int64_t width = widthOf(vectors.front()), stride = std::ssize(vectors) / count * width;
    for (auto [n, vector] : llvm::enumerate(vectors))
      writer.storeVector(vector, target, first * stride + int64_t(n) * width);
  };
  int64_t round = std::max(period() / 2, kUnroll);
  Expr whole = floorDiv(steps, round);
  writer.loop(whole, [&](const Expr &n) { storeSteps(n * round, round); });
  writer.loop(mod(steps, round), [&](const Expr &n) { storeSteps(whole * round + n, 1); });
}

} // namespace tensmith::cpu
