#include "compiler/codegen/cpu/IntegerRow.h"

#include "compiler/codegen/cpu/Instructions.h"
#include "compiler/graph/Ranges.h"

#include <bit>

using namespace mlir;
using namespace tensmith::graph;

namespace tensmith::cpu {
namespace {

constexpr int64_t kSteps = 16;

ArrayRef<int64_t> formatOf(ContractOp op) {
  return op->getAttrOfType<DenseI64ArrayAttr>(kCodesInWords).asArrayRef();
}

ReadOp readOfWords(ContractOp op, const Columns &weights) {
  Operation *product = yieldedBy(op.getRhs()).front().getDefiningOp();
  auto slice = sliceOf(product->getOperand(1 - weights.scaleOperand().value()));
  return cast<ReadOp>(*llvm::find_if(slice, llvm::IsaPred<ReadOp>));
}

} // namespace

bool IntegerRow::suits(ContractOp op, const Columns &weights) {
  ReadOp row = soleRead(op.getLhs());
  return op->hasAttr(kCodesInWords) && weights.scaleOperand() && weights.period() == kSteps &&
         op.getOver().size() == 1 && mod(op.getOver().back(), kSteps) == 0 && row &&
         row.getGuards().empty() && row.getType().isF32();
}

IntegerRow::IntegerRow(KernelWriter &writer, ContractOp op, Columns &weights)
    : writer(writer), op(op), weights(weights), bits(formatOf(op)[0]), offset(formatOf(op)[1]),
      rounds(floorDiv(op.getOver().back(), kSteps)),
      rounded(writer.allocate(writer.ir.getI16Type(), rounds * kSteps)),
      scales(writer.allocate(writer.ir.getF32Type(), rounds)),
      corrections(writer.allocate(writer.ir.getI32Type(), rounds)) {}

void IntegerRow::stage(Pointer row) {
  writer.stageOnce(
      0, [&] { writer.loop(rounds, [&](const Expr &round) { stageRound(row, round); }); });
}

void IntegerRow::stageRound(Pointer row, const Expr &round) {
  ImplicitLocOpBuilder &ir = writer.ir;
  Type f32 = ir.getF32Type(), i32 = ir.getI32Type();
  Value x = writer.loadVector(row, round * kSteps, kSteps);
  // Magnitudes are in the order of their bits, with NaN on top. The floor keeps both scales normal.
  Value magnitudes =
      writer.binary<arith::AndIOp>(writer.reinterpreted(x, i32), writer.constant(i32, INT32_MAX));
  Value peak = writer.reinterpreted(
      writer.binary<arith::MaxSIOp>(writer.intrinsic("vector.reduce.smax", i32, magnitudes),
                                    writer.constant(i32, std::bit_cast<int32_t>(0x1p-110f))),
      f32);
  Value largest = writer.constant(f32, INT16_MAX);
  Value q = LLVM::LrintOp::create(
      ir, VectorType::get(kSteps, i32),
      writer.binary<arith::MulFOp>(x, writer.binary<arith::DivFOp>(largest, peak)));
  // If the peak is not finite, all of these are 0, and the product is NaN.
  Value narrow = arith::TruncIOp::create(ir, VectorType::get(kSteps, rounded.element), q);
  q = arith::ExtSIOp::create(ir, q.getType(), narrow);
  writer.storeVector(writer.binary<arith::DivFOp>(peak, largest), scales, round);
  writer.storeVector(writer.binary<arith::MulIOp>(writer.intrinsic("vector.reduce.add", i32, q),
                                                  writer.constant(i32, double(offset))),
                     corrections, round);
  // A pair is of two steps whose fields have the same place in either half of a word.
  int64_t perWord = 32 / bits;
  auto order = llvm::map_to_vector(llvm::seq(kSteps), [&](int64_t n) {
    return n / perWord * perWord + n % perWord / 2 + n % 2 * perWord / 2;
  });
  writer.storeVector(vector::ShuffleOp::create(ir, narrow, narrow, order), rounded, round * kSteps);
}

Values IntegerRow::addRound(const Tile &tile, const Exprs &start, const Expr &firstColumn,
                            ValueRange totals) {
  Type i16 = rounded.element;
  Expr round = floorDiv(start.back(), kSteps);
  ReadOp read = readOfWords(op, weights);
  Exprs columns = weights.columnsOf(tile, firstColumn);
  Values sums(columns.size(), writer.splat(writer.loadVector(corrections, round, 1), tile.lanes));
  for (int64_t step = 0; step < kSteps; step += 32 / bits) {
    Values halves = llvm::map_to_vector(columns, [&](const Expr &column) {
      Exprs indices = start;
      indices[op.getShape().size() - 1] = column;
      indices.back() += step;
      Expr address = read.getIndices().front().substituteIndices(indices);
      return writer.reinterpreted(
          writer.loadVector(writer.bufferOf(read.getTensor()), address, tile.lanes), i16);
    });
    for (int64_t pair = 0; pair < 16 / bits; ++pair) {
      Value word = writer.loadUnaligned(writer.advance(rounded, start.back() + step + 2 * pair),
                                        writer.ir.getI32Type());
      Value q = writer.reinterpreted(writer.splat(word, tile.lanes), i16);
      for (auto [half, sum] : llvm::zip(halves, sums)) {
        Value fields = writer.binary<arith::AndIOp>(
            writer.binary<arith::ShRUIOp>(half, writer.constant(i16, double(pair * bits))),
            writer.constant(i16, (1 << bits) - 1));
        sum = addGroups(writer, {i16, 2}, q, fields, sum);
      }
    }
  }
  Value rowScale = writer.loadVector(scales, round, 1);
  Values decoded = weights.decoder(tile, start, firstColumn)(0);
  for (auto [sum, weight, total] : llvm::zip(sums, decoded, totals)) {
    Value real = arith::SIToFPOp::create(writer.ir, total.getType(), sum);
    sum = writer.multiplyAdd(writer.binary<arith::MulFOp>(real, rowScale),
                             weight.getDefiningOp()->getOperand(*weights.scaleOperand()), total);
  }
  return sums;
}

} // namespace tensmith::cpu
