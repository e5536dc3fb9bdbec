// A 16x16 matrix is blocks of 8 lines, and in each a thread holds one word of line `lane / 4`. The
// left one's registers go through the lines first, and the right one's through the depth.
#include "compiler/target/cuda/PtxWriter.h"

#include "compiler/codegen/gpu/Ptx.h"

#include <fmt/format.h>

using namespace mlir;

namespace tensmith::cuda {

using gpu::emitPtx, gpu::kShared, gpu::ptxRegisters;

void PtxWriter::barrier() { emitPtx(ir, {"bar.sync 0;"}); }

Value PtxWriter::shuffle(Value word, int64_t mask) {
  return call("llvm.nvvm.shfl.sync.bfly.i32", i32, {number(-1), word, number(mask), number(31)});
}

Value PtxWriter::addressOfQuad(Value quad) {
  return sharedAddress(arith::MulIOp::create(ir, quad, number(gpu::kQuadBytes)));
}

Value PtxWriter::zeroMatrix() {
  return arith::ConstantOp::create(ir, ir.getZeroAttr(VectorType::get(8, f32)));
}

Value PtxWriter::loadMatrix(gpu::MatrixRole role, Type element, Value start, int64_t pitch,
                            bool isRowMajor) {
  bool isLeft = role == gpu::MatrixRole::Left, isDepthLast = isRowMajor == isLeft;
  if (element.isF32())
    return loadTf32(isLeft, start, pitch, isDepthLast);
  // Each lane gives the address of one row of one block.
  Value major = laneField(isRowMajor ? 8 : 16, 2), minor = laneField(isRowMajor ? 16 : 8, 2);
  Value own = scaledSum(scaledSum(major, 8, laneField(1, 8)), pitch, minor);
  return vectorOf(emitPtx(ir, {fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, [$4];",
                                           isDepthLast ? "" : ".trans", ptxRegisters(0, 4)),
                               {addressOfQuad(arith::AddIOp::create(ir, own, start))},
                               {i32, i32, i32, i32}}));
}

/// A block is then 4 deep.
Value PtxWriter::loadTf32(bool isLeft, Value start, int64_t pitch, bool isDepthLast) {
  int64_t lineStride = isDepthLast ? 4 * pitch : 1, depthStride = isDepthLast ? 1 : 4 * pitch;
  Value own = scaledSum(laneField(4, 8), lineStride,
                        scaledSum(laneField(1, 4), depthStride, scaledSum(start, 4, number(0))));
  Values words;
  for (int64_t n = 0; n < 8; ++n) {
    int64_t line = 8 * (isLeft ? n % 2 : n / 4), depth = 4 * (isLeft ? n / 2 : n % 4);
    Value index = arith::AddIOp::create(ir, own, number(line * lineStride + depth * depthStride));
    words.push_back(
        emitPtx(ir, {"cvt.rna.tf32.f32 $0, $1;", {load(kShared, index, f32)}, {i32}, {}, true})[0]);
  }
  return vectorOf(words);
}

Value PtxWriter::multiplyMatrices(Type element, Value left, Value right, Value sum) {
  bool isDeep = !element.isF32() && chip.capability >= 80;
  const char *type = element.isF32() ? "tf32" : element.isF16() ? "f16" : "bf16";
  Values lefts = elementsOf(left), rights = elementsOf(right), before = elementsOf(sum), after;
  size_t steps = isDeep ? 1 : 2, leftCount = lefts.size() / steps, rightCount = leftCount / 2;
  std::string text = fmt::format(
      "mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 {2}, {3}, {4}, {2};", 16 / steps, type,
      ptxRegisters(0, 4), ptxRegisters(4, leftCount), ptxRegisters(4 + leftCount, rightCount));
  for (size_t half : {0, 1}) {
    Values sums = ValueRange(before).slice(4 * half, 4);
    for (size_t step = 0; step < steps; ++step)
      sums = emitPtx(
          ir, {text,
               joined(ValueRange(lefts).slice(step * leftCount, leftCount),
                      ValueRange(rights).slice((half * steps + step) * rightCount, rightCount)),
               {},
               sums});
    llvm::append_range(after, sums);
  }
  return vectorOf(after);
}

void PtxWriter::storeMatrix(Value sum, Value start, int64_t pitch) {
  // In pairs of words.
  Value own = scaledSum(laneField(4, 8), 2 * pitch, scaledSum(start, 2, laneField(1, 4)));
  Values sums = elementsOf(sum);
  for (int64_t pair = 0; pair < 4; ++pair)
    store(kShared, arith::AddIOp::create(ir, own, number(pair % 2 * 16 * pitch + pair / 2 * 4)),
          vectorOf(ValueRange(sums).slice(2 * pair, 2)));
}

// The next launch may start once this one has stopped waiting, so that no more than two overlap.
void PtxWriter::awaitEarlierLaunches() {
  if (chip.startsEarly())
    emitPtx(ir, {"griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;"});
}

void PtxWriter::startCopy(Value target, int buffer, Value source, Value isValid) {
  Value from =
      LLVM::PtrToIntOp::create(ir, ir.getI64Type(), pointerTo(buffer, source, gpu::kQuadBytes));
  Value bytes = arith::SelectOp::create(ir, isValid, number(gpu::kQuadBytes), number(0));
  emitPtx(ir,
          {"cp.async.cg.shared.global [$0], [$1], 16, $2;", {addressOfQuad(target), from, bytes}});
}

void PtxWriter::endBatchOfCopies() { emitPtx(ir, {"cp.async.commit_group;"}); }

void PtxWriter::awaitCopies(int64_t batches) {
  emitPtx(ir, {fmt::format("cp.async.wait_group {};", batches)});
}

} // namespace tensmith::cuda
